//! Recordings on disk and in pipes.

mod causal;
mod decoded;
mod destination;
mod gain;
mod id3;
mod iff;
mod job;
mod last_frame;
mod layout;
mod likeness;
mod loudness;
mod metadata;
mod output;
#[cfg(feature = "cli")]
mod recorder;
mod resampled;
mod routing;
mod samples;
mod source;
mod store;
mod stream;
mod summary;
mod survey;
mod take;
mod trouble;
mod words;

use std::path::Path;

pub(crate) use job::Job;
pub use summary::Summary;
#[cfg(feature = "cli")]
pub(crate) use {
    destination::{check_place, refuse_inputs, save},
    iff::WavWriter,
    layout::{Encoding, Layout},
    output::stamp_of,
    survey::Survey,
    take::Take,
};

use crate::{config::Config, error::Result};

/// Cleans a recording into a WAV file, as `unhum process` does.
///
/// `reference` is a second file that holds the noise alone. `config` says the rest, with the
/// command's flags as its fields. If this fails, `output` is left as it was.
///
/// ```no_run
/// use std::path::Path;
///
/// let (voice, fan) = (Path::new("voice.wav"), Path::new("fan.wav"));
/// let summary = unhum::clean_file(voice, Some(fan), Path::new("clean.wav"), &unhum::Config::default())?;
/// println!("{:?} dB of noise removed", summary.cancelled_db);
/// # Ok::<(), unhum::Error>(())
/// ```
pub fn clean_file(
    primary: &Path,
    reference: Option<&Path>,
    output: &Path,
    config: &Config,
) -> Result<Summary> {
    Job::new(primary, reference, output, config)?.run(&mut |_| Ok(()), &mut |_, _, _| {})
}

/// Whether `path` is `-`, which stands for standard input or output.
pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}
