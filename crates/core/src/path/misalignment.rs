//! How wrong one reference's taps are in each bin, and the process noise that follows from it.
//!
//! The Kalman filter's variance only ever falls. It is raised again at the lags where the residual is still coherent
//! with the reference, toward the misalignment that would explain that share of the residual.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{LANES, Lane, TINY, load, splat},
    simd,
};

use super::{framing::pace, reference::ReferenceSpectra, residual::Residual, span::ActiveSpan};

/// The variance grows by itself at this pace. Faster follows slow changes; slower cancels deeper.
const FORGETTING: f32 = pace(10.5);
/// How quickly the estimate follows the Kalman filter's own variance.
const ESTIMATE_PACE: f32 = pace(0.105);
/// The share of a coherent residual that is believed, and how quickly the variance is raised to it.
const BELIEVED_SHARE: f32 = 0.6;
const REOPENING_PACE: f32 = pace(0.07);
/// Levels are means over this time. Longer rides out words; shorter meets a new noise sooner.
const LEVEL_PACE: f32 = pace(0.14);
/// The reference-to-residual ratio is kept within this factor of the present frame's, to forget a moment of silence.
const RATIO_RANGE: f32 = 1e3;
/// The most that one bin's bound may be, over the mean. Where the reference is all but empty, the
/// residual would allow any gain at all, and wild taps there would spill into the other bins.
const LARGEST_BOUND: f32 = 1.5;
/// A tone can be cancelled from any lag, so only this many take its process noise.
const TONE_LAGS: usize = 2;

/// A reference's power in sixteen bins.
#[derive(Clone, Copy, Default)]
pub struct Excitation {
    /// The sum and the mean over the lags of its span.
    energy: Lane,
    lately: Lane,
    usually: Lane,
}

impl Excitation {
    #[inline(always)]
    pub fn new<S: Simd>(energy: f32x16<S>, lags: usize, mean_power: f32x16<S>) -> Self {
        let lately = energy * (1.0 / lags as f32);
        Self {
            energy: energy.to_array(),
            lately: lately.to_array(),
            usually: mean_power.max(lately).to_array(),
        }
    }
}

pub struct Misalignment {
    level: Level,
    /// The variance of one tap along what the reference really does: `x·k / |x|²`, smoothed.
    pub variance: Vec<Lane>,
    /// The mean of the reference's power over the residual's, which the gaps rule.
    ratios: Vec<Lane>,
    residual_power: f32,
    largest_bound: f32,
    /// The hops that the levels are a mean of.
    hops: f32,
}

impl Misalignment {
    pub fn new(groups: usize) -> Self {
        Self {
            level: simd::level(),
            variance: vec![[0.0; LANES]; groups],
            ratios: vec![[0.0; LANES]; groups],
            residual_power: 0.0,
            largest_bound: 0.0,
            hops: 0.0,
        }
    }

    /// Call once a hop, before the rest.
    pub fn prepare(&mut self, reference: &ReferenceSpectra, residual: &Residual) {
        self.hops = (self.hops + 1.0).min(1.0 / LEVEL_PACE);
        dispatch!(self.level, simd => self.follow_totals(simd, reference, residual));
    }

    #[simd]
    fn follow_totals<S: Simd>(&mut self, simd: S, reference: &ReferenceSpectra, residual: &Residual) {
        let (mut left, mut heard) = (splat(simd, 0.0), splat(simd, TINY));
        for (residual, reference) in residual.power.iter().zip(&reference.mean_power) {
            left += load(simd, residual);
            heard += load(simd, reference);
        }
        self.residual_power += (left.reduce_sum() - self.residual_power) / self.hops;
        self.largest_bound = LARGEST_BOUND * self.residual_power / heard.reduce_sum();
    }

    /// Hands `add` the process noise of each lag of the span, given the residual's power and the share of it that is
    /// a coherent tone.
    #[inline(always)]
    pub fn add_process_noise<S: Simd>(
        &mut self,
        group: usize,
        excitation: &Excitation,
        span: &ActiveSpan,
        [residual, tones]: [f32x16<S>; 2],
        mut add: impl FnMut(usize, f32x16<S>),
    ) {
        let simd = residual.simd;
        let (bound, variance) = (self.bound(group, residual, excitation), load(simd, &self.variance[group]));
        let forgotten = variance.min(bound) * FORGETTING;
        let mut added = splat(simd, 0.0);
        for (index, (lag, &share)) in span.lags.clone().zip(&span.coherent_shares).enumerate() {
            let needed = bound * if index < TONE_LAGS { tones.max(share) } else { splat(simd, share) };
            let reopened = match span.is_new(lag) {
                true => needed,
                false => (needed * BELIEVED_SHARE - variance).max(0.0) * REOPENING_PACE,
            };
            add(index, reopened + forgotten);
            added += reopened;
        }
        self.variance[group] = added.mul_add(1.0 / span.lags.len() as f32, variance).to_array();
    }

    /// The variance of the taps that would explain all of the residual.
    #[inline(always)]
    fn bound<S: Simd>(&mut self, group: usize, residual: f32x16<S>, excitation: &Excitation) -> f32x16<S> {
        let (simd, inverse) = (residual.simd, residual.recip());
        let before =
            load(simd, &self.ratios[group]).min(load(simd, &excitation.usually) * inverse * RATIO_RANGE);
        let ratio = (load(simd, &excitation.lately) * inverse - before).mul_add(1.0 / self.hops, before);
        self.ratios[group] = ratio.to_array();
        (ratio + TINY).recip().min(self.largest_bound)
    }

    /// Takes the power of the error that the Kalman filter expects of these taps.
    #[inline(always)]
    pub fn observe<S: Simd>(&mut self, simd: S, group: usize, excitation: &Excitation, expected: f32x16<S>) {
        let (measured, before) =
            (expected / load(simd, &excitation.energy), load(simd, &self.variance[group]));
        let pace = load(simd, &excitation.lately) / load(simd, &excitation.usually) * ESTIMATE_PACE;
        self.variance[group] = (measured - before).mul_add(pace, before).to_array();
    }

    /// Forgets the residual, but not the variance.
    pub fn forget_levels(&mut self) {
        self.ratios.fill([0.0; LANES]);
        (self.residual_power, self.hops) = (0.0, 0.0);
    }

    pub fn reset(&mut self) {
        self.variance.fill([0.0; LANES]);
        self.forget_levels();
    }
}
