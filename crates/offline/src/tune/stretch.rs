//! The part of a recording that is studied, with the two-pass result standing in for its wanted signal.

use unhum_core::{Result, Settings, StreamFormat, diagnosis::monitor::Monitor};
use unhum_dsp::level::energy;

use crate::{Recording, two_pass};

/// A stretch is cut into about this many pieces, each a point of the learning curve.
const PIECES: u64 = 120;
/// Longer pieces would fall out of the cache.
const LONGEST_PIECE_FRAMES: u64 = 1 << 15;
/// A long recording is sounded at this many places for a start at which the noise is on.
const SOUNDINGS: u64 = 32;
/// The noise is on where the references have this share of their greatest power.
const ACTIVE_SHARE: f64 = 0.1;

/// The same frames of every signal. Several channels lie one after another.
pub struct Piece {
    pub start: u64,
    pub frames: usize,
    pub primaries: Vec<f32>,
    /// As they were recorded, since an LMS filter gets no other.
    pub references: Vec<f32>,
    pub wanted: Vec<f32>,
    /// The energy of the noise in each channel.
    pub noise: Vec<f64>,
}

impl Piece {
    pub fn channel<'a>(&self, samples: &'a [f32], channel: usize) -> &'a [f32] {
        &samples[channel * self.frames..][..self.frames]
    }

    /// The energy by which one channel of `outputs` misses the wanted signal.
    pub fn error(&self, outputs: &[f32], channel: usize) -> f64 {
        energy(&self.residue(outputs, channel))
    }

    pub fn residue(&self, outputs: &[f32], channel: usize) -> Vec<f32> {
        let pairs = self.channel(outputs, channel).iter().zip(self.channel(&self.wanted, channel));
        pairs.map(|(output, wanted)| output - wanted).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    recording: &'a dyn Recording,
    pub start: u64,
    frames: u64,
}

impl<'a> Stretch<'a> {
    /// At most `frames` frames, from the first place where the references sound.
    pub fn find(recording: &'a dyn Recording, frames: u64) -> Result<Self> {
        let frames = frames.min(recording.frames());
        let spare = recording.frames() - frames;
        let second = recording.format().rate_hz as usize;
        let mut soundings = Vec::new();
        for start in (0..SOUNDINGS).map(|index| index * recording.frames() / SOUNDINGS).filter(|_| spare > 0)
        {
            soundings.push((start, energy(&read_references(recording, start, second)?)));
        }
        let loudest = soundings.iter().map(|&(_, energy)| energy).fold(0.0, f64::max);
        let active = soundings.iter().find(|&&(_, energy)| energy >= ACTIVE_SHARE * loudest);
        Ok(Self { recording, start: active.map_or(0, |&(start, _)| start.min(spare)), frames })
    }

    /// Cleans the stretch in two passes, hands over its pieces in order, and returns what watched the cleaning.
    pub fn study(
        &self,
        mains_hz: Option<f64>,
        progress: &mut dyn FnMut(f64) -> Result<()>,
        take: &mut dyn FnMut(Piece),
    ) -> Result<Monitor> {
        let mut monitor = Monitor::new(self.format());
        let piece_frames = self.frames.div_ceil(PIECES).clamp(1, LONGEST_PIECE_FRAMES) as usize;
        let outcome = two_pass::clean(self, mains_hz, progress, &mut |block| {
            monitor.push(block.primaries, block.references, block.cleaned);
            let length = block.frames;
            let even_frames = length.div_ceil(length.div_ceil(piece_frames).max(1)).max(1);
            for offset in (0..length).step_by(even_frames) {
                let frames = offset..length.min(offset + even_frames);
                let cut = |all: &[f32]| {
                    all.chunks(length).map(|one| &one[frames.clone()]).collect::<Vec<_>>().concat()
                };
                let start = block.start + offset as u64;
                let noise = block.noise.chunks(length).map(|one| energy(&one[frames.clone()])).collect();
                take(Piece {
                    start,
                    primaries: cut(block.primaries),
                    frames: frames.len(),
                    references: read_references(self, start, frames.len())?,
                    wanted: cut(block.cleaned),
                    noise,
                });
            }
            Ok(())
        })?;
        monitor.follow(&Settings::default(), &outcome.findings);
        Ok(monitor)
    }
}

/// One after another.
fn read_references(recording: &dyn Recording, start: u64, frames: usize) -> Result<Vec<f32>> {
    let mut references = vec![0.0; recording.format().references * frames];
    for (reference, samples) in references.chunks_mut(frames).enumerate() {
        recording.read_reference(reference, start as i64, samples)?;
    }
    Ok(references)
}

impl Recording for Stretch<'_> {
    fn format(&self) -> StreamFormat {
        self.recording.format()
    }

    fn frames(&self) -> u64 {
        self.frames
    }

    fn reference_frames(&self) -> u64 {
        self.recording.reference_frames().saturating_sub(self.start).min(self.frames)
    }

    fn read_primary(&self, channel: usize, start: i64, samples: &mut [f32]) -> Result<()> {
        self.recording.read_primary(channel, start + self.start as i64, samples)?;
        self.silence_outside(start, samples);
        Ok(())
    }

    fn read_reference(&self, reference: usize, start: i64, samples: &mut [f32]) -> Result<()> {
        self.recording.read_reference(reference, start + self.start as i64, samples)?;
        self.silence_outside(start, samples);
        Ok(())
    }
}

impl Stretch<'_> {
    fn silence_outside(&self, start: i64, samples: &mut [f32]) {
        let [first, end] =
            [0, self.frames as i64].map(|frame| (frame - start).clamp(0, samples.len() as i64) as usize);
        samples[..first].fill(0.0);
        samples[end..].fill(0.0);
    }
}
