//! Measuring a running connection, and judging it for warnings.

use std::{
    mem,
    time::{Duration, Instant},
};

use unhum_core::Fault;

use super::{Session, State};
use crate::{live::recorder::Recorder, warning::Warning};

/// How often the sound is judged for warnings.
const JUDGE_INTERVAL: Duration = Duration::from_secs(1);
/// Fewer xruns than this may be accidents, and get no advice.
const TELLING_XRUNS: u64 = 5;

impl Session {
    pub(super) fn listen(&mut self) {
        let settings = self.settings();
        let (State::Running(connection), Some(meters)) = (&mut self.state, &mut self.meters) else { return };
        self.status = connection.status();
        meters.monitor.follow(&settings, &self.status.findings);
        meters.push(&connection.for_meters.drain());
        connection.mark_copy(meters.hears_a_copy());
        if let Some(round_trip_ms) = self.status.round_trip_ms.filter(|_| !self.announced) {
            let [input, output] = connection.names();
            self.journal.note(format!(
                "{input} → {output}: {} Hz, buffer of {} frames, estimated round trip {round_trip_ms:.1} ms{}",
                connection.format.rate_hz,
                self.status.buffer_frames,
                if self.status.real_time { "" } else { ", no real-time priority" },
            ));
            self.announced = true;
        }
        if let Some(warning) = connection.report.wiring.warning(connection.format) {
            self.journal.warn(warning);
        }
        if self.judged.elapsed() >= JUDGE_INTERVAL {
            self.judge();
        }
    }

    pub(super) fn judge(&mut self) {
        self.judged = Instant::now();
        let (State::Running(connection), Some(meters)) = (&self.state, &self.meters) else { return };
        let report = connection.report;
        let timeline = meters.monitor.timeline();
        let is_disproved = |fault: &mut Fault| meters.monitor.disproves(*fault, &timeline);
        let mut faults: Vec<_> = report.findings.faults(report.latency_ms).collect();
        faults.retain_mut(|fault| !is_disproved(fault));
        for kind in self.faults.extract_if(.., is_disproved).map(|fault| Warning::from(fault).kind) {
            self.journal.withdraw(|warning| warning.kind == kind);
        }
        // Dead or doubled channels would draw the monitor's warnings too, with the wrong cures.
        if report.wiring.warning(connection.format).is_none() && !report.wiring.is_doubled() {
            faults.extend(meters.monitor.faults_given(&timeline));
        }
        self.faults.retain(|old| faults.iter().all(|new| mem::discriminant(new) != mem::discriminant(old)));
        self.faults.extend(&faults);
        let mut warnings: Vec<_> = faults.into_iter().map(Warning::from).collect();
        let xruns = self.xruns();
        if xruns >= TELLING_XRUNS && mem::replace(&mut self.judged_xruns, xruns) < xruns {
            let message = "the sound keeps dropping out (xruns); raise --buffer, or close other programs";
            warnings.push(Warning::new("xruns", message));
        }
        if self.recorder.as_ref().is_some_and(Recorder::has_failed) {
            let message =
                "the recording has stopped, since its file cannot be written; check the disk's space";
            warnings.push(Warning::new("recording_failed", message));
        }
        warnings.into_iter().for_each(|warning| self.journal.warn(warning));
    }
}
