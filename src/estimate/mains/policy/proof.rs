//! Which lines of a series that is hum may be subtracted.

use super::{
    CERTAIN_REPETITION, DOUBTFUL_REPETITION, HEADROOM, LOOP_SECONDS, LOOPED_LINES, LOW_LINES, LOWEST_PARTIAL,
};
use crate::estimate::mains::line::Line;

/// What repeats with less than this share of a proven line's power is that line's leakage.
const FAINTEST_LOOP: f32 = 0.01;
/// Most loops show within this time, which is enough to go ahead while the rest passes.
const BEAT_SECONDS: f64 = 1.0;
/// A high line with this many times the power of its neighbours is a note that happens to lie there.
const TOWERING: f32 = 100.0;

/// What one line has shown.
#[derive(Clone, Copy, Default)]
struct Standing {
    power_apart: f32,
    proven_power: f32,
    /// These two are from the last look alone.
    is_likely: bool,
    is_looped: bool,
}

/// What has been proven of each line of a series that is hum, and so which of them may be subtracted.
#[derive(Clone)]
pub struct Proof {
    lines: Vec<Standing>,
    strongest: f32,
    looped_lines: usize,
}

impl Proof {
    /// For so many of the lowest lines. Those above are judged by their power alone.
    pub fn new(lines: usize) -> Self {
        Self { lines: vec![Standing::default(); lines], strongest: 0.0, looped_lines: 0 }
    }

    /// Forgets all. In a reference nothing is wanted, so there a line is hum until it shows otherwise.
    pub fn reset(&mut self, is_reference: bool) {
        self.lines.fill(Standing::default());
        (self.strongest, self.looped_lines) = (if is_reference { f32::INFINITY } else { 0.0 }, 0);
    }

    pub fn add(&mut self, index: usize, line: &Line) {
        let apart = self.lines.iter().take(LOW_LINES).map(|line| line.power_apart).fold(0.0, f32::max);
        let is_in_doubt = self.shows_a_loop() && line.repeats_more_than(0.5 * DOUBTFUL_REPETITION);
        let standing = &mut self.lines[index];
        let power_apart = standing.power_apart.max(line.power_apart());
        *standing = Standing {
            power_apart,
            proven_power: if is_in_doubt {
                power_apart
            } else {
                standing.proven_power.max(line.proven_power())
            },
            is_likely: (BEAT_SECONDS..LOOP_SECONDS).contains(&line.seconds)
                && line.repetition <= 0.5 * DOUBTFUL_REPETITION,
            is_looped: line.repeats_more_than(CERTAIN_REPETITION) && line.plain_power > FAINTEST_LOOP * apart,
        };
        if self.strongest.is_finite() {
            self.strongest = self.lines.iter().map(|line| line.proven_power).fold(0.0, f32::max);
        }
        self.looped_lines = self.lines.iter().take(LOW_LINES).filter(|line| line.is_looped).count();
    }

    /// Whether a loop sounds on any of the low lines.
    pub fn shows_a_loop(&self) -> bool {
        self.looped_lines > 0
    }

    /// Whether a line may have this power on its own account.
    pub fn covers(&self, index: usize, power: f32) -> bool {
        self.lines.get(index).is_some_and(|line| {
            let is_suspect = line.is_looped || self.looped_lines >= LOOPED_LINES;
            power <= HEADROOM * if is_suspect { line.power_apart } else { line.proven_power }
        })
    }

    /// Whether to leave a line alone, given the `powers` that all are now taken to have. One that has yet to prove
    /// itself may be as strong as those that have, which bounds the harm of a mistake by the good that is done.
    pub fn spares(&self, powers: &[f32], index: usize) -> bool {
        let is_presumed = || match self.lines.get(index) {
            _ if self.looped_lines >= LOOPED_LINES => false,
            Some(line) => line.is_likely || !line.is_looped && powers[index] <= HEADROOM * self.strongest,
            None => self.strongest > 0.0,
        };
        is_a_note(powers, index) || !(self.covers(index, powers[index]) || is_presumed())
    }
}

/// Whether a line stands alone, far above its neighbours and above the lowest harmonics.
pub fn is_a_note(powers: &[f32], index: usize) -> bool {
    let (lowest, own) = (LOWEST_PARTIAL - 1, powers[index]);
    let is_neighbour = |(other, _): &(usize, &f32)| *other != index;
    index >= lowest
        && powers[..lowest].iter().all(|&low| own > low)
        && powers
            .iter()
            .enumerate()
            .skip(index - 2)
            .take(5)
            .filter(is_neighbour)
            .all(|(_, near)| own > TOWERING * near)
}
