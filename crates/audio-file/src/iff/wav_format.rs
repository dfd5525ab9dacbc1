//! The `fmt ` chunk, both ways.

use super::{chunks::ByteOrder, coding::Coding, padded::Padded};
use crate::layout::{Encoding, FrameLayout};

const PCM: u16 = 1;
const FLOAT: u16 = 3;
const A_LAW: u16 = 6;
const MU_LAW: u16 = 7;
const EXTENSIBLE: u16 = 0xfffe;
/// An extensible header names its format by one of the tags above, followed by this.
const GUID_TAIL: [u8; 14] = [0, 0, 0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71];

/// `None` means a compressed or unknown format.
pub fn parse(body: &[u8], order: ByteOrder) -> Option<(FrameLayout, Coding)> {
    let number = |offset, width| order.number(body, offset, width) as u32;
    let extensible = number(0, 2) == u32::from(EXTENSIBLE);
    // Writers of big-endian files disagree on the order within the GUID, but no tag has both bytes set.
    let tag = if extensible { number(24, 2).max(number(26, 2)) } else { number(0, 2) } as u16;
    let tag = if extensible && tag.trailing_zeros() >= 8 { tag.swap_bytes() } else { tag };
    let (channels, frame_bytes, bits) = (number(2, 2), number(12, 2), number(14, 2));
    let plain = if order == ByteOrder::Big { Coding::BigEndian } else { Coding::Plain };
    let (encoding, coding) = match (tag, bits) {
        (PCM, 24) if frame_bytes == 4 * channels && !extensible && order == ByteOrder::Little => {
            (Encoding::I32, Coding::Padded(Padded::default()))
        }
        (PCM, 17..=24) if frame_bytes == 4 * channels => (Encoding::I32, plain),
        (PCM, _) => (Encoding::integer(bits)?, plain),
        (FLOAT, 32) => (Encoding::F32, plain),
        (FLOAT, 64) => (Encoding::F64, plain),
        (A_LAW, _) => (Encoding::I16, Coding::ALaw),
        (MU_LAW, _) => (Encoding::I16, Coding::MuLaw),
        _ => return None,
    };
    let speaker_mask = extensible.then(|| number(20, 4));
    Some((FrameLayout { rate_hz: number(4, 4), channels: channels as usize, encoding, speaker_mask }, coding))
}

pub fn body(layout: FrameLayout) -> Vec<u8> {
    let tag = if layout.encoding.is_float() { FLOAT } else { PCM };
    let bits = (8 * layout.encoding.bytes() as u16).to_le_bytes();
    let speaker_mask = layout.speaker_mask.or((layout.channels > 2).then_some(0));
    let extension = match speaker_mask {
        Some(mask) => [&[22, 0][..], &bits, &mask.to_le_bytes(), &tag.to_le_bytes(), &GUID_TAIL].concat(),
        None if tag == FLOAT => vec![0, 0],
        None => Vec::new(),
    };
    [
        &if speaker_mask.is_some() { EXTENSIBLE } else { tag }.to_le_bytes()[..],
        &(layout.channels as u16).to_le_bytes(),
        &layout.rate_hz.to_le_bytes(),
        &(layout.rate_hz * layout.frame_bytes() as u32).to_le_bytes(),
        &(layout.frame_bytes() as u16).to_le_bytes(),
        &bits,
        &extension,
    ]
    .concat()
}
