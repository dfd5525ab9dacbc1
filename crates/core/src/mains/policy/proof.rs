//! Which lines of a series that is hum may be subtracted.

use super::{CERTAIN_REPETITION, HEADROOM, LOOP_SECONDS, LOOPED_LINES, LOW_LINES, LOWEST_PARTIAL};
use crate::mains::line::{Line, SOME_REPETITION};

/// What repeats with less than this share of a proven line's power is that line's leakage.
const FAINTEST_LOOP: f32 = 0.01;
/// Most loops show within this time, which is enough to go ahead while the rest passes.
const BEAT_SECONDS: f64 = 1.0;
/// A line with this many times the power of any other gets no credit from them.
const LONE: f32 = 30.0;
/// A high line with this many times the power of its neighbours is a note that happens to lie there.
const TOWERING: f32 = 100.0;

/// What one line has shown.
#[derive(Clone, Copy, Default)]
struct Standing {
    power_apart: f32,
    proven_power: f32,
    /// These are from the last look alone.
    power: f32,
    is_likely: bool,
    is_in_doubt: bool,
    is_looped: bool,
}

/// What has been proven of each line of a series that is hum, and so which of them may be subtracted.
#[derive(Clone)]
pub struct Proof {
    lines: Vec<Standing>,
    /// Whether its lines will be examined again, so that a wrong guess lasts only a moment.
    looks_again: bool,
    /// In a reference nothing is wanted, so there a line is hum until it shows otherwise.
    is_reference: bool,
    strongest: f32,
    looped_lines: usize,
}

impl Proof {
    /// For one look at so many lines.
    pub fn new(lines: usize) -> Self {
        let lines = vec![Standing::default(); lines];
        Self { lines, looks_again: false, is_reference: false, strongest: 0.0, looped_lines: 0 }
    }

    /// Starts on a stream, whose lines above those that it has room for are judged by their power alone.
    pub fn restart(&mut self, is_reference: bool) {
        self.lines.fill(Standing::default());
        (self.looks_again, self.is_reference, self.strongest, self.looped_lines) =
            (true, is_reference, 0.0, 0);
    }

    pub fn add(&mut self, index: usize, line: &Line) {
        let apart = self.lines.iter().take(LOW_LINES).map(|line| line.power_apart).fold(0.0, f32::max);
        let is_in_doubt = self.is_in_question(index, line.power) && line.repeats_more_than(SOME_REPETITION);
        let is_likely = self.looks_again
            && (BEAT_SECONDS..LOOP_SECONDS).contains(&line.seconds)
            && line.repetition <= SOME_REPETITION
            && !self.is_lone(index, line.power);
        let standing = &mut self.lines[index];
        let power_apart = standing.power_apart.max(line.power_apart());
        *standing = Standing {
            power_apart,
            proven_power: if is_in_doubt {
                power_apart
            } else {
                standing.proven_power.max(line.proven_power())
            },
            power: line.power,
            is_likely,
            is_in_doubt,
            is_looped: line.repeats_more_than(CERTAIN_REPETITION) && line.plain_power > FAINTEST_LOOP * apart,
        };
        self.strongest = self.lines.iter().map(|line| line.proven_power).fold(0.0, f32::max);
        self.looped_lines = self.lines.iter().take(LOW_LINES).filter(|line| line.is_looped).count();
    }

    /// Whether to keep examining a line of this power, and to take the least repetition for a loop. That is so
    /// beside a loop, and for a line that has not been heard apart and is far louder than the rest, as a kick's is.
    pub fn is_in_question(&self, index: usize, power: f32) -> bool {
        self.looped_lines > 0
            || self.is_lone(index, power) && power > HEADROOM * self.lines[index].power_apart
    }

    fn is_lone(&self, index: usize, power: f32) -> bool {
        let mut others = self.lines.iter().enumerate().take(LOW_LINES).filter(|(other, _)| *other != index);
        !self.is_reference && others.all(|(_, line)| power > LONE * line.power)
    }

    /// Whether a loop sounds on any of the low lines, or may do.
    pub fn shows_a_loop(&self) -> bool {
        self.lines.iter().take(LOW_LINES).any(|line| line.is_looped || line.is_in_doubt)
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
        let strongest = if self.is_reference { f32::INFINITY } else { self.strongest };
        let is_presumed = || match self.lines.get(index) {
            _ if self.looped_lines >= LOOPED_LINES => false,
            Some(line) => line.is_likely || !line.is_looped && powers[index] <= HEADROOM * strongest,
            None => strongest > 0.0,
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
