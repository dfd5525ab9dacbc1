//! Writing WAV, which becomes RF64 past 4 GiB.

use std::io::{
    BufWriter, Seek, SeekFrom, Write, {self},
};

use super::wav_format;
use crate::{
    layout::FrameLayout,
    metadata::{Chunk, Id},
};

/// The body of a `ds64` chunk: three sizes and an empty table.
const DS64_BYTES: usize = 28;

/// Audio is written in whole, aligned pieces of this size, which halves what the system's cache spends on it.
const PIECE_BYTES: usize = 1 << 17;

pub struct WavWriter<W: Write> {
    out: BufWriter<W>,
    layout: FrameLayout,
    /// The metadata, ready to write. It goes in front of the audio, where a reader of a pipe finds it.
    metadata: Vec<u8>,
    /// Whether the header has room to become RF64.
    may_be_long: bool,
    header_bytes: u64,
    data_bytes: u64,
}

impl<W: Write> WavWriter<W> {
    /// Writes the header. Where `frames` is not known, it says that the audio runs to the end of the file.
    pub fn new(out: W, layout: FrameLayout, metadata: &[Chunk], frames: Option<u64>) -> io::Result<Self> {
        let (out, metadata) = (BufWriter::with_capacity(PIECE_BYTES, out), joined(metadata));
        let mut writer = Self { out, layout, metadata, may_be_long: false, header_bytes: 0, data_bytes: 0 };
        let data_bytes = frames.map(|frames| frames * layout.frame_bytes() as u64);
        writer.may_be_long = data_bytes.is_none_or(|bytes| writer.riff_bytes(bytes + 1) >= u32::MAX.into());
        let header = writer.header(data_bytes, data_bytes.unwrap_or(0) % 2);
        writer.header_bytes = header.len() as u64;
        writer.out.write_all(&header)?;
        Ok(writer)
    }

    /// Appends whole frames.
    pub fn write(&mut self, frames: &[u8]) -> io::Result<()> {
        let room = PIECE_BYTES - ((self.header_bytes + self.data_bytes) % PIECE_BYTES as u64) as usize;
        let (first, rest) = frames.split_at(room.min(frames.len()));
        self.data_bytes += frames.len() as u64;
        [first].into_iter().chain(rest.chunks(PIECE_BYTES)).try_for_each(|piece| self.out.write_all(piece))
    }

    /// As `write`, for a reader who is waiting.
    pub fn write_now(&mut self, frames: &[u8]) -> io::Result<()> {
        self.write(frames)?;
        self.out.flush()
    }

    /// Ends a stream, whose header cannot be revised.
    pub fn end_stream(mut self, length_was_known: bool) -> io::Result<()> {
        if length_was_known && self.data_bytes % 2 == 1 {
            self.out.write_all(&[0])?;
        }
        self.out.flush()
    }

    /// What the file holds after its first eight bytes, given what follows the header.
    fn riff_bytes(&self, bytes_after_header: u64) -> u64 {
        let optional = usize::from(self.may_be_long) * (8 + DS64_BYTES) + usize::from(self.has_fact()) * 12;
        (4 + optional + 8 + wav_format::body(self.layout).len() + self.metadata.len() + 8) as u64
            + bytes_after_header
    }

    fn has_fact(&self) -> bool {
        self.layout.encoding.is_float()
    }

    fn header(&self, data_bytes: Option<u64>, trailer_bytes: u64) -> Vec<u8> {
        let sizes = data_bytes.map(|data| {
            [self.riff_bytes(data + trailer_bytes), data, data / self.layout.frame_bytes() as u64]
        });
        let long_sizes = sizes.filter(|&[riff, ..]| riff >= u32::MAX.into());
        let short_sizes = sizes.filter(|_| long_sizes.is_none()).unwrap_or([u32::MAX.into(); 3]);
        let [riff, data, frames] = short_sizes.map(|size| (size as u32).to_le_bytes());

        let mut header = [if long_sizes.is_some() { *b"RF64" } else { *b"RIFF" }, riff, *b"WAVE"].concat();
        match long_sizes {
            Some(sizes) => {
                append(&mut header, b"ds64", &[&sizes.map(u64::to_le_bytes).concat()[..], &[0; 4]].concat())
            }
            None if self.may_be_long => append(&mut header, b"JUNK", &[0; DS64_BYTES]),
            None => {}
        }
        append(&mut header, b"fmt ", &wav_format::body(self.layout));
        if self.has_fact() {
            append(&mut header, b"fact", &frames);
        }
        [&header[..], &self.metadata, b"data", &data].concat()
    }
}

impl<W: Write + Seek> WavWriter<W> {
    /// Puts `metadata` behind the audio, and makes the header true.
    pub fn end_file(mut self, metadata: &[Chunk]) -> io::Result<W> {
        let trailer = [vec![0; (self.data_bytes % 2) as usize], joined(metadata)].concat();
        self.out.write_all(&trailer)?;
        self.revise_header(trailer.len() as u64)?;
        Ok(self.out.into_inner()?)
    }

    /// Makes the header true of the audio so far, which `trailer_bytes` follow.
    pub(crate) fn revise_header(&mut self, trailer_bytes: u64) -> io::Result<()> {
        let header = self.header(Some(self.data_bytes), trailer_bytes);
        self.out.rewind()?;
        self.out.write_all(&header)?;
        self.out.seek(SeekFrom::End(0)).map(drop)
    }
}

fn joined(chunks: &[Chunk]) -> Vec<u8> {
    let mut bytes = Vec::new();
    chunks.iter().for_each(|chunk| append(&mut bytes, &chunk.id, &chunk.body));
    bytes
}

fn append(bytes: &mut Vec<u8>, id: &Id, body: &[u8]) {
    bytes.extend([id, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat());
}
