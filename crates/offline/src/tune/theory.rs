//! What a recording's correlations predict of an LMS filter, without running it.
//!
//! The error of LMS is that of steepest descent, plus the noise that the wanted signal shakes into the
//! weights: `η/2·tr(R·S)`, where `S` is to the wanted signal what `R` is to the references.

use rayon::prelude::*;
use unhum_dsp::{
    fft::{Complex32, Fft},
    learn::{
        descent::{Descent, largest_eigenvalue},
        wiener,
        wiener::Correlations,
    },
    level::{dot, energy},
    slices::copy_padded,
    toeplitz::BlockToeplitz,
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

/// Correlations of one channel from lag 0, with the noise scaled to a power of 1, and the references together too.
pub struct Statistics {
    /// Of each reference with each.
    references: Vec<Vec<Vec<f64>>>,
    /// Of the noise with each reference.
    cross: Vec<Vec<f64>>,
    wanted: Vec<f64>,
    /// The sum of the references' real mean squares.
    pub mean_square: f64,
}

impl Statistics {
    pub fn measure(pieces: &[Piece], channel: usize, references: usize, lags: usize) -> Self {
        let whole = |part: &(dyn Fn(&Piece) -> Vec<f32> + Sync)| {
            faded(pieces.iter().map(part).collect::<Vec<_>>().concat())
        };
        let references: Vec<_> = (0..references)
            .map(|reference| whole(&|piece| piece.channel(&piece.references, reference).to_vec()))
            .collect();
        let noise = whole(&|piece| piece.residue(&piece.primaries, channel));
        let wanted = whole(&|piece| piece.channel(&piece.wanted, channel).to_vec());
        let reference_energy = references.iter().map(|reference| energy(reference)).sum::<f64>().max(1e-60);
        let noise_energy = energy(&noise).max(1e-60);
        let with_each = |later: &[f32], energy: f64| {
            references.par_iter().map(|earlier| correlation(later, earlier, lags, energy)).collect()
        };
        let (among, (cross, wanted)) = rayon::join(
            || references.iter().map(|later| with_each(later, reference_energy)).collect(),
            || {
                rayon::join(
                    || with_each(&noise, (reference_energy * noise_energy).sqrt()),
                    || correlation(&wanted, &wanted, lags, noise_energy),
                )
            },
        );
        Self {
            references: among,
            cross,
            wanted,
            mean_square: reference_energy / (noise.len() as f64 * (1.0 - FADE_SHARE * 4.0 / 3.0)),
        }
    }

    /// Each reference's share of the power of all.
    pub fn power_shares(&self) -> Vec<f64> {
        self.autocorrelations().map(|lags| lags[0]).collect()
    }

    fn autocorrelations(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.references.iter().enumerate().map(|(reference, row)| &row[reference])
    }

    /// `R` and `P` for so many taps of each reference.
    fn normal_equations(&self, taps: usize) -> (BlockToeplitz, Vec<f64>) {
        (
            BlockToeplitz::new(&self.references, taps),
            self.cross.iter().flat_map(|lags| &lags[..taps]).copied().collect(),
        )
    }

    /// For each of these rising lengths, the share of the noise that the best fixed filter leaves.
    pub fn wiener_errors(&self, lengths: Vec<usize>) -> Vec<(usize, f64)> {
        let solve = |taps: usize| {
            let (mut inputs, cross) = self.normal_equations(taps);
            let weights = wiener::solve(&mut inputs, &cross);
            (taps, 1.0 - 2.0 * dot(&cross, &weights) + dot(&weights, &inputs.times(&weights)))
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
    pub fn predict(&self, taps: usize, progress: f64, rounds: usize) -> LearningModel {
        let (mut inputs, cross) = self.normal_equations(taps);
        let eigenvalue = largest_eigenvalue(&mut inputs, cross.len()).max(1.0 / self.references.len() as f64);
        let mut descent = Descent::new(&mut inputs, &cross);
        let (mut errors, mut done, mut stride) = (vec![(0.0, 1.0)], 0.0, FIRST_STRIDE);
        while done < progress && errors.len() <= rounds {
            let error = (1.0 - descent.advance(stride / eigenvalue)).max(FINEST_ERROR);
            done += stride / eigenvalue / self.mean_square;
            errors.push((done, error));
            stride = (stride * STRIDE_GROWTH).min(LONGEST_STRIDE);
        }
        let overlap = |lag: usize| {
            (taps - lag) as f64
                * self.autocorrelations().map(|lags| lags[lag]).sum::<f64>()
                * self.wanted[lag]
        };
        let shaken = (2.0 * (0..taps).map(overlap).sum::<f64>() - overlap(0)).max(0.0);
        LearningModel {
            errors,
            shaken: shaken * self.mean_square / 2.0,
            trace: taps as f64 * self.mean_square,
            largest_eigenvalue: eigenvalue * self.mean_square,
        }
    }
}

/// The learning of a filter of one length, at any step.
pub struct LearningModel {
    /// The share of the noise that is left, against `η × frames`.
    errors: Vec<(f64, f64)>,
    /// The error that the wanted signal adds for each unit of step.
    shaken: f64,
    pub trace: f64,
    pub largest_eigenvalue: f64,
}

impl LearningModel {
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

/// `Σ later(n)·earlier(n − lag)` for each lag below `lags`, divided by `energy`.
fn correlation(later: &[f32], earlier: &[f32], lags: usize, energy: f64) -> Vec<f64> {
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
    samples[..lags].iter().map(|&value| f64::from(value) / energy).collect()
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, scaled, sum};

    use super::*;

    #[test]
    fn predicts_the_depth_and_the_eigenvalue_of_two_white_references() {
        let [first, second] = [1, 2].map(|seed| Take::new(seed, 8000, 10.0).hiss(0.1));
        // A fifth of the noise comes 5 samples late, from a source that the second reference hears beside the first.
        let noise = sum(&first, &scaled(&delayed(&second, 5), 0.5));
        let references = [first.clone(), sum(&first, &second)].concat();
        let frames = noise.len();
        let piece = Piece {
            start: 0,
            frames,
            primaries: noise,
            references,
            wanted: vec![0.0; frames],
            noise: Vec::new(),
        };
        let statistics = Statistics::measure(&[piece], 0, 2, 8);
        let errors = statistics.wiener_errors(vec![4, 8]);
        assert!((errors[0].1 - 0.2).abs() < 0.01 && errors[1].1 < 1e-4, "{errors:?}");
        assert!((statistics.power_shares()[0] - 1.0 / 3.0).abs() < 0.01);
        // Each tap's R is 0.01 × [[1, 1], [1, 2]].
        let prediction = statistics.predict(8, 1e4, 1000);
        assert!((prediction.trace / (8.0 * 0.03) - 1.0).abs() < 0.02);
        assert!((prediction.largest_eigenvalue / 0.02618 - 1.0).abs() < 0.04);
        assert!(prediction.error(0.01, 1e6) < 1e-3);
    }
}
