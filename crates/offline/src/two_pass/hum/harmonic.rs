//! One harmonic's gain over time, fitted mostly where the wanted signal leaves it alone.

use std::{
    ops::{AddAssign, Mul},
    sync::LazyLock,
};

use unhum_dsp::fft::{Complex32, hann};

use super::comb::WINDOW_KNOTS;
use crate::two_pass::{smoother::best, spectra::vectorised};

/// A longer window must tell this many times more to be taken, as it is also slower to follow a change.
const LONGER_WINDOW_ADVANTAGE: f64 = 2.5;
/// No harmonic is trusted to be steadier than this share of its power.
const STEADIEST: f32 = 1e-9;

/// A way of looking at the residual. A short window sees between syllables, a long one past a held note nearby.
struct Resolution {
    taper: Vec<f32>,
    /// Averages the residual's power over a few independent values.
    power_taper: Vec<f32>,
    /// The share of an independent value that one knot amounts to.
    independence: f32,
}

/// The first window judges whether there is hum, and averages the power for longer so that chance does not pass for it.
static RESOLUTIONS: LazyLock<[Resolution; 4]> = LazyLock::new(|| {
    let taper = |knots: usize| hann(knots)[1..].iter().map(|tap| 2.0 * tap / knots as f32).collect();
    [(2, 8), (2, 6), (6, 10), (16, 28)].map(|(knots, power_knots)| {
        let length = (WINDOW_KNOTS as f32).hypot(knots as f32 - 2.0);
        Resolution { taper: taper(knots), power_taper: taper(power_knots), independence: 1.5 / length }
    })
});

/// Convolves with a centred kernel. Past the ends lie zeros.
fn blurred<T: Copy + Default + AddAssign + Mul<f32, Output = T>>(values: &[T], kernel: &[f32]) -> Vec<T> {
    let mut padded = vec![T::default(); values.len() + kernel.len()];
    padded[kernel.len() / 2..][..values.len()].copy_from_slice(values);
    let mut sums = vec![T::default(); values.len()];
    vectorised!(for (shift, &tap) in kernel.iter().enumerate() {
        sums.iter_mut().zip(&padded[shift..]).for_each(|(sum, &value)| *sum += value * tap);
    });
    sums
}

/// Which knots each window can use, worked out once for all harmonics.
pub struct Coverage {
    usable: Vec<f32>,
    /// For each window: one where all of its taper is usable, and that times the usable share of its power taper.
    resolutions: Vec<(Vec<f32>, Vec<f32>)>,
}

impl Coverage {
    pub fn new(usable: &[bool]) -> Self {
        let usable: Vec<f32> = usable.iter().map(|&usable| f32::from(usable)).collect();
        let at_resolution = |resolution: &Resolution| {
            let whole: Vec<f32> =
                blurred(&usable, &resolution.taper).iter().map(|&share| f32::from(share > 0.999)).collect();
            let shares =
                blurred(&whole, &resolution.power_taper).iter().zip(&whole).map(|(a, b)| a * b).collect();
            (whole, shares)
        };
        Self { resolutions: RESOLUTIONS.iter().map(at_resolution).collect(), usable }
    }

    /// What was observed of a harmonic, with zero at the knots that are of no use.
    pub fn heard(&self, harmonic: &Harmonic) -> Vec<Complex32> {
        harmonic.seen.iter().zip(&self.usable).map(|(seen, usable)| seen * usable).collect()
    }

    /// How many independent values the knots amount to.
    pub fn observations(&self) -> f32 {
        self.usable.iter().sum::<f32>() * RESOLUTIONS[0].independence
    }
}

#[derive(Clone)]
pub struct Harmonic {
    /// What was observed at each knot, with the mains phase turned out of it.
    pub seen: Vec<Complex32>,
    pub gains: Vec<Complex32>,
    /// `seen` less `gains`, through the window.
    pub residual: Vec<Complex32>,
    /// The inverse of the variance that each knot's residual counts with.
    pub information: Vec<f32>,
    resolution: usize,
}

impl Harmonic {
    pub fn new(knots: usize) -> Self {
        let zeros = vec![Complex32::ZERO; knots];
        Self {
            seen: zeros.clone(),
            gains: zeros.clone(),
            residual: zeros,
            information: vec![0.0; knots],
            resolution: 0,
        }
    }

    pub fn see(&mut self, amplitudes: &[Complex32], phasors: &[Complex32]) {
        let factors = amplitudes.iter().zip(phasors);
        vectorised!(self.seen.iter_mut().zip(factors).for_each(|(seen, (a, b))| *seen = a * b.conj()));
    }

    /// Brings `residual` and `information` up to date.
    pub fn weigh(&mut self, coverage: &Coverage) {
        let (resolution, (whole, shares)) =
            (&RESOLUTIONS[self.resolution], &coverage.resolutions[self.resolution]);
        let errors = self.seen.iter().zip(&self.gains).zip(&coverage.usable);
        self.residual = blurred(
            &errors.map(|((seen, gain), usable)| (seen - gain) * usable).collect::<Vec<_>>(),
            &resolution.taper,
        );
        let powers: Vec<f32> =
            self.residual.iter().zip(whole).map(|(error, whole)| error.norm_sqr() * whole).collect();
        let floor = STEADIEST * self.gains[self.gains.len() / 2].norm_sqr() + 1e-20;
        self.information = blurred(&powers, &resolution.power_taper);
        vectorised!(for (cell, share) in self.information.iter_mut().zip(shares) {
            *cell = resolution.independence * share / (*cell + floor);
        });
    }

    /// Takes the window that tells most.
    pub fn choose_resolution(&mut self, coverage: &Coverage) {
        let worth = [1, 2, 3].map(|resolution| {
            self.resolution = resolution;
            self.weigh(coverage);
            self.total_information() / LONGER_WINDOW_ADVANTAGE.powi(resolution as i32)
        });
        self.resolution = 1 + best(worth);
        self.weigh(coverage);
    }

    /// Takes the longest window, and trusts all of its knots alike.
    pub fn forget_weights(&mut self, coverage: &Coverage) {
        self.resolution = RESOLUTIONS.len() - 1;
        self.weigh(coverage);
        let mean = (self.total_information() / self.information.len() as f64) as f32;
        self.information.iter_mut().filter(|cell| **cell > 0.0).for_each(|cell| *cell = mean);
    }

    /// How small the residual is in all the windows together, as a logarithm. The best window is taken.
    pub fn likelihood(&mut self, coverage: &Coverage) -> f32 {
        let at_resolution = |resolution: usize| {
            self.resolution = resolution;
            self.weigh(coverage);
            self.information.iter().filter(|&&cell| cell > 0.0).map(|cell| cell.ln()).sum::<f32>()
        };
        let total = (1..RESOLUTIONS.len()).map(at_resolution).sum();
        self.choose_resolution(coverage);
        total
    }

    pub fn total_information(&self) -> f64 {
        self.information.iter().map(|&cell| f64::from(cell)).sum()
    }

    /// One round of reweighting for a gain that does not change.
    pub fn fit_steady(&mut self, coverage: &Coverage) {
        self.weigh(coverage);
        let pull: Complex32 =
            self.observed().zip(&self.information).map(|(value, information)| value * information).sum();
        let gain = pull / (self.total_information() as f32).max(1e-20);
        self.residual.iter_mut().zip(&self.gains).for_each(|(error, old)| *error += old - gain);
        self.gains.fill(gain);
    }

    /// Takes all that was seen for residual.
    pub fn silence(&mut self, coverage: &Coverage) {
        self.gains.fill(Complex32::ZERO);
        self.weigh(coverage);
    }

    pub fn power(&self) -> f64 {
        f64::from(self.gains.iter().map(Complex32::norm_sqr).sum::<f32>()) / self.gains.len() as f64
    }

    /// The gain's power over that of its error: about one where there is no hum.
    pub fn significance(&self) -> f64 {
        self.gains
            .iter()
            .zip(&self.information)
            .map(|(gain, information)| f64::from(gain.norm_sqr() * information))
            .sum()
    }

    /// The gain at each knot as the window shows it.
    pub fn observed(&self) -> impl Iterator<Item = Complex32> {
        self.gains.iter().zip(&self.residual).map(|(gain, error)| gain + error)
    }
}
