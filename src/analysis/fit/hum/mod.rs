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
};
use super::{
    pieces::{CELLS, Cutter, Leftovers, Patchwork, Piece, Span},
    spectra::{Spectra, difference},
};
use crate::dsp::fft::Complex32;

/// Fewer cycles than this cannot tell hum from a note.
const FEWEST_CYCLES: f64 = 16.0;
/// A harmonic this significant is certainly a steady tone.
const CERTAIN: f64 = 40.0;
/// Among certain harmonics, one this significant is probably there too.
const PROBABLE: f64 = 5.0;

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
        let nothing = |suspect| Piece { model: None, noise: vec![0.0; signal.len()], freedom: 0.0, suspect };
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
        if !attempt.is_hum(expected) {
            attempt.harmonics.iter_mut().for_each(|harmonic| harmonic.silence(&attempt.coverage));
            return nothing(attempt.leftovers().suspect(signal.len()));
        }
        attempt.look_again(signal);
        let suspect = attempt.leftovers().suspect(signal.len());
        let (gains, freedom) = attempt.finish(self.may_sway);
        let noise = attempt.lock.phase.render(&gains, signal.len());
        Piece { model: Some(attempt.lock.phase), noise, freedom, suspect }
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
        Some(Lock { base, knot_seconds: phase.hop as f64 / self.rate_hz, phase, freedom: 0.0 })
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
        let low: Vec<usize> = self.certain_orders().take_while(|&order| order <= 16).collect();
        let is_comb = |fewest: usize| {
            let orders: Vec<usize> = self.certain_orders().collect();
            orders.len() >= fewest
                && (3..=orders[0]).all(|factor| orders.iter().any(|order| order % factor != 0))
        };
        low.first() == Some(&1) || low.len() >= 5 || expected && (low.first() == Some(&2) || is_comb(3))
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
            (0..3).for_each(|_| harmonic.fit_steady(&self.coverage));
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
            leftovers.importance[row] = harmonic.power() as f32 + 1e-20 / (row + 1) as f32;
        }
        leftovers
    }

    /// The gains to subtract, and how many free numbers they amount to.
    fn finish(&mut self, may_sway: bool) -> (Spectra, f64) {
        let knots = self.lock.base.len();
        let is_there = |harmonic: &Harmonic| harmonic.significance() > PROBABLE;
        let rows: Vec<usize> =
            (0..self.harmonics.len()).filter(|&row| is_there(&self.harmonics[row])).collect();
        let mut present: Vec<&mut Harmonic> =
            self.harmonics.iter_mut().filter(|harmonic| is_there(harmonic)).collect();
        let freedoms = if may_sway {
            sway::fit(&mut present, &self.coverage, self.lock.knot_seconds)
        } else {
            vec![1.0; rows.len()]
        };
        let mut gains = Spectra::new(rows.last().map_or(0, |last| last + 1), knots);
        for (&row, harmonic) in rows.iter().zip(present) {
            let belief = (1.0 - 2.0 / harmonic.significance()).max(0.0) as f32;
            gains
                .row_mut(row)
                .iter_mut()
                .zip(&harmonic.gains)
                .for_each(|(gain, own): (&mut Complex32, _)| *gain = own * belief);
        }
        (gains, self.lock.freedom + 2.0 * freedoms.iter().sum::<f64>())
    }
}
