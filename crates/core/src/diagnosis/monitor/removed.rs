//! The noise removed, as users are told it.

use std::fmt;

use unhum_dsp::level::decibels;

use super::timeline::{Lapse, worst};
use crate::diagnosis::depth::Depth;

/// With fewer frames, no floor can be told from the wanted signal.
const FEWEST_FRAMES: usize = 8;
/// Subtracting less than this share of the power is doing nothing.
const NEGLIGIBLE_SHARE: f64 = 1e-8;
/// The estimate is no finer than this.
const RESOLUTION_DB: f64 = 1.0;
/// Two depths are both worth a mention when they lie this far apart.
const NOTABLE_GAP_DB: f64 = 6.0;
/// Past this, rounding is all that is left.
const DEEPEST_DB: f64 = 120.0;
/// The lapses that are named in words.
const NAMED_LAPSES: usize = 4;

/// An estimate of how far the noise fell, with lapses and damage to the wanted signal counted against it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removed {
    /// There is too little audio to judge.
    Unknown,
    /// The output is the primary, or as good as.
    Nothing,
    Measured(Depth),
}

pub(super) fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// How far the noise that was being cancelled fell. Negative if more harm was done than good.
pub(super) fn depth_db(depth: &Depth) -> f64 {
    decibels(depth.noise / depth.error()).clamp(-DEEPEST_DB, DEEPEST_DB)
}

impl Removed {
    pub(super) fn new(depth: Depth) -> Self {
        if depth.frames > 0 && depth.subtracted <= NEGLIGIBLE_SHARE * depth.output {
            Self::Nothing
        } else if depth.frames < FEWEST_FRAMES || !(depth.noise + depth.error()).is_finite() {
            Self::Unknown
        } else {
            Self::Measured(depth)
        }
    }

    /// To a tenth of a decibel. Zero where there was nothing to remove.
    fn figure(self, measure: impl Fn(&Depth) -> f64) -> Option<f64> {
        match self {
            Self::Unknown => None,
            Self::Nothing => Some(0.0),
            Self::Measured(depth) => Some(tenths(measure(&depth))),
        }
    }

    /// How far the noise that unhum went after fell.
    pub fn cancelled_db(self) -> Option<f64> {
        self.figure(depth_db)
    }

    /// How far the whole background fell, at least.
    pub fn background_db(self) -> Option<f64> {
        self.figure(|depth| {
            decibels(depth.background / (depth.background_left + depth.damage)).min(depth_db(depth))
        })
    }

    /// The RMS level of the noise that unhum went after, before and after.
    pub fn levels_dbfs(self) -> [Option<f64>; 2] {
        let Self::Measured(depth) = self else { return [None; 2] };
        let before = tenths(decibels(depth.noise / depth.seconds));
        [Some(before), self.cancelled_db().map(|cancelled| tenths(before - cancelled))]
    }

    /// What the headline leaves unsaid: where the run did badly, and what became of the rest of the background.
    pub fn details(self, lapses: &[Lapse]) -> Vec<String> {
        let (Self::Measured(whole), Some(background_db)) = (self, self.background_db()) else {
            return Vec::new();
        };
        let mut lines = Vec::new();
        if !lapses.is_empty() {
            let named: Vec<_> = worst(lapses.to_vec(), NAMED_LAPSES).iter().map(Lapse::to_string).collect();
            let mut line = format!("it did badly at {}", named.join(", "));
            if lapses.len() > named.len() {
                line += &format!(" and in {} more", lapses.len() - named.len());
            }
            let mut rest = whole;
            lapses.iter().for_each(|lapse| rest += lapse.depth.scaled(-1.0));
            if rest.noise > 0.1 * whole.noise && depth_db(&rest) > depth_db(&whole) + RESOLUTION_DB {
                line += &format!("; elsewhere the noise fell by about {:.0} dB", depth_db(&rest));
            }
            lines.push(line);
        }
        if background_db >= RESOLUTION_DB && background_db < depth_db(&whole) - NOTABLE_GAP_DB {
            lines.push(format!(
                "the whole background, with what cannot be cancelled, fell by {background_db:.0} dB or more"
            ));
        }
        lines
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [Some(before), Some(after)] = self.levels_dbfs().map(|level| level.map(f64::round)) else {
            return formatter.write_str(match self {
                Self::Nothing => "found nothing to remove",
                _ => "too short to tell how much noise was removed",
            });
        };
        let (fall, levels) = (before - after, format!("from {before} to {after} dBFS"));
        if fall > RESOLUTION_DB {
            write!(formatter, "lowered the noise by about {fall} dB, {levels}")
        } else if fall >= -RESOLUTION_DB {
            write!(formatter, "removed next to nothing of a noise at {before} dBFS")
        } else {
            write!(formatter, "made it worse: noise and damage rose by about {} dB, {levels}", -fall)
        }
    }
}
