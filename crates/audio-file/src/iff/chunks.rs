//! Walking from one chunk to the next.

use std::io::{
    Read, {self},
};

use crate::metadata::{Chunk, Id, KEPT};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// The number in `width` bytes at `offset`, or zero if the bytes end sooner.
    pub fn number(self, bytes: &[u8], offset: usize, width: usize) -> u64 {
        let field = bytes.get(offset..offset + width).unwrap_or_default().iter();
        let append = |number, &byte| number << 8 | u64::from(byte);
        if self == Self::Big { field.fold(0, append) } else { field.rev().fold(0, append) }
    }
}

/// The id and the size of the next chunk, or `None` at the end. `previous_size` tells whether padding is due.
pub fn next(reader: &mut impl Read, order: ByteOrder, previous_size: u64) -> io::Result<Option<(Id, u64)>> {
    let mut header = up_to(reader, 8)?;
    // Some writers leave the padding out, and some fill it with whatever was in memory.
    if previous_size % 2 == 1 && header.len() == 8 && (!is_id(&header[..4]) || is_known(&header[1..5])) {
        header.remove(0);
        header.extend(up_to(reader, 1)?);
    }
    Ok(header.first_chunk().filter(|_| header.len() == 8).map(|&id| (id, order.number(&header, 4, 4))))
}

/// Reads `count` bytes, or as many as there are. A false count allocates nothing.
pub fn up_to(reader: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn skip(reader: &mut impl Read, count: u64) -> io::Result<()> {
    io::copy(&mut reader.take(count), &mut io::sink()).map(drop)
}

pub fn is_id(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| (b' '..=b'~').contains(byte))
}

pub fn is_known(id: &[u8]) -> bool {
    KEPT.iter().chain([b"fmt ", b"data", b"COMM", b"SSND"]).any(|known| known == id)
}

/// A chunk of a big-endian file as a little-endian one holds it, unless its fields are unknown.
pub fn to_little_endian(Chunk { id, mut body }: Chunk) -> Option<Chunk> {
    fn swap(body: &mut [u8], offset: usize, width: usize) {
        body.get_mut(offset..offset + width).unwrap_or_default().reverse();
    }
    match &id {
        b"iXML" | b"axml" | b"_PMX" | b"id3 " | b"ID3 " => {}
        b"bext" => {
            let (time_reference, version, loudness) = ([338, 342], [346], [412, 414, 416, 418, 420]);
            time_reference.into_iter().for_each(|offset| swap(&mut body, offset, 4));
            version.into_iter().chain(loudness).for_each(|offset| swap(&mut body, offset, 2));
        }
        // After the count come points of six fields, of which the third is a name.
        b"cue " => {
            (0..body.len() / 4).filter(|field| field % 6 != 3).for_each(|field| swap(&mut body, 4 * field, 4))
        }
        b"LIST" => {
            let mut offset = 4;
            while offset + 8 <= body.len() {
                let size = (ByteOrder::Big.number(&body, offset + 4, 4) as usize).min(body.len());
                let numbers_in_front = match &body[offset..offset + 4] {
                    b"labl" | b"note" => 1,
                    b"ltxt" => 2,
                    _ => 0,
                };
                (1..=1 + numbers_in_front).for_each(|field| swap(&mut body, offset + 4 * field, 4));
                offset += 8 + size.next_multiple_of(2);
            }
        }
        _ => return None,
    }
    Some(Chunk { id, body })
}
