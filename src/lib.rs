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

#![cfg_attr(
    not(feature = "cli"),
    allow(
        dead_code,
        unused_imports,
        reason = "the program uses more of the lower layers than the library does"
    )
)]

// Each module uses only those above it.
mod error;

mod warning;

mod place;

mod dsp;

mod learn;

mod estimate;

mod canceller;

mod memory;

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

pub use analysis::monitor::Lapse;
#[doc(hidden)]
pub use canceller::gate::training::GateLessons;
pub use canceller::{Findings, Format, Step, Tuning};
pub use config::{Algorithm, Channel, Config, LiveConfig, Settings};
pub use engine::Engine;
pub use error::{Error, Result};
pub use file::{Summary, clean_file};
pub use warning::Warning;
