//! Audio that can be read more than once, so that analysis needs no more memory for a longer take.

use unhum_core::{Result, StreamFormat};

/// Primary channels and their references, at one rate, with every sample finite.
pub trait Recording: Sync {
    fn format(&self) -> StreamFormat;

    /// The length of the primary.
    fn frames(&self) -> u64;

    /// The length of the references, which may differ from the primary's. Zero where there is none.
    fn reference_frames(&self) -> u64;

    /// Fills `samples` from frame `start` of one primary channel. Outside the recording lies silence.
    fn read_primary(&self, channel: usize, start: i64, samples: &mut [f32]) -> Result<()>;

    /// As `read_primary`, for one reference.
    fn read_reference(&self, reference: usize, start: i64, samples: &mut [f32]) -> Result<()>;
}
