//! Following the mains phase closely, from all the harmonics together.

use num_complex::Complex64;
use rayon::prelude::*;

use super::{
    comb::PhaseTrack,
    harmonic::{Coverage, Harmonic},
};
use crate::two_pass::{
    smoother::{Observations, best, roughnesses},
    spectra::Spectra,
};

/// How fast the angular frequency may wander, in rad²/s³: from far steadier than a grid to a small generator.
const WANDER: (f64, f64) = (1e-9, 10.0);
/// The logarithm of the odds against a phase that departs from the one it started from.
const DEPARTURE_COST: f64 = 12.0;
/// A harmonic less significant than this would only pull the phase towards its own noise.
const FAINTEST: f64 = 8.0;

/// A mains phase, as a smooth departure from a base.
pub struct PhaseLock {
    pub base: Vec<f64>,
    pub phase: PhaseTrack,
    pub knot_seconds: f64,
    /// How many free numbers the departure amounts to.
    pub freedom: f64,
}

impl PhaseLock {
    /// The standard deviation of the phase around its base, in radians.
    pub fn departure(&self) -> f64 {
        let departures = || self.phase.angles.iter().zip(&self.base).map(|(angle, base)| angle - base);
        let mean = departures().sum::<f64>() / self.base.len() as f64;
        (departures().map(|departure| (departure - mean).powi(2)).sum::<f64>() / self.base.len() as f64)
            .sqrt()
    }

    /// An error of the phase is multiplied by a harmonic's order. So the low ones are heard first, and each round
    /// leaves the phase good enough for twice as many.
    pub fn acquire(&mut self, amplitudes: &Spectra, coverage: &Coverage) {
        let mut harmonics = Vec::new();
        for orders in [2, 4, 8, 16, 32, 64, 128].map(|orders| amplitudes.frames().min(orders)) {
            let heard = harmonics.len();
            harmonics.resize(orders, Harmonic::new(amplitudes.bins));
            for _ in 0..6 {
                if self.follow(amplitudes, &mut harmonics, coverage) * (orders as f64) < 0.1 {
                    break;
                }
            }
            let any_new = harmonics[heard..].iter().any(|harmonic| harmonic.significance() > FAINTEST);
            if orders == amplitudes.frames() || orders >= 16 && !any_new {
                break;
            }
        }
    }

    /// Refits the steady gains and then the phase. Returns the root mean square of its change.
    pub fn follow(&mut self, amplitudes: &Spectra, harmonics: &mut [Harmonic], coverage: &Coverage) -> f64 {
        let phasors = self.phase.phasors(harmonics.len());
        harmonics.par_iter_mut().enumerate().with_min_len(16).for_each(|(row, harmonic)| {
            harmonic.see(amplitudes.row(row), phasors.row(row));
            harmonic.fit_steady(coverage);
            harmonic.fit_steady(coverage);
        });
        self.steer(harmonics)
    }

    /// Moves the phase by what the harmonics' residuals agree on. Returns the root mean square of its change.
    pub fn steer(&mut self, harmonics: &[Harmonic]) -> f64 {
        let knots = self.base.len();
        let (mut pulls, mut information) = (vec![0.0; knots], vec![0.0; knots]);
        for (order, harmonic) in (1u16..).map(f32::from).zip(harmonics) {
            let belief = (1.0 - FAINTEST / harmonic.significance()).max(0.0) as f32;
            let cells = harmonic.gains.iter().zip(&harmonic.residual).zip(&harmonic.information);
            for ((pull, total), ((gain, error), weight)) in pulls.iter_mut().zip(&mut information).zip(cells)
            {
                *pull += 2.0 * belief * order * weight * (error * gain.conj()).im;
                *total += 2.0 * belief * order * order * weight * gain.norm_sqr();
            }
        }
        let departure = |knot: usize| {
            self.phase.angles[knot] - self.base[knot] + f64::from(pulls[knot] / (information[knot] + 1e-20))
        };
        let values = (0..knots).map(|knot| Complex64::from(departure(knot))).collect();
        if information.iter().all(|&total| total == 0.0) {
            return 0.0;
        }
        let mut observations =
            Observations { values, information, level_variance: 100.0, slope_variance: 0.0 };
        let choices = roughnesses(WANDER.0, WANDER.1).map(|wander| wander * self.knot_seconds.powi(3));
        let level = observations.evidence(&choices);
        // Clocks that differ give a departure that is a straight line.
        let slope_variance = self.knot_seconds.powi(2);
        observations.slope_variance = slope_variance;
        let choice = best(observations.evidence(&choices));
        let stays = level[best(level)] < DEPARTURE_COST;
        observations.slope_variance = if stays { 0.0 } else { slope_variance };
        let roughness = if stays { 0.0 } else { choices[choice] };
        self.freedom = if stays { 0.0 } else { observations.freedom(roughness) };
        let mut change = 0.0;
        for ((angle, base), departure) in
            self.phase.angles.iter_mut().zip(&self.base).zip(observations.curve(roughness))
        {
            change += (base + departure.re - *angle).powi(2);
            *angle = base + departure.re;
        }
        (change / knots as f64).sqrt()
    }
}
