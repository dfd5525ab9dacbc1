//! Filtering the reference, and correlating with it, from spectra that are taken only once.

use std::ops::Range;

use rayon::prelude::*;
use unhum_dsp::{fft::Complex32, slices::copy_padded};

use crate::two_pass::spectra::{Spectra, TASK_SAMPLES, add_scaled, planned, vectorised};

/// Below this size, a transform saves less than its set-up costs.
const SMALLEST_BLOCK: usize = 4096;

/// Overlap-save convolution: `output[n] = Σ taps[j] · signal[n + origin − j]`, for `j` within a range.
pub struct Convolver {
    reach: Range<usize>,
    size: usize,
    blocks: Spectra,
}

impl Convolver {
    pub fn new(signal: &[f32], origin: usize, reach: Range<usize>, frames: usize) -> Self {
        let times = if reach.len() > TASK_SAMPLES / 4 { 2 } else { 4 };
        let size = (times * reach.len()).next_power_of_two().max(SMALLEST_BLOCK);
        let (hop, bins) = (size - reach.len(), size / 2 + 1);
        let mut blocks = Spectra::new(frames.div_ceil(hop), bins);
        blocks.par_runs().for_each(|(first, run)| {
            let (mut fft, mut samples) = (planned(size), vec![0.0; size]);
            for (block, spectrum) in (first..).zip(run.chunks_exact_mut(bins)) {
                copy_padded(signal, (block * hop + origin) as i64 - reach.end as i64, &mut samples);
                fft.forward(&mut samples, spectrum);
            }
        });
        Self { reach, size, blocks }
    }

    fn hop(&self) -> usize {
        self.size - self.reach.len()
    }

    fn task_blocks(&self) -> usize {
        (2 * TASK_SAMPLES).div_ceil(self.hop())
    }

    /// Adds the filtered signal to `output`. Taps outside the reach are ignored.
    pub fn add_filtered(&self, taps: &[f32], output: &mut [f32]) {
        let mut samples: Vec<f32> =
            taps[self.reach.clone()].iter().map(|tap| tap / self.size as f32).collect();
        samples.resize(self.size, 0.0);
        let mut response = vec![Complex32::ZERO; self.blocks.bins];
        planned(self.size).forward(&mut samples, &mut response);
        output.par_chunks_mut(self.task_blocks() * self.hop()).enumerate().for_each(|(task, run)| {
            let (mut fft, mut samples, mut spectrum) =
                (planned(self.size), samples.clone(), response.clone());
            for (block, part) in (task * self.task_blocks()..).zip(run.chunks_mut(self.hop())) {
                let factors = self.blocks.row(block).iter().zip(&response);
                vectorised!(spectrum.iter_mut().zip(factors).for_each(|(cell, (a, b))| *cell = a * b));
                fft.inverse(&mut spectrum, &mut samples);
                add_scaled(part, 1.0, &samples[self.reach.len()..]);
            }
        });
    }

    /// The transpose of filtering: what each tap's input has in common with `error`. Zero outside the reach.
    pub fn correlate(&self, error: &[f32], taps: &mut [f32]) {
        let zeros = vec![Complex32::ZERO; self.blocks.bins];
        let run = |(task, run): (usize, &[f32])| {
            let (mut fft, mut samples) = (planned(self.size), vec![0.0; self.size]);
            let (mut spectrum, mut total) = (zeros.clone(), zeros.clone());
            for (block, part) in (task * self.task_blocks()..).zip(run.chunks(self.hop())) {
                copy_padded(part, -(self.reach.len() as i64), &mut samples);
                fft.forward(&mut samples, &mut spectrum);
                let factors = spectrum.iter().zip(self.blocks.row(block));
                vectorised!(total.iter_mut().zip(factors).for_each(|(cell, (a, b))| *cell += a * b.conj()));
            }
            total
        };
        let runs: Vec<_> = error.par_chunks(self.task_blocks() * self.hop()).enumerate().map(run).collect();
        let mut total = zeros;
        for run in runs {
            total.iter_mut().zip(run).for_each(|(total, cell)| *total += cell / self.size as f32);
        }
        let mut samples = vec![0.0; self.size];
        planned(self.size).inverse(&mut total, &mut samples);
        taps.fill(0.0);
        taps[self.reach.clone()].copy_from_slice(&samples[..self.reach.len()]);
    }
}
