//! Audio files and pipes: containers, codecs and metadata.

mod decoded;
mod id3;
pub mod iff;
mod last_frame;
pub mod layout;
mod loudness;
pub mod metadata;
mod recorder;
pub mod samples;
pub mod source;
mod store;
pub mod stream;
pub mod trouble;
pub mod words;

use std::path::Path;

/// Whether `path` is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}
