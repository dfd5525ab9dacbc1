//! How much memory the fit takes: a little over what was measured, which a test holds it to.

use unhum_core::StreamFormat;

use super::{MOST_STRETCH_FRAMES, STRETCH_SECONDS};

/// For each frame of a stretch: the work on one primary with a second fit for an accident, and the noise that is kept of each.
const WORK_BYTES: u64 = 180;
const NOISE_BYTES: u64 = 6;
/// Each primary's model, and its share of a block.
const CHANNEL_BYTES: u64 = 3 << 19;

pub fn footprint(format: StreamFormat, frames: u64) -> u64 {
    let stretch = frames.min(MOST_STRETCH_FRAMES).min((STRETCH_SECONDS * f64::from(format.rate_hz)) as u64);
    stretch * WORK_BYTES + format.primaries as u64 * (CHANNEL_BYTES + stretch * NOISE_BYTES)
}
