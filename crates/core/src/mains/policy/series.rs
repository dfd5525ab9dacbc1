//! Whether a series of harmonics is hum.

use unhum_dsp::level::decibels;

use super::{CERTAIN, CERTAIN_REPETITION, DOUBTFUL_REPETITION, LOOP_SECONDS, LOOPED_LINES, LOWEST_PARTIAL};
use crate::mains::{
    USUAL_MAINS_HZ,
    line::{Line, Motion, SOME_REPETITION},
};

/// The lines that can speak for a series. Those above are too often a partial of something.
const SERIES_LINES: usize = 64;
/// So many notes might each have a partial on one series by chance.
const CHORD_NOTES: usize = 2;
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
            0.0 < if is_looped { line.power_apart() } else { line.proven_power() }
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
        let most = if count <= CHORD_NOTES { SOME_REPETITION } else { DOUBTFUL_REPETITION };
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
