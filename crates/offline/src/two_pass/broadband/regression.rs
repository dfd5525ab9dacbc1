//! What a fixed path leaves undone: a clock that drifts, and a gain that varies.

use std::ops::Range;

use rayon::prelude::*;
use unhum_dsp::fft::Complex32;

use crate::two_pass::{
    path::Fitted,
    score_test::{CELLS, ScoreTest},
    smoother::{Observations, best, narrowed, roughnesses},
    spectra::{Matrix, Spectra, Stft, add_scaled, octaves, vectorised},
};

/// How fast the slope of a relative gain may wander, in 1/s³.
const GAIN_ROUGHNESS: (f64, f64) = (1e-9, 30.0);
/// The logarithm of the odds against a gain that varies.
const MODULATION_COST: f64 = 15.0;
/// What seems to vary in fewer bands than this is a wanted tone beating with one of the noise's.
const FEWEST_MODULATED_BANDS: usize = 3;

/// A residual, and the signal whose gain in it is in question.
pub struct Regression<'a> {
    pub stft: &'a Stft,
    pub residual: &'a Spectra,
    pub weights: &'a Matrix<f32>,
    pub regressor: Spectra,
}

/// The sums of one frame and one band.
#[derive(Clone, Copy, Default)]
struct BandSums {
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

    pub fn score_test(&self) -> ScoreTest {
        let (frames, bins) = (self.weights.frames(), self.weights.bins);
        let mut score_test = ScoreTest::new(bins, frames as f32);
        let rows = score_test
            .cross
            .cells
            .par_chunks_mut(bins)
            .zip(score_test.information.cells.par_chunks_mut(bins));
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
        score_test.importance = self.regressor.totals(bins, |frame, totals| {
            vectorised!(
                totals
                    .iter_mut()
                    .zip(self.regressor.row(frame))
                    .for_each(|(total, own)| *total += own.norm_sqr())
            );
        });
        // Roots, so that one loud tone does not decide.
        score_test.importance.iter_mut().for_each(|power| *power = power.sqrt());
        score_test
    }

    fn bands(&self, octaves: &[Range<usize>]) -> Matrix<BandSums> {
        let mut bands = Matrix::<BandSums>::new(self.weights.frames(), octaves.len());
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

    /// Where the regressor is the predicted noise: adds to `noise` the modulation of its gain, if there is one, and
    /// returns how many free numbers that took.
    pub fn add_modulation(&self, rate_hz: f64, noise: &mut [f32]) -> f64 {
        let octaves = octaves(8, self.weights.bins);
        OctaveSums { regression: self, bands: self.bands(&octaves), octaves }.modulation(rate_hz, noise)
    }
}

struct OctaveSums<'a> {
    regression: &'a Regression<'a>,
    octaves: Vec<Range<usize>>,
    bands: Matrix<BandSums>,
}

impl OctaveSums<'_> {
    /// Lets the noise's gain vary, first as a whole and then in each band, and adds the change to `noise`.
    /// Returns how many free numbers that took.
    fn modulation(&self, rate_hz: f64, noise: &mut [f32]) -> f64 {
        let bands = &self.bands;
        let (frames, count) = (bands.frames(), bands.bins);
        let hop_seconds = self.regression.stft.hop() as f64 / rate_hz;
        let mut changes = Spectra::new(frames, count);
        let choices = roughnesses(GAIN_ROUGHNESS.0, GAIN_ROUGHNESS.1)
            .map(|modulation| modulation * hop_seconds.powi(3));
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
            let observations = Observations::new(values, information, 1.0);
            let evidence = observations.evidence(&choices);
            let choice = best(evidence);
            (evidence[choice] > MODULATION_COST).then(|| {
                (group, observations.curve(choices[choice]), 2.0 * observations.freedom(choices[choice]))
            })
        };
        let mut freedom = 0.0;
        for (width, fewest) in [(count, 1), (1, FEWEST_MODULATED_BANDS)] {
            let modulations: Vec<_> =
                (0..count).step_by(width).filter_map(|band| fit(band..band + width, &changes)).collect();
            for (group, curve, own_freedom) in modulations.iter().filter(|_| modulations.len() >= fewest) {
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
pub fn drift_error(score_test: &ScoreTest) -> (f64, f64) {
    let bins = score_test.importance.len();
    let (mut pull, mut total) = (0.0, 1e-20);
    for bin in 1..bins {
        let (mut information, mut turn) = ([0.0; 3], [0.0; 2]);
        for cell in 0..CELLS {
            let time = (cell as f64 + 0.5) / CELLS as f64 - 0.5;
            let (own, cross) = (
                f64::from(score_test.information.row(cell)[bin]),
                f64::from(score_test.cross.row(cell)[bin].im),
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

#[cfg(test)]
mod tests {
    use signals::{Take, decibels, difference, drifted, sum};

    use super::*;
    use crate::two_pass::weights::Weigher;

    /// Hands `ask` the regression on `predicted` of what that leaves of a voice under `noise`.
    fn regress<T>(take: Take, noise: &[f32], predicted: &[f32], ask: impl FnOnce(Regression) -> T) -> T {
        let (stft, primary) = (Stft::new(512), sum(&take.voice(), noise));
        let residual = stft.spectra(&difference(&primary, predicted));
        let weights = Weigher::new(&stft, &primary, 0..primary.len()).weights(&residual);
        ask(Regression {
            stft: &stft,
            residual: &residual,
            weights: &weights,
            regressor: stft.spectra(predicted),
        })
    }

    #[test]
    fn measures_a_drift_of_a_small_part_of_a_frame() {
        let take = Take::new(1, 8000, 8.0);
        let fan = take.fan();
        // Half a part in a million, about the middle, which is where a path would have put the delay.
        let early = drifted(&fan, 0.25);
        let reversed = |signal: &[f32]| signal.iter().rev().copied().collect::<Vec<_>>();
        let noise = reversed(&drifted(&reversed(&early), 0.25));
        let noise = sum(&noise, &take.hiss(0.003));
        let (frames, evidence) =
            regress(take, &noise, &fan, |regression| drift_error(&regression.score_test()));
        assert!((frames + 0.032).abs() < 0.01 && evidence > 100.0, "{frames} {evidence}");
    }

    #[test]
    fn follows_a_gain_that_varies_and_leaves_a_steady_one() {
        let take = Take::new(2, 8000, 8.0);
        let fan = take.fan();
        let followed = |noise: &[f32]| {
            let mut found = fan.clone();
            regress(take, noise, &fan, |regression| regression.add_modulation(8e3, &mut found));
            found
        };
        assert!(followed(&fan) == fan);
        let noise: Vec<f32> = fan
            .iter()
            .enumerate()
            .map(|(frame, own)| own * (1.0 + 0.1 * (frame as f32 / 8e3).sin()))
            .collect();
        let left = decibels(&difference(&noise, &followed(&noise)), &difference(&noise, &fan));
        assert!(left < -10.0, "{left:.1} dB");
    }
}
