//! Trains the detector on signals whose parts are known, and holds its weights to the result.

use signals::{Take, at_rms};
use unhum_dsp::{
    learn::{
        perceptron::{Example, Outcome, Perceptron},
        pocket,
    },
    level::energy,
};

use super::{ErrorLevels, INPUTS, WEIGHTS};

const TICK_SECONDS: f64 = 0.002;
/// Neighbouring ticks are much alike, so only one in so many becomes an example.
const TICKS_PER_EXAMPLE: usize = 50;
const ORDERED_PASSES: usize = 10;
const POCKET_DRAWS: usize = 200_000;

/// Labelled moments of a canceller's work, from which the detector learns.
#[derive(Default)]
struct TrainingSet {
    examples: Vec<Example<INPUTS>>,
}

impl TrainingSet {
    /// Adds a canceller that leaves this share of the noise's amplitude. The wanted signal counts as
    /// present where it is louder than what is left.
    fn add(&mut self, rate_hz: u32, wanted: &[f32], noise: &[f32], share_left: f32) {
        let tick_frames = (TICK_SECONDS * f64::from(rate_hz)).ceil() as usize;
        let mixed =
            |gain: f32| wanted.iter().zip(noise).map(|(wanted, noise)| wanted + gain * noise).collect();
        let (primary, errors): (Vec<f32>, Vec<f32>) = (mixed(1.0), mixed(share_left));
        let mut levels = ErrorLevels::new(TICK_SECONDS);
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
    fn train(&self) -> [f64; INPUTS] {
        let mut perceptron = Perceptron::UNTRAINED;
        match perceptron.train(&self.examples, 1.0, ORDERED_PASSES) {
            Outcome::Separated => perceptron.weights,
            Outcome::Cycles | Outcome::Unsettled => {
                pocket::train(perceptron, &self.examples, POCKET_DRAWS, 1).weights
            }
        }
    }

    /// The share of the examples that these weights class right.
    fn accuracy(&self, weights: [f64; INPUTS]) -> f64 {
        Perceptron { weights }.count_right(&self.examples) as f64 / self.examples.len() as f64
    }
}

/// Voices and instruments over hum and fans, from barely cancelled to cancelled by 30 dB.
fn training_set(first_seed: u64) -> TrainingSet {
    let mut training_set = TrainingSet::default();
    let wanted = [
        Take::voice,
        Take::voice,
        Take::voice,
        Take::voice,
        Take::unbroken_voice,
        Take::held_notes,
        Take::music,
    ];
    for (seed, wanted) in (first_seed..).zip(wanted) {
        let take = Take::new(seed, 16_000, 8.0);
        let wanted = wanted(&take);
        for noise in [at_rms(&take.hum(50.0), 0.02), at_rms(&take.fan(), 0.05)] {
            for share_left in [0.9, 0.3, 0.1, 0.03] {
                training_set.add(take.rate_hz, &wanted, &noise, share_left);
            }
        }
    }
    training_set
}

#[test]
fn training_reproduces_the_weights() {
    let (seen, unseen) = (training_set(1), training_set(101));
    let weights = seen.train();
    println!(
        "{weights:?} is right on {:.1}% of the training examples, and {:.1}% of unseen ones. Always saying \"present\" gets {:.1}%.",
        100.0 * seen.accuracy(weights),
        100.0 * unseen.accuracy(weights),
        100.0 * unseen.accuracy([1.0, 0.0, 0.0, 0.0]),
    );
    assert_eq!(weights, WEIGHTS);
    assert!(unseen.accuracy(WEIGHTS) > 0.8);
}
