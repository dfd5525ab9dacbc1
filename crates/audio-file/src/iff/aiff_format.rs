//! The `COMM` chunk of AIFF and AIFF-C.

use super::{chunks::ByteOrder, coding::Coding};
use crate::layout::{Encoding, FrameLayout};

/// `None` means a compressed or unknown format.
pub fn parse(body: &[u8]) -> Option<(FrameLayout, Coding)> {
    let number = |offset, width| ByteOrder::Big.number(body, offset, width);
    // The rate is an 80-bit float, whose significand has its leading one written out.
    let rate_hz = number(10, 8) as f64 * 2_f64.powi(number(8, 2) as i32 - 16_383 - 63);
    let integer = Encoding::integer(number(6, 2) as u32);
    let (encoding, coding) = match &body.get(18..22).unwrap_or(b"NONE").to_ascii_lowercase()[..] {
        b"none" | b"twos" | b"sowt" if integer == Some(Encoding::U8) => (Encoding::U8, Coding::SignedByte),
        b"none" | b"twos" | b"in24" | b"in32" => (integer?, Coding::BigEndian),
        b"sowt" | b"raw " => (integer?, Coding::Plain),
        b"fl32" => (Encoding::F32, Coding::BigEndian),
        b"fl64" => (Encoding::F64, Coding::BigEndian),
        b"alaw" => (Encoding::I16, Coding::ALaw),
        b"ulaw" => (Encoding::I16, Coding::MuLaw),
        _ => return None,
    };
    Some((FrameLayout::new(rate_hz.round() as u32, number(0, 2) as usize, encoding), coding))
}
