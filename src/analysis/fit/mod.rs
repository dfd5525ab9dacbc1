//! The whole-file `auto`. Unfinished: it only passes the signal through.

use super::Recording;
use crate::{canceller::Findings, error::Result, warning::Warning};

/// A cleaned stretch of the recording. Several channels lie one after another, each `reference.len()` long.
pub struct Block<'a> {
    /// The frame at which the block starts.
    pub start: u64,
    pub primaries: &'a [f32],
    /// The reference, moved by the delay and drift that were found. Silence where there is none.
    pub reference: &'a [f32],
    /// What to subtract from `primaries`: exactly zero where nothing was found.
    pub noise: &'a [f32],
    /// `primaries` less `noise`.
    pub cleaned: &'a [f32],
}

/// What the fit found out.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub findings: Findings,
    pub warnings: Vec<Warning>,
    /// For each primary, the path from the reference, shortest lag first. Empty where none was found.
    pub paths: Vec<Vec<f32>>,
}

/// Studies `recording`, and hands `sink` every frame of it, cleaned, in order.
///
/// `progress` is told the share of the work that is done, from 0 to 1. An error from either callback ends the work.
pub fn clean(
    recording: &dyn Recording,
    _mains_hz: Option<f64>,
    progress: &mut dyn FnMut(f64) -> Result<()>,
    sink: &mut dyn FnMut(Block) -> Result<()>,
) -> Result<Outcome> {
    let channels = recording.format().primaries;
    for start in (0..recording.frames()).step_by(1 << 16) {
        let frames = (recording.frames() - start).min(1 << 16) as usize;
        let (mut primaries, mut reference) = (vec![0.0; channels * frames], vec![0.0; frames]);
        for (channel, samples) in primaries.chunks_mut(frames).enumerate() {
            recording.read_primary(channel, start as i64, samples)?;
        }
        recording.read_reference(start as i64, &mut reference)?;
        let noise = vec![0.0; primaries.len()];
        sink(Block {
            start,
            primaries: &primaries,
            reference: &reference,
            noise: &noise,
            cleaned: &primaries,
        })?;
        progress((start + frames as u64) as f64 / recording.frames() as f64)?;
    }
    Ok(Outcome { paths: vec![Vec::new(); channels], ..Outcome::default() })
}
