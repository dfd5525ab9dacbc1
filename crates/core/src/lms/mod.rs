//! μ-LMS and α-LMS: `e = d − w·x`, `w += η·e·x`, exact at every sample.
//!
//! With several references, `x` holds the taps of all of them.
//! Steps are chosen once a tick, and ticks lie at fixed places in the stream.

mod allocation;
mod auto_step;
mod channel;
mod control;
mod double_talk;
mod filter;
mod kernel;
mod pull;
mod rows;
mod spread;
mod step;
mod window;

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
pub use step::Rule;
use unhum_dsp::{level::energy, ramp::Ramp, simd};

use self::{
    channel::LmsChannel,
    kernel::{GROUP, TapLayout},
    spread::Spread,
    step::StepLaw,
    window::TapWindow,
};
use crate::canceller::{Canceller, Findings, ReferenceFindings, Step, StreamFormat, Tuning};

const MAX_TICK_FRAMES: usize = 64;
/// Shorter ticks catch the start of a word sooner; longer ones cost less.
const TICK_SECONDS: f64 = 0.002;
/// Where a step outside the bound is held. Above this the guard would cut most samples anyway.
const HELD_SHARE_OF_BOUND: f64 = 0.5;
const STEP_RAMP_SECONDS: f64 = 0.05;

pub struct Lms {
    level: Level,
    layout: TapLayout,
    rule: Rule,
    tuning: Tuning,
    rate_hz: f64,
    tick_frames: usize,
    /// The frames heard since the start.
    frames: u64,
    /// One of each for every reference.
    windows: Vec<TapWindow>,
    spreads: Vec<Spread>,
    /// The energy that each reference has predicted of all primaries. It is summed only where there are several.
    subtracted_energies: Vec<f64>,
    channels: Vec<LmsChannel>,
    /// `tr(R)` of the whole recording, if it was measured beforehand.
    measured_trace: Option<f64>,
    /// The share of the step that is still the one from before the last retune.
    old_step_share: Ramp,
    step_held: bool,
    guarded_samples: u64,
}

impl Lms {
    /// With the sum of the references' mean squares given, the caller answers for the trace bound.
    pub fn new(format: StreamFormat, taps: usize, rule: Rule, step: Step, mean_square: Option<f64>) -> Self {
        Self::on(simd::level(), format, taps, rule, step, mean_square)
    }

    fn on(
        level: Level,
        format: StreamFormat,
        taps: usize,
        rule: Rule,
        step: Step,
        mean_square: Option<f64>,
    ) -> Self {
        let layout = dispatch!(level, simd => TapLayout::new(simd, taps));
        let rate_hz = f64::from(format.rate_hz);
        let tick_frames =
            ((TICK_SECONDS * rate_hz).ceil() as usize).next_multiple_of(GROUP).min(MAX_TICK_FRAMES);
        let tick_seconds = tick_frames as f64 / rate_hz;
        let mut lms = Self {
            level,
            layout,
            rule,
            tuning: Tuning { step, frozen: false },
            rate_hz,
            tick_frames,
            frames: 0,
            windows: (0..format.references).map(|_| TapWindow::new(layout)).collect(),
            spreads: (0..format.references).map(|_| Spread::new(taps, tick_frames, tick_seconds)).collect(),
            subtracted_energies: vec![0.0; format.references],
            channels: (0..format.primaries)
                .map(|_| LmsChannel::new(layout, format.references, tick_seconds))
                .collect(),
            measured_trace: mean_square.map(|mean_square| taps as f64 * mean_square),
            old_step_share: Ramp::new(STEP_RAMP_SECONDS, format.rate_hz),
            step_held: false,
            guarded_samples: 0,
        };
        lms.choose_steps();
        lms
    }

    #[simd]
    fn run<S: Simd>(&mut self, simd: S, primaries: &mut [f32], references: &[f32]) {
        let frames = references.len() / self.windows.len();
        let (mut done, mut start) = (0, self.windows[0].heard());
        while done < frames {
            let count = (self.tick_frames - start).min(frames - done);
            for (reference, window) in self.windows.iter_mut().enumerate() {
                window.push(&references[reference * frames + done..][..count]);
            }
            let mut guarded = 0;
            for channel in 0..self.channels.len() {
                let samples = &mut primaries[channel * frames + done..][..count];
                guarded = guarded.max(self.clean(simd, channel, samples, start..start + count));
            }
            self.guarded_samples += guarded;
            self.frames += count as u64;
            if start + count == self.tick_frames {
                self.end_tick(simd);
            }
            (done, start) = (done + count, 0);
        }
    }

    /// Cleans these frames of the tick, and counts those whose step the guard cut.
    #[inline(always)]
    fn clean<S: Simd>(&mut self, simd: S, channel: usize, samples: &mut [f32], frames: Range<usize>) -> u64 {
        let channel = &mut self.channels[channel];
        let filter = &mut channel.filter;
        let step = if self.tuning.frozen || channel.is_held { 0.0 } else { channel.step };
        filter.primary[frames.clone()].copy_from_slice(samples);
        let law = StepLaw::new(self.rule, step, self.layout.taps);
        let guarded = filter.run(simd, &mut self.windows, &law, frames.start);
        if self.rule == Rule::Unguarded {
            channel.copy_until_diverged(samples, frames, self.frames);
        } else {
            samples.copy_from_slice(&filter.errors[frames]);
        }
        guarded
    }

    #[inline(always)]
    fn end_tick<S: Simd>(&mut self, simd: S) {
        let is_auto = self.tuning.step == Step::Auto;
        for (window, spread) in self.windows.iter_mut().zip(&mut self.spreads) {
            spread.hear(window, is_auto);
            window.advance();
        }
        for LmsChannel { filter, auto_step, is_held, diverged_at, .. } in &mut self.channels {
            if self.windows.len() > 1 && diverged_at.is_none() {
                for (sum, prediction) in self.subtracted_energies.iter_mut().zip(&filter.predictions) {
                    *sum += energy(&prediction[..self.tick_frames]);
                }
            }
            if is_auto {
                auto_step.hear(simd, filter, self.tick_frames, &self.spreads, self.tuning.frozen || *is_held);
            }
        }
        self.choose_steps();
    }

    /// `tr(R)` of the last second or so, over all references.
    #[inline(always)]
    fn running_trace(&self) -> f64 {
        self.spreads.iter().map(Spread::trace).sum()
    }

    #[inline(always)]
    fn choose_steps(&mut self) {
        let old_share = f64::from(self.old_step_share.advance(self.tick_frames));
        let holds = self.rule == Rule::Guarded && self.measured_trace.is_none();
        let trace = self.running_trace();
        for channel in &mut self.channels {
            let scales = &mut channel.filter.step_scales;
            let asked = match self.tuning.step {
                Step::Fixed(step) => {
                    scales.fill(1.0);
                    step
                }
                Step::Auto => {
                    let (normalised, norm) =
                        channel.auto_step.choose(&self.windows, &self.spreads, self.rate_hz, scales);
                    self.rule.step_for(normalised, trace, norm)
                }
            };
            channel.step = asked + old_share * (channel.old_step - asked);
            if holds && channel.step * trace >= 2.0 {
                channel.step = HELD_SHARE_OF_BOUND * 2.0 / trace;
                self.step_held |= self.tuning.step != Step::Auto && old_share == 0.0;
            }
        }
    }
}

impl Canceller for Lms {
    fn process(&mut self, primaries: &mut [f32], references: &[f32]) {
        dispatch!(self.level, simd => self.run(simd, primaries, references));
    }

    fn review(&mut self, channel: usize, accident: bool) {
        self.channels[channel].review(accident);
        if channel + 1 == self.channels.len() {
            let all_held = self.channels.iter().all(|channel| channel.is_held);
            self.spreads.iter_mut().for_each(|spread| spread.review(all_held));
        }
    }

    fn latency_frames(&self) -> usize {
        0
    }

    fn retune(&mut self, tuning: Tuning) {
        if tuning.step != self.tuning.step {
            for channel in &mut self.channels {
                channel.old_step = channel.step;
                channel.auto_step.restart(&channel.filter.weights);
            }
            self.old_step_share.jump(true);
            self.old_step_share.aim(false);
            self.step_held = false;
        }
        self.tuning = tuning;
    }

    fn reset(&mut self) {
        self.windows.iter_mut().for_each(TapWindow::clear);
        self.spreads.iter_mut().for_each(Spread::clear);
        self.subtracted_energies.fill(0.0);
        self.channels.iter_mut().for_each(LmsChannel::reset);
        (self.frames, self.step_held, self.guarded_samples) = (0, false, 0);
        self.old_step_share.jump(false);
        self.choose_steps();
    }

    fn findings(&self) -> Findings {
        let trace = self.measured_trace.unwrap_or(self.running_trace());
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

    fn reference_findings(&self, reference: usize) -> ReferenceFindings {
        let samples = self.frames.max(1) as f64 * self.channels.len() as f64;
        ReferenceFindings {
            subtracted_power: self.subtracted_energies[reference] / samples,
            ..ReferenceFindings::default()
        }
    }

    fn weights(&self, channel: usize, reference: usize) -> Vec<f32> {
        let channel = &self.channels[channel];
        match channel.diverged_at {
            Some(_) => vec![0.0; self.layout.taps],
            None => channel.filter.taps(reference, &self.windows[reference]),
        }
    }
}

#[cfg(test)]
mod tests;
