//! `unhum tune`.

use std::path::{Path, PathBuf};

use unhum_core::{Algorithm, Result, Settings, Step, limits::rounded};
use unhum_offline::{
    Recording,
    tune::{Advice, Study},
};

use super::{
    options::{Flags, Inputs, html_path},
    print,
    print::{count, note},
    progress::Progress,
};
use crate::{
    config,
    config::{Config, usage::TUNE},
    job,
    job::{InputSurvey, OpenTake},
    memory,
    report::{About, Collector},
    warning::Warning,
};

/// The depth of the cancellable part is worth a mention when it is this much greater than the whole's.
const NOTABLE_GAP_DB: f64 = 3.0;
/// So is a gap in the references' levels from here up, where the fainter is learnt ten times more slowly.
const NOTABLE_LEVEL_GAP_DB: f64 = 10.0;

#[derive(clap::Args)]
pub struct TuneArgs {
    #[command(flatten)]
    inputs: Inputs,

    /// Put the advice into this config, keeping its comments; it is made if it is missing
    #[arg(long, value_name = "CONFIG")]
    write: Option<PathBuf>,

    /// Write a page of plots and players that shows how the advice came about
    #[arg(long, value_name = "FILE.html", value_parser = html_path)]
    report: Option<PathBuf>,

    #[command(flatten)]
    flags: Flags<TUNE>,
}

pub fn run(args: TuneArgs) -> Result<()> {
    let config = args.flags.load()?;
    let asked = config.settings()?;
    let Inputs { primary, reference } = &args.inputs;
    let mut kept: Vec<&Path> = [primary].into_iter().chain(reference).map(PathBuf::as_path).collect();
    if let Some(path) = &args.write {
        job::check_place(path, &kept)?;
        // A config that could not take the advice is refused before the work.
        path.is_file().then(|| Config::load(path)).transpose()?;
    }
    kept.extend([&args.write, &args.flags.config].into_iter().flatten().map(PathBuf::as_path));
    args.report.as_ref().map(|path| job::check_place(path, &kept)).transpose()?;

    let progress = Progress::new();
    let take = OpenTake::open(primary, reference.as_deref(), &config)?;
    memory::check(Study::footprint(&take, &asked), take.format())?;
    let survey = InputSurvey::whole(&take)?;
    let mut warnings = survey.warnings()?;
    let study = Study::new(&take, survey.reference_mean_square(), &asked, &mut |share| progress.show(share))?;
    let advice = &study.advice;
    warnings.extend(advice.faults.iter().copied().map(Warning::from).chain(nothing_to_tune(advice)));
    let facts = facts(advice, &asked, take.frames() as f64 / f64::from(take.format().rate_hz));
    if let Some(path) = &args.report {
        let mut collector = Collector::of_channel(take.format(), &advice.settings(), study.channel());
        let (weights, curves) =
            study.replay(|primaries, references, outputs| collector.push(primaries, references, outputs))?;
        collector.show_tuning(advice, &curves);
        let about = About {
            lapses: &[],
            title: &take.primary.source.name,
            facts: &facts,
            warnings: &warnings,
            path: &weights,
        };
        job::save(path, collector.page(&about), &kept)?;
    }
    drop(progress);

    print::warnings(&warnings);
    note!("{}", facts.join("\n  "));
    match &args.write {
        Some(path) if advice.helps() => {
            // A step for several references holds only for those together.
            let channels = if take.format().references > 1 { &config } else { &Config::default() };
            config::save(&advice.settings(), channels, path)?;
            note!("wrote the advice to {}", path.display());
            let warning = worse_than_auto(advice, path);
            print::warnings(warning.as_slice());
            warnings.extend(warning);
        }
        Some(path) => note!("{} was left as it was", path.display()),
        None => {}
    }
    if config.json == Some(true) { print::json(&Json { advice, warnings }) } else { Ok(()) }
}

#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    advice: &'a Advice,
    warnings: Vec<Warning>,
}

fn nothing_to_tune(advice: &Advice) -> Option<Warning> {
    let cure = match advice.auto_helps() {
        true => "use --algorithm auto, which does",
        false => "tune on a recording of some seconds in which both channels hear the noise",
    };
    let message = format!("no step of `{}` removes much from this recording; {cure}", advice.algorithm);
    (!advice.helps()).then(|| Warning::new("nothing_to_tune", message))
}

/// What must be said when the advice is put into a config, if `auto` did better.
fn worse_than_auto(advice: &Advice, config: &Path) -> Option<Warning> {
    let (Advice { algorithm, expected_db, .. }, auto_db) = (advice, advice.better_auto_db()?);
    let message = format!(
        "{} now chooses `{algorithm}`, which measured worse than `auto` on this recording: \
             {expected_db:.1} dB against {auto_db:.1} dB. To use `auto`, set `algorithm = \"auto\"` there, and \
             remove `taps` and `step`",
        config.display()
    );
    Some(Warning::new("worse_than_auto", message))
}

fn facts(advice: &Advice, asked: &Settings, seconds: f64) -> Vec<String> {
    let Advice { algorithm, taps, expected_db, settling_seconds, wiener_db, auto_step_db, auto, .. } = advice;
    let (step, bound) = (rounded(advice.step, 2), rounded(advice.step_bound, 3));
    let descent_bound = rounded(advice.descent_bound, 3);
    let length = count(*taps as u64, "tap") + if advice.power_shares.len() > 1 { " a reference" } else { "" };
    let bounds = match algorithm {
        Algorithm::Nlms => {
            format!("bounds: {bound} for nlms, and 2·tr(R)/λmax = {descent_bound} for steepest descent")
        }
        _ => format!("bounds: 2/tr(R) = {bound} for lms, and 2/λmax = {descent_bound} for steepest descent"),
    };
    let given = match (asked.step, advice.given_step_db) {
        (Step::Fixed(step), Some(depth_db)) => {
            Some(format!("the given step of {step} would remove about {depth_db:.0} dB"))
        }
        (Step::Fixed(step), None) => Some(format!("the given step of {step} is outside the bound")),
        (Step::Auto, _) => None,
    };
    let cancellable = match advice.cancellable_db {
        depth_db if depth_db >= expected_db + NOTABLE_GAP_DB => {
            format!(" ({depth_db:.0} dB of the part that can be cancelled)")
        }
        _ => String::new(),
    };
    let facts = [
        Some(format!("advice: --algorithm {algorithm} --taps {taps} --step {step}")),
        Some(format!(
            "expect about {expected_db:.0} dB less noise{cancellable}, settling in {} s",
            rounded(*settling_seconds, 2)
        )),
        Some(format!(
            "{bounds}; the advice is 1/{} of the first",
            rounded(advice.step_bound / advice.step, 2)
        )),
        given,
        auto_step_db
            .map(|depth_db| format!("with those taps, --step auto would remove about {depth_db:.0} dB")),
        (advice.level_gap_db() >= NOTABLE_LEVEL_GAP_DB).then(|| {
            format!(
                "the references' levels differ by {:.0} dB, and a fixed step learns slowly from the faint; \
                 match their gains, or use --step auto",
                advice.level_gap_db()
            )
        }),
        Some(format!("the best fixed filter of {length} would remove about {wiener_db:.0} dB")),
        Some(format!("--algorithm auto needs no tuning, and {auto}")),
        asked.taps.map(|_| "the taps were kept as given; leave them out for advice on them too".to_owned()),
        (advice.to_seconds - advice.from_seconds < seconds - 0.5).then(|| {
            format!(
                "judged from {:.0} s to {:.0} s of {seconds:.0} s",
                advice.from_seconds, advice.to_seconds
            )
        }),
    ];
    facts.into_iter().flatten().collect()
}
