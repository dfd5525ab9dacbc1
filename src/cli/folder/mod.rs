//! `unhum process FOLDER -o FOLDER`.

mod plan;
mod stamp;

use std::{
    cmp::Reverse,
    fs,
    path::Path,
    sync::{
        OnceLock, RwLock,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use plan::{FileTask, FolderPlan};
use semver::Version;
use stamp::Stamp;
use unhum_core::{Error, Result, StreamFormat, limits};

use super::{
    print,
    print::{count, note},
    progress::Progress,
};
use crate::{
    config::Config,
    job::{Job, Summary},
    memory,
    warning::Warning,
};

#[derive(serde::Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum FileOutcome {
    Cleaned(Box<Summary>),
    Skipped {
        /// The version that cleaned it, where that is older than this one.
        older_version: Option<Version>,
    },
    Failed {
        error: String,
    },
}

#[derive(serde::Serialize)]
struct FileRow {
    input: String,
    output: String,
    #[serde(flatten)]
    outcome: FileOutcome,
}

pub fn run(from: &Path, to: &Path, config: &Config) -> Result<()> {
    let settings = config.settings()?;
    if config.references().is_empty() && config.no_reference != Some(true) {
        return Err(Error::Usage(
            "for a folder, give --reference-channel with the numbers or the names of the tracks that hear \
             only the noise, or --no-reference to remove mains hum from every channel"
                .into(),
        ));
    }
    // Settings that no file can meet are one mistake, and not one for each file.
    let references = config.references().len();
    settings.check_for(StreamFormat { rate_hz: *limits::RATE_HZ.end(), primaries: 1, references })?;
    let plan = FolderPlan::new(from, to)?;
    if plan.tasks.is_empty() {
        return Err(Error::Audio(format!(
            "{} holds no WAV, FLAC or AIFF file; check the path",
            from.display()
        )));
    }
    let rows = clean_all(&plan.tasks, config)?;

    let warnings: Vec<_> = rows.iter().flat_map(FileRow::warnings).chain(warn_of_older(&rows)).collect();
    print::warnings(&warnings);
    let failed = print_table(&rows, plan.ignored_files);
    if config.json == Some(true) {
        print::json(
            &serde_json::json!({ "algorithm": settings.algorithm, "warnings": warnings, "files": rows }),
        )?;
    }
    match failed {
        0 => Ok(()),
        _ => Err(Error::Audio(format!("{} could not be cleaned; the table says why", count(failed, "file")))),
    }
}

/// The threads that clean, which share the memory.
struct Workers {
    threads: usize,
    turn: RwLock<()>,
}

impl Workers {
    /// A job runs alone unless there is room for one like it on every thread.
    fn run(&self, job: Job, progress: &mut dyn FnMut(f64) -> Result<()>) -> Result<Summary> {
        let may_share = memory::fits(job.footprint() * self.threads as u64);
        let _turn = if may_share { (Some(self.turn.read()), None) } else { (None, Some(self.turn.write())) };
        job.run(progress, &mut |_, _, _| {})
    }
}

/// Plain threads take one file each. A work-stealing pool would open more of them while one waits.
fn clean_all(tasks: &[FileTask], config: &Config) -> Result<Vec<FileRow>> {
    let outcomes: Vec<_> = tasks.iter().map(|_| OnceLock::new()).collect();
    let mut longest_first: Vec<_> = tasks.iter().zip(&outcomes).collect();
    longest_first.sort_by_key(|(task, _)| Reverse(task.bytes));

    let total_bytes = tasks.iter().map(|task| task.bytes).sum::<u64>().max(1);
    let (progress, next, bytes_done) = (Progress::new(), AtomicUsize::new(0), AtomicU64::new(0));
    let workers = Workers {
        threads: thread::available_parallelism().map_or(1, usize::from).min(tasks.len()),
        turn: RwLock::new(()),
    };
    let work = || {
        while let Some((task, outcome)) = longest_first.get(next.fetch_add(1, Relaxed)) {
            let mut counted = 0;
            let mut show = |share: f64| {
                let more = ((share * task.bytes as f64) as u64).saturating_sub(counted);
                counted += more;
                progress.show((bytes_done.fetch_add(more, Relaxed) + more) as f64 / total_bytes as f64)
            };
            let result = clean(task, config, &workers, &mut show);
            outcome.get_or_init(|| {
                result.unwrap_or_else(|error| FileOutcome::Failed { error: error.to_string() })
            });
            if show(1.0).is_err() {
                break;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..workers.threads {
            scope.spawn(work);
        }
    });
    progress.show(1.0)?;

    let row = |(task, outcome): (&FileTask, OnceLock<_>)| FileRow {
        input: task.input.display().to_string(),
        output: task.output.display().to_string(),
        outcome: outcome.into_inner().expect("only an interruption leaves a task undone"),
    };
    Ok(tasks.iter().zip(outcomes).map(row).collect())
}

fn clean(
    task: &FileTask,
    config: &Config,
    workers: &Workers,
    progress: &mut dyn FnMut(f64) -> Result<()>,
) -> Result<FileOutcome> {
    if let Some(fault) = &task.fault {
        return Err(Error::Audio(fault.clone()));
    }
    let stamp = Stamp::new(&task.input, config)?;
    if config.force != Some(true) && task.output.is_file() {
        return match Stamp::on(&task.output).filter(|found| found.work == stamp.work) {
            Some(Stamp { version, .. }) => {
                Ok(FileOutcome::Skipped { older_version: (version < stamp.version).then_some(version) })
            }
            None => Err(Error::Audio(format!(
                "{} exists, and is not from this take with these settings; give --force to replace it",
                task.output.display()
            ))),
        };
    }
    let mut job = Job::new(&task.input, None, &task.output, config)?;
    job.stamp = Some(stamp.text());
    let folder = task.output.parent().unwrap_or(&task.output);
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    Ok(FileOutcome::Cleaned(workers.run(job, progress)?.into()))
}

impl FileRow {
    /// Each with the file's name in front.
    fn warnings(&self) -> Vec<Warning> {
        let FileOutcome::Cleaned(summary) = &self.outcome else { return Vec::new() };
        let named =
            |warning: &Warning| Warning::new(warning.kind, format!("{}: {}", self.input, warning.message));
        summary.warnings.iter().map(named).collect()
    }
}

fn warn_of_older(rows: &[FileRow]) -> Option<Warning> {
    let is_older = |row: &&FileRow| matches!(row.outcome, FileOutcome::Skipped { older_version: Some(_) });
    let older = rows.iter().filter(is_older).count() as u64;
    let message = format!(
        "{} came from an older unhum, which may have damaged the wanted sound; give --force to clean again",
        count(older, "skipped output")
    );
    (older > 0).then(|| Warning::new("older_version", message))
}

/// Gives the number of files that failed.
fn print_table(rows: &[FileRow], ignored_files: u64) -> u64 {
    let width = rows.iter().map(|row| row.input.chars().count()).max().unwrap_or(0);
    let [mut cleaned, mut skipped, mut failed] = [0; 3];
    note!("{:width$}  {:7}  Details", "File", "Result");
    for FileRow { input, outcome, .. } in rows {
        let (tally, result, details) = match outcome {
            FileOutcome::Cleaned(summary) => {
                let kinds = summary.warnings.iter().map(|warning| format!("; warning: {}", warning.kind));
                let lapses = match summary.lapses.as_slice() {
                    [] => String::new(),
                    [only] => format!("; did badly at {only}"),
                    [first, more @ ..] => format!("; did badly at {first} and in {} more", more.len()),
                };
                let (seconds, verdict) = (summary.seconds(), &summary.verdict);
                let details = format!("{seconds:.1} s, {verdict}{lapses}{}", String::from_iter(kinds));
                (&mut cleaned, "cleaned", details)
            }
            FileOutcome::Skipped { older_version: None } => {
                (&mut skipped, "skipped", "done before, with the same settings".into())
            }
            FileOutcome::Skipped { older_version: Some(version) } => {
                (&mut skipped, "skipped", format!("done by unhum {version}; --force cleans it again"))
            }
            FileOutcome::Failed { error } => (&mut failed, "failed", error.clone()),
        };
        *tally += 1;
        note!("{input:width$}  {result:7}  {details}");
    }
    let ignored = match ignored_files {
        0 => String::new(),
        files => format!("; {} left alone, being no WAV, FLAC or AIFF", count(files, "other file")),
    };
    note!("{cleaned} cleaned, {skipped} skipped, {failed} failed{ignored}");
    failed
}
