//! The reference, read at the primary's clock.

use std::{f64::consts::PI, ops::Range, sync::LazyLock};

use rayon::prelude::*;
use unhum_dsp::slices::copy_padded;

use super::spectra::{TASK_SAMPLES, vectorised};

/// This many taps are exact to 90 dB up to 94% of the highest frequency.
const SINC_TAPS: usize = 128;
const SINC_PHASES: usize = 512;

/// The noise at the primary's frame `n` is the reference's at `n − delay_frames − drift · n`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Alignment {
    /// A whole number where there is no drift.
    pub delay_frames: f64,
    pub drift: f64,
}

impl Alignment {
    pub fn delay_at(&self, frame: f64) -> f64 {
        self.delay_frames + self.drift * frame
    }

    /// With another drift, and the same delay at `frame`.
    pub fn turned(&self, frame: f64, drift: f64) -> Self {
        let delay_frames = self.delay_at(frame) - drift * frame;
        Self { delay_frames: if drift == 0.0 { delay_frames.round() } else { delay_frames }, drift }
    }

    /// What `signal`, which starts at frame `start`, holds for some frames of the primary.
    pub fn read(&self, signal: &[f32], start: i64, frames: Range<i64>) -> Vec<f32> {
        let mut aligned = vec![0.0; (frames.end - frames.start) as usize];
        if self.drift == 0.0 {
            copy_padded(signal, frames.start - start - self.delay_frames as i64, &mut aligned);
            return aligned;
        }
        let sincs = &*SINCS;
        aligned.par_chunks_mut(TASK_SAMPLES).enumerate().for_each(|(task, run)| {
            let frame = (frames.start + (task * TASK_SAMPLES) as i64) as f64;
            let place = frame - self.delay_at(frame) - start as f64;
            let mut input = vec![0.0; (run.len() as f64 * (1.0 - self.drift)) as usize + SINC_TAPS + 2];
            copy_padded(signal, place.floor() as i64 + 1 - SINC_TAPS as i64 / 2, &mut input);
            let fraction = place - place.floor();
            vectorised!(for (index, sample) in run.iter_mut().enumerate() {
                let phases = (fraction + index as f64 * (1.0 - self.drift)) * SINC_PHASES as f64;
                let (whole, share) = (phases as usize, (phases - phases.floor()) as f32);
                let pair = &sincs[whole % SINC_PHASES..][..2];
                *sample = interpolate(&input[whole / SINC_PHASES..][..SINC_TAPS], &pair[0], &pair[1], share);
            });
        });
        aligned
    }
}

#[inline(always)]
fn interpolate(input: &[f32], below: &[f32], above: &[f32], share: f32) -> f32 {
    let mut sums = [0.0; 16];
    let [input, below, above] = [input, below, above].map(|run| run.as_chunks::<16>().0);
    for ((input, below), above) in input.iter().zip(below).zip(above) {
        for lane in 0..16 {
            sums[lane] += input[lane] * (below[lane] + share * (above[lane] - below[lane]));
        }
    }
    let quarters: [f32; 4] =
        std::array::from_fn(|lane| sums[lane] + sums[lane + 4] + sums[lane + 8] + sums[lane + 12]);
    quarters.iter().sum()
}

/// Windowed sincs for every fraction of a frame from 0 to 1, both included.
static SINCS: LazyLock<Vec<[f32; SINC_TAPS]>> = LazyLock::new(|| {
    let tap = |distance: f64| {
        let angle = 2.0 * PI * distance / SINC_TAPS as f64;
        let nuttall = [0.355_768, 0.487_396, 0.144_232, 0.012_604];
        let window: f64 =
            (0..).zip(nuttall).map(|(order, share)| share * (f64::from(order) * angle).cos()).sum();
        if distance == 0.0 { 1.0 } else { (window * (PI * distance).sin() / (PI * distance)) as f32 }
    };
    let sinc = |phase: usize| {
        let centre = (SINC_TAPS / 2 - 1) as f64 + phase as f64 / SINC_PHASES as f64;
        std::array::from_fn(|index| tap(index as f64 - centre))
    };
    (0..=SINC_PHASES).map(sinc).collect()
});
