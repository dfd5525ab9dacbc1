//! Decides when the gain has changed, and to what.
//!
//! The gain rests until the output keeps resembling the prediction. It is then fitted afresh while nothing else
//! is learnt, until it is back where it was, settles somewhere new, or turns out to explain nothing.

use super::fit::{GainFit, Products};

/// Levels and resemblance are means over this long, and over no fewer ticks than this.
const WINDOW_SECONDS: f64 = 0.012;
const WINDOW_TICKS: f64 = 5.0;
/// A change is this much correlation over so many windows. Less finds a dip under louder sound, and false ones.
const RESEMBLANCES: [(f64, f64); 2] = [(0.5, 1.0), (0.2, 4.0)];
/// The standard deviations by which the second opinion must confirm it, and its memory in windows.
const CONFIRMED: f64 = 4.0;
const OPINION_WINDOWS: f64 = 10.0;
/// A gain that is off by less than this share is left to the learners.
const LEAST_STEP: f64 = 0.2;
/// The path filter's prediction of sound that is new to it is too small, and will grow by itself. So a rise must stand this far
/// over the output's floor, in power. Lower follows a fader sooner, and stops the learning of music.
const RISE_OVER_FLOOR: f64 = 100.0;

/// A primary is muted once it has lain for so long under these shares of the output's floor and of the prediction.
const MUTED_SECONDS: f64 = 0.0019;
const MUTED_OF_FLOOR: f64 = 0.1;
const MUTED_OF_PREDICTION: f64 = 3e-3;
/// The floor takes this long to rise by a factor of e, and at first this long to be found.
const FLOOR_RISE_SECONDS: f64 = 1.0;
const FLOOR_START_SECONDS: f64 = 0.05;
/// The mute is over if the primary regains this share of the prediction's power this soon. Slower is a fade.
const UNMUTED: f64 = 0.25;
const UNMUTING_SECONDS: f64 = 0.02;

/// The log-likelihood ratio that brings back a former gain, as a rule and when wary, and the most that one
/// tick adds. Lower returns sooner under loud sound, and by chance.
const RETURN_EVIDENCE: [f64; 2] = [20.0, 40.0];
const TICK_EVIDENCE: f64 = 10.0;
/// The noise may have stopped once the primary has sounded for this long without it.
const STOPPED_SECONDS: f64 = 0.06;

/// The memory of the fit, in windows. Longer is steadier, and lags behind a fade.
const FIT_WINDOWS: f64 = 2.0;
/// Nothing is subtracted until the fit lies so many standard deviations from zero.
const HEARD: f64 = 7.0;
/// A gain settles once it has kept within this share for so long, if it explains this much beside what it leaves.
const STILL: f64 = 0.1;
const SETTLING_SECONDS: f64 = 0.1;
const EXPLAINED: f64 = 0.15;
/// Where the primary has dropped under this share of the prediction, a gain is waited for this long. Waiting
/// keeps the path through a dip under loud sound, and puts off learning a new one.
const DROPPED: f64 = 0.5;
const PATIENCE_SECONDS: f64 = 0.8;
/// Under this share, there is nothing else to learn, and the wait has no end.
const SILENT: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GainState {
    AtRest,
    Changing,
    /// No gain explains the primary, so the path itself has changed.
    Unexplained,
}

/// Mean energies of a tick.
#[derive(Clone, Copy, Default)]
struct TickLevels {
    primary: f64,
    prediction: f64,
    output: f64,
    /// What the output falls to in the gaps.
    floor: f64,
}

/// All that has spoken against the gain since it last moved.
#[derive(Clone, Copy, Default)]
struct ChangeEvidence {
    resemblances: [f64; RESEMBLANCES.len()],
    /// Of the recent ticks that disagree with it.
    dissent: GainFit,
    /// A CUSUM for each of the former gains.
    for_return: [f64; 2],
    /// The second opinions that leant the same way, but not far enough.
    opinions: GainFit,
    muted_seconds: f64,
}

#[derive(Clone, Copy, Default)]
struct GainChange {
    fit: GainFit,
    seconds: f64,
    /// Where the fit last stood still, and since when.
    pause: (f64, f64),
    has_dropped: bool,
    /// For how long the primary has sounded with no sign of the noise.
    unheard_seconds: f64,
    /// The time left in which a mute may end at a stroke.
    unmuting_seconds: f64,
}

pub struct Follower {
    tick_seconds: f64,
    /// The share of a window that a tick is.
    pace: f64,
    pub gain: f64,
    /// Where it last rested.
    pub settled: f64,
    /// Whether the path filter has a part in the prediction.
    pub has_path: bool,
    predicting_seconds: f64,
    levels: TickLevels,
    evidence: ChangeEvidence,
    change: Option<GainChange>,
}

impl Follower {
    pub fn new(tick_seconds: f64) -> Self {
        Self {
            tick_seconds,
            pace: (tick_seconds / WINDOW_SECONDS).min(1.0 / WINDOW_TICKS),
            gain: 1.0,
            settled: 1.0,
            has_path: false,
            predicting_seconds: 0.0,
            levels: TickLevels::default(),
            evidence: ChangeEvidence::default(),
            change: None,
        }
    }

    /// Takes a tick as it is and whitened. The `second_opinion` is asked before the gain leaves its rest.
    #[inline(always)]
    pub fn hear(
        &mut self,
        plain: Products,
        white: Products,
        second_opinion: impl FnOnce() -> GainFit,
    ) -> GainState {
        self.follow_levels(plain);
        if self.is_muted(plain) {
            self.change = Some(GainChange {
                has_dropped: true,
                unmuting_seconds: UNMUTING_SECONDS,
                ..self.next_change()
            });
            self.gain = 0.0;
            return GainState::Changing;
        }
        let (has_moved, former) = (self.has_moved(white), self.has_returned(plain, white));
        let needs_confirming =
            if former.is_some() { self.is_wary() } else { has_moved && self.change.is_none() };
        if needs_confirming && !self.is_confirmed(second_opinion(), former) {
            self.evidence = ChangeEvidence { opinions: self.evidence.opinions, ..ChangeEvidence::default() };
        } else if let Some(gain) = former {
            self.rest_at(gain);
            return GainState::Changing;
        } else if has_moved {
            self.change = Some(GainChange { fit: self.evidence.dissent, ..self.next_change() });
            self.evidence = ChangeEvidence::default();
        }
        self.change.map_or(GainState::AtRest, |change| self.refit(change, white))
    }

    /// A change that starts afresh, but for what the one under way has shown.
    fn next_change(&self) -> GainChange {
        let GainChange { has_dropped, unheard_seconds, .. } = self.change.unwrap_or_default();
        GainChange { has_dropped, unheard_seconds, ..GainChange::default() }
    }

    /// Whether a return to a former gain needs firm proof: at rest, and where the noise may have stopped for good.
    fn is_wary(&self) -> bool {
        self.change.is_none_or(|change| change.unheard_seconds > STOPPED_SECONDS)
    }

    fn follow_levels(&mut self, tick: Products) {
        let TickLevels { primary, prediction, output, floor } = &mut self.levels;
        *primary += self.pace * (tick.primary - *primary);
        *prediction += self.pace * (tick.prediction - *prediction);
        *output += self.pace * (tick.left(self.gain) - *output);
        self.predicting_seconds += self.tick_seconds;
        if self.predicting_seconds < FLOOR_START_SECONDS {
            *floor = *output;
        } else if self.change.is_none() {
            *floor = output.min(*floor * (1.0 + self.tick_seconds / FLOOR_RISE_SECONDS));
        }
    }

    /// The energy of the noise in a tick, at the settled gain.
    fn expected(&self) -> f64 {
        self.levels.prediction * self.settled.powi(2)
    }

    /// Noise that stops or is opposed leaves the floor of the wanted signal behind. A mute does not.
    fn is_muted(&mut self, tick: Products) -> bool {
        let expected = self.expected().min(tick.prediction * self.settled.powi(2));
        let is_dead = tick.primary < (MUTED_OF_FLOOR * self.levels.floor).min(MUTED_OF_PREDICTION * expected);
        // Between the spikes of a buzz the primary is silent too, but little is predicted there.
        let missed_seconds = self.tick_seconds * tick.prediction / self.levels.prediction;
        self.evidence.muted_seconds =
            if is_dead { self.evidence.muted_seconds + missed_seconds } else { 0.0 };
        self.evidence.muted_seconds > MUTED_SECONDS
    }

    fn has_moved(&mut self, tick: Products) -> bool {
        let ChangeEvidence { resemblances, dissent, opinions, .. } = &mut self.evidence;
        opinions.fade(self.pace / OPINION_WINDOWS);
        dissent.fade(self.pace);
        let mut correlation = 0.0;
        if are_apart(tick.best_gain(), self.gain) {
            dissent.add(tick);
            correlation = tick.correlation(self.gain);
        }
        let mut resembles = false;
        for (resemblance, (least, windows)) in resemblances.iter_mut().zip(RESEMBLANCES) {
            *resemblance += self.pace / windows * (correlation - *resemblance);
            resembles |= resemblance.abs() > least;
        }
        let rise = (dissent.gain() - self.gain) * self.gain.signum();
        let is_slight = rise * rise * self.levels.prediction < RISE_OVER_FLOOR * self.levels.floor;
        resembles && !(self.has_path && self.change.is_none() && rise > 0.0 && is_slight)
    }

    fn is_confirmed(&mut self, opinion: GainFit, former: Option<f64>) -> bool {
        let opinions = &mut self.evidence.opinions;
        *opinions =
            if are_apart(opinion.gain(), self.gain) { opinions.joined(opinion) } else { GainFit::default() };
        let distance = opinions.distance(self.gain);
        distance > CONFIRMED && former.is_none_or(|former| opinions.distance(former) < distance)
    }

    /// A gain tends to come back to where it last rested, or to where it began.
    fn former_gains(&self) -> [f64; 2] {
        [self.settled, 1.0]
    }

    fn has_returned(&mut self, plain: Products, white: Products) -> Option<f64> {
        match self.change {
            None if !are_apart(self.gain, 1.0) => return None,
            Some(change)
                if change.unmuting_seconds > 0.0
                    && !self.is_wary()
                    && plain.primary > UNMUTED * self.expected() =>
            {
                return Some(self.settled);
            }
            _ => {}
        }
        let enough = RETURN_EVIDENCE[usize::from(self.is_wary())];
        self.former_gains().into_iter().zip(&mut self.evidence.for_return).find_map(|(former, evidence)| {
            *evidence =
                (*evidence + white.log_likelihood_ratio(former, self.gain).min(TICK_EVIDENCE)).max(0.0);
            (*evidence > enough).then_some(former)
        })
    }

    fn refit(&mut self, mut change: GainChange, tick: Products) -> GainState {
        change.fit.fade(self.pace / FIT_WINDOWS);
        change.fit.add(tick);
        let is_heard = change.fit.distance(0.0) > HEARD;
        self.gain = if is_heard { change.fit.gain() } else { 0.0 };
        // A new path resembles the old one a little, which passes for a lower gain but never for a higher.
        let has_risen = self.gain / self.settled > 1.0;
        let explains = is_heard && (has_risen || change.fit.signal_to_noise() > EXPLAINED);
        change.has_dropped |= self.levels.primary < DROPPED * self.expected();
        change.unmuting_seconds -= self.tick_seconds;
        if explains || self.levels.primary > SILENT * self.expected() {
            change.seconds += self.tick_seconds;
            change.unheard_seconds = if explains { 0.0 } else { change.unheard_seconds + self.tick_seconds };
        }
        if explains && (self.gain - change.pause.0).abs() > STILL * self.gain.abs() {
            change.pause = (self.gain, change.seconds);
        }
        self.change = Some(change);
        if change.seconds > (change.pause.1 + SETTLING_SECONDS).min(PATIENCE_SECONDS) {
            let former = self.former_gains().into_iter().find(|&former| !are_apart(self.gain, former));
            if let Some(gain) = former.or(explains.then_some(self.gain)) {
                self.rest_at(gain);
            } else if !change.has_dropped || change.seconds > PATIENCE_SECONDS {
                self.rest_at(1.0);
                return GainState::Unexplained;
            }
        }
        GainState::Changing
    }

    pub fn rest_at(&mut self, gain: f64) {
        (self.gain, self.settled, self.change, self.evidence) = (gain, gain, None, ChangeEvidence::default());
    }

    /// Call for each tick in which nothing is predicted.
    pub fn idle(&mut self) {
        self.rest_at(self.settled);
        self.predicting_seconds = 0.0;
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.tick_seconds);
    }
}

fn are_apart(gain: f64, other: f64) -> bool {
    (gain - other).abs() > LEAST_STEP * other.abs()
}
