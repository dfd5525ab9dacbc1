//! An adaptive noise canceller for live audio and recordings.

// Each module uses only those above it.
mod error;

mod warning;

mod dsp;

mod learn;

mod estimate;

mod canceller;

mod config;

mod engine;

mod analysis;

mod file;

#[cfg(feature = "cli")]
mod live;

#[cfg(feature = "cli")]
mod report;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use canceller::{Findings, Format, Step};
pub use config::*;
pub use engine::*;
pub use error::{Error, Result};
pub use file::*;
pub use warning::Warning;
