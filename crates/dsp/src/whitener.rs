//! A short filter that flattens a signal's spectrum, found by linear prediction.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::{
    fft::hann,
    fir::{BLOCK, convolve},
    lanes::LANES,
    level::dot,
    linear_prediction::error_filter,
    simd,
};

const TAPS: usize = LANES;
/// The samples that `whiten` takes to give a block.
pub const RUN: usize = TAPS + BLOCK - 1;
/// The share of the autocorrelation kept for each stretch heard. More is steadier; less meets a new note sooner.
const MEMORY: f64 = 0.6;

pub struct Whitener {
    level: Level,
    floor: f64,
    window: Vec<f32>,
    /// With silence after it, for the lags to reach into.
    windowed: Vec<f32>,
    autocorrelation: [f64; TAPS],
    taps: [f32; TAPS],
}

impl Whitener {
    /// For stretches of this length, whose spectrum is taken to lie over a `floor`, as a share of its mean.
    /// Until one is heard, it changes nothing.
    pub fn new(length: usize, floor: f64) -> Self {
        Self {
            level: simd::level(),
            floor,
            window: hann(length),
            windowed: vec![0.0; length + TAPS],
            autocorrelation: [0.0; TAPS],
            taps: error_filter(&[0.0; TAPS], floor).map(|tap| tap as f32),
        }
    }

    pub fn hear(&mut self, stretch: &[f32]) {
        dispatch!(self.level, simd => self.correlate(simd, stretch));
        self.refit();
    }

    fn refit(&mut self) {
        self.taps = error_filter(&self.autocorrelation, self.floor).map(|tap| tap as f32);
    }

    #[simd]
    fn correlate<S: Simd>(&mut self, _: S, stretch: &[f32]) {
        for ((windowed, sample), weight) in self.windowed.iter_mut().zip(stretch).zip(&self.window) {
            *windowed = sample * weight;
        }
        for (lag, sum) in self.autocorrelation.iter_mut().enumerate() {
            *sum = MEMORY * *sum + dot(&self.windowed[..stretch.len()], &self.windowed[lag..]);
        }
    }

    #[inline(always)]
    pub fn whiten<S: Simd>(&self, simd: S, run: &[f32]) -> [f32; BLOCK] {
        let mut white = [0.0; BLOCK];
        convolve(simd, &self.taps, run, &mut white);
        white
    }

    pub fn reset(&mut self) {
        self.autocorrelation = [0.0; TAPS];
        self.refit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn undoes_a_resonance() {
        let mut audio = signals::Take::new(1, 16_000, 2.0).hiss(1.0);
        (2..audio.len()).for_each(|frame| audio[frame] += 1.6 * audio[frame - 1] - 0.8 * audio[frame - 2]);
        let mut whitener = Whitener::new(audio.len(), 1e-6);
        whitener.hear(&audio);
        for (tap, expected) in whitener.taps.iter().zip([1.0, -1.6, 0.8, 0.0, 0.0, 0.0]) {
            assert!((tap - expected).abs() < 0.05, "{:?}", whitener.taps);
        }
    }
}
