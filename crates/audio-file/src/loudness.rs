//! Takes measured levels out of the metadata, since cleaning makes them false.

use std::ops::Range;

use crate::{
    id3,
    metadata::{Chunk, element},
};

/// From version 2 on, `bext` has five levels of two bytes each.
const BEXT_VERSION: usize = 346;
const BEXT_LEVELS: Range<usize> = 412..422;
const NOT_MEASURED: [u8; 2] = 0x7fff_i16.to_le_bytes();
const ELEMENTS: [&str; 17] = [
    // iXML's own, and its copy of `bext`.
    "LOUDNESS",
    "BWF_LOUDNESS_VALUE",
    "BWF_LOUDNESS_RANGE",
    "BWF_MAX_TRUE_PEAK_LEVEL",
    "BWF_MAX_MOMENTARY_LOUDNESS",
    "BWF_MAX_SHORT_TERM_LOUDNESS",
    // iXML's ASWG block.
    "loudness",
    "loudnessRange",
    "maxPeak",
    "rmsPower",
    "papr",
    // The Audio Definition Model in `axml`.
    "loudnessMetadata",
    // XMP's copy of `bext`.
    "bext:loudnessValue",
    "bext:loudnessRange",
    "bext:maxTruePeakLevel",
    "bext:maxMomentaryLoudness",
    "bext:maxShortTermLoudness",
];
const REPLAY_GAIN: &[u8] = b"replaygain_";

pub fn forget(Chunk { id, body }: &mut Chunk) {
    match &*id {
        b"bext" if body.len() >= BEXT_LEVELS.end && body[BEXT_VERSION] >= 2 => {
            body[BEXT_LEVELS].as_chunks_mut().0.fill(NOT_MEASURED);
        }
        b"iXML" | b"axml" | b"_PMX" => {
            for name in ELEMENTS {
                let mut from = 0;
                while let Some(found) = element(&body[from..], name) {
                    body[from..][found.clone()].fill(b' ');
                    from += found.end;
                }
            }
        }
        b"id3 " | b"ID3 " => {
            let length = body.len();
            let frames = id3::frames(body);
            let kept = frames.iter().map(|frame| &body[frame.clone()]).filter(|frame| !is_gain(frame));
            let kept = kept.collect::<Vec<_>>().concat();
            if let Some(last) = frames.last() {
                // What is freed becomes padding, so the tag keeps its size.
                body.splice(id3::HEADER_BYTES..last.end, kept);
                body.resize(length, 0);
            }
        }
        _ => {}
    }
}

fn is_gain(frame: &[u8]) -> bool {
    // Leaving all else out reads the start of the description in any of the four encodings.
    let letters = frame[id3::HEADER_BYTES..].iter().filter(|byte| byte.is_ascii_graphic());
    let description = letters.take(REPLAY_GAIN.len()).map(u8::to_ascii_lowercase);
    frame.starts_with(b"RVA2") || frame.starts_with(b"TXXX") && description.eq(REPLAY_GAIN.iter().copied())
}
