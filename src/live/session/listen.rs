//! Measuring a running connection, and judging it for warnings.

use std::{
    mem,
    time::{Duration, Instant},
};

use unhum_core::{Fault, Input};

use super::{Session, SessionState};
use crate::{live::recorder::Recorder, warning::Warning};

/// How often the sound is judged for warnings.
const JUDGE_INTERVAL: Duration = Duration::from_secs(1);
/// Fewer xruns than this may be accidents, and get no advice.
const TELLING_XRUNS: u64 = 5;

impl Session {
    pub(super) fn listen(&mut self) {
        let settings = self.settings();
        let (SessionState::Running(connection), Some(meters)) = (&mut self.state, &mut self.meters) else {
            return;
        };
        self.status = connection.status();
        meters.monitor.follow(&settings, &self.status.findings);
        meters.push(&connection.for_meters.drain(), &connection.references);
        connection.bar(meters.copies());
        self.references = connection.references.iter().map(|report| report.findings).collect();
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
        meters.wiring.silence_warning().into_iter().for_each(|warning| self.journal.warn(warning));
        meters
            .wiring
            .copy_warnings()
            .for_each(|(reference, warning)| self.journal.warn_about(Some(reference), warning));
        if self.judged.elapsed() >= JUDGE_INTERVAL {
            self.judge();
        }
    }

    pub(super) fn judge(&mut self) {
        self.judged = Instant::now();
        let (SessionState::Running(connection), Some(meters)) = (&self.state, &self.meters) else { return };
        let report = connection.report;
        let timeline = meters.monitor.timeline();
        let is_disproved = |fault: &mut Fault| meters.monitor.disproves(*fault, &timeline);
        let mut faults = report.findings.faults(&self.references, report.latency_ms);
        faults.retain_mut(|fault| !is_disproved(fault));
        for fault in self.faults.extract_if(.., is_disproved) {
            self.journal.withdraw(Warning::from(fault).kind, fault.input());
        }
        // Dead or doubled channels would draw the monitor's warnings too, with the wrong cures.
        if meters.wiring.silence_warning().is_none() {
            faults.extend(meters.monitor.faults_given(&timeline));
        }
        let is_copy = |input| matches!(input, Input::Reference { index, .. } if connection.references[index].is_shut_out);
        faults.retain(|fault| !fault.input().is_some_and(is_copy));
        let identity = |fault: &Fault| (mem::discriminant(fault), fault.input());
        self.faults.retain(|old| faults.iter().all(|new| identity(new) != identity(old)));
        self.faults.extend(&faults);
        faults.into_iter().for_each(|fault| self.journal.warn_about(fault.input(), fault.into()));
        let xruns = self.xruns();
        if xruns >= TELLING_XRUNS && mem::replace(&mut self.judged_xruns, xruns) < xruns {
            let message = "the sound keeps dropping out (xruns); raise --buffer, or close other programs";
            self.journal.warn(Warning::new("xruns", message));
        }
        if self.recorder.as_ref().is_some_and(Recorder::has_failed) {
            let message =
                "the recording has stopped, since its file cannot be written; check the disk's space";
            self.journal.warn(Warning::new("recording_failed", message));
        }
    }
}
