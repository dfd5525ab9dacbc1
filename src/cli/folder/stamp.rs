//! The mark by which a second run knows what the first has done.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use crate::{
    canceller::Step,
    config::Config,
    error::{Error, Result},
};

/// Everything that decides the output: the settings, and the input's content.
pub fn stamp(input: &Path, config: &Config) -> Result<String> {
    let settings = config.settings()?;
    let (bytes, crc32) = checksum(input).map_err(Error::io(input))?;
    let stamp = serde_json::json!({
        "algorithm": settings.algorithm,
        "taps": settings.taps,
        "step": if let Step::Fixed(step) = settings.step { Some(step) } else { None },
        "mains": settings.mains_hz,
        "unguarded": settings.unguarded,
        "primary_channel": config.primary_channel.iter().flatten().map(ToString::to_string).collect::<Vec<_>>(),
        "reference_channel": config.reference_channel.as_ref().map(ToString::to_string),
        "causal": config.causal == Some(true),
        "keep_channels": config.keep_channels == Some(true),
        "input": { "bytes": bytes, "crc32": crc32 },
    });
    Ok(stamp.to_string())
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
