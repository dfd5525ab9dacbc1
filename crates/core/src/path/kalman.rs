//! A Kalman filter in every bin, on how the taps are wrong.
//!
//! The error in a bin is taken as `E = Σ xₗ·wₗ + S`, with `xₗ` the reference `l` hops ago and `S` the
//! wanted signal. The estimate of `w` is handed on to the taps at once, so only its covariance `P` is
//! kept: `k = P·conj(x)`, `s = R + x·k`, `w = k·E/s`, `P −= k·kᴴ/s`.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{LANES, Lane, Packed, TINY, load, splat},
    simd,
};

use super::{
    framing::{Framing, MOST_LAGS},
    misalignment::Misalignment,
    reference::ReferenceSpectra,
    residual::Residual,
    span::LagPlan,
    tones::Tones,
};

/// `R` over the power around a cell. More learns deeper under music; less learns a room sooner.
const CAUTION: f32 = 2.5;
/// The share of `k·kᴴ/s` that is taken off `P`. It is below one because frames overlap.
const CERTAINTY_GAINED: f32 = 0.8;
/// The share by which the variance grows in a hop. More follows slow changes; less cancels deeper.
const FORGETTING: f32 = 2e-3;
/// The diagonal grows by this share in a hop, which keeps `P` positive through f32's rounding.
const ROUNDING: f32 = 1e-5;
/// How quickly `doubt` follows, in a hop.
const DOUBT_PACE: f32 = 0.2;
/// The share of its blame that a lag's variance is raised to, and how much of the way in a hop.
const BLAME_BELIEVED: f32 = 0.6;
const BLAME_PACE: f32 = 0.3;

pub struct Kalman {
    level: Level,
    groups: usize,
    /// For each group of bins, the lower triangle of `P`, row by row.
    covariances: Vec<Packed>,
    stride: usize,
    spare: Vec<Packed>,
    /// For each lag, the spectrum of `w`.
    changes: Vec<Packed>,
    /// The variance of one tap along what the reference really does: `x·k / |x|²`, smoothed.
    pub doubt: Vec<Lane>,
    pub misalignment: Misalignment,
    pub tones: Tones,
    /// `conj(x)` and `k` of the group in hand.
    history: [Packed; MOST_LAGS],
    gains: [Packed; MOST_LAGS],
}

const fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

impl Kalman {
    pub fn new(framing: Framing) -> Self {
        let (groups, lags) = (framing.frame_groups(), framing.longest_span + 1);
        // Odd strides keep the rows from falling into the same sets of the cache.
        let stride = triangle(lags) | 1;
        Self {
            level: simd::level(),
            groups,
            covariances: vec![Packed::ZERO; groups * stride],
            stride,
            spare: vec![Packed::ZERO; stride],
            changes: vec![Packed::ZERO; lags * (groups + 1)],
            doubt: vec![[0.0; LANES]; groups],
            misalignment: Misalignment::new(groups),
            tones: Tones::new(groups),
            history: [Packed::ZERO; MOST_LAGS],
            gains: [Packed::ZERO; MOST_LAGS],
        }
    }

    pub fn learn(
        &mut self,
        groups: Range<usize>,
        plan: &LagPlan,
        source: &ReferenceSpectra,
        residual: &Residual,
    ) {
        for group in groups {
            if plan.lags != plan.lags_before {
                self.move_lags(group, &plan.lags_before, &plan.lags);
            }
            dispatch!(self.level, simd => self.learn_group(simd, group, plan, source, residual));
        }
    }

    /// What was learnt in this hop for the `index`th lag.
    pub fn change(&self, index: usize) -> &[Packed] {
        &self.changes[index * (self.groups + 1)..][..self.groups]
    }

    /// Keeps the covariance of the lags that stay. New ones start at zero, and take their blame whole.
    fn move_lags(&mut self, group: usize, before: &Range<usize>, after: &Range<usize>) {
        let covariance = &mut self.covariances[group * self.stride..][..self.stride];
        if before.start == after.start {
            covariance[triangle(before.len().min(after.len()))..triangle(after.len())].fill(Packed::ZERO);
            return;
        }
        self.spare[..triangle(before.len())].copy_from_slice(&covariance[..triangle(before.len())]);
        covariance[..triangle(after.len())].fill(Packed::ZERO);
        let first = before.start.max(after.start);
        for lag in first..before.end.min(after.end) {
            let row = &self.spare[triangle(lag - before.start)..][first - before.start..=lag - before.start];
            covariance[triangle(lag - after.start) + first - after.start..][..row.len()].copy_from_slice(row);
        }
    }

    #[simd]
    fn learn_group<S: Simd>(
        &mut self,
        simd: S,
        group: usize,
        plan: &LagPlan,
        source: &ReferenceSpectra,
        residual: &Residual,
    ) {
        let count = plan.lags.len();
        let mut energy = splat(simd, TINY);
        for (past, lag) in self.history.iter_mut().zip(plan.lags.clone()) {
            let cell = source.frames.aged(lag)[group].load(simd);
            energy += cell.power();
            *past = cell.conj().pack();
        }
        let lately = energy * (1.0 / count as f32);
        let usually = load(simd, &source.mean_power[group]).max(lately);
        let doubt = self.reopen(simd, group, plan, residual, lately, usually);

        let expected = self.find_gains(simd, group, count);
        let measured = expected.abs() / energy;
        self.doubt[group] = (measured - doubt).mul_add(lately / usually * DOUBT_PACE, doubt).to_array();
        let spread = load(simd, &residual.power[group]).mul_add(CAUTION, expected);
        let trust = expected.simd_gt(0.0).select(spread.recip(), splat(simd, 0.0));

        let (covariance, gains) = (&mut self.covariances[group * self.stride..], &self.gains[..count]);
        let error = residual.error[group].load(simd);
        for (row, gain) in gains.iter().enumerate() {
            let gain = gain.load(simd).scaled(trust);
            self.changes[row * (self.groups + 1) + group] = (gain * error).pack();
            let loss = gain.scaled(-CERTAINTY_GAINED);
            for (cell, other) in covariance[triangle(row)..][..=row].iter_mut().zip(gains) {
                *cell = cell.load(simd).plus_product(loss, other.load(simd).conj()).pack();
            }
        }
    }

    /// Raises the variance of each lag toward its blame, and returns the doubt that follows.
    #[inline(always)]
    fn reopen<S: Simd>(
        &mut self,
        simd: S,
        group: usize,
        plan: &LagPlan,
        residual: &Residual,
        lately: f32x16<S>,
        usually: f32x16<S>,
    ) -> f32x16<S> {
        let whole = self.misalignment.whole(group, load(simd, &residual.power[group]), lately, usually);
        // A tone can be cancelled from any lag, so the first two take its blame.
        let tones = load(simd, &self.tones.blame[group]);
        let doubt = load(simd, &self.doubt[group]);
        let forgotten = doubt.min(whole) * FORGETTING;
        let mut added = splat(simd, 0.0);
        for (row, (lag, &blame)) in plan.lags.clone().zip(&plan.blame).enumerate() {
            let blamed = whole * if row < 2 { tones.max(blame) } else { splat(simd, blame) };
            let is_new = !plan.lags_before.contains(&lag);
            let reopened =
                if is_new { blamed } else { (blamed * BLAME_BELIEVED - doubt).max(0.0) * BLAME_PACE };
            let variance = &mut self.covariances[group * self.stride + triangle(row) + row].re;
            *variance =
                load(simd, variance).max(0.0).mul_add(1.0 + ROUNDING, reopened + forgotten).to_array();
            added += reopened;
        }
        added.mul_add(1.0 / plan.lags.len() as f32, doubt)
    }

    /// Works out `k` from the lower triangle alone, and returns `x·k`.
    #[inline(always)]
    fn find_gains<S: Simd>(&mut self, simd: S, group: usize, count: usize) -> f32x16<S> {
        let covariance = &self.covariances[group * self.stride..];
        let (history, gains) = (&self.history[..count], &mut self.gains[..count]);
        for row in 0..count {
            let (cells, own) = (&covariance[triangle(row)..][..=row], history[row].load(simd));
            let mut sum = own.scaled(load(simd, &cells[row].re));
            for ((cell, past), gain) in cells[..row].iter().zip(history).zip(&mut *gains) {
                let cell = cell.load(simd);
                sum = sum.plus_product(cell, past.load(simd));
                *gain = gain.load(simd).plus_product(cell.conj(), own).pack();
            }
            gains[row] = sum.pack();
        }
        let mut expected = splat(simd, 0.0);
        for (gain, past) in gains.iter().zip(history) {
            expected += gain.load(simd).dot(past.load(simd));
        }
        expected
    }

    /// The covariances need no clearing, as every lag is then new.
    pub fn reset(&mut self) {
        self.doubt.fill([0.0; LANES]);
        self.misalignment.reset();
    }
}
