//! unhum's real-time core. It does no I/O and starts no threads.
//!
//! [`Engine`] runs a canceller between two guards, and never allocates, locks or waits while it does.
//! [`diagnosis`] watches a run from another thread.

// Each module uses only those above it.
mod error;

pub mod limits;

mod canceller;

mod fault;

mod settings;

pub mod mains;

mod lms;

mod hum;

mod path;

mod auto;

pub mod engine;

pub mod diagnosis;

pub use canceller::{Findings, ReferenceFindings, Step, StreamFormat, Tuning};
pub use engine::Engine;
pub use error::{Error, Result};
pub use fault::{Fault, Input};
pub use settings::{Algorithm, Settings};
