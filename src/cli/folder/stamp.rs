//! The mark by which a second run knows what the first has done.

use std::{
    fs::File,
    io::{
        BufRead, BufReader, {self},
    },
    path::Path,
};

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use unhum_core::{Error, Result, Step};

use crate::{config::Config, job};

/// Everything that decides an output.
#[derive(Serialize, Deserialize)]
pub struct Stamp {
    /// Of the program that wrote it.
    #[serde(default = "first_version")]
    pub version: Version,
    /// The settings, and the input's content.
    #[serde(flatten)]
    pub work: Value,
}

/// The one version that did not name itself.
fn first_version() -> Version {
    Version::new(0, 1, 0)
}

impl Stamp {
    pub fn new(input: &Path, config: &Config) -> Result<Self> {
        let version = env!("CARGO_PKG_VERSION").parse().expect("Cargo has checked the version");
        Ok(Self { version, work: work(input, config)? })
    }

    /// The stamp on `output`, if that is whole and has one.
    pub fn on(output: &Path) -> Option<Self> {
        serde_json::from_slice(&job::stamp_of(output)?).ok()
    }

    pub fn text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

fn work(input: &Path, config: &Config) -> Result<Value> {
    let settings = config.settings()?;
    let (bytes, crc32) = checksum(input).map_err(Error::io(input))?;
    Ok(serde_json::json!({
        "algorithm": settings.algorithm,
        "taps": settings.taps,
        "step": if let Step::Fixed(step) = settings.step { Some(step) } else { None },
        "mains": settings.mains_hz,
        "unguarded": settings.unguarded,
        "primary_channel": config.primary_channel.iter().flatten().map(ToString::to_string).collect::<Vec<_>>(),
        "reference_channel": Some(config.references().iter().map(ToString::to_string).collect::<Vec<_>>().join(",")).filter(|names| !names.is_empty()),
        "causal": config.causal == Some(true),
        "keep_channels": config.keep_channels == Some(true),
        "input": { "bytes": bytes, "crc32": crc32 },
    }))
}

fn checksum(path: &Path) -> io::Result<(u64, u32)> {
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?);
    let (mut bytes, mut hasher) = (0, crc32fast::Hasher::new());
    while let part @ [_, ..] = reader.fill_buf()? {
        let length = part.len();
        hasher.update(part);
        reader.consume(length);
        bytes += length as u64;
    }
    Ok((bytes, hasher.finalize()))
}
