//! How much of a tile's input the other references cannot stand in for: its tolerance, the inverse of the variance
//! inflation factor.
//!
//! Where two references are alike, a tile that is missing from one path is mostly made up for by the other. What is
//! left in the residual then says far less than the tile is worth, and what a tile holds says far more.

use std::{f32::consts::PI, ops::Range};

use num_complex::Complex64;
use rayon::prelude::*;
use unhum_dsp::fft::Complex32;

use super::{PathLayout, prior::row_groups};
use crate::two_pass::spectra::planned;

/// More frequencies follow the coherence through a band more closely, and each costs a matrix to be inverted.
const PROBES_A_BAND: usize = 4;
/// Below this, the model of the curvature cannot tell two references apart.
const LEAST_TOLERANCE: f64 = 1e-4;

/// The tolerance of every tile. `correlations` has each input's with the earlier ones and itself, and `freedoms` has
/// the prior variance of each tile over the variance that its estimate would have alone.
pub fn tolerances(layout: PathLayout, correlations: &[Vec<Vec<f32>>], freedoms: &[f32]) -> Vec<f32> {
    let (count, bands) = (correlations.len(), layout.bands);
    let mut tolerances = vec![1.0; freedoms.len()];
    if count == 1 {
        return tolerances;
    }
    let spectra: Vec<Vec<_>> = correlations
        .iter()
        .map(|row| row.iter().map(|lags| smooth_spectrum(layout, lags)).collect())
        .collect();
    let groups = row_groups(layout);
    let of_band = |band: usize| {
        let matrices = band_matrices(&spectra, band);
        let of_group = |rows: &Range<usize>| {
            let own = freedoms[rows.start * bands + band..].iter().step_by(layout.tiles());
            band_tolerances(&matrices, &own.map(|&freedom| f64::from(freedom)).collect::<Vec<_>>())
        };
        groups.iter().map(of_group).collect()
    };
    let by_band: Vec<Vec<Vec<f64>>> = (0..bands).into_par_iter().map(of_band).collect();
    for (band, by_group) in by_band.iter().enumerate() {
        for (rows, by_input) in groups.iter().zip(by_group) {
            for (tiles, &tolerance) in tolerances.chunks_mut(layout.tiles()).zip(by_input) {
                rows.clone().for_each(|row| tiles[row * bands + band] = tolerance as f32);
            }
        }
    }
    tolerances
}

/// The spectrum of a correlation at the probes, through Bohman's lag window, which keeps the matrices positive.
fn smooth_spectrum(layout: PathLayout, lags: &[f32]) -> Vec<Complex32> {
    let (reach, size) = (layout.stft_size.min(layout.taps), 4 * PROBES_A_BAND * layout.bands);
    let mut samples = vec![0.0; size];
    for lag in 1 - reach as isize..reach as isize {
        let place = lag.unsigned_abs() as f32 / reach as f32;
        let window = (1.0 - place) * (PI * place).cos() + (PI * place).sin() / PI;
        samples[lag.rem_euclid(size as isize) as usize] +=
            window * lags[lag.rem_euclid(lags.len() as isize) as usize];
    }
    let mut spectrum = vec![Complex32::ZERO; size / 2 + 1];
    planned(size).forward(&mut samples, &mut spectrum);
    spectrum.into_iter().skip(1).step_by(2).collect()
}

/// The cross-spectral matrix at each probe of a band, scaled so that each input has a mean power of one there.
fn band_matrices(spectra: &[Vec<Vec<Complex32>>], band: usize) -> Vec<Vec<Complex64>> {
    let (count, probes) = (spectra.len(), band * PROBES_A_BAND..(band + 1) * PROBES_A_BAND);
    let level = |input: usize| {
        let total: f64 = spectra[input][input][probes.clone()].iter().map(|power| f64::from(power.re)).sum();
        (total / PROBES_A_BAND as f64).max(1e-30).sqrt()
    };
    let levels: Vec<f64> = (0..count).map(level).collect();
    let entry = |probe: usize, row: usize, column: usize| {
        let cell = spectra[row.max(column)][row.min(column)][probe];
        let cell = Complex64::new(cell.re.into(), cell.im.into()) / (levels[row] * levels[column]);
        if row < column { cell.conj() } else { cell }
    };
    probes
        .clone()
        .map(|probe| (0..count * count).map(|cell| entry(probe, cell / count, cell % count)).collect())
        .collect()
}

/// The Schur complement of each input against the others, as far as their priors let them move.
fn band_tolerances(matrices: &[Vec<Complex64>], freedoms: &[f64]) -> Vec<f64> {
    let count = freedoms.len();
    let open = || (0..count).filter(|&input| freedoms[input] > 0.0);
    let loading = |input: usize| 1.0 / freedoms[input] + LEAST_TOLERANCE;
    let mut totals = vec![0.0; count];
    for matrix in matrices {
        let mut matrix = matrix.clone();
        open().for_each(|input| matrix[input * (count + 1)] += loading(input));
        open().for_each(|input| sweep(&mut matrix, count, input));
        for (input, total) in totals.iter_mut().enumerate() {
            let diagonal = matrix[input * (count + 1)].re;
            *total += if freedoms[input] > 0.0 { 1.0 / diagonal - loading(input) } else { diagonal };
        }
    }
    totals.iter().map(|total| (total / matrices.len() as f64).clamp(LEAST_TOLERANCE, 1.0)).collect()
}

/// Goodnight's sweep operator. The swept rows and columns become their inverse, and the rest its Schur complement.
fn sweep(matrix: &mut [Complex64], count: usize, pivot: usize) {
    let inverse = 1.0 / matrix[pivot * (count + 1)].re;
    matrix[pivot * (count + 1)] = Complex64::ONE;
    matrix[pivot * count..][..count].iter_mut().for_each(|cell| *cell *= inverse);
    for row in (0..count).filter(|&row| row != pivot) {
        let factor = std::mem::take(&mut matrix[row * count + pivot]);
        for column in 0..count {
            let change = factor * matrix[pivot * count + column];
            matrix[row * count + column] -= change;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_one_less_the_squared_coherence_with_a_reference_that_is_free_to_move() {
        let coherence = Complex64::from_polar(0.9, 1.0);
        let matrix = [vec![Complex64::ONE, coherence, coherence.conj(), Complex64::ONE]];
        for (freedoms, expected) in
            [([0.0, 0.0], [1.0, 1.0]), ([1e9, 0.0], [1.0, 0.19]), ([1e9, 1e9], [0.19, 0.19])]
        {
            let found = band_tolerances(&matrix, &freedoms);
            assert!(
                found.iter().zip(expected).all(|(found, known)| (found - known).abs() < 1e-3),
                "{found:?}"
            );
        }
    }
}
