//! The Wiener–Hopf equation `W = R⁻¹P`, whose solution is the best fixed filter.

use crate::{level::dot, slices::add_scaled};

/// When conjugate gradients stop.
#[derive(Clone, Copy)]
pub struct Stopping {
    /// More rounds reach further into the weakest modes, which hold the least.
    pub most_rounds: usize,
    /// They end when another seems to promise less than this share of what is gained already.
    pub settled_gain: f64,
}

const THOROUGH: Stopping = Stopping { most_rounds: 60, settled_gain: 1e-7 };

/// `R`: the symmetric, positive matrix of the inputs' correlations.
pub trait Correlations {
    /// `R·vector`.
    fn times(&mut self, vector: &[f64]) -> Vec<f64>;

    /// Anything like `R⁻¹·vector`, and of about its size, from a symmetric, positive matrix. The nearer, the sooner `solve` is done.
    fn roughly_divide(&mut self, vector: &[f64]) -> Vec<f64> {
        vector.to_vec()
    }
}

/// Solves `R·W = P` by conjugate gradients. The filter takes `P·W` off the mean square error.
pub fn solve(inputs: &mut impl Correlations, cross: &[f64]) -> Vec<f64> {
    solve_until(inputs, cross, THOROUGH)
}

/// As `solve`, but only as exactly as `stopping` asks.
pub fn solve_until(inputs: &mut impl Correlations, cross: &[f64], stopping: Stopping) -> Vec<f64> {
    let (mut weights, mut slope) = (vec![0.0; cross.len()], cross.to_vec());
    let mut direction = inputs.roughly_divide(&slope);
    let (mut steepness, mut gained) = (dot(&slope, &direction), 0.0);
    for _ in 0..stopping.most_rounds {
        if steepness <= stopping.settled_gain * gained {
            break;
        }
        let bend = inputs.times(&direction);
        let length = steepness / dot(&direction, &bend);
        if !(length > 0.0 && length.is_finite()) {
            break;
        }
        add_scaled(&mut weights, length, &direction);
        add_scaled(&mut slope, -length, &bend);
        gained += length * steepness;
        let mut next = inputs.roughly_divide(&slope);
        let next_steepness = dot(&slope, &next);
        add_scaled(&mut next, next_steepness / steepness, &direction);
        (direction, steepness) = (next, next_steepness);
    }
    weights
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub struct Textbook;
    pub const CROSS: [f64; 2] = [0.8386, -1.4625];

    impl Correlations for Textbook {
        fn times(&mut self, vector: &[f64]) -> Vec<f64> {
            vec![dot(&[1.0, 0.5], vector), dot(&[0.5, 1.61], vector)]
        }
    }

    pub fn is_the_textbook_answer(weights: &[f64]) -> bool {
        (weights[0] - 1.5303).abs() < 1e-3 && (weights[1] + 1.3834).abs() < 1e-3
    }

    #[test]
    fn solves_the_textbook_case() {
        assert!(is_the_textbook_answer(&solve(&mut Textbook, &CROSS)));
    }
}
