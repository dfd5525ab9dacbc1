//! What `live` says of a run, in words and as JSON.

use std::fmt;

use unhum_core::{Algorithm, Findings, diagnosis::monitor::Removed};

use crate::{
    cli::{print, print::count},
    live::{RunOutcome, Session},
    references::ReferenceSummary,
    routing::Routing,
    warning::Warning,
};

#[derive(serde::Serialize)]
pub struct LiveSummary<'a> {
    algorithm: Algorithm,
    rate_hz: Option<u32>,
    buffer_frames: Option<u32>,
    seconds: f64,
    primary_channels: Vec<usize>,
    reference_channel: Option<usize>,
    reference_channels: Vec<usize>,
    latency_ms: f64,
    round_trip_ms: Option<f64>,
    real_time_priority: bool,
    /// Between the input's clock and the output's; `drift_ppm` is between the primary's and the reference's.
    device_drift_ppm: Option<i64>,
    xruns: u64,
    reloads: u64,
    cancelled_db: Option<f64>,
    noise_before_dbfs: Option<f64>,
    noise_after_dbfs: Option<f64>,
    noise_removed_db: Option<f64>,
    #[serde(flatten)]
    findings: Findings,
    references: &'a [ReferenceSummary],
    taps: Option<usize>,
    #[serde(skip_serializing_if = "<[f32]>::is_empty")]
    weights: &'a [f32],
    warnings: Vec<&'a Warning>,
    #[serde(skip)]
    verdict: Vec<String>,
    #[serde(skip)]
    recorded: Vec<String>,
}

impl<'a> LiveSummary<'a> {
    pub fn new(session: &'a Session, outcome: &'a RunOutcome, reloads: u64) -> Self {
        let (status, meters, taps) = (session.status(), session.meters(), session.taps());
        let removed = meters.map_or(Removed::Unknown, |meters| meters.monitor.removed());
        let [noise_before_dbfs, noise_after_dbfs] = removed.levels_dbfs();
        let routing = session.routing();
        let numbers = |channels: &[usize]| Vec::from_iter(channels.iter().map(|channel| channel + 1));
        let recorded = outcome.take.iter().flatten().map(|take| {
            format!(
                "recorded {:.1} s in {}, which `unhum process` takes with {}",
                take.seconds,
                take.path.display(),
                flags_for_take(routing)
            )
        });
        Self {
            algorithm: session.settings().algorithm,
            rate_hz: meters.map(|meters| meters.format().rate_hz),
            buffer_frames: meters.map(|_| status.buffer_frames),
            seconds: session.seconds(),
            primary_channels: numbers(&routing.primaries),
            reference_channel: numbers(&routing.references).first().copied(),
            reference_channels: numbers(&routing.references),
            latency_ms: status.latency_ms,
            round_trip_ms: status.round_trip_ms,
            real_time_priority: status.real_time,
            device_drift_ppm: status.clock_drift_ppm,
            xruns: session.xruns(),
            reloads,
            cancelled_db: removed.cancelled_db(),
            noise_before_dbfs,
            noise_after_dbfs,
            noise_removed_db: removed.background_db(),
            findings: status.findings,
            references: &outcome.references,
            taps,
            weights: &outcome.weights,
            warnings: session.journal.warnings().collect(),
            verdict: meters.map(|_| removed.to_string()).into_iter().chain(removed.details(&[])).collect(),
            recorded: recorded.collect(),
        }
    }
}

impl fmt::Display for LiveSummary<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (xruns, reloads) = (count(self.xruns, "xrun"), count(self.reloads, "reload"));
        write!(formatter, "ran {} for {:.1} s, with {xruns} and {reloads}", self.algorithm, self.seconds)?;
        let mut found = print::findings(&self.findings, self.reference_channels.len());
        found.extend(self.device_drift_ppm.map(|ppm| format!("the devices' clocks differ by {ppm} ppm")));
        let found = found.join(", ");
        let references: Vec<_> = print::references(self.references, &self.findings).collect();
        let lines = self.verdict.iter().chain([&found]).chain(&references).chain(&self.recorded);
        lines.filter(|line| !line.is_empty()).try_for_each(|line| write!(formatter, "\n  {line}"))
    }
}

/// The flags that name the channels of a recording, which holds the primaries and then the references.
fn flags_for_take(routing: &Routing) -> String {
    let list = |after: usize, count: usize| {
        Vec::from_iter((after + 1..=after + count).map(|channel| channel.to_string())).join(",")
    };
    let primaries = list(0, routing.primaries.len());
    match routing.references.len() {
        0 => format!("--primary-channel {primaries} --no-reference"),
        count => format!(
            "--primary-channel {primaries} --reference-channel {}",
            list(routing.primaries.len(), count)
        ),
    }
}

/// What stands in for the dashboard where there is no terminal.
pub fn status_line(session: &Session) -> String {
    let status = session.status();
    let mut parts = Vec::new();
    if let Some(meters) = session.meters() {
        parts.extend(meters.levels().map(|(name, db)| format!("{name} {db:.0} dBFS")));
        parts.push(meters.recently_removed.to_string());
    }
    parts.extend(status.round_trip_ms.map(|ms| format!("round trip {ms:.1} ms")));
    parts.extend([format!("load {:.0}%", 100.0 * status.load), count(session.xruns(), "xrun")]);
    format!("{:.0} s: {}", session.seconds(), parts.join(", "))
}
