//! A filter's taps as tiles of lag and frequency, so that each band can have a length of its own.

use std::f64::consts::{FRAC_PI_2, PI};

use unhum_dsp::fft::{Complex32, Fft};

use crate::two_pass::spectra::planned;

/// An orthonormal modified discrete cosine transform. Row `j` holds the taps from `j · bands` up to `(j + 2) · bands`.
#[derive(Clone)]
pub struct Tiles {
    window: Vec<f32>,
    twiddles: Vec<Complex32>,
    fft: Fft,
    samples: Vec<f32>,
    spectrum: Vec<Complex32>,
}

impl Tiles {
    pub fn new(bands: usize) -> Self {
        let count = bands as f64;
        let window =
            |index| (FRAC_PI_2 * (FRAC_PI_2 * (index as f64 + 0.5) / count).sin().powi(2)).sin() as f32;
        let twiddle = |band| {
            let angle = -PI * (count + 1.0) / 2.0 * (band as f64 + 0.5) / count;
            Complex32::new(angle.cos() as f32, angle.sin() as f32) * (2.0 / count).sqrt() as f32
        };
        Self {
            window: (0..2 * bands).map(window).collect(),
            twiddles: (0..bands).map(twiddle).collect(),
            fft: planned(4 * bands),
            samples: vec![0.0; 4 * bands],
            spectrum: vec![Complex32::ZERO; 2 * bands + 1],
        }
    }

    pub fn bands(&self) -> usize {
        self.twiddles.len()
    }

    /// `taps` is one row longer than `tiles`.
    pub fn analyse(&mut self, taps: &[f32], tiles: &mut [f32]) {
        let bands = self.bands();
        for (row, taps) in tiles.chunks_exact_mut(bands).zip(taps.windows(2 * bands).step_by(bands)) {
            let (inside, padding) = self.samples.split_at_mut(2 * bands);
            inside
                .iter_mut()
                .zip(taps)
                .zip(&self.window)
                .for_each(|((sample, tap), window)| *sample = tap * window);
            padding.fill(0.0);
            self.fft.forward(&mut self.samples, &mut self.spectrum);
            for ((tile, pair), twiddle) in
                row.iter_mut().zip(self.spectrum.chunks_exact(2)).zip(&self.twiddles)
            {
                *tile = (pair[1] * twiddle).re;
            }
        }
    }

    /// Overwrites all of `taps`.
    pub fn synthesise(&mut self, tiles: &[f32], taps: &mut [f32]) {
        let bands = self.bands();
        taps.fill(0.0);
        for (index, row) in tiles.chunks_exact(bands).enumerate() {
            if row.iter().all(|&tile| tile == 0.0) {
                continue;
            }
            self.spectrum.fill(Complex32::ZERO);
            for ((tile, pair), twiddle) in
                row.iter().zip(self.spectrum.chunks_exact_mut(2)).zip(&self.twiddles)
            {
                pair[1] = twiddle.conj() * (0.5 * tile);
            }
            self.fft.inverse(&mut self.spectrum, &mut self.samples);
            for ((tap, sample), window) in
                taps[index * bands..].iter_mut().zip(&self.samples).zip(&self.window)
            {
                *tap += sample * window;
            }
        }
    }

    /// The power that a tile of each band gathers from a signal with this autocorrelation.
    pub fn band_powers(&mut self, autocorrelation: &[f32]) -> Vec<f32> {
        let (bands, size) = (self.bands(), self.samples.len());
        self.samples.fill(0.0);
        for (lag, value) in autocorrelation.iter().enumerate().take(2 * bands) {
            let overlap: f32 = self.window.iter().zip(&self.window[lag..]).map(|(a, b)| a * b).sum();
            self.samples[lag] = value * overlap / bands as f32;
            self.samples[(size - lag) % size] = self.samples[lag];
        }
        self.fft.forward(&mut self.samples, &mut self.spectrum);
        self.spectrum.chunks_exact(2).map(|pair| pair[1].re).collect()
    }
}

#[cfg(test)]
mod tests {
    use unhum_dsp::level::energy;

    use super::*;

    #[test]
    fn tiles_come_back_from_their_taps_with_the_same_energy() {
        let mut random = fastrand::Rng::with_seed(1);
        let tiles: Vec<f32> = (0..5 * 16).map(|_| random.f32() - 0.5).collect();
        let (mut taps, mut again) = (vec![0.0; 6 * 16], vec![0.0; tiles.len()]);
        let mut transform = Tiles::new(16);
        transform.synthesise(&tiles, &mut taps);
        transform.analyse(&taps, &mut again);
        assert!(tiles.iter().zip(&again).all(|(a, b)| (a - b).abs() < 1e-5));
        assert!((energy(&taps) / energy(&tiles) - 1.0).abs() < 1e-5);
    }
}
