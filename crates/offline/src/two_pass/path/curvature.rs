//! A cheap model of how the weighted error grows around a path, and the step that it advises.
//!
//! The true curvature costs a pass over the audio to apply. This one is a block Toeplitz matrix, scaled for each
//! tile, and costs a pass over the taps.

use std::ops::Range;

use rayon::prelude::*;
use unhum_dsp::{
    fft::Complex32,
    learn::wiener::{Correlations, Stopping, solve_until},
    level::dot,
    toeplitz::ToeplitzProduct,
};

use super::{
    coherence::CoherenceMatrix,
    input::{PathInput, PathLayout, fine_spectrum, pool},
    prior::Prior,
    tiles::Tiles,
};
use crate::two_pass::{
    spectra::{Matrix, add_scaled, planned, vectorised},
    weights::weighted,
};

/// The weakest band counts as this share of the mean, below which rounding would decide its sign.
const WEAKEST_BAND: f32 = 1e-6;
/// The frames, of about 30 ms each, in which most of a room's echo arrives. More blur the pauses that the fit rests on.
const ECHO_FRAMES: usize = 5;
/// The model is too rough to be worth solving more exactly.
const STOPPING: Stopping = Stopping { most_rounds: 40, settled_gain: 1e-3 };

pub struct Curvature {
    layout: PathLayout,
    tiles: Tiles,
    /// The weighted correlation of each input with each earlier one and itself, with the negative lags at the end.
    pub correlations: Vec<Vec<Vec<f32>>>,
    /// For each tile, the root of how much more its lag weighs than no lag: a reference that comes in bursts
    /// is best seen through its echoes.
    scales: Vec<f32>,
    /// For each tile, the inverse of the variance with which the audio fixes it.
    pub information: Vec<f32>,
}

impl Curvature {
    /// `is_exact` weighs the inputs in time as well as in frequency, which costs a pass over the audio.
    pub fn new(
        inputs: &[&PathInput],
        coherence: &CoherenceMatrix,
        weights: &Matrix<f32>,
        is_exact: bool,
    ) -> Self {
        let layout = inputs[0].layout;
        let lagged = (is_exact && inputs.len() > 1).then(|| averaged_ahead(weights));
        let weigh = |input: &&PathInput| {
            weighted(
                &input.stft,
                &input.stft.spectra(input.aligned()),
                lagged.as_ref().unwrap_or(weights),
                layout.frames,
            )
        };
        let audio: Vec<Vec<f32>> = inputs.iter().filter(|_| is_exact).map(weigh).collect();
        let exact = CoherenceMatrix::new(layout, &audio.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let coherence = if is_exact { &exact } else { coherence };
        let mut curvature = Self {
            layout,
            tiles: Tiles::new(layout.bands),
            correlations: Vec::new(),
            scales: Vec::new(),
            information: Vec::new(),
        };
        let mut spectra: Vec<Vec<f32>> = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            let (bins, lags) = (weights.bins, input.lags());
            let sums = weights.totals(lags * bins, |frame, totals| {
                for (age, totals) in totals.chunks_exact_mut(bins).enumerate() {
                    add_products(totals, weights.row(frame), input.powers.row(frame + lags - 1 - age));
                }
            });
            let sums = Matrix { bins, cells: sums };
            let spectrum = match audio.get(index) {
                Some(audio) => fine_spectrum(layout, audio),
                None => mean_weighted_spectrum(input, sums.row(input.unlagged_age())),
            };
            let cross = |(earlier, other): (usize, &Vec<f32>)| {
                let cells = coherence.between(index, earlier).iter().zip(spectrum.iter().zip(other));
                correlation(
                    input,
                    cells.map(|(coherence, (own, other))| coherence * (own.sqrt() * other.sqrt())),
                )
            };
            let mut row: Vec<Vec<f32>> = spectra.par_iter().enumerate().map(cross).collect();
            let mut own = correlation(input, spectrum.iter().map(Complex32::from));
            own[0] *= 1.0 + WEAKEST_BAND;
            curvature.add_tiles(input, &sums, &own);
            row.push(own);
            curvature.correlations.push(row);
            spectra.push(spectrum);
        }
        // Scales that differ from tile to tile would hide the directions in which references cancel each other.
        if lagged.is_some() {
            curvature.scales.fill(1.0);
        }
        curvature
    }

    /// Adds the scales and the information of one input. `sums` has its weighted power in each bin, by age.
    fn add_tiles(&mut self, input: &PathInput, sums: &Matrix<f32>, autocorrelation: &[f32]) {
        let least = (WEAKEST_BAND * autocorrelation[0]).max(1e-20);
        let band_powers = self.tiles.band_powers(autocorrelation);
        let pooled: Vec<Vec<f32>> =
            sums.cells.chunks_exact(sums.bins).map(|row| pool(row, self.layout.bands)).collect();
        let unlagged = &pooled[input.unlagged_age()];
        for row in 0..self.layout.rows() {
            let age = input.age(row);
            let (below, above) = (&pooled[age as usize], &pooled[age.ceil() as usize]);
            for (band, power) in band_powers.iter().enumerate() {
                let lagged = below[band] + age.fract() * (above[band] - below[band]);
                let ratio = ((lagged + 1e-20) / (unlagged[band] + 1e-20)).clamp(1e-4, 1e6);
                self.scales.push(ratio.sqrt());
                self.information.push(ratio * power.max(least));
            }
        }
    }

    /// Adds to each cell's variance the error that the paths' own uncertainty puts there. Without this, a long
    /// path fits a few quiet cells exactly, which then seem infinitely trustworthy.
    /// The error is added `inflation` times over. Returns its energy in all the cells, taken once.
    pub fn add_misalignment(
        &self,
        inputs: &[&PathInput],
        priors: &[Prior],
        inflation: f32,
        weights: &mut Matrix<f32>,
    ) -> f64 {
        let each = inputs.iter().zip(priors).zip(self.information.chunks(self.layout.tiles()));
        each.map(|((input, prior), information)| {
            add_misalignment(input, &prior.ratios, information, inflation, weights)
        })
        .sum()
    }

    /// The model, cut down to some rows of each input's tiles.
    pub fn over(&self, rows: Range<usize>) -> CurvatureSection {
        let PathLayout { bands, .. } = self.layout;
        let taps = (rows.len() + 1) * bands;
        let correlation = |one: usize, other: usize, lag: usize| {
            let lags = &self.correlations[one.max(other)][one.min(other)];
            f64::from(lags[if one >= other || lag == 0 { lag } else { lags.len() - lag }])
        };
        let mut section = CurvatureSection {
            cells: rows.start * bands..rows.end * bands,
            stride: self.layout.tiles(),
            tiles: self.tiles.clone(),
            scales: Vec::new(),
            information: Vec::new(),
            matrix: ToeplitzProduct::new(self.correlations.len(), taps, correlation, planned),
            taps: Matrix::new(self.correlations.len(), taps),
        };
        (section.scales, section.information) =
            (section.gather(&self.scales), section.gather(&self.information));
        section
    }
}

fn add_misalignment(
    input: &PathInput,
    ratios: &[f32],
    information: &[f32],
    inflation: f32,
    weights: &mut Matrix<f32>,
) -> f64 {
    let (bins, bands, lags) = (weights.bins, input.layout.bands, input.lags());
    let width = (bins - 1) / bands;
    let mut variances = Matrix::<f32>::new(lags, bins);
    for (cell, ratio) in ratios.iter().enumerate().filter(|(_, ratio)| **ratio > 0.0) {
        let variance = ratio / (1.0 + ratio) / information[cell] * bands as f32;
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
                row.iter_mut()
                    .zip(&errors)
                    .for_each(|(weight, error)| *weight /= 1.0 + *weight * inflation * error)
            );
        }
    });
    ages.iter().map(|&age| dot(variances.row(age), &input.coarse_spectrum)).sum()
}

/// The weights that a frame of a reference meets on its way through a path.
fn averaged_ahead(weights: &Matrix<f32>) -> Matrix<f32> {
    let mut means = Matrix::new(weights.frames(), weights.bins);
    for ahead in 0..ECHO_FRAMES.min(weights.frames()) {
        add_scaled(&mut means.cells, 1.0 / ECHO_FRAMES as f32, &weights.cells[ahead * weights.bins..]);
    }
    means
}

fn add_products(totals: &mut [f32], one: &[f32], other: &[f32]) {
    vectorised!(totals.iter_mut().zip(one.iter().zip(other)).for_each(|(total, (a, b))| *total += a * b));
}

/// The fine spectrum of an input as the weights see it, taking them to hold still in each bin. That costs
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

/// The correlation that has this fine spectrum.
fn correlation(input: &PathInput, spectrum: impl Iterator<Item = Complex32>) -> Vec<f32> {
    let size = 2 * input.layout.taps;
    let scale = input.stft.hop() as f32 / size as f32;
    let mut spectrum: Vec<Complex32> = spectrum.map(|cell| scale * cell).collect();
    let mut lags = vec![0.0; size];
    planned(size).inverse(&mut spectrum, &mut lags);
    lags
}

pub struct CurvatureSection {
    /// The tiles that it has, of the `stride` that each input has.
    cells: Range<usize>,
    stride: usize,
    tiles: Tiles,
    scales: Vec<f32>,
    information: Vec<f32>,
    matrix: ToeplitzProduct,
    /// Room for the taps of each input.
    taps: Matrix<f32>,
}

impl CurvatureSection {
    /// Its own part of a value for every tile.
    pub fn gather(&self, all: &[f32]) -> Vec<f32> {
        all.chunks(self.stride).flat_map(|own| &own[self.cells.clone()]).copied().collect()
    }

    /// The curvature times `direction`.
    pub fn apply(&mut self, direction: &[f32]) -> Vec<f32> {
        let mut cells: Vec<f32> =
            direction.iter().zip(&self.scales).map(|(cell, scale)| cell * scale).collect();
        for (input, cells) in cells.chunks(self.cells.len().max(1)).enumerate() {
            self.tiles.synthesise(cells, self.taps.row_mut(input));
        }
        self.matrix.multiply(&mut self.taps.cells);
        for (input, cells) in cells.chunks_mut(self.cells.len().max(1)).enumerate() {
            self.tiles.analyse(self.taps.row(input), cells);
        }
        cells.iter_mut().zip(&self.scales).for_each(|(cell, scale)| *cell *= scale);
        cells
    }

    /// The step from `path` to the least of the model plus a prior, by conjugate gradients. Where the prior's variance
    /// is zero, the step ends at zero.
    pub fn step(&mut self, path: &[f32], gradient: &[f32], variances: &[f32]) -> Vec<f32> {
        let mut all = vec![0.0; path.len()];
        let [path, gradient, variances] = [path, gradient, variances].map(|all| self.gather(all));
        let each = |value: &dyn Fn(usize) -> f32| -> Vec<f32> { (0..path.len()).map(value).collect() };
        let open = |cell: usize| variances[cell] > 0.0;
        let prior_precision = each(&|cell| if open(cell) { 1.0 / variances[cell] } else { 0.0 });
        let inverse_diagonal = each(&|cell| {
            if open(cell) { 1.0 / (self.information[cell] + prior_precision[cell]) } else { 0.0 }
        });
        let mut step = each(&|cell| if open(cell) { 0.0 } else { -path[cell] });
        let pushed = self.apply(&step);
        let slope = each(&|cell| gradient[cell] - pushed[cell] - prior_precision[cell] * path[cell]);
        let slope: Vec<f64> = slope.into_iter().map(f64::from).collect();
        let rest = solve_until(
            &mut Posterior { section: self, prior_precision, inverse_diagonal },
            &slope,
            STOPPING,
        );
        step.iter_mut().zip(rest).for_each(|(cell, rest)| *cell += rest as f32);
        for (own, step) in all.chunks_mut(self.stride).zip(step.chunks(self.cells.len().max(1))) {
            own[self.cells.clone()].copy_from_slice(step);
        }
        all
    }
}

/// The curvature with a prior's added.
struct Posterior<'a> {
    section: &'a mut CurvatureSection,
    prior_precision: Vec<f32>,
    /// Jacobi's preconditioner. It is zero for a shut tile, which then does not move.
    inverse_diagonal: Vec<f32>,
}

impl Correlations for Posterior<'_> {
    fn times(&mut self, vector: &[f64]) -> Vec<f64> {
        let direction: Vec<f32> = vector.iter().map(|&cell| cell as f32).collect();
        let terms = self.section.apply(&direction).into_iter().zip(direction).zip(&self.prior_precision);
        terms.map(|((pushed, cell), precision)| f64::from(pushed + cell * precision)).collect()
    }

    fn roughly_divide(&mut self, vector: &[f64]) -> Vec<f64> {
        vector.iter().zip(&self.inverse_diagonal).map(|(cell, &inverse)| cell * f64::from(inverse)).collect()
    }
}
