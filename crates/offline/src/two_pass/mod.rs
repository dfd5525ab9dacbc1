//! The whole-file `auto`: studies each segment of a recording before it cleans it. See `docs/two-pass.md`.

mod accidents;
mod align;
mod broadband;
mod footprint;
mod hum;
mod levels;
mod path;
mod pieces;
mod predictor;
mod reference;
mod report;
mod score_test;
mod segment;
mod separate;
mod smoother;
mod spectra;
#[cfg(test)]
mod tests;
mod warp;
mod weights;

use std::ops::Range;

use unhum_core::Result;

pub use self::{footprint::footprint, report::FitReport};
use self::{report::Reporter, segment::Segment, spectra::difference, warp::Alignment};
use crate::Recording;

/// A longer segment would cancel a little deeper, but take more memory and follow slow changes less well.
const SEGMENT_SECONDS: f64 = 32.0;
/// Bounds the memory at the highest rates.
const MOST_SEGMENT_FRAMES: u64 = 4_000_000;
/// Neighbouring segments share this much, over which one's noise fades into the other's.
const FADE_SECONDS: f64 = 0.5;
const ALLOCATOR_HINT_BYTES: usize = 31 << 20;
const BLOCK_FRAMES: usize = 1 << 16;

/// A cleaned segment of the recording. Several channels lie one after another, each `frames` long.
pub struct CleanedBlock<'a> {
    /// The frame at which the block starts.
    pub start: u64,
    pub frames: usize,
    pub primaries: &'a [f32],
    /// Each reference, moved by the delay and drift that were found for it.
    pub references: &'a [f32],
    /// By how many frames each was delayed.
    pub moved_frames: &'a [i64],
    /// What to subtract from `primaries`: exactly zero where nothing was found.
    pub noise: &'a [f32],
    /// `primaries` less `noise`.
    pub cleaned: &'a [f32],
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
    let mut reporter = Reporter::new(format, total);
    let mut alignments = vec![Alignment::default(); format.references];
    for index in 0..count {
        let own = index * total / count..(index + 1) * total / count;
        let length = (own.end - own.start) as usize;
        let mut segment =
            Segment::new(recording, own.start..total.min(own.end + fade), mains_hz, &alignments)?;
        let mut noises = Vec::new();
        for (channel, tail) in tails.iter_mut().enumerate() {
            progress((index as f64 + channel as f64 / format.primaries as f64) / count as f64)?;
            let (mut noise, found) = segment.noise(channel)?;
            fade_in(&mut noise, tail);
            *tail = noise.split_off(length);
            noises.push(noise);
            found.branches.values().for_each(|branch| alignments[branch.reference] = branch.alignment);
            reporter.add(channel, own.start, length, found);
        }
        segment.copies.iter().for_each(|&(copy, original)| alignments[copy] = alignments[original]);
        drop(segment);
        deliver(recording, own, &noises, &alignments, sink)?;
        for alignment in &mut alignments {
            alignment.delay_frames = alignment.delay_at(length as f64).round();
        }
    }
    progress(1.0)?;
    Ok(reporter.finish())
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
    alignments: &[Alignment],
    sink: &mut dyn FnMut(CleanedBlock) -> Result<()>,
) -> Result<()> {
    let (mut primaries, mut references, mut noise) = (Vec::new(), Vec::new(), Vec::new());
    for start in frames.clone().step_by(BLOCK_FRAMES) {
        let (offset, length) =
            ((start - frames.start) as usize, BLOCK_FRAMES.min((frames.end - start) as usize));
        primaries.resize(length * noises.len(), 0.0);
        references.resize(length * alignments.len(), 0.0);
        noise.clear();
        for (channel, samples) in primaries.chunks_mut(length).enumerate() {
            recording.read_primary(channel, start as i64, samples)?;
            noise.extend_from_slice(&noises[channel][offset..][..length]);
        }
        let middle = (offset + length / 2) as f64;
        let moved_frames: Vec<i64> =
            alignments.iter().map(|own| own.delay_at(middle).round() as i64).collect();
        for (reference, (samples, delay)) in references.chunks_mut(length).zip(&moved_frames).enumerate() {
            recording.read_reference(reference, start as i64 - delay, samples)?;
        }
        let cleaned = difference(&primaries, &noise);
        sink(CleanedBlock {
            start,
            frames: length,
            primaries: &primaries,
            references: &references,
            moved_frames: &moved_frames,
            noise: &noise,
            cleaned: &cleaned,
        })?;
    }
    Ok(())
}
