//! The noise removed, as users are told it.

use std::fmt;

use crate::{dsp::level::decibels, estimate::depth::Depth};

/// With fewer frames, no floor can be told from the wanted signal.
const FEWEST_FRAMES: usize = 8;
/// Subtracting less than this share of the power is doing nothing.
const NEGLIGIBLE_SHARE: f64 = 1e-5;
/// The estimate is no finer than this.
const RESOLUTION_DB: f64 = 1.0;
/// The depth of the cancellable part is worth a mention when it is this much greater than the whole's.
const NOTABLE_GAP_DB: f64 = 6.0;
/// Past this, rounding is all that is left.
const DEEPEST_DB: f64 = 120.0;

/// An estimate of how far the noise fell, with damage to the wanted signal counted against it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removed {
    /// There is too little audio to judge.
    Unknown,
    /// The output is the primary, or as good as.
    Nothing,
    Measured {
        /// Of all that lasts through the wanted signal's gaps. Negative if more harm was done than good.
        background_db: f64,
        /// Of the noise that was being cancelled, where something else is what limits `background_db`.
        cancellable_db: Option<f64>,
    },
}

impl Removed {
    pub(super) fn new(depth: Depth, is_lms: bool) -> Self {
        if depth.frames > 0 && depth.subtracted <= NEGLIGIBLE_SHARE * depth.output {
            return Self::Nothing;
        }
        let ratio = depth.noise / (depth.left + depth.damage);
        if depth.frames < FEWEST_FRAMES || ratio.is_nan() {
            return Self::Unknown;
        }
        let background_db = decibels(ratio).min(DEEPEST_DB);
        let cancellable_db = decibels(depth.subtracted / (depth.following + depth.damage)).min(DEEPEST_DB);
        // LMS leaves much that follows nothing, so for it this figure is a last resort, for when the
        // wanted signal is as steady as noise.
        let notable = (!is_lms || background_db < NOTABLE_GAP_DB / 2.0)
            && cancellable_db > background_db.max(0.0) + NOTABLE_GAP_DB;
        Self::Measured { background_db, cancellable_db: notable.then_some(cancellable_db) }
    }

    /// The cautious figure, to a tenth of a decibel. Zero where there was nothing to remove.
    pub fn decibels(self) -> Option<f64> {
        match self {
            Self::Unknown => None,
            Self::Nothing => Some(0.0),
            Self::Measured { background_db, .. } => Some((background_db * 10.0).round() / 10.0),
        }
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Unknown => write!(formatter, "too short to tell how much noise was removed"),
            Self::Nothing => write!(formatter, "found nothing to remove"),
            Self::Measured { background_db, cancellable_db: Some(cancellable_db) } => write!(
                formatter,
                "removed about {:.0} dB of the background, and {cancellable_db:.0} dB of the part that can be cancelled",
                background_db.max(0.0)
            ),
            Self::Measured { background_db, .. } if background_db >= RESOLUTION_DB => {
                write!(formatter, "removed about {background_db:.0} dB of noise")
            }
            Self::Measured { background_db, .. } if background_db > -RESOLUTION_DB => {
                write!(formatter, "removed next to nothing")
            }
            Self::Measured { .. } => write!(formatter, "removed nothing: the filter did more harm than good"),
        }
    }
}
