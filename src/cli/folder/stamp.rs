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
use serde_json::{Map, Value};
use unhum_core::{Error, Result};

use crate::{
    config::{Config, usage::plain},
    job,
};

/// Everything that decides an output.
#[derive(Serialize, Deserialize)]
pub struct Stamp {
    /// Of the program that wrote it.
    #[serde(default = "first_version")]
    pub version: Version,
    /// The settings, and the input's content.
    #[serde(flatten)]
    pub work: Map<String, Value>,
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
        let Self { version, work } = serde_json::from_slice(&job::stamp_of(output)?).ok()?;
        Some(Self { version, work: plain(work) })
    }

    /// Of even length, since some readers of WAV miss the byte that pads an odd chunk.
    pub fn text(&self) -> String {
        let text = serde_json::json!(self).to_string();
        if text.len().is_multiple_of(2) { text } else { text + " " }
    }
}

fn work(input: &Path, config: &Config) -> Result<Map<String, Value>> {
    let (bytes, crc32) = checksum(input).map_err(Error::io(input))?;
    let mut work = config.deciding_keys();
    work.insert("input".into(), serde_json::json!({ "bytes": bytes, "crc32": crc32 }));
    Ok(work)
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
