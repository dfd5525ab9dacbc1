//! The last few seconds, for a display.

use unhum_dsp::{bands::Frame, level::decibels};

use super::{Monitor, Removed};
use crate::diagnosis::depth::Snapshot;

/// About three seconds: what "recently" means. Twice as many are judged, to know a lapse from a quiet noise.
const RECENT_SNAPSHOTS: usize = 56;
/// The snapshots that a displayed spectrum averages.
const SPECTRUM_SNAPSHOTS: usize = 5;
/// A displayed spectrum starts just below the mains.
const LOWEST_HZ: f64 = 45.0;

/// The level of one part of the spectrum, against a full-scale square wave.
#[derive(Clone, Copy, Debug)]
pub struct SpectrumPoint {
    pub hz: f64,
    pub before_db: f64,
    pub after_db: f64,
}

impl Monitor {
    /// The noise removed in the last three seconds or so.
    pub fn recently_removed(&self) -> Removed {
        Removed::new(self.meter.latest(2 * RECENT_SNAPSHOTS).iter().rev().take(RECENT_SNAPSHOTS).sum())
    }

    /// The first channel's latest spectrum before and after, in `count` steps of equal pitch.
    pub fn spectra(&self, count: usize) -> Vec<SpectrumPoint> {
        let (analyser, snapshots) = (&self.meter.analyser, self.meter.snapshots());
        let level = |frame: fn(&Snapshot) -> &Frame, band: usize| {
            let latest = snapshots.iter().rev().take(SPECTRUM_SNAPSHOTS).map(frame);
            decibels(
                latest.map(|frame| f64::from(frame.bands[band])).sum::<f64>() / SPECTRUM_SNAPSHOTS as f64,
            )
        };
        let highest = analyser.size() as f64 / 2.0;
        let lowest = (LOWEST_HZ / analyser.bin_hz()).min(highest / 2.0);
        (0..count)
            .map(|step| {
                let bin = lowest * (highest / lowest).powf(step as f64 / count as f64);
                let band = analyser.bands().partition_point(|band| band.end <= bin as usize);
                let (before_db, after_db) =
                    (level(|snapshot| &snapshot.primary, band), level(|snapshot| &snapshot.output, band));
                SpectrumPoint { hz: bin * analyser.bin_hz(), before_db, after_db }
            })
            .collect()
    }
}
