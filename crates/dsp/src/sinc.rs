//! Fractional delay: reading a signal between its samples with a windowed sinc.

use std::f64::consts::PI;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::{lanes::LANES, simd};

/// Kernels between two samples, for each tap. With straight lines between them, the error stays below −90 dB.
const PHASES_PER_TAP: usize = 4;

/// A sum of cosines that tapers a sinc.
#[derive(Clone, Copy)]
pub enum Taper {
    /// Stays flat nearer to half the rate.
    Blackman,
    /// Is more exact below that.
    Nuttall,
}

impl Taper {
    /// Its height at `angle`, from 1 at 0 down to 0 at ±π. One cosine gives the others.
    fn at(self, angle: f64) -> f64 {
        let cosine = angle.cos();
        match self {
            Self::Blackman => 0.34 + 0.5 * cosine + 0.16 * cosine * cosine,
            Self::Nuttall => 0.211_536 + cosine * (0.449_584 + cosine * (0.288_464 + cosine * 0.050_416)),
        }
    }
}

/// The weight of a sample that lies `distance` samples from the place that is read.
pub fn sinc(distance: f64) -> f64 {
    if distance == 0.0 { 1.0 } else { (PI * distance).sin() / (PI * distance) }
}

/// The same, tapered to nothing at a distance of `reach`.
pub fn windowed_sinc(distance: f64, reach: f64, taper: Taper) -> f32 {
    (taper.at(PI * distance / reach) * sinc(distance)) as f32
}

/// A polyphase table of windowed sincs, for a delay that changes with every sample. Only `new` allocates.
pub struct SincInterpolator {
    level: Level,
    taps: usize,
    /// One after another, for the fractions of a sample from 0 to 1, both included.
    kernels: Vec<f32>,
}

impl SincInterpolator {
    /// `taps` is a power of two, from 16 up. It is exact to 90 dB up to `1 − 8 / taps` of half the rate.
    pub fn new(taps: usize) -> Self {
        let (phases, reach) = (PHASES_PER_TAP * taps, (taps / 2) as f64);
        let kernel = |phase: usize| {
            let centre = reach - 1.0 + phase as f64 / phases as f64;
            (0..taps).map(move |tap| windowed_sinc(tap as f64 - centre, reach, Taper::Nuttall))
        };
        Self { level: simd::level(), taps, kernels: (0..=phases).flat_map(kernel).collect() }
    }

    /// The samples that `read` takes for so many outputs: where they start, and how many they are.
    pub fn input_span(&self, position: f64, speed: f64, outputs: usize) -> (i64, usize) {
        (
            position.floor() as i64 + 1 - self.taps as i64 / 2,
            (outputs as f64 * speed) as usize + self.taps + 1,
        )
    }

    /// Sets `outputs[n]` to the signal at `position + n · speed`. `input` holds the samples of `input_span`.
    pub fn read(&self, input: &[f32], position: f64, speed: f64, outputs: &mut [f32]) {
        dispatch!(self.level, simd => self.read_from(simd, input, position - position.floor(), speed, outputs));
    }

    #[simd]
    fn read_from<S: Simd>(&self, _: S, input: &[f32], fraction: f64, speed: f64, outputs: &mut [f32]) {
        let (taps, phases) = (self.taps, PHASES_PER_TAP * self.taps);
        for (index, output) in outputs.iter_mut().enumerate() {
            let place = (fraction + index as f64 * speed) * phases as f64;
            let whole = place as i64 as usize;
            let (below, above) = self.kernels[(whole & (phases - 1)) * taps..][..2 * taps].split_at(taps);
            let samples = &input[whole >> phases.trailing_zeros()..][..taps];
            *output = between_kernels(samples, below, above, (place - place as i64 as f64) as f32);
        }
    }
}

#[inline(always)]
fn between_kernels(samples: &[f32], below: &[f32], above: &[f32], share: f32) -> f32 {
    // Separate sums, so that the loop is vectorised.
    let mut sums = [0.0; LANES];
    let [samples, below, above] = [samples, below, above].map(|run| run.as_chunks::<LANES>().0);
    for ((samples, below), above) in samples.iter().zip(below).zip(above) {
        for lane in 0..LANES {
            sums[lane] += samples[lane] * (below[lane] + share * (above[lane] - below[lane]));
        }
    }
    let quarters: [f32; 4] =
        std::array::from_fn(|lane| sums[lane] + sums[lane + 4] + sums[lane + 8] + sums[lane + 12]);
    quarters.iter().sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At a share of half the rate.
    fn tone(share: f64, position: f64) -> f64 {
        (PI * share * position + 0.3).sin()
    }

    #[test]
    fn either_taper_delays_a_tone_by_a_fraction_of_a_sample() {
        for taper in [Taper::Blackman, Taper::Nuttall] {
            let term = |at: f64| tone(0.8, at) * f64::from(windowed_sinc(at - 0.37, 33.0, taper));
            let read: f64 = (-32..32).map(f64::from).map(term).sum();
            assert!((read - tone(0.8, 0.37)).abs() < 2e-4, "{read}");
        }
    }

    #[test]
    fn reads_tones_at_another_speed_to_90_db() {
        for (taps, position, speed) in [(64, 100.99, 1.003), (128, -7.25, 0.9995)] {
            let interpolator = SincInterpolator::new(taps);
            let (start, length) = interpolator.input_span(position, speed, 500);
            for share in [0.01, 0.5, 1.0 - 8.0 / taps as f64] {
                let input: Vec<f32> =
                    (start..).take(length).map(|at| tone(share, at as f64) as f32).collect();
                let mut outputs = [0.0; 500];
                interpolator.read(&input, position, speed, &mut outputs);
                for (index, &output) in outputs.iter().enumerate() {
                    let error = f64::from(output) - tone(share, position + index as f64 * speed);
                    assert!(error.abs() < 3.2e-5, "{taps} taps at {share}: {error}");
                }
            }
        }
    }
}
