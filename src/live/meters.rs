//! What the control thread measures of the sound.

use unhum_core::{
    StreamFormat,
    diagnosis::{
        monitor::{Monitor, Removed},
        resemblance::Resemblance,
    },
};
use unhum_dsp::level::{decibels, peak};

use super::tap;

/// How fast a level falls back from its peak: slower is easier to read, faster follows speech.
const FALL_DB_PER_SECOND: f64 = 20.0;
/// How often the noise lately removed is estimated, which takes a millisecond or two.
const ESTIMATE_SECONDS: f64 = 0.25;

pub struct Meters {
    format: StreamFormat,
    pub monitor: Monitor,
    pub recently_removed: Removed,
    estimate_age_seconds: f64,
    /// Of the first primary to the reference.
    resemblance: Resemblance,
    levels_db: [f64; 3],
}

impl Meters {
    pub(super) fn new(format: StreamFormat) -> Self {
        Self {
            format,
            monitor: Monitor::new(format),
            recently_removed: Removed::Unknown,
            estimate_age_seconds: 0.0,
            resemblance: Resemblance::new(format.rate_hz),
            levels_db: [decibels(0.0); 3],
        }
    }

    pub fn format(&self) -> StreamFormat {
        self.format
    }

    /// Whether the reference has so far been a copy of the first primary, if not sample for sample.
    pub(super) fn hears_a_copy(&self) -> bool {
        self.resemblance.is_copy()
    }

    /// The name and the recent peak, in dBFS, of each signal that there is.
    pub fn levels(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let levels = ["primary", "reference", "result"].into_iter().zip(self.levels_db);
        levels.filter(|&(name, _)| self.format.has_reference() || name != "reference")
    }

    /// Takes the interleaved frames of a tap.
    pub(super) fn push(&mut self, interleaved: &[f32]) {
        let channels = tap::channels(self.format);
        let frames = interleaved.len() / channels;
        if frames == 0 {
            return;
        }
        let channel = |first| interleaved[first..].iter().step_by(channels).copied();
        let block: Vec<f32> = (0..channels).flat_map(channel).collect();
        let (primaries, rest) = block.split_at(self.format.primaries * frames);
        let (reference, results) = rest.split_at(frames);
        self.monitor.push(primaries, reference, results);
        if self.format.has_reference() {
            self.resemblance.push(primaries, reference);
        }
        let seconds = frames as f64 / f64::from(self.format.rate_hz);
        self.estimate_age_seconds += seconds;
        if self.estimate_age_seconds >= ESTIMATE_SECONDS {
            (self.recently_removed, self.estimate_age_seconds) = (self.monitor.recently_removed(), 0.0);
        }
        let fall_db = FALL_DB_PER_SECOND * seconds;
        for (level_db, samples) in self.levels_db.iter_mut().zip([primaries, reference, results]) {
            *level_db = decibels(f64::from(peak(samples)).powi(2)).max(*level_db - fall_db);
        }
    }
}
