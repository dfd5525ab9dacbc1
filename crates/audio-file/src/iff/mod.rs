//! WAV and AIFF, which are both lists of chunks. No library reads RF64, RIFX and all the headers that pipes
//! and crashes leave, nor writes RF64 with metadata.

mod aiff_format;
mod chunks;
mod coding;
mod padded;
mod read;
#[cfg(test)]
mod tests;
mod wav_format;
mod write;

pub(crate) use coding::Coding;
pub use read::{Header, MAGIC_BYTES, is_iff};
pub use write::WavWriter;
