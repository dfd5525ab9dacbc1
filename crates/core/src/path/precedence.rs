//! Which hears a sound first, the primary or a reference: GCC-PHAT of the residual against that reference.
//!
//! It is taken apart over the residual's bursts, which are the wanted signal, and over its gaps, which are the noise
//! that is left. The wanted signal reaches the primary first, and a noise that can be cancelled reaches the reference.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{Packed, TINY, load, splat},
    level::{energy, peak},
    packed_fft::PackedFft,
    simd,
};

use super::{
    framing::{Framing, hops, memory},
    reference::ReferenceSpectra,
    residual::Residual,
};

/// A cell is part of a burst from this many times its floor. Lower finds held notes sooner, and takes noise for them.
const BURST: f32 = 4.0;
/// Longer finds a fainter leak; shorter tells sooner what the other references leave.
const BURST_MEMORY: f32 = memory(2.0);
const GAP_MEMORY: f32 = memory(0.3);
/// How often the correlations are read.
const INTERVAL: u32 = hops(0.08);
/// Microphones side by side hear a sound within this time of each other, which counts as neither being first.
const TIE_SECONDS: f64 = 0.0003;
/// Higher up, voices are faint and resampled audio is empty, and whitening would let that drown the rest.
const HIGHEST_HZ: f64 = 8000.0;
/// One side comes first if its peak is this many times the other's.
const CLEARLY_HIGHER: f32 = 1.25;

/// The peaks of the correlations, in standard deviations. Each is zero unless it is the higher of its two sides.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrivals {
    /// Of the bursts, at the reference after the primary.
    pub wanted: f32,
    /// Of the gaps, at the reference first.
    pub noise: f32,
    /// That peak as a share of what it would be if the reference explained all of the gaps at one lag.
    pub noise_share: f32,
}

pub struct Precedence {
    level: Level,
    hop: usize,
    groups: usize,
    /// The first lag at which the reference is not late.
    first_early: usize,
    bursts: Vec<Packed>,
    gaps: Vec<Packed>,
    gap_magnitude: f32,
    hops: u32,
    pub arrivals: Arrivals,
}

impl Precedence {
    /// The residual runs `latency` frames behind the reference.
    pub fn new(framing: Framing, rate_hz: u32, latency: usize) -> Self {
        let heard = (2.0 * HIGHEST_HZ / f64::from(rate_hz)).min(1.0);
        Self {
            groups: (heard * framing.frame_groups() as f64) as usize,
            level: simd::level(),
            hop: framing.hop,
            first_early: latency.saturating_sub((TIE_SECONDS * f64::from(rate_hz)) as usize),
            bursts: vec![Packed::ZERO; framing.frame_groups()],
            gaps: vec![Packed::ZERO; framing.frame_groups()],
            gap_magnitude: 0.0,
            hops: 0,
            arrivals: Arrivals::default(),
        }
    }

    pub fn observe(&mut self, reference: &ReferenceSpectra, residual: &Residual, fft: &mut PackedFft) {
        dispatch!(self.level, simd => self.correlate(simd, reference, residual));
        self.hops = (self.hops + 1) % INTERVAL;
        if self.hops == 0 {
            let ([early, late], deviation) = self.peaks(fft.inverse(&self.bursts));
            let wanted = if late > CLEARLY_HIGHER * early { late / deviation } else { 0.0 };
            let ([early, late], deviation) = self.peaks(fft.inverse(&self.gaps));
            let noise = if early > CLEARLY_HIGHER * late { early } else { 0.0 };
            let noise_share = noise / (2.0 * self.gap_magnitude + TINY);
            self.arrivals = Arrivals { wanted, noise: noise / deviation, noise_share };
        }
    }

    #[simd]
    fn correlate<S: Simd>(&mut self, simd: S, reference: &ReferenceSpectra, residual: &Residual) {
        let mut magnitude = splat(simd, 0.0);
        for (group, (bursts, gaps)) in
            self.bursts.iter_mut().zip(&mut self.gaps).take(self.groups).enumerate()
        {
            let (power, floor) = (load(simd, &residual.power[group]), load(simd, &residual.floor[group]));
            let heard = reference.whitened[group].load(simd).conj();
            let scale = power.simd_gt(floor * BURST).select(power.sqrt().recip(), splat(simd, 0.0));
            let burst = residual.error[group].load(simd).scaled(scale) * heard;
            let gap = residual.weighted[group].load(simd) * heard;
            *bursts = burst.plus_scaled(bursts.load(simd), BURST_MEMORY).pack();
            *gaps = gap.plus_scaled(gaps.load(simd), GAP_MEMORY).pack();
            magnitude += gap.power().sqrt();
        }
        self.gap_magnitude = GAP_MEMORY * self.gap_magnitude + magnitude.reduce_sum();
    }

    /// The peaks of a circular correlation where the reference is early and where it is late, and the deviation of
    /// all those lags.
    fn peaks(&self, correlation: &[f32]) -> ([f32; 2], f32) {
        let (ahead, behind) = (&correlation[..self.hop], &correlation[correlation.len() - self.hop..]);
        let (slightly_late, early) = ahead.split_at(self.first_early);
        let deviation = ((energy(ahead) + energy(behind)) / (2 * self.hop) as f64).sqrt() as f32;
        ([peak(early), peak(slightly_late).max(peak(behind))], deviation + TINY)
    }

    pub fn forget_gaps(&mut self) {
        self.gaps.fill(Packed::ZERO);
        (self.gap_magnitude, self.arrivals.noise, self.arrivals.noise_share) = Default::default();
    }

    pub fn reset(&mut self) {
        self.forget_gaps();
        self.bursts.fill(Packed::ZERO);
        (self.hops, self.arrivals) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, scaled, sum};

    use super::*;
    use crate::path::testing::{self, RATE_HZ};

    #[test]
    fn tells_a_leak_of_the_voice_from_noise_that_is_left() {
        let take = Take::new(1, RATE_HZ, 3.0);
        let arrivals = |leak: f32, left: f32| {
            let reference = sum(&take.fan(), &scaled(&delayed(&take.voice(), 70), leak));
            let residual = sum(&delayed(&take.voice(), 47), &scaled(&delayed(&take.fan(), 90), left));
            let mut precedence = Precedence::new(testing::framing(), RATE_HZ, 47);
            let mut fft = PackedFft::new(testing::framing().frame());
            testing::observe(&reference, &residual, |heard, left| precedence.observe(heard, left, &mut fft));
            precedence.arrivals
        };
        let (leaking, clean) = (arrivals(0.3, 0.0), arrivals(0.0, 0.1));
        assert!(leaking.wanted > 8.0 && leaking.noise < 5.0, "{leaking:?}");
        assert!(clean.wanted < 5.0 && clean.noise > 10.0 && clean.noise_share > 0.4, "{clean:?}");
    }
}
