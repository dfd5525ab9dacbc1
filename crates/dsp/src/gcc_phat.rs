//! The lag between two signals, by cross-correlation with every bin at one magnitude (GCC-PHAT).

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::{
    fft::hann,
    lanes::{Packed, TINY},
    level::energy,
    packed_fft::PackedFft,
    simd,
};

/// The largest correlation, of either sign.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    /// The samples by which the first signal comes later than the second.
    pub lag: isize,
    /// Its height, and that at no lag, over the RMS of all lags.
    pub height: f32,
    pub height_at_zero: f32,
}

/// Sees lags of up to about a third of a frame either way. Only `new` allocates.
pub struct GccPhat {
    level: Level,
    memory: f32,
    fft: PackedFft,
    window: Vec<f32>,
    spectra: [Vec<Packed>; 2],
    cross: Vec<Packed>,
}

impl GccPhat {
    /// `memory` is the share of the correlation that is kept from one frame to the next.
    pub fn new(frame: usize, memory: f32) -> Self {
        let fft = PackedFft::new(frame);
        let cross = vec![Packed::ZERO; fft.groups()];
        let spectra = [cross.clone(), cross.clone()];
        Self { level: simd::level(), memory, fft, window: hann(frame), spectra, cross }
    }

    pub fn hear(&mut self, frames: [&[f32]; 2]) -> Peak {
        for (frame, spectrum) in frames.into_iter().zip(&mut self.spectra) {
            self.fft.forward_windowed(frame, &self.window, spectrum);
        }
        dispatch!(self.level, simd => self.add_phases(simd));
        let correlation = self.fft.inverse(&self.cross);
        let length = correlation.len();
        let place = (0..length).max_by_key(|&place| correlation[place].abs().to_bits()).unwrap_or(0);
        let rms = (energy(correlation) / length as f64).sqrt() as f32 + TINY;
        Peak {
            lag: place as isize - if place < length / 2 { 0 } else { length as isize },
            height: correlation[place].abs() / rms,
            height_at_zero: correlation[0].abs() / rms,
        }
    }

    /// Those of the frames that were last heard.
    pub fn spectra(&self) -> [&[Packed]; 2] {
        self.spectra.each_ref().map(Vec::as_slice)
    }

    #[simd]
    fn add_phases<S: Simd>(&mut self, simd: S) {
        for ((cross, first), second) in self.cross.iter_mut().zip(&self.spectra[0]).zip(&self.spectra[1]) {
            let (first, second) = (first.load(simd), second.load(simd));
            let size = (first.power() + TINY).sqrt() * (second.power() + TINY).sqrt();
            let phase = (first * second.conj()).scaled(size.recip());
            *cross = phase.plus_scaled(cross.load(simd), self.memory).pack();
        }
    }

    pub fn reset(&mut self) {
        self.cross.fill(Packed::ZERO);
    }
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, sum};

    use super::*;

    #[test]
    fn finds_a_lag_of_either_sign_and_none_between_strangers() {
        let take = Take { seed: 1, rate_hz: 16_000, frames: 1024 };
        let (fan, stranger) = (take.fan(), take.with_seed(2).fan());
        for lag in [-160, 0, 37] {
            let peak = GccPhat::new(1024, 0.0).hear([&sum(&delayed(&fan, lag), &stranger), &fan]);
            assert!(peak.lag == lag as isize && peak.height > 10.0, "{peak:?}");
        }
        assert!(GccPhat::new(1024, 0.0).hear([&stranger, &fan]).height < 6.0);
    }
}
