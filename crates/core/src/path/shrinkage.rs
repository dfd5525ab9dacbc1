//! Keeps of a partition only the bands in which it stands clear of its own uncertainty.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{LANES, Lane, Packed, TINY, blur, load, splat},
    simd,
};

use super::framing::Framing;

/// A band is dropped where its power is under this share of its variance. More spares music; less cancels sooner.
const LEAST_CLEARANCE: f32 = 0.5;

pub struct Shrinkage {
    level: Level,
    /// The inverse of the variance of each bin of a partition.
    certainty: Vec<Lane>,
    clearance: Vec<Lane>,
}

impl Shrinkage {
    pub fn new(framing: Framing) -> Self {
        let lanes = vec![[0.0; LANES]; framing.block_groups()];
        Self { level: simd::level(), certainty: lanes.clone(), clearance: lanes }
    }

    /// Takes the variance of a tap in each bin of a frame, which has twice the bins of a partition.
    pub fn set_misalignment(&mut self, variance: &[Lane]) {
        dispatch!(self.level, simd => halve(simd, variance, &mut self.certainty));
    }

    /// Shrinks a partition's spectrum in place, and returns the share of it that was kept.
    pub fn apply(&mut self, spectrum: &mut [Packed]) -> f32 {
        dispatch!(self.level, simd => self.scale(simd, spectrum))
    }

    #[simd]
    fn scale<S: Simd>(&mut self, simd: S, spectrum: &mut [Packed]) -> f32 {
        for ((clearance, certainty), cell) in self.clearance.iter_mut().zip(&self.certainty).zip(&*spectrum) {
            *clearance = (cell.load(simd).power() * load(simd, certainty)).min(1e12).to_array();
        }
        blur::<S, 1, 15>(simd, &mut self.clearance, 0.25);
        blur::<S, 2, 14>(simd, &mut self.clearance, 0.25);
        blur::<S, 4, 12>(simd, &mut self.clearance, 0.25);
        let mut kept = splat(simd, 0.0);
        for (cell, clearance) in spectrum.iter_mut().zip(&self.clearance) {
            let unsure = splat(simd, LEAST_CLEARANCE) / load(simd, clearance).max(LEAST_CLEARANCE);
            let gain = splat(simd, 1.0) - unsure * unsure;
            kept += gain * gain;
            *cell = cell.load(simd).scaled(gain).pack();
        }
        kept.reduce_sum() / (spectrum.len() * LANES) as f32
    }
}

#[simd]
fn halve<S: Simd>(simd: S, variance: &[Lane], certainty: &mut [Lane]) {
    for (certainty, pair) in certainty.iter_mut().zip(variance.chunks_exact(2)) {
        let (even, odd) = load(simd, &pair[0]).deinterleave(load(simd, &pair[1]));
        *certainty = (((even + TINY).recip() + (odd + TINY).recip()) * 0.5).to_array();
    }
    // The last group holds only the Nyquist bin, which a frame leaves out.
    let last = certainty.len() - 1;
    certainty[last] = [certainty[last - 1][LANES - 1]; LANES];
}

#[cfg(test)]
mod tests {
    use crate::path::testing::framing;

    use super::*;

    #[test]
    fn keeps_the_band_that_stands_clear_of_its_variance_and_drops_the_rest() {
        let mut shrinkage = Shrinkage::new(framing());
        shrinkage.set_misalignment(&vec![[1.0; LANES]; framing().frame_groups()]);
        let (groups, level) =
            (framing().block_groups(), |level| Packed { re: [level; LANES], ..Packed::ZERO });
        let mut spectrum: Vec<_> =
            (0..groups).map(|group| level(if group < 5 { 10.0 } else { 0.5 })).collect();
        let kept = shrinkage.apply(&mut spectrum);
        assert!(
            spectrum[2].re.iter().all(|bin| (bin - 10.0).abs() < 0.01) && spectrum[10].re == [0.0; LANES]
        );
        assert!((kept * groups as f32 - 5.0).abs() < 0.5, "{kept}");
    }
}
