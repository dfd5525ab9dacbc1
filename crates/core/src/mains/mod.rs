//! Finding mains hum, and telling it from music.

pub mod line;
pub mod policy;
mod record;
pub mod search;
#[cfg(test)]
mod tests;

pub const USUAL_MAINS_HZ: [f64; 2] = [50.0, 60.0];
/// How far off its nominal frequency hum is looked for: a generator is 1% off, and the nearest notes lie 2% off.
pub const SEARCH_RANGE: f64 = 0.012;
/// How far off it is then followed.
pub const FOLLOW_RANGE: f64 = 0.03;
