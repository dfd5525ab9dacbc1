//! The one error type. Every message names the cause and the next step.

use std::{io, path::PathBuf};

/// Why unhum could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A wrong command line, config or step.
    #[error("{0}")]
    Usage(String),
    /// Audio that cannot be read or cleaned.
    #[error("{0}")]
    Audio(String),
    /// A sound device that is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// The system refused to read or write a file.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file concerned.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

/// A result whose error is unhum's.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// For `map_err`: ties a system error to its file.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io { path: path.into(), source }
    }
}
