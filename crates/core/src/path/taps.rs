//! The filter as learnt, in the time domain and partition by partition in the frequency domain.

use std::{f32::consts::PI, ops::Range};

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    fir::{BLOCK, convolve},
    lanes::Packed,
    packed_fft::PackedFft,
    simd,
    sinc::{Taper, windowed_sinc},
};

use super::framing::Framing;

/// The length of the interpolator that slides the taps. It is true up to 0.9 of the Nyquist frequency.
const SLIDE_TAPS: usize = 64;
/// How far from its lag a change starts to fade, and is gone. Wider applies it more fully, with more noise.
const TAPER_HOPS: Range<f32> = 0.6..1.7;
/// Zeros kept before and after the taps, for the interpolator to reach into.
const MARGIN: usize = SLIDE_TAPS / 2;

/// A delay by a fraction of a sample, or by a few samples.
pub struct Slide([f32; SLIDE_TAPS]);

impl Slide {
    /// A windowed sinc, or nothing for no delay.
    pub fn by(samples: f64) -> Option<Self> {
        let samples = samples.clamp(-8.0, 8.0);
        (samples.abs() > 1e-7).then(|| {
            Self(std::array::from_fn(|index| {
                windowed_sinc(index as f64 - MARGIN as f64 - samples, MARGIN as f64 + 1.0, Taper::Blackman)
            }))
        })
    }
}

pub struct Taps {
    level: Level,
    framing: Framing,
    /// Every partition, between two margins. Those out of use are zero.
    values: Vec<f32>,
    spectra: Vec<Packed>,
    /// How a change learnt for one lag is spread over the taps around it, with the FFT's scale.
    taper: Vec<f32>,
    /// The taps just before the partition that is next to slide, as they were.
    unslid: Vec<f32>,
}

impl Taps {
    pub fn new(framing: Framing) -> Self {
        let hop = framing.hop as f32;
        let taper = (0..framing.frame()).map(|index| {
            let distance = (index as f32 / hop - 2.0).abs();
            let fallen = (distance - TAPER_HOPS.start) / (TAPER_HOPS.end - TAPER_HOPS.start);
            (0.5 * PI * fallen.clamp(0.0, 1.0)).cos().powi(2) / framing.frame() as f32
        });
        Self {
            level: simd::level(),
            framing,
            values: vec![0.0; framing.partitions * framing.hop + 2 * MARGIN],
            spectra: vec![Packed::ZERO; framing.partitions * framing.block_groups()],
            taper: taper.collect(),
            unslid: vec![0.0; framing.hop + 2 * MARGIN],
        }
    }

    pub fn partition(&self, partition: usize) -> &[f32] {
        &self.values[MARGIN + partition * self.framing.hop..][..self.framing.hop]
    }

    pub fn spectrum(&self, partition: usize) -> &[Packed] {
        let groups = self.framing.block_groups();
        &self.spectra[partition * groups..][..groups]
    }

    /// Adds a change learnt for `lag`, given as a circular response, to the partitions of `span` near it.
    pub fn revise(&mut self, lag: usize, response: &[f32], span: &Range<usize>) {
        let hop = self.framing.hop;
        for quarter in 0..4 {
            let Some(partition) = (lag + quarter).checked_sub(2).filter(|partition| span.contains(partition))
            else {
                continue;
            };
            let taps = &mut self.values[MARGIN + partition * hop..][..hop];
            let (change, taper) = (&response[(quarter + 2) % 4 * hop..], &self.taper[quarter * hop..]);
            dispatch!(self.level, simd => add_tapered(simd, taps, change, taper));
        }
    }

    /// Slides one partition. Those of a span must be slid in order, from its `first`.
    pub fn slide(&mut self, partition: usize, first: bool, slide: &Slide) {
        let hop = self.framing.hop;
        if first {
            self.unslid[hop..].fill(0.0);
        }
        self.unslid.copy_within(hop..hop + MARGIN, 0);
        let taps = &mut self.values[MARGIN + partition * hop..][..hop + MARGIN];
        self.unslid[MARGIN..].copy_from_slice(taps);
        slid(self.level, slide, &self.unslid, &mut taps[..hop]);
    }

    /// Moves the taps of the span `before` later by whole samples, and keeps those that land in the span `after`.
    pub fn shift(&mut self, samples: isize, before: &Range<usize>, after: &Range<usize>) {
        let (hop, both) = (self.framing.hop, before.start.min(after.start)..before.end.max(after.end));
        let taps = &mut self.values[MARGIN + both.start * hop..MARGIN + both.end * hop];
        let (length, distance) = (taps.len(), samples.unsigned_abs().min(taps.len()));
        if samples > 0 {
            taps.copy_within(..length - distance, distance);
            taps[..distance].fill(0.0);
        } else {
            taps.copy_within(distance.., 0);
            taps[length - distance..].fill(0.0);
        }
        both.filter(|partition| !after.contains(partition)).for_each(|partition| self.clear(partition));
    }

    /// Copies one partition as it would be after a slide.
    pub fn copy_slid(&self, partition: usize, slide: &Slide, copy: &mut [f32]) {
        slid(self.level, slide, &self.values[partition * self.framing.hop..], copy);
    }

    /// Brings a partition's spectrum up to date.
    pub fn transform(&mut self, partition: usize, fft: &mut PackedFft) {
        let (hop, groups) = (self.framing.hop, self.framing.block_groups());
        fft.forward(
            &self.values[MARGIN + partition * hop..][..hop],
            &mut self.spectra[partition * groups..][..groups],
        );
    }

    pub fn clear(&mut self, partition: usize) {
        let (hop, groups) = (self.framing.hop, self.framing.block_groups());
        self.values[MARGIN + partition * hop..][..hop].fill(0.0);
        self.spectra[partition * groups..][..groups].fill(Packed::ZERO);
    }
}

fn slid(level: Level, slide: &Slide, with_margins: &[f32], taps: &mut [f32]) {
    for (index, block) in taps.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
        dispatch!(level, simd => convolve(simd, &slide.0, &with_margins[index * BLOCK + 1..], block));
    }
}

#[simd]
fn add_tapered<S: Simd>(_: S, taps: &mut [f32], change: &[f32], taper: &[f32]) {
    for ((tap, change), taper) in taps.iter_mut().zip(change).zip(taper) {
        *tap += change * taper;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shift_carries_taps_across_partitions_and_leaves_nothing_behind() {
        let framing = Framing::new(16_000);
        let mut taps = Taps::new(framing);
        let places = |taps: &Taps| -> Vec<usize> {
            (0..framing.partitions * framing.hop).filter(|place| taps.values[MARGIN + place] != 0.0).collect()
        };
        for place in [3, 2 * framing.hop - 1] {
            taps.values[MARGIN + place] = 1.0;
        }
        taps.shift(100, &(0..2), &(0..3));
        assert_eq!(places(&taps), [103, 2 * framing.hop + 99]);
        taps.shift(-200, &(0..3), &(0..2));
        assert_eq!(places(&taps), [2 * framing.hop - 101]);
    }
}
