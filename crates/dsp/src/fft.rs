//! Real FFTs that own their scratch space, and the window that goes with them.
//!
//! Pairs of samples go through a complex FFT of half the size, `Z`. With `Z′ = conj(Z[half − k])`, twice
//! the spectrum is `(Z + Z′) + (Z − Z′)·T`, where `T = −j·exp(−jπk/half)`; with `conj(T)`, the same fold
//! undoes it. The libraries do that step one bin at a time, which takes as long as the FFT itself.

use std::{f64::consts::PI, sync::Arc};

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
pub use num_complex::Complex32;
use num_complex::Complex64;
use rustfft::FftPlanner;

use crate::{
    lanes::{LANES, Packed, Wide},
    simd,
};

/// A transform of complex samples, of one size and direction.
pub type ComplexFft = Arc<dyn rustfft::Fft<f32>>;

/// Plans a forward transform. Every crate that names the planner compiles all of its algorithms, so only this one does.
#[inline(never)]
pub fn plan_complex(size: usize) -> ComplexFft {
    FftPlanner::new().plan_fft_forward(size)
}

/// A forward and inverse transform of one size. Only `new` and `clone` allocate.
#[derive(Clone)]
pub struct Fft {
    pub(super) level: Level,
    forward: ComplexFft,
    inverse: ComplexFft,
    pub(super) twists: Arc<[Packed]>,
    /// The bins to be folded, from zero to half the size, with a margin of sixteen on either side.
    pub(super) unfolded: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Fft {
    /// Plans transforms of `size` samples, which must be even.
    pub fn new(size: usize) -> Self {
        let (half, mut planner) = (size / 2, FftPlanner::new());
        let (forward, inverse) = (planner.plan_fft_forward(half), planner.plan_fft_inverse(half));
        let step = Complex64::cis(-PI / half as f64);
        let twists = (0..half.div_ceil(LANES)).map(|group| {
            let (mut twist, mut twists) =
                (Complex64::cis(-PI * (0.5 + (group * LANES) as f64 / half as f64)), Packed::ZERO);
            for lane in 0..LANES {
                (twists.re[lane], twists.im[lane]) = (twist.re as f32, twist.im as f32);
                twist *= step;
            }
            twists
        });
        let scratch = forward.get_outofplace_scratch_len().max(inverse.get_outofplace_scratch_len());
        Self {
            level: simd::level(),
            forward,
            inverse,
            twists: twists.collect(),
            unfolded: vec![Complex32::ZERO; half + 1 + 2 * LANES],
            scratch: vec![Complex32::ZERO; scratch],
        }
    }

    pub fn size(&self) -> usize {
        2 * self.forward.len()
    }

    pub fn bins(&self) -> usize {
        self.size() / 2 + 1
    }

    /// Unscaled. `samples` is overwritten.
    pub fn forward(&mut self, samples: &mut [f32], spectrum: &mut [Complex32]) {
        let (nyquist, bins) = spectrum.split_last_mut().expect("a spectrum has bins");
        *nyquist = self.transform_pairs(samples).into();
        dispatch!(self.level, simd => self.fold_all::<_, false>(simd, bins));
    }

    /// Unscaled, so a round trip multiplies by `size`. `spectrum` is overwritten.
    pub fn inverse(&mut self, spectrum: &mut [Complex32], samples: &mut [f32]) {
        let half = self.forward.len();
        (spectrum[0].im, spectrum[half].im) = (0.0, 0.0);
        self.unfolded[LANES..][..=half].copy_from_slice(spectrum);
        dispatch!(self.level, simd => self.fold_all::<_, true>(simd, &mut spectrum[..half]));
        self.inverse.process_outofplace_with_scratch(
            &mut spectrum[..half],
            bytemuck::cast_slice_mut(samples),
            &mut self.scratch,
        );
    }

    /// Puts `Z` in `unfolded`, and returns the Nyquist bin. `samples` is overwritten.
    pub(super) fn transform_pairs(&mut self, samples: &mut [f32]) -> f32 {
        let (half, bins) = (self.forward.len(), &mut self.unfolded[LANES..]);
        self.forward.process_outofplace_with_scratch(
            bytemuck::cast_slice_mut(samples),
            &mut bins[..half],
            &mut self.scratch,
        );
        bins[half] = bins[0];
        bins[0].re - bins[0].im
    }

    /// Makes `samples` from the `Z` in `unfolded`.
    pub(super) fn restore_pairs(&mut self, samples: &mut [f32]) {
        let bins = &mut self.unfolded[LANES..][..self.inverse.len()];
        self.inverse.process_outofplace_with_scratch(
            bins,
            bytemuck::cast_slice_mut(samples),
            &mut self.scratch,
        );
    }

    /// One group of the fold of `unfolded`.
    #[inline(always)]
    pub(super) fn folded<S: Simd, const INVERSE: bool>(&self, simd: S, group: usize) -> Wide<S> {
        let own = load_bins(simd, &self.unfolded[LANES + group * LANES..]);
        let mirror = load_bins(simd, &self.unfolded[self.unfolded.len() - (group + 2) * LANES..]);
        fold::<S, INVERSE>(own, mirror, self.twists[group].load(simd))
    }

    #[simd]
    fn fold_all<S: Simd, const INVERSE: bool>(&self, simd: S, bins: &mut [Complex32]) {
        let (groups, rest) = bins.as_chunks_mut::<LANES>();
        for (group, bins) in groups.iter_mut().enumerate() {
            store_bins(self.folded::<S, INVERSE>(simd, group), bins);
        }
        if !rest.is_empty() {
            let mut last = [Complex32::ZERO; LANES];
            store_bins(self.folded::<S, INVERSE>(simd, groups.len()), &mut last);
            rest.copy_from_slice(&last[..rest.len()]);
        }
    }
}

/// `mirror` holds the bins that lie as far from the end as `own` does from the start, lowest first.
#[inline(always)]
pub(super) fn fold<S: Simd, const INVERSE: bool>(own: Wide<S>, mirror: Wide<S>, twist: Wide<S>) -> Wide<S> {
    let mirror = Wide { re: mirror.re.reverse(), im: -mirror.im.reverse() };
    let folded = (own + mirror).plus_product(own - mirror, if INVERSE { twist.conj() } else { twist });
    if INVERSE { folded } else { folded.scaled(0.5) }
}

#[inline(always)]
fn load_bins<S: Simd>(simd: S, bins: &[Complex32]) -> Wide<S> {
    let (low, high) = bytemuck::cast_slice(&bins[..LANES]).split_at(LANES);
    let (re, im) = f32x16::from_slice(simd, low).deinterleave(f32x16::from_slice(simd, high));
    Wide { re, im }
}

#[inline(always)]
pub(super) fn store_bins<S: Simd>(group: Wide<S>, bins: &mut [Complex32]) {
    let (low, high) = bytemuck::cast_slice_mut(&mut bins[..LANES]).split_at_mut(LANES);
    let halves = group.re.interleave(group.im);
    halves.0.store_slice(low);
    halves.1.store_slice(high);
}

/// The periodic Hann window, whose copies half a length apart sum to one.
pub fn hann(size: usize) -> Vec<f32> {
    (0..size).map(|index| (PI * index as f64 / size as f64).sin().powi(2) as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_the_fourier_sum_and_undoes_itself_on_every_instruction_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in [2, 6, 32, 50, 384] {
            let samples: Vec<f32> = (0..size).map(|_| random.f32() - 0.5).collect();
            let term = |bin: usize, at: usize| {
                Complex64::cis(-2.0 * PI * (bin * at) as f64 / size as f64) * f64::from(samples[at])
            };
            for (name, level) in simd::available() {
                let mut fft = Fft { level, ..Fft::new(size) };
                let (mut spectrum, mut back) = (vec![Complex32::ZERO; fft.bins()], samples.clone());
                fft.forward(&mut back, &mut spectrum);
                for (bin, found) in spectrum.iter().enumerate() {
                    let expected: Complex64 = (0..size).map(|at| term(bin, at)).sum();
                    assert!(
                        (Complex64::new(found.re.into(), found.im.into()) - expected).norm() < 1e-4,
                        "{name} {size} {bin}"
                    );
                }
                fft.inverse(&mut spectrum, &mut back);
                let undone = back
                    .iter()
                    .zip(&samples)
                    .all(|(back, sample)| (back / size as f32 - sample).abs() < 1e-5);
                assert!(undone, "{name} {size}");
            }
        }
    }
}
