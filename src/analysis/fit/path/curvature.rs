//! A cheap model of how the weighted error grows around a path, and the step that it advises.
//!
//! The true curvature costs a pass over the audio to apply. This one is a Toeplitz matrix, scaled for each
//! tile, and costs a pass over the taps.

use std::ops::Range;

use super::{source::Source, tiles::Tiles};
use crate::{
    analysis::fit::spectra::{Grid, add_scaled, planned, vectorised},
    dsp::fft::{Complex32, Fft},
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
    pub fn new(source: &Source, weights: &Grid<f32>) -> Self {
        let (shape, bins) = (source.shape, weights.bins);
        let hop = source.stft.hop() as f32;
        let row_lag = |row: usize| (((row + 1) * shape.bands) as f32 - shape.lead() as f32) / hop;
        let lags: Vec<isize> = [-8, -2, 0, 1, 3, 8, 24]
            .into_iter()
            .filter(|&lag| (row_lag(0) - 1.0..row_lag(shape.rows())).contains(&(lag as f32)))
            .collect();
        let sums = weights.totals(lags.len() * bins, |frame, totals| {
            for (lag, totals) in lags.iter().zip(totals.chunks_exact_mut(bins)) {
                let powers = source.powers.row(frame.saturating_add_signed(-lag).min(weights.frames() - 1));
                let factors = weights.row(frame).iter().zip(powers);
                vectorised!(totals.iter_mut().zip(factors).for_each(|(total, (a, b))| *total += a * b));
            }
        });
        let unlagged = lags.iter().position(|&lag| lag == 0).expect("the lags straddle zero");
        let autocorrelation = autocorrelation(source, &sums[unlagged * bins..][..bins]);
        let mut tiles = Tiles::new(shape.bands);
        let least = (WEAKEST_BAND * autocorrelation[0]).max(1e-20);
        let band_powers = tiles.band_powers(&autocorrelation);

        let width = (bins - 1) / shape.bands;
        let pool =
            |row: &[f32], band: usize| row[band * width..=(band + 1) * width].iter().sum::<f32>() + 1e-20;
        let pooled: Vec<Vec<f32>> = sums
            .chunks_exact(bins)
            .map(|row| (0..shape.bands).map(|band| pool(row, band)).collect())
            .collect();
        let (mut scales, mut information) = (Vec::new(), Vec::new());
        for lag in (0..shape.rows()).map(row_lag) {
            let above = lags.partition_point(|&known| (known as f32) < lag).min(lags.len() - 1);
            let below = above.saturating_sub(1);
            let share =
                ((lag - lags[below] as f32) / (lags[above] - lags[below]).max(1) as f32).clamp(0.0, 1.0);
            for (band, power) in band_powers.iter().enumerate() {
                let lagged = pooled[below][band] * (1.0 - share) + pooled[above][band] * share;
                let ratio = (lagged / pooled[unlagged][band]).clamp(1e-4, 1e6);
                scales.push(ratio.sqrt());
                information.push(ratio * power.max(least));
            }
        }
        Self { tiles, autocorrelation, scales, information }
    }

    /// The model, cut down to some rows of tiles.
    pub fn over(&self, rows: Range<usize>) -> Section<'_> {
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
        Section {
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

/// The autocorrelation of the reference as the weights see it, given their product with its power in each bin.
fn autocorrelation(source: &Source, weighted_powers: &[f32]) -> Vec<f32> {
    let last = weighted_powers.len() - 1;
    let mean_weight = |bin: usize| weighted_powers[bin] / (source.coarse_spectrum[bin] + 1e-20);
    // A tone spills into the bins on either side of its own.
    let spilt: Vec<f32> = (0..=last)
        .map(|bin| {
            (mean_weight(bin.saturating_sub(1)) + 4.0 * mean_weight(bin) + mean_weight(last.min(bin + 1)))
                / 6.0
        })
        .collect();
    let size = 2 * source.shape.taps;
    let (step, scale) = (last as f32 / source.shape.taps as f32, last as f32 / size as f32);
    let weighted = |(index, power): (usize, &f32)| {
        let place = index as f32 * step;
        let (bin, share) = (place as usize, place - (place as usize) as f32);
        Complex32::from(scale * power * (spilt[bin] * (1.0 - share) + spilt[last.min(bin + 1)] * share))
    };
    let mut spectrum: Vec<Complex32> = source.fine_spectrum.iter().enumerate().map(weighted).collect();
    let mut lags = vec![0.0; size];
    planned(size).inverse(&mut spectrum, &mut lags);
    lags[0] *= 1.0 + WEAKEST_BAND;
    lags
}

pub struct Section<'a> {
    tiles: Tiles,
    scales: &'a [f32],
    information: &'a [f32],
    response: Vec<f32>,
    fft: Fft,
    samples: Vec<f32>,
    spectrum: Vec<Complex32>,
}

impl Section<'_> {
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
        let stiffness = each(&|cell| if open(cell) { self.information[cell] / ratios[cell] } else { 0.0 });
        let ease =
            each(&|cell| if open(cell) { 1.0 / (self.information[cell] + stiffness[cell]) } else { 0.0 });
        let mut step = each(&|cell| if open(cell) { 0.0 } else { -path[cell] });
        let pushed = self.apply(&step);
        let mut error = each(&|cell| gradient[cell] - pushed[cell] - stiffness[cell] * path[cell]);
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
            pushed.iter_mut().zip(&stiffness).zip(&direction).for_each(|((cell, a), b)| *cell += a * b);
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

pub fn dot(one: &[f32], other: &[f32]) -> f64 {
    let run = |(one, other): (&[f32], &[f32])| one.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
    one.chunks(16).zip(other.chunks(16)).map(run).map(f64::from).sum()
}
