//! The reference, read at the primary's clock.

use std::{ops::Range, sync::LazyLock};

use rayon::prelude::*;
use unhum_dsp::{sinc::SincInterpolator, slices::copy_padded};

use super::spectra::TASK_SAMPLES;

/// This many taps are exact to 90 dB up to 94% of the highest frequency.
const SINC_TAPS: usize = 128;
static INTERPOLATOR: LazyLock<SincInterpolator> = LazyLock::new(|| SincInterpolator::new(SINC_TAPS));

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
        let speed = 1.0 - self.drift;
        aligned.par_chunks_mut(TASK_SAMPLES).enumerate().for_each(|(task, run)| {
            let frame = (frames.start + (task * TASK_SAMPLES) as i64) as f64;
            let place = frame - self.delay_at(frame) - start as f64;
            let (first, length) = INTERPOLATOR.input_span(place, speed, run.len());
            let mut input = vec![0.0; length];
            copy_padded(signal, first, &mut input);
            INTERPOLATOR.read(&input, place, speed, run);
        });
        aligned
    }
}
