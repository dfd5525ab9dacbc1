//! An adaptive noise canceller for live audio and recordings.
//!
//! A primary channel holds a voice or an instrument plus noise, and a reference channel hears mostly
//! the noise. unhum learns the path between them and subtracts. With no reference it removes mains hum.
//!
//! [`clean_file`] cleans a recording. [`Engine`] cleans a stream, and never allocates, locks or waits
//! while it does, so it can run in an audio callback:
//!
//! ```
//! use unhum::{Engine, Format, Settings};
//!
//! let format = Format { rate_hz: 48_000, primaries: 1, has_reference: true };
//! let mut engine = Engine::new(&Settings::default(), format)?;
//!
//! let (mut microphone, reference) = ([0.0; 128], [0.0; 128]);
//! engine.process(&mut microphone, &reference);
//! # Ok::<(), unhum::Error>(())
//! ```

#![warn(missing_docs)]

// Each module uses only those above it.
mod warning;

mod place;

mod memory;

mod config;

mod routing;

mod references;

mod engine;

mod job;

#[cfg(feature = "cli")]
mod live;

#[cfg(feature = "cli")]
mod report;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use config::{Channel, Config, LiveConfig};
pub use engine::{Engine, Format};
pub use job::{Summary, clean_file};
pub use references::ReferenceSummary;
pub use unhum_core::{
    Algorithm, Error, Findings, ReferenceFindings, Result, Settings, Step, StreamFormat, Tuning,
    diagnosis::monitor::{Idleness, Lapse},
};
pub use warning::Warning;
