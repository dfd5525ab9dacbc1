//! One estimate of a primary's noise, and the fits that are made again once it has shown up an accident.

use std::ops::Range;

use unhum_dsp::level::energy;

use super::{
    comparison::{Comparison, PatchPowers},
    fader::Fader,
    guard, mutes,
    mutes::{Lulls, silence},
    stopped,
};
use crate::two_pass::{pieces::likelihood, spectra::difference};

/// A gain is worth a new fit if it is wrong by this factor for this long in all.
const SPOILING_FACTOR: f32 = 1.4;
const SPOILING_SECONDS: f64 = 0.1;
/// Hiding the idle times is worth a second fit if it raises the merit by this much for each frame.
const IDLE_MARGIN: f64 = 0.01;
/// A gate opens for the wanted sound. What is more than this share of all that it lets through is no noise, unless
/// a reference says so.
const MOST_GATED_SHARE: f64 = 0.5;

/// What a fit made of a primary.
pub struct NoiseFit<Details> {
    /// As if the primary's gain were one throughout.
    pub noise: Vec<f32>,
    pub freedom: f64,
    /// Whether the reference has this noise too.
    pub is_vouched: bool,
    /// Whether it needed no cuts.
    pub is_whole: bool,
    pub found: Details,
}

/// A signal to be fitted.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub signal: &'a [f32],
    /// Times that hold no noise. Only the wanted signal's leak is learnt from them.
    pub idle: &'a [Range<usize>],
    /// Whether the noise is to be taken as never changing.
    pub is_steady: bool,
}

impl<'a> Subject<'a> {
    pub fn whole(signal: &'a [f32]) -> Self {
        Self { signal, idle: &[], is_steady: false }
    }
}

pub type Fitter<'a, Details> = dyn FnMut(Subject) -> NoiseFit<Details> + 'a;

pub struct Hypothesis<'a, Details> {
    rate_hz: f64,
    primary: &'a [f32],
    pub fit: NoiseFit<Details>,
    fader: Fader,
    /// The times at which the noise has stopped.
    idle: Vec<Range<usize>>,
    /// The fit's noise times the fader's gain.
    noise: Vec<f32>,
    /// That of `noise`, unless it is zero.
    comparison: Option<Comparison>,
}

impl<'a, Details> Hypothesis<'a, Details> {
    pub fn new(rate_hz: f64, primary: &'a [f32], fit: NoiseFit<Details>) -> Self {
        let mut noise = fit.noise.clone();
        silence(&mut noise, &mutes::silences(rate_hz, primary));
        let compare = |noise: &[f32]| {
            noise.iter().any(|&sample| sample != 0.0).then(|| Comparison::new(rate_hz, primary, noise))
        };
        let mut comparison = compare(&noise);
        let (mut fader, mut idle) = (Fader::default(), Vec::new());
        if let Some(first) = comparison.take() {
            // A gain must not be fitted to what is only the wanted signal's leak.
            idle = stopped::idle_times(rate_hz, &first, primary.len());
            silence(&mut noise, &idle);
            comparison = if idle.is_empty() { Some(first) } else { compare(&noise) };
        }
        if let Some(first) = comparison.take() {
            fader = Fader::find(rate_hz, primary, &noise, &first);
            fader.apply(&mut noise);
            comparison = if fader.runs.is_empty() { Some(first) } else { compare(&noise) };
        }
        Self { rate_hz, primary, fit, fader, idle, noise, comparison }
    }

    fn merit(&self) -> f64 {
        likelihood(self.rate_hz, self.primary, &difference(self.primary, &self.noise))
            - 2.0 * (self.fit.freedom + self.fader.freedom())
    }

    /// Takes another fit if it is better, and tells whether it was.
    pub fn consider(&mut self, fit: NoiseFit<Details>) -> bool {
        self.prefer(Self::new(self.rate_hz, self.primary, fit), 0.0)
    }

    fn prefer(&mut self, other: Self, margin: f64) -> bool {
        let is_better = other.comparison.is_some() && other.merit() > self.merit() + margin;
        if is_better {
            *self = other;
        }
        is_better
    }

    /// The hypothesis of a primary that plainly has mutes, which spares the slow and useless fit of it as it is.
    pub fn of_muted(
        rate_hz: f64,
        primary: &'a [f32],
        lulls: &Lulls,
        fit: &mut Fitter<Details>,
    ) -> Option<Self> {
        let mut hypothesis = Self::steady(rate_hz, primary, &lulls.times, fit)?;
        let noise = &hypothesis.fit.noise;
        if hypothesis.is_shallow() || lulls.hold(primary, noise) || lulls.are_shared(primary, noise) {
            return None;
        }
        hypothesis.fit_in_full(fit);
        Some(hypothesis)
    }

    /// Fits again with the primary's gain undone, if it seems to have one.
    pub fn undo_fader(&mut self, lulls: &Lulls, fit: &mut Fitter<Details>) {
        let is_sound = self.fit.is_whole && self.fader.runs.is_empty() && !self.is_shallow();
        let is_muted = !is_sound && !lulls.hold(self.primary, &self.fit.noise);
        let is_faded = !self.fit.is_whole || self.is_faded();
        let hides_lulls = is_muted || is_faded && !lulls.times.is_empty();
        // Where the noise has stopped, a leak that rings on in the pauses pulls the path towards zero as a mute does.
        let hides_idle = !self.idle.is_empty() || is_faded && !is_muted;
        let choices = [(hides_idle, self.idle.clone()), (hides_lulls, lulls.times.clone())];
        let (rate_hz, primary) = (self.rate_hz, self.primary);
        let margin = if self.idle.is_empty() { 0.0 } else { IDLE_MARGIN * primary.len() as f64 };
        let chosen = choices.iter().filter(|(is_chosen, _)| *is_chosen);
        let hypotheses = chosen.filter_map(|(_, hidden)| Self::steady(rate_hz, primary, hidden, fit));
        if hypotheses.fold(false, |is_better, steady| is_better | self.prefer(steady, margin)) {
            self.fit_in_full(fit);
        }
    }

    fn fit_in_full(&mut self, fit: &mut Fitter<Details>) {
        self.consider(fit(Subject { signal: &self.undone(), idle: &self.idle, is_steady: false }));
    }

    /// The primary as it would be without its gain.
    pub fn undone(&self) -> Vec<f32> {
        self.fader.undone(self.primary)
    }

    /// A fit with some times hidden from it, and with no cuts or modulation, which would take up part of the gain.
    fn steady(
        rate_hz: f64,
        primary: &'a [f32],
        hidden: &[Range<usize>],
        fit: &mut Fitter<Details>,
    ) -> Option<Self> {
        let mut shown = primary.to_vec();
        silence(&mut shown, hidden);
        let steady = fit(Subject { is_steady: true, ..Subject::whole(&shown) });
        let is_noise = steady.is_vouched
            || energy(&mutes::remainder(&shown, &steady.noise)) > (1.0 - MOST_GATED_SHARE) * energy(&shown);
        if !hidden.is_empty() && !is_noise {
            return None;
        }
        let mut steady = Self::new(rate_hz, primary, steady);
        // A fit rests on the quietest times, which may be those of a dip.
        let usual_gain = steady.fader.usual_gain(primary.len());
        if usual_gain > SPOILING_FACTOR {
            steady.fit.noise.iter_mut().for_each(|sample| *sample *= usual_gain);
            steady = Self::new(rate_hz, primary, steady.fit);
        }
        Some(steady)
    }

    /// Whether the noise cancels little: few of the patches in which it is predicted, or those of only a few frames.
    pub fn is_shallow(&self) -> bool {
        let Some(Comparison { patches, .. }) = &self.comparison else { return true };
        let predicted = patches.cells.iter().filter(|patch| patch.noise > 0.1 * patch.residual).count();
        let cancelled = patches.cells.iter().filter(|patch| patch.cancels()).count();
        let helped =
            patches.cells.chunks(patches.bins).filter(|row| row.iter().any(PatchPowers::cancels)).count();
        2 * cancelled < predicted || 4 * helped < patches.frames()
    }

    fn is_faded(&self) -> bool {
        let is_far = |gain: &f32| !(1.0 / SPOILING_FACTOR..SPOILING_FACTOR).contains(gain);
        let frames: usize =
            self.fader.runs.iter().filter(|(_, gain)| is_far(gain)).map(|(frames, _)| frames.len()).sum();
        frames as f64 > SPOILING_SECONDS * self.rate_hz
    }

    /// The noise to subtract.
    pub fn finish(mut self) -> (Vec<f32>, Details) {
        if let Some(comparison) = &self.comparison {
            guard::restrain(self.rate_hz, self.primary, &mut self.noise, comparison);
            silence(&mut self.noise, &mutes::silences(self.rate_hz, self.primary));
        }
        (self.noise, self.fit.found)
    }
}
