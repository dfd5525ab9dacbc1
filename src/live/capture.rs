//! The input callback: runs the engine, and hands the result to the output and to those who listen in.

use std::time::Instant;

use cpal::{FromSample, Sample};
use ringbuf::{
    HeapCons, HeapProd, HeapRb,
    traits::{Consumer, Observer, Producer, Split},
};
use unhum_core::{Engine, Findings, ReferenceFindings, StreamFormat, Tuning, engine::Crossfade};
use unhum_dsp::history::History;

use super::{
    link::Inlet,
    ring,
    tap::{Listener, Tap, tap},
};
use crate::routing::Routing;

/// Longer callbacks are cut to this, which bounds the scratch space.
const PIECE_FRAMES: usize = 1024;
/// Well above any engine's latency, by which a tap's inputs are delayed.
const MOST_LATENCY_SECONDS: f64 = 0.1;
/// As often as the control thread looks.
const REPORT_SECONDS: f64 = 0.025;
const ORDERS: usize = 8;
const REPORTS: usize = 8;

/// What the control thread asks of the callback.
pub enum Order {
    Retune(Tuning),
    Bypass(bool),
    /// Whether a reference has been found to be a delayed or filtered copy of the primary.
    Bar(usize, bool),
    Replace(Box<Engine>),
}

/// What the callback tells the control thread.
#[derive(Clone, Copy, Default)]
pub struct Report {
    pub findings: Findings,
    pub latency_ms: f64,
    /// The callbacks' share of the time since the last report.
    pub load: f64,
}

/// The same about one reference.
#[derive(Clone, Copy, Default)]
pub struct ReferenceReport {
    pub index: usize,
    pub findings: ReferenceFindings,
    pub is_shut_out: bool,
}

/// The control thread's ends of the callback's rings.
pub struct Remote {
    pub orders: HeapProd<Order>,
    pub reports: HeapCons<Report>,
    pub reference_reports: HeapCons<ReferenceReport>,
    /// Engines that have been replaced, to be dropped here.
    pub retired: HeapCons<Box<Engine>>,
}

/// Only `new` and `add_tap` allocate.
pub struct Capture {
    crossfade: Crossfade,
    routing: Routing,
    format: StreamFormat,
    inlet: Inlet,
    taps: Vec<Tap>,
    orders: HeapCons<Order>,
    reports: HeapProd<Report>,
    reference_reports: HeapProd<ReferenceReport>,
    retired: HeapProd<Box<Engine>>,
    /// The primaries, then the references or one silent channel, one after another.
    block: Vec<f32>,
    /// The same as they came, for the taps.
    heard: Vec<History>,
    unreported_seconds: f64,
    busy_seconds: f64,
}

impl Capture {
    pub fn new(crossfade: Crossfade, routing: Routing, rate_hz: u32, inlet: Inlet) -> (Self, Remote) {
        let (remote_orders, orders) = HeapRb::new(ORDERS).split();
        let (retired, remote_retired) = HeapRb::new(ORDERS).split();
        let (reports, remote_reports) = ring(REPORTS);
        let format = routing.format(rate_hz);
        let (reference_reports, remote_references) = ring(REPORTS * format.references.max(1));
        let inputs = format.primaries + format.references.max(1);
        let span = PIECE_FRAMES + (MOST_LATENCY_SECONDS * f64::from(rate_hz)) as usize;
        let capture = Self {
            crossfade,
            routing,
            format,
            inlet,
            taps: Vec::new(),
            orders,
            reports,
            reference_reports,
            retired,
            block: vec![0.0; inputs * PIECE_FRAMES],
            heard: vec![History::new(span); inputs],
            unreported_seconds: 0.0,
            busy_seconds: 0.0,
        };
        (
            capture,
            Remote {
                orders: remote_orders,
                reports: remote_reports,
                reference_reports: remote_references,
                retired: remote_retired,
            },
        )
    }

    /// Lets another thread listen in. It may fall `seconds` behind before frames are dropped.
    pub fn add_tap(&mut self, seconds: usize) -> Listener {
        let (tap, listener) = tap(self.format, seconds);
        self.taps.push(tap);
        listener
    }

    /// The engine, and whether it has been given every order.
    pub fn into_engine(self) -> (Crossfade, bool) {
        (self.crossfade, self.orders.is_empty())
    }

    /// Says that the device has lost sound since the last callback.
    pub fn mark_gap(&mut self) {
        self.inlet.mark_gap();
    }

    /// Takes a device's interleaved buffer, from a callback that began at `seconds`.
    pub fn take<T: Sample>(&mut self, input: &[T], channels: usize, seconds: f64)
    where
        f32: FromSample<T>,
    {
        let began = Instant::now();
        self.obey();
        for piece in input.chunks(PIECE_FRAMES * channels) {
            let frames = piece.len() / channels;
            self.block[..frames * self.heard.len()].fill(0.0);
            let sources = self.routing.primaries.iter().chain(&self.routing.references);
            for (&source, samples) in sources.zip(self.block.chunks_mut(frames)) {
                for (sample, frame) in samples.iter_mut().zip(piece.chunks(channels)) {
                    *sample = Some(f32::from_sample(frame[source])).filter(|x| x.is_finite()).unwrap_or(0.0);
                }
            }
            self.clean(frames);
        }
        self.inlet.send(seconds);
        self.busy_seconds += began.elapsed().as_secs_f64();
        self.report();
    }

    fn obey(&mut self) {
        if !self.retired.is_full() {
            self.retired.push_iter(self.crossfade.take_retired().into_iter());
        }
        while self
            .orders
            .first()
            .is_some_and(|next| self.crossfade.is_ready() || !matches!(next, Order::Replace(_)))
        {
            match self.orders.try_pop() {
                Some(Order::Retune(tuning)) => self.crossfade.retune(tuning),
                Some(Order::Bypass(bypassed)) => self.crossfade.bypass(bypassed),
                Some(Order::Bar(reference, is_barred)) => self.crossfade.bar(reference, is_barred),
                Some(Order::Replace(engine)) => self.crossfade.replace(engine),
                None => {}
            }
        }
    }

    fn clean(&mut self, frames: usize) {
        let count = self.format.primaries;
        let block = &mut self.block[..self.heard.len() * frames];
        self.heard.iter_mut().zip(block.chunks(frames)).for_each(|(history, samples)| history.push(samples));
        let (primaries, references) = block.split_at_mut(count * frames);
        self.crossfade.process(primaries, references);

        self.inlet.push((0..frames * count).map(|i| primaries[i % count * frames + i / count]));
        let latency = self.crossfade.engine().latency_frames();
        let inputs = self.heard.iter().map(|history| history.before(latency, frames));
        for tap in &mut self.taps {
            tap.push(frames, inputs.clone().chain(primaries.chunks(frames)));
        }
        self.unreported_seconds += frames as f64 / f64::from(self.format.rate_hz);
    }

    fn report(&mut self) {
        if self.unreported_seconds >= REPORT_SECONDS {
            let engine = self.crossfade.engine();
            let _ = self.reports.try_push(Report {
                findings: engine.findings(),
                latency_ms: engine.latency_ms(),
                load: self.busy_seconds / self.unreported_seconds,
            });
            self.reference_reports.push_iter((0..self.format.references).map(|index| ReferenceReport {
                index,
                findings: engine.reference_findings(index),
                is_shut_out: engine.is_shut_out(index),
            }));
            (self.unreported_seconds, self.busy_seconds) = (0.0, 0.0);
        }
    }
}
