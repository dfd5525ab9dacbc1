//! A cheap model of how the weighted error grows around a path, and the step that it advises.
//!
//! The true curvature costs a pass over the audio to apply. This one is a Toeplitz matrix, scaled for each
//! tile, and costs a pass over the taps.

use std::ops::Range;

use rayon::prelude::*;
use unhum_dsp::{
    fft::{Complex32, Fft},
    level::dot,
};

use super::{
    input::{PathInput, fine_spectrum, pool},
    tiles::Tiles,
};
use crate::two_pass::{
    spectra::{Matrix, add_scaled, planned, vectorised},
    weights::weighted,
};

/// The weakest band counts as this share of the mean, below which rounding would decide its sign.
const WEAKEST_BAND: f32 = 1e-6;
/// Conjugate gradients stop when the squared error has fallen by this much. The model is no better than that.
const TOLERANCE: f64 = 1e-3;
const MOST_ITERATIONS: usize = 40;

pub struct Curvature {
    tiles: Tiles,
    autocorrelation: Vec<f32>,
    /// For each tile, the root of how much more its lag weighs than no lag: a reference that comes in bursts
    /// is best seen through its echoes.
    scales: Vec<f32>,
    /// For each tile, the inverse of the variance with which the audio fixes it.
    pub information: Vec<f32>,
}

impl Curvature {
    /// `is_exact` weighs the reference in time as well as in frequency, which costs a pass over the audio.
    pub fn new(input: &PathInput, weights: &Matrix<f32>, is_exact: bool) -> Self {
        let (layout, bins, bands) = (input.layout, weights.bins, input.layout.bands);
        let lags = input.lags();
        let sums = weights.totals(lags * bins, |frame, totals| {
            for (age, totals) in totals.chunks_exact_mut(bins).enumerate() {
                add_products(totals, weights.row(frame), input.powers.row(frame + lags - 1 - age));
            }
        });
        let unlagged = lags - 1 - input.early_frames;
        let spectrum = if is_exact {
            weighted_spectrum(input, weights)
        } else {
            mean_weighted_spectrum(input, &sums[unlagged * bins..][..bins])
        };
        let autocorrelation = autocorrelation(input, &spectrum);
        let mut tiles = Tiles::new(bands);
        let least = (WEAKEST_BAND * autocorrelation[0]).max(1e-20);
        let band_powers = tiles.band_powers(&autocorrelation);

        let pooled: Vec<Vec<f32>> = sums.chunks_exact(bins).map(|row| pool(row, bands)).collect();
        let at_age = |age: usize| &pooled[age];
        let (mut scales, mut information) = (Vec::new(), Vec::new());
        for row in 0..layout.rows() {
            let age = input.age(row);
            let (below, above) = (at_age(age as usize), at_age(age.ceil() as usize));
            for (band, power) in band_powers.iter().enumerate() {
                let lagged = below[band] + age.fract() * (above[band] - below[band]);
                let ratio = ((lagged + 1e-20) / (at_age(unlagged)[band] + 1e-20)).clamp(1e-4, 1e6);
                scales.push(ratio.sqrt());
                information.push(ratio * power.max(least));
            }
        }
        Self { tiles, autocorrelation, scales, information }
    }

    /// Adds to each cell's variance the error that the path's own uncertainty puts there. Without this, a long
    /// path fits a few quiet cells exactly, which then seem infinitely trustworthy.
    /// Returns the energy of that error in all the cells.
    pub fn add_misalignment(&self, input: &PathInput, ratios: &[f32], weights: &mut Matrix<f32>) -> f64 {
        let (bins, bands, lags) = (weights.bins, input.layout.bands, input.lags());
        let width = (bins - 1) / bands;
        let mut variances = Matrix::<f32>::new(lags, bins);
        for (cell, ratio) in ratios.iter().enumerate().filter(|(_, ratio)| **ratio > 0.0) {
            let variance = ratio / (1.0 + ratio) / self.information[cell] * bands as f32;
            let row = variances.row_mut(input.age(cell / bands).round() as usize);
            row[cell % bands * width..][..width].iter_mut().for_each(|total| *total += variance);
        }
        let ages: Vec<usize> =
            (0..lags).filter(|&age| variances.row(age).iter().any(|&variance| variance > 0.0)).collect();
        weights.par_runs().for_each(|(first, run)| {
            let mut errors = vec![0.0; bins];
            for (frame, row) in (first..).zip(run.chunks_exact_mut(bins)) {
                errors.fill(0.0);
                for &age in &ages {
                    add_products(&mut errors, variances.row(age), input.powers.row(frame + lags - 1 - age));
                }
                vectorised!(
                    row.iter_mut().zip(&errors).for_each(|(weight, error)| *weight /= 1.0 + *weight * error)
                );
            }
        });
        ages.iter().map(|&age| dot(variances.row(age), &input.coarse_spectrum)).sum()
    }

    /// The model, cut down to some rows of tiles.
    pub fn over(&self, rows: Range<usize>) -> CurvatureSection<'_> {
        let bands = self.tiles.bands();
        let taps = (rows.len() + 1) * bands;
        let size = (2 * taps).next_power_of_two();
        let (mut fft, mut samples) = (planned(size), vec![0.0; size]);
        for (lag, value) in self.autocorrelation[..taps].iter().enumerate() {
            samples[lag] = value / size as f32;
            samples[(size - lag) % size] = samples[lag];
        }
        let mut spectrum = vec![Complex32::ZERO; fft.bins()];
        fft.forward(&mut samples, &mut spectrum);
        let cells = rows.start * bands..rows.end * bands;
        CurvatureSection {
            tiles: self.tiles.clone(),
            scales: &self.scales[cells.clone()],
            information: &self.information[cells],
            response: spectrum.iter().map(|cell| cell.re).collect(),
            fft,
            samples,
            spectrum,
        }
    }
}

fn add_products(totals: &mut [f32], one: &[f32], other: &[f32]) {
    vectorised!(totals.iter_mut().zip(one.iter().zip(other)).for_each(|(total, (a, b))| *total += a * b));
}

/// The fine spectrum of the reference as the weights see it.
fn weighted_spectrum(input: &PathInput, weights: &Matrix<f32>) -> Vec<f32> {
    let audio = weighted(&input.stft, &input.stft.spectra(input.aligned()), weights, input.layout.frames);
    fine_spectrum(input.layout, &audio)
}

/// The same from the product of the weights with the reference's power in each bin, as if they held still. That costs
/// nothing, but makes a loud note far too stiff when the weight of its bin lies in the rests.
fn mean_weighted_spectrum(input: &PathInput, weighted_powers: &[f32]) -> Vec<f32> {
    let last = weighted_powers.len() - 1;
    let mean_weight = |bin: usize| weighted_powers[bin] / (input.coarse_spectrum[bin] + 1e-20);
    // A tone spills into the bins on either side of its own.
    let spilt: Vec<f32> = (0..=last)
        .map(|bin| {
            (mean_weight(bin.saturating_sub(1)) + 4.0 * mean_weight(bin) + mean_weight(last.min(bin + 1)))
                / 6.0
        })
        .collect();
    let step = last as f32 / input.layout.taps as f32;
    let weighted = |(index, power): (usize, &f32)| {
        let place = index as f32 * step;
        let (bin, share) = (place as usize, place - (place as usize) as f32);
        power * (spilt[bin] * (1.0 - share) + spilt[last.min(bin + 1)] * share)
    };
    input.fine_spectrum.iter().enumerate().map(weighted).collect()
}

fn autocorrelation(input: &PathInput, powers: &[f32]) -> Vec<f32> {
    let size = 2 * input.layout.taps;
    let scale = input.stft.hop() as f32 / size as f32;
    let mut spectrum: Vec<Complex32> = powers.iter().map(|power| Complex32::from(scale * power)).collect();
    let mut lags = vec![0.0; size];
    planned(size).inverse(&mut spectrum, &mut lags);
    lags[0] *= 1.0 + WEAKEST_BAND;
    lags
}

pub struct CurvatureSection<'a> {
    tiles: Tiles,
    scales: &'a [f32],
    information: &'a [f32],
    response: Vec<f32>,
    fft: Fft,
    samples: Vec<f32>,
    spectrum: Vec<Complex32>,
}

impl CurvatureSection<'_> {
    /// The curvature times `direction`.
    pub fn apply(&mut self, direction: &[f32]) -> Vec<f32> {
        let mut cells: Vec<f32> =
            direction.iter().zip(self.scales).map(|(cell, scale)| cell * scale).collect();
        self.tiles.synthesise(&cells, &mut self.samples);
        self.fft.forward(&mut self.samples, &mut self.spectrum);
        self.spectrum.iter_mut().zip(&self.response).for_each(|(cell, gain)| *cell *= gain);
        self.fft.inverse(&mut self.spectrum, &mut self.samples);
        self.tiles.analyse(&self.samples, &mut cells);
        cells.iter_mut().zip(self.scales).for_each(|(cell, scale)| *cell *= scale);
        cells
    }

    /// The step from `path` to the least of the model plus a prior, by conjugate gradients. `ratios` is the
    /// prior variance of each tile over the variance of its estimate; where that is zero, the step ends at zero.
    pub fn step(&mut self, path: &[f32], gradient: &[f32], ratios: &[f32]) -> Vec<f32> {
        let each = |value: &dyn Fn(usize) -> f32| -> Vec<f32> { (0..path.len()).map(value).collect() };
        let open = |cell: usize| ratios[cell] > 0.0;
        let prior_precision =
            each(&|cell| if open(cell) { self.information[cell] / ratios[cell] } else { 0.0 });
        let ease = each(&|cell| {
            if open(cell) { 1.0 / (self.information[cell] + prior_precision[cell]) } else { 0.0 }
        });
        let mut step = each(&|cell| if open(cell) { 0.0 } else { -path[cell] });
        let pushed = self.apply(&step);
        let mut error = each(&|cell| gradient[cell] - pushed[cell] - prior_precision[cell] * path[cell]);
        let mut direction = vec![0.0; path.len()];
        let (mut last_size, mut gained) = (f64::INFINITY, 0.0);
        for _ in 0..MOST_ITERATIONS {
            let eased: Vec<f32> = error.iter().zip(&ease).map(|(error, ease)| error * ease).collect();
            let size = dot(&eased, &error);
            if size <= TOLERANCE * gained {
                break;
            }
            let kept = (size / last_size) as f32;
            direction.iter_mut().zip(&eased).for_each(|(cell, eased)| *cell = eased + kept * *cell);
            let mut pushed = self.apply(&direction);
            pushed.iter_mut().zip(&prior_precision).zip(&direction).for_each(|((cell, a), b)| *cell += a * b);
            let curvature = dot(&pushed, &direction);
            if curvature <= 0.0 {
                break;
            }
            let length = size / curvature;
            add_scaled(&mut step, length as f32, &direction);
            add_scaled(&mut error, -length as f32, &pushed);
            (last_size, gained) = (size, gained + length * size);
        }
        step
    }
}
