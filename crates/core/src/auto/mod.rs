//! The canceller that needs no settings: a hum tracker and a steered path filter, side by side.
//!
//! The tracker takes steady hum out of the reference and of each primary; the path filter learns
//! the rest. All work is done at fixed sample counts, a little at the end of every tick.

mod blanker;
mod channel;
mod gain;
mod jump;
mod leak;
mod offset;
mod single_talk;
mod validation;

use unhum_dsp::{fir::BLOCK, history::History};

use self::{blanker::Blanker, channel::Channel, offset::Offset};
use crate::{
    canceller::{Canceller, Findings, StreamFormat, Tuning},
    hum::{Heard, Hum},
    path::{Framing, ReferenceSpectra},
};

/// How far the primaries run behind the reference, so that the filter needs no taps from the future.
const LATENCY_SECONDS: f64 = 0.00295;

pub struct Auto {
    format: StreamFormat,
    latency: usize,
    hop: usize,
    /// How far into the hop the next sample lies.
    position: usize,
    learning: bool,
    hum: Hum,
    source: Option<ReferenceSpectra>,
    signals: Signals,
    /// The frequency of the hum when taking it off last paid.
    mains_hz: Option<f64>,
    blanker: Blanker,
    offset: Offset,
}

struct Signals {
    reference: History,
    channels: Vec<Channel>,
}

impl Heard for Signals {
    fn reference(&self) -> &History {
        &self.reference
    }

    fn primary(&self, channel: usize) -> &History {
        &self.channels[channel].primary
    }

    fn filtered(&self, channel: usize) -> &History {
        &self.channels[channel].filtered
    }

    fn path(&self, channel: usize) -> impl Iterator<Item = (usize, &[f32])> {
        self.channels[channel].filter.iter().flat_map(|filter| filter.partitions())
    }

    fn is_filtering(&self, channel: usize) -> bool {
        self.channels[channel].path.validation.approves()
    }

    fn is_held(&self, channel: usize) -> bool {
        self.channels[channel].is_held()
    }

    fn is_out_of_step(&self) -> bool {
        self.channels.iter().flat_map(|channel| &channel.filter).any(|filter| filter.is_out_of_step())
    }

    fn hum_pays(&self) -> bool {
        self.channels.iter().any(|channel| channel.hum.validation.approves())
    }
}

impl Auto {
    pub fn new(format: StreamFormat, mains_hz: Option<f64>) -> Self {
        let latency =
            if format.has_reference() { (LATENCY_SECONDS * f64::from(format.rate_hz)) as usize } else { 0 };
        let framing = Framing::new(format.rate_hz);
        let hum = Hum::new(format, mains_hz, latency);
        let memory = latency + hum.memory().max(framing.frame());
        let source = format.has_reference().then(|| ReferenceSpectra::new(framing));
        let channel = || Channel::new(format.rate_hz, framing.hop, latency, memory, source.as_ref());
        let signals = Signals {
            reference: History::new(memory),
            channels: (0..format.primaries).map(|_| channel()).collect(),
        };
        Self {
            format,
            latency,
            hop: framing.hop,
            position: 0,
            learning: true,
            hum,
            source,
            signals,
            mains_hz: None,
            blanker: Blanker::default(),
            offset: Offset::default(),
        }
    }

    fn hear_reference(&mut self, samples: &[f32]) {
        let Some(source) = &mut self.source else { return };
        let mut copy = [0.0; BLOCK];
        let copy = &mut copy[..samples.len()];
        copy.copy_from_slice(samples);
        self.blanker.blank(copy);
        self.signals.reference.push(copy);
        let hum = &self.hum.in_reference()[self.position % BLOCK..];
        for ((rest, sample), hum) in source.room(self.position).iter_mut().zip(&*copy).zip(hum) {
            *rest = sample - self.offset.believed - hum;
        }
    }

    fn end_tick(&mut self) {
        self.signals.channels.iter_mut().for_each(|channel| channel.end_tick(self.position == self.hop / 2));
        self.hum.end_tick(&self.signals, self.learning);
        if self.signals.hum_pays() && self.hum.is_admitted() {
            self.mains_hz = self.hum.mains_hz().or(self.mains_hz);
        }
        let (tick, ticks) = (self.position / BLOCK, self.hop / BLOCK);
        self.position %= self.hop;
        let channels = &mut self.signals.channels;
        if tick == 1 {
            for (index, channel) in channels.iter_mut().enumerate() {
                channel.hum.validation.wary = self.hum.may_be_notes(index);
                channel.judge(self.hum.mains_hz().is_some());
            }
        }
        let Some(source) = &mut self.source else { return };
        self.blanker.end_tick();
        if tick == ticks {
            source.end_hop();
            self.offset.hear(self.signals.reference.latest(self.hop));
            let rewired = self.hum.take_rewired();
            channels
                .iter_mut()
                .for_each(|channel| channel.steer(source, &self.signals.reference, self.learning, rewired));
        } else if tick == 2 {
            source.analyse(self.signals.reference.latest(self.hop));
        }
        if (2..ticks).contains(&tick) {
            for filter in channels.iter_mut().flat_map(|channel| &mut channel.filter) {
                filter.work(source, tick - 1, ticks - 2);
            }
        }
    }
}

impl Canceller for Auto {
    fn process(&mut self, primaries: &mut [f32], reference: &[f32]) {
        let (mut done, frames) = (0, primaries.len() / self.format.primaries);
        while done < frames {
            let start = self.position % BLOCK;
            let count = (BLOCK - start).min(frames - done);
            self.hear_reference(reference.get(done..done + count).unwrap_or_default());
            let blocks = primaries.chunks_exact_mut(frames);
            for (index, (channel, block)) in self.signals.channels.iter_mut().zip(blocks).enumerate() {
                let hum = self.hum.in_primary(index);
                channel.clean(
                    &mut block[done..done + count],
                    start..start + count,
                    self.position - start,
                    hum,
                    self.source.as_ref(),
                );
            }
            done += count;
            self.position += count;
            if self.position.is_multiple_of(BLOCK) {
                self.end_tick();
            }
        }
    }

    fn review(&mut self, channel: usize, accident: bool) {
        if accident {
            self.signals.channels[channel].hold();
        }
    }

    fn latency_frames(&self) -> usize {
        self.latency
    }

    fn retune(&mut self, tuning: Tuning) {
        self.learning = !tuning.frozen;
    }

    fn reset(&mut self) {
        self.hum.reset();
        self.source.iter_mut().for_each(ReferenceSpectra::reset);
        self.signals.reference.clear();
        self.signals.channels.iter_mut().for_each(Channel::reset);
        (self.position, self.mains_hz, self.blanker, self.offset) = Default::default();
    }

    fn findings(&self) -> Findings {
        let mut filters = self.signals.channels.iter().flat_map(|channel| &channel.filter);
        let found = filters.find_map(|filter| filter.measurement.found());
        let milliseconds = |frames: f64| 1e3 * frames / f64::from(self.format.rate_hz);
        Findings {
            mains_hz: self.mains_hz,
            spared_hz: self.hum.spared_hz(),
            delay_ms: found.map(|found| milliseconds(found.lag - self.latency as f64)),
            drift_ppm: found.and_then(|found| found.drift).map(|drift| 1e6 * drift),
            path_ms: found.and_then(|found| found.length).map(milliseconds),
            ..Findings::default()
        }
    }

    fn weights(&self, channel: usize, _reference: usize) -> Vec<f32> {
        let mut weights = Vec::new();
        for (lag, taps) in self.signals.path(channel) {
            weights.resize(lag, 0.0);
            weights.extend_from_slice(taps);
        }
        weights
    }
}
