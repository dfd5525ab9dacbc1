//! The one wandering phase that all harmonics of all channels share.
//!
//! It is a Kalman smoother on the phase at each of the last readings and on the frequency, so that a
//! long window can correct the very readings that it saw.

use super::readings::{Shapes, WINDOWS, shapes};

/// The longest window would say too little about the present to be worth its states.
const PHASE_WINDOWS: usize = 3;
pub const SMOOTHED: usize = WINDOWS[PHASE_WINDOWS - 1];
/// How well the search knows the frequency, as a share of it.
const FIRST_FREQUENCY_ERROR: f64 = 1e-3;
/// The growth in a second of that share's variance on a calm grid, and the most times that on a restless one.
const WANDER: f64 = 2e-8;
const WANDER_RANGE: f64 = 1000.0;
/// The wander is learnt from how far the frequency is bent, over about ten hops.
const BEND_MEMORY: f64 = 0.9;
const WANDER_PACE: f64 = 0.02;
/// The wander taken for each unit of it that is seen. More follows sooner; less rides out speech.
const WANDER_BELIEVED: f64 = 3.0;
const FREQUENCY: usize = SMOOTHED;
const STATES: usize = SMOOTHED + 1;

/// What one window says about the phase: its error times its information, and that information.
#[derive(Clone, Copy, Default)]
pub struct Vote {
    pub pull: f64,
    pub information: f64,
}

pub type Evidence = [Vote; PHASE_WINDOWS];

pub struct GridPhase {
    /// At the newest reading, and its gain in a hop.
    pub radians: f64,
    pub radians_per_hop: f64,
    covariance: [[f64; STATES]; STATES],
    /// The growth of the frequency's variance in a hop.
    wander: f64,
    least_wander: f64,
    /// The sum of the last corrections of the frequency.
    bend: f64,
    shapes: Shapes,
}

impl GridPhase {
    pub fn new(radians_per_hop: f64, hop_seconds: f64) -> Self {
        let mut covariance = [[0.0; STATES]; STATES];
        covariance[FREQUENCY][FREQUENCY] = (radians_per_hop * FIRST_FREQUENCY_ERROR).powi(2);
        let wander = WANDER * hop_seconds * radians_per_hop.powi(2);
        Self {
            radians: 0.0,
            radians_per_hop,
            covariance,
            wander,
            least_wander: wander,
            bend: 0.0,
            shapes: shapes(),
        }
    }

    /// The variance of the frequency, as a share of its square.
    pub fn frequency_variance(&self) -> f64 {
        self.covariance[FREQUENCY][FREQUENCY] / self.radians_per_hop.powi(2)
    }

    pub fn advance(&mut self) {
        self.radians += self.radians_per_hop;
        self.covariance[FREQUENCY][FREQUENCY] += self.wander;
        for row in &mut self.covariance {
            row.copy_within(..SMOOTHED - 1, 1);
            row[0] += row[FREQUENCY];
        }
        self.covariance.copy_within(..SMOOTHED - 1, 1);
        for column in 0..STATES {
            self.covariance[0][column] += self.covariance[FREQUENCY][column];
        }
    }

    /// Returns by how much the phase at each of the last readings has been corrected.
    pub fn observe(&mut self, evidence: &Evidence) -> [f64; SMOOTHED] {
        let mut corrections = [0.0; STATES];
        for (vote, shape) in evidence.iter().zip(&self.shapes) {
            let through_window = |states: &[f64; STATES]| {
                states[..SMOOTHED]
                    .iter()
                    .zip(shape)
                    .map(|(state, &weight)| state * f64::from(weight))
                    .sum::<f64>()
            };
            let links = self.covariance.each_ref().map(through_window);
            let kept = 1.0 / (1.0 + vote.information * through_window(&links));
            let pull = vote.pull - vote.information * through_window(&corrections);
            for ((correction, row), link) in corrections.iter_mut().zip(&mut self.covariance).zip(links) {
                *correction += link * kept * pull;
                for (cell, other) in row.iter_mut().zip(links) {
                    *cell -= link * other * (kept * vote.information);
                }
            }
        }
        self.radians += corrections[0];
        self.radians_per_hop += corrections[FREQUENCY];
        self.bend = BEND_MEMORY * self.bend + corrections[FREQUENCY];
        let seen = WANDER_BELIEVED * self.bend.powi(2) * (1.0 - BEND_MEMORY.powi(2));
        self.wander = (self.wander + WANDER_PACE * (seen - self.wander))
            .clamp(self.least_wander, WANDER_RANGE * self.least_wander);
        std::array::from_fn(|age| corrections[age])
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn locks_on_to_a_grid_that_is_off_the_expected_frequency() {
        const INFORMATION: f64 = 1e4;
        let truth = 1.001 * std::f64::consts::TAU;
        let (mut phase, mut errors) = (GridPhase::new(std::f64::consts::TAU, 0.02), [0.0; SMOOTHED]);
        for cycle in 1..=200 {
            phase.advance();
            errors.rotate_right(1);
            errors[0] = truth * f64::from(cycle) - phase.radians;
            let evidence = std::array::from_fn(|window| {
                let seen: f64 = errors
                    .iter()
                    .zip(shapes()[window])
                    .map(|(error, weight)| error * f64::from(weight))
                    .sum();
                Vote { pull: seen * INFORMATION, information: INFORMATION }
            });
            let corrections = phase.observe(&evidence);
            errors.iter_mut().zip(corrections).for_each(|(error, correction)| *error -= correction);
        }
        assert!((phase.radians_per_hop / truth - 1.0).abs() < 1e-6 && errors[0].abs() < 1e-4, "{errors:?}");
    }
}
