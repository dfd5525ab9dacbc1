//! What counts as hum. Both engines measure their own way, and leave the judgement to this.
//!
//! Harm to the wanted sound is worse than hum left in, so a series of lines is hum only once it has shown itself
//! to be, and each of its lines is then judged alone. `docs/hum.md` gives the reasons.

use super::{
    USUAL_MAINS_HZ,
    line::{Line, Motion},
};
use crate::dsp::level::decibels;

/// The lines that can speak for a series. Those above are too often a partial of something.
const SERIES_LINES: usize = 64;
/// The lines that are always examined, as a loop shows best in them.
pub const LOW_LINES: usize = 16;
/// A line this significant is certainly there.
pub const CERTAIN: f32 = 40.0;
/// The harmonics below this one lie between the notes of the scale. Any other may be a partial.
const LOWEST_PARTIAL: usize = 4;
/// So many notes might each have a partial on one series by chance.
const CHORD_NOTES: usize = 2;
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
/// What repeats with less than this share of a proven line's power is that line's leakage.
const FAINTEST_LOOP: f32 = 0.01;
/// A loop shows within this time, and a line that has never been heard alone waits so long.
const LOOP_SECONDS: f64 = 2.0;
/// Most show within this time, which is enough to go ahead while the rest passes.
const BEAT_SECONDS: f64 = 1.0;
/// Hardly any note is held for longer than this.
const LONGEST_NOTE_SECONDS: f64 = 8.0;
/// Public grids are held within this share of their nominal frequency nearly all the time.
const GRID_TOLERANCE: f64 = 0.004;
/// Most of the time they are within this share, which is 3 cents, and a note would be a third of a semitone off.
const USUAL_TOLERANCE: f64 = 0.0015;
/// A level moves if it clearly does in this share of the windows, beyond those in which it holds.
const MOVING_SHARE: f32 = 0.1;
/// Windows that must show a level to hold, if it has not lasted for `LOOP_SECONDS`.
const FEWEST_STILL_WINDOWS: u32 = 2;
/// A loud tone leaks up to this share of its power into the lines around it.
const LEAKAGE: f64 = 1e-3;
/// Hum that the reference lacks must be this loud beside the primary: as a buzz, and as a tone or two.
const FAINTEST_BUZZ_DB: f64 = -40.0;
const FAINTEST_TONE_DB: f64 = -18.0;
const BUZZ_LINES: usize = 5;
/// A line may have this many times the power that has been proven. More follows a step sooner, and a note further.
const HEADROOM: f32 = 4.0;
/// A high line with this many times the power of its neighbours is a note that happens to lie there.
const TOWERING: f32 = 100.0;

/// What is known of a series from outside the primary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Witness {
    NoReference,
    /// There is a reference, and the series is not in it.
    Lacks,
    /// The series keeps the phase of the reference's hum.
    Shares,
    /// The user has named the frequency.
    Named,
}

impl Witness {
    pub fn unless_shared(is_named: bool, has_reference: bool) -> Self {
        match (is_named, has_reference) {
            (true, _) => Self::Named,
            (false, true) => Self::Lacks,
            (false, false) => Self::NoReference,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Hum,
    /// A steady tone or series of this frequency that could be either. It is left, and the user is told.
    Doubtful {
        hertz: f64,
    },
    /// Music, or nothing at all.
    NotHum,
}

impl Verdict {
    pub fn doubted_hz(self) -> Option<f64> {
        if let Self::Doubtful { hertz } = self { Some(hertz) } else { None }
    }
}

/// The harmonics of one fundamental, lowest first.
pub struct Series<'a> {
    pub lines: &'a [Line],
    pub hertz: f64,
    /// How long it has been heard for.
    pub seconds: f64,
    /// Whether it was there from the first, where a note would have begun.
    pub was_always_there: bool,
    /// Whether it was cut from something longer that is hum.
    pub is_part_of_hum: bool,
    /// The mean square of the whole signal, and of its quietest moment.
    pub signal_power: f64,
    pub quietest_power: f64,
    pub witness: Witness,
}

impl Series<'_> {
    pub fn verdict(&self) -> Verdict {
        if self.witness == Witness::Shares {
            return Verdict::Hum;
        }
        let is_looped = self.is_looped();
        let is_proven = |(_, line): &(usize, &Line)| {
            0.0 < if is_looped { line.power_apart() } else { line.proven_power(self.seconds) }
        };
        let proven = || self.certain().filter(is_proven);
        let strongest = proven().max_by(|a, b| a.1.power.total_cmp(&b.1.power));
        let Some((strongest, _)) = strongest.filter(|_| self.has_the_level_of_hum()) else {
            return Verdict::NotHum;
        };
        // Rectifiers hum on the second harmonic alone, but a third alone is as likely a test tone.
        let orders = || proven().map(|(order, _)| order);
        if !is_a_series(orders()) || orders().all(|order| order % 3 == 0) {
            return Verdict::Doubtful { hertz: strongest as f64 * self.hertz };
        }
        let is_believed = match self.witness {
            Witness::Named => true,
            Witness::Lacks if !self.is_loud(proven().count()) => false,
            _ => self.is_within(GRID_TOLERANCE) || self.is_a_generator(),
        };
        if is_believed { Verdict::Hum } else { Verdict::Doubtful { hertz: self.hertz } }
    }

    /// The lines that are certainly there, each with its order.
    pub fn certain(&self) -> impl Iterator<Item = (usize, &Line)> {
        let is_certain = |(_, line): &(usize, &Line)| {
            line.significance > CERTAIN && f64::from(line.power) / 2.0 > LEAKAGE * self.quietest_power
        };
        (1..=SERIES_LINES).zip(self.lines).filter(is_certain)
    }

    /// A loop's faint lines repeat too, but are too faint to show it, so a few lines speak for all.
    fn is_looped(&self) -> bool {
        let count = self.certain().count();
        let most = DOUBTFUL_REPETITION * if count <= CHORD_NOTES { 0.5 } else { 1.0 };
        let doubtful =
            || self.certain().filter(|(_, line)| !line.is_buried() && line.repeats_more_than(most));
        let loudest = self.certain().map(|(_, line)| line.power).fold(0.0, f32::max);
        self.certain().any(|(_, line)| line.repeats_more_than(CERTAIN_REPETITION))
            || doubtful().any(|(_, line)| line.power == loudest)
            || LOOPED_LINES * doubtful().count() > count
    }

    /// Hum may sway, but the further it is from the grid, the likelier that is a note.
    fn has_the_level_of_hum(&self) -> bool {
        let mut motion = Motion::default();
        self.certain().for_each(|(_, line)| motion += line.motion);
        let Motion { windows, still, falling, rising } = motion;
        let moves = (falling + rising) as f32 > still as f32 + MOVING_SHARE * windows as f32;
        let longest_note = LONGEST_NOTE_SECONDS * if self.is_within(USUAL_TOLERANCE) { 0.5 } else { 1.0 };
        if self.witness == Witness::Named {
            true
        } else if self.is_within(GRID_TOLERANCE) && (self.seconds > longest_note || self.is_part_of_hum) {
            !(moves && falling > 3 * rising)
        } else {
            !moves && (still >= FEWEST_STILL_WINDOWS || self.seconds >= LOOP_SECONDS)
        }
    }

    /// Off the grid lie notes that are only a little out of tune, and a drone can last as long as hum.
    fn is_a_generator(&self) -> bool {
        let is_plain = self.certain().any(|(order, line)| {
            let Motion { windows, falling, rising, .. } = line.motion;
            order == 1 && line.is_heard_alone() && (falling + rising) as f32 <= MOVING_SHARE * windows as f32
        });
        // A generator's two half cycles mirror each other, which leaves it the odd harmonics.
        let [even, odd] = [0, 1].map(|parity| {
            self.certain().filter(|(order, _)| order % 2 == parity).map(|(_, line)| line.power).sum::<f32>()
        });
        let has_lasted =
            self.seconds > if self.was_always_there { LOOP_SECONDS } else { LONGEST_NOTE_SECONDS };
        is_plain && odd > 2.0 * even && has_lasted
    }

    fn is_within(&self, tolerance: f64) -> bool {
        USUAL_MAINS_HZ.iter().any(|nominal| (self.hertz / nominal - 1.0).abs() < tolerance)
    }

    /// A faint tone that the reference knows nothing of is more likely part of the wanted recording.
    fn is_loud(&self, lines: usize) -> bool {
        let power: f32 = self.lines.iter().map(|line| line.power / 2.0).sum();
        let faintest_db = if lines >= BUZZ_LINES { FAINTEST_BUZZ_DB } else { FAINTEST_TONE_DB };
        decibels(f64::from(power) / self.signal_power) > faintest_db
    }
}

impl Line {
    /// Unless it has been heard apart from whatever repeats.
    fn repeats_more_than(&self, repetition: f32) -> bool {
        let is_apart = self.power <= HEADROOM * self.power_apart()
            || self.is_buried()
                && self.significance
                    > BEYOND_A_LOOP.min(BEYOND_A_LOOP_A_SECOND * self.seconds.max(LOOP_SECONDS as f32));
        self.repetition > repetition && !is_apart
    }

    fn is_heard_alone(&self) -> bool {
        self.power <= HEADROOM * self.power_in_gaps
    }

    /// The power that has been heard apart from all other sound, in time or in frequency.
    fn power_apart(&self) -> f32 {
        self.power_in_gaps.max(if self.isolation > ISOLATED[usize::from(!self.is_buried())] {
            self.power
        } else {
            0.0
        })
    }

    fn is_buried(&self) -> bool {
        self.power < LOOP_SHARE * self.plain_power
    }

    /// The power that has shown itself to be steady: in a gap, or for `seconds` with no loop to explain it.
    fn proven_power(&self, seconds: f64) -> f32 {
        let has_lasted = seconds >= LOOP_SECONDS && !self.repeats_more_than(DOUBTFUL_REPETITION);
        // A line that was not found may still be as strong as the error of looking for it.
        let most = self.power * (1.0 + 1.0 / self.significance.max(1e-6));
        self.power_apart().max(if has_lasted { most } else { 0.0 })
    }
}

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

    pub fn add(&mut self, index: usize, line: &Line, seconds: f64) {
        let apart = self.lines.iter().take(LOW_LINES).map(|line| line.power_apart).fold(0.0, f32::max);
        let is_in_doubt = self.shows_a_loop() && line.repeats_more_than(0.5 * DOUBTFUL_REPETITION);
        let standing = &mut self.lines[index];
        let power_apart = standing.power_apart.max(line.power_apart());
        *standing = Standing {
            power_apart,
            proven_power: if is_in_doubt {
                power_apart
            } else {
                standing.proven_power.max(line.proven_power(seconds))
            },
            is_likely: (BEAT_SECONDS..LOOP_SECONDS).contains(&seconds)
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

/// The evidence for a series that is left when the notes of a chord have explained all that they can.
pub fn beyond_notes(evidence: &mut [f32]) -> f32 {
    for _ in 0..CHORD_NOTES {
        let explained = |order: &usize| evidence.iter().skip(order - 1).step_by(*order).sum::<f32>();
        let orders = LOWEST_PARTIAL..=evidence.len();
        let note = orders.max_by(|a, b| explained(a).total_cmp(&explained(b))).unwrap_or(LOWEST_PARTIAL);
        evidence.iter_mut().skip(note - 1).step_by(note).for_each(|partial| *partial = 0.0);
    }
    evidence.iter().sum()
}

/// Whether no chord explains lines of these orders.
pub fn is_a_series(orders: impl Iterator<Item = usize>) -> bool {
    let mut evidence = [0.0; SERIES_LINES];
    orders.take_while(|&order| order <= SERIES_LINES).for_each(|order| evidence[order - 1] = 1.0);
    beyond_notes(&mut evidence) > 0.0
}
