//! How much memory the fit takes: a little over what was measured, which a test holds it to.

use unhum_core::StreamFormat;

use super::{MOST_SEGMENT_FRAMES, SEGMENT_SECONDS, broadband::MOST_BRANCHES, path::PathLayout};

/// For each frame of a segment: the work on one primary and one reference with a second fit for an accident, the same
/// for each further reference, and the noise that is kept of each primary.
const WORK_BYTES: u64 = 180;
const REFERENCE_BYTES: u64 = 110;
const NOISE_BYTES: u64 = 6;
/// For each tap and each pair of references in one fit: their coherence, and their block of the curvature.
const PAIR_BYTES: u64 = 48;
/// Each primary's model, and its share of a block.
const CHANNEL_BYTES: u64 = 3 << 19;

pub fn footprint(format: StreamFormat, frames: u64) -> u64 {
    let rate_hz = f64::from(format.rate_hz);
    let segment = frames.min(MOST_SEGMENT_FRAMES).min((SEGMENT_SECONDS * rate_hz) as u64);
    let further = format.references.saturating_sub(1) as u64;
    let joint = format.references.min(MOST_BRANCHES) as u64;
    let taps = PathLayout::new(rate_hz, segment as usize, true).taps as u64;
    segment * (WORK_BYTES + further * REFERENCE_BYTES)
        + joint * joint.saturating_sub(1) / 2 * taps * PAIR_BYTES
        + format.primaries as u64 * (CHANNEL_BYTES + segment * NOISE_BYTES)
}
