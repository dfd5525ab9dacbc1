//! The limits on what is accepted. They lie well above real use, and keep a typing slip from filling memory.

use std::{fmt::Display, ops::RangeInclusive};

pub const TAPS: RangeInclusive<usize> = 1..=262_144;
pub const CHANNELS: RangeInclusive<usize> = 1..=256;
pub const RATE_HZ: RangeInclusive<u32> = 100..=768_000;
pub const BUFFER_FRAMES: RangeInclusive<u32> = 1..=65_536;
pub const MAINS_HZ: RangeInclusive<f64> = 10.0..=1000.0;
pub const SECONDS: RangeInclusive<f64> = 0.001..=1e9;
pub const CONFIG_BYTES: u64 = 1 << 20;

/// Passes `value` on, or says which range `what` must lie in.
pub fn within<T: PartialOrd + Display>(what: &str, value: T, range: &RangeInclusive<T>) -> Result<T, String> {
    if range.contains(&value) {
        Ok(value)
    } else {
        Err(format!("{what} must be from {} to {}, not {value}", range.start(), range.end()))
    }
}
