//! One reference in every form that the filters need, worked out once for all channels.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    fft::hann,
    fir::BLOCK,
    history::History,
    lanes::{LANES, Lane, Packed, TINY, blur, load},
    packed_fft::PackedFft,
    simd,
    spectrum_history::SpectrumHistory,
};

use super::framing::{Framing, OVERLAP, hops};
use crate::path::delay_search::Sampled;

/// The power is a mean over this time: long enough to bridge the pauses of a loudspeaker.
const POWER_MEAN: u32 = hops(2.1);

pub struct ReferenceSpectra {
    level: Level,
    pub framing: Framing,
    history: History,
    /// The last hop and the tick under way, in which what is yet to come is stale.
    recent: Vec<f32>,
    /// Spectra of two hops, for convolution.
    pub blocks: SpectrumHistory,
    /// Spectra of windowed frames, for learning.
    pub frames: SpectrumHistory,
    /// The same with every cell scaled to a magnitude near one, whole and as the delay search samples them.
    pub whitened: Vec<Packed>,
    pub sampled: Sampled,
    pub mean_power: Vec<Lane>,
    power: Vec<Lane>,
    hops_heard: f32,
    pub window: Vec<f32>,
    pub block_fft: PackedFft,
    pub frame_fft: PackedFft,
}

impl ReferenceSpectra {
    pub fn new(framing: Framing) -> Self {
        let groups = framing.frame_groups();
        Self {
            level: simd::level(),
            framing,
            history: History::new(framing.frame()),
            recent: vec![0.0; 2 * framing.hop],
            blocks: SpectrumHistory::new(framing.partitions + OVERLAP, framing.block_groups()),
            frames: SpectrumHistory::new(framing.partitions + 1, groups),
            whitened: vec![Packed::ZERO; groups],
            sampled: Sampled::new(framing.partitions + 1, groups),
            mean_power: vec![[0.0; LANES]; groups],
            power: vec![[0.0; LANES]; groups],
            hops_heard: 0.0,
            window: hann(framing.frame()),
            block_fft: PackedFft::new(2 * framing.hop),
            frame_fft: PackedFft::new(framing.frame()),
        }
    }

    /// Where to put the samples that start `offset` into the hop.
    pub fn room(&mut self, offset: usize) -> &mut [f32] {
        &mut self.recent[self.framing.hop + offset..]
    }

    /// What a filter of `taps` needs to make the tick that starts `offset` into the hop.
    pub fn run(&self, offset: usize, taps: usize) -> &[f32] {
        &self.recent[self.framing.hop + offset + 1 - taps..][..taps + BLOCK - 1]
    }

    /// The frame that ended with the last hop.
    pub fn frame(&self) -> &[f32] {
        self.history.latest(self.framing.frame())
    }

    pub fn end_hop(&mut self) {
        let hop = self.framing.hop;
        self.block_fft.forward(&self.recent, self.blocks.push());
        self.history.push(&self.recent[hop..]);
        self.recent.copy_within(hop.., 0);
    }

    /// Analyses the frame that ended with the last hop.
    pub fn analyse(&mut self) {
        self.frame_fft.forward_windowed(
            self.history.latest(self.framing.frame()),
            &self.window,
            self.frames.push(),
        );
        self.hops_heard = (POWER_MEAN as f32).min(self.hops_heard + 1.0);
        dispatch!(self.level, simd => self.whiten(simd));
        self.sampled.push(&self.whitened);
    }

    #[simd]
    fn whiten<S: Simd>(&mut self, simd: S) {
        let frame = self.frames.aged(0);
        for (power, cell) in self.power.iter_mut().zip(frame) {
            *power = cell.load(simd).power().to_array();
        }
        blur::<S, 1, 15>(simd, &mut self.power, 1.0 / 3.0);
        let cells = frame.iter().zip(&mut self.whitened);
        for ((mean, power), (cell, whitened)) in self.mean_power.iter_mut().zip(&self.power).zip(cells) {
            let (before, power) = (load(simd, mean), load(simd, power));
            let after = (power - before).mul_add(1.0 / self.hops_heard, before);
            *mean = after.to_array();
            *whitened = cell.load(simd).scaled((power.max(after) + TINY).sqrt().recip()).pack();
        }
    }

    pub fn reset(&mut self) {
        self.history.clear();
        self.recent.fill(0.0);
        self.blocks.clear();
        self.frames.clear();
        self.sampled.clear();
        self.mean_power.fill([0.0; LANES]);
        self.hops_heard = 0.0;
    }
}
