//! Mains hum: one wandering phase, and a complex gain for each harmonic.

mod comb;
mod harmonic;
mod lock;
mod search;
mod sway;

use std::f64::consts::TAU;

use rayon::prelude::*;

pub use self::comb::Phase;
use self::{
    harmonic::{Coverage, Harmonic},
    lock::Lock,
    sway::Swaying,
};
use super::{
    pieces::{CELLS, Cutter, Leftovers, Patchwork, Piece, Span},
    spectra::{Spectra, difference},
};
use crate::dsp::{
    fft::Complex32,
    level::{decibels, energy, mean},
};

/// Fewer cycles than this cannot tell hum from a note.
const FEWEST_CYCLES: f64 = 16.0;
/// A harmonic this significant is certainly a steady tone.
const CERTAIN: f64 = 40.0;
/// Among certain harmonics, one this significant is probably there too.
const PROBABLE: f64 = 5.0;
const FINAL_ROUNDS: usize = 3;

/// Hum is the reference's if its phase stays about this close. A delay or another clock moves it a little.
const SAME_GRID_RADIANS_A_SECOND: f64 = 0.02;
/// Hum that the reference lacks must be this loud beside the primary: as many harmonics, and as a tone or two.
const UNVOUCHED_BUZZ_DB: f64 = -40.0;
const UNVOUCHED_TONE_DB: f64 = -18.0;

/// A mains phase that is already known, from the reference.
#[derive(Clone)]
pub struct Guide {
    pub phase: Phase,
    /// The frame of `phase` at which the signal to be fitted starts.
    pub offset: f64,
}

#[derive(Clone, Copy)]
pub struct Finder<'a> {
    pub rate_hz: f64,
    pub mains_hz: Option<f64>,
    pub guide: Option<&'a Guide>,
    /// Whether there is a reference that sounds, and so says what the noise is.
    pub has_reference: bool,
    /// Whether the gains may change over time.
    pub may_sway: bool,
}

impl Finder<'_> {
    /// The hum in `signal`, in as many pieces as it needs.
    pub fn find(&self, signal: &[f32]) -> Patchwork<Phase> {
        let fit = |span: &Span, parent: Option<&Phase>| {
            self.fit(
                &signal[span.frames.clone()],
                span,
                parent.is_some() || span.frames.len() == signal.len(),
            )
        };
        Cutter { rate_hz: self.rate_hz, primary: signal, fit }.run()
    }

    /// `expected` says that a little evidence of hum is enough: there is no choosing among many short spans.
    pub fn fit(&self, signal: &[f32], span: &Span, expected: bool) -> Piece<Phase> {
        let nothing = |suspect| Piece::nothing(signal.len(), suspect);
        if (span.trusted.len() as f64)
            < FEWEST_CYCLES * self.rate_hz / self.mains_hz.unwrap_or(50.0).min(60.0)
        {
            return nothing(None);
        }
        let guided = self.guide.and_then(|guide| Attempt::new(self.guided(guide, span), signal, span));
        let is_settled =
            guided.as_ref().is_some_and(|attempt| attempt.lock.freedom == 0.0 && attempt.is_hum(false));
        let unguided = || Attempt::new(self.unguided(signal)?, signal, span);
        let attempts = guided.into_iter().chain((!is_settled).then(unguided).flatten());
        let Some(mut attempt) =
            attempts.reduce(|guided, own| if own.merit() > guided.merit() + 2.0 { own } else { guided })
        else {
            return nothing(None);
        };
        if !attempt.is_hum(expected) || self.is_denied(&attempt, signal, expected) {
            attempt.harmonics.iter_mut().for_each(|harmonic| harmonic.silence(&attempt.coverage));
            return nothing(attempt.leftovers().suspect(signal.len()));
        }
        attempt.look_again(signal);
        let suspect = attempt.leftovers().suspect(signal.len());
        let jumps = suspect.is_some() && sway::jumps(&attempt.harmonics, attempt.lock.knot_seconds);
        let (gains, swaying) = attempt.finish(self.may_sway);
        Piece {
            noise: attempt.lock.phase.render(&gains, signal.len()),
            freedom: attempt.lock.freedom + swaying.freedom,
            model: Some(attempt.lock.phase),
            // Short pieces would fit a smooth movement no better, and the wanted signal far too well.
            suspect: suspect.filter(|_| jumps || !swaying.is_shared),
        }
    }

    /// A faint tone that the reference knows nothing of is taken for part of the wanted signal.
    fn is_denied(&self, attempt: &Attempt, signal: &[f32], expected: bool) -> bool {
        let is_vouched = expected
            && attempt.lock.is_guided
            && attempt.lock.departure() < SAME_GRID_RADIANS_A_SECOND * signal.len() as f64 / self.rate_hz;
        let power: f64 = attempt.harmonics.iter().map(|harmonic| harmonic.power() / 2.0).sum();
        let level_db = decibels(power / (energy(signal) / signal.len() as f64 - mean(signal).powi(2)));
        let faintest_db = if attempt.is_rich() { UNVOUCHED_BUZZ_DB } else { UNVOUCHED_TONE_DB };
        self.has_reference && self.mains_hz.is_none() && !is_vouched && level_db < faintest_db
    }

    fn guided(&self, guide: &Guide, span: &Span) -> Lock {
        let (hertz, offset) =
            (guide.phase.mean_frequency() * self.rate_hz, guide.offset + span.frames.start as f64);
        let phase =
            Phase::new(self.rate_hz, hertz, span.frames.len(), |frame| guide.phase.angle_at(offset + frame));
        Lock {
            base: phase.angles.clone(),
            knot_seconds: phase.hop as f64 / self.rate_hz,
            phase,
            freedom: 0.0,
            is_guided: true,
        }
    }

    fn unguided(&self, signal: &[f32]) -> Option<Lock> {
        let track = search::track(self.rate_hz, signal, self.mains_hz)?;
        let hertz = track.hertz.iter().sum::<f64>() / track.hertz.len() as f64;
        let (mut angle, mut last_frame) = (0.0, 0.0);
        let phase = Phase::new(self.rate_hz, hertz, signal.len(), |frame| {
            angle += TAU * track.hertz_at((last_frame + frame) / 2.0) * (frame - last_frame) / self.rate_hz;
            last_frame = frame;
            angle
        });
        let base =
            Phase::new(self.rate_hz, hertz, signal.len(), |frame| TAU * phase.mean_frequency() * frame)
                .angles;
        Some(Lock {
            base,
            knot_seconds: phase.hop as f64 / self.rate_hz,
            phase,
            freedom: 0.0,
            is_guided: false,
        })
    }
}

/// A phase, and the harmonics as they look under it.
struct Attempt {
    lock: Lock,
    coverage: Coverage,
    harmonics: Vec<Harmonic>,
}

impl Attempt {
    fn new(mut lock: Lock, signal: &[f32], span: &Span) -> Option<Self> {
        let orders = Some(lock.phase.orders()).filter(|&orders| orders > 0)?;
        let coverage = Coverage::new(&lock.phase.usable(signal, &span.trusted));
        let amplitudes = lock.phase.observe(signal, orders);
        lock.acquire(&amplitudes, &coverage);
        let harmonics = vec![Harmonic::new(amplitudes.bins); orders];
        let mut attempt = Self { lock, coverage, harmonics };
        attempt.fit_steady(&amplitudes, 3);
        // Past the last certain harmonic, a few more may yet show themselves.
        let last = attempt.certain_orders().last().unwrap_or(0);
        attempt.harmonics.truncate(last + last / 4 + 8);
        Some(attempt)
    }

    fn fit_steady(&mut self, amplitudes: &Spectra, rounds: usize) {
        let phasors = self.lock.phase.phasors(self.harmonics.len());
        self.harmonics.par_iter_mut().enumerate().with_min_len(8).for_each(|(row, harmonic)| {
            harmonic.see(amplitudes.row(row), phasors.row(row));
            (0..rounds).for_each(|_| harmonic.fit_steady(&self.coverage));
        });
    }

    fn certain_orders(&self) -> impl Iterator<Item = usize> {
        (1..)
            .zip(&self.harmonics)
            .filter(|(_, harmonic)| harmonic.significance() > CERTAIN)
            .map(|(order, _)| order)
    }

    /// A note can lie on some harmonics by chance, but no note in tune lies on the fundamental or on most of them.
    fn is_hum(&self, expected: bool) -> bool {
        let orders: Vec<usize> = self.certain_orders().collect();
        let Some(&lowest) = orders.first() else { return false };
        let is_comb =
            orders.len() >= 3 && (3..=lowest).all(|factor| orders.iter().any(|order| order % factor != 0));
        lowest == 1 || self.is_rich() || expected && (lowest == 2 || is_comb)
    }

    fn is_rich(&self) -> bool {
        self.certain_orders().take_while(|&order| order <= 16).count() >= 5
    }

    /// Grows with the number of harmonics that the phase holds still, and with how still.
    fn merit(&self) -> f64 {
        self.harmonics.iter().map(|harmonic| (harmonic.significance() / CERTAIN).max(1.0).ln()).sum()
    }

    /// Observes what the hum found so far leaves, in which the harmonics no longer leak into each other.
    fn look_again(&mut self, signal: &[f32]) {
        let (phase, orders) = (&self.lock.phase, self.harmonics.len());
        let cells = self.harmonics.iter().flat_map(|harmonic| &harmonic.gains).copied().collect();
        let gains = Spectra { bins: phase.angles.len(), cells };
        let mut amplitudes = phase.observe(&difference(signal, &phase.render(&gains, signal.len())), orders);
        for ((amplitude, gain), phasor) in
            amplitudes.cells.iter_mut().zip(gains.cells).zip(phase.phasors(orders).cells)
        {
            *amplitude += gain * phasor;
        }
        if self.lock.freedom > 0.0 {
            for _ in 0..3 {
                self.lock.follow(&amplitudes, &mut self.harmonics, &self.coverage);
            }
        }
        self.fit_steady(&amplitudes, 1);
        self.harmonics.par_iter_mut().with_min_len(8).for_each(|harmonic| {
            harmonic.choose_view(&self.coverage);
            (0..FINAL_ROUNDS).for_each(|_| harmonic.fit_steady(&self.coverage));
        });
    }

    fn leftovers(&self) -> Leftovers {
        let mut leftovers = Leftovers::new(self.harmonics.len(), self.coverage.observations());
        for (row, harmonic) in self.harmonics.iter().enumerate() {
            for (knot, (error, information)) in
                harmonic.residual.iter().zip(&harmonic.information).enumerate()
            {
                let cell = knot * CELLS / harmonic.residual.len();
                leftovers.cross.row_mut(cell)[row] += error * information;
                leftovers.information.row_mut(cell)[row] += information;
            }
            // All that are there count alike, as a change in one alone is a note. With none, the low ones count.
            leftovers.importance[row] =
                f32::from(harmonic.significance() > CERTAIN) + 1e-6 / (row + 1) as f32;
        }
        leftovers
    }

    /// The gains to subtract.
    fn finish(&mut self, may_sway: bool) -> (Spectra, Swaying) {
        let knots = self.lock.base.len();
        let is_there = |harmonic: &Harmonic| harmonic.significance() > PROBABLE;
        let rows: Vec<usize> =
            (0..self.harmonics.len()).filter(|&row| is_there(&self.harmonics[row])).collect();
        let present = self.harmonics.iter_mut().filter(|harmonic| is_there(harmonic)).collect();
        let swaying = if may_sway {
            sway::fit(present, &self.coverage, self.lock.knot_seconds)
        } else {
            Swaying { freedom: 2.0 * rows.len() as f64, is_shared: false }
        };
        let mut gains = Spectra::new(rows.last().map_or(0, |last| last + 1), knots);
        for row in rows {
            let harmonic = &self.harmonics[row];
            let belief = (1.0 - 2.0 / harmonic.significance()).max(0.0) as f32;
            gains
                .row_mut(row)
                .iter_mut()
                .zip(&harmonic.gains)
                .for_each(|(gain, own): (&mut Complex32, _)| *gain = own * belief);
        }
        (gains, swaying)
    }
}
