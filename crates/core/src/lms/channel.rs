//! One primary channel: its filter, its step, and what of its error is let out.

use std::ops::Range;

use super::{auto_step::AutoStep, filter::Filter, kernel::TapLayout, rows::Rows};

/// An error this many times the primary's peak means that an unguarded filter has diverged.
const DIVERGED_GAIN: f32 = 1000.0;

pub struct LmsChannel {
    pub filter: Filter,
    pub auto_step: AutoStep,
    pub step: f64,
    /// The step when the last retune began.
    pub old_step: f64,
    pub diverged_at: Option<u64>,
    primary_peak: f32,
    pub is_held: bool,
    /// The weights at the last two reviews. An accident may have begun before the newer.
    checkpoints: [Rows; 2],
}

impl LmsChannel {
    pub fn new(layout: TapLayout, references: usize, tick_seconds: f64) -> Self {
        Self {
            filter: Filter::new(layout, references),
            auto_step: AutoStep::new(layout, references, tick_seconds),
            step: 0.0,
            old_step: 0.0,
            diverged_at: None,
            primary_peak: 0.0,
            is_held: false,
            checkpoints: [(); 2].map(|()| Rows::new(references * layout.floats())),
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

    /// Takes back what an accident has taught, and learns no more until it is over.
    pub fn review(&mut self, accident: bool) {
        let [older, newer] = &mut self.checkpoints;
        if !accident {
            std::mem::swap(older, newer);
            newer.copy_from_slice(&self.filter.weights);
        } else if !self.is_held {
            self.filter.weights.copy_from_slice(older);
            newer.copy_from_slice(older);
        }
        self.auto_step.review(accident, &self.filter.weights);
        self.is_held = accident;
    }

    pub fn reset(&mut self) {
        self.filter.weights.fill(0.0);
        self.auto_step.restart(&self.filter.weights);
        self.checkpoints.iter_mut().for_each(|weights| weights.fill(0.0));
        (self.primary_peak, self.diverged_at, self.is_held) = (0.0, None, false);
    }
}
