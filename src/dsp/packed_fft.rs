//! Real FFTs whose spectra are laid across SIMD lanes.
//!
//! Pairs of samples go through a complex FFT of half the size, `Z`. With `Z′ = conj(Z[half − k])`,
//! the spectrum is `(Z + Z′)/2 + (Z − Z′)·T/2`, where `T = −j·exp(−jπk/half)`. Doing that step while
//! the lanes are being filled is much quicker than packing the result of [`super::fft::Fft`].

use std::{f64::consts::PI, sync::Arc};

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rustfft::{Fft, FftPlanner};

use super::{
    fft::Complex32,
    lanes::{LANES, Packed, Wide},
    simd,
};

/// Transforms of one size, a multiple of 32. A spectrum has `groups` elements, the last holding only
/// the Nyquist bin; a shorter one leaves out the highest bins. Only `new` and `clone` allocate.
#[derive(Clone)]
pub struct PackedFft {
    level: Level,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    twists: Arc<[Packed]>,
    /// The samples, or `Z` followed by its first bin again.
    pairs: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl PackedFft {
    pub fn new(size: usize) -> Self {
        let (half, mut planner) = (size / 2, FftPlanner::new());
        let (forward, inverse) = (planner.plan_fft_forward(half), planner.plan_fft_inverse(half));
        let twist = |group: usize| {
            let angles: [f64; LANES] =
                std::array::from_fn(|lane| PI * (group * LANES + lane) as f64 / half as f64);
            Packed {
                re: angles.map(|angle| -angle.sin() as f32),
                im: angles.map(|angle| -angle.cos() as f32),
            }
        };
        Self {
            level: simd::level(),
            twists: (0..half / LANES).map(twist).collect(),
            pairs: vec![Complex32::ZERO; half + 1],
            scratch: vec![
                Complex32::ZERO;
                forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len())
            ],
            forward,
            inverse,
        }
    }

    pub fn groups(&self) -> usize {
        self.twists.len() + 1
    }

    fn samples(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.pairs[..self.forward.len()])
    }

    /// The spectrum of `samples`, padded with silence.
    pub fn forward(&mut self, samples: &[f32], spectrum: &mut [Packed]) {
        let (start, padding) = self.samples().split_at_mut(samples.len());
        start.copy_from_slice(samples);
        padding.fill(0.0);
        self.transform(spectrum);
    }

    pub fn forward_windowed(&mut self, samples: &[f32], window: &[f32], spectrum: &mut [Packed]) {
        dispatch!(self.level, simd => multiply(simd, samples, window, self.samples()));
        self.transform(spectrum);
    }

    fn transform(&mut self, spectrum: &mut [Packed]) {
        let half = self.forward.len();
        self.forward.process_with_scratch(&mut self.pairs[..half], &mut self.scratch);
        self.pairs[half] = self.pairs[0];
        dispatch!(self.level, simd => untangle(simd, bytemuck::cast_slice(&self.pairs), &self.twists, spectrum));
        if let Some(nyquist) = spectrum.get_mut(self.twists.len()) {
            *nyquist = Packed::ZERO;
            nyquist.re[0] = self.pairs[0].re - self.pairs[0].im;
        }
    }

    /// Unscaled, so a round trip multiplies by the size.
    pub fn inverse(&mut self, spectrum: &[Packed]) -> &[f32] {
        let half = self.inverse.len();
        dispatch!(self.level, simd => tangle(simd, spectrum, &self.twists, bytemuck::cast_slice_mut(&mut self.pairs)));
        // The two bins at the ends are real, whatever the spectrum says.
        let (lowest, highest) =
            (spectrum[0].re[0], spectrum.get(self.twists.len()).map_or(0.0, |group| group.re[0]));
        self.pairs[0] = Complex32::new(lowest + highest, lowest - highest);
        self.inverse.process_with_scratch(&mut self.pairs[..half], &mut self.scratch);
        self.samples()
    }
}

#[simd]
fn multiply<S: Simd>(_: S, samples: &[f32], window: &[f32], product: &mut [f32]) {
    for ((product, sample), weight) in product.iter_mut().zip(samples).zip(window) {
        *product = sample * weight;
    }
}

#[inline(always)]
fn load_pairs<S: Simd>(simd: S, pairs: &[f32]) -> Wide<S> {
    let (low, high) = pairs.split_at(LANES);
    let (re, im) = f32x16::from_slice(simd, low).deinterleave(f32x16::from_slice(simd, high));
    Wide { re, im }
}

#[simd]
fn untangle<S: Simd>(simd: S, pairs: &[f32], twists: &[Packed], spectrum: &mut [Packed]) {
    let mirrored = pairs.chunks_exact(2 * LANES).zip(pairs.rchunks_exact(2 * LANES));
    for ((group, twist), (own, mirror)) in spectrum.iter_mut().zip(twists).zip(mirrored) {
        let (own, mirror) = (load_pairs(simd, own), load_pairs(simd, mirror));
        let mirror = Wide { re: mirror.re.reverse(), im: -mirror.im.reverse() };
        *group = (own + mirror).plus_product(own - mirror, twist.load(simd)).scaled(0.5).pack();
    }
}

#[simd]
fn tangle<S: Simd>(simd: S, spectrum: &[Packed], twists: &[Packed], pairs: &mut [f32]) {
    let group = |index: usize| spectrum.get(index).unwrap_or(&Packed::ZERO);
    for (index, (twist, pairs)) in twists.iter().zip(pairs.chunks_exact_mut(2 * LANES)).enumerate() {
        let own = group(index).load(simd);
        let (below, above) =
            (group(twists.len() - index - 1).load(simd), group(twists.len() - index).load(simd));
        let mirror = Wide {
            re: below.re.slide::<1>(above.re).reverse(),
            im: -below.im.slide::<1>(above.im).reverse(),
        };
        let tangled = (own + mirror).plus_product(own - mirror, twist.load(simd).conj());
        let (low, high) = tangled.re.interleave(tangled.im);
        low.store_slice(&mut pairs[..LANES]);
        high.store_slice(&mut pairs[LANES..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsp::fft::Fft;

    #[test]
    fn agrees_with_the_plain_transform_and_undoes_itself_on_every_instruction_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in [32, 384, 2048] {
            let samples: Vec<f32> = (0..size).map(|_| random.f32() - 0.5).collect();
            let mut expected = vec![Complex32::ZERO; size / 2 + 1];
            Fft::new(size).forward(&mut samples.clone(), &mut expected);
            for (name, level) in simd::available() {
                let mut fft = PackedFft { level, ..PackedFft::new(size) };
                let mut spectrum = vec![Packed::ZERO; fft.groups()];
                fft.forward(&samples, &mut spectrum);
                for (bin, expected) in expected.iter().enumerate() {
                    let (group, lane) = (&spectrum[bin / LANES], bin % LANES);
                    assert!(
                        (Complex32::new(group.re[lane], group.im[lane]) - expected).norm() < 1e-4,
                        "{name} {size} {bin}"
                    );
                }
                for (back, sample) in fft.inverse(&spectrum).iter().zip(&samples) {
                    assert!((back / size as f32 - sample).abs() < 1e-5, "{name} {size}");
                }
            }
        }
    }
}
