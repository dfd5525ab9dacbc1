//! The double-talk detector: a perceptron that says when the wanted signal is present in a canceller's error.

mod levels;
#[cfg(test)]
mod training;

pub use levels::{ErrorLevels, Features};
use unhum_dsp::learn::perceptron::Perceptron;

const INPUTS: usize = 4;
/// About as large as the other inputs, so that the threshold is learnt as fast as they are.
const BIAS_INPUT: f64 = 4.0;

/// As the test in `training.rs` finds them.
pub const WEIGHTS: [f64; INPUTS] = [8.0, 13.5, 13.5, -5.0];

impl Features {
    fn inputs(self) -> [f64; INPUTS] {
        [BIAS_INPUT, self.over_floor, self.over_usual, self.over_anti_noise]
    }

    /// Zero where the detector finds no wanted signal. Otherwise, by how many doublings of power the
    /// error would have to fall for the detector to find none.
    pub fn wanted_doublings(self) -> f64 {
        let per_doubling: f64 = WEIGHTS[1..].iter().sum();
        (Perceptron { weights: WEIGHTS }.activation(&self.inputs()) * per_doubling.recip()).max(0.0)
    }
}
