//! Where an input's frames are read from: a file, at any place, or a stream, in order.

use std::{
    fs::File,
    io::{
        Read, Seek, SeekFrom, Write, {self},
    },
};

use crate::stream::Stream;

/// Frames are copied to a temporary file in parts of about this size.
const SPOOL_BYTES: usize = 1 << 16;

pub enum Store {
    Seekable { file: File, offset: u64, frames: u64 },
    Flowing { stream: Box<dyn Stream>, pending: Vec<u8>, ended: bool },
}

impl Store {
    pub fn flowing(stream: impl Stream + 'static) -> Self {
        Self::Flowing { stream: Box::new(stream), pending: Vec::new(), ended: false }
    }

    pub fn stream(&self) -> Option<&dyn Stream> {
        match self {
            Self::Seekable { .. } => None,
            Self::Flowing { stream, .. } => Some(stream.as_ref()),
        }
    }

    /// Puts `count` frames in `bytes`, or as many as are left. For a stream, `start` must be the next frame.
    pub fn read(
        &mut self,
        start: u64,
        count: usize,
        frame_bytes: usize,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        match self {
            Self::Seekable { file, offset, frames } => {
                bytes.resize(frames.saturating_sub(start).min(count as u64) as usize * frame_bytes, 0);
                file.seek(SeekFrom::Start(*offset + start.min(*frames) * frame_bytes as u64))?;
                file.read_exact(bytes)
            }
            Self::Flowing { stream, pending, ended } => {
                while !*ended && pending.len() < count * frame_bytes {
                    *ended = !stream.pull(count - pending.len() / frame_bytes, pending)?;
                }
                bytes.clear();
                bytes.extend(pending.drain(..pending.len().min(count * frame_bytes)));
                Ok(())
            }
        }
    }
}

/// A temporary file that collects a stream. It has no name, so it goes with the process.
pub struct Spool {
    file: File,
    frame_bytes: usize,
    frames: u64,
}

impl Spool {
    pub fn new(frame_bytes: usize) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, frame_bytes, frames: 0 })
    }

    pub fn part_frames(&self) -> usize {
        SPOOL_BYTES.div_ceil(self.frame_bytes)
    }

    pub fn frames(&self) -> u64 {
        self.frames
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.frames += (bytes.len() / self.frame_bytes) as u64;
        self.file.write_all(bytes)
    }

    pub fn finish(self) -> Store {
        Store::Seekable { file: self.file, offset: 0, frames: self.frames }
    }
}
