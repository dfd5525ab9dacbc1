//! What a job found and did.

use unhum_core::{
    Algorithm, Findings,
    diagnosis::monitor::{Lapse, Timeline},
};

use crate::{references::ReferenceSummary, warning::Warning};

/// The result of cleaning a recording. Serialised, it is what `unhum process --json` prints.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The algorithm that ran.
    pub algorithm: Algorithm,
    /// Whether it learnt as it went, and not from the whole recording first.
    pub causal: bool,
    /// Whether an input was a pipe, which can only be cleaned causally.
    pub piped: bool,
    /// The rate of the primary and of the output.
    pub rate_hz: u32,
    /// Their length.
    pub frames: u64,
    /// The channels of the primary that were cleaned, counted from 1.
    pub primary_channels: Vec<usize>,
    /// The first of `reference_channels`.
    pub reference_channel: Option<usize>,
    /// The references' channels, counted from 1.
    pub reference_channels: Vec<usize>,
    /// The reference's own rate, where it had to be resampled.
    pub resampled_from_hz: Option<u32>,
    /// The engine's latency in a causal run. The output has been moved back by it.
    pub latency_ms: Option<f64>,
    /// An estimate of how far the noise that unhum went after fell, with lapses and damage counted against
    /// it. Negative if the run made things worse, zero where there was none, and `None` for too short a take.
    pub cancelled_db: Option<f64>,
    /// The RMS level of that noise in the primary. `None` where there was none.
    pub noise_before_dbfs: Option<f64>,
    /// Its level in the output, damage included.
    pub noise_after_dbfs: Option<f64>,
    /// A cautious estimate of how far the whole background fell, with what cannot be cancelled.
    pub noise_removed_db: Option<f64>,
    /// The stretches in which it did badly, in order of time.
    pub lapses: Vec<Lapse>,
    /// The estimates in words: a headline, and what it leaves unsaid.
    #[serde(skip)]
    pub(crate) verdict: String,
    #[serde(skip)]
    pub(crate) details: Vec<String>,
    /// The mains frequency, the delay, the step and so on. The delay is that of the reference that did most.
    #[serde(flatten)]
    pub findings: Findings,
    /// What each reference was worth. Empty unless there are several.
    pub references: Vec<ReferenceSummary>,
    /// The length of the `lms` or `nlms` filter.
    pub taps: Option<usize>,
    /// Its final weights from the first reference to the first cleaned channel, shortest lag first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub weights: Vec<f32>,
    /// The same for any algorithm, from the reference that did most.
    #[serde(skip)]
    pub(crate) path: Vec<f32>,
    /// The output samples that were held at full scale.
    pub saturated_samples: u64,
    /// The NaN, infinite and absurdly large input samples, which were taken as silence.
    pub non_finite_samples: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

impl Summary {
    /// The length of the recording.
    pub fn seconds(&self) -> f64 {
        self.frames as f64 / f64::from(self.rate_hz)
    }

    /// Fills in what became of the noise. The length must be known.
    pub(super) fn describe(&mut self, timeline: &Timeline) {
        let removed = timeline.removed();
        (self.cancelled_db, self.noise_removed_db) = (removed.cancelled_db(), removed.background_db());
        [self.noise_before_dbfs, self.noise_after_dbfs] = removed.levels_dbfs();
        self.lapses = timeline.lapses(self.seconds());
        (self.verdict, self.details) = (removed.to_string(), removed.details(&self.lapses));
    }
}
