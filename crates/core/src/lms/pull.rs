//! How hard the error pulls at the weights.
//!
//! Only the part of a voice that shares frequencies with the reference can mislead the filter. The error's
//! level cannot tell a vowel that lies on a hum from a hiss far above it, but the gradient's length can.

use fearless_simd::prelude::*;
use unhum_dsp::level::doublings;

use super::{
    kernel::{TILE, row},
    rows::Rows,
};

/// Longer tells nearer frequencies apart; shorter sees the start of a word sooner.
const GRADIENT_SECONDS: f64 = 0.013;
/// About a phrase.
const USUAL_PULL_SECONDS: f64 = 0.7;

pub struct Pull {
    tick_seconds: f64,
    ticks: f64,
    /// The weights a tick ago.
    earlier: Rows,
    /// The recent moves of the weights, each divided by the pace that made it.
    gradient: Rows,
    usual_power: f64,
}

impl Pull {
    pub fn new(weights: usize, tick_seconds: f64) -> Self {
        Self {
            tick_seconds,
            ticks: 0.0,
            earlier: Rows::new(weights),
            gradient: Rows::new(weights),
            usual_power: 0.0,
        }
    }

    pub fn restart(&mut self, weights: &[f32]) {
        self.earlier.copy_from_slice(weights);
        self.gradient.fill(0.0);
        (self.ticks, self.usual_power) = (0.0, 0.0);
    }

    /// Says that the weights were multiplied by `factor`, which is no move of theirs.
    pub fn rescale(&mut self, factor: f32) {
        self.earlier.iter_mut().for_each(|weight| *weight *= factor);
    }

    /// After a tick at this pace: how far the gradient's power stands above its usual, in doublings.
    #[inline(always)]
    pub fn over_usual<S: Simd>(&mut self, simd: S, weights: &[f32], pace: f64) -> f64 {
        let lanes = S::f32s::LEN;
        let kept = (1.0 - self.tick_seconds / GRADIENT_SECONDS).max(0.0) as f32;
        let per_pace = if pace > 0.0 { 1.0 / pace as f32 } else { 0.0 };
        let mut sums = [S::f32s::splat(simd, 0.0); TILE];
        let tiles =
            self.earlier.chunks_exact_mut(TILE * lanes).zip(self.gradient.chunks_exact_mut(TILE * lanes));
        for (weights, (earlier, gradient)) in weights.chunks_exact(TILE * lanes).zip(tiles) {
            for (index, sum) in sums.iter_mut().enumerate() {
                let now = row(simd, weights, index);
                let pull =
                    (now - row(simd, earlier, index)).mul_add(per_pace, row(simd, gradient, index) * kept);
                now.store_slice(&mut earlier[index * lanes..][..lanes]);
                pull.store_slice(&mut gradient[index * lanes..][..lanes]);
                *sum = pull.mul_add(pull, *sum);
            }
        }
        let [a, b, c, d] = sums;
        let power = f64::from(((a + b) + (c + d)).reduce_sum());
        if !power.is_normal() {
            return 0.0;
        }
        self.ticks += 1.0;
        let share = (self.tick_seconds / USUAL_PULL_SECONDS).max(1.0 / self.ticks);
        self.usual_power += share * (power - self.usual_power);
        doublings(power) - doublings(self.usual_power)
    }
}
