//! The cleaned file: the primary's own frames, amended, under the primary's metadata.

use std::io::Write;

use unhum_audio_file::{
    FrameLayout, WavWriter,
    metadata::{Chunk, Metadata, STAMP},
};
use unhum_core::Result;

use super::{destination::Destination, take::OpenTake};
use crate::{
    place::{Draft, OpenPlace},
    warning::Warning,
};

enum Writer {
    File(WavWriter<Draft>),
    Stream(WavWriter<Box<dyn Write>>),
}

pub struct OutputFile<'a> {
    take: &'a OpenTake,
    destination: &'a Destination,
    writer: Writer,
    /// Whether the output has all the primary's channels, in their order.
    keeps_all: bool,
    selected: Vec<u8>,
    saturated_samples: u64,
}

impl<'a> OutputFile<'a> {
    pub fn new(take: &'a OpenTake, destination: &'a Destination, stamp: Option<&str>) -> Result<Self> {
        let (source, kept) = (&take.primary.source, &take.kept_channels);
        let keeps_all = kept.iter().copied().eq(0..source.layout.channels);
        let layout = match keeps_all {
            true => source.layout,
            false => FrameLayout::new(source.layout.rate_hz, kept.len(), source.layout.encoding),
        };
        let mut chunks = chunks_for(take, &source.metadata);
        chunks.extend(stamp.map(|stamp| Chunk { id: STAMP, body: stamp.into() }));
        let frames = take.primary.source.frames();
        let writer = match destination.open()? {
            OpenPlace::File(file) => WavWriter::new(file, layout, &chunks, frames).map(Writer::File),
            OpenPlace::Stream(stream) => WavWriter::new(stream, layout, &chunks, frames).map(Writer::Stream),
        };
        let writer = writer.map_err(|error| destination.explain(error))?;
        Ok(Self { take, destination, writer, keeps_all, selected: Vec::new(), saturated_samples: 0 })
    }

    /// Writes the `stored` frames, changed as `primaries` have changed into `cleaned`.
    pub fn write(&mut self, stored: &mut [u8], primaries: &[f32], cleaned: &[f32]) -> Result<()> {
        let (primary, routing) = (&self.take.primary, &self.take.routing);
        let layout = primary.source.layout;
        let frames = stored.len() / layout.frame_bytes();
        let signals = primaries.chunks(frames).zip(cleaned.chunks(frames));
        for (&channel, (before, after)) in routing.primaries.iter().zip(signals) {
            self.saturated_samples += primary.track(channel).amend(stored, before, after);
        }
        if !self.keeps_all {
            layout.select(stored, &self.take.kept_channels, &mut self.selected);
        }
        let bytes = if self.keeps_all { &*stored } else { &self.selected };
        match &mut self.writer {
            Writer::File(writer) => writer.write(bytes),
            Writer::Stream(writer) => writer.write_now(bytes),
        }
        .map_err(|error| self.destination.explain(error))
    }

    pub fn saturated_samples(&self) -> u64 {
        self.saturated_samples
    }

    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "the cleaned signal went past full scale, and {} of its samples saturated; record at a lower \
             gain, or convert the primary to float first",
            self.saturated_samples
        );
        (self.saturated_samples > 0).then(|| Warning::new("saturated", message))
    }

    /// Only now does a file take its name. Dropped sooner, it leaves nothing behind.
    pub fn finish(self) -> Result<()> {
        let (source, explain) = (&self.take.primary.source, |error| self.destination.explain(error));
        match self.writer {
            Writer::File(writer) => {
                let late = chunks_for(self.take, &source.late_metadata());
                self.destination.commit(writer.end_file(&late).map_err(explain)?)
            }
            Writer::Stream(writer) => writer.end_stream(source.frames().is_some()).map_err(explain),
        }
    }
}

/// The stamp of `path`, if that is a whole output and has one.
#[cfg(feature = "cli")]
pub fn stamp_of(path: &std::path::Path) -> Option<Vec<u8>> {
    let output =
        unhum_audio_file::AudioSource::open(path).ok().filter(|output| output.troubles().is_empty())?;
    output.metadata.find(STAMP).map(Vec::from)
}

fn chunks_for(take: &OpenTake, metadata: &Metadata) -> Vec<Chunk> {
    metadata.for_channels(&take.kept_channels, take.primary.source.layout.channels)
}
