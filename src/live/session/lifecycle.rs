//! Opening the devices, losing them and opening them again.

use std::{
    mem,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use unhum_core::{Error, Result};

use super::{Session, SessionState};
use crate::{
    live::{connection::Connection, meters::Meters, recorder::Recorder},
    warning::Warning,
};

/// How often a missing device is looked for.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// A device that takes longer to open is behind a sound server that has stopped.
const OPEN_PATIENCE: Duration = Duration::from_secs(10);

impl Session {
    /// Does the control thread's work, and never waits for long. Call it many times a second.
    pub fn poll(&mut self) -> Result<()> {
        let now = Instant::now();
        let interval = now - mem::replace(&mut self.polled, now);
        if self.trouble.is_some() {
            self.past_seconds += interval.as_secs_f64();
        }
        match &mut self.state {
            SessionState::Waiting { until } if now >= *until => self.open(),
            SessionState::Waiting { .. } => {}
            SessionState::Opening { result, since } => match result.try_recv() {
                Ok(Ok(connection)) => self.adopt(connection)?,
                Ok(Err(error)) => self.retry_after(error)?,
                Err(_) if now - *since < OPEN_PATIENCE => {}
                Err(_) => self.retry_after(Error::Device(
                    "the sound device does not answer; restart its sound server, or plug it in again".into(),
                ))?,
            },
            SessionState::Running(connection) => {
                connection.apply(&self.request)?;
                let health = connection.check();
                self.listen();
                if let Err(error) = health {
                    self.lose(&error)?;
                }
            }
        }
        Ok(())
    }

    fn open(&mut self) {
        // A take has one rate.
        let take_rate_hz = self.recorder.as_ref().and(self.meters.as_ref()).map(|m| m.format().rate_hz);
        let rate_hz = take_rate_hz.or(self.request.config.live.rate);
        let (request, saved_engine) = (self.request.clone(), Arc::clone(&self.saved_engine));
        let (sender, result) = crossbeam_channel::bounded(1);
        thread::spawn(move || sender.send(Connection::open(&request, rate_hz, &saved_engine)).is_ok());
        self.state = SessionState::Opening { result, since: Instant::now() };
    }

    fn adopt(&mut self, mut connection: Connection) -> Result<()> {
        let live = &self.request.config.live;
        if let (Some(path), None) = (&live.record, &self.meters) {
            self.recorder = Some(Recorder::start(path, connection.format, live.seconds)?);
        }
        if let (Some(recorder), Some(listener)) = (&self.recorder, connection.for_recorder.take()) {
            recorder.follow(listener);
        }
        if self.meters.as_ref().is_none_or(|meters| meters.format() != connection.format)
            || self.last_good.is_some()
        {
            self.meters = Some(Meters::new(connection.format));
            (self.references, self.weights) =
                (vec![Default::default(); connection.format.references], Vec::new());
            self.faults.clear();
        }
        self.routing.clone_from(&connection.routing);
        connection.warning.take().into_iter().for_each(|warning| self.journal.warn(warning));
        self.request.routes.clone_from(&connection.routes);
        (self.last_good, self.trouble, self.announced) = (None, None, false);
        self.state = SessionState::Running(Box::new(connection));
        Ok(())
    }

    /// After a failure to open: goes back to the last good config, waits for the device, or gives up.
    fn retry_after(&mut self, error: Error) -> Result<()> {
        self.state = SessionState::Waiting { until: Instant::now() };
        if let Some(request) = self.last_good.take() {
            (self.request.config, self.request.routes) = (request.config, request.routes);
            self.journal.warn_of_bad_reload(&error);
            return Ok(());
        }
        let may_pass = matches!(error, Error::Device(_)) || self.meters.is_some();
        if self.request.config.live.reconnect != Some(true) || !may_pass {
            return Err(error);
        }
        let reason = error.to_string();
        if self.trouble.as_ref() != Some(&reason) {
            let cause = reason.split("; ").next().unwrap_or_default();
            self.journal.note(format!("waiting for the device: {cause}"));
        }
        self.trouble = Some(reason);
        self.state = SessionState::Waiting { until: Instant::now() + RETRY_INTERVAL };
        Ok(())
    }

    fn lose(&mut self, error: &Error) -> Result<()> {
        self.close(false);
        if self.request.config.live.reconnect != Some(true) {
            return Err(Error::Device(format!("{error}; check the device, or wait for it with --reconnect")));
        }
        self.journal
            .warn(Warning::new("device_lost", format!("{error}; there was no sound until it came back")));
        self.retry_after(Error::Device(error.to_string()))
    }

    pub(super) fn close(&mut self, fade: bool) {
        self.judge();
        self.past_xruns = self.xruns();
        let waiting = SessionState::Waiting { until: Instant::now() };
        let SessionState::Running(connection) = mem::replace(&mut self.state, waiting) else { return };
        self.past_seconds += connection.seconds();
        if fade {
            connection.fade_out();
        }
        let kept = connection.close();
        if let Some(engine) = kept.as_ref().map(|kept| kept.crossfade.engine()) {
            (self.status.findings, self.status.latency_ms) = (engine.findings(), engine.latency_ms());
            let each = 0..self.references.len();
            self.references = each.clone().map(|index| engine.reference_findings(index)).collect();
            self.weights = each.map(|index| engine.weights(0, index)).collect();
        }
        if let Ok(mut saved_engine) = self.saved_engine.lock() {
            *saved_engine = kept;
        }
    }
}
