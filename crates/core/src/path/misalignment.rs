//! How wrong the taps of each bin may be, going by what is left in it.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{LANES, Lane, TINY, load, splat},
    simd,
};

use super::{reference::ReferenceSpectra, residual::Residual};

/// How quickly the levels are followed in a hop. Slower rides out words, faster meets a new noise.
const LEVEL_PACE: f32 = 0.15;
/// Clearness is kept within this factor of the present frame's, to forget a moment of silence.
const CLEARNESS_RANGE: f32 = 1e3;
/// The most that one bin is suspected of, over the mean. Where the reference is all but empty, the
/// residual would allow any gain at all, and wild taps there would spill into the other bins.
const LARGEST_SUSPICION: f32 = 1.5;

pub struct Misalignment {
    level: Level,
    /// The mean of the reference's power over the residual's, which the gaps rule.
    clearness: Vec<Lane>,
    residual_power: f32,
    largest: f32,
    /// The hops that the levels are a mean of.
    hops: f32,
}

impl Misalignment {
    pub fn new(groups: usize) -> Self {
        Self {
            level: simd::level(),
            clearness: vec![[0.0; LANES]; groups],
            residual_power: 0.0,
            largest: 0.0,
            hops: 0.0,
        }
    }

    /// Call once a hop, before the rest.
    pub fn prepare(&mut self, source: &ReferenceSpectra, residual: &Residual) {
        self.hops = (self.hops + 1.0).min(1.0 / LEVEL_PACE);
        dispatch!(self.level, simd => self.follow_totals(simd, source, residual));
    }

    #[simd]
    fn follow_totals<S: Simd>(&mut self, simd: S, source: &ReferenceSpectra, residual: &Residual) {
        let (mut left, mut heard) = (splat(simd, 0.0), splat(simd, TINY));
        for (residual, source) in residual.power.iter().zip(&source.mean_power) {
            left += load(simd, residual);
            heard += load(simd, source);
        }
        self.residual_power += (left.reduce_sum() - self.residual_power) / self.hops;
        self.largest = LARGEST_SUSPICION * self.residual_power / heard.reduce_sum();
    }

    /// The variance of the taps that would explain all of the residual, given the reference's power
    /// `lately` and `usually`.
    #[inline(always)]
    pub fn whole<S: Simd>(
        &mut self,
        group: usize,
        residual: f32x16<S>,
        lately: f32x16<S>,
        usually: f32x16<S>,
    ) -> f32x16<S> {
        let inverse = residual.recip();
        let before = load(residual.simd, &self.clearness[group]).min(usually * inverse * CLEARNESS_RANGE);
        let clearness = (lately * inverse - before).mul_add(1.0 / self.hops, before);
        self.clearness[group] = clearness.to_array();
        (clearness + TINY).recip().min(self.largest)
    }

    pub fn reset(&mut self) {
        self.clearness.fill([0.0; LANES]);
        (self.residual_power, self.hops) = (0.0, 0.0);
    }
}
