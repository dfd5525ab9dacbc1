//! The correlation matrix `R` of the taps of several signals, one signal after another.
//!
//! Within each pair of signals an entry depends only on the lag, so a product with `R` is a set of convolutions.

use fearless_simd::dispatch;
use num_complex::Complex64;

use crate::{
    fft::{Complex32, Fft},
    learn::wiener::Correlations,
};

/// The weakest part of a signal's spectrum is taken as no weaker than this share of its strongest, as f32 demands.
const SPECTRUM_FLOOR: f32 = 1e-6;
/// And no lower than this, so that a silent signal can be divided by.
const LEAST_FLOOR: f32 = 1e-18;

/// Products with such a matrix.
pub struct ToeplitzProduct {
    fft: Fft,
    signals: usize,
    /// One for each pair of signals, row by row, with the scale that undoes a round trip through the FFT.
    spectra: Vec<Vec<Complex32>>,
}

impl ToeplitzProduct {
    /// `correlation(a, b, lag)` is the mean of `x_a(n) · x_b(n − lag)`. `plan` makes a transform of a given size.
    pub fn new(
        signals: usize,
        taps: usize,
        correlation: impl Fn(usize, usize, usize) -> f64,
        plan: fn(usize) -> Fft,
    ) -> Self {
        let size = 2 * taps.next_power_of_two().min(3 * taps.div_ceil(3).next_power_of_two());
        let (mut fft, scale) = (plan(size), 1.0 / size as f64);
        let spectrum = |pair: usize| {
            let (row, column) = (pair / signals, pair % signals);
            let (mut circular, mut bins) = (vec![0.0; size], vec![Complex32::ZERO; size / 2 + 1]);
            for lag in 0..taps {
                circular[lag] = (scale * correlation(column, row, lag)) as f32;
                circular[if lag == 0 { 0 } else { size - lag }] =
                    (scale * correlation(row, column, lag)) as f32;
            }
            fft.forward(&mut circular, &mut bins);
            bins
        };
        let spectra = (0..signals * signals).map(spectrum).collect();
        Self { fft, signals, spectra }
    }

    /// Replaces `vector` with the matrix times it.
    pub fn multiply(&mut self, vector: &mut [f32]) {
        let Self { fft, signals, spectra } = self;
        let (taps, mut samples) = (vector.len() / *signals, vec![0.0; fft.size()]);
        let mut inputs = vec![vec![Complex32::ZERO; fft.bins()]; *signals];
        for (input, part) in inputs.iter_mut().zip(vector.chunks(taps)) {
            samples[..taps].copy_from_slice(part);
            samples[taps..].fill(0.0);
            fft.forward(&mut samples, input);
        }
        for (row, part) in spectra.chunks(*signals).zip(vector.chunks_mut(taps)) {
            let mut sums = vec![Complex32::ZERO; fft.bins()];
            dispatch!(fft.level, _simd => for (entry, input) in row.iter().zip(&inputs) {
                sums.iter_mut().zip(entry.iter().zip(input)).for_each(|(sum, (gain, bin))| *sum += gain * bin);
            });
            fft.inverse(&mut sums, &mut samples);
            part.copy_from_slice(&samples[..taps]);
        }
    }

    fn times(&mut self, vector: &[f64]) -> Vec<f64> {
        let mut product: Vec<f32> = vector.iter().map(|&value| value as f32).collect();
        self.multiply(&mut product);
        product.into_iter().map(f64::from).collect()
    }
}

/// The matrix, and a circulant one that is near its inverse.
pub struct BlockToeplitz {
    matrix: ToeplitzProduct,
    rough_inverse: ToeplitzProduct,
}

impl BlockToeplitz {
    /// `correlations[a][b][lag]` is the mean of `x_a(n) · x_b(n − lag)`, for at least `taps` lags from 0.
    /// The signals' powers should add up to about 1.
    pub fn new(correlations: &[Vec<Vec<f64>>], taps: usize) -> Self {
        let signals = correlations.len();
        // A triangular taper gives spectra that are positive in every bin, and so can be inverted.
        let [mut exact, mut rough_inverse] = [0.0, 1.0 / taps as f64].map(|taper| {
            let tapered =
                |a: usize, b: usize, lag: usize| (1.0 - taper * lag as f64) * correlations[a][b][lag];
            ToeplitzProduct::new(signals, taps, tapered, Fft::new)
        });
        let (spectra, smooth) = (&mut exact.spectra, &mut rough_inverse.spectra);
        for diagonal in (0..signals * signals).step_by(signals + 1) {
            let strongest = smooth[diagonal].iter().map(|bin| bin.re).fold(0.0, f32::max);
            let floor = (SPECTRUM_FLOOR * strongest).max(LEAST_FLOOR);
            for (bin, smooth) in spectra[diagonal].iter_mut().zip(&mut smooth[diagonal]) {
                (*bin, *smooth) = ((bin.re + floor).into(), (smooth.re.max(0.0) + floor).into());
            }
        }
        // Inverting turns the scale for the round trip upside down.
        let (mut matrix, scale) = (Vec::new(), (exact.fft.size() as f64).powi(-2));
        for bin in 0..exact.fft.bins() {
            matrix.clear();
            matrix.extend(
                smooth.iter().map(|entry| Complex64::new(entry[bin].re.into(), entry[bin].im.into())),
            );
            invert(&mut matrix, signals);
            for (entry, inverse) in smooth.iter_mut().zip(&matrix) {
                entry[bin] = Complex32::new((scale * inverse.re) as f32, (scale * inverse.im) as f32);
            }
        }
        Self { matrix: exact, rough_inverse }
    }
}

impl Correlations for BlockToeplitz {
    fn times(&mut self, vector: &[f64]) -> Vec<f64> {
        self.matrix.times(vector)
    }

    fn roughly_divide(&mut self, vector: &[f64]) -> Vec<f64> {
        self.rough_inverse.times(vector)
    }
}

/// Gauss–Jordan elimination in place. A positive matrix needs no pivoting.
fn invert(matrix: &mut [Complex64], size: usize) {
    for pivot in 0..size {
        let scale = std::mem::replace(&mut matrix[pivot * size + pivot], Complex64::ONE).re.recip();
        matrix[pivot * size..][..size].iter_mut().for_each(|entry| *entry *= scale);
        for row in (0..size).filter(|&row| row != pivot) {
            let factor = std::mem::take(&mut matrix[row * size + pivot]);
            for column in 0..size {
                let term = factor * matrix[pivot * size + column];
                matrix[row * size + column] -= term;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn::{descent::largest_eigenvalue, wiener};

    /// A signal is a sum of terms, each one of some unrelated, strongly coloured sources with a gain and a delay.
    type Term = (usize, f64, i32);

    fn correlation(later: &[Term], earlier: &[Term], lag: i32) -> f64 {
        let pairs =
            later.iter().flat_map(|a| earlier.iter().map(move |b| (a, b))).filter(|(a, b)| a.0 == b.0);
        pairs.map(|(a, b)| a.1 * b.1 * 0.95f64.powi((lag + b.2 - a.2).abs())).sum()
    }

    fn matrix(signals: &[&[Term]], taps: usize) -> BlockToeplitz {
        let lags = |a: &[Term], b: &[Term]| (0..taps as i32).map(|lag| correlation(a, b, lag)).collect();
        let rows: Vec<_> = signals.iter().map(|a| signals.iter().map(|b| lags(a, b)).collect()).collect();
        BlockToeplitz::new(&rows, taps)
    }

    /// The product with `R`, entry by entry.
    fn product(signals: &[&[Term]], vector: &[f64]) -> Vec<f64> {
        let taps = vector.len() / signals.len();
        let entry = |row: usize, column: usize| {
            correlation(
                signals[row / taps],
                signals[column / taps],
                (column % taps) as i32 - (row % taps) as i32,
            )
        };
        (0..vector.len())
            .map(|row| vector.iter().enumerate().map(|(column, value)| entry(row, column) * value).sum())
            .collect()
    }

    #[test]
    fn finds_the_paths_from_signals_that_hear_each_other_or_are_faint() {
        let signals: [&[Term]; 3] =
            [&[(0, 1.0, 0), (1, 0.4, 3)], &[(1, 1.0, 0), (0, -0.3, 1)], &[(2, 0.01, 0)]];
        for (count, taps) in [(1, 1), (1, 5), (1, 500), (2, 2), (3, 96)] {
            let size = |index: usize| if index / taps == 2 { 100.0 } else { 1.0 };
            let paths: Vec<f64> = (0..count * taps).map(|index| size(index) * (index as f64).cos()).collect();
            let found =
                wiener::solve(&mut matrix(&signals[..count], taps), &product(&signals[..count], &paths));
            let is_near = |index: usize| (found[index] - paths[index]).abs() < 0.02 * size(index);
            assert!((0..paths.len()).all(is_near), "{count} of {taps} taps");
        }
    }

    #[test]
    fn a_copy_doubles_the_eigenvalue_and_neither_it_nor_silence_upsets_the_solving() {
        let signals: [&[Term]; 3] = [&[], &[(0, 1.0, 0)], &[(0, -1.0, 0)]];
        assert!((largest_eigenvalue(&mut matrix(&signals, 2), 6) - 2.0 * 1.95).abs() < 1e-3);
        let cross = product(&signals, &(0..300).map(|index| f64::from(index).cos()).collect::<Vec<_>>());
        let reached = product(&signals, &wiener::solve(&mut matrix(&signals, 100), &cross));
        assert!(reached.iter().zip(&cross).all(|(reached, cross)| (reached - cross).abs() < 1e-2));
    }
}
