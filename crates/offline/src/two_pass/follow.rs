//! What a fixed path leaves undone: a clock that drifts, and a gain that sways.

use std::ops::Range;

use rayon::prelude::*;
use unhum_dsp::fft::Complex32;

use super::{
    leftovers::{CELLS, Leftovers},
    path::Fitted,
    smoother::{Series, best, narrowed, roughnesses},
    spectra::{Grid, Spectra, Stft, add_scaled, octaves, vectorised},
};

/// How fast the slope of a relative gain may wander, in 1/s³.
const SWAY: (f64, f64) = (1e-9, 30.0);
/// The logarithm of the odds against a gain that sways.
const SWAY_COST: f64 = 15.0;
/// What seems to sway in fewer bands than this is a wanted tone beating with one of the noise's.
const FEWEST_SWAYING_BANDS: usize = 3;

/// A residual, and the signal whose gain in it is in question.
pub struct Regression<'a> {
    pub stft: &'a Stft,
    pub residual: &'a Spectra,
    pub weights: &'a Grid<f32>,
    pub regressor: Spectra,
}

/// The sums of one frame and one band.
#[derive(Clone, Copy, Default)]
struct Band {
    cross: Complex32,
    information: f32,
}

impl<'a> Regression<'a> {
    pub fn new(stft: &'a Stft, fitted: &'a Fitted, regressor: &[f32]) -> Self {
        Self {
            stft,
            residual: &fitted.residual,
            weights: &fitted.weights,
            regressor: stft.spectra(regressor),
        }
    }

    pub fn leftovers(&self) -> Leftovers {
        let (frames, bins) = (self.weights.frames(), self.weights.bins);
        let mut leftovers = Leftovers::new(bins, frames as f32);
        let rows =
            leftovers.cross.cells.par_chunks_mut(bins).zip(leftovers.information.cells.par_chunks_mut(bins));
        rows.enumerate().for_each(|(cell, (cross, information))| {
            for frame in cell * frames / CELLS..(cell + 1) * frames / CELLS {
                let cells = self
                    .residual
                    .row(frame)
                    .iter()
                    .zip(self.regressor.row(frame))
                    .zip(self.weights.row(frame));
                vectorised!(for ((cross, information), ((error, own), weight)) in
                    cross.iter_mut().zip(&mut *information).zip(cells)
                {
                    *cross += error * own.conj() * weight;
                    *information += own.norm_sqr() * weight;
                });
            }
        });
        leftovers.importance = self.regressor.totals(bins, |frame, totals| {
            vectorised!(
                totals
                    .iter_mut()
                    .zip(self.regressor.row(frame))
                    .for_each(|(total, own)| *total += own.norm_sqr())
            );
        });
        // Roots, so that one loud tone does not decide.
        leftovers.importance.iter_mut().for_each(|power| *power = power.sqrt());
        leftovers
    }

    fn bands(&self, octaves: &[Range<usize>]) -> Grid<Band> {
        let mut bands = Grid::<Band>::new(self.weights.frames(), octaves.len());
        bands.cells.par_chunks_mut(bands.bins).enumerate().with_min_len(64).for_each(|(frame, row)| {
            let (errors, regressor, weights) =
                (self.residual.row(frame), self.regressor.row(frame), self.weights.row(frame));
            for (band, bins) in row.iter_mut().zip(octaves.iter().cloned()) {
                for ((error, own), weight) in
                    errors[bins.clone()].iter().zip(&regressor[bins.clone()]).zip(&weights[bins])
                {
                    band.cross += error * own.conj() * weight;
                    band.information += own.norm_sqr() * weight;
                }
            }
        });
        bands
    }

    /// Where the regressor is the predicted noise: adds to `noise` the sway of its gain, if there is one, and
    /// returns how many free numbers that took.
    pub fn add_sway(&self, rate_hz: f64, noise: &mut [f32]) -> f64 {
        let octaves = octaves(8, self.weights.bins);
        Survey { regression: self, bands: self.bands(&octaves), octaves }.sway(rate_hz, noise)
    }
}

struct Survey<'a> {
    regression: &'a Regression<'a>,
    octaves: Vec<Range<usize>>,
    bands: Grid<Band>,
}

impl Survey<'_> {
    /// Lets the noise's gain sway, first as a whole and then in each band, and adds the change to `noise`.
    /// Returns how many free numbers that took.
    fn sway(&self, rate_hz: f64, noise: &mut [f32]) -> f64 {
        let bands = &self.bands;
        let (frames, count) = (bands.frames(), bands.bins);
        let hop_seconds = self.regression.stft.hop() as f64 / rate_hz;
        let mut changes = Spectra::new(frames, count);
        let choices = roughnesses(SWAY.0, SWAY.1).map(|sway| sway * hop_seconds.powi(3));
        let fit = |group: Range<usize>, changes: &Spectra| {
            let observe = |frame: usize| {
                let cells = bands.row(frame)[group.clone()].iter().zip(&changes.row(frame)[group.clone()]);
                let (cross, information) =
                    cells.fold((Complex32::ZERO, 0.0), |(cross, information), (band, change)| {
                        (cross + band.cross - change * band.information, information + band.information)
                    });
                // Neighbouring bins and frames overlap, so that only about half of them are independent.
                (cross / (information + 1e-20), 0.5 * information)
            };
            let (values, information): (Vec<_>, Vec<_>) = (0..frames).map(observe).unzip();
            let series = Series::new(values, information, 1.0);
            let evidence = series.evidence(&choices);
            let choice = best(evidence);
            (evidence[choice] > SWAY_COST)
                .then(|| (group, series.curve(choices[choice]), 2.0 * series.freedom(choices[choice])))
        };
        let mut freedom = 0.0;
        for (width, fewest) in [(count, 1), (1, FEWEST_SWAYING_BANDS)] {
            let sways: Vec<_> =
                (0..count).step_by(width).filter_map(|band| fit(band..band + width, &changes)).collect();
            for (group, curve, own_freedom) in sways.iter().filter(|_| sways.len() >= fewest) {
                freedom += own_freedom;
                for (frame, &change) in curve.iter().enumerate() {
                    changes.row_mut(frame)[group.clone()]
                        .iter_mut()
                        .for_each(|cell| *cell += narrowed(change));
                }
            }
        }
        self.apply(&changes, noise);
        freedom
    }

    fn apply(&self, changes: &Spectra, noise: &mut [f32]) {
        if changes.cells.iter().all(|change| *change == Complex32::ZERO) {
            return;
        }
        let correction = self.regression.stft.synthesise(noise.len(), |frame, spectrum| {
            let regressor = self.regression.regressor.row(frame);
            for (change, bins) in changes.row(frame).iter().zip(&self.octaves) {
                let cells = spectrum[bins.clone()].iter_mut().zip(&regressor[bins.start..]);
                vectorised!(cells.for_each(|(cell, own)| *cell = own * change));
            }
        });
        add_scaled(noise, 1.0, &correction);
    }
}

/// By how much the delay grows from one end of a fit to the other, in frames, beyond what was allowed for,
/// and that estimate's square over its variance. The regressor is the predicted noise.
pub fn slip(leftovers: &Leftovers) -> (f64, f64) {
    let bins = leftovers.importance.len();
    let (mut pull, mut total) = (0.0, 1e-20);
    for bin in 1..bins {
        let (mut information, mut turn) = ([0.0; 3], [0.0; 2]);
        for cell in 0..CELLS {
            let time = (cell as f64 + 0.5) / CELLS as f64 - 0.5;
            let (own, cross) = (
                f64::from(leftovers.information.row(cell)[bin]),
                f64::from(leftovers.cross.row(cell)[bin].im),
            );
            information =
                [information[0] + own, information[1] + own * time, information[2] + own * time * time];
            turn = [turn[0] + cross, turn[1] + cross * time];
        }
        // The path takes up whatever is constant.
        let mean_time = information[1] / (information[0] + 1e-20);
        let speed = std::f64::consts::PI * bin as f64 / (bins - 1) as f64;
        pull -= speed * (turn[1] - mean_time * turn[0]);
        total += speed * speed * (information[2] - mean_time * information[1]);
    }
    (pull / total, pull * pull / total)
}
