//! What the control thread measures of the sound.

use super::tap;
use crate::{
    analysis::monitor::Monitor,
    canceller::Format,
    dsp::level::{decibels, peak},
};

/// How fast a level falls back from its peak: slower is easier to read, faster follows speech.
const FALL_DB_PER_SECOND: f64 = 20.0;

pub struct Meters {
    format: Format,
    pub monitor: Monitor,
    levels_db: [f64; 3],
}

impl Meters {
    pub(super) fn new(format: Format) -> Self {
        Self { format, monitor: Monitor::new(format), levels_db: [decibels(0.0); 3] }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// The name and the recent peak, in dBFS, of each signal that there is.
    pub fn levels(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let levels = ["primary", "reference", "result"].into_iter().zip(self.levels_db);
        levels.filter(|&(name, _)| self.format.has_reference || name != "reference")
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
        let fall_db = FALL_DB_PER_SECOND * frames as f64 / f64::from(self.format.rate_hz);
        for (level_db, samples) in self.levels_db.iter_mut().zip([primaries, reference, results]) {
            *level_db = decibels(f64::from(peak(samples)).powi(2)).max(*level_db - fall_db);
        }
    }
}
