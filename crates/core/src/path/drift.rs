//! Follows a delay that keeps growing or shrinking, as it does between two clocks.

use super::framing::{hops, memory};

/// The spread of the drift between two ordinary clocks.
const USUAL_DRIFT: f64 = 200e-6;
/// Less than this is left to ordinary learning, once it has been followed for the trial's time.
const SMALLEST_DRIFT: f64 = 0.2e-6;
const TRIAL: u32 = hops(1.05);
/// Nothing that a crystal does comes near this.
const LARGEST_DRIFT: f64 = 1000e-6;
/// How long a slip of one sign is remembered.
const MEMORY: f64 = memory(0.42) as f64;
/// How far the summed slip must stand out, in power, from its own scatter and from its variance.
/// Lower finds drift sooner, and more often where there is none.
const BIAS_OVER_SCATTER: f64 = 12.0;
const BIAS_OVER_VARIANCE: f64 = 30.0;
/// The share of a standing slip, in power, that is taken for a wrong rate in each hop.
const RATE_REOPENING: f64 = 0.001;
/// How far the drift itself moves in a hop, as clocks warm up.
const RATE_WANDER: f64 = 1e-8;

/// A Kalman filter on the slip between a filter and the true path, and on its rate.
///
/// It stays out of the way until the slip keeps one sign for longer than chance allows.
#[derive(Clone, Default)]
pub struct Drift {
    /// Samples of delay gained in each hop.
    rate: f64,
    slip_variance: f64,
    covariance: f64,
    rate_variance: f64,
    /// Running sums of the slip over its variance, of the square of that, and of the weights.
    bias: f64,
    scatter: f64,
    weight: f64,
    following: bool,
    hops: u32,
}

impl Drift {
    /// Takes the slip measured over a `hop` of so many samples, and the inverse of its variance.
    /// Returns by how many samples to slide the filter.
    pub fn observe(&mut self, slip: f64, information: f64, hop: f64) -> f64 {
        let pull = slip * information;
        self.bias = MEMORY * self.bias + pull;
        self.scatter = MEMORY * MEMORY * self.scatter + pull * pull;
        self.weight = MEMORY * self.weight + information;
        let biased = self.bias * self.bias > BIAS_OVER_SCATTER * self.scatter
            && self.bias * self.bias > BIAS_OVER_VARIANCE * self.weight;
        if biased {
            let mean_slip = self.bias / self.weight;
            if !self.following {
                *self =
                    Self { following: true, rate_variance: (USUAL_DRIFT * hop).powi(2), ..Self::default() };
            }
            self.hops = 0;
            self.rate_variance += mean_slip.powi(2) * RATE_REOPENING;
        }
        if !self.following {
            return 0.0;
        }
        self.hops = self.hops.saturating_add(1);
        self.slip_variance += 2.0 * self.covariance + self.rate_variance;
        self.covariance += self.rate_variance;
        self.rate_variance += (RATE_WANDER * hop).powi(2);
        let kept = 1.0 / (1.0 + self.slip_variance * information);
        let correction = self.slip_variance * kept * pull;
        self.rate =
            (self.rate + self.covariance * kept * pull).clamp(-LARGEST_DRIFT * hop, LARGEST_DRIFT * hop);
        self.rate_variance -= self.covariance.powi(2) * information * kept;
        self.slip_variance *= kept;
        self.covariance *= kept;
        if self.hops > TRIAL && self.rate.powi(2) < 4.0 * self.rate_variance + (SMALLEST_DRIFT * hop).powi(2)
        {
            *self = Self::default();
        }
        self.rate + correction
    }

    /// Samples of delay gained in each hop. Zero while no drift is followed.
    pub fn rate(&self) -> f64 {
        self.rate
    }
}

#[cfg(test)]
mod tests {
    use signals::Take;

    use super::*;

    /// The drift in ppm that is found in ten seconds, when each slip is measured to a hundredth of a sample.
    fn follow(ppm: f64) -> f64 {
        const HOP: f64 = 1024.0;
        let (mut drift, mut slip) = (Drift::default(), 0.0);
        for error in (Take { seed: 1, rate_hz: 48_000, frames: hops(10.0) as usize }).hiss(0.01) {
            slip += 1e-6 * ppm * HOP;
            slip -= drift.observe(slip + f64::from(error), 1e4, HOP);
        }
        1e6 * drift.rate() / HOP
    }

    #[test]
    fn finds_the_drift_and_none_where_there_is_none() {
        for ppm in [5.0, -80.0, 400.0] {
            assert!((follow(ppm) - ppm).abs() < 0.5, "{} for {ppm}", follow(ppm));
        }
        assert_eq!(follow(0.0), 0.0);
    }
}
