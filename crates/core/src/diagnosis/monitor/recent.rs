//! The last few seconds, for a display.

use unhum_dsp::{bands::Frame, level::decibels};

use super::{Monitor, Removed};
use crate::diagnosis::depth::Glimpse;

/// About three seconds: what "recently" means. Twice as many are judged, to know a lapse from a quiet noise.
const RECENT_GLIMPSES: usize = 56;
/// The glimpses that a displayed spectrum averages.
const SPECTRUM_GLIMPSES: usize = 5;
/// A displayed spectrum starts just below the mains.
const LOWEST_HZ: f64 = 45.0;

/// The level of one part of the spectrum, against a full-scale square wave.
#[derive(Clone, Copy, Debug)]
pub struct Band {
    pub hz: f64,
    pub before_db: f64,
    pub after_db: f64,
}

impl Monitor {
    /// The noise removed in the last three seconds or so.
    pub fn recently_removed(&self) -> Removed {
        Removed::new(self.gauge.latest(2 * RECENT_GLIMPSES).iter().rev().take(RECENT_GLIMPSES).sum())
    }

    /// The first channel's latest spectrum before and after, in `count` steps of equal pitch.
    pub fn spectra(&self, count: usize) -> Vec<Band> {
        let (analyser, glimpses) = (&self.gauge.analyser, self.gauge.glimpses());
        let level = |frame: fn(&Glimpse) -> &Frame, band: usize| {
            let latest = glimpses.iter().rev().take(SPECTRUM_GLIMPSES).map(frame);
            decibels(latest.map(|frame| f64::from(frame.bands[band])).sum::<f64>() / SPECTRUM_GLIMPSES as f64)
        };
        let highest = analyser.size() as f64 / 2.0;
        let lowest = (LOWEST_HZ / analyser.bin_hz()).min(highest / 2.0);
        (0..count)
            .map(|step| {
                let bin = lowest * (highest / lowest).powf(step as f64 / count as f64);
                let band = analyser.bands().partition_point(|band| band.end <= bin as usize);
                let (before_db, after_db) =
                    (level(|glimpse| &glimpse.primary, band), level(|glimpse| &glimpse.output, band));
                Band { hz: bin * analyser.bin_hz(), before_db, after_db }
            })
            .collect()
    }
}
