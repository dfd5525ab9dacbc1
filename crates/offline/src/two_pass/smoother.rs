//! A smooth curve through noisy observations, with the smoothness that they themselves make most likely.
//!
//! The curve is an integrated random walk: at each step its slope changes with a variance called the roughness.

use num_complex::Complex64;
use unhum_dsp::fft::Complex32;

use super::spectra::vectorised;

/// How many roughnesses are compared at once, one to a vector lane.
pub const CHOICES: usize = 16;

/// Zero, which gives a straight line, and then even steps on a logarithmic scale.
pub fn roughnesses(least: f64, most: f64) -> [f64; CHOICES] {
    let rise = |index: usize| (most / least).powf((index - 1) as f64 / (CHOICES - 2) as f64);
    std::array::from_fn(|index| if index == 0 { 0.0 } else { least * rise(index) })
}

/// The index of the greatest score.
pub fn best(scores: impl IntoIterator<Item = f64>) -> usize {
    let keep_greater = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    scores.into_iter().enumerate().fold((0, f64::NEG_INFINITY), keep_greater).0
}

pub struct Observations {
    pub values: Vec<Complex64>,
    /// The inverse of each value's variance. Zero where there is no observation.
    pub information: Vec<f32>,
    /// The variance of the curve's level before any observation.
    pub level_variance: f64,
    /// The same for its slope, beyond what the roughness brings about. With zero, a straight line is level.
    pub slope_variance: f64,
}

/// A Kalman filter's estimate of the curve at one step.
#[derive(Clone, Copy)]
struct KalmanState {
    level: Complex64,
    slope: Complex64,
    level_variance: f64,
    covariance: f64,
    slope_variance: f64,
}

/// What one observation told the filter.
#[derive(Clone, Copy)]
struct Innovation {
    error: Complex64,
    /// The inverse of the surprise's variance.
    precision: f64,
    /// The share of the variance of the level that remains.
    kept: f64,
}

impl KalmanState {
    /// Takes in an observation, and moves on a step.
    #[inline(always)]
    fn next(self, value: Complex64, information: f64, roughness: f64) -> (Self, Innovation) {
        let kept = 1.0 / (1.0 + self.level_variance * information);
        let (error, precision) = (value - self.level, information * kept);
        let slope = self.slope + error * (self.covariance * precision);
        let slope_variance = (self.slope_variance - self.covariance * self.covariance * precision).max(0.0);
        let next = Self {
            level: self.level + error * (self.level_variance * precision) + slope,
            slope,
            level_variance: (self.level_variance + 2.0 * self.covariance) * kept + slope_variance,
            covariance: self.covariance * kept + slope_variance,
            slope_variance: slope_variance + roughness,
        };
        (next, Innovation { error, precision, kept })
    }
}

impl Observations {
    pub fn new(
        values: impl IntoIterator<Item = Complex32>,
        information: Vec<f32>,
        level_variance: f64,
    ) -> Self {
        let values =
            values.into_iter().map(|value| Complex64::new(value.re.into(), value.im.into())).collect();
        Self { values, information, level_variance, slope_variance: 0.0 }
    }

    fn first_state(&self, roughness: f64) -> KalmanState {
        KalmanState {
            level: Complex64::ZERO,
            slope: Complex64::ZERO,
            level_variance: self.level_variance,
            covariance: 0.0,
            slope_variance: self.slope_variance + roughness * self.values.len() as f64 / 8.0,
        }
    }

    /// For each roughness, the logarithm of how much more likely it makes the observations than the first does.
    pub fn evidence(&self, roughnesses: &[f64; CHOICES]) -> [f64; CHOICES] {
        let mut states = roughnesses.map(|roughness| self.first_state(roughness));
        let mut totals = [0.0; CHOICES];
        for (values, information) in self.values.chunks(16).zip(self.information.chunks(16)) {
            let mut shrinkage = [1.0; CHOICES];
            vectorised!(for (&value, &information) in values.iter().zip(information) {
                for lane in 0..CHOICES {
                    let (next, innovation) = states[lane].next(value, information.into(), roughnesses[lane]);
                    states[lane] = next;
                    totals[lane] -= innovation.error.norm_sqr() * innovation.precision;
                    shrinkage[lane] *= innovation.kept;
                }
            });
            totals.iter_mut().zip(shrinkage).for_each(|(total, shrinkage)| *total += shrinkage.ln());
        }
        totals.map(|total| total - totals[0])
    }

    /// The curve given all the observations, by a forward filter and Bryson and Frazier's backward pass.
    pub fn curve(&self, roughness: f64) -> Vec<Complex64> {
        let mut state = self.first_state(roughness);
        let mut steps = Vec::with_capacity(self.values.len());
        for (&value, &information) in self.values.iter().zip(&self.information) {
            let (next, innovation) = state.next(value, information.into(), roughness);
            steps.push((state, innovation));
            state = next;
        }
        let mut curve = vec![Complex64::ZERO; steps.len()];
        let (mut level_pull, mut slope_pull) = (Complex64::ZERO, Complex64::ZERO);
        for (point, (state, innovation)) in curve.iter_mut().zip(steps).rev() {
            slope_pull += level_pull;
            level_pull = level_pull * innovation.kept
                + (innovation.error - slope_pull * state.covariance) * innovation.precision;
            *point = state.level + level_pull * state.level_variance + slope_pull * state.covariance;
        }
        curve
    }

    /// About how many free numbers the curve amounts to.
    pub fn freedom(&self, roughness: f64) -> f64 {
        let bandwidth =
            |&information: &f32| (roughness * f64::from(information)).sqrt().sqrt().min(2.0) / 2.8;
        1.0 + self.information.iter().map(bandwidth).sum::<f64>()
    }
}

pub fn narrowed(value: Complex64) -> Complex32 {
    Complex32::new(value.re as f32, value.im as f32)
}

#[cfg(test)]
mod tests {
    use signals::Take;

    use super::*;

    /// The likeliest roughness for noisy observations of a curve, and the largest error of the curve that it gives.
    fn smoothed(truth: fn(f32) -> f32) -> (usize, f64) {
        let noise = Take::new(1, 1000, 1.0).hiss(0.1);
        let values = noise.iter().enumerate().map(|(step, noise)| (truth(step as f32) + noise).into());
        let (observations, choices) =
            (Observations::new(values, vec![100.0; 1000], 100.0), roughnesses(1e-12, 1e-2));
        let choice = best(observations.evidence(&choices));
        let error = |(step, point): (usize, &Complex64)| (point.re - f64::from(truth(step as f32))).abs();
        (choice, observations.curve(choices[choice]).iter().enumerate().map(error).fold(0.0, f64::max))
    }

    #[test]
    fn keeps_a_level_and_follows_a_wave_to_well_within_the_noise() {
        let ((level, level_error), (wave, wave_error)) =
            (smoothed(|_| 0.7), smoothed(|step| (step / 50.0).sin()));
        assert!(level == 0 && level_error < 0.01, "{level} {level_error}");
        assert!(wave > 0 && wave_error < 0.1, "{wave} {wave_error}");
    }
}
