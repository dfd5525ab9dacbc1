//! The depth along a run, and the stretches in which it was poor.

use std::fmt;

use super::removed::{Removed, depth_db, tenths};
use crate::diagnosis::depth::Depth;

/// Steps are this long at first. On reaching this many of them, they are joined in pairs.
const FIRST_STEP_SECONDS: f64 = 0.2;
const MOST_STEPS: usize = 8192;
/// A step is poor if its noise fell by less than this, and by `POOR_GAP_DB` less than is usual in the run.
const POOR_DB: f64 = 12.0;
const POOR_GAP_DB: f64 = 9.0;
/// Or if it came out worse by this much.
const WORSE_DB: f64 = -3.0;
/// Poor steps with no more than this between them are one lapse.
const JOINED_SECONDS: f64 = 0.7;
/// A lapse that leaves less than so many seconds' worth of the noise passes unheard.
const LEAST_SECONDS: f64 = 0.03;
/// Only the worst of more than this are listed.
const MOST_LAPSES: usize = 100;

/// A stretch in which far more noise was left than elsewhere, or harm was done.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Lapse {
    /// Where it starts.
    pub from_seconds: f64,
    /// Where it ends.
    pub to_seconds: f64,
    /// How far the noise fell there. Negative if the output is worse than the primary.
    pub cancelled_db: f64,
    #[serde(skip)]
    pub(super) depth: Depth,
}

#[derive(Clone)]
pub struct Timeline {
    steps: Vec<Depth>,
    step_seconds: f64,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { steps: Vec::new(), step_seconds: FIRST_STEP_SECONDS }
    }
}

impl Timeline {
    pub(super) fn push(&mut self, depth: Depth) {
        match self.steps.last_mut() {
            Some(last) if last.seconds < self.step_seconds => *last += depth,
            _ => self.steps.push(depth),
        }
        if self.steps.len() == MOST_STEPS {
            self.steps = self.steps.chunks(2).map(|pair| pair.iter().sum()).collect();
            self.step_seconds *= 2.0;
        }
    }

    pub(super) fn total(&self) -> Depth {
        self.steps.iter().sum()
    }

    pub fn removed(&self) -> Removed {
        Removed::new(self.total())
    }

    /// As it is for signals that the monitor heard at `gain` times their own level.
    pub fn without_gain(mut self, gain: f64) -> Self {
        for step in &mut self.steps {
            *step = Depth { seconds: step.seconds, ..step.scaled(gain.powi(-2)) };
        }
        self
    }

    /// Each step with the time at which it starts.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = (f64, Depth)> {
        let mut end = 0.0;
        self.steps.iter().map(move |&step| {
            let start = end;
            end += step.seconds;
            (start, step)
        })
    }

    /// In order of time. None ends after `seconds`.
    pub fn lapses(&self, seconds: f64) -> Vec<Lapse> {
        let Removed::Measured(total) = self.removed() else { return Vec::new() };
        let noise_power = total.noise / total.seconds;
        let noisy = |step: &Depth| step.noise.max(step.error()) > 0.1 * noise_power * step.seconds;
        let mut depths: Vec<f64> = self.steps.iter().filter(|step| noisy(step)).map(depth_db).collect();
        depths.sort_by(f64::total_cmp);
        // The better part of the run is the measure, as most of it may have lapsed.
        let Some(usual_db) = depths.get(depths.len() * 3 / 4) else { return Vec::new() };
        let poor_db = (usual_db - POOR_GAP_DB).clamp(WORSE_DB, POOR_DB);

        let mut stretches: Vec<(f64, f64, Depth)> = Vec::new();
        for (start, step) in self.steps().filter(|(_, step)| noisy(step) && depth_db(step) < poor_db) {
            match stretches.last_mut() {
                Some((_, end, depth)) if start - *end <= JOINED_SECONDS => {
                    *end = start + step.seconds;
                    *depth += step;
                }
                _ => stretches.push((start, start + step.seconds, step)),
            }
        }
        let lapse = |(start, end, depth): (f64, f64, Depth)| Lapse {
            from_seconds: tenths(start.min(seconds)),
            to_seconds: tenths(end).min(seconds),
            cancelled_db: tenths(depth_db(&depth)),
            depth,
        };
        let heard = stretches.into_iter().filter(|(.., depth)| depth.error() > LEAST_SECONDS * noise_power);
        worst(heard.map(lapse).filter(|lapse| lapse.from_seconds < lapse.to_seconds).collect(), MOST_LAPSES)
    }
}

/// The `count` lapses that left most, in order of time.
pub(super) fn worst(mut lapses: Vec<Lapse>, count: usize) -> Vec<Lapse> {
    lapses.sort_by(|one, other| other.depth.error().total_cmp(&one.depth.error()));
    lapses.truncate(count);
    lapses.sort_by(|one, other| one.from_seconds.total_cmp(&other.from_seconds));
    lapses
}

impl fmt::Display for Lapse {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [from, to] = [self.from_seconds, self.to_seconds].map(|seconds| {
            let tenths = (10.0 * seconds).round() as u64;
            format!("{}:{:02}.{}", tenths / 600, tenths / 10 % 60, tenths % 10)
        });
        match self.cancelled_db {
            ..WORSE_DB => write!(formatter, "{from}–{to} ({:.0} dB worse)", -self.cancelled_db),
            _ => write!(formatter, "{from}–{to}"),
        }
    }
}
