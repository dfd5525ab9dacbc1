//! Audio that can be read only once, from its start.

use std::io::{
    Read, {self},
};

use crate::{
    iff::{Coding, Header},
    metadata::Metadata,
    trouble::Trouble,
};

pub trait Stream: Send {
    /// Appends about `frames` whole frames, and tells whether there may be more.
    fn pull(&mut self, frames: usize, bytes: &mut Vec<u8>) -> io::Result<bool>;

    /// What was wrong with the audio pulled so far.
    fn troubles(&self) -> Vec<Trouble>;

    /// The metadata that came to light behind the audio.
    fn late_metadata(&self) -> Metadata {
        Metadata::default()
    }
}

/// The samples of a WAV or AIFF file, from a reader that stands at the first of them.
pub struct IffStream<R> {
    reader: R,
    header: Header,
    /// `None` where the audio runs to the end.
    data_bytes: Option<u64>,
    bytes_read: u64,
    cut_short: bool,
    trailer: Metadata,
}

impl<R> IffStream<R> {
    pub fn new(reader: R, header: Header, data_bytes: Option<u64>) -> Self {
        Self { reader, header, data_bytes, bytes_read: 0, cut_short: false, trailer: Metadata::default() }
    }
}

impl<R: Read + Send> Stream for IffStream<R> {
    fn pull(&mut self, frames: usize, bytes: &mut Vec<u8>) -> io::Result<bool> {
        let frame_bytes = self.header.coding.frame_bytes(self.header.layout);
        let left = self.data_bytes.map_or(u64::MAX, |total| total - self.bytes_read);
        let mut part = Vec::with_capacity(frames * frame_bytes);
        let read = (&mut self.reader).take(left.min((frames * frame_bytes) as u64)).read_to_end(&mut part)?;
        self.bytes_read += read as u64;
        part.truncate(read - read % frame_bytes);
        self.header.coding.make_plain(self.header.layout.encoding, &mut part);
        bytes.append(&mut part);

        let more = read == frames * frame_bytes;
        if !more && read as u64 == left {
            self.header.read_trailer(&mut self.reader, self.bytes_read, &mut self.trailer)?;
        }
        self.cut_short = !more && self.data_bytes.is_some() && (read as u64) < left;
        Ok(more)
    }

    fn troubles(&self) -> Vec<Trouble> {
        let cut_short = self.cut_short.then(|| self.header.cut_short(self.bytes_read));
        let doubt = if let Coding::Padded(padded) = self.header.coding { padded.trouble() } else { None };
        let overflow = self.trailer.overflowed.then_some(Trouble::MetadataTooLarge);
        [cut_short, doubt, overflow].into_iter().flatten().collect()
    }

    fn late_metadata(&self) -> Metadata {
        self.trailer.clone()
    }
}
