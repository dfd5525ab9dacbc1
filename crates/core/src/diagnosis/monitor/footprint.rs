//! How much memory a monitor grows to: a little over what was measured, which a test holds it to.

use super::Monitor;
use crate::canceller::StreamFormat;

/// A channel's spectra are kept only up to a fixed frequency, but the frames that it is filling are whole.
const SPECTRA_BYTES: u64 = 5 << 20;
const BYTES_PER_HZ: u64 = 4;

impl Monitor {
    pub fn footprint(format: StreamFormat) -> u64 {
        (format.primaries + format.references.max(1)) as u64
            * (SPECTRA_BYTES + BYTES_PER_HZ * u64::from(format.rate_hz))
    }
}
