//! Advice on the taps and the step of `lms` or `nlms` for one recording.
//!
//! Output power is the wrong thing to make least, as a fast filter lowers it by eating the voice. So the
//! two-pass result stands in for the wanted signal, and every filter is scored by how far it misses that.

mod advice;
mod curves;
mod search;
mod stretch;
mod theory;
mod trial;

pub use advice::Advice;
pub use curves::Curves;
use rayon::prelude::*;
use unhum_core::{
    Algorithm, Engine, Error, Result, Settings, Step, StreamFormat, diagnosis::monitor::Monitor,
};
use unhum_dsp::level::decibels;

use self::{
    search::StepSearch,
    stretch::{Piece, Stretch},
    theory::{LearningModel, Statistics},
    trial::{Conditions, Trial},
};
use crate::{Recording, two_pass};

/// The frames that the search takes, times its primaries and its references: about a minute of one of each at 48 kHz.
const SEARCHED_SAMPLES: u64 = 3_000_000;
/// But it takes at least this long a stretch, as far as four times those samples go.
const SHORTEST_SEARCH_SECONDS: u64 = 10;
/// A longer recording bears a smaller step. If it is this many times longer than the stretch searched,
/// these multiples of the step are tried on up to this many times that stretch.
const LONG_RATIO: u64 = 2;
const LONG_STEP_FACTORS: [f64; 4] = [1.0, 0.5, 0.25, 0.1];
const LONGEST_RATIO: u64 = 10;
/// The rounds of descent for the advised filter's learning curve, times its taps.
const CURVE_WORK: usize = 4_000_000;
/// A filter has settled once its error is within 3 dB of where it ends, and has made this share of its fall.
const SETTLED_FACTOR: f64 = 2.0;
const SETTLED_SHARE: f64 = 0.75;
/// The filters that run side by side: those steps, the automatic one and a given one.
const MOST_TRIALS: u64 = LONG_STEP_FACTORS.len() as u64 + 2;

type ProgressSink<'a> = dyn FnMut(f64) -> Result<()> + 'a;

/// Advice, and what is needed to show how it came about.
pub struct Study {
    pub advice: Advice,
    conditions: Conditions,
    pieces: Vec<Piece>,
    /// The lengths that were considered, each with its Wiener error.
    lengths: Vec<(usize, f64)>,
    prediction: LearningModel,
}

/// The runs that the advice is read from, all over one stretch.
struct Finals<'a> {
    stretch: Stretch<'a>,
    two_pass: Monitor,
    best: Trial,
    /// With `step = "auto"`, and with any step that was given.
    others: Vec<Trial>,
}

impl Study {
    /// The bytes of memory that a study takes.
    pub fn footprint(recording: &dyn Recording, asked: &Settings) -> u64 {
        let format = recording.format();
        let [searched, longest] =
            [1, LONGEST_RATIO].map(|ratio| recording.frames().min(ratio * searched_frames(format)));
        let pieces = searched * (2 * (format.primaries + format.references) as u64) * size_of::<f32>() as u64;
        let trial = Engine::footprint(&Settings { algorithm: Algorithm::Lms, ..*asked }, format);
        let two_pass = two_pass::footprint(format, longest) + Monitor::footprint(format);
        pieces + two_pass + MOST_TRIALS * trial
    }

    /// Keeps `asked.taps` if they are given. `mean_square` is summed over the references, in the whole recording.
    pub fn new(
        recording: &dyn Recording,
        mean_square: f64,
        asked: &Settings,
        progress: &mut ProgressSink,
    ) -> Result<Self> {
        check(recording, mean_square)?;
        let format = recording.format();
        let algorithm = if asked.algorithm == Algorithm::Nlms { Algorithm::Nlms } else { Algorithm::Lms };
        let frames = searched_frames(format);
        let stretch = Stretch::find(recording, frames)?;
        let is_long = recording.frames() >= LONG_RATIO * frames;
        let half_search = if is_long { 0.15 } else { 0.5 };

        let mut pieces = Vec::new();
        let two_pass =
            stretch.study(asked.mains_hz, &mut |share| progress(half_search * share), &mut |piece| {
                pieces.push(piece)
            })?;
        let noise = |channel: usize| pieces.iter().map(|piece| piece.noise[channel]).sum::<f64>();
        let channel =
            (0..format.primaries).max_by(|&one, &other| noise(one).total_cmp(&noise(other))).unwrap_or(0);
        let conditions = Conditions { format, mean_square, frames: stretch.frames(), channel };
        let lengths = asked.taps.map_or_else(|| search::lengths(conditions), |taps| vec![taps]);
        let statistics = Statistics::measure(&pieces, channel, format.references, lengths[lengths.len() - 1]);
        let lengths = statistics.wiener_errors(lengths);
        let search = StepSearch { algorithm, conditions, pieces: &pieces, lengths: &lengths };
        let best = search.run(&statistics, &mut |share| progress(half_search * (1.0 + share)))?;

        let taps = best.taps();
        let allowed =
            matches!(asked.step, Step::Fixed(step) if step < search::bound(algorithm, taps, conditions));
        let cheap = search::share_of_budget(taps, conditions) < 0.5;
        let steps = cheap.then_some(Step::Auto).into_iter().chain(allowed.then_some(asked.step));
        let others: Vec<_> = steps.map(|step| Settings { step, ..best.settings }).collect();
        let finals = if is_long {
            let long = Stretch::find(recording, LONGEST_RATIO * frames)?;
            let progress = &mut |share: f64| progress(share + 2.0 * half_search * (1.0 - share));
            Finals::over(long, conditions, &best, &others, asked.mains_hz, progress)?
        } else {
            let others = others.into_par_iter().map(|settings| Trial::run(settings, conditions, &pieces));
            Finals { stretch, two_pass, best, others: others.collect::<Result<_>>()? }
        };
        let furthest = search::LARGEST_SHARE
            * search::bound(Algorithm::Lms, taps, conditions)
            * finals.stretch.frames() as f64;
        let prediction = statistics.predict(taps, furthest, (CURVE_WORK / taps).clamp(100, 10_000));
        let wiener_error =
            lengths.iter().find(|&&(length, _)| length == taps).map_or(1.0, |&(_, error)| error);
        let advice = finals.advice(conditions, &prediction, wiener_error, statistics.power_shares());
        Ok(Self { advice, conditions, pieces, lengths, prediction })
    }
}

impl<'a> Finals<'a> {
    /// Runs smaller steps beside `best`, and the `others`, on a stretch too long to hold in memory.
    fn over(
        stretch: Stretch<'a>,
        conditions: Conditions,
        best: &Trial,
        others: &[Settings],
        mains_hz: Option<f64>,
        progress: &mut ProgressSink,
    ) -> Result<Self> {
        let (algorithm, conditions) =
            (best.settings.algorithm, Conditions { frames: stretch.frames(), ..conditions });
        let share = best.step() / search::bound(algorithm, best.taps(), conditions);
        let rivals = LONG_STEP_FACTORS
            .map(|factor| search::settings(algorithm, best.taps(), factor * share, conditions));
        let mut trials = rivals
            .iter()
            .chain(others)
            .map(|&settings| Trial::new(settings, conditions))
            .collect::<Result<Vec<_>>>()?;
        let two_pass = stretch.study(mains_hz, progress, &mut |piece| {
            trials.par_iter_mut().for_each(|trial| drop(trial.feed(&piece)));
        })?;
        let others = trials.split_off(rivals.len());
        let best = trials.into_iter().min_by(|one, other| one.loss().total_cmp(&other.loss()));
        Ok(Self { stretch, two_pass, best: best.expect("some steps were tried"), others })
    }

    fn advice(
        &self,
        conditions: Conditions,
        prediction: &LearningModel,
        wiener_error: f64,
        power_shares: Vec<f64>,
    ) -> Advice {
        let (algorithm, taps, auto) =
            (self.best.settings.algorithm, self.best.taps(), self.two_pass.removed());
        // An error against the two-pass result comes on top of the noise that that result has left.
        let left = 10f64.powf(-auto.background_db().unwrap_or(0.0).max(0.0) / 10.0);
        let whole_db = |error_share: f64| depth_db(left + error_share * (1.0 - left));
        let other_db = |is_auto: bool| {
            let trial = self.others.iter().find(|trial| (trial.settings.step == Step::Auto) == is_auto);
            trial.map(|trial| whole_db(trial.error_share()))
        };
        let seconds = |frames: f64| frames / f64::from(conditions.format.rate_hz);
        let step_bound = search::bound(algorithm, taps, conditions);
        Advice {
            algorithm,
            taps,
            step: self.best.step(),
            trace: taps as f64 * conditions.mean_square,
            step_bound,
            power_shares,
            descent_bound: step_bound * prediction.trace / prediction.largest_eigenvalue,
            expected_db: whole_db(self.best.error_share()),
            cancellable_db: depth_db(self.best.error_share()),
            settling_seconds: seconds(self.settling_frames(prediction)),
            wiener_db: whole_db(wiener_error),
            given_step_db: other_db(false),
            auto_step_db: other_db(true),
            auto_db: auto.background_db(),
            auto,
            from_seconds: seconds(self.stretch.start as f64),
            to_seconds: seconds((self.stretch.start + self.stretch.frames()) as f64),
            faults: self.two_pass.faults(),
        }
    }

    fn settling_frames(&self, prediction: &LearningModel) -> f64 {
        let (best, frames) = (&self.best, self.stretch.frames() as f64);
        let step = best.step() * plain_scale(best.settings.algorithm, prediction);
        let near = |end: f64| (SETTLED_FACTOR * end).min(end.powf(SETTLED_SHARE).max(end));
        let end = prediction.error(step, frames);
        // On a path that moves, LMS does better than any fixed filter, and only the real run can tell.
        if end > SETTLED_FACTOR * best.error_share() {
            let settled = near(best.error_share()) * best.curve[0];
            let pieces = best.curve.iter().take_while(|&&error| error > settled).count();
            return frames * pieces as f64 / best.curve.len() as f64;
        }
        let times = std::iter::successors(Some(1.0), |time| Some(time * 1.05));
        times
            .take_while(|&time| time < frames)
            .find(|&time| prediction.error(step, time) <= near(end))
            .unwrap_or(frames)
    }
}

fn searched_frames(format: StreamFormat) -> u64 {
    let affordable = SEARCHED_SAMPLES / (format.primaries * format.references.max(1)) as u64;
    (SHORTEST_SEARCH_SECONDS * u64::from(format.rate_hz)).clamp(affordable, 4 * affordable)
}

fn check(recording: &dyn Recording, mean_square: f64) -> Result<()> {
    if !recording.format().has_reference() {
        return Err(Error::Usage(
            "there is nothing to tune without a reference: give a second file or --reference-channel; \
                 `unhum process` removes mains hum without one, and needs no tuning"
                .into(),
        ));
    }
    if recording.frames() == 0 || !mean_square.is_normal() {
        return Err(Error::Audio(
            "the reference is silent, so no step can be advised; check the file or --reference-channel"
                .into(),
        ));
    }
    Ok(())
}

/// An error as a share of the noise, to a tenth of a decibel. With no noise, there is no depth.
fn depth_db(error_share: f64) -> f64 {
    if error_share.is_finite() { 0.0 - (10.0 * decibels(error_share)).round() / 10.0 } else { 0.0 }
}

/// The step of μ-LMS that a step of 1 amounts to.
fn plain_scale(algorithm: Algorithm, prediction: &LearningModel) -> f64 {
    if algorithm == Algorithm::Nlms { prediction.trace.recip() } else { 1.0 }
}
