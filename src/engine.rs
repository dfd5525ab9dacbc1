//! The core's engine as the library offers it: refused if it cannot fit in memory, and with its faults in words.

use unhum_core::{Findings, ReferenceFindings, Result, Settings, StreamFormat, Tuning};

use crate::{memory, warning::Warning};

/// The shape of audio with one reference or none. [`StreamFormat`] can have more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// Frames a second.
    pub rate_hz: u32,
    /// How many channels are cleaned.
    pub primaries: usize,
    /// Without a reference, only mains hum is removed.
    pub has_reference: bool,
}

impl From<Format> for StreamFormat {
    fn from(Format { rate_hz, primaries, has_reference }: Format) -> Self {
        Self { rate_hz, primaries, references: has_reference.into() }
    }
}

/// A noise canceller for a stream of blocks.
///
/// Only the constructor, `warnings` and the two that give weights allocate. Nothing locks or waits, so the rest may
/// be called from an audio callback. The output never depends on how the input is cut into blocks.
pub struct Engine(unhum_core::Engine);

pub(crate) fn within_memory(settings: &Settings, format: StreamFormat) -> Result<unhum_core::Engine> {
    settings.check_for(format)?;
    memory::check(unhum_core::Engine::footprint(settings, format), format)?;
    unhum_core::Engine::new(settings, format)
}

impl Engine {
    /// An engine that has learnt nothing. It holds a fixed step of `lms` inside the trace bound.
    pub fn new(settings: &Settings, format: impl Into<StreamFormat>) -> Result<Self> {
        within_memory(settings, format.into()).map(Self)
    }

    /// Cleans a block of any length in place. NaN, infinity and samples past 10¹² are taken as silence.
    ///
    /// Each slice holds one channel after another, all of one length. Where the format has no
    /// reference, `references` is ignored and may be empty. So is a reference while it copies a primary.
    ///
    /// # Panics
    /// If the lengths do not fit the format.
    pub fn process(&mut self, primaries: &mut [f32], references: &[f32]) {
        self.0.process(primaries, references);
    }

    /// How far the output runs behind the input. It never changes.
    pub fn latency_frames(&self) -> usize {
        self.0.latency_frames()
    }

    /// Ramps to a new step, or stops or resumes learning. What was learnt is kept.
    ///
    /// A step that `new` would refuse leaves the step as it was.
    pub fn retune(&mut self, tuning: Tuning) {
        self.0.retune(tuning);
    }

    /// The tuning in force.
    pub fn tuning(&self) -> Tuning {
        self.0.tuning()
    }

    /// Fades to the untouched primary, or back. Learning goes on, and the latency stays the same.
    pub fn bypass(&mut self, bypassed: bool) {
        self.0.bypass(bypassed);
    }

    /// Forgets all that was heard and learnt.
    pub fn reset(&mut self) {
        self.0.reset();
    }

    /// What has been found out so far.
    pub fn findings(&self) -> Findings {
        self.0.findings()
    }

    /// The same about one reference, counted from 0.
    pub fn reference_findings(&self, reference: usize) -> ReferenceFindings {
        self.0.reference_findings(reference)
    }

    /// Whether a reference is being ignored, because it is a copy of a primary.
    pub fn is_shut_out(&self, reference: usize) -> bool {
        self.0.is_shut_out(reference)
    }

    /// What the user should know about the run so far.
    pub fn warnings(&self) -> Vec<Warning> {
        self.0.faults().map(Warning::from).collect()
    }

    /// The filter from the first reference to one primary channel, shortest lag first.
    pub fn weights(&self, channel: usize) -> Vec<f32> {
        self.reference_weights(channel, 0)
    }

    /// The same from any reference, counted from 0.
    pub fn reference_weights(&self, channel: usize, reference: usize) -> Vec<f32> {
        self.0.weights(channel, reference)
    }

    /// The length of the filter. `auto` has no fixed one.
    pub fn taps(&self) -> Option<usize> {
        self.0.taps()
    }

    /// How many samples that were NaN, infinite or past 10¹² have been taken as silence.
    pub fn non_finite_samples(&self) -> u64 {
        self.0.non_finite_samples()
    }
}
