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

pub struct Series {
    pub values: Vec<Complex64>,
    /// The inverse of each value's variance. Zero where there is no observation.
    pub information: Vec<f32>,
    /// The variance of the curve's level before any observation.
    pub level_doubt: f64,
    /// The same for its slope, beyond what the roughness brings about. With zero, a straight line is level.
    pub slope_doubt: f64,
}

/// A Kalman filter's belief about the curve at one step.
#[derive(Clone, Copy)]
struct Belief {
    level: Complex64,
    slope: Complex64,
    level_doubt: f64,
    joint_doubt: f64,
    slope_doubt: f64,
}

/// What one observation told the filter.
#[derive(Clone, Copy)]
struct Lesson {
    surprise: Complex64,
    /// The inverse of the surprise's variance.
    trust: f64,
    /// The share of the doubt about the level that remains.
    kept: f64,
}

impl Belief {
    /// Takes in an observation, and moves on a step.
    #[inline(always)]
    fn next(self, value: Complex64, information: f64, roughness: f64) -> (Self, Lesson) {
        let kept = 1.0 / (1.0 + self.level_doubt * information);
        let (surprise, trust) = (value - self.level, information * kept);
        let slope = self.slope + surprise * (self.joint_doubt * trust);
        let slope_doubt = (self.slope_doubt - self.joint_doubt * self.joint_doubt * trust).max(0.0);
        let next = Self {
            level: self.level + surprise * (self.level_doubt * trust) + slope,
            slope,
            level_doubt: (self.level_doubt + 2.0 * self.joint_doubt) * kept + slope_doubt,
            joint_doubt: self.joint_doubt * kept + slope_doubt,
            slope_doubt: slope_doubt + roughness,
        };
        (next, Lesson { surprise, trust, kept })
    }
}

impl Series {
    pub fn new(values: impl IntoIterator<Item = Complex32>, information: Vec<f32>, level_doubt: f64) -> Self {
        let values =
            values.into_iter().map(|value| Complex64::new(value.re.into(), value.im.into())).collect();
        Self { values, information, level_doubt, slope_doubt: 0.0 }
    }

    fn first_belief(&self, roughness: f64) -> Belief {
        Belief {
            level: Complex64::ZERO,
            slope: Complex64::ZERO,
            level_doubt: self.level_doubt,
            joint_doubt: 0.0,
            slope_doubt: self.slope_doubt + roughness * self.values.len() as f64 / 8.0,
        }
    }

    /// For each roughness, the logarithm of how much more likely it makes the observations than the first does.
    pub fn evidence(&self, roughnesses: &[f64; CHOICES]) -> [f64; CHOICES] {
        let mut beliefs = roughnesses.map(|roughness| self.first_belief(roughness));
        let mut totals = [0.0; CHOICES];
        for (values, information) in self.values.chunks(16).zip(self.information.chunks(16)) {
            let mut shrinkage = [1.0; CHOICES];
            vectorised!(for (&value, &information) in values.iter().zip(information) {
                for lane in 0..CHOICES {
                    let (next, lesson) = beliefs[lane].next(value, information.into(), roughnesses[lane]);
                    beliefs[lane] = next;
                    totals[lane] -= lesson.surprise.norm_sqr() * lesson.trust;
                    shrinkage[lane] *= lesson.kept;
                }
            });
            totals.iter_mut().zip(shrinkage).for_each(|(total, shrinkage)| *total += shrinkage.ln());
        }
        totals.map(|total| total - totals[0])
    }

    /// The curve given all the observations, by a forward filter and Bryson and Frazier's backward pass.
    pub fn curve(&self, roughness: f64) -> Vec<Complex64> {
        let mut belief = self.first_belief(roughness);
        let mut steps = Vec::with_capacity(self.values.len());
        for (&value, &information) in self.values.iter().zip(&self.information) {
            let (next, lesson) = belief.next(value, information.into(), roughness);
            steps.push((belief, lesson));
            belief = next;
        }
        let mut curve = vec![Complex64::ZERO; steps.len()];
        let (mut level_pull, mut slope_pull) = (Complex64::ZERO, Complex64::ZERO);
        for (point, (belief, lesson)) in curve.iter_mut().zip(steps).rev() {
            slope_pull += level_pull;
            level_pull =
                level_pull * lesson.kept + (lesson.surprise - slope_pull * belief.joint_doubt) * lesson.trust;
            *point = belief.level + level_pull * belief.level_doubt + slope_pull * belief.joint_doubt;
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
