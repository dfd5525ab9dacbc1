//! The whole-file `auto`: studies each segment of a recording before it cleans it. See `docs/two-pass.md`.

mod accidents;
mod align;
mod broadband;
mod footprint;
mod hum;
mod leak;
mod levels;
mod path;
mod pieces;
mod predictor;
mod regression;
mod score_test;
mod segment;
mod separate;
mod smoother;
mod spectra;
mod warp;
mod weights;

use std::ops::Range;

use unhum_core::{Fault, Findings, ReferenceFindings, Result};

pub use self::footprint::footprint;
use self::{
    segment::{Segment, SegmentFindings},
    spectra::difference,
    warp::Alignment,
};
use crate::Recording;

/// A longer segment would cancel a little deeper, but take more memory and follow slow changes less well.
const SEGMENT_SECONDS: f64 = 32.0;
/// Bounds the memory at the highest rates.
const MOST_SEGMENT_FRAMES: u64 = 4_000_000;
/// Neighbouring segments share this much, over which one's noise fades into the other's.
const FADE_SECONDS: f64 = 0.5;
const ALLOCATOR_HINT_BYTES: usize = 31 << 20;
const BLOCK_FRAMES: usize = 1 << 16;

/// A cleaned segment of the recording. Several channels lie one after another, each `reference.len()` long.
pub struct CleanedBlock<'a> {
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
pub struct FitReport {
    pub findings: Findings,
    /// One for each reference.
    pub references: Vec<ReferenceFindings>,
    pub faults: Vec<Fault>,
    /// For each primary, the path from the reference, shortest lag first. Empty where none was found.
    pub paths: Vec<Vec<f32>>,
}

/// Studies `recording`, and hands `sink` every frame of it, cleaned, in order.
///
/// `progress` is told the share of the work that is done, from 0 to 1. An error from either callback ends the work.
pub fn clean(
    recording: &dyn Recording,
    mains_hz: Option<f64>,
    progress: &mut dyn FnMut(f64) -> Result<()>,
    sink: &mut dyn FnMut(CleanedBlock) -> Result<()>,
) -> Result<FitReport> {
    let (format, total) = (recording.format(), recording.frames());
    let rate_hz = f64::from(format.rate_hz);
    let count = total.div_ceil(MOST_SEGMENT_FRAMES.min((SEGMENT_SECONDS * rate_hz) as u64));
    let fade = (FADE_SECONDS * rate_hz) as u64;
    // An allocator that has once seen so large a block keeps the buffers that each pass frees, instead of having
    // the system clear new pages for the next.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(ALLOCATOR_HINT_BYTES)));
    let mut tails = vec![Vec::new(); format.primaries];
    let mut strongest = vec![(0, SegmentFindings::default()); format.primaries];
    let (mut hum, mut faults) = (Findings::default(), Vec::new());
    let (mut alignment, mut leak_start) = (Alignment::default(), None);
    for index in 0..count {
        let own = index * total / count..(index + 1) * total / count;
        let length = (own.end - own.start) as usize;
        let mut segment = Segment::new(recording, own.start..total.min(own.end + fade), mains_hz, alignment)?;
        let mut noises = Vec::new();
        for (channel, (tail, longest)) in tails.iter_mut().zip(&mut strongest).enumerate() {
            progress((index as f64 + channel as f64 / format.primaries as f64) / count as f64)?;
            let (mut noise, found) = segment.noise(channel)?;
            fade_in(&mut noise, tail);
            *tail = noise.split_off(length);
            noises.push(noise);
            if found.was_louder && faults.is_empty() {
                faults.push(Fault::MadeLouder { from_seconds: own.start as f64 / rate_hz });
            }
            leak_start = leak_start.or(Some(own.start).filter(|_| found.was_like_leak));
            hum.mains_hz = hum.mains_hz.or(found.mains_hz);
            hum.spared_hz = hum.spared_hz.or(found.spared_hz);
            alignment = found.model.as_ref().map_or(alignment, |model| model.alignment);
            if found.model.is_some() && found.energy > longest.1.energy {
                *longest = (own.start, found);
            }
        }
        drop(segment);
        deliver(recording, own, &noises, alignment, sink)?;
        alignment.delay_frames = alignment.delay_at(length as f64).round();
    }
    // Where noise was found elsewhere in the take, its machine was merely off.
    if faults.is_empty() && strongest.iter().all(|(_, found)| found.model.is_none()) {
        faults.extend(leak_start.map(|start| Fault::TakenForLeak { from_seconds: start as f64 / rate_hz }));
    }
    progress(1.0)?;
    Ok(FitReport { faults, ..report(rate_hz, hum, &strongest) })
}

fn fade_in(noise: &mut [f32], earlier: &[f32]) {
    for (index, (sample, before)) in noise.iter_mut().zip(earlier).enumerate() {
        let share = (index as f32 + 0.5) / earlier.len() as f32;
        *sample = *sample * share + before * (1.0 - share);
    }
}

fn deliver(
    recording: &dyn Recording,
    frames: Range<u64>,
    noises: &[Vec<f32>],
    alignment: Alignment,
    sink: &mut dyn FnMut(CleanedBlock) -> Result<()>,
) -> Result<()> {
    let (mut primaries, mut reference, mut noise) = (Vec::new(), Vec::new(), Vec::new());
    for start in frames.clone().step_by(BLOCK_FRAMES) {
        let (offset, length) =
            ((start - frames.start) as usize, BLOCK_FRAMES.min((frames.end - start) as usize));
        primaries.resize(length * noises.len(), 0.0);
        reference.resize(length, 0.0);
        noise.clear();
        for (channel, samples) in primaries.chunks_mut(length).enumerate() {
            recording.read_primary(channel, start as i64, samples)?;
            noise.extend_from_slice(&noises[channel][offset..][..length]);
        }
        let delay = alignment.delay_at((offset + length / 2) as f64).round() as i64;
        recording.read_reference(0, start as i64 - delay, &mut reference)?;
        let cleaned = difference(&primaries, &noise);
        sink(CleanedBlock {
            start,
            primaries: &primaries,
            reference: &reference,
            noise: &noise,
            cleaned: &cleaned,
        })?;
    }
    Ok(())
}

/// `strongest` holds, for each primary, the segment with most noise from the reference, and its first frame.
fn report(rate_hz: f64, mut findings: Findings, strongest: &[(u64, SegmentFindings)]) -> FitReport {
    let mut paths = Vec::new();
    for (start, found) in strongest {
        let Some(model) = &found.model else {
            paths.push(Vec::new());
            continue;
        };
        let (taps, significant) = (model.path.taps(), model.path.significant.clone());
        let lag = model.path.strongest_lag();
        let delay_frames = model.alignment.delay_at(-(*start as f64)) + lag;
        let last_lag = significant.end as f64 - model.path.layout.lead() as f64;
        findings.delay_ms.get_or_insert(1e3 * delay_frames / rate_hz);
        findings.path_ms.get_or_insert(1e3 * (last_lag - lag).max(0.0) / rate_hz);
        findings.drift_ppm =
            findings.drift_ppm.or(Some(1e6 * model.alignment.drift).filter(|&drift| drift != 0.0));
        paths.push(taps[significant].iter().map(|tap| tap * found.tap_scale).collect());
    }
    FitReport { findings, references: Vec::new(), faults: Vec::new(), paths }
}
