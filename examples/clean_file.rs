//! Cleans a recording with a second one of the noise alone.
//!
//!     cargo run --release --example clean_file -- samples/fan-primary.wav samples/fan-reference.wav clean.wav

use std::{error::Error, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [primary, reference, output] = &paths[..] else {
        return Err("give three paths: the primary, the reference and the output".into());
    };

    let summary = unhum::clean_file(primary, Some(reference), output, &unhum::Config::default())?;

    for warning in &summary.warnings {
        eprintln!("warning: {}", warning.message);
    }
    match summary.cancelled_db {
        Some(decibels) => println!("about {decibels:.0} dB of noise removed"),
        None => println!("too short to tell how much noise was removed"),
    }
    Ok(())
}
