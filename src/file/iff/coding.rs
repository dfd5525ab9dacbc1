//! The ways of storing samples that differ from ours only by a simple rule.

use rubato::audioadapter_buffers::sample::{ALAW, BytesSample, MULAW};

use crate::file::layout::{Encoding, Layout};

/// How the bytes of the audio chunk stand to the samples of a [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Plain,
    BigEndian,
    SignedByte,
    ALaw,
    MuLaw,
}

impl Coding {
    /// The bytes that one frame takes in the file.
    pub fn frame_bytes(self, layout: Layout) -> usize {
        if matches!(self, Self::ALaw | Self::MuLaw) { layout.channels } else { layout.frame_bytes() }
    }

    pub fn make_plain(self, encoding: Encoding, bytes: &mut Vec<u8>) {
        fn expand<T: BytesSample<NumericType = i16>>(bytes: &[u8]) -> Vec<u8> {
            bytes.chunks(1).flat_map(|byte| T::from_slice(byte).to_number().to_le_bytes()).collect()
        }
        match self {
            Self::Plain => {}
            Self::BigEndian => bytes.chunks_mut(encoding.bytes()).for_each(<[u8]>::reverse),
            Self::SignedByte => bytes.iter_mut().for_each(|byte| *byte ^= 0x80),
            Self::ALaw => *bytes = expand::<ALAW>(bytes),
            Self::MuLaw => *bytes = expand::<MULAW>(bytes),
        }
    }
}
