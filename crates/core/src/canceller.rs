//! What every canceller is built for, does and reports.

/// The shape of the audio that a canceller is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamFormat {
    /// Frames a second.
    pub rate_hz: u32,
    /// How many channels are cleaned.
    pub primaries: usize,
    /// How many channels hear the noise. With none, only mains hum is removed.
    pub references: usize,
}

impl StreamFormat {
    /// Whether there is at least one reference.
    pub fn has_reference(self) -> bool {
        self.references > 0
    }
}

/// The step size η of `lms` and `nlms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Step {
    /// Chosen while running.
    #[default]
    Auto,
    /// Exactly this.
    Fixed(f64),
}

/// What can change while a canceller runs, with nothing learnt being lost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tuning {
    /// Ignored by `auto`.
    pub step: Step,
    /// Keep cancelling, but stop learning.
    pub frozen: bool,
}

/// What a canceller has found out. A field is `None` where it does not apply or nothing was found.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// The frequency of the mains hum being removed.
    pub mains_hz: Option<f64>,
    /// The frequency of a steady tone that could be hum, but was left alone as it could be music.
    pub spared_hz: Option<f64>,
    /// How long after the reference the noise reaches the primary. Negative if the reference is late.
    pub delay_ms: Option<f64>,
    /// How fast that delay grows, in parts per million.
    pub drift_ppm: Option<f64>,
    /// The length of the path from the reference to the primary.
    pub path_ms: Option<f64>,
    /// The step as last applied.
    pub step: Option<f64>,
    /// `tr(R)`: taps times the reference's mean square.
    pub trace: Option<f64>,
    /// The step past which the filter is unstable.
    pub step_bound: Option<f64>,
    /// Whether a fixed step has had to be held inside that bound.
    pub step_held: bool,
    /// The samples whose step the guard has cut.
    pub guarded_samples: Option<u64>,
    /// The frame at which an unguarded filter diverged.
    pub diverged_at: Option<u64>,
}

/// What a canceller has found out about one of its references. [`Findings`] has those of the one that does most.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct ReferenceFindings {
    /// How long after this reference its noise reaches the primary. Negative if the reference is late.
    pub delay_ms: Option<f64>,
    /// How fast that delay grows, in parts per million.
    pub drift_ppm: Option<f64>,
    /// The length of the path from this reference to the primary.
    pub path_ms: Option<f64>,
    /// The mean square of what was subtracted through that path, over the whole run and all primaries. Zero for
    /// a reference that is not used. It is measured only where there are several.
    #[serde(skip)]
    pub subtracted_power: f64,
}

/// Subtracts from each primary what it has learnt to predict.
///
/// No method but `weights` allocates, locks, logs or waits, and the output never depends on the block sizes.
pub trait Canceller: Send {
    /// Cleans a block in place. Each slice holds one channel after another, all of one length. Every sample must be finite.
    fn process(&mut self, primaries: &mut [f32], references: &[f32]);

    /// Tells whether a channel's last few milliseconds were an accident, which nothing should be learnt from.
    /// It is called at fixed places in the stream, a multiple of 32 frames apart.
    fn review(&mut self, _channel: usize, _accident: bool) {}

    /// How far the output runs behind the input.
    fn latency_frames(&self) -> usize;

    fn retune(&mut self, tuning: Tuning);

    /// Forgets all that was heard and learnt.
    fn reset(&mut self);

    fn findings(&self) -> Findings;

    fn reference_findings(&self, _reference: usize) -> ReferenceFindings {
        ReferenceFindings::default()
    }

    /// The filter from one reference to one primary, shortest lag first.
    fn weights(&self, channel: usize, reference: usize) -> Vec<f32>;
}
