//! Steepest descent, `W += η(P − RW)`: the course that LMS takes on average.

use super::wiener::Correlations;
use crate::{level::dot, slices::add_scaled};

/// Rounds of the power method. It is slow only where the top eigenvalues are close, and then any will do.
const POWER_ROUNDS: usize = 30;

/// Weights on their way from zero to the Wiener solution.
pub struct Descent<'a, R> {
    inputs: &'a mut R,
    cross: &'a [f64],
    weights: Vec<f64>,
    /// `P − RW`.
    slope: Vec<f64>,
}

impl<'a, R: Correlations> Descent<'a, R> {
    pub fn new(inputs: &'a mut R, cross: &'a [f64]) -> Self {
        Self { inputs, cross, weights: vec![0.0; cross.len()], slope: cross.to_vec() }
    }

    /// Takes one step, and gives what the weights now take off the mean square error: `2P·W − W·RW`.
    pub fn advance(&mut self, step: f64) -> f64 {
        add_scaled(&mut self.weights, step, &self.slope);
        self.slope.copy_from_slice(self.cross);
        add_scaled(&mut self.slope, -1.0, &self.inputs.times(&self.weights));
        dot(self.cross, &self.weights) + dot(&self.slope, &self.weights)
    }
}

/// `λmax` of an `R` with `size` rows. The descent converges if and only if `0 < η < 2/λmax`.
pub fn largest_eigenvalue(inputs: &mut impl Correlations, size: usize) -> f64 {
    let mut random = fastrand::Rng::with_seed(1);
    let mut vector: Vec<f64> = (0..size).map(|_| random.f64() - 0.5).collect();
    let mut length = 0.0;
    for _ in 0..POWER_ROUNDS {
        vector = inputs.times(&vector);
        length = dot(&vector, &vector).sqrt().max(f64::MIN_POSITIVE);
        vector.iter_mut().for_each(|value| *value /= length);
    }
    length
}

#[cfg(test)]
mod tests {
    use super::{
        super::wiener::tests::{CROSS, Textbook, is_the_textbook_answer},
        *,
    };

    fn weights_at(share_of_bound: f64) -> Vec<f64> {
        let step = share_of_bound * 2.0 / largest_eigenvalue(&mut Textbook, 2);
        let mut inputs = Textbook;
        let mut descent = Descent::new(&mut inputs, &CROSS);
        for _ in 0..1000 {
            descent.advance(step);
        }
        descent.weights
    }

    #[test]
    fn converges_just_under_the_bound_and_diverges_just_over_it() {
        assert!((largest_eigenvalue(&mut Textbook, 2) - 1.8907).abs() < 1e-4);
        assert!(is_the_textbook_answer(&weights_at(0.99)));
        assert!(weights_at(1.01)[0].abs() > 1e6);
    }
}
