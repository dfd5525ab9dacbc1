//! One primary channel: its filter, its step, and what of its error is let out.

use std::ops::Range;

use super::{control::Control, filter::Filter, kernel::Layout};

/// An error this many times the primary's peak means that an unguarded filter has diverged.
const DIVERGED_GAIN: f32 = 1000.0;
/// With an automatic step, an error past this many times the primary's sample plus its usual level is not let out.
const WILD_GAIN: f32 = 6.0;

pub struct Channel {
    pub filter: Filter,
    pub control: Control,
    pub step: f64,
    /// The step when the last retune began.
    pub old_step: f64,
    pub diverged_at: Option<u64>,
    primary_peak: f32,
}

impl Channel {
    pub fn new(layout: Layout, tick_seconds: f64) -> Self {
        Self {
            filter: Filter::new(layout),
            control: Control::new(layout.floats(), tick_seconds),
            step: 0.0,
            old_step: 0.0,
            diverged_at: None,
            primary_peak: 0.0,
        }
    }

    /// Replaces `samples` with their errors, but from the frame where the filter diverges leaves them alone.
    pub fn copy_until_diverged(&mut self, samples: &mut [f32], frames: Range<usize>, first_frame: u64) {
        for ((sample, &error), frame) in
            samples.iter_mut().zip(&self.filter.errors[frames]).zip(first_frame..)
        {
            self.primary_peak = self.primary_peak.max(sample.abs());
            if self.diverged_at.is_none() && error.abs() <= DIVERGED_GAIN * self.primary_peak {
                *sample = error;
            } else {
                self.diverged_at.get_or_insert(frame);
            }
        }
    }

    /// Replaces `samples` with their errors, except for the bang that a sudden leap of the reference would make.
    #[inline(always)]
    pub fn copy_unless_wild(&self, samples: &mut [f32], frames: Range<usize>) {
        let usual = self.control.primary_level() as f32;
        for (sample, &error) in samples.iter_mut().zip(&self.filter.errors[frames]) {
            *sample = if error.abs() <= WILD_GAIN * (sample.abs() + usual) { error } else { *sample };
        }
    }

    pub fn reset(&mut self) {
        self.filter.weights.fill(0.0);
        self.control.restart(&self.filter.weights);
        (self.primary_peak, self.diverged_at) = (0.0, None);
    }
}
