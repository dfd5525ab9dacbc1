//! How much memory an engine takes: a little over what was measured, which a test holds it to.

use super::Engine;
use crate::{Algorithm, Settings, canceller::StreamFormat};

/// Each primary's, whatever the rate.
const CHANNEL_BYTES: u64 = 512 << 10;
/// `auto` keeps fixed times of each signal, so it grows with the rate.
const PATH_BYTES_PER_HZ: u64 = 200;
const HUM_BYTES_PER_HZ: u64 = 12;
const BYTES_PER_TAP: u64 = 24;

impl Engine {
    pub fn footprint(settings: &Settings, format: StreamFormat) -> u64 {
        let growing = match settings.algorithm {
            Algorithm::Auto if format.has_reference() => PATH_BYTES_PER_HZ * u64::from(format.rate_hz),
            Algorithm::Auto => HUM_BYTES_PER_HZ * u64::from(format.rate_hz),
            Algorithm::Lms | Algorithm::Nlms => BYTES_PER_TAP * settings.taps_at(format.rate_hz) as u64,
        };
        // Each reference has a filter to each primary, and takes as much again itself.
        (format.primaries as u64 + 1) * (CHANNEL_BYTES + format.references.max(1) as u64 * growing)
    }
}
