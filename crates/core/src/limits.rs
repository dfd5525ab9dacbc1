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

/// A number to so many significant digits, as short text that a flag or a config takes back.
pub fn rounded(number: f64, digits: usize) -> String {
    let scientific = format!("{number:.*e}", digits - 1);
    match scientific.parse::<f64>() {
        Ok(short) if short == 0.0 || (1e-6..1e9).contains(&short.abs()) => short.to_string(),
        Ok(short) => format!("{short:e}"),
        Err(_) => scientific,
    }
}

/// Passes on a step that is above zero and finite.
pub fn positive_step(step: f64) -> Result<f64, String> {
    if step > 0.0 && step.is_finite() {
        Ok(step)
    } else {
        Err(format!("step must be a number above 0, not {step}; try \"auto\""))
    }
}
