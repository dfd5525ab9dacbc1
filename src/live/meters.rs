//! What the control thread measures of the sound.

use unhum_core::{
    StreamFormat,
    diagnosis::{
        monitor::{Monitor, Removed},
        resemblance::Resemblance,
    },
};
use unhum_dsp::level::{decibels, peak};

use super::{capture::ReferenceReport, tap, wiring::Wiring};

/// How fast a level falls back from its peak: slower is easier to read, faster follows speech.
const FALL_DB_PER_SECOND: f64 = 20.0;
/// How often the noise lately removed is estimated, which takes a millisecond or two.
const ESTIMATE_SECONDS: f64 = 0.25;

pub struct Meters {
    format: StreamFormat,
    pub monitor: Monitor,
    pub recently_removed: Removed,
    estimate_age_seconds: f64,
    pub(super) wiring: Wiring,
    /// Of the first primary to each reference.
    resemblances: Vec<Resemblance>,
    /// Of the primaries, of each reference, and of the results.
    levels_db: Vec<f64>,
}

impl Meters {
    pub(super) fn new(format: StreamFormat) -> Self {
        Self {
            format,
            monitor: Monitor::new(format),
            recently_removed: Removed::Unknown,
            estimate_age_seconds: 0.0,
            wiring: Wiring::new(format),
            resemblances: vec![Resemblance::new(format.rate_hz); format.references],
            levels_db: vec![decibels(0.0); format.references + 2],
        }
    }

    pub fn format(&self) -> StreamFormat {
        self.format
    }

    /// Whether each reference has so far been a copy of the first primary, if not sample for sample.
    pub(super) fn copies(&self) -> impl Iterator<Item = bool> {
        self.resemblances.iter().map(Resemblance::is_copy)
    }

    /// The name and the recent peak, in dBFS, of each signal that there is.
    pub fn levels(&self) -> impl Iterator<Item = (String, f64)> {
        let count = self.format.references;
        let references = (1..=count)
            .map(move |number| if count == 1 { "reference".into() } else { format!("ref {number}") });
        ["primary".into()]
            .into_iter()
            .chain(references)
            .chain(["result".into()])
            .zip(self.levels_db.iter().copied())
    }

    /// Takes the interleaved frames of a tap, and the engine's last word on the references.
    pub(super) fn push(&mut self, interleaved: &[f32], reports: &[ReferenceReport]) {
        let channels = tap::channels(self.format);
        let frames = interleaved.len() / channels;
        if frames == 0 {
            return;
        }
        let channel = |first| interleaved[first..].iter().step_by(channels).copied();
        let block: Vec<f32> = (0..channels).flat_map(channel).collect();
        let (primaries, rest) = block.split_at(self.format.primaries * frames);
        let (references, results) =
            (&rest[..self.format.references * frames], &rest[rest.len() - primaries.len()..]);
        self.monitor.push(primaries, references, results);
        self.wiring.inspect(frames, [primaries, references], reports.iter().map(|report| report.is_shut_out));
        for (resemblance, reference) in self.resemblances.iter_mut().zip(references.chunks(frames)) {
            resemblance.push(primaries, reference);
        }
        let seconds = frames as f64 / f64::from(self.format.rate_hz);
        self.estimate_age_seconds += seconds;
        if self.estimate_age_seconds >= ESTIMATE_SECONDS {
            (self.recently_removed, self.estimate_age_seconds) = (self.monitor.recently_removed(), 0.0);
        }
        let fall_db = FALL_DB_PER_SECOND * seconds;
        let signals = [primaries].into_iter().chain(references.chunks(frames)).chain([results]);
        for (level_db, samples) in self.levels_db.iter_mut().zip(signals) {
            *level_db = decibels(f64::from(peak(samples)).powi(2)).max(*level_db - fall_db);
        }
    }
}
