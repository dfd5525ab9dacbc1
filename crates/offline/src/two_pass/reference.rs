//! One reference around one segment: read, repaired and studied once for all the primaries.

use std::ops::Range;

use unhum_core::Result;
use unhum_dsp::level::{dot, energy, mean};

use super::{
    accidents::{
        knocks::Bursts,
        mutes::{remainder, silence},
        slips,
        slips::Slip,
    },
    align::{FARTHEST_SECONDS, Whitened},
    hum::{HumFinder, ReferenceHum},
    levels::normalise,
    path::PathLayout,
    pieces::PieceBounds,
    spectra::{add_scaled, difference},
    warp::Alignment,
};
use crate::Recording;

/// A knock is clipped at this many times the peak of the rest, past which rounding would spread it around.
const WILDEST: f32 = 100.0;
/// A signal is folded to this many frames to be compared. Being prime, it is in step with no tone.
const SKETCH_FRAMES: usize = 4093;
/// A copy differs by less than this share of its energy: more than rounding to 16 bits, less than a preamp's hiss.
const COPY_SHARE: f64 = 1e-6;

/// What is done to a reference before it is used, by the frames of the part that is read.
#[derive(Clone, Default)]
pub struct Repairs {
    pub knocks: Vec<Range<usize>>,
    pub slips: Vec<Slip>,
}

/// The part of a reference that a segment can need, at a peak near one.
pub struct ReferenceAudio {
    pub samples: Vec<f32>,
    /// The frame of the segment at which the samples start.
    pub start: i64,
    /// The factor by which they were scaled.
    pub scale: f32,
    /// The alignment to search around, and to fall back on.
    pub expected: Alignment,
    pub repairs: Repairs,
    /// The bursts that were left in, and the sound of those that were cut out, if any.
    pub bursts: Vec<Range<usize>>,
    pub knocked: Vec<f32>,
    /// The samples folded onto themselves, which keeps the angle between two signals.
    sketch: Vec<f32>,
}

impl ReferenceAudio {
    /// `None` for a reference that is dead around `frames`. `expected` counts frames from the first of them.
    pub fn read(
        recording: &dyn Recording,
        reference: usize,
        frames: &Range<u64>,
        expected: Alignment,
        repairs: Repairs,
    ) -> Result<Option<Self>> {
        let rate_hz = f64::from(recording.format().rate_hz);
        let margin = ((FARTHEST_SECONDS + 1.0) * rate_hz) as i64;
        let place = |frame: u64, margin: i64| {
            (frame as i64 - expected.delay_frames as i64 + margin)
                .clamp(0, recording.reference_frames() as i64)
        };
        let first = place(frames.start, -margin);
        let mut samples = vec![0.0; (place(frames.end, margin) - first) as usize];
        if samples.len().min((frames.end - frames.start) as usize) < PathLayout::FEWEST_FRAMES {
            return Ok(None);
        }
        recording.read_reference(reference, first, &mut samples)?;
        slips::splice(&mut samples, &repairs.slips);
        let Bursts { ruling, others: bursts } = Bursts::find(rate_hz, &samples);
        let mut knocked = cut_out(&mut samples, &[ruling, repairs.knocks.clone()].concat());
        let Some(scale) = normalise(&mut samples) else { return Ok(None) };
        knocked.iter_mut().for_each(|sample| *sample = (*sample * scale).clamp(-WILDEST, WILDEST));
        let mut sketch = vec![0.0; SKETCH_FRAMES];
        samples.chunks(SKETCH_FRAMES).for_each(|part| add_scaled(&mut sketch, 1.0, part));
        let start = first - frames.start as i64;
        Ok(Some(Self { samples, start, scale, expected, repairs, bursts, knocked, sketch }))
    }

    /// Whether it is `other` again, at any level and of either polarity.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        dot(&self.sketch, &other.sketch).powi(2)
            > (1.0 - COPY_SHARE) * energy(&self.sketch) * energy(&other.sketch)
    }
}

/// Takes the `knocks` and the offset out of a signal, and returns the sound of the knocks, if there are any.
fn cut_out(samples: &mut [f32], knocks: &[Range<usize>]) -> Vec<f32> {
    let whole = if knocks.is_empty() { Vec::new() } else { samples.to_vec() };
    silence(samples, knocks);
    let mut knocked = difference(&whole, samples);
    // Digital silence, which a dropout leaves, has no offset.
    let sounding = samples.iter().filter(|&&sample| sample != 0.0).count().max(1);
    let offset = (mean(samples) * samples.len() as f64 / sounding as f64) as f32;
    for sample in samples.iter_mut().chain(&mut knocked) {
        *sample -= if *sample == 0.0 { 0.0 } else { offset };
    }
    knocked
}

/// A reference with its hum and its spectrum for the delay search.
pub struct ReferenceSignal {
    pub audio: ReferenceAudio,
    /// The phase of its hum, if it has any.
    pub guide: Option<ReferenceHum>,
    /// Its steady hum, which goes on through a dropout, and the rest of it. Both are empty if it has no hum.
    pub hum: Vec<f32>,
    humless: Vec<f32>,
    /// The room that a primary's spectrum needs to be compared with `whitened`.
    pub room: usize,
    pub whitened: Whitened,
}

impl ReferenceSignal {
    /// `frames` is the length of the segment.
    pub fn new(rate_hz: f64, mains_hz: Option<f64>, audio: ReferenceAudio, frames: usize) -> Self {
        let (samples, start) = (&audio.samples, audio.start);
        let finder = HumFinder {
            rate_hz,
            mains_hz,
            guide: None,
            has_reference: false,
            may_modulate: false,
            may_jump: false,
        };
        let fit = finder.fit(samples, &PieceBounds::whole(samples.len()), true);
        let offset = -start as f64 - audio.expected.delay_frames;
        let guide = fit.model.map(|phase| ReferenceHum { phase, offset });
        let (humless, hum) =
            if guide.is_some() { (remainder(samples, &fit.noise), fit.noise) } else { Default::default() };
        let farthest = ((FARTHEST_SECONDS * rate_hz) as usize).min(frames.max(samples.len()));
        let room = samples.len().max((samples.len() + frames) / 2 + farthest).max(frames);
        let whitened = Whitened::new(rate_hz, if guide.is_some() { &humless } else { samples }, start, room);
        Self { audio, guide, hum, humless, room, whitened }
    }

    /// What it holds for some frames of the primary, with or without its hum.
    pub fn aligned(&self, is_humless: bool, alignment: Alignment, frames: Range<i64>) -> Vec<f32> {
        let samples = if is_humless && self.guide.is_some() { &self.humless } else { &self.audio.samples };
        alignment.read(samples, self.audio.start, frames)
    }

    /// The jumps in the delay of a primary, by the frames of the samples.
    pub fn slips(&self, rate_hz: f64, primary: &[f32], alignment: Alignment) -> Vec<Slip> {
        let aligned = self.aligned(true, alignment, 0..primary.len() as i64);
        let in_samples = |slip: Slip| Slip {
            frame: slip.frame - alignment.delay_at(slip.frame as f64).round() as i64 - self.audio.start,
            ..slip
        };
        slips::find(rate_hz, primary, &aligned).into_iter().map(in_samples).collect()
    }
}
