//! Cleaning recordings, on disk and in pipes.

mod causal;
mod copy_check;
mod destination;
mod gain;
mod output;
mod resampled;
mod run;
mod summary;
mod survey;
mod take;

use std::path::Path;

pub(crate) use run::Job;
pub use summary::Summary;
use unhum_core::Result;

#[cfg(feature = "cli")]
pub(crate) use self::{
    destination::{check_place, refuse_inputs, save},
    output::stamp_of,
    survey::InputSurvey,
    take::OpenTake,
};
use crate::config::Config;

/// Cleans a recording into a WAV file, as `unhum process` does.
///
/// `reference` is a second file, each of whose channels holds noise alone. `config` says the rest, with the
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
