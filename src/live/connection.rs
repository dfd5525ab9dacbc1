//! An input and an output that are open and running, as the control thread holds them.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use cpal::traits::StreamTrait;
use ringbuf::traits::{Consumer, Observer, Producer};
use unhum_core::{Engine, Error, Findings, Result, Settings, StreamFormat, Tuning, engine::Crossfade};

use super::{
    capture::{Capture, Order, ReferenceReport, Remote, Report},
    devices,
    devices::{Direction, FoundDevice},
    feedback,
    feedback::ServerWatch,
    footprint, link,
    link::{Gauges, Playout},
    negotiate::negotiate,
    recorder, server,
    server::{Route, RouteWatch},
    streams,
    streams::OpenStream,
    system,
    tap::Listener,
};
use crate::{
    config::{Change, Config, LiveConfig},
    routing::Routing,
    warning::Warning,
};

/// How far the meters may fall behind, as when the terminal is slow.
const METER_BACKLOG_SECONDS: usize = 2;
/// A sound server that has stopped blocks the closing of a stream for good, so that is given up.
const CLOSE_PATIENCE: Duration = Duration::from_millis(250);
/// How far the shown load moves towards each report.
const LOAD_SMOOTHING: f64 = 0.05;
const LOOP_CURE: &str = "which would howl; choose the real microphone as the input, or another output";

/// All that the user wants of the engine.
#[derive(Clone)]
pub struct Request {
    pub config: Config,
    pub frozen: bool,
    pub bypassed: bool,
    /// Where the input and the output were when they were last open. No other place will do.
    pub routes: [Option<Route>; 2],
}

impl Request {
    pub fn settings(&self) -> Result<Settings> {
        Ok(Settings { unguarded: false, ..self.config.settings()? })
    }

    fn engine(&self, format: StreamFormat) -> Result<Box<Engine>> {
        crate::engine::within_memory(&self.settings()?, format).map(Box::new)
    }
}

/// The engine of a closed connection, kept so that the next need not learn again.
pub struct SavedEngine {
    pub crossfade: Crossfade,
    format: StreamFormat,
    /// What it was built for, unless it missed a change.
    config: Option<Config>,
}

/// How a connection is running.
#[derive(Clone, Copy, Default)]
pub struct Status {
    pub findings: Findings,
    /// The engine's own.
    pub latency_ms: f64,
    /// From socket to socket, by the devices' own account. `None` until it has been measured.
    pub round_trip_ms: Option<f64>,
    /// The input callback's share of the time.
    pub load: f64,
    /// `None` while nothing is resampled.
    pub clock_drift_ppm: Option<i64>,
    pub buffer_frames: u32,
    pub real_time: bool,
}

pub struct Connection {
    pub format: StreamFormat,
    pub routing: Routing,
    pub report: Report,
    pub references: Vec<ReferenceReport>,
    pub for_meters: Listener,
    pub for_recorder: Option<Listener>,
    /// About a sound server that cannot be watched.
    pub warning: Option<Warning>,
    /// Where the input and the output lead, if that was left to a sound server or to the system.
    pub routes: [Option<Route>; 2],
    devices: [FoundDevice; 2],
    input: OpenStream<Capture>,
    output: OpenStream<Playout>,
    remote: Remote,
    gauges: Arc<Gauges>,
    server_watch: Option<ServerWatch>,
    route_watches: [Option<RouteWatch>; 2],
    real_time: bool,
    load: f64,
    config: Config,
    /// The tuning and bypass last ordered.
    ordered: Option<(Tuning, bool)>,
    /// The same of barring each reference.
    barred: Vec<Option<bool>>,
}

/// The ways to open the input and the output that a config names. Nothing is opened.
pub fn find_devices(live: &LiveConfig) -> Result<[Vec<FoundDevice>; 2]> {
    let input =
        live.input.as_deref().ok_or_else(|| Error::Usage("no input is named; give --input".into()))?;
    let host_of_id = input.parse::<cpal::DeviceId>().ok().map(|id| id.host().name());
    let host = devices::host(live.host.as_deref().or(host_of_id))?;
    let inputs = devices::find(&host, input, Direction::Input)?;
    let outputs = devices::find(&host, live.output.as_deref().unwrap_or(input), Direction::Output)?;
    if feedback::is_named_loop(&inputs[0].entry, &outputs[0].entry) {
        return Err(Error::Usage(format!("{} feeds back into {}, {LOOP_CURE}", outputs[0], inputs[0])));
    }
    Ok([inputs, outputs])
}

fn server_loop_message(source: &str) -> String {
    format!("the sound server feeds the output back into the input through \"{source}\", {LOOP_CURE}")
}

fn refuse_other_route(device: &FoundDevice, wanted: &Option<Route>, found: &Option<Route>) -> Result<()> {
    match wanted {
        Some(names) if wanted != found => Err(Error::Device(format!(
            "{device} no longer leads to \"{}\"; bring that back, or start `live` again",
            names.join("\" and on to \"")
        ))),
        _ => Ok(()),
    }
}

fn unwatched_warning(device: &FoundDevice) -> Warning {
    let message = format!(
        "the sound server behind {device} cannot be watched, so it could put another device in its place \
         unnoticed; name its local socket in PULSE_SERVER, or on PipeWire start pipewire-pulse"
    );
    Warning::new("unwatched_server", message)
}

impl Connection {
    /// Opens and starts both devices. This blocks for as long as a sound server does not answer.
    pub fn open(
        request: &Request,
        rate_hz: Option<u32>,
        saved_engine: &Mutex<Option<SavedEngine>>,
    ) -> Result<Self> {
        let config = request.config.clone();
        let routing = Routing::of_device(&config)?;
        let [input, output] = negotiate(find_devices(&config.live)?, &routing, rate_hz, config.live.buffer)?;
        let servers = [system::server_of(&input.found.id, true), system::server_of(&output.found.id, false)];
        for (plan, _) in [&input, &output].into_iter().zip(servers).filter(|(_, server)| server.is_some()) {
            server::check_target(&plan.found, None)?;
        }
        let on_server = servers.iter().all(Option::is_some);
        let format = routing.format(input.config.sample_rate);
        let fits = |kept: &SavedEngine| {
            kept.format == format && kept.config.as_ref().is_some_and(|old| same_engine(old, &config))
        };
        let kept = saved_engine.lock().ok().and_then(|mut saved_engine| saved_engine.take()).filter(fits);
        let crossfade = match kept {
            Some(kept) => kept.crossfade,
            None => {
                footprint::check(&config, format)?;
                Crossfade::new(request.engine(format)?)
            }
        };
        let period_frames = config.live.buffer.unwrap_or(0) as usize;
        let (inlet, playout, gauges) = link::link(format.primaries, format.rate_hz, period_frames);
        let (mut capture, remote) = Capture::new(crossfade, routing.clone(), format.rate_hz, inlet);
        let for_meters = capture.add_tap(METER_BACKLOG_SECONDS);
        let for_recorder = config.live.record.is_some().then(|| capture.add_tap(recorder::BACKLOG_SECONDS));

        let epoch = Instant::now();
        let open = || -> Result<_> {
            Ok((streams::open(&output, playout, epoch)?, streams::open(&input, capture, epoch)?))
        };
        // ALSA's plugin for PulseAudio spins while it waits, which at real-time priority starves the server.
        let may_spin = servers.contains(&Some(system::Server::PulseAudio));
        let (streams, real_time) =
            if may_spin { (open(), false) } else { system::at_real_time_priority(open) };
        let (output_stream, input_stream) = streams?;
        let devices = [input.found, output.found];
        let watch = |side: usize| servers[side].map_or(Ok(None), |_| RouteWatch::start(&devices[side]));
        let route_watches = [watch(0)?, watch(1)?];
        if let Some(watch) = &route_watches[0] {
            input_stream.watchdog.vitals.gate.get_or_init(|| Arc::clone(&watch.gate));
        }
        let routes = [0, 1].map(|side| match (&route_watches[side], &devices[side]) {
            (Some(watch), _) => Some(watch.route.clone()),
            (None, device) => {
                (device.is_default && servers[side].is_none()).then(|| vec![device.entry.name.clone()])
            }
        });
        (0..2)
            .try_for_each(|side| refuse_other_route(&devices[side], &request.routes[side], &routes[side]))?;
        let unwatched = (0..2).find(|&side| servers[side].is_some() && route_watches[side].is_none());
        if let Some(source) = on_server.then(feedback::server_loop).flatten() {
            return Err(Error::Usage(server_loop_message(&source)));
        }
        let mut connection = Self {
            format,
            routing,
            report: Report::default(),
            references: vec![ReferenceReport::default(); format.references],
            for_meters,
            for_recorder,
            warning: unwatched.map(|side| unwatched_warning(&devices[side])),
            routes,
            devices,
            input: input_stream,
            output: output_stream,
            remote,
            gauges,
            server_watch: on_server.then(ServerWatch::start),
            route_watches,
            real_time,
            load: 0.0,
            config,
            ordered: None,
            barred: vec![None; format.references],
        };
        connection.apply(request)?;
        for (device, stream) in
            connection.devices.iter().zip([&connection.input.stream, &connection.output.stream])
        {
            stream.play().map_err(|error| device.error(&error))?;
        }
        Ok(connection)
    }

    /// The names of the input and the output.
    pub fn names(&self) -> [&str; 2] {
        self.devices.each_ref().map(|device| device.entry.name.as_str())
    }

    /// Orders whatever differs from the request. While the callback is stalled, that waits for a later call.
    pub fn apply(&mut self, request: &Request) -> Result<()> {
        let wanted = (Tuning { step: request.settings()?.step, frozen: request.frozen }, request.bypassed);
        if !self.remote.orders.is_empty() {
            return Ok(());
        }
        if !same_engine(&self.config, &request.config) {
            let _ = self.remote.orders.try_push(Order::Replace(request.engine(self.format)?));
            (self.config, self.ordered) = (request.config.clone(), None);
            self.barred.fill(None);
        }
        if self.ordered.replace(wanted) != Some(wanted) {
            self.remote.orders.push_iter([Order::Retune(wanted.0), Order::Bypass(wanted.1)].into_iter());
        }
        Ok(())
    }

    /// Tells the engine which references are copies of a kind that takes too long a look for it to find.
    pub fn bar(&mut self, copies: impl Iterator<Item = bool>) {
        for (reference, (barred, is_copy)) in self.barred.iter_mut().zip(copies).enumerate() {
            if *barred != Some(is_copy) && self.remote.orders.try_push(Order::Bar(reference, is_copy)).is_ok()
            {
                *barred = Some(is_copy);
            }
        }
    }

    /// Takes in the callbacks' news, and fails if a device has.
    pub fn check(&mut self) -> Result<()> {
        self.remote.retired.clear();
        for report in self.remote.reports.pop_iter() {
            self.load += LOAD_SMOOTHING * (report.load - self.load);
            self.report = report;
        }
        for report in self.remote.reference_reports.pop_iter() {
            self.references[report.index] = report;
        }
        let now = Instant::now();
        let watchdogs = [&mut self.input.watchdog, &mut self.output.watchdog];
        for ((device, watchdog), watch) in self.devices.iter().zip(watchdogs).zip(&self.route_watches) {
            if let Some(fault) = watch.as_ref().and_then(RouteWatch::fault).or(watchdog.fault(now)) {
                return Err(Error::Device(format!("{device} {fault}")));
            }
        }
        match self.server_watch.as_ref().and_then(|watch| watch.found.try_recv().ok()) {
            Some(source) => Err(Error::Device(server_loop_message(&source))),
            None => Ok(()),
        }
    }

    /// How much sound has come in.
    pub fn seconds(&self) -> f64 {
        self.input.watchdog.vitals.frames() as f64 / f64::from(self.format.rate_hz)
    }

    pub fn xruns(&self) -> u64 {
        self.input.watchdog.vitals.xruns() + self.output.watchdog.vitals.xruns() + self.gauges.underruns()
    }

    pub fn status(&self) -> Status {
        Status {
            findings: self.report.findings,
            latency_ms: self.report.latency_ms,
            round_trip_ms: self.transit().map(|time| 1000.0 * time.as_secs_f64() + self.report.latency_ms),
            load: self.load,
            clock_drift_ppm: self.gauges.drift_ppm(),
            buffer_frames: self.input.period_frames,
            real_time: self.real_time,
        }
    }

    /// The round trip without the engine.
    fn transit(&self) -> Option<Duration> {
        let time = |frames: u64| Duration::from_secs(frames) / self.format.rate_hz;
        // A host that knows no delay says zero, but each device holds a period at least.
        let input = self.input.watchdog.vitals.delay().max(time(self.input.period_frames.into()));
        let output = self.output.watchdog.vitals.delay().max(time(self.output.period_frames.into()));
        Some(input + time(self.gauges.waiting_frames()?.unsigned_abs()) + output)
    }

    /// Fades the output out, and waits until that has been heard.
    pub fn fade_out(&self) {
        self.gauges.mute();
        thread::sleep(Duration::from_secs_f64(link::FADE_SECONDS) + self.transit().unwrap_or_default());
    }

    /// Closes both devices, and gives the engine back unless its callback is stuck.
    pub fn close(self) -> Option<SavedEngine> {
        let deadline = Instant::now() + CLOSE_PATIENCE;
        let (closing, closed) = crossbeam_channel::bounded::<()>(0);
        let streams = (self.input.stream, self.output.stream, closing);
        thread::spawn(move || {
            system::hush();
            drop(streams);
        });
        let _ = closed.recv_deadline(deadline);
        let (crossfade, up_to_date) = self.input.home.recv_deadline(deadline).ok()?.into_engine();
        Some(SavedEngine { crossfade, format: self.format, config: up_to_date.then_some(self.config) })
    }
}

/// Whether one engine, retuned, serves both configs.
fn same_engine(old: &Config, new: &Config) -> bool {
    Config { live: new.live.clone(), ..old.clone() }.change_to(new) <= Change::Retune
}
