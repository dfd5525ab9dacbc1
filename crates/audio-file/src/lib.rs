//! Audio files and pipes: containers, codecs and metadata.
//!
//! An [`AudioSource`] gives any input as interleaved little-endian frames. A [`Track`] turns one channel of those into
//! samples and back, and a [`WavWriter`] writes them.

mod decoded;
mod id3;
pub mod iff;
mod last_frame;
mod layout;
mod loudness;
pub mod metadata;
mod recorder;
mod samples;
mod source;
mod store;
pub mod stream;
mod trouble;
mod words;

use std::path::Path;

pub use iff::WavWriter;
pub use layout::{Encoding, FrameLayout};
pub use samples::{Track, floats};
pub use source::AudioSource;
pub use trouble::Trouble;

/// Whether `path` is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}
