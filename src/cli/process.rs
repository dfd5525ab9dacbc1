//! `unhum process`.

use std::path::PathBuf;

use super::{
    folder,
    options::{Common, Inputs},
    print::{self, count, note},
    progress::Progress,
};
use crate::{
    config::Config,
    error::{Error, Result},
    file::{self, Job, Summary},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,

    /// The WAV file to write, or - for standard output; a folder, where PRIMARY is one
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// Give what `live` would play, without looking ahead
    #[arg(long)]
    causal: bool,

    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,

    /// Keep the channels that are not cleaned, untouched and in place
    #[arg(long)]
    keep_channels: bool,

    /// For study: lift the trace bound and the guard of lms, and report where it diverges
    #[arg(long)]
    unguarded: bool,

    #[command(flatten)]
    common: Common,
}

impl Args {
    fn config(&self) -> Result<Config> {
        Ok(self.common.load()?.overlay(&Config {
            causal: self.causal.then_some(true),
            force: self.force.then_some(true),
            keep_channels: self.keep_channels.then_some(true),
            unguarded: self.unguarded.then_some(true),
            ..Config::default()
        }))
    }
}

pub fn run(args: Args) -> Result<()> {
    let config = args.config()?;
    let json = config.json == Some(true);
    if json && file::is_standard_stream(&args.output) {
        return Err(Error::Usage("--json and `-o -` both need standard output; leave one out".into()));
    }
    if args.inputs.primary.is_dir() && !file::is_standard_stream(&args.inputs.primary) {
        let unfit = [
            (args.inputs.reference.is_some(), "a REFERENCE file"),
            (file::is_standard_stream(&args.output), "`-o -`"),
        ];
        return match unfit.iter().find(|(given, _)| *given) {
            Some((_, what)) => {
                Err(Error::Usage(format!("{what} serves one take, not a folder; leave it out")))
            }
            None => folder::run(&args.inputs.primary, &args.output, &config),
        };
    }
    file::refuse_inputs(&args.output, args.common.config.as_deref().as_slice())?;

    let progress = Progress::new();
    let job = Job::new(&args.inputs.primary, args.inputs.reference.as_deref(), &args.output, &config)?;
    let summary = job.run(&mut |share| progress.show(share), &mut |_, _, _| {})?;
    drop(progress);

    print::warnings(&summary.warnings);
    note!("{}: {}", args.output.display(), facts(&summary).join("\n  "));
    if json { print::json(&summary) } else { Ok(()) }
}

/// The summary in a few lines: what was done, what was found, and how much it helped.
fn facts(summary: &Summary) -> Vec<String> {
    let how = match (summary.taps, summary.causal) {
        _ if summary.piped => format!("{}, causally, as the input is a pipe", summary.algorithm),
        (Some(taps), _) => format!("{} with {}", summary.algorithm, count(taps as u64, "tap")),
        (None, true) => format!("{}, causally", summary.algorithm),
        (None, false) => format!("{}, in two passes", summary.algorithm),
    };
    let done = format!(
        "{:.1} s of {} at {} Hz, cleaned by {how}",
        summary.seconds(),
        count(summary.primary_channels.len() as u64, "channel"),
        summary.rate_hz,
    );
    let mut found = print::findings(&summary.findings);
    found.extend(summary.resampled_from_hz.map(|hz| format!("the reference was resampled from {hz} Hz")));
    [done, found.join(", "), summary.verdict.clone()].into_iter().filter(|line| !line.is_empty()).collect()
}
