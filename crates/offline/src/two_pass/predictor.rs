//! Linear prediction, whose errors hold little of a voice's strong partials and smear a step by only a few frames.

use std::ops::Range;

use unhum_dsp::{level::dot, linear_prediction::error_filter, slices::copy_padded};

use super::spectra::add_scaled;

pub const PREDICTOR_TAPS: usize = 16;

pub struct Predictor {
    /// The weight of each earlier sample, the latest first.
    pub taps: [f64; PREDICTOR_TAPS],
}

impl Predictor {
    /// No part of the spectrum counts as weaker than `floor` times its mean.
    pub fn new(signal: &[f32], floor: f64) -> Self {
        let autocorrelation: [f64; PREDICTOR_TAPS + 1] =
            std::array::from_fn(|lag| signal.get(lag..).map_or(0.0, |later| dot(later, signal)));
        let [_, taps @ ..] = error_filter(&autocorrelation, floor);
        Self { taps: taps.map(|tap| -tap) }
    }

    /// What it fails to predict of some frames of `signal`.
    pub fn errors(&self, signal: &[f32], frames: Range<usize>) -> Vec<f32> {
        let mut padded = vec![0.0; PREDICTOR_TAPS + frames.len()];
        copy_padded(signal, frames.start as i64 - PREDICTOR_TAPS as i64, &mut padded);
        let mut errors = padded[PREDICTOR_TAPS..].to_vec();
        for (age, &tap) in self.taps.iter().enumerate() {
            add_scaled(&mut errors, -tap as f32, &padded[PREDICTOR_TAPS - 1 - age..]);
        }
        errors
    }
}

#[cfg(test)]
mod tests {
    use signals::Take;

    use super::*;

    #[test]
    fn finds_the_poles_of_a_resonance() {
        let source = Take::new(1, 8000, 10.0).hiss(1.0);
        let mut ringing = source.clone();
        for frame in 2..ringing.len() {
            ringing[frame] += 1.2 * ringing[frame - 1] - 0.7 * ringing[frame - 2];
        }
        let predictor = Predictor::new(&ringing, 0.0);
        let expected = [1.2, -0.7].into_iter().chain(std::iter::repeat(0.0));
        assert!(predictor.taps.iter().zip(expected).all(|(tap, known)| (tap - known).abs() < 0.02));
        assert!(
            predictor.errors(&ringing, 100..200).iter().zip(&source[100..]).all(|(a, b)| (a - b).abs() < 0.2)
        );
    }
}
