//! The last frame of a FLAC that has a tag behind it.
//!
//! Symphonia ends a frame only at the next one, or at the end of the file. So ID3v1, APE or anything else
//! that a tagger appends makes it drop the last frame, which is then looked for in the bytes that it left.

use std::{
    io::{
        Read, {self},
    },
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use symphonia::core::{checksum::Crc16Ansi, io::Monitor};

/// Twice the largest frame that the format allows.
const MOST_BYTES: usize = 32 << 20;
const CHECKSUM_BYTES: usize = 2;

/// The bytes that have been read, but have not come out in a packet.
#[derive(Clone, Default)]
pub struct Unclaimed(Arc<Mutex<Vec<u8>>>);

impl Unclaimed {
    /// `reader`, with all that it gives noted here.
    pub fn noting<R: Read>(&self, reader: R) -> impl Read + use<R> {
        Noting { reader, unclaimed: self.clone() }
    }

    /// Forgets `packet`, and all before it.
    pub fn claim(&self, packet: &[u8]) {
        let mut bytes = self.bytes();
        let start = bytes.windows(packet.len().max(1)).position(|window| window == packet);
        let end = start.map_or(bytes.len(), |start| start + packet.len());
        bytes.drain(..end);
    }

    /// The whole frame that follows the last packet. If there was none, the file's header lies before it.
    pub fn frame(&self, follows_packet: bool, mut decodes: impl FnMut(&[u8]) -> bool) -> Option<Vec<u8>> {
        let bytes = std::mem::take(&mut *self.bytes());
        let starts = 0..if follows_packet { 1 } else { bytes.len() };
        let mut candidates = starts.map(|start| &bytes[start..]);
        let rest = candidates.find(|rest| matches!(rest, [0xff, 0xf8 | 0xf9, ..]) && decodes(rest))?;
        // The decoder neither checks a frame nor tells its length, which is the least that decodes.
        let (mut too_short, mut enough) = (0, rest.len());
        while enough - too_short > 1 {
            let middle = too_short.midpoint(enough);
            *if decodes(&rest[..middle]) { &mut enough } else { &mut too_short } = middle;
        }
        let frame = rest.get(..enough + CHECKSUM_BYTES)?;
        let mut checksum = Crc16Ansi::new(0);
        checksum.process_buf_bytes(frame);
        (checksum.crc() == 0).then(|| frame.into())
    }

    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Noting<R> {
    reader: R,
    unclaimed: Unclaimed,
}

impl<R: Read> Read for Noting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let mut bytes = self.unclaimed.bytes();
        if bytes.len() < MOST_BYTES {
            bytes.extend_from_slice(&buffer[..count]);
        }
        Ok(count)
    }
}
