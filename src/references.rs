//! What each of several references was worth, as files and live runs tell it.

use unhum_core::{
    ReferenceFindings,
    diagnosis::monitor::{Idleness, Monitor, Removed},
};

/// What one of several references did for the result.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct ReferenceSummary {
    /// Its channel, counted from 1.
    pub channel: usize,
    /// Its delay, its drift and the length of its path.
    #[serde(flatten)]
    pub findings: ReferenceFindings,
    /// An estimate of how much louder the noise left would be without its part, tracked mains hum aside. Zero
    /// where nothing was cancelled through it, and `None` for too short a take.
    pub worth_db: Option<f64>,
    /// Why nothing was, where that is known.
    pub idle: Option<Idleness>,
    /// The final weights of `lms` or `nlms` from it to the first cleaned channel, shortest lag first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub weights: Vec<f32>,
}

impl ReferenceSummary {
    /// One for each of the `channels`, counted from 0, unless there is only one. `weights` may be empty.
    pub(crate) fn of_several(
        channels: &[usize],
        findings: &[ReferenceFindings],
        weights: &[Vec<f32>],
        monitor: &Monitor,
        removed: Removed,
    ) -> Vec<Self> {
        let powers: Vec<f64> = findings.iter().map(|own| own.subtracted_power).collect();
        let summary = |(index, (channel, &findings)): (usize, (&usize, &ReferenceFindings))| {
            let worth = monitor.worth(index, &powers, removed);
            let weights = weights.get(index).cloned().unwrap_or_default();
            Self { channel: channel + 1, findings, worth_db: worth.db, idle: worth.idleness, weights }
        };
        channels.iter().zip(findings).enumerate().filter(|_| channels.len() > 1).map(summary).collect()
    }
}
