//! What both files and devices drive: a canceller, with the guards around it.

mod crossfade;
mod denormals;
mod faults;
mod footprint;
mod input_guard;
mod output_guard;

pub use crossfade::Crossfade;
pub use denormals::flushed;
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use input_guard::InputGuard;
pub use input_guard::ScalarFit;
pub use output_guard::OutputGuard;
use unhum_dsp::{history::History, level::peak, ramp::Ramp, simd};

use crate::{
    Algorithm, Fault, Input, Settings,
    auto::Auto,
    canceller::{Canceller, Findings, ReferenceFindings, StreamFormat, Tuning},
    error::Result,
    lms::{Lms, Rule},
};

/// Longer blocks are cut to this, which bounds the scratch space and keeps it in the cache.
const PIECE_FRAMES: usize = 1024;
/// Long enough not to click, short enough to feel instant.
const BYPASS_FADE_SECONDS: f64 = 0.02;
/// No recording has larger samples, even at the scale of 32-bit integers, and their powers would overflow.
const LARGEST_SAMPLE: f32 = 1e12;

/// A noise canceller for a stream of blocks.
///
/// Only the constructors, `weights` and `faults` allocate. Nothing locks or waits, so the rest may
/// be called from an audio callback. The output never depends on how the input is cut into blocks.
pub struct Engine {
    canceller: Box<dyn Canceller>,
    level: Level,
    settings: Settings,
    format: StreamFormat,
    tuning: Tuning,
    primaries: Vec<f32>,
    references: Vec<f32>,
    /// Each primary as it came, for the guard and the bypass, which keep the canceller's latency.
    untouched: Vec<History>,
    /// One for each primary, or none if the filter is unguarded.
    guards: Vec<OutputGuard>,
    /// It keeps step with their blocks, and so is there only beside them.
    input_guard: Option<InputGuard>,
    bypass: Ramp,
    non_finite_samples: u64,
}

impl Engine {
    /// An engine that has learnt nothing. It holds a fixed step of `lms` inside the trace bound.
    pub fn new(settings: &Settings, format: StreamFormat) -> Result<Self> {
        Self::build(settings, format, None)
    }

    /// As `new`, for a reference that has been measured whole: a step outside the trace bound is
    /// refused, and any other is never held.
    pub fn for_recording(
        settings: &Settings,
        format: StreamFormat,
        reference_mean_square: f64,
    ) -> Result<Self> {
        settings.check_trace_bound(format.rate_hz, reference_mean_square)?;
        Self::build(settings, format, Some(reference_mean_square))
    }

    fn build(settings: &Settings, format: StreamFormat, reference_mean_square: Option<f64>) -> Result<Self> {
        settings.check_for(format)?;
        let filter = |rule| {
            Box::new(Lms::new(
                format,
                settings.taps_at(format.rate_hz),
                rule,
                settings.step,
                reference_mean_square,
            ))
        };
        let canceller: Box<dyn Canceller> = match settings.algorithm {
            Algorithm::Auto => Box::new(Auto::new(format, settings.mains_hz)),
            Algorithm::Lms if settings.unguarded => filter(Rule::Unguarded),
            Algorithm::Lms => filter(Rule::Guarded),
            Algorithm::Nlms => filter(Rule::Normalised),
        };
        let is_guarded = !(settings.unguarded && settings.algorithm == Algorithm::Lms);
        let guard = OutputGuard::new(format.rate_hz);
        Ok(Self {
            input_guard: (is_guarded && format.has_reference())
                .then(|| InputGuard::new(format, guard.frames_left())),
            untouched: vec![History::new(canceller.latency_frames() + PIECE_FRAMES); format.primaries],
            guards: vec![guard; if is_guarded { format.primaries } else { 0 }],
            canceller,
            level: simd::level(),
            settings: *settings,
            format,
            tuning: Tuning { step: settings.step, frozen: false },
            primaries: vec![0.0; format.primaries * PIECE_FRAMES],
            references: vec![0.0; format.references * PIECE_FRAMES],
            bypass: Ramp::new(BYPASS_FADE_SECONDS, format.rate_hz),
            non_finite_samples: 0,
        })
    }

    /// Cleans a block of any length in place. NaN, infinity and samples past 10¹² are taken as silence.
    ///
    /// Each slice holds one channel after another, all of one length. Where the format has no
    /// reference, `references` is ignored and may be empty.
    ///
    /// # Panics
    /// If the lengths do not fit the format.
    pub fn process(&mut self, primaries: &mut [f32], references: &[f32]) {
        let frames = primaries.len() / self.format.primaries;
        assert!(
            primaries.len() == frames * self.format.primaries
                && (references.len() == frames * self.format.references || !self.format.has_reference()),
            "all primaries and references must be of one length"
        );
        flushed(|| dispatch!(self.level, simd => self.clean_block(simd, primaries, references)));
    }

    #[simd]
    fn clean_block<S: Simd>(&mut self, _: S, primaries: &mut [f32], references: &[f32]) {
        let frames = primaries.len() / self.format.primaries;
        let mut start = 0;
        while start < frames {
            let until_review = self.guards.first().map_or(usize::MAX, OutputGuard::frames_left);
            let length = (frames - start).min(PIECE_FRAMES).min(until_review);
            let piece = start..start + length;
            let copies = self.references.chunks_mut(length).take(self.format.references);
            for (channel, copy) in references.chunks(frames).zip(copies) {
                self.non_finite_samples += copy_finite(&channel[piece.clone()], copy);
            }
            for (channel, copy) in primaries.chunks(frames).zip(self.primaries.chunks_mut(length)) {
                self.non_finite_samples += copy_finite(&channel[piece.clone()], copy);
            }
            let has_heard_copy = self.input_guard.as_mut().is_some_and(|guard| {
                let primaries = &self.primaries[..length * self.format.primaries];
                guard.apply(primaries, &mut self.references[..length * self.format.references], length)
            });
            self.clean_piece(length);
            for (channel, cleaned) in primaries.chunks_mut(frames).zip(self.primaries.chunks(length)) {
                channel[piece.clone()].copy_from_slice(cleaned);
            }
            if length == until_review {
                for (channel, guard) in self.guards.iter().enumerate() {
                    self.canceller.review(channel, guard.sees_accident() || has_heard_copy);
                }
            }
            start += length;
        }
    }

    #[inline(always)]
    fn clean_piece(&mut self, frames: usize) {
        let primaries = &mut self.primaries[..frames * self.format.primaries];
        for (history, channel) in self.untouched.iter_mut().zip(primaries.chunks(frames)) {
            history.push(channel);
        }
        self.canceller.process(primaries, &self.references[..frames * self.format.references]);
        // Only the wildest samples can overflow a filter, but NaN would then stay in it for good.
        let overflowed = !peak(primaries).is_finite();
        if overflowed {
            self.canceller.reset();
        }
        let latency = self.canceller.latency_frames();
        for (index, channel) in primaries.chunks_mut(frames).enumerate() {
            let untouched = self.untouched[index].before(latency, frames);
            if overflowed {
                channel.copy_from_slice(untouched);
            }
            if let Some(guard) = self.guards.get_mut(index) {
                guard.apply(untouched, channel);
            }
            if !self.bypass.rests_at_zero() {
                self.bypass.blend(channel, untouched);
            }
        }
        self.bypass.advance(frames);
    }

    /// How far the output runs behind the input. It never changes.
    pub fn latency_frames(&self) -> usize {
        self.canceller.latency_frames()
    }

    /// Ramps to a new step, or stops or resumes learning. What was learnt is kept.
    ///
    /// A step that `new` would refuse leaves the step as it was.
    pub fn retune(&mut self, mut tuning: Tuning) {
        if !self.settings.algorithm.takes(tuning.step) {
            tuning.step = self.tuning.step;
        }
        self.tuning = tuning;
        self.canceller.retune(tuning);
    }

    /// The tuning in force.
    pub fn tuning(&self) -> Tuning {
        self.tuning
    }

    /// Fades to the untouched primary, or back. Learning goes on, and the latency stays the same.
    pub fn bypass(&mut self, bypassed: bool) {
        self.bypass.aim(bypassed);
    }

    /// Forgets all that was heard and learnt.
    pub fn reset(&mut self) {
        self.canceller.reset();
        self.untouched.iter_mut().for_each(History::clear);
        self.guards.fill(OutputGuard::new(self.format.rate_hz));
        self.input_guard.iter_mut().for_each(InputGuard::reset);
        self.non_finite_samples = 0;
    }

    /// Lets a reference cancel a primary that is a multiple of it, as an exercise in finding a gain asks.
    pub fn without_input_guard(self) -> Self {
        Self { input_guard: None, ..self }
    }

    /// Shuts out a reference that a longer look has shown to be a delayed or filtered copy, or lets it in again.
    pub fn bar(&mut self, reference: usize, is_barred: bool) {
        self.input_guard.iter_mut().for_each(|guard| guard.bar(reference, is_barred));
    }

    /// Whether a reference is being ignored, as a copy of a primary.
    pub fn is_shut_out(&self, reference: usize) -> bool {
        self.input_guard.as_ref().is_some_and(|guard| guard.is_shut_out(reference))
    }

    /// What has been found out so far.
    pub fn findings(&self) -> Findings {
        self.canceller.findings()
    }

    /// What the user should know about the run so far.
    pub fn faults(&self) -> impl Iterator<Item = Fault> + use<> {
        let count = self.format.references;
        let references: Vec<_> = (0..count).map(|index| self.reference_findings(index)).collect();
        let mut faults = self.findings().faults(&references, self.latency_ms());
        let copies = (0..count)
            .filter(|&index| self.input_guard.as_ref().is_some_and(|guard| guard.has_been_copy(index)));
        faults.extend(
            copies.map(|index| Fault::CopiedPrimary { reference: Input::Reference { index, count } }),
        );
        faults.into_iter()
    }

    /// What has been found out about one reference, counted from 0.
    pub fn reference_findings(&self, reference: usize) -> ReferenceFindings {
        self.canceller.reference_findings(reference)
    }

    /// The filter from one reference to one primary, shortest lag first.
    pub fn weights(&self, channel: usize, reference: usize) -> Vec<f32> {
        self.canceller.weights(channel, reference)
    }

    /// The length of the filter. `auto` has no fixed one.
    pub fn taps(&self) -> Option<usize> {
        (self.settings.algorithm != Algorithm::Auto).then(|| self.settings.taps_at(self.format.rate_hz))
    }

    /// How many samples that were NaN, infinite or past 10¹² have been taken as silence.
    pub fn non_finite_samples(&self) -> u64 {
        self.non_finite_samples
    }

    pub fn latency_ms(&self) -> f64 {
        1000.0 * self.latency_frames() as f64 / f64::from(self.format.rate_hz)
    }
}

/// Copies `samples` to the start of `copy` with silence for those that are broken, and counts them.
#[inline(always)]
fn copy_finite(samples: &[f32], copy: &mut [f32]) -> u64 {
    let mut replaced = 0_u32;
    for (copy, &sample) in copy.iter_mut().zip(samples) {
        let is_sound = sample.abs() <= LARGEST_SAMPLE;
        replaced += u32::from(!is_sound);
        *copy = if is_sound { sample } else { 0.0 };
    }
    replaced.into()
}

#[cfg(test)]
mod tests;
