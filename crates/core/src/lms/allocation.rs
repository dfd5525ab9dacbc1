//! How `step = "auto"` shares the learning among several references: proportionate adaptation, by reference.
//!
//! Each reference learns at the root of its share of what is subtracted, so one that explains nothing
//! shakes little noise into the output. Slow weights would also be slow to leave a wrong size, so those of
//! all but the leading reference are rescaled whenever the error shows that they are too large or too small.

use unhum_dsp::level::{dot, energy};

use super::MAX_TICK_FRAMES;

/// Longer judges a reference more surely; shorter takes up a machine that starts sooner.
const MEMORY_SECONDS: f64 = 0.25;
/// How far the error's likeness to a prediction must stand above chance. Lower rescales sooner, and more often in vain.
const RESCALING_SIGMAS: f64 = 1.5;
const LARGEST_RESCALING: f64 = 2.0;
/// The share of the whole step that a reference keeps, so that it can prove useful later. More costs depth.
const LEAST_SHARE_OF_STEP: f64 = 0.01;
/// An error counts as at least this share of the primary, so that no tick outweighs many seconds.
const LEAST_ERROR_SHARE: f64 = 1e-6;
/// Keeps ratios finite in digital silence.
const TINY: f64 = 1e-60;

/// Sums over the recent ticks for one reference's prediction `y`. Each tick is divided by the energy of its
/// error `e`, so that the pauses of the wanted signal count most.
#[derive(Clone, Copy, Default)]
struct PredictionSums {
    /// `y·y`.
    energy: f64,
    /// `e·y`, and what chance alone would make its square.
    correlation: f64,
    variance: f64,
}

pub struct Allocation {
    tick_seconds: f64,
    contributions: Vec<PredictionSums>,
    /// As `PredictionSums::energy`, for the sum of the predictions. Copies make it exceed the sum of their energies.
    joint_energy: f64,
}

impl Allocation {
    pub fn new(references: usize, tick_seconds: f64) -> Self {
        Self { tick_seconds, contributions: vec![PredictionSums::default(); references], joint_energy: 0.0 }
    }

    /// Takes in a tick, with what each reference predicted of it.
    #[inline(always)]
    pub fn hear<'a>(
        &mut self,
        primary: &[f32],
        errors: &[f32],
        predictions: impl Iterator<Item = &'a [f32]>,
    ) {
        let kept = (1.0 - self.tick_seconds / MEMORY_SECONDS).max(0.0);
        let weight = (energy(errors) + LEAST_ERROR_SHARE * energy(primary) + TINY).recip();
        let mut joint = [0.0; MAX_TICK_FRAMES];
        for (sums, prediction) in self.contributions.iter_mut().zip(predictions) {
            let correlation = weight * dot(errors, prediction);
            sums.energy = kept * sums.energy + weight * energy(prediction);
            sums.correlation = kept * sums.correlation + correlation;
            sums.variance = kept * kept * sums.variance + correlation * correlation;
            joint.iter_mut().zip(prediction).for_each(|(sum, part)| *sum += part);
        }
        self.joint_energy = kept * self.joint_energy + weight * energy(&joint[..errors.len()]);
    }

    /// A reference whose weights are due to be rescaled, and the factor. It is taken as done.
    pub fn take_rescaling(&mut self) -> Option<(usize, f32)> {
        let most = self.contributions.iter().map(|sums| sums.energy).fold(0.0, f64::max);
        let is_due = |sums: &PredictionSums| {
            sums.energy < most && sums.correlation.powi(2) > RESCALING_SIGMAS.powi(2) * sums.variance
        };
        let reference = self.contributions.iter().position(is_due)?;
        let sums = &mut self.contributions[reference];
        let factor = (1.0 + sums.correlation / sums.energy).clamp(1.0 / LARGEST_RESCALING, LARGEST_RESCALING);
        sums.energy *= factor * factor;
        sums.variance *= factor * factor;
        // References that are alike all show the same fault, which is mended now.
        self.contributions.iter_mut().for_each(|sums| sums.correlation = 0.0);
        Some((reference, factor as f32))
    }

    /// Takes the step times `tr(R)` that each reference would have alone, and lowers it to its share.
    pub fn share_out(&self, steps: &mut [f64]) {
        let total =
            self.contributions.iter().map(|sums| sums.energy + TINY).sum::<f64>().max(self.joint_energy);
        let shares = self.contributions.iter().map(|sums| ((sums.energy + TINY) / total).sqrt());
        let least =
            LEAST_SHARE_OF_STEP * shares.clone().zip(&*steps).map(|(share, step)| share * step).sum::<f64>();
        for (step, share) in steps.iter_mut().zip(shares) {
            *step = (share * *step).max(least.min(*step));
        }
    }

    pub fn clear(&mut self) {
        self.contributions.fill(PredictionSums::default());
        self.joint_energy = 0.0;
    }
}

#[cfg(test)]
mod tests {
    use signals::{Take, scaled, sum};

    use super::*;

    /// After a second of two predictions at these levels. The second needs this `factor` to be right.
    fn heard(levels: [f32; 2], factor: f32) -> Allocation {
        let hiss = |seed, level| Take::new(seed, 16_000, 1.0).hiss(level);
        let predictions = [hiss(1, levels[0]), hiss(2, levels[1])];
        let errors = sum(&hiss(3, 1.0), &scaled(&predictions[1], factor - 1.0));
        let mut allocation = Allocation::new(2, 0.002);
        for (tick, errors) in errors.chunks(32).enumerate() {
            allocation.hear(
                errors,
                errors,
                predictions.iter().map(|prediction| &prediction[32 * tick..][..32]),
            );
        }
        allocation
    }

    #[test]
    fn shares_follow_the_amplitudes_of_the_predictions() {
        for (levels, expected) in [([4.0, 3.0], [0.8, 0.6]), ([1.0, 0.0], [1.0, LEAST_SHARE_OF_STEP])] {
            let mut steps = [1.0; 2];
            heard(levels, 1.0).share_out(&mut steps);
            assert!((0..2).all(|index| (steps[index] / expected[index] - 1.0).abs() < 0.03), "{steps:?}");
        }
    }

    #[test]
    fn a_prediction_of_the_wrong_size_is_rescaled_once_unless_it_leads() {
        for needed in [0.7, 1.3] {
            let mut allocation = heard([2.0, 1.0], needed);
            let (reference, factor) = allocation.take_rescaling().unwrap();
            assert!(reference == 1 && (factor - needed).abs() < 0.05, "{factor}");
            assert_eq!(allocation.take_rescaling(), None);
            assert_eq!(heard([0.0, 1.0], needed).take_rescaling(), None);
        }
    }
}
