//! The lag between two signals, by cross-correlation with every bin at one magnitude (GCC-PHAT).

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::{
    correlation::{chance_around, phase_difference, strongest, strongest_lag},
    fft::{Complex32, Fft, hann},
    lanes::{Packed, TINY},
    level::energy,
    packed_fft::PackedFft,
    simd,
};

/// How far the best lag of two long signals must stand above chance, which reaches about 5.
const SIGNIFICANT_SIGMAS: f32 = 7.0;
/// Chance is measured over no fewer lags than this on either side, or it would itself be too uncertain.
const LEAST_CHANCE_LAGS: usize = 128;

/// The samples by which `first` repeats `second` later, if it does. They are equally long. It allocates.
pub fn significant_lag(first: &[f32], second: &[f32]) -> Option<isize> {
    let length = first.len();
    let mut fft = Fft::new(2 * length);
    let [first, second] = [first, second].map(|signal| faded_spectrum(signal, &mut fft));
    let mut phases: Vec<_> = first.into_iter().zip(second).map(|(a, b)| phase_difference(a, b)).collect();
    let mut correlation = vec![0.0; fft.size()];
    fft.inverse(&mut phases, &mut correlation);
    correlation.rotate_left(length);
    let index = strongest(&correlation);
    let chance = chance_around(&correlation, index, (length / 16).max(LEAST_CHANCE_LAGS));
    (correlation[index].abs() > SIGNIFICANT_SIGMAS * chance).then_some(index as isize - length as isize)
}

/// The sound after any leading silence is faded at both ends, as an abrupt one would line up with any click
/// in the other signal.
fn faded_spectrum(signal: &[f32], fft: &mut Fft) -> Vec<Complex32> {
    let silent = signal.iter().take_while(|&&sample| sample == 0.0).count();
    let faded =
        signal[silent..].iter().zip(hann(signal.len() - silent)).map(|(sample, weight)| sample * weight);
    let mut padded = vec![0.0; fft.size()];
    padded[silent..].iter_mut().zip(faded).for_each(|(slot, sample)| *slot = sample);
    let mut spectrum = vec![Complex32::ZERO; fft.bins()];
    fft.forward(&mut padded, &mut spectrum);
    spectrum
}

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
        let (lag, height) = strongest_lag(correlation);
        let rms = (energy(correlation) / correlation.len() as f64).sqrt() as f32 + TINY;
        Peak { lag, height: height / rms, height_at_zero: correlation[0].abs() / rms }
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
            assert_eq!(significant_lag(&sum(&delayed(&fan, lag), &stranger), &fan), Some(lag as isize));
        }
        assert_eq!(significant_lag(&stranger, &fan), None);
        assert_eq!(significant_lag(&[0.0; 1024], &fan), None);
        assert!(GccPhat::new(1024, 0.0).hear([&stranger, &fan]).height < 6.0);
    }
}
