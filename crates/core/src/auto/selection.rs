//! Forward selection among several references: one that may do harm is used only once the others need it.
//!
//! Two microphones on one machine share its noise, and a joint filter would share the work between them. Whatever
//! else either hears, be it the voice or a knock, would then reach the output for no gain.

use crate::path::{Arrivals, hops};

/// The height of a correlation that shows the wanted signal in a reference, and of one that shows its noise in the
/// residual. Lower acts sooner, and by chance.
const LEAKS: f32 = 6.5;
const IS_MISSED: f32 = 7.0;
/// The others may still be learning, so its noise must stand this many times higher than theirs, for this long.
const OVER_OTHERS: f32 = 2.0;
const MISSED_FOR: u32 = hops(0.1);
/// A suspended reference is no longer learnt from, but is played for this long, so that one that is needed is never missed
/// in the output.
const NOTICE: u32 = hops(0.3);
/// A reference that leaks must also explain this share of what is left, to be worth the damage.
const WORTH_A_LEAK: f32 = 0.15;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Standing {
    #[default]
    Presumed,
    Suspended {
        missed_hops: u32,
    },
    Needed,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    standing: Standing,
    hops_suspended: u32,
    hears_wanted: bool,
    /// Stereo music has mono passages, so only what has always been a copy is suspended as one.
    has_differed: bool,
}

impl Selection {
    /// Call once a hop. `others` is the highest peak of the noise of the other references in use, if there are any.
    /// Returns whether this one has just been suspended.
    pub fn review(&mut self, own: Arrivals, is_copy: Option<bool>, others: Option<f32>) -> bool {
        self.hears_wanted |= own.wanted > LEAKS;
        self.has_differed |= is_copy == Some(false);
        let is_in_doubt = self.hears_wanted || is_copy == Some(true);
        let rival = others.filter(|_| is_in_doubt).map_or(0.0, |others| OVER_OTHERS * others);
        let is_missed =
            own.noise > IS_MISSED.max(rival) && (own.noise_share > WORTH_A_LEAK || !self.hears_wanted);
        let was_suspended = self.is_suspended();
        self.standing = match self.standing {
            Standing::Presumed
                if others.is_some() && (self.hears_wanted || is_in_doubt && !self.has_differed) =>
            {
                Standing::Suspended { missed_hops: 0 }
            }
            Standing::Suspended { .. } if others.is_none() => Standing::Presumed,
            Standing::Suspended { missed_hops: MISSED_FOR } => Standing::Needed,
            Standing::Suspended { missed_hops } => {
                Standing::Suspended { missed_hops: if is_missed { missed_hops + 1 } else { 0 } }
            }
            standing => standing,
        };
        self.hops_suspended = if self.is_suspended() { self.hops_suspended.saturating_add(1) } else { 0 };
        self.is_suspended() && !was_suspended
    }

    /// Call when its branch falls asleep, as its machine has stopped.
    pub fn rest(&mut self) {
        if self.standing == Standing::Needed {
            self.standing = Standing::Presumed;
        }
    }

    pub fn is_silenced(&self) -> bool {
        self.hops_suspended > NOTICE
    }

    pub fn is_suspended(&self) -> bool {
        matches!(self.standing, Standing::Suspended { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTHING: Arrivals = Arrivals { wanted: 0.0, noise: 0.0, noise_share: 0.0 };
    const LEAK: Arrivals = Arrivals { wanted: 10.0, ..NOTHING };
    const NOISE: Arrivals = Arrivals { noise: 20.0, noise_share: 0.6, ..NOTHING };

    /// Whether a reference is suspended after a second of each of these.
    fn is_suspended(seconds: &[(Arrivals, bool, Option<f32>)]) -> bool {
        let mut selection = Selection::default();
        for &(own, is_copy, others) in seconds {
            (0..hops(1.0)).for_each(|_| _ = selection.review(own, Some(is_copy), others));
        }
        selection.is_suspended()
    }

    #[test]
    fn a_leaking_reference_is_used_only_if_it_is_alone_or_the_others_leave_its_noise() {
        assert!(!is_suspended(&[(LEAK, false, Some(0.0)), (LEAK, false, None)]));
        assert!(is_suspended(&[(LEAK, false, Some(0.0)), (NOISE, false, Some(18.0))]));
        assert!(!is_suspended(&[
            (LEAK, false, Some(0.0)),
            (NOISE, false, Some(3.0)),
            (LEAK, false, Some(0.0))
        ]));
    }

    #[test]
    fn a_copy_stays_out_through_a_knock_but_a_mono_passage_is_no_copy() {
        assert!(is_suspended(&[(NOISE, true, Some(20.0)), (NOTHING, false, Some(0.0))]));
        assert!(!is_suspended(&[(NOISE, false, Some(20.0)), (NOISE, true, Some(20.0))]));
    }
}
