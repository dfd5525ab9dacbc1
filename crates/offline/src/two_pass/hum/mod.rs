//! Mains hum: one wandering phase, and a complex gain for each harmonic.

mod attempt;
mod comb;
mod harmonic;
mod lock;
mod modulation;
mod search;

use std::f64::consts::TAU;

use unhum_core::mains::policy::{Series, Verdict, Witness, is_a_series};
use unhum_dsp::level::{energy, mean};

pub use self::comb::PhaseTrack;
use self::{attempt::HumAttempt, harmonic::Harmonic, lock::PhaseLock};
use super::{
    pieces::{PieceBounds, PieceFit, Piecewise, Splitter},
    smoother::best,
};

/// Fewer cycles than this cannot tell hum from a note.
const FEWEST_CYCLES: f64 = 16.0;

/// Hum is the reference's if its phase stays about this close. A delay or another clock moves it a little.
const SAME_GRID_RADIANS_A_SECOND: f64 = 0.02;

/// A mains phase that is already known, from the reference.
#[derive(Clone)]
pub struct ReferenceHum {
    pub phase: PhaseTrack,
    /// The frame of `phase` at which the signal to be fitted starts.
    pub offset: f64,
}

#[derive(Clone, Copy)]
pub struct HumFinder<'a> {
    pub rate_hz: f64,
    pub mains_hz: Option<f64>,
    pub guide: Option<&'a ReferenceHum>,
    /// Whether there is a reference that sounds, and so says what the noise is.
    pub has_reference: bool,
    /// Whether the gains may change over time.
    pub may_modulate: bool,
    /// Whether the signal may be cut into pieces.
    pub may_jump: bool,
}

impl HumFinder<'_> {
    /// The hum in `signal`, in as many pieces as it needs.
    pub fn find(&self, signal: &[f32]) -> Piecewise<PhaseTrack> {
        let fit = |bounds: &PieceBounds, parent: Option<&PhaseTrack>| {
            self.fit(
                &signal[bounds.frames.clone()],
                bounds,
                parent.is_some() || bounds.frames.len() == signal.len(),
            )
        };
        if !self.may_jump {
            return Piecewise::of(0..signal.len(), fit(&PieceBounds::whole(signal.len()), None));
        }
        Splitter { rate_hz: self.rate_hz, primary: signal, fit }.run()
    }

    /// Of several references with hum, the one whose phase holds the hum in `signal` stillest.
    pub fn best_guide<'g>(
        &self,
        signal: &[f32],
        guides: Vec<(usize, &'g ReferenceHum)>,
    ) -> Option<(usize, &'g ReferenceHum)> {
        let bounds = PieceBounds::whole(signal.len());
        let merit = |(_, guide): &(usize, &ReferenceHum)| {
            HumAttempt::new(self.guided(guide, &bounds), signal, &bounds, false)
                .map_or(0.0, |attempt| attempt.merit())
        };
        guides.get(if guides.len() > 1 { best(guides.iter().map(merit)) } else { 0 }).copied()
    }

    /// `expected` says that a little evidence of hum is enough: there is no choosing among many short spans.
    pub fn fit(&self, signal: &[f32], bounds: &PieceBounds, expected: bool) -> PieceFit<PhaseTrack> {
        let nothing = |change| PieceFit::nothing(signal.len(), change);
        if (bounds.trusted.len() as f64)
            < FEWEST_CYCLES * self.rate_hz / self.mains_hz.unwrap_or(50.0).min(60.0)
        {
            return nothing(None);
        }
        let guided =
            self.guide.and_then(|guide| HumAttempt::new(self.guided(guide, bounds), signal, bounds, true));
        let is_settled = guided
            .as_ref()
            .is_some_and(|attempt| attempt.lock.freedom == 0.0 && is_a_series(attempt.certain_orders()));
        let has_departed = guided.as_ref().is_some_and(|attempt| attempt.lock.freedom > 0.0);
        let unguided = || HumAttempt::new(self.unguided(signal)?, signal, bounds, true);
        let attempts = guided.into_iter().chain((!is_settled).then(unguided).flatten());
        let Some(mut attempt) =
            attempts.reduce(|guided, own| if own.merit() > guided.merit() + 2.0 { own } else { guided })
        else {
            return nothing(None);
        };
        let significances: Vec<f64> = attempt.harmonics.iter().map(Harmonic::significance).collect();
        let mut verdict = self.judge(&mut attempt, signal, bounds, expected);
        // A loop or a note may have drawn the phase away from hum that the reference shows.
        if let Some(guide) = self.guide.filter(|_| verdict != Verdict::Hum && has_departed)
            && let Some(mut held) = HumAttempt::new(self.guided(guide, bounds), signal, bounds, false)
            && self.judge(&mut held, signal, bounds, expected) == Verdict::Hum
        {
            held.spare_those_of(&significances);
            (attempt, verdict) = (held, Verdict::Hum);
        }
        if verdict != Verdict::Hum {
            (0..attempt.harmonics.len()).for_each(|index| attempt.silence(index));
            return PieceFit {
                spared_hz: verdict.doubted_hz(),
                ..nothing(attempt.likeliest_change(signal.len()))
            };
        }
        let change = attempt.likeliest_change(signal.len());
        let jump = modulation::jump(&attempt.harmonics, attempt.lock.knot_seconds)
            .map(|knot| 0..knot * attempt.lock.phase.hop);
        let (gains, modulation) = attempt.finish(self.may_modulate);
        PieceFit {
            noise: attempt.lock.phase.render(&gains, signal.len()),
            freedom: attempt.lock.freedom + modulation.freedom,
            model: Some(attempt.lock.phase),
            spared_hz: None,
            // Short pieces would fit a smooth movement no better, and the wanted signal far too well. Nor
            // would they show that a loop repeats.
            change: jump.or(change.filter(|_| !modulation.is_shared)).filter(|_| !attempt.spares_a_loop),
        }
    }

    /// Puts an attempt to the policy, and gives up the harmonics that it spares.
    fn judge(
        &self,
        attempt: &mut HumAttempt,
        signal: &[f32],
        bounds: &PieceBounds,
        expected: bool,
    ) -> Verdict {
        if attempt.certain_orders().next().is_none() {
            return Verdict::NotHum;
        }
        attempt.look_again(signal);
        let (mut lines, trusted) = (attempt.lines(), &signal[bounds.trusted.clone()]);
        let variance = |samples: &[f32]| energy(samples) / samples.len() as f64 - mean(samples).powi(2);
        let mut series = Series {
            lines: &lines,
            hertz: attempt.lock.phase.mean_frequency() * self.rate_hz,
            seconds: trusted.len() as f64 / self.rate_hz,
            was_always_there: trusted.len() == signal.len()
                && attempt.likeliest_change(signal.len()).is_none(),
            is_part_of_hum: expected && trusted.len() < signal.len(),
            signal_power: variance(trusted),
            quietest_power: trusted
                .chunks_exact(2 * attempt.lock.phase.hop)
                .map(variance)
                .fold(f64::MAX, f64::min),
            witness: Witness::unless_shared(self.mains_hz.is_some(), self.has_reference),
        };
        let keeps_its_phase = attempt.lock.phase.is_guided
            && attempt.lock.departure() < SAME_GRID_RADIANS_A_SECOND * signal.len() as f64 / self.rate_hz;
        if expected && keeps_its_phase && is_a_series(series.certain().map(|(order, _)| order)) {
            series.witness = Witness::Shares;
        }
        let (verdict, witness, hertz) = (series.verdict(), series.witness, series.hertz);
        if witness == Witness::Shares {
            lines.iter_mut().for_each(|line| line.hold_against_the_grid(hertz));
        }
        attempt.spare(&lines);
        verdict
    }

    fn guided(&self, guide: &ReferenceHum, bounds: &PieceBounds) -> PhaseLock {
        let (hertz, offset) =
            (guide.phase.mean_frequency() * self.rate_hz, guide.offset + bounds.frames.start as f64);
        let phase = PhaseTrack::new(self.rate_hz, hertz, bounds.frames.len(), |frame| {
            guide.phase.angle_at(offset + frame)
        });
        PhaseLock {
            base: phase.angles.clone(),
            knot_seconds: phase.hop as f64 / self.rate_hz,
            phase: PhaseTrack { is_guided: true, ..phase },
            freedom: 0.0,
        }
    }

    fn unguided(&self, signal: &[f32]) -> Option<PhaseLock> {
        let track = search::track(self.rate_hz, signal, self.mains_hz)?;
        let hertz = track.hertz.iter().sum::<f64>() / track.hertz.len() as f64;
        let (mut angle, mut last_frame) = (0.0, 0.0);
        let phase = PhaseTrack::new(self.rate_hz, hertz, signal.len(), |frame| {
            angle += TAU * track.hertz_at((last_frame + frame) / 2.0) * (frame - last_frame) / self.rate_hz;
            last_frame = frame;
            angle
        });
        let base =
            PhaseTrack::new(self.rate_hz, hertz, signal.len(), |frame| TAU * phase.mean_frequency() * frame)
                .angles;
        Some(PhaseLock { base, knot_seconds: phase.hop as f64 / self.rate_hz, phase, freedom: 0.0 })
    }
}
