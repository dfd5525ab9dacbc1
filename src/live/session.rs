//! A whole run of `live`: it outlasts the devices, which may fail, come back or be changed.

use std::{
    mem,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::Receiver;

use super::{
    connection::{Connection, Kept, Status, Wishes, find_devices},
    journal::Journal,
    meters::Meters,
    recorder::{Recorder, Take},
    routing::Routing,
};
use crate::{
    config::{Algorithm, Change, Config, LiveConfig, Settings},
    error::{Error, Result},
    warning::Warning,
};

/// How often a missing device is looked for.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// A device that takes longer to open is behind a sound server that has stopped.
const OPEN_PATIENCE: Duration = Duration::from_secs(10);
/// How often the sound is judged for warnings.
const JUDGE_INTERVAL: Duration = Duration::from_secs(1);
/// Fewer xruns than this may be accidents, and get no advice.
const TELLING_XRUNS: u64 = 5;
/// The rate at which settings are checked before any device has been opened.
const LIKELY_RATE_HZ: u32 = 48_000;

/// What is known only once a run is over.
pub struct Outcome {
    /// The filter of the first primary.
    pub weights: Vec<f32>,
    pub take: Result<Option<Take>>,
}

enum State {
    Waiting { until: Instant },
    Opening { result: Receiver<Result<Connection>>, since: Instant },
    Running(Box<Connection>),
}

pub struct Session {
    wishes: Wishes,
    /// The config to go back to if the devices of a new one do not open.
    last_good: Option<Config>,
    state: State,
    shelf: Arc<Mutex<Option<Kept>>>,
    recorder: Option<Recorder>,
    meters: Option<Meters>,
    status: Status,
    weights: Vec<f32>,
    pub journal: Journal,
    /// Why there is no sound, as the user was last told.
    trouble: Option<String>,
    announced: bool,
    judged: Instant,
    judged_xruns: u64,
    polled: Instant,
    /// These two leave out the connection that is running.
    past_seconds: f64,
    past_xruns: u64,
}

impl Session {
    /// Checks all that can be checked without a device. The first `poll` starts to open them.
    pub fn new(config: Config) -> Result<Self> {
        config
            .settings()?
            .check_for(Routing::of(&config)?.format(config.live.rate.unwrap_or(LIKELY_RATE_HZ)))?;
        config.live.record.as_deref().map(Recorder::check).transpose()?;
        let now = Instant::now();
        let mut session = Self {
            wishes: Wishes { config, frozen: false, bypassed: false },
            last_good: None,
            state: State::Waiting { until: now },
            shelf: Arc::default(),
            recorder: None,
            meters: None,
            status: Status::default(),
            weights: Vec::new(),
            journal: Journal::default(),
            trouble: None,
            announced: false,
            judged: now,
            judged_xruns: 0,
            polled: now,
            past_seconds: 0.0,
            past_xruns: 0,
        };
        session.wishes.config.warnings().into_iter().for_each(|warning| session.journal.warn(warning));
        Ok(session)
    }

    /// Does the control thread's work, and never waits for long. Call it many times a second.
    pub fn poll(&mut self) -> Result<()> {
        let now = Instant::now();
        let interval = now - mem::replace(&mut self.polled, now);
        if self.trouble.is_some() {
            self.past_seconds += interval.as_secs_f64();
        }
        match &mut self.state {
            State::Waiting { until } if now >= *until => self.open(),
            State::Waiting { .. } => {}
            State::Opening { result, since } => match result.try_recv() {
                Ok(Ok(connection)) => self.adopt(connection)?,
                Ok(Err(error)) => self.retry_after(error)?,
                Err(_) if now - *since < OPEN_PATIENCE => {}
                Err(_) => self.retry_after(Error::Device(
                    "the sound device does not answer; restart its sound server, or plug it in again".into(),
                ))?,
            },
            State::Running(connection) => {
                connection.grant(&self.wishes)?;
                let health = connection.check();
                self.listen();
                if let Err(error) = health {
                    self.lose(&error)?;
                }
            }
        }
        Ok(())
    }

    /// Takes a new config, with no gap unless the devices must be opened again. On an error nothing changes.
    pub fn reconfigure(&mut self, config: Config) -> Result<()> {
        let (old, new) = (&self.wishes.config.live, &config.live);
        let running = self.meters.as_ref().map(Meters::format);
        let rate_hz = new.rate.or(running.map(|format| format.rate_hz)).unwrap_or(LIKELY_RATE_HZ);
        let format = Routing::of(&config)?.format(rate_hz);
        config.settings()?.check_for(format)?;
        let reshaped = running.is_some_and(|old| (old.rate_hz, old.primaries) != (rate_hz, format.primaries));
        if old.record != new.record || (new.record.is_some() && (reshaped || old.seconds != new.seconds)) {
            return Err(Error::Usage(
                "a recording cannot be begun, ended or reshaped during a run; start `live` again".into(),
            ));
        }
        let same_devices = LiveConfig { seconds: new.seconds, reconnect: new.reconnect, ..old.clone() };
        let before = Config { live: same_devices, ..self.wishes.config.clone() };
        if before.change_to(&config) == Change::Restart {
            find_devices(new)?;
            self.last_good = self.connection().map(|_| before).or(self.last_good.take());
            self.close(true);
        }
        config.warnings().into_iter().for_each(|warning| self.journal.warn(warning));
        self.wishes.config = config;
        Ok(())
    }

    pub fn config(&self) -> &Config {
        &self.wishes.config
    }

    /// The length of the filter. `auto` has no fixed one.
    pub fn taps(&self) -> Option<usize> {
        let rate_hz = self.meters.as_ref().map_or(LIKELY_RATE_HZ, |meters| meters.format().rate_hz);
        Some(self.settings()).filter(|s| s.algorithm != Algorithm::Auto).map(|s| s.taps_at(rate_hz))
    }

    pub fn is_bypassed(&self) -> bool {
        self.wishes.bypassed
    }

    pub fn is_frozen(&self) -> bool {
        self.wishes.frozen
    }

    /// The settings that are running.
    pub fn settings(&self) -> Settings {
        self.wishes.settings().expect("a config is checked before it is taken")
    }

    pub fn toggle_bypass(&mut self) {
        self.wishes.bypassed ^= true;
    }

    pub fn toggle_freeze(&mut self) {
        self.wishes.frozen ^= true;
    }

    /// The names of the input and the output, while they are open.
    pub fn device_names(&self) -> Option<[&str; 2]> {
        self.connection().map(Connection::names)
    }

    /// As it last was, while no device is open.
    pub fn status(&self) -> Status {
        self.status
    }

    /// `None` until a device has been opened.
    pub fn meters(&self) -> Option<&Meters> {
        self.meters.as_ref()
    }

    /// The length of the run: its sound by the input's clock, and any time spent waiting for a device.
    pub fn seconds(&self) -> f64 {
        self.past_seconds + self.connection().map_or(0.0, Connection::seconds)
    }

    pub fn xruns(&self) -> u64 {
        self.past_xruns + self.connection().map_or(0, Connection::xruns)
    }

    /// Fades out, closes the devices and finishes the recording. Events may follow from it.
    pub fn finish(&mut self) -> Outcome {
        self.close(true);
        let take = self.recorder.take().map(Recorder::finish).transpose();
        if let Some(lost) = take.iter().flatten().map(|take| take.lost_seconds).find(|&lost| lost > 0.0) {
            let message = format!(
                "the disk was too slow, and {lost:.1} s of the recording are silence; record to a faster disk"
            );
            self.journal.warn(Warning::new("recording_gap", message));
        }
        Outcome { weights: mem::take(&mut self.weights), take }
    }

    fn connection(&self) -> Option<&Connection> {
        match &self.state {
            State::Running(connection) => Some(connection),
            _ => None,
        }
    }

    fn open(&mut self) {
        // A take has one rate.
        let take_rate_hz = self.recorder.as_ref().and(self.meters.as_ref()).map(|m| m.format().rate_hz);
        let rate_hz = take_rate_hz.or(self.wishes.config.live.rate);
        let (wishes, shelf) = (self.wishes.clone(), Arc::clone(&self.shelf));
        let (sender, result) = crossbeam_channel::bounded(1);
        thread::spawn(move || sender.send(Connection::open(&wishes, rate_hz, &shelf)).is_ok());
        self.state = State::Opening { result, since: Instant::now() };
    }

    fn adopt(&mut self, mut connection: Connection) -> Result<()> {
        let live = &self.wishes.config.live;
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
        }
        (self.last_good, self.trouble, self.announced) = (None, None, false);
        self.state = State::Running(Box::new(connection));
        Ok(())
    }

    /// After a failure to open: goes back to the last good config, waits for the device, or gives up.
    fn retry_after(&mut self, error: Error) -> Result<()> {
        self.state = State::Waiting { until: Instant::now() };
        if let Some(config) = self.last_good.take() {
            self.wishes.config = config;
            self.journal.warn_of_bad_reload(&error);
            return Ok(());
        }
        let may_pass = matches!(error, Error::Device(_)) || self.meters.is_some();
        if self.wishes.config.live.reconnect != Some(true) || !may_pass {
            return Err(error);
        }
        let reason = error.to_string();
        if self.trouble.as_ref() != Some(&reason) {
            let cause = reason.split("; ").next().unwrap_or_default();
            self.journal.note(format!("waiting for the device: {cause}"));
        }
        self.trouble = Some(reason);
        self.state = State::Waiting { until: Instant::now() + RETRY_INTERVAL };
        Ok(())
    }

    fn lose(&mut self, error: &Error) -> Result<()> {
        self.close(false);
        if self.wishes.config.live.reconnect != Some(true) {
            return Err(Error::Device(format!("{error}; check the device, or wait for it with --reconnect")));
        }
        self.journal
            .warn(Warning::new("device_lost", format!("{error}; there was no sound until it came back")));
        self.retry_after(Error::Device(error.to_string()))
    }

    fn close(&mut self, fade: bool) {
        self.judge();
        self.past_xruns = self.xruns();
        let waiting = State::Waiting { until: Instant::now() };
        let State::Running(connection) = mem::replace(&mut self.state, waiting) else { return };
        self.past_seconds += connection.seconds();
        if fade {
            connection.fade_out();
        }
        let kept = connection.close();
        if let Some(engine) = kept.as_ref().map(|kept| kept.crossfade.engine()) {
            (self.status.findings, self.status.latency_ms) = (engine.findings(), engine.latency_ms());
            self.weights = engine.weights(0);
        }
        if let Ok(mut shelf) = self.shelf.lock() {
            *shelf = kept;
        }
    }

    fn listen(&mut self) {
        let settings = self.settings();
        let (State::Running(connection), Some(meters)) = (&mut self.state, &mut self.meters) else { return };
        meters.push(&connection.for_meters.drain());
        self.status = connection.status();
        meters.monitor.follow(&settings, &self.status.findings);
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

    fn judge(&mut self) {
        self.judged = Instant::now();
        let (State::Running(connection), Some(meters)) = (&self.state, &self.meters) else { return };
        let report = connection.report;
        let mut warnings = report.findings.warnings(report.latency_ms);
        // Dead or doubled channels would draw the monitor's warnings too, with the wrong cures.
        if report.wiring.warning(connection.format).is_none() && !report.wiring.is_doubled() {
            warnings.extend(meters.monitor.warnings());
        }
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
