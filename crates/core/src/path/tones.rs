//! Finds an error that is coherent with the reference in one bin alone, as it is when a tone starts or
//! its path changes. The delay search, which pools the bins, would miss it. For a tone, any lag will do.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{LANES, Lane, Packed, TINY, load, splat},
    simd,
};

use super::reference::ReferenceSpectra;
use crate::path::delay_search::{Coherence, UNRELATED_SCORE};

/// How far over chance a bin must be to be learnt afresh. Lower follows tones sooner, and held notes too.
const COHERENT_THRESHOLD: f32 = 8.0;
/// The same to count as heard, which chance must not reach in any of the bins.
const HEARD_THRESHOLD: f32 = 14.0;

pub struct Tones {
    level: Level,
    /// Each with `Σ λᵃ|e|²`.
    sums: Vec<(Coherence, Lane)>,
    /// The share of each bin's residual that is coherent, where that is beyond doubt.
    pub coherent_shares: Vec<Lane>,
    pub heard: bool,
}

impl Tones {
    pub fn new(groups: usize) -> Self {
        let sums = vec![(Coherence::NONE, [0.0; LANES]); groups];
        Self { level: simd::level(), sums, coherent_shares: vec![[0.0; LANES]; groups], heard: false }
    }

    /// Takes a frame of the error, scaled as for the delay search.
    pub fn observe(&mut self, error: &[Packed], source: &ReferenceSpectra) {
        dispatch!(self.level, simd => self.correlate(simd, error, source));
    }

    #[simd]
    fn correlate<S: Simd>(&mut self, simd: S, error: &[Packed], source: &ReferenceSpectra) {
        let mut clearest = splat(simd, 0.0);
        for (group, ((coherence, weights), share)) in
            self.sums.iter_mut().zip(&mut self.coherent_shares).enumerate()
        {
            let error = error[group].load(simd);
            let (power, variance) = coherence.add(simd, error, source.whitened[group].load(simd));
            let weight = load(simd, weights).mul_add(Coherence::MEMORY, error.power());
            let chance = variance * UNRELATED_SCORE;
            *share = ((power - chance * COHERENT_THRESHOLD) / weight.mul_add(weight, TINY))
                .max(0.0)
                .min(1.0)
                .to_array();
            *weights = weight.to_array();
            clearest = clearest.max(power - chance * HEARD_THRESHOLD);
        }
        self.heard = clearest.reduce_max() > 0.0;
    }

    pub fn reset(&mut self) {
        self.sums.fill((Coherence::NONE, [0.0; LANES]));
    }
}

#[cfg(test)]
mod tests {
    use crate::path::testing::{self, RATE_HZ};
    use signals::{Take, sum};

    use super::*;

    #[test]
    fn finds_the_one_bin_in_which_a_tone_is_coherent() {
        const BIN: usize = 200;
        let (take, framing) = (Take::new(1, RATE_HZ, 3.0), testing::framing());
        let radians = std::f64::consts::TAU * BIN as f64 / framing.frame() as f64;
        let tone = |phase: f64| {
            (0..take.frames)
                .map(|frame| 0.1 * (radians * frame as f64 + phase).sin() as f32)
                .collect::<Vec<_>>()
        };
        let (reference, hiss) = (sum(&tone(0.0), &take.hiss(0.01)), take.with_seed(2).hiss(0.01));
        for (error, is_there) in [(sum(&tone(1.0), &hiss), true), (hiss, false)] {
            let mut tones = Tones::new(framing.frame_groups());
            testing::observe(&reference, &error, |reference, residual| {
                tones.observe(&residual.weighted, reference)
            });
            let shares = tones.coherent_shares.as_flattened();
            assert_eq!((tones.heard, shares[BIN] > 0.3), (is_there, is_there), "{}", shares[BIN]);
            assert!(shares.iter().enumerate().all(|(bin, &share)| bin.abs_diff(BIN) < 3 || share < 0.1));
        }
    }
}
