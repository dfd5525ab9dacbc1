//! Finds the flat tops that an overloaded input leaves, at full scale or at any other ceiling.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use unhum_dsp::simd;

/// Fewer equal samples in a row occur by chance at the crest of a low tone.
const FLAT_SAMPLES: usize = 3;
/// A stray flat top or two is not worth a warning.
const TOLERATED_TOPS: u64 = 2;
/// Within this share of the peak, a sample is at the ceiling. The two ends of 8-bit audio differ by less.
const CEILING_SHARE: f32 = 0.99;
/// A ceiling other than full scale must be this high, and be hit by a step too steep for a rounded crest.
const LOWEST_CEILING: f32 = 0.1;
const STEEP_SHARE: f32 = 0.04;
const STEEP_STEP: f32 = 0.01;
/// At full scale, any step is steep that is more than the rounding of 16-bit audio.
const FULL_SCALE_STEP: f32 = 2e-4;
/// Blocks are searched in pieces of this length, most of which are dismissed at a glance.
const PIECE_FRAMES: usize = 256;

#[derive(Clone, Default)]
pub struct Clipping {
    peak: f32,
    last: f32,
    /// How many samples in a row have equalled `last`, and the step that led to the first of them.
    run: usize,
    approach: f32,
    tops: u64,
    top_level: f32,
}

impl Clipping {
    pub fn push(&mut self, samples: &[f32]) {
        dispatch!(simd::level(), simd => self.scan(simd, samples));
    }

    #[simd]
    fn scan<S: Simd>(&mut self, _simd: S, samples: &[f32]) {
        for piece in samples.chunks(PIECE_FRAMES) {
            let (peak, ceiling) = (self.peak.max(LOWEST_CEILING), self.ceiling());
            let pairs = piece.iter().zip(&piece[1..]);
            let notable = pairs.fold(piece[0].abs() >= ceiling, |notable, (&before, &sample)| {
                notable | (sample.abs() > peak) | ((sample == before) & (sample.abs() >= ceiling))
            });
            match piece {
                // A top may still start at the last sample.
                [.., before, last] if !notable => {
                    self.last = *before;
                    self.next(*last);
                }
                _ => piece.iter().for_each(|&sample| self.next(sample)),
            }
        }
    }

    fn ceiling(&self) -> f32 {
        (CEILING_SHARE * self.peak).max(LOWEST_CEILING)
    }

    fn next(&mut self, sample: f32) {
        if sample != self.last {
            (self.run, self.approach, self.last) = (0, (sample - self.last).abs(), sample);
        }
        self.run += 1;
        self.peak = self.peak.max(sample.abs());
        // A ceiling that is passed was none.
        if self.top_level < self.ceiling() {
            self.tops = 0;
        }
        if self.run == FLAT_SAMPLES && sample.abs() >= self.ceiling() {
            let full_scale = (CEILING_SHARE..=1.0).contains(&self.peak);
            let steep = if full_scale { FULL_SCALE_STEP } else { (STEEP_SHARE * self.peak).max(STEEP_STEP) };
            self.tops += u64::from(self.approach > steep);
            self.top_level = sample.abs();
        }
    }

    /// How often the signal was cut off, if that is often enough to matter.
    pub fn tops(&self) -> Option<u64> {
        (self.tops > TOLERATED_TOPS).then_some(self.tops)
    }
}
