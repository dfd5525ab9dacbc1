//! The ways of storing samples that differ from ours only by a simple rule.

use rubato::audioadapter_buffers::sample::{ALAW, BytesSample, MULAW};

use super::padded::Padded;
use crate::layout::{Encoding, FrameLayout};

/// How the bytes of the audio chunk stand to the samples of a [`FrameLayout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Plain,
    BigEndian,
    SignedByte,
    ALaw,
    MuLaw,
    Padded(Padded),
}

impl Coding {
    /// The bytes that one frame takes in the file.
    pub fn frame_bytes(self, layout: FrameLayout) -> usize {
        if matches!(self, Self::ALaw | Self::MuLaw) { layout.channels } else { layout.frame_bytes() }
    }

    pub(crate) fn make_plain(&mut self, encoding: Encoding, bytes: &mut Vec<u8>) {
        fn expand<T: BytesSample<NumericType = i16>>(bytes: &[u8]) -> Vec<u8> {
            bytes.chunks(1).flat_map(|byte| T::from_slice(byte).to_number().to_le_bytes()).collect()
        }
        fn reverse<const BYTES: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<BYTES>().0.iter_mut().for_each(|sample| sample.reverse());
        }
        match self {
            Self::Plain => {}
            Self::BigEndian => match encoding.bytes() {
                2 => reverse::<2>(bytes),
                3 => reverse::<3>(bytes),
                4 => reverse::<4>(bytes),
                8 => reverse::<8>(bytes),
                _ => {}
            },
            Self::SignedByte => bytes.iter_mut().for_each(|byte| *byte ^= 0x80),
            Self::Padded(padded) => padded.align(bytes),
            Self::ALaw => *bytes = expand::<ALAW>(bytes),
            Self::MuLaw => *bytes = expand::<MULAW>(bytes),
        }
    }
}
