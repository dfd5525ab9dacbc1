//! The Wiener–Hopf equation `W = R⁻¹P`, whose solution is the best fixed filter.

use crate::fft::{Complex32, Fft};

/// More rounds reach further into the weakest modes, which hold the least.
const MAX_ROUNDS: usize = 60;
/// A round that gains less than this share of what is gained already ends the solving.
const SETTLED_GAIN: f64 = 1e-7;
/// The weakest part of a spectrum is taken as no weaker than this share of the strongest, as f32 demands.
const SPECTRUM_FLOOR: f32 = 1e-6;

/// `R`: the symmetric, positive matrix of the inputs' correlations.
pub trait Correlations {
    /// `R·vector`.
    fn times(&mut self, vector: &[f64]) -> Vec<f64>;

    /// Anything like `R⁻¹·vector`, from a symmetric, positive matrix. The nearer, the sooner `solve` is done.
    fn roughly_divide(&mut self, vector: &[f64]) -> Vec<f64> {
        vector.to_vec()
    }
}

/// Solves `R·W = P` by conjugate gradients. The filter takes `P·W` off the mean square error.
pub fn solve(inputs: &mut impl Correlations, cross: &[f64]) -> Vec<f64> {
    let (mut weights, mut slope) = (vec![0.0; cross.len()], cross.to_vec());
    let mut direction = inputs.roughly_divide(&slope);
    let (mut steepness, mut gained) = (dot(&slope, &direction), 0.0);
    for _ in 0..MAX_ROUNDS {
        let bend = inputs.times(&direction);
        let length = steepness / dot(&direction, &bend);
        if !(length > 0.0 && length.is_finite()) {
            break;
        }
        add_scaled(&mut weights, length, &direction);
        add_scaled(&mut slope, -length, &bend);
        gained += length * steepness;
        if length * steepness < SETTLED_GAIN * gained {
            break;
        }
        let mut next = inputs.roughly_divide(&slope);
        let next_steepness = dot(&slope, &next);
        add_scaled(&mut next, next_steepness / steepness, &direction);
        (direction, steepness) = (next, next_steepness);
    }
    weights
}

pub fn dot(vector: &[f64], other: &[f64]) -> f64 {
    vector.iter().zip(other).map(|(one, other)| one * other).sum()
}

pub(super) fn add_scaled(vector: &mut [f64], scale: f64, other: &[f64]) {
    vector.iter_mut().zip(other).for_each(|(one, other)| *one += scale * other);
}

/// The `R` of a filter's taps, where an entry depends only on the lag. A product is then a convolution.
pub struct Toeplitz {
    fft: Fft,
    spectrum: Vec<f32>,
    rough_inverse: Vec<f32>,
    samples: Vec<f32>,
    bins: Vec<Complex32>,
}

impl Toeplitz {
    /// Takes the autocorrelation from lag 0, one value for each tap. It should be scaled to about 1.
    pub fn new(autocorrelation: &[f64]) -> Self {
        let taps = autocorrelation.len();
        let mut fft = Fft::new(2 * taps.next_power_of_two().min(3 * taps.div_ceil(3).next_power_of_two()));
        let (size, mut bins) = (fft.size(), vec![Complex32::ZERO; fft.bins()]);
        let mut spectrum = |taper: f64| -> Vec<f32> {
            let tapered =
                |lag: usize| autocorrelation.get(lag).map_or(0.0, |value| value * (1.0 - taper * lag as f64));
            let mut mirrored: Vec<f32> =
                (0..size).map(|index| tapered(index.min(size - index)) as f32).collect();
            fft.forward(&mut mirrored, &mut bins);
            bins.iter().map(|bin| bin.re / size as f32).collect()
        };
        // A triangular taper gives a spectrum that is never negative, and so can be divided by.
        let (spectrum, smooth) = (spectrum(0.0), spectrum(1.0 / taps as f64));
        let floor = SPECTRUM_FLOOR * smooth.iter().copied().fold(0.0, f32::max);
        Self {
            spectrum: spectrum.iter().map(|power| power + floor).collect(),
            rough_inverse: smooth.iter().map(|power| floor / (power.max(0.0) + floor)).collect(),
            samples: vec![0.0; size],
            fft,
            bins,
        }
    }

    fn filter(&mut self, vector: &[f64], inverse: bool) -> Vec<f64> {
        self.samples.fill(0.0);
        self.samples.iter_mut().zip(vector).for_each(|(sample, &value)| *sample = value as f32);
        self.fft.forward(&mut self.samples, &mut self.bins);
        let gains = if inverse { &self.rough_inverse } else { &self.spectrum };
        self.bins.iter_mut().zip(gains).for_each(|(bin, gain)| *bin *= gain);
        self.fft.inverse(&mut self.bins, &mut self.samples);
        self.samples[..vector.len()].iter().map(|&sample| f64::from(sample)).collect()
    }
}

impl Correlations for Toeplitz {
    fn times(&mut self, vector: &[f64]) -> Vec<f64> {
        self.filter(vector, false)
    }

    fn roughly_divide(&mut self, vector: &[f64]) -> Vec<f64> {
        self.filter(vector, true)
    }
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

    #[test]
    fn finds_a_path_under_strongly_coloured_input() {
        for taps in [1, 2, 5, 96, 500] {
            let autocorrelation: Vec<f64> = (0..taps).map(|lag| 0.95f64.powi(lag as i32)).collect();
            let path: Vec<f64> = (0..taps).map(|lag| (lag as f64).cos()).collect();
            let row =
                |row: usize| (0..taps).map(|lag: usize| autocorrelation[lag.abs_diff(row)] * path[lag]).sum();
            let weights =
                solve(&mut Toeplitz::new(&autocorrelation), &(0..taps).map(row).collect::<Vec<_>>());
            assert!(
                weights.iter().zip(&path).all(|(found, real)| (found - real).abs() < 0.01),
                "{taps} taps"
            );
        }
    }
}
