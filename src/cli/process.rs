//! `unhum process`.

use std::path::PathBuf;

use unhum_core::{Error, Result};
use unhum_offline::Recording;

use super::{
    folder,
    options::{Flags, Inputs, html_path},
    print,
    print::{count, note},
    progress::Progress,
};
use crate::{
    config::{Config, usage::PROCESS},
    job,
    job::{Job, Summary},
    report::{About, Collector},
};

#[derive(clap::Args)]
pub struct ProcessArgs {
    #[command(flatten)]
    inputs: Inputs,

    /// The WAV file to write, or - for standard output; a folder, where PRIMARY is one
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// Write a page of plots and players that shows what was removed
    #[arg(long, value_name = "FILE.html", value_parser = html_path)]
    report: Option<PathBuf>,

    #[command(flatten)]
    flags: Flags<PROCESS>,
}

pub fn run(args: ProcessArgs) -> Result<()> {
    let config = args.flags.load()?;
    if config.json == Some(true) && unhum_audio_file::is_standard_stream(&args.output) {
        return Err(Error::Usage("--json and `-o -` both need standard output; leave one out".into()));
    }
    if unhum_audio_file::is_standard_stream(&args.inputs.primary) || !args.inputs.primary.is_dir() {
        return clean_take(&args, &config);
    }
    let unfit = [
        (args.inputs.reference.is_some(), "a REFERENCE file"),
        (unhum_audio_file::is_standard_stream(&args.output), "`-o -`"),
        (args.report.is_some(), "--report"),
    ];
    match unfit.iter().find(|(given, _)| *given) {
        Some((_, what)) => Err(Error::Usage(format!("{what} serves one take, not a folder; leave it out"))),
        None => folder::run(&args.inputs.primary, &args.output, &config),
    }
}

fn clean_take(args: &ProcessArgs, config: &Config) -> Result<()> {
    let (primary, reference) = (args.inputs.primary.as_path(), args.inputs.reference.as_deref());
    let config_file = args.flags.config.as_deref();
    job::refuse_inputs(&args.output, config_file.as_slice())?;
    let others: Vec<_> =
        [Some(primary), reference, config_file, Some(&args.output)].into_iter().flatten().collect();
    args.report.as_ref().map(|path| job::check_place(path, &others)).transpose()?;

    let progress = Progress::new();
    let job = Job::new(primary, reference, &args.output, config)?;
    let (title, settings) = (job.take.primary.source.name.clone(), config.settings()?);
    let mut report = args.report.as_ref().map(|path| (path, Collector::new(job.take.format(), &settings)));
    let summary = job.run(&mut |share| progress.show(share), &mut |primaries, references, cleaned| {
        report.iter_mut().for_each(|(_, collector)| collector.push(primaries, references, cleaned));
    })?;
    drop(progress);

    let facts = facts(&summary);
    print::warnings(&summary.warnings);
    note!("{title}: {}", facts.join("\n  "));
    if let Some((path, collector)) = report {
        let about = About {
            title: &title,
            facts: &facts,
            warnings: &summary.warnings,
            lapses: &summary.lapses,
            path: &summary.path,
        };
        job::save(path, collector.page(&about), &others)?;
    }
    if config.json == Some(true) { print::json(&summary) } else { Ok(()) }
}

/// The summary in a few lines: how much it helped, what was done, and what was found.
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
    let mut found = print::findings(&summary.findings, summary.reference_channels.len());
    found.extend(summary.resampled_from_hz.map(|hz| format!("the reference was resampled from {hz} Hz")));
    let verdict = [&summary.verdict].into_iter().chain(&summary.details).cloned();
    verdict
        .chain([done, found.join(", ")])
        .chain(print::references(&summary.references, &summary.findings))
        .filter(|line| !line.is_empty())
        .collect()
}
