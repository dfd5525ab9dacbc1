//! The reference's DC offset, which is no part of any noise.

use unhum_dsp::level::mean;

use crate::path::hops;

/// The offset is a mean over this time at most. Less would bend the lowest noise.
const LONGEST_MEAN: u32 = hops(31.5);
/// Rumble has a mean too. Only an offset this many times its own variance is taken off.
const SIGNIFICANCE: f32 = 12.0;

#[derive(Clone, Copy, Default)]
pub struct Offset {
    mean: f32,
    /// Of one hop's mean.
    variance: f32,
    hops: f32,
    pub believed: f32,
}

impl Offset {
    pub fn hear(&mut self, hop: &[f32]) {
        self.hops = (LONGEST_MEAN as f32).min(self.hops + 1.0);
        let heard = mean(hop) as f32;
        let surprise = heard - self.mean;
        self.mean += surprise / self.hops;
        self.variance += (surprise * (heard - self.mean) - self.variance) / self.hops;
        let unsure = SIGNIFICANCE * self.variance / self.hops / self.mean.powi(2);
        self.believed =
            if self.hops > 2.0 && unsure < 1.0 { self.mean * (1.0 - unsure.powi(4)) } else { 0.0 };
    }
}
