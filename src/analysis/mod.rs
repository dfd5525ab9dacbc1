//! Work that looks at a whole recording.

pub mod fit;
pub mod monitor;
mod recording;
pub mod tune;

pub use recording::{Recording, copy_padded};
