//! The inputs of one job, with their channels given their parts.

use std::path::Path;

use unhum_audio_file::{AudioSource, Track, is_standard_stream};
use unhum_core::{Algorithm, Error, Result, StreamFormat};
use unhum_offline::Recording;

use super::{
    gain::{Gain, LOUDEST_FOR_A_STEP, LOUDEST_FOR_AUTO},
    resampled::resampled,
};
use crate::{config::Config, routing::Routing};

/// The samples in one read of a file: enough to hide the system call, few enough to stay in the cache.
const BLOCK_SAMPLES: usize = 1 << 15;
const FEWEST_BLOCK_FRAMES: usize = 1024;
/// A pipe is read in blocks this long, so that what plays at its far end lags little.
const PIPE_BLOCK_SECONDS: f64 = 0.01;

/// A source with the gain at which the canceller hears it.
pub struct InputFile {
    pub source: AudioSource,
    gain: Gain,
}

impl InputFile {
    fn new(mut source: AudioSource, loudest: f64, seekable: bool) -> Result<Self> {
        if seekable {
            source.make_seekable()?;
        }
        Ok(Self { gain: Gain::new(&source, loudest)?, source })
    }

    pub fn track(&self, channel: usize) -> Track {
        Track { layout: self.source.layout, channel, gain: self.gain.factor() }
    }

    fn read(&self, start: u64, count: usize, bytes: &mut Vec<u8>) -> Result<usize> {
        let frames = self.source.read(start, count, bytes)?;
        self.gain.settle(self.source.layout.encoding, bytes);
        Ok(frames)
    }

    fn read_channel(&self, channel: usize, start: i64, samples: &mut [f32]) -> Result<()> {
        let before_start = start.min(0).unsigned_abs().min(samples.len() as u64) as usize;
        let (silence, samples) = samples.split_at_mut(before_start);
        silence.fill(0.0);
        let (part_frames, mut bytes) = (BLOCK_SAMPLES.div_ceil(self.source.layout.channels), Vec::new());
        for (part, start) in samples.chunks_mut(part_frames).zip((start.max(0) as u64..).step_by(part_frames))
        {
            let frames = self.read(start, part.len(), &mut bytes)?;
            self.track(channel).decode(&bytes, part);
            part[frames..].fill(0.0);
        }
        Ok(())
    }
}

/// The same frames of every signal. Several channels lie one after another.
#[derive(Default)]
pub struct TakeBlock {
    /// The primary file's frames as they are stored, with all their channels.
    pub stored: Vec<u8>,
    pub primaries: Vec<f32>,
    /// Silence where they have ended.
    pub references: Vec<f32>,
    pub frames: usize,
    /// The frames in which the references have not yet ended.
    pub reference_frames: usize,
    /// The samples taken as silence, in the primary's file and in the reference's.
    pub damaged: [u64; 2],
    reference_bytes: Vec<u8>,
}

impl TakeBlock {
    /// Each reference, as far as it goes.
    pub fn each_reference(&self) -> impl Iterator<Item = &[f32]> {
        self.references.chunks(self.frames.max(1)).map(|reference| &reference[..self.reference_frames])
    }
}

pub struct OpenTake {
    pub primary: InputFile,
    /// A file of its own, at the primary's rate.
    pub reference_file: Option<InputFile>,
    pub routing: Routing,
    /// The channels of the primary file that the output holds, in its order.
    pub kept_channels: Vec<usize>,
    pub algorithm: Algorithm,
    /// The rate that the reference had, where that is not the primary's.
    pub resampled_from_hz: Option<u32>,
}

impl OpenTake {
    /// Opens the inputs as a `Recording` at their own scale. A pipe is read to its end first.
    #[cfg(feature = "cli")]
    pub fn open(primary: &Path, reference: Option<&Path>, config: &Config) -> Result<Self> {
        Self::new(primary, reference, config, LOUDEST_FOR_A_STEP, false)
    }

    /// Opens the inputs for the config's algorithm. A pipe stays a stream, and then this is no `Recording`.
    pub fn open_to_clean(primary: &Path, reference: Option<&Path>, config: &Config) -> Result<Self> {
        let auto = config.settings()?.algorithm == Algorithm::Auto;
        Self::new(primary, reference, config, if auto { LOUDEST_FOR_AUTO } else { LOUDEST_FOR_A_STEP }, true)
    }

    fn new(
        primary: &Path,
        reference: Option<&Path>,
        config: &Config,
        loudest: f64,
        allow_streams: bool,
    ) -> Result<Self> {
        if is_standard_stream(primary) && reference.is_some_and(is_standard_stream) {
            return Err(Error::Usage(
                "standard input can be only one of the inputs; send both as channels, with --reference-channel".into(),
            ));
        }
        let settings = config.settings()?;
        let (primary, reference) =
            (AudioSource::open(primary)?, reference.map(AudioSource::open).transpose()?);
        let routing = Routing::of_files(&primary, reference.as_ref(), config)?;
        let rate_hz = primary.layout.rate_hz;
        settings.check_for(routing.format(rate_hz))?;

        let seekable = !(allow_streams && reference.iter().chain([&primary]).any(|source| source.is_pipe));
        let resampled_from_hz =
            reference.as_ref().map(|source| source.layout.rate_hz).filter(|&hz| hz != rate_hz);
        let reference = match reference {
            Some(source) if resampled_from_hz.is_some() => {
                let gain = Gain::new(&source, loudest)?;
                Some(resampled(source, &routing.references, gain, rate_hz))
            }
            reference => reference,
        };
        let input = |source| InputFile::new(source, loudest, seekable);
        Ok(Self {
            kept_channels: match config.keep_channels {
                Some(true) => (0..primary.layout.channels).collect(),
                _ => routing.primaries.clone(),
            },
            primary: input(primary)?,
            reference_file: reference.map(input).transpose()?,
            routing,
            algorithm: settings.algorithm,
            resampled_from_hz,
        })
    }

    /// The primary's length, unless the take is a stream.
    pub fn known_frames(&self) -> Option<u64> {
        self.primary.source.frames().filter(|_| self.reference_input().source.frames().is_some())
    }

    /// The file that holds the references.
    pub fn reference_input(&self) -> &InputFile {
        self.reference_file.as_ref().unwrap_or(&self.primary)
    }

    /// A reference's place in that file, of which resampling leaves no other channels.
    fn reference_channel(&self, reference: usize) -> usize {
        if self.resampled_from_hz.is_some() { reference } else { self.routing.references[reference] }
    }

    /// How many frames are best read at once.
    pub fn block_frames(&self) -> usize {
        let layout = self.primary.source.layout;
        match self.known_frames() {
            Some(_) => (BLOCK_SAMPLES / (layout.channels + 1)).next_multiple_of(FEWEST_BLOCK_FRAMES),
            None => (f64::from(layout.rate_hz) * PIPE_BLOCK_SECONDS).ceil() as usize,
        }
    }

    /// Reads `count` frames, or as many as the primary has left. A stream must be read in order.
    pub fn read_block(&self, start: u64, count: usize, block: &mut TakeBlock) -> Result<()> {
        let frames = self.primary.read(start, count, &mut block.stored)?;
        block.primaries.resize(frames * self.routing.primaries.len(), 0.0);
        let channels = block.primaries.chunks_mut(frames.max(1)).zip(&self.routing.primaries);
        let damaged =
            channels.map(|(samples, &channel)| self.primary.track(channel).decode(&block.stored, samples));
        block.damaged = [damaged.sum(), 0];
        self.add_reference(start, frames, block)
    }

    /// As `read_block` for a seekable take, but with no primaries, which can spare the reading of a file.
    pub fn read_reference_block(&self, start: u64, count: usize, block: &mut TakeBlock) -> Result<()> {
        if self.reference_file.is_none() && !self.routing.references.is_empty() {
            self.primary.read(start, count, &mut block.stored)?;
        }
        block.primaries.clear();
        block.damaged = [0; 2];
        self.add_reference(start, (self.frames() - start).min(count as u64) as usize, block)
    }

    fn add_reference(&self, start: u64, frames: usize, block: &mut TakeBlock) -> Result<()> {
        let count = self.routing.references.len();
        block.frames = frames;
        block.references.resize(frames * count, 0.0);
        let (bytes, file) = match &self.reference_file {
            Some(input) => {
                block.reference_frames = input.read(start, frames, &mut block.reference_bytes)?;
                (&block.reference_bytes, 1)
            }
            None => {
                block.reference_frames = if count > 0 { frames } else { 0 };
                (&block.stored, 0)
            }
        };
        for (reference, samples) in block.references.chunks_mut(frames.max(1)).enumerate() {
            let track = self.reference_input().track(self.reference_channel(reference));
            block.damaged[file] += track.decode(bytes, samples);
            samples[block.reference_frames..].fill(0.0);
        }
        Ok(())
    }
}

impl Recording for OpenTake {
    fn format(&self) -> StreamFormat {
        self.routing.format(self.primary.source.layout.rate_hz)
    }

    fn frames(&self) -> u64 {
        self.known_frames().unwrap_or(0)
    }

    fn reference_frames(&self) -> u64 {
        self.reference_input().source.frames().filter(|_| self.format().has_reference()).unwrap_or(0)
    }

    fn read_primary(&self, channel: usize, start: i64, samples: &mut [f32]) -> Result<()> {
        self.primary.read_channel(self.routing.primaries[channel], start, samples)
    }

    fn read_reference(&self, reference: usize, start: i64, samples: &mut [f32]) -> Result<()> {
        if self.routing.references.is_empty() {
            samples.fill(0.0);
            return Ok(());
        }
        self.reference_input().read_channel(self.reference_channel(reference), start, samples)
    }
}
