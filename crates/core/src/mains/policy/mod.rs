//! What counts as hum. Both engines measure their own way, and leave the judgement to this.
//!
//! Harm to the wanted sound is worse than hum left in, so a series of lines is hum only once it has shown itself
//! to be, and each of its lines is then judged alone. `docs/hum.md` gives the reasons.

mod proof;
mod series;

use std::f64::consts::PI;

pub use self::{
    proof::{Proof, is_a_note},
    series::{Series, Verdict, Witness, beyond_notes, is_a_series},
};
use super::{USUAL_MAINS_HZ, line::Line};

/// The lines that are always examined, as a loop shows best in them.
pub const LOW_LINES: usize = 16;
/// A line this significant is certainly there.
pub const CERTAIN: f32 = 40.0;
/// The harmonics below this one lie between the notes of the scale. Any other may be a partial.
const LOWEST_PARTIAL: usize = 4;
/// A line that repeats more than this proves nothing by lasting. Music that is played in time can come close.
const DOUBTFUL_REPETITION: f32 = 0.5;
/// One that repeats more than this is under a loop for certain, and so many of them make all the rest suspect.
const CERTAIN_REPETITION: f32 = 0.8;
const LOOPED_LINES: usize = 5;
/// A loop's own line has more than this share of the power at its frequency. Hum found in its gaps may have less.
const LOOP_SHARE: f32 = 0.05;
/// The ring of a loop never seems this significant at so small a share, or gains so much in a second.
const BEYOND_A_LOOP: f32 = 1000.0;
const BEYOND_A_LOOP_A_SECOND: f32 = 120.0;
/// Nor does a loop's line top those on either side by these factors: on the skirt of its spectrum, and on a peak.
const ISOLATED: [f32; 2] = [30.0, 3000.0];
/// Hum turns by less than this share of what a sequencer's line would.
const SHARE_OF_A_TURN: f32 = 0.3;
/// A loop shows within this time, and a line that has never been heard alone waits so long.
const LOOP_SECONDS: f64 = 2.0;
/// A line may have this many times the power that has been proven. More follows a step sooner, and a note further.
const HEADROOM: f32 = 4.0;

impl Line {
    /// For a line that was read against the phase of the reference's hum, which is at `hertz`. A sequencer's line
    /// lies at exactly 50 or 60 Hz, so it turns against a grid that is a little off.
    pub fn hold_against_the_grid(&mut self, hertz: f64) {
        let offset_hz = USUAL_MAINS_HZ.iter().map(|nominal| (hertz - nominal).abs()).fold(f64::MAX, f64::min);
        let turn = (PI * offset_hz * self.seconds).min(1.0) as f32;
        self.follows_the_grid = self.halves_apart.is_some_and(|apart| apart < SHARE_OF_A_TURN * turn);
    }

    /// Unless it has been heard apart from whatever repeats.
    fn repeats_more_than(&self, repetition: f32) -> bool {
        let is_apart = self.power <= HEADROOM * self.power_apart()
            || self.is_buried()
                && self.significance
                    > BEYOND_A_LOOP.min(BEYOND_A_LOOP_A_SECOND * self.seconds.max(LOOP_SECONDS) as f32);
        self.repetition > repetition && !is_apart
    }

    fn is_heard_alone(&self) -> bool {
        self.power <= HEADROOM * self.power_in_gaps
    }

    /// The power that has been heard apart from all other sound, in time, in frequency or by its phase.
    fn power_apart(&self) -> f32 {
        let is_isolated = self.isolation > ISOLATED[usize::from(!self.is_buried())];
        // One beat of a loop would pass both tests.
        let is_apart = self.seconds >= LOOP_SECONDS && (is_isolated || self.follows_the_grid);
        self.power_in_gaps.max(if is_apart { self.power } else { 0.0 })
    }

    fn is_buried(&self) -> bool {
        self.power < LOOP_SHARE * self.plain_power
    }

    /// The power that has shown itself to be steady: in a gap, or for `seconds` with no loop to explain it.
    fn proven_power(&self) -> f32 {
        let has_lasted = self.seconds >= LOOP_SECONDS && !self.repeats_more_than(DOUBTFUL_REPETITION);
        // A line that was not found may still be as strong as the error of looking for it.
        let most = self.power * (1.0 + 1.0 / self.significance.max(1e-6));
        self.power_apart().max(if has_lasted { most } else { 0.0 })
    }
}
