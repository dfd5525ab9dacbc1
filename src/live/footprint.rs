//! How much memory a live run takes.

use unhum_core::{
    Engine, Result, StreamFormat,
    diagnosis::{monitor::Monitor, resemblance::Resemblance},
};

use super::{recorder, tap};
use crate::{config::Config, memory};

/// The sound that the meters and the link may hold, with what is drained from them.
const RING_SECONDS: usize = 6;

/// Refuses a run that cannot fit.
pub fn check(config: &Config, format: StreamFormat) -> Result<()> {
    let seconds = RING_SECONDS + config.live.record.as_ref().map_or(0, |_| recorder::BACKLOG_SECONDS);
    let rings = (seconds * tap::channels(format) * size_of::<f32>()) as u64 * u64::from(format.rate_hz);
    let meters =
        Monitor::footprint(format) + format.references as u64 * Resemblance::footprint(format.rate_hz);
    memory::check(Engine::footprint(&config.settings()?, format) + meters + rings, format)
}
