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

#[cfg(test)]
mod tests {
    use signals::Take;

    use super::*;

    #[test]
    fn finds_an_offset_but_not_the_mean_that_noise_has_by_chance() {
        let hiss = Take::new(1, 16_000, 4.0).hiss(0.1);
        for (truth, tolerance) in [(0.02, 2e-3), (0.0, 0.0)] {
            let mut offset = Offset::default();
            let signal: Vec<f32> = hiss.iter().map(|sample| sample + truth).collect();
            signal.chunks_exact(384).for_each(|hop| offset.hear(hop));
            assert!((offset.believed - truth).abs() <= tolerance, "{}", offset.believed);
        }
    }
}
