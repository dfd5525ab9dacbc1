//! How much memory the fit takes: a little over what was measured, which a test holds it to.

use unhum_core::StreamFormat;

use super::{MOST_SEGMENT_FRAMES, SEGMENT_SECONDS};

/// For each frame of a segment: the work on one primary with a second fit for an accident, and the noise that is kept of each.
const WORK_BYTES: u64 = 180;
const NOISE_BYTES: u64 = 6;
/// Each primary's model, and its share of a block.
const CHANNEL_BYTES: u64 = 3 << 19;

pub fn footprint(format: StreamFormat, frames: u64) -> u64 {
    let segment = frames.min(MOST_SEGMENT_FRAMES).min((SEGMENT_SECONDS * f64::from(format.rate_hz)) as u64);
    segment * WORK_BYTES + format.primaries as u64 * (CHANNEL_BYTES + segment * NOISE_BYTES)
}
