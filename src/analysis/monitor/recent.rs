//! The last few seconds, for a display.

use super::{Monitor, RECENT_FRAMES, Removed};
use crate::{dsp::level::decibels, estimate::spectrum::Frame};

/// The frames that a displayed spectrum averages.
const SPECTRUM_FRAMES: usize = 6;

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
        let recent = self.kept().saturating_sub(RECENT_FRAMES)..self.kept();
        Removed::new(self.depth(recent), self.is_lms())
    }

    /// The first channel's latest spectrum before and after, in `count` steps of equal pitch.
    pub fn spectra(&self, count: usize) -> Vec<Band> {
        let (bands, channel) = (self.analyser.bands(), &self.channels[0]);
        let level = |frames: &[Frame], band: usize| {
            let latest = frames.iter().rev().take(SPECTRUM_FRAMES);
            decibels(latest.map(|frame| f64::from(frame.bands[band])).sum::<f64>() / SPECTRUM_FRAMES as f64)
        };
        let (lowest, highest) = (2.0, self.analyser.size() as f64 / 2.0);
        (0..count)
            .map(|step| {
                let bin = lowest * (highest / lowest).powf(step as f64 / count as f64);
                let band = bands.partition_point(|band| band.end <= bin as usize);
                let (before_db, after_db) =
                    (level(&channel.primary.frames, band), level(&channel.output, band));
                Band { hz: bin * self.analyser.bin_hz(), before_db, after_db }
            })
            .collect()
    }
}
