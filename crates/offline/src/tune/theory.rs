//! What a recording's correlations predict of an LMS filter, without running it.
//!
//! The error of LMS is that of steepest descent, plus the noise that the wanted signal shakes into the
//! weights: `η/2·tr(R·S)`, where `S` is to the wanted signal what `R` is to the reference.

use rayon::prelude::*;
use unhum_dsp::{
    fft::{Complex32, Fft},
    learn::{
        descent::{Descent, largest_eigenvalue},
        wiener,
        wiener::{Correlations, Toeplitz, dot},
    },
    level::energy,
    slices::copy_padded,
};

use super::stretch::Piece;

/// The share of the stretch over which each end is faded. Abrupt ends would count as noise left.
const FADE_SHARE: f64 = 0.05;
/// Rounding hides any smaller share of the noise.
const FINEST_ERROR: f64 = 1e-5;
/// One round of descent stands for many samples. In units of `1/λmax`, its step starts small, to
/// follow the fastest modes, and grows as they die out.
const FIRST_STRIDE: f64 = 0.02;
const STRIDE_GROWTH: f64 = 1.1;
const LONGEST_STRIDE: f64 = 1.7;

/// Correlations of one channel from lag 0, with the reference and the noise each scaled to a power of 1.
pub struct Statistics {
    reference: Vec<f64>,
    cross: Vec<f64>,
    wanted: Vec<f64>,
    /// The reference's real mean square.
    pub mean_square: f64,
}

impl Statistics {
    pub fn measure(pieces: &[Piece], channel: usize, lags: usize) -> Self {
        let whole = |part: &(dyn Fn(&Piece) -> Vec<f32> + Sync)| {
            faded(pieces.iter().map(part).collect::<Vec<_>>().concat())
        };
        let reference = whole(&|piece| piece.reference.clone());
        let noise = whole(&|piece| piece.residue(&piece.primaries, channel));
        let wanted = whole(&|piece| piece.channel(&piece.wanted, channel).to_vec());
        let pairs = [(&reference, &reference), (&noise, &reference), (&wanted, &wanted)];
        let found: Vec<_> =
            pairs.par_iter().map(|(later, earlier)| correlation(later, earlier, lags)).collect();
        let [reference_energy, noise_energy] = [&reference, &noise].map(|signal| energy(signal).max(1e-60));
        let scaled = |index: usize, energy: f64| found[index].iter().map(|value| value / energy).collect();
        Self {
            reference: scaled(0, reference_energy),
            cross: scaled(1, (reference_energy * noise_energy).sqrt()),
            wanted: scaled(2, noise_energy),
            mean_square: reference_energy / (reference.len() as f64 * (1.0 - FADE_SHARE * 4.0 / 3.0)),
        }
    }

    /// For each of these rising lengths, the share of the noise that the best fixed filter leaves.
    pub fn wiener_errors(&self, lengths: Vec<usize>) -> Vec<(usize, f64)> {
        let solve = |taps: usize| {
            let mut inputs = Toeplitz::new(&self.reference[..taps]);
            let weights = wiener::solve(&mut inputs, &self.cross[..taps]);
            (taps, 1.0 - 2.0 * dot(&self.cross, &weights) + dot(&weights, &inputs.times(&weights)))
        };
        let mut errors: Vec<_> = lengths.into_par_iter().map(solve).collect();
        // The solver may stop short, but a longer filter can always do what a shorter one does.
        let mut least = 1.0;
        for (_, error) in &mut errors {
            least = error.max(FINEST_ERROR).min(least);
            *error = least;
        }
        errors
    }

    /// Follows the descent until `η × frames` reaches `progress`, or for at most `rounds`.
    pub fn predict(&self, taps: usize, progress: f64, rounds: usize) -> Prediction {
        let mut inputs = Toeplitz::new(&self.reference[..taps]);
        let eigenvalue = largest_eigenvalue(&mut inputs, taps).max(1.0);
        let mut descent = Descent::new(&mut inputs, &self.cross[..taps]);
        let (mut errors, mut done, mut stride) = (vec![(0.0, 1.0)], 0.0, FIRST_STRIDE);
        while done < progress && errors.len() <= rounds {
            let error = (1.0 - descent.advance(stride / eigenvalue)).max(FINEST_ERROR);
            done += stride / eigenvalue / self.mean_square;
            errors.push((done, error));
            stride = (stride * STRIDE_GROWTH).min(LONGEST_STRIDE);
        }
        let overlap = |lag: usize| (taps - lag) as f64 * self.reference[lag] * self.wanted[lag];
        let shaken = (2.0 * (0..taps).map(overlap).sum::<f64>() - overlap(0)).max(0.0);
        Prediction {
            errors,
            shaken: shaken * self.mean_square / 2.0,
            trace: taps as f64 * self.mean_square,
            largest_eigenvalue: eigenvalue * self.mean_square,
        }
    }
}

/// The learning of a filter of one length, at any step.
pub struct Prediction {
    /// The share of the noise that is left, against `η × frames`.
    errors: Vec<(f64, f64)>,
    /// The error that the wanted signal adds for each unit of step.
    shaken: f64,
    pub trace: f64,
    pub largest_eigenvalue: f64,
}

impl Prediction {
    /// The error after so many frames at μ-LMS's step η, as a share of the noise.
    pub fn error(&self, step: f64, frames: f64) -> f64 {
        let progress = step * frames;
        let index = self.errors.partition_point(|&(done, _)| done <= progress);
        let (from, before) = self.errors[index - 1];
        let left = self
            .errors
            .get(index)
            .map_or(before, |(to, after)| before + (after - before) * (progress - from) / (to - from));
        // The weights gather their noise about as fast as they learn.
        left + step * (self.shaken + left * self.trace / 2.0) * (1.0 - left).max(0.5)
    }

    /// The mean of `error` between two frames.
    pub fn mean_error(&self, step: f64, from: f64, to: f64) -> f64 {
        const POINTS: usize = 100;
        // The points crowd towards the start, where the error changes fastest.
        let places = (0..POINTS).map(|point| (point as f64 + 0.5) / POINTS as f64);
        places.map(|place| 2.0 * place * self.error(step, from + (to - from) * place * place)).sum::<f64>()
            / POINTS as f64
    }
}

fn faded(mut signal: Vec<f32>) -> Vec<f32> {
    let (length, fade) = (signal.len(), (signal.len() as f64 * FADE_SHARE) as usize);
    for index in 0..fade {
        let gain = (index as f32 + 0.5) / fade as f32;
        signal[index] *= gain;
        signal[length - 1 - index] *= gain;
    }
    signal
}

/// `Σ later(n)·earlier(n − lag)` for each lag below `lags`.
fn correlation(later: &[f32], earlier: &[f32], lags: usize) -> Vec<f64> {
    let mut fft = Fft::new(4 * lags.next_power_of_two());
    let (size, hop) = (fft.size(), fft.size() - lags);
    let [mut short, mut long, mut sum] = [(); 3].map(|()| vec![Complex32::ZERO; fft.bins()]);
    let mut samples = vec![0.0; size];
    for (start, part) in (0..).step_by(hop).zip(earlier.chunks(hop)) {
        copy_padded(part, 0, &mut samples);
        fft.forward(&mut samples, &mut short);
        copy_padded(later, start, &mut samples);
        fft.forward(&mut samples, &mut long);
        sum.iter_mut()
            .zip(long.iter().zip(&short))
            .for_each(|(sum, (long, short))| *sum += long * short.conj() / size as f32);
    }
    fft.inverse(&mut sum, &mut samples);
    samples[..lags].iter().map(|&value| f64::from(value)).collect()
}
