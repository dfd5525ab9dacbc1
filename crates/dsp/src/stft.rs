//! One frame of a short-time Fourier transform, and the way back.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use crate::{
    fft::{Complex32, Fft, hann},
    slices::copy_padded,
};

/// An FFT behind a Hann window. Only `new` and `clone` allocate.
#[derive(Clone)]
pub struct WindowedFft {
    fft: Fft,
    window: Vec<f32>,
    samples: Vec<f32>,
}

impl WindowedFft {
    /// The window's top is `height`.
    pub fn new(fft: Fft, height: f32) -> Self {
        let window = hann(fft.size()).iter().map(|weight| weight * height).collect();
        Self { window, samples: vec![0.0; fft.size()], fft }
    }

    pub fn size(&self) -> usize {
        self.window.len()
    }

    pub fn bins(&self) -> usize {
        self.size() / 2 + 1
    }

    pub fn window(&self) -> &[f32] {
        &self.window
    }

    /// The spectrum of the frame from index `start` of `signal`, outside which lies silence.
    pub fn forward(&mut self, signal: &[f32], start: i64, spectrum: &mut [Complex32]) {
        copy_padded(signal, start, &mut self.samples);
        dispatch!(self.fft.level, simd => taper(simd, &mut self.samples, &self.window));
        self.fft.forward(&mut self.samples, spectrum);
    }

    /// The unscaled inverse FFT, windowed once more for overlap-add. `spectrum` is overwritten.
    pub fn backward(&mut self, spectrum: &mut [Complex32], samples: &mut [f32]) {
        self.fft.inverse(spectrum, samples);
        dispatch!(self.fft.level, simd => taper(simd, samples, &self.window));
    }
}

#[simd]
fn taper<S: Simd>(_: S, samples: &mut [f32], window: &[f32]) {
    samples.iter_mut().zip(window).for_each(|(sample, weight)| *sample *= weight);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tone_fills_three_bins_and_comes_back_windowed_twice() {
        let tone: Vec<f32> = (0..64).map(|at| (std::f32::consts::TAU * at as f32 / 8.0).cos()).collect();
        let mut transform = WindowedFft::new(Fft::new(32), 1.0);
        let (mut spectrum, mut back) = ([Complex32::ZERO; 17], [0.0; 32]);
        transform.forward(&tone, 8, &mut spectrum);
        for (bin, found) in spectrum.iter().enumerate() {
            let expected = [8.0, -4.0].get(bin.abs_diff(4)).unwrap_or(&0.0);
            assert!((found - expected).norm() < 1e-4, "{bin}: {found}");
        }
        transform.backward(&mut spectrum, &mut back);
        for ((back, sample), weight) in back.iter().zip(&tone).zip(transform.window()) {
            assert!((back / 32.0 - sample * weight * weight).abs() < 1e-5);
        }
    }

    #[test]
    fn a_frame_may_reach_beyond_the_signal() {
        let mut spectrum = [Complex32::ZERO; 17];
        WindowedFft::new(Fft::new(32), 2.0).forward(&[1.0], -16, &mut spectrum);
        assert!(spectrum.iter().all(|bin| (bin.norm() - 2.0).abs() < 1e-5), "{spectrum:?}");
    }
}
