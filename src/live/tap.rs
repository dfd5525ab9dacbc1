//! A ring through which a slower thread listens to the input callback without ever holding it up.
//!
//! Each frame holds the primaries, the references and the results, all in step. Silence stands in for the
//! reference of a run that has none.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use ringbuf::{
    HeapCons, HeapProd,
    traits::{Consumer, Observer, Producer},
};
use unhum_core::StreamFormat;

use super::ring;

pub fn channels(format: StreamFormat) -> usize {
    2 * format.primaries + format.references.max(1)
}

/// The callback's end.
pub struct Tap {
    samples: HeapProd<f32>,
    channels: usize,
    dropped_frames: Arc<AtomicU64>,
}

impl Tap {
    /// Passes on one block of each channel, or drops them all.
    pub fn push<'a>(&mut self, frames: usize, blocks: impl Iterator<Item = &'a [f32]> + Clone) {
        if self.samples.vacant_len() < frames * self.channels {
            self.dropped_frames.fetch_add(frames as u64, Relaxed);
        } else {
            self.samples.push_iter((0..frames).flat_map(|i| blocks.clone().map(move |block| block[i])));
        }
    }
}

/// The other thread's end.
pub struct Listener {
    samples: HeapCons<f32>,
    channels: usize,
    dropped_frames: Arc<AtomicU64>,
}

impl Listener {
    /// The interleaved frames that have come since the last call.
    pub fn drain(&mut self) -> Vec<f32> {
        let mut samples = vec![0.0; self.samples.occupied_len() / self.channels * self.channels];
        self.samples.pop_slice(&mut samples);
        samples
    }

    /// The frames that have been dropped since the last call. They came after all that is in the ring.
    pub fn take_dropped_frames(&self) -> u64 {
        self.dropped_frames.swap(0, Relaxed)
    }
}

pub fn tap(format: StreamFormat, seconds: usize) -> (Tap, Listener) {
    let (channels, dropped_frames) = (channels(format), Arc::default());
    let (producer, consumer) = ring(seconds * format.rate_hz as usize * channels);
    (
        Tap { samples: producer, channels, dropped_frames: Arc::clone(&dropped_frames) },
        Listener { samples: consumer, channels, dropped_frames },
    )
}
