//! A whole run of `live`: it outlasts the devices, which may fail, come back or be changed.

mod lifecycle;
mod listen;

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use crossbeam_channel::Receiver;
use unhum_core::{Algorithm, Error, Fault, ReferenceFindings, Result, Settings, StreamFormat};

use super::{
    connection::{Connection, Request, SavedEngine, Status, find_devices},
    footprint,
    journal::Journal,
    meters::Meters,
    recorder::{RecordedTake, Recorder},
    tap,
};
use crate::{
    config::{Change, Config, LiveConfig},
    references::ReferenceSummary,
    routing::Routing,
    warning::Warning,
};

/// The rate at which settings are checked before any device has been opened.
const LIKELY_RATE_HZ: u32 = 48_000;

/// What is known only once a run is over.
pub struct RunOutcome {
    /// The filter of `lms` or `nlms` from the first reference to the first primary.
    pub weights: Vec<f32>,
    pub references: Vec<ReferenceSummary>,
    pub take: Result<Option<RecordedTake>>,
}

enum SessionState {
    Waiting { until: Instant },
    Opening { result: Receiver<Result<Connection>>, since: Instant },
    Running(Box<Connection>),
}

pub struct Session {
    request: Request,
    /// What to go back to if the devices of a new config do not open.
    last_good: Option<Request>,
    state: SessionState,
    saved_engine: Arc<Mutex<Option<SavedEngine>>>,
    recorder: Option<Recorder>,
    meters: Option<Meters>,
    status: Status,
    /// These three are of the channels that the meters listen to.
    routing: Routing,
    references: Vec<ReferenceFindings>,
    weights: Vec<Vec<f32>>,
    pub journal: Journal,
    /// Why there is no sound, as the user was last told.
    trouble: Option<String>,
    announced: bool,
    judged: Instant,
    judged_xruns: u64,
    /// The last of each kind that was warned of, in case the run disproves it.
    faults: Vec<Fault>,
    polled: Instant,
    /// These two leave out the connection that is running.
    past_seconds: f64,
    past_xruns: u64,
}

impl Session {
    /// Checks all that can be checked without a device. The first `poll` starts to open them.
    pub fn new(config: Config) -> Result<Self> {
        let routing = Routing::of_device(&config)?;
        let format = routing.format(config.live.rate.unwrap_or(LIKELY_RATE_HZ));
        config.settings()?.check_for(format)?;
        footprint::check(&config, format)?;
        config.live.record.as_deref().map(Recorder::check).transpose()?;
        let now = Instant::now();
        let mut session = Self {
            request: Request { config, frozen: false, bypassed: false, routes: [None, None] },
            last_good: None,
            state: SessionState::Waiting { until: now },
            saved_engine: Arc::default(),
            recorder: None,
            meters: None,
            status: Status::default(),
            routing,
            references: Vec::new(),
            weights: Vec::new(),
            journal: Journal::default(),
            trouble: None,
            announced: false,
            judged: now,
            judged_xruns: 0,
            faults: Vec::new(),
            polled: now,
            past_seconds: 0.0,
            past_xruns: 0,
        };
        session.request.config.warnings().into_iter().for_each(|warning| session.journal.warn(warning));
        Ok(session)
    }

    /// Takes a new config, with no gap unless the devices must be opened again. On an error nothing changes.
    pub fn reconfigure(&mut self, config: Config) -> Result<()> {
        let (old, new) = (&self.request.config.live, &config.live);
        let running = self.meters.as_ref().map(Meters::format);
        let rate_hz = new.rate.or(running.map(|format| format.rate_hz)).unwrap_or(LIKELY_RATE_HZ);
        let format = Routing::of_device(&config)?.format(rate_hz);
        config.settings()?.check_for(format)?;
        let shape = |format: StreamFormat| (format.rate_hz, format.primaries, tap::channels(format));
        let reshaped = running.is_some_and(|old| shape(old) != shape(format));
        if old.record != new.record || (new.record.is_some() && (reshaped || old.seconds != new.seconds)) {
            return Err(Error::Usage(
                "a recording cannot be begun, ended or reshaped during a run; start `live` again".into(),
            ));
        }
        let same_devices = LiveConfig { seconds: new.seconds, reconnect: new.reconnect, ..old.clone() };
        let before = Config { live: same_devices, ..self.request.config.clone() };
        let change = before.change_to(&config);
        if change >= Change::Rebuild {
            footprint::check(&config, format)?;
        }
        if change == Change::Restart {
            // With the device away, any name is worth waiting for.
            if self.trouble.is_none() {
                find_devices(new)?;
            }
            let renamed = renamed_devices(old, new);
            let good = self.connection().map(|_| Request { config: before, ..self.request.clone() });
            self.last_good = good.or(self.last_good.take());
            for (route, _) in self.request.routes.iter_mut().zip(renamed).filter(|&(_, renamed)| renamed) {
                *route = None;
            }
            self.close(true);
        }
        config.warnings().into_iter().for_each(|warning| self.journal.warn(warning));
        self.request.config = config;
        Ok(())
    }

    pub fn config(&self) -> &Config {
        &self.request.config
    }

    /// The channels that are in use, or last were.
    pub fn routing(&self) -> &Routing {
        &self.routing
    }

    /// The length of the filter. `auto` has no fixed one.
    pub fn taps(&self) -> Option<usize> {
        let rate_hz = self.meters.as_ref().map_or(LIKELY_RATE_HZ, |meters| meters.format().rate_hz);
        Some(self.settings()).filter(|s| s.algorithm != Algorithm::Auto).map(|s| s.taps_at(rate_hz))
    }

    pub fn is_bypassed(&self) -> bool {
        self.request.bypassed
    }

    pub fn is_frozen(&self) -> bool {
        self.request.frozen
    }

    /// The settings that are running.
    pub fn settings(&self) -> Settings {
        self.request.settings().expect("a config is checked before it is taken")
    }

    pub fn toggle_bypass(&mut self) {
        self.request.bypassed ^= true;
    }

    pub fn toggle_freeze(&mut self) {
        self.request.frozen ^= true;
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
    pub fn finish(&mut self) -> RunOutcome {
        self.close(true);
        let take = self.recorder.take().map(Recorder::finish).transpose();
        if let Some(lost) = take.iter().flatten().map(|take| take.lost_seconds).find(|&lost| lost > 0.0) {
            let message = format!(
                "the disk was too slow, and {lost:.1} s of the recording are silence; record to a faster disk"
            );
            self.journal.warn(Warning::new("recording_gap", message));
        }
        let weights = if self.taps().is_some() { &self.weights[..] } else { &[] };
        let references = self.meters.as_ref().map(|Meters { monitor, .. }| {
            ReferenceSummary::of_several(
                &self.routing.references,
                &self.references,
                weights,
                monitor,
                monitor.removed(),
            )
        });
        RunOutcome {
            weights: weights.first().cloned().unwrap_or_default(),
            references: references.unwrap_or_default(),
            take,
        }
    }

    fn connection(&self) -> Option<&Connection> {
        match &self.state {
            SessionState::Running(connection) => Some(connection),
            _ => None,
        }
    }
}

/// Whether the input, and the output, are named anew.
fn renamed_devices(old: &LiveConfig, new: &LiveConfig) -> [bool; 2] {
    let output = |live: &LiveConfig| live.output.clone().or(live.input.clone());
    [old.input != new.input, output(old) != output(new)].map(|renamed| renamed || old.host != new.host)
}
