//! μ-LMS and α-LMS, sample by sample.

use super::{Canceller, Findings, Format, Step, Tuning};
use crate::dsp::{history::History, level::energy};

/// How a sample's step follows from η.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// η, but at most `1/‖x‖²`.
    Guarded,
    /// η.
    Unguarded,
    /// `η / (‖x‖² + ε)`.
    Normalised,
}

pub struct Lms {
    rule: Rule,
    tuning: Tuning,
    reference: History,
    weights: Vec<Vec<f32>>,
}

impl Lms {
    pub fn new(format: Format, taps: usize, rule: Rule, step: Step, _mean_square: Option<f64>) -> Self {
        let weights = vec![vec![0.0; taps]; format.primaries];
        Self { rule, tuning: Tuning { step, frozen: false }, reference: History::new(taps), weights }
    }
}

impl Canceller for Lms {
    fn process(&mut self, primaries: &mut [f32], reference: &[f32]) {
        for (frame, &sample) in reference.iter().enumerate() {
            self.reference.push(&[sample]);
            let window = self.reference.latest(self.reference.span());
            let norm = energy(window) + 1e-10;
            let step = match (self.tuning.step, self.rule) {
                _ if self.tuning.frozen => 0.0,
                (Step::Auto, _) => 0.004 / norm,
                (Step::Fixed(step), Rule::Guarded) => step.min(1.0 / norm),
                (Step::Fixed(step), Rule::Unguarded) => step,
                (Step::Fixed(step), Rule::Normalised) => step / norm,
            };
            for (weights, primary) in self.weights.iter_mut().zip(primaries.chunks_mut(reference.len())) {
                primary[frame] -= weights.iter().zip(window).map(|(weight, past)| weight * past).sum::<f32>();
                let gain = step as f32 * primary[frame];
                weights.iter_mut().zip(window).for_each(|(weight, past)| *weight += gain * past);
            }
        }
    }
    fn latency_frames(&self) -> usize {
        0
    }
    fn retune(&mut self, tuning: Tuning) {
        self.tuning = tuning;
    }
    fn reset(&mut self) {
        self.reference.clear();
        self.weights.iter_mut().for_each(|weights| weights.fill(0.0));
    }
    fn findings(&self) -> Findings {
        Findings::default()
    }
    fn weights(&self, channel: usize) -> Vec<f32> {
        self.weights[channel].iter().rev().copied().collect()
    }
}
