//! How far each cell of a residual can be trusted: the inverse of the power around it.
//!
//! A fit so weighted learns from the gaps in the wanted signal, and all but ignores the cells that it fills.

use std::ops::Range;

use rayon::prelude::*;
use unhum_dsp::{fft::Complex32, level::energy};

use super::spectra::{Matrix, Spectra, Stft, vectorised};

/// No cell counts as quieter than this share of the primary's mean power, which is about where f32 ends.
const QUIETEST: f64 = 1e-11;

#[derive(Clone)]
pub struct Weigher {
    /// Frames that hang over an end or hold digital silence say nothing about the noise.
    usable: Vec<bool>,
    floor: f32,
}

impl Weigher {
    pub fn new(stft: &Stft, primary: &[f32], trusted: Range<usize>) -> Self {
        let hop = stft.hop();
        let is_usable = |(start, part): (usize, &[f32])| {
            start >= trusted.start && start + hop <= trusted.end && sounds_throughout(part)
        };
        let mut hops = vec![false];
        hops.extend((0..).step_by(hop).zip(primary.chunks(hop)).map(is_usable));
        hops.push(false);
        let mean_square = energy(primary) / primary.len().max(1) as f64;
        Self {
            usable: hops.windows(2).map(|pair| pair[0] && pair[1]).collect(),
            floor: (QUIETEST * mean_square * hop as f64).max(1e-20) as f32,
        }
    }

    pub fn weigh(&self, residual: &Spectra, weights: &mut Matrix<f32>) {
        let (bins, last) = (residual.bins, residual.frames() - 1);
        weights.par_runs().for_each(|(first, run)| {
            let mut around = [first.saturating_sub(1), first, first].map(|frame| {
                let mut powers = vec![0.0; bins];
                spread_power(residual.row(frame), &mut powers);
                powers
            });
            for (frame, row) in (first..).zip(run.chunks_exact_mut(bins)) {
                spread_power(residual.row(last.min(frame + 1)), &mut around[2]);
                let trust = if self.usable[frame] { 9.0 } else { 0.0 };
                let floor = 9.0 * self.floor;
                let powers = around[0].iter().zip(&around[1]).zip(&around[2]);
                vectorised!(for (weight, ((before, now), after)) in row.iter_mut().zip(powers) {
                    *weight = trust / (before + now + after + floor);
                });
                around.rotate_left(1);
            }
        });
    }

    pub fn weights(&self, residual: &Spectra) -> Matrix<f32> {
        let mut weights = Matrix::new(residual.frames(), residual.bins);
        self.weigh(residual, &mut weights);
        weights
    }
}

/// The audio of `spectra` with the power of each cell multiplied by its weight.
pub fn weighted(stft: &Stft, spectra: &Spectra, weights: &Matrix<f32>, frames: usize) -> Vec<f32> {
    stft.synthesise(frames, |frame, spectrum| {
        let factors = spectra.row(frame).iter().zip(weights.row(frame));
        vectorised!(
            spectrum.iter_mut().zip(factors).for_each(|(cell, (own, weight))| *cell = own * weight.sqrt())
        );
    })
}

/// Whether no long run of the samples is digital silence.
pub fn sounds_throughout(samples: &[f32]) -> bool {
    samples.chunks_exact((samples.len() / 4).max(16)).all(|run| run.iter().any(|&sample| sample != 0.0))
}

/// The power of each bin and its two neighbours together.
fn spread_power(spectrum: &[Complex32], powers: &mut [f32]) {
    let last = spectrum.len() - 1;
    let neighbours = spectrum.iter().zip(&spectrum[1..]).zip(&spectrum[2..]);
    vectorised!(for (power, ((below, own), above)) in powers[1..].iter_mut().zip(neighbours) {
        *power = below.norm_sqr() + own.norm_sqr() + above.norm_sqr();
    });
    (powers[0], powers[last]) = (powers[1], powers[last - 1]);
}

/// For each frame, the sum of the logarithms of its weights: the likelihood of the residual, but for a constant.
pub fn log_likelihoods(weights: &Matrix<f32>) -> Vec<f64> {
    // A product of a few weights at a time cannot leave the range of f64, and saves most of the logarithms.
    let log = |run: &[f32]| run.iter().map(|&weight| f64::from(weight)).product::<f64>().ln();
    let frame = |row: &[f32]| if row[0] > 0.0 { row.chunks(12).map(log).sum() } else { 0.0 };
    weights.cells.chunks_exact(weights.bins).map(frame).collect()
}
