//! Real FFTs whose spectra are laid across SIMD lanes.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::{
    fft::{Complex32, Fft, fold, store_bins},
    lanes::{LANES, Packed, Wide},
};

/// Transforms of one size, a multiple of 32. A spectrum has `groups` elements, the last holding only
/// the Nyquist bin; a shorter one leaves out the highest bins. Only `new` and `clone` allocate.
#[derive(Clone)]
pub struct PackedFft {
    fft: Fft,
    samples: Vec<f32>,
}

impl PackedFft {
    pub fn new(size: usize) -> Self {
        Self { fft: Fft::new(size), samples: vec![0.0; size] }
    }

    pub fn groups(&self) -> usize {
        self.fft.twists.len() + 1
    }

    /// The spectrum of `samples`, padded with silence.
    pub fn forward(&mut self, samples: &[f32], spectrum: &mut [Packed]) {
        let (start, padding) = self.samples.split_at_mut(samples.len());
        start.copy_from_slice(samples);
        padding.fill(0.0);
        self.transform(spectrum);
    }

    pub fn forward_windowed(&mut self, samples: &[f32], window: &[f32], spectrum: &mut [Packed]) {
        dispatch!(self.fft.level, simd => multiply(simd, samples, window, &mut self.samples));
        self.transform(spectrum);
    }

    fn transform(&mut self, spectrum: &mut [Packed]) {
        let nyquist = self.fft.transform_pairs(&mut self.samples);
        dispatch!(self.fft.level, simd => pack(simd, &self.fft, spectrum));
        if let Some(last) = spectrum.get_mut(self.groups() - 1) {
            *last = Packed::ZERO;
            last.re[0] = nyquist;
        }
    }

    /// Unscaled, so a round trip multiplies by the size.
    pub fn inverse(&mut self, spectrum: &[Packed]) -> &[f32] {
        // The two bins at the ends are real, whatever the spectrum says.
        let (lowest, highest) =
            (spectrum[0].re[0], spectrum.get(self.groups() - 1).map_or(0.0, |last| last.re[0]));
        let bins = &mut self.fft.unfolded[LANES..];
        dispatch!(self.fft.level, simd => unpack(simd, spectrum, &self.fft.twists, bins));
        bins[0] = Complex32::new(lowest + highest, lowest - highest);
        self.fft.restore_pairs(&mut self.samples);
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
fn pack<S: Simd>(simd: S, fft: &Fft, spectrum: &mut [Packed]) {
    for (index, group) in spectrum.iter_mut().enumerate().take(fft.twists.len()) {
        *group = fft.folded::<S, false>(simd, index).pack();
    }
}

#[simd]
fn unpack<S: Simd>(simd: S, spectrum: &[Packed], twists: &[Packed], bins: &mut [Complex32]) {
    let group = |index: usize| spectrum.get(index).unwrap_or(&Packed::ZERO);
    for (index, (twist, bins)) in twists.iter().zip(bins.chunks_exact_mut(LANES)).enumerate() {
        let (below, above) =
            (group(twists.len() - index - 1).load(simd), group(twists.len() - index).load(simd));
        let mirror = Wide { re: below.re.slide::<1>(above.re), im: below.im.slide::<1>(above.im) };
        store_bins(fold::<S, true>(group(index).load(simd), mirror, twist.load(simd)), bins);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd;

    #[test]
    fn agrees_with_the_plain_transform_and_undoes_itself_on_every_instruction_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in [32, 384, 2048] {
            let samples: Vec<f32> = (0..size).map(|_| random.f32() - 0.5).collect();
            let mut expected = vec![Complex32::ZERO; size / 2 + 1];
            Fft::new(size).forward(&mut samples.clone(), &mut expected);
            for (name, level) in simd::available() {
                let mut fft = PackedFft::new(size);
                fft.fft.level = level;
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
