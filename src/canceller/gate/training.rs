//! Training the gate on signals whose parts are known.

use super::{INPUTS, Levels};
use crate::{
    dsp::level::energy,
    learn::{
        perceptron::{Example, Outcome, Perceptron},
        pocket,
    },
};

const TICK_SECONDS: f64 = 0.002;
/// Neighbouring ticks are much alike, so only one in so many becomes an example.
const TICKS_PER_EXAMPLE: usize = 50;
const ORDERED_PASSES: usize = 10;
const POCKET_DRAWS: usize = 200_000;

/// Labelled moments of a canceller's work, from which the gate learns.
#[derive(Default)]
pub struct GateLessons {
    examples: Vec<Example<INPUTS>>,
}

impl GateLessons {
    /// The weights that the program runs with.
    pub const COMMITTED: [f64; INPUTS] = super::WEIGHTS;

    /// Adds a canceller that leaves this share of the noise's amplitude. The wanted signal counts as
    /// present where it is louder than what is left.
    pub fn add(&mut self, rate_hz: u32, wanted: &[f32], noise: &[f32], share_left: f32) {
        let tick_frames = (TICK_SECONDS * f64::from(rate_hz)).ceil() as usize;
        let mixed =
            |gain: f32| wanted.iter().zip(noise).map(|(wanted, noise)| wanted + gain * noise).collect();
        let (primary, errors): (Vec<f32>, Vec<f32>) = (mixed(1.0), mixed(share_left));
        let mut levels = Levels::new(TICK_SECONDS);
        for tick in 0..primary.len() / tick_frames {
            let frames = tick * tick_frames..(tick + 1) * tick_frames;
            let features = levels.hear(&primary[frames.clone()], &errors[frames.clone()]);
            if (tick + 1) % TICKS_PER_EXAMPLE == 0 {
                let recent = frames.start - 2 * tick_frames..frames.end;
                let left = energy(&noise[recent.clone()]) * f64::from(share_left * share_left);
                // Halves add up exactly, and hide the last bits in which machines' signals differ.
                let inputs = features.inputs().map(|input| (2.0 * input).round() / 2.0);
                self.examples.push(Example { inputs, positive: energy(&wanted[recent]) > left });
            }
        }
    }

    /// The perceptron's weights if it can separate the classes, and otherwise the pocket's.
    pub fn train(&self) -> [f64; INPUTS] {
        let mut perceptron = Perceptron::UNTRAINED;
        match perceptron.train(&self.examples, 1.0, ORDERED_PASSES) {
            Outcome::Separated => perceptron.weights,
            Outcome::Cycles | Outcome::Unsettled => {
                pocket::train(perceptron, &self.examples, POCKET_DRAWS, 1).weights
            }
        }
    }

    /// The share of the examples that these weights class right.
    pub fn accuracy(&self, weights: [f64; INPUTS]) -> f64 {
        Perceptron { weights }.count_right(&self.examples) as f64 / self.examples.len() as f64
    }
}
