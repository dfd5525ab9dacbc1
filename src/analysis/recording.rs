//! Audio that can be read more than once, so that analysis needs no more memory for a longer take.

use crate::{canceller::Format, error::Result};

/// Primary channels and their reference, at one rate, with every sample finite.
pub trait Recording: Sync {
    fn format(&self) -> Format;

    /// The length of the primary.
    fn frames(&self) -> u64;

    /// The length of the reference, which may differ from the primary's. Zero where there is none.
    fn reference_frames(&self) -> u64;

    /// Fills `samples` from frame `start` of one primary channel. Outside the recording lies silence.
    fn read_primary(&self, channel: usize, start: i64, samples: &mut [f32]) -> Result<()>;

    /// As `read_primary`, for the reference.
    fn read_reference(&self, start: i64, samples: &mut [f32]) -> Result<()>;
}

/// Fills `samples` from index `start` of `signal`, outside which lies silence.
pub fn copy_padded(signal: &[f32], start: i64, samples: &mut [f32]) {
    let (before, rest) = samples.split_at_mut((-start).clamp(0, samples.len() as i64) as usize);
    let source = &signal[start.clamp(0, signal.len() as i64) as usize..];
    let (inside, after) = rest.split_at_mut(source.len().min(rest.len()));
    before.fill(0.0);
    inside.copy_from_slice(&source[..inside.len()]);
    after.fill(0.0);
}
