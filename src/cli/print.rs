//! What every command prints: words on stderr, JSON on stdout.

use std::io::{
    Write, {self},
};

use unhum_core::{Error, Findings, Result, diagnosis::monitor::Idleness, limits::MAINS_HZ};

use crate::{references::ReferenceSummary, warning::Warning};

/// As `eprintln!`, but a closed stderr is no reason to stop the work.
macro_rules! note {
    ($($words:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($words)*);
    }};
}
pub(super) use note;

pub fn to_stdout(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(Error::io("standard output"))
}

/// Prints the one object of `--json`.
pub fn json(result: &impl serde::Serialize) -> Result<()> {
    let text = serde_json::to_string(result).expect("results hold only what JSON can say");
    to_stdout((text + "\n").as_bytes())
}

pub fn warnings(warnings: &[Warning]) {
    for warning in warnings {
        note!("warning: {}", warning.message);
    }
}

/// A phrase for each thing that a canceller has found. Several references have lines of their own.
pub fn findings(found: &Findings, references: usize) -> Vec<String> {
    let of_only = |value: Option<f64>| value.filter(|_| references <= 1);
    let phrases = [
        found.mains_hz.map(|hz| format!("mains hum at {hz:.2} Hz")),
        found.spared_hz.map(|hz| {
            let advice = if MAINS_HZ.contains(&hz.round()) {
                format!(" (--mains {hz:.0} removes it)")
            } else {
                String::new()
            };
            format!("a steady tone at {hz:.1} Hz was left alone, as it may be music{advice}")
        }),
        of_only(found.delay_ms).map(|ms| format!("the reference is {}", timing(ms))),
        of_only(found.drift_ppm).map(|ppm| format!("clock drift of {ppm:.1} ppm")),
        of_only(found.path_ms).map(|ms| format!("a path of {ms:.1} ms")),
        found.step.map(|step| match found.step_bound {
            Some(bound) if bound.is_finite() => format!("step {step:.2e} against a bound of {bound:.2e}"),
            _ => format!("step {step:.2e}"),
        }),
        found.guarded_samples.filter(|&n| n > 0).map(|n| format!("{} guarded", count(n, "sample"))),
    ];
    phrases.into_iter().flatten().collect()
}

/// A line for each of several references, on what it was worth. What the hum tracker removed is in no
/// reference's figure, though it may lean on one.
pub fn references(all: &[ReferenceSummary], found: &Findings) -> impl Iterator<Item = String> {
    let has_hum = found.mains_hz.is_some() && !all.is_empty();
    let aside = if has_hum { "mains hum aside, " } else { "" };
    let hum = "mains hum is in none of these figures: keep a reference that hears it, however little it seems worth";
    let lines = all.iter().enumerate().map(
        move |(index, ReferenceSummary { channel, findings, worth_db, idle, .. })| {
            let found = [
                findings.delay_ms.map(timing),
                findings.drift_ppm.map(|ppm| format!("drifting by {ppm:.1} ppm")),
            ];
            let found: String = found.into_iter().flatten().map(|phrase| phrase + ", ").collect();
            let worth = match (worth_db, idle) {
                (_, Some(Idleness::Silent)) => "nothing was cancelled through it, as it is silent".into(),
                (_, Some(Idleness::Unrelated)) => {
                    "nothing was cancelled through it, as it is unrelated to the primary".into()
                }
                (_, Some(Idleness::Duplicate)) => {
                    format!("{aside}nothing was cancelled through it, as it repeats another reference")
                }
                (Some(0.0), _) => format!("{aside}nothing was cancelled through it"),
                (Some(db), _) => {
                    format!(
                        "{found}{aside}without its part the noise left would be about {:.0} dB louder",
                        db.round()
                    )
                }
                (None, _) => format!("{found}too short to tell what it was worth"),
            };
            format!("reference {} (channel {channel}): {worth}", index + 1)
        },
    );
    lines.chain(has_hum.then(|| hum.into()))
}

fn timing(delay_ms: f64) -> String {
    match delay_ms.abs() {
        ..0.05 => "on time".into(),
        size => format!("{size:.1} ms {}", if delay_ms < 0.0 { "late" } else { "early" }),
    }
}

/// "1 sample", "2 samples".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
