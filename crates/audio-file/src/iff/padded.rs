//! 24-bit samples in words of four bytes, under a header that does not say at which end they lie.
//!
//! The WAV format puts them at the high end, and `arecord -f S24_LE` at the low end. Only the samples tell.

use std::io::{
    Read, {self},
};

use super::chunks;
use crate::trouble::Trouble;

const SURVEY_BYTES: u64 = 1 << 16;

/// What the words that have been seen show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Padded {
    /// Some highest byte is neither zero nor the sign of the three below it.
    uses_highest_byte: bool,
    uses_lowest_byte: bool,
    has_sound: bool,
    has_seen_all: bool,
}

impl Padded {
    /// Reads as much of a whole file's audio as it takes to be sure.
    pub fn survey(audio: &mut impl Read) -> io::Result<Self> {
        let mut padded = Self::default();
        while !padded.has_seen_all && !padded.uses_highest_byte {
            let part = chunks::up_to(audio, SURVEY_BYTES)?;
            padded.see(&part);
            padded.has_seen_all = part.is_empty();
        }
        Ok(padded)
    }

    fn see(&mut self, bytes: &[u8]) {
        for word in bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)) {
            self.uses_highest_byte |= word >> 24 != 0 && word >> 23 != -1;
            self.uses_lowest_byte |= word & 0xff != 0;
            self.has_sound |= word != 0;
        }
    }

    /// Words that use neither end are 16-bit sound at the low end, or sound below -48 dBFS at the high end.
    /// A whole file of them is likelier the first. The start of a stream may well be the second.
    pub fn lies_low(self) -> bool {
        !self.uses_highest_byte && (self.uses_lowest_byte || self.has_seen_all)
    }

    /// Moves the samples to the high end, if that is not where they are.
    pub fn align(&mut self, bytes: &mut [u8]) {
        self.see(bytes);
        if self.lies_low() {
            bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .for_each(|word| *word = (u32::from_le_bytes(*word) << 8).to_le_bytes());
        }
    }

    pub fn trouble(self) -> Option<Trouble> {
        let in_doubt = self.has_sound && !self.uses_highest_byte && !self.uses_lowest_byte;
        in_doubt.then_some(Trouble::AmbiguousPadding { taken_as_low: self.lies_low() })
    }
}
