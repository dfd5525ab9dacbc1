//! Real FFTs whose spectra are laid across SIMD lanes.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{
    fft::{Complex32, Fft},
    lanes::{LANES, Packed, Wide},
    simd,
};

/// Transforms of one size, a multiple of 32. A spectrum has `groups` elements, the last holding only
/// the Nyquist bin; a shorter one leaves out the highest bins. Only `new` and `clone` allocate.
#[derive(Clone)]
pub struct PackedFft {
    level: Level,
    fft: Fft,
    samples: Vec<f32>,
    bins: Vec<Complex32>,
}

impl PackedFft {
    pub fn new(size: usize) -> Self {
        Self {
            level: simd::level(),
            fft: Fft::new(size),
            samples: vec![0.0; size],
            bins: vec![Complex32::ZERO; size / 2 + LANES],
        }
    }

    pub fn groups(&self) -> usize {
        self.bins.len() / LANES
    }

    /// The spectrum of `samples`, padded with silence.
    pub fn forward(&mut self, samples: &[f32], spectrum: &mut [Packed]) {
        let (start, padding) = self.samples.split_at_mut(samples.len());
        start.copy_from_slice(samples);
        padding.fill(0.0);
        self.transform(spectrum);
    }

    pub fn forward_windowed(&mut self, samples: &[f32], window: &[f32], spectrum: &mut [Packed]) {
        dispatch!(self.level, simd => multiply(simd, samples, window, &mut self.samples));
        self.transform(spectrum);
    }

    fn transform(&mut self, spectrum: &mut [Packed]) {
        let count = self.fft.bins();
        self.fft.forward(&mut self.samples, &mut self.bins[..count]);
        self.bins[count..].fill(Complex32::ZERO);
        dispatch!(self.level, simd => pack(simd, &self.bins, spectrum));
    }

    /// Unscaled, so a round trip multiplies by the size.
    pub fn inverse(&mut self, spectrum: &[Packed]) -> &[f32] {
        dispatch!(self.level, simd => unpack(simd, spectrum, &mut self.bins));
        self.bins[spectrum.len() * LANES..].fill(Complex32::ZERO);
        let count = self.fft.bins();
        self.fft.inverse(&mut self.bins[..count], &mut self.samples);
        &self.samples
    }
}

#[simd]
fn multiply<S: Simd>(_: S, samples: &[f32], window: &[f32], product: &mut [f32]) {
    for ((product, sample), weight) in product.iter_mut().zip(samples).zip(window) {
        *product = sample * weight;
    }
}

#[simd]
fn pack<S: Simd>(simd: S, bins: &[Complex32], spectrum: &mut [Packed]) {
    for (group, bins) in spectrum.iter_mut().zip(bins.as_chunks::<LANES>().0) {
        let pairs = bins.map(|bin| [bin.re, bin.im]);
        let (low, high) = pairs.as_flattened().split_at(LANES);
        let (re, im) = f32x16::from_slice(simd, low).deinterleave(f32x16::from_slice(simd, high));
        *group = Wide { re, im }.pack();
    }
}

#[simd]
fn unpack<S: Simd>(simd: S, spectrum: &[Packed], bins: &mut [Complex32]) {
    for (group, bins) in spectrum.iter().zip(bins.as_chunks_mut::<LANES>().0) {
        let group = group.load(simd);
        let (low, high) = group.re.interleave(group.im);
        let halves = [low.to_array(), high.to_array()];
        for (bin, &[re, im]) in bins.iter_mut().zip(halves.as_flattened().as_chunks().0) {
            *bin = Complex32::new(re, im);
        }
    }
}
