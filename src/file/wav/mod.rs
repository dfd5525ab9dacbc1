//! The WAV container. No library reads all of RF64, RIFX and the headers that pipes and crashes leave,
//! nor writes RF64 with metadata.

mod chunks;
mod format;
mod read;
mod write;

pub use format::Coding;
pub use read::{Header, MAGIC_BYTES, is_wav};
pub use write::WavWriter;
