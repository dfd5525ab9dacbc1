//! μ-LMS and α-LMS: `e = d − w·x`, `w += η·e·x`, exact at every sample.
//!
//! Steps are chosen once a tick, and ticks lie at fixed places in the stream.

mod filter;
mod kernel;
mod rows;
mod step;
mod window;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
pub use step::Rule;

use self::{
    filter::Filter,
    kernel::{GROUP, Layout},
    window::Window,
};
use super::{Canceller, Findings, Format, Step, Tuning};
use crate::dsp::{level::energy, ramp::Ramp, simd};

const MAX_TICK_FRAMES: usize = 64;
/// Shorter ticks catch the start of a word sooner; longer ones cost less.
const TICK_SECONDS: f64 = 0.002;
/// The memory of the running trace: longer is steadier, shorter follows a change of gain sooner.
const TRACE_SECONDS: f64 = 1.0;
/// Where a step outside the bound is held. Above this the guard would cut most samples anyway.
const HELD_SHARE_OF_BOUND: f64 = 0.5;
const STEP_RAMP_SECONDS: f64 = 0.05;
/// An error this many times the primary's peak means that an unguarded filter has diverged.
const DIVERGED_GAIN: f32 = 1000.0;

pub struct Lms {
    level: Level,
    layout: Layout,
    rule: Rule,
    tuning: Tuning,
    tick_frames: usize,
    /// The frames heard since the start.
    frames: u64,
    window: Window,
    channels: Vec<Channel>,
    /// `tr(R)` of the whole reference, if it was measured beforehand.
    measured_trace: Option<f64>,
    running_trace: f64,
    trace_ticks: f64,
    /// The share of the step that is still the one from before the last retune.
    old_step_share: Ramp,
    step_held: bool,
    guarded_samples: u64,
}

struct Channel {
    filter: Filter,
    step: f64,
    old_step: f64,
    primary_peak: f32,
    diverged_at: Option<u64>,
}

impl Lms {
    /// With the whole reference's mean square given, the caller answers for the trace bound.
    pub fn new(format: Format, taps: usize, rule: Rule, step: Step, mean_square: Option<f64>) -> Self {
        Self::on(simd::level(), format, taps, rule, step, mean_square)
    }

    fn on(
        level: Level,
        format: Format,
        taps: usize,
        rule: Rule,
        step: Step,
        mean_square: Option<f64>,
    ) -> Self {
        let layout = dispatch!(level, simd => Layout::new(simd, taps));
        let rate_hz = f64::from(format.rate_hz);
        let tick_frames =
            ((TICK_SECONDS * rate_hz).ceil() as usize).next_multiple_of(GROUP).min(MAX_TICK_FRAMES);
        let channel = |_| Channel {
            filter: Filter::new(layout),
            step: 0.0,
            old_step: 0.0,
            primary_peak: 0.0,
            diverged_at: None,
        };
        let mut lms = Self {
            level,
            layout,
            rule,
            tuning: Tuning { step, frozen: false },
            tick_frames,
            frames: 0,
            window: Window::new(layout),
            channels: (0..format.primaries).map(channel).collect(),
            measured_trace: mean_square.map(|mean_square| taps as f64 * mean_square),
            running_trace: 0.0,
            trace_ticks: TRACE_SECONDS * rate_hz / tick_frames as f64,
            old_step_share: Ramp::new(STEP_RAMP_SECONDS, format.rate_hz),
            step_held: false,
            guarded_samples: 0,
        };
        lms.choose_steps();
        lms
    }

    fn frame_in_tick(&self) -> usize {
        (self.frames % self.tick_frames as u64) as usize
    }

    #[simd]
    fn run<S: Simd>(&mut self, simd: S, primaries: &mut [f32], reference: &[f32]) {
        let (mut done, mut start) = (0, self.frame_in_tick());
        while done < reference.len() {
            let count = (self.tick_frames - start).min(reference.len() - done);
            let frames = start..start + count;
            self.window.push(simd, start, &reference[done..][..count]);
            let mut guarded = 0;
            for (index, channel) in self.channels.iter_mut().enumerate() {
                let samples = &mut primaries[index * reference.len() + done..][..count];
                let filter = &mut channel.filter;
                let step = if self.tuning.frozen { 0.0 } else { channel.step };
                let norms = self.window.norms(frames.clone());
                guarded = guarded.max(self.rule.apply(
                    step,
                    self.layout.taps,
                    norms,
                    &mut filter.steps[frames.clone()],
                ));
                filter.primary[frames.clone()].copy_from_slice(samples);
                filter.run(simd, &self.window, frames.clone());
                if self.rule == Rule::Unguarded {
                    channel.copy_until_diverged(samples, start, self.frames);
                } else {
                    samples.copy_from_slice(&filter.errors[frames.clone()]);
                }
            }
            self.guarded_samples += guarded;
            self.frames += count as u64;
            (done, start) = (done + count, 0);
            if frames.end == self.tick_frames {
                self.end_tick();
            }
        }
    }

    #[inline(always)]
    fn end_tick(&mut self) {
        let tick = self.tick_frames as f64;
        let trace = energy(self.window.latest(self.tick_frames)) * self.layout.taps as f64 / tick;
        self.running_trace +=
            (trace - self.running_trace) / (self.frames as f64 / tick).min(self.trace_ticks);
        self.window.advance(self.tick_frames);
        self.choose_steps();
    }

    fn choose_steps(&mut self) {
        let old_share = f64::from(self.old_step_share.advance(self.tick_frames));
        let holds = self.rule == Rule::Guarded && self.measured_trace.is_none();
        for channel in &mut self.channels {
            let asked = match self.tuning.step {
                Step::Fixed(step) => step,
                Step::Auto if self.rule == Rule::Normalised => 0.004,
                Step::Auto if self.running_trace > 0.0 => 0.004 / self.running_trace,
                Step::Auto => 0.0,
            };
            channel.step = asked + old_share * (channel.old_step - asked);
            if holds && channel.step * self.running_trace >= 2.0 {
                channel.step = HELD_SHARE_OF_BOUND * 2.0 / self.running_trace;
                self.step_held = true;
            }
        }
    }
}

impl Channel {
    /// Replaces `samples` with their errors, but from the frame where the filter diverges leaves them alone.
    fn copy_until_diverged(&mut self, samples: &mut [f32], start: usize, first_frame: u64) {
        for ((sample, &error), frame) in
            samples.iter_mut().zip(&self.filter.errors[start..]).zip(first_frame..)
        {
            self.primary_peak = self.primary_peak.max(sample.abs());
            if self.diverged_at.is_none() && error.abs() <= DIVERGED_GAIN * self.primary_peak {
                *sample = error;
            } else {
                self.diverged_at.get_or_insert(frame);
            }
        }
    }
}

impl Canceller for Lms {
    fn process(&mut self, primaries: &mut [f32], reference: &[f32]) {
        dispatch!(self.level, simd => self.run(simd, primaries, reference));
    }

    fn latency_frames(&self) -> usize {
        0
    }

    fn retune(&mut self, tuning: Tuning) {
        if tuning.step != self.tuning.step {
            self.channels.iter_mut().for_each(|channel| channel.old_step = channel.step);
            self.old_step_share.jump(true);
            self.old_step_share.aim(false);
            self.step_held = false;
        }
        self.tuning = tuning;
    }

    fn reset(&mut self) {
        self.window.clear();
        for channel in &mut self.channels {
            channel.filter.weights.fill(0.0);
            (channel.primary_peak, channel.diverged_at) = (0.0, None);
        }
        (self.frames, self.running_trace, self.step_held, self.guarded_samples) = (0, 0.0, false, 0);
        self.old_step_share.jump(false);
        self.choose_steps();
    }

    fn findings(&self) -> Findings {
        let trace = self.measured_trace.unwrap_or(self.running_trace);
        let bound = if self.rule == Rule::Normalised { 2.0 } else { 2.0 / trace };
        Findings {
            step: Some(self.channels[0].step),
            trace: Some(trace),
            step_bound: bound.is_finite().then_some(bound),
            step_held: self.step_held,
            guarded_samples: (self.rule != Rule::Normalised).then_some(self.guarded_samples),
            diverged_at: self.channels.iter().filter_map(|channel| channel.diverged_at).min(),
            ..Findings::default()
        }
    }

    fn weights(&self, channel: usize) -> Vec<f32> {
        let channel = &self.channels[channel];
        match channel.diverged_at {
            Some(_) => vec![0.0; self.layout.taps],
            None => channel.filter.taps(&self.window, self.frame_in_tick()),
        }
    }
}

#[cfg(test)]
mod tests;
