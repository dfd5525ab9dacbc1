//! Work that looks at a whole recording.

pub mod fit;
pub mod monitor;
mod recording;
pub mod tune;

pub use recording::{Clip, Recording, copy_padded};
