//! ID3v2 tags, which taggers put in front of any file, and into a chunk of a WAV.

use std::ops::Range;

pub const HEADER_BYTES: usize = 10;
const HAS_FOOTER: u8 = 0x10;

/// The length of the tag that starts with `header`, if one does.
pub fn tag_bytes(header: &[u8]) -> Option<usize> {
    let &[b'I', b'D', b'3', _, _, flags, ref size @ ..] = header.first_chunk::<HEADER_BYTES>()? else {
        return None;
    };
    Some(HEADER_BYTES + number(size, 7) + if flags & HAS_FOOTER == 0 { 0 } else { HEADER_BYTES })
}

/// Where each frame lies, header and all. A tag with flags, or older than version 2.3, shows none.
pub fn frames(tag: &[u8]) -> Vec<Range<usize>> {
    let size_bits = match tag {
        [b'I', b'D', b'3', 3, _, 0, ..] => 8,
        [b'I', b'D', b'3', 4, _, 0, ..] => 7,
        _ => return Vec::new(),
    };
    let frame_at = |start: usize| {
        let header = tag.get(start..start + HEADER_BYTES).filter(|header| header[0] != 0)?;
        let end = (start + HEADER_BYTES).checked_add(number(&header[4..8], size_bits))?;
        (end <= tag.len()).then_some(start..end)
    };
    std::iter::successors(frame_at(HEADER_BYTES), |frame| frame_at(frame.end)).collect()
}

fn number(bytes: &[u8], bits_per_byte: u32) -> usize {
    bytes.iter().fold(0, |number, &byte| number << bits_per_byte | usize::from(byte))
}
