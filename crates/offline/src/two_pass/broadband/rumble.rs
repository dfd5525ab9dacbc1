//! A second fit, at a very low rate, of what the paths leave below about 10 Hz.
//!
//! A room or a microphone can ring there for a second, while the rest of the lowest band has long died away. The tiles
//! of a path cannot tell the two apart. Little that is wanted lies so low, so plain ridge regression will do.

use std::{f32::consts::PI, ops::Range, sync::Arc};

use unhum_dsp::{
    fft::Complex32,
    learn::wiener::{Correlations, solve},
    level::{dot, energy, mean},
    slices::copy_padded,
};

use crate::two_pass::{
    path::PathInput,
    spectra::{add_scaled, difference, planned},
};

/// Means over blocks first bring the rate down to about this, at which little folds back into the rumble.
const BLOCK_RATE_HZ: f64 = 1000.0;
/// A Fourier transform then divides it by this.
const DECIMATION: usize = 32;
/// The filter's taps, which span about two seconds, and those of them that look ahead.
const TAPS: usize = 64;
const LEAD: usize = 12;
/// What is added to an input's energy, as a share of it. More fits less of chance, and less of the rumble.
const RIDGE: f64 = 0.01;
/// The fit is kept if, in the frames that it has not seen, it leaves less than this share of the rumble.
const WORTHWHILE_SHARE: f64 = 0.5;

/// What the inputs still predict of the rumble in `residual`, if anything, and how many free numbers that took.
pub fn fit(
    rate_hz: f64,
    inputs: &[Arc<PathInput>],
    residual: &[f32],
    trusted: &Range<usize>,
) -> Option<(Vec<f32>, f64)> {
    let block = Some((rate_hz / BLOCK_RATE_HZ) as usize).filter(|&block| block > 0)?;
    let step = block * DECIMATION;
    let frames = Some(residual.len().div_ceil(step)).filter(|_| trusted.len() >= 2 * TAPS * step)?;
    let slowed = |signal: &[f32]| {
        let means: Vec<f32> = signal.chunks(block).map(|part| mean(part) as f32).collect();
        resampled(&means, signal.len().div_ceil(step), DECIMATION, 1)
    };
    let slow_input = |input: &Arc<PathInput>| {
        let (history, mut padded) = (input.layout.history(), vec![0.0; frames + TAPS]);
        let start = (history / step) as i64 - (TAPS - LEAD) as i64;
        copy_padded(&slowed(&input.padded[history % step..]), start, &mut padded);
        let level = energy(&padded).sqrt().max(1e-20) as f32;
        padded.iter().map(|sample| sample / level).collect()
    };
    let (inputs, rumble) = (inputs.iter().map(slow_input).collect::<Vec<Vec<f32>>>(), slowed(residual));
    // One for each trusted frame that is not digital silence and that `is_chosen`, else zero.
    let mask = |is_chosen: fn(usize) -> bool| -> Vec<f32> {
        let is_heard = |frame: usize, part: &[f32]| {
            trusted.contains(&(frame * step)) && part.iter().any(|&own| own != 0.0)
        };
        residual
            .chunks(step)
            .enumerate()
            .map(|(frame, part)| f32::from(is_chosen(frame) && is_heard(frame, part)))
            .collect()
    };
    let fitted = |mask: Vec<f32>| RidgeRegression { inputs: &inputs, mask }.fit(&rumble);
    let unseen = mask(|frame| frame / (TAPS / 2) % 4 == 2);
    let left = difference(&rumble, &fitted(mask(|frame| frame / (TAPS / 2) % 4 != 2)));
    (energy(&masked(&left, &unseen)) < WORTHWHILE_SHARE * energy(&masked(&rumble, &unseen))).then(|| {
        let means = resampled(&fitted(mask(|_| true)), frames, 1, DECIMATION);
        let between = |frame: usize| {
            let place = ((frame as f64 + 0.5) / block as f64 - 0.5).max(0.0);
            let [below, above] = [0, 1].map(|next| means[(place as usize + next).min(means.len() - 1)]);
            below + (place - (place as usize) as f64) as f32 * (above - below)
        };
        ((0..residual.len()).map(between).collect(), (inputs.len() * TAPS) as f64)
    })
}

/// A filter for each input, fitted to the frames at which `mask` is one.
struct RidgeRegression<'a> {
    inputs: &'a [Vec<f32>],
    mask: Vec<f32>,
}

impl RidgeRegression<'_> {
    /// What the best filters predict of `target`, in all its frames.
    fn fit(&mut self, target: &[f32]) -> Vec<f32> {
        let cross = self.correlate(target);
        let taps = solve(self, &cross);
        self.predict(&taps)
    }

    fn columns(&self) -> impl Iterator<Item = &[f32]> {
        self.inputs.iter().flat_map(|input| input.windows(self.mask.len()).skip(1))
    }

    fn predict(&self, taps: &[f64]) -> Vec<f32> {
        let mut sum = vec![0.0; self.mask.len()];
        self.columns().zip(taps).for_each(|(column, &tap)| add_scaled(&mut sum, tap as f32, column));
        sum
    }

    fn correlate(&self, signal: &[f32]) -> Vec<f64> {
        let signal = masked(signal, &self.mask);
        self.columns().map(|column| dot(column, &signal)).collect()
    }
}

impl Correlations for RidgeRegression<'_> {
    fn times(&mut self, taps: &[f64]) -> Vec<f64> {
        self.correlate(&self.predict(taps))
            .iter()
            .zip(taps)
            .map(|(product, tap)| product + RIDGE * tap)
            .collect()
    }
}

fn masked(signal: &[f32], mask: &[f32]) -> Vec<f32> {
    signal.iter().zip(mask).map(|(sample, mask)| sample * mask).collect()
}

/// `signal`, which has `from` frames to each of `count` slow ones, with `to` frames to each.
fn resampled(signal: &[f32], count: usize, from: usize, to: usize) -> Vec<f32> {
    let size = (count + TAPS).next_power_of_two();
    let (mut samples, mut spectrum) = (signal.to_vec(), vec![Complex32::ZERO; size * from / 2 + 1]);
    samples.resize(size * from, 0.0);
    planned(size * from).forward(&mut samples, &mut spectrum);
    spectrum.truncate(size / 2);
    // On the way down, the upper half of the band is rolled off, so that a step does not ring for long.
    for (bin, cell) in spectrum.iter_mut().enumerate() {
        let gain = if from > to && bin > size / 4 {
            (2.0 * PI * bin as f32 / size as f32).sin().powi(2)
        } else {
            1.0
        };
        *cell *= gain / (size * from) as f32;
    }
    spectrum.resize(size * to / 2 + 1, Complex32::ZERO);
    samples.resize(size * to, 0.0);
    planned(size * to).inverse(&mut spectrum, &mut samples);
    samples.truncate(count * to);
    samples
}

#[cfg(test)]
mod tests {
    use signals::{Take, decibels, delayed, sum, through};

    use super::*;
    use crate::two_pass::{path::PathLayout, warp::Alignment};

    #[test]
    fn finds_a_slow_echo_in_the_rumble_and_none_in_another_rumble() {
        let take = Take::new(1, 4000, 20.0);
        let rumble =
            |seed| (0..3).fold(take.with_seed(seed).hiss(1.0), |slow, _| through(&slow, &[1.0 / 400.0; 400]));
        let layout = PathLayout::new(4e3, take.frames, false);
        let inputs =
            [Arc::new(PathInput::new(layout, Alignment::default().read(&rumble(1), 0, layout.padded(0))))];
        let found = |noise: &[f32]| fit(4e3, &inputs, &sum(&take.voice(), noise), &(0..take.frames));
        let echo = delayed(&rumble(1), 4500);
        let left = decibels(&difference(&echo, &found(&echo).unwrap().0), &echo);
        assert!(left < -20.0, "{left:.1} dB");
        assert!(found(&rumble(2)).is_none());
    }
}
