//! What each of several references did for the result.

use unhum_dsp::level::decibels;

use super::{
    Monitor, Removed,
    judge::JUDGED_FRAMES,
    removed::{depth_db, tenths},
};
use crate::diagnosis::coherence::explained;

/// Less than this is not heard.
const LEAST_DB: f64 = 0.5;
/// An adaptive filter subtracts a little through any reference, but no more than the noise that it leaves.
const MISADJUSTMENT_DB: f64 = 3.0;
/// A reference repeats another that explains this share of its power. Less is crosstalk between two machines.
const DUPLICATE_SHARE: f32 = 0.8;

/// Why nothing was cancelled through a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Idleness {
    /// It held only zeros.
    Silent,
    /// Nothing that it hears was found in the primary.
    Unrelated,
    /// It repeats another reference, through which that noise was cancelled.
    Duplicate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Worth {
    /// How much louder the noise left would be without its part. Zero if it had none, `None` if that is unknown.
    pub db: Option<f64>,
    pub idleness: Option<Idleness>,
}

impl Monitor {
    /// The worth of one reference, given the power subtracted through each, in a run that `removed` so much.
    pub fn worth(&self, reference: usize, subtracted_powers: &[f64], removed: Removed) -> Worth {
        let idle = |idleness| Worth { db: Some(0.0), idleness };
        let db = match removed {
            _ if !self.references[reference].has_sounded => return idle(Some(Idleness::Silent)),
            Removed::Unknown => return Worth::default(),
            Removed::Nothing => 0.0,
            Removed::Measured(depth) => {
                let left = (depth.error() / depth.seconds).max(f64::MIN_POSITIVE);
                decibels(1.0 + subtracted_powers[reference] / left).min(depth_db(&depth))
            }
        };
        if db <= MISADJUSTMENT_DB && self.is_unrelated(reference) {
            idle(Some(Idleness::Unrelated))
        } else if db < LEAST_DB {
            let mut busier = (0..self.references.len())
                .filter(|&other| subtracted_powers[other] > subtracted_powers[reference]);
            idle(busier.any(|other| self.repeats(reference, other)).then_some(Idleness::Duplicate))
        } else {
            Worth { db: Some(tenths(db)), idleness: None }
        }
    }

    /// Frames show a copy through any filter, and the low bands one at a delay longer than a frame.
    fn repeats(&self, reference: usize, other: usize) -> bool {
        let [own, other] = [reference, other].map(|index| &self.references[index]);
        self.kept() >= JUDGED_FRAMES && explained(&own.frames, &other.frames) > DUPLICATE_SHARE
            || own.low_band.share_repeating(&other.low_band) > DUPLICATE_SHARE
    }
}
