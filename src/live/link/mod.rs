//! Carries the cleaned sound from the input's thread to the output's, which may run on another clock.

mod delay_line;
mod drift;
mod pacer;
mod playout;
#[cfg(test)]
mod tests;
mod window;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed},
};

pub use playout::{FADE_SECONDS, Playout};
use ringbuf::{
    HeapProd,
    traits::{Observer, Producer},
};

use super::ring;

/// The rings outlast any stall that is not taken for a dead device.
const RING_SECONDS: f64 = 2.0;
/// The shortest block for which they do so.
const SHORTEST_BLOCK_FRAMES: usize = 16;

/// What one input callback has put into the ring of samples.
#[derive(Clone, Copy, Default)]
struct Block {
    frames: usize,
    arrived_seconds: f64,
    follows_gap: bool,
}

/// What the control thread sees of the link, and its one switch.
#[derive(Default)]
pub struct Gauges {
    underruns: AtomicU64,
    waiting_frames: AtomicI64,
    drift_ppm: AtomicI64,
    resampling: AtomicBool,
    muted: AtomicBool,
}

impl Gauges {
    /// How often the output has found too little to play.
    pub fn underruns(&self) -> u64 {
        self.underruns.load(Relaxed)
    }

    /// How long a block waits between the two callbacks. `None` until that has been measured.
    pub fn waiting_frames(&self) -> Option<i64> {
        Some(self.waiting_frames.load(Relaxed)).filter(|&frames| frames > 0)
    }

    /// How much faster the input's clock runs than the output's. `None` while nothing is resampled.
    pub fn drift_ppm(&self) -> Option<i64> {
        self.resampling.load(Relaxed).then(|| self.drift_ppm.load(Relaxed))
    }

    /// Fades the output out for good.
    pub fn mute(&self) {
        self.muted.store(true, Relaxed);
    }
}

/// The input callback's end of the link.
pub struct Inlet {
    samples: HeapProd<f32>,
    blocks: HeapProd<Block>,
    channels: usize,
    block: Block,
}

impl Inlet {
    /// Adds interleaved frames to the block under way. What does not fit becomes a gap.
    pub fn push(&mut self, frames: impl ExactSizeIterator<Item = f32>) {
        if self.samples.vacant_len() < frames.len() || self.blocks.is_full() {
            self.mark_gap();
        } else {
            self.block.frames += self.samples.push_iter(frames) / self.channels;
        }
    }

    /// Says that sound was lost before the block under way.
    pub fn mark_gap(&mut self) {
        self.block.follows_gap = true;
    }

    /// Hands the block over, with the time at which its callback began.
    pub fn send(&mut self, arrived_seconds: f64) {
        if self.block.frames > 0 && self.blocks.try_push(Block { arrived_seconds, ..self.block }).is_ok() {
            self.block = Block::default();
        }
    }
}

/// Allocates both ends of a link.
pub fn link(channels: usize, rate_hz: u32, period_frames: usize) -> (Inlet, Playout, Arc<Gauges>) {
    let frames = ((RING_SECONDS * f64::from(rate_hz)) as usize).max(8 * period_frames);
    let (samples, samples_out) = ring(frames * channels);
    let (blocks, blocks_out) = ring(frames / SHORTEST_BLOCK_FRAMES);
    let gauges = Arc::new(Gauges::default());
    let playout = Playout::new(samples_out, blocks_out, channels, rate_hz, Arc::clone(&gauges));
    (Inlet { samples, blocks, channels, block: Block::default() }, playout, gauges)
}
