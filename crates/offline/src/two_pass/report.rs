//! Gathering what the segments found into one report.

use std::collections::BTreeMap;

use unhum_core::{Fault, Findings, ReferenceFindings, StreamFormat};

use super::{broadband::Branch, segment::SegmentFindings};

/// What the fit found out.
#[derive(Clone, Debug, Default)]
pub struct FitReport {
    /// The delay, the drift and the path are those of the reference whose path does most.
    pub findings: Findings,
    /// One for each reference.
    pub references: Vec<ReferenceFindings>,
    pub faults: Vec<Fault>,
    /// The path from that reference to the first primary, shortest lag first. Empty if none was found.
    pub path: Vec<f32>,
}

/// A branch of the segment that starts at frame `start`.
struct BranchRecord {
    channel: usize,
    start: u64,
    power: f64,
    branch: Branch,
}

pub struct Reporter {
    format: StreamFormat,
    frames: u64,
    report: FitReport,
    /// For each reference, the segment in which its path to the first primary that has one does most.
    strongest: BTreeMap<usize, BranchRecord>,
    leak_start: Option<u64>,
}

impl Reporter {
    pub fn new(format: StreamFormat, frames: u64) -> Self {
        let report = FitReport {
            references: vec![ReferenceFindings::default(); format.references],
            ..FitReport::default()
        };
        Self { format, frames, report, strongest: BTreeMap::new(), leak_start: None }
    }

    /// Takes in what was found in `length` frames of one primary, from `start` on.
    pub fn add(&mut self, channel: usize, start: u64, length: usize, found: SegmentFindings) {
        let FitReport { findings, references, faults, .. } = &mut self.report;
        if found.was_louder && faults.is_empty() {
            faults.push(Fault::MadeLouder { from_seconds: start as f64 / f64::from(self.format.rate_hz) });
        }
        self.leak_start = self.leak_start.or(found.was_like_leak.then_some(start));
        findings.mains_hz = findings.mains_hz.or(found.mains_hz);
        findings.spared_hz = findings.spared_hz.or(found.spared_hz);
        let share = length as f64 / self.frames as f64 / self.format.primaries as f64;
        for (&reference, power) in &found.powers {
            references[reference].subtracted_power += share * power;
        }
        for (reference, branch) in found.branches {
            let power = found.powers[&reference];
            let is_first = |known: &BranchRecord| {
                channel < known.channel || channel == known.channel && power > known.power
            };
            if self.strongest.get(&reference).is_none_or(is_first) {
                self.strongest.insert(reference, BranchRecord { channel, start, power, branch });
            }
        }
    }

    pub fn finish(self) -> FitReport {
        let (mut report, rate_hz) = (self.report, f64::from(self.format.rate_hz));
        for (&reference, BranchRecord { start, branch: Branch { alignment, path, .. }, .. }) in
            &self.strongest
        {
            let (own, lag) = (&mut report.references[reference], path.strongest_lag());
            let last_lag = path.significant.end as f64 - path.layout.lead() as f64;
            own.delay_ms = Some(1e3 * (alignment.delay_at(-(*start as f64)) + lag) / rate_hz);
            own.path_ms = Some(1e3 * (last_lag - lag).max(0.0) / rate_hz);
            own.drift_ppm = Some(1e6 * alignment.drift).filter(|&drift| drift != 0.0);
        }
        let with_paths =
            self.strongest.iter().map(|(&reference, record)| (report.references[reference], record));
        match with_paths.max_by(|a, b| a.0.subtracted_power.total_cmp(&b.0.subtracted_power)) {
            Some((own, BranchRecord { channel, branch: Branch { path, unit, .. }, .. })) => {
                let findings = &mut report.findings;
                (findings.delay_ms, findings.drift_ppm, findings.path_ms) =
                    (own.delay_ms, own.drift_ppm, own.path_ms);
                if *channel == 0 {
                    report.path =
                        path.taps()[path.significant.clone()].iter().map(|tap| tap * *unit as f32).collect();
                }
            }
            // Where noise was found elsewhere in the take, its machine was merely off.
            None if report.faults.is_empty() => {
                let fault = |start: u64| Fault::TakenForLeak { from_seconds: start as f64 / rate_hz };
                report.faults.extend(self.leak_start.map(fault));
            }
            None => {}
        }
        report
    }
}
