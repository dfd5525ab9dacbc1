//! Finding the format, the audio and the metadata in a file or a stream.

use std::io::{
    ErrorKind, Read, Seek, SeekFrom, {self},
};

use super::{aiff_format, chunks, chunks::ByteOrder, coding::Coding, padded::Padded, wav_format};
use crate::{
    layout::FrameLayout,
    metadata::{Chunk, Id, KEPT, Metadata},
    trouble::Trouble,
};

pub const MAGIC_BYTES: u64 = 12;
/// Recorders write a dozen chunks. The limit ends the search in a file that is not what it claims.
const MOST_CHUNKS: usize = 10_000;
/// No format that we read says anything further into its chunk.
const FORMAT_BYTES: u64 = 40;
const SHORTEST_FORMAT_BYTES: usize = 16;
/// Taggers and sector padding leave up to this much after the last chunk, and it is not audio.
const HARMLESS_TAIL_BYTES: u64 = 4096;
/// How the tags start that may be longer.
const TAGS: [&str; 3] = ["ID3", "APETAGEX", "LYRICSBE"];

pub fn is_iff(magic: &[u8]) -> bool {
    matches!(
        (magic.first_chunk(), magic.last_chunk()),
        (Some(b"RIFF" | b"RIFX" | b"RF64" | b"BW64"), Some(b"WAVE"))
            | (Some(b"FORM"), Some(b"AIFF" | b"AIFC"))
    )
}

pub struct Header {
    pub layout: FrameLayout,
    pub(crate) coding: Coding,
    pub metadata: Metadata,
    order: ByteOrder,
    declared_bytes: u64,
}

impl Header {
    /// Reads from the end of `magic` to the first sample. `None` means that the audio is compressed, or
    /// that an AIFF has its format behind its audio: then a decoder that can seek must take over.
    pub fn read(magic: &[u8], reader: &mut impl Read) -> io::Result<Option<Self>> {
        let big_endian = matches!(magic.first_chunk(), Some(b"RIFX" | b"FORM"));
        let order = if big_endian { ByteOrder::Big } else { ByteOrder::Little };
        let mut metadata = Metadata::default();
        let (mut format, mut long_size, mut previous_size) = (None, None, 0);
        for _ in 0..MOST_CHUNKS {
            let Some((id, size)) = chunks::next(reader, order, previous_size)? else { break };
            previous_size = size;
            let declared_bytes = match (&id, format) {
                (b"ds64", _) => {
                    long_size = Some(order.number(&front(reader, size)?, 8, 8));
                    continue;
                }
                (b"fmt " | b"COMM", None) => {
                    let body = front(reader, size)?;
                    format = match &id {
                        _ if body.len() < SHORTEST_FORMAT_BYTES => break,
                        b"COMM" => aiff_format::parse(&body),
                        _ => wav_format::parse(&body, order),
                    };
                    if format.is_none() {
                        return Ok(None);
                    }
                    continue;
                }
                (b"data", _) => long_size.filter(|_| size == u64::from(u32::MAX)).unwrap_or(size),
                (b"SSND", None) => return Ok(None),
                (b"SSND", _) => {
                    let padding = order.number(&chunks::up_to(reader, 8)?, 0, 4);
                    chunks::skip(reader, padding)?;
                    size.saturating_sub(8 + padding)
                }
                _ => {
                    keep(reader, order, id, size, &mut metadata)?;
                    continue;
                }
            };
            let Some((layout, coding)) = format else { break };
            return Ok(Some(Self { layout, coding, metadata, order, declared_bytes }));
        }
        let missing = if format.is_some() { "data" } else { "format" };
        Err(io::Error::new(ErrorKind::InvalidData, format!("its header is damaged, with no {missing} chunk")))
    }

    /// The length of the audio, unless the header holds a stand-in that its writer never came back to.
    pub fn data_bytes(&self) -> Option<u64> {
        // Writers to a pipe put the largest size that fits 31, 32, 63 or 64 bits, often rounded down.
        let stand_in = matches!(
            self.declared_bytes,
            0 | 0x7eff_0000..=0x7f00_0000 | 0x7fff_0000..=0x8000_0000 | 0xffff_0000..=0xffff_ffff | 0x7fff_ffff_ffff_0000..
        );
        (!stand_in).then_some(self.declared_bytes)
    }

    /// Reads the chunks that follow `data_bytes` of audio.
    pub(crate) fn read_trailer(
        &self,
        reader: &mut impl Read,
        data_bytes: u64,
        metadata: &mut Metadata,
    ) -> io::Result<()> {
        let mut previous_size = data_bytes;
        for _ in 0..MOST_CHUNKS {
            match chunks::next(reader, self.order, previous_size)? {
                Some((id, size)) if chunks::is_id(&id) => {
                    keep(reader, self.order, id, size, metadata)?;
                    previous_size = size;
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// With `file` at the first sample, finds how many bytes of audio it really holds, and reads the
    /// metadata behind them.
    pub fn measure(&mut self, file: &mut (impl Read + Seek)) -> io::Result<(u64, Option<Trouble>)> {
        let start = file.stream_position()?;
        let available = file.seek(SeekFrom::End(0))?.saturating_sub(start);
        // A writer that counts in 32 bits leaves the true size less a multiple of 4 GiB.
        let wrapped = self.declared_bytes + (available.saturating_sub(self.declared_bytes) >> 32 << 32);
        for size in [self.declared_bytes, wrapped].into_iter().filter(|&size| size <= available) {
            file.seek(SeekFrom::Start(start + size))?;
            let ends_here = match chunks::next(file, self.order, size)? {
                Some((id, length)) => {
                    chunks::is_known(&id) || chunks::is_id(&id) && length < available - size
                }
                None => size > 0 || available == 0,
            };
            if ends_here {
                file.seek(SeekFrom::Start(start + size))?;
                let mut metadata = std::mem::take(&mut self.metadata);
                self.read_trailer(file, size, &mut metadata)?;
                self.metadata = metadata;
                return Ok((size, None));
            }
        }
        Ok(match self.data_bytes() {
            None => (available, (self.declared_bytes == 0).then_some(Trouble::NeverFinalised)),
            Some(size) if size > available => (available, Some(self.cut_short(available))),
            Some(size) => {
                file.seek(SeekFrom::Start(start + size.next_multiple_of(2)))?;
                let tail = chunks::up_to(file, 8)?;
                let is_tag = TAGS.iter().any(|tag| tail.starts_with(tag.as_bytes()));
                let harmless = available - size <= HARMLESS_TAIL_BYTES || is_tag;
                (size, (!harmless).then_some(Trouble::StrayBytes(available - size)))
            }
        })
    }

    /// Settles what only the whole of the `audio` tells of its coding.
    pub(crate) fn survey(&mut self, audio: &mut impl Read) -> io::Result<()> {
        if let Coding::Padded(_) = self.coding {
            let padded = Padded::survey(audio)?;
            self.coding = if padded.lies_low() { Coding::Padded(padded) } else { Coding::Plain };
        }
        Ok(())
    }

    pub(crate) fn cut_short(&self, bytes_found: u64) -> Trouble {
        let frame_bytes = self.coding.frame_bytes(self.layout).max(1) as u64;
        Trouble::CutShort { found: bytes_found / frame_bytes, promised: self.declared_bytes / frame_bytes }
    }
}

/// The start of a chunk, with the rest skipped.
fn front(reader: &mut impl Read, size: u64) -> io::Result<Vec<u8>> {
    let body = chunks::up_to(reader, size.min(FORMAT_BYTES))?;
    chunks::skip(reader, size.saturating_sub(FORMAT_BYTES))?;
    Ok(body)
}

/// Passes over a chunk's body, and keeps it if it is whole and will still be true of the cleaned audio.
fn keep(
    reader: &mut impl Read,
    order: ByteOrder,
    id: Id,
    size: u64,
    metadata: &mut Metadata,
) -> io::Result<()> {
    if !KEPT.contains(&id) || !metadata.has_room(size) {
        return chunks::skip(reader, size);
    }
    let chunk = Chunk { id, body: chunks::up_to(reader, size)? };
    if chunk.body.len() as u64 == size {
        metadata.chunks.extend(if order == ByteOrder::Big {
            chunks::to_little_endian(chunk)
        } else {
            Some(chunk)
        });
    }
    Ok(())
}
