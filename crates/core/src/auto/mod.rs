//! The canceller that needs no settings: a hum tracker and a path filter, side by side. See `docs/auto.md`.
//!
//! The tracker takes steady hum out of each reference and each primary; the path filter learns
//! the rest. All work is done at fixed sample counts, a little at the end of every tick of 32 frames.

mod blanker;
mod contributions;
mod copies;
mod gain;
mod input;
mod jump;
mod leak;
mod offset;
mod prediction;
mod primary;
mod selection;
mod single_talk;
mod validation;

use unhum_dsp::{fir::BLOCK, history::History};

use self::{copies::Copies, input::ReferenceInput, primary::Primary};
use crate::{
    canceller::{Canceller, Findings, ReferenceFindings, StreamFormat, Tuning},
    hum::{Heard, Hum},
    path::{Framing, ReferenceSpectra},
};

/// How far the primaries run behind the references, so that the filter needs no taps from the future.
const LATENCY_SECONDS: f64 = 0.00295;

/// The work of a hop, besides the hum's, is spread over its ticks.
enum Stage {
    Validate,
    /// This part of so many of the path filter's tasks. The first needs the references' spectra.
    Learn {
        part: usize,
        parts: usize,
    },
    EndHop,
}

impl Stage {
    /// For the tick that ends `position` into a hop.
    fn at(position: usize, hop: usize) -> Self {
        match position {
            BLOCK => Self::Validate,
            _ if position == hop => Self::EndHop,
            _ => Self::Learn { part: position / BLOCK - 1, parts: hop / BLOCK - 2 },
        }
    }
}

pub struct Auto {
    format: StreamFormat,
    latency: usize,
    hop: usize,
    /// How far into the hop the next sample lies.
    position: usize,
    frames: u64,
    learning: bool,
    hum: Hum,
    spectra: Vec<ReferenceSpectra>,
    copies: Copies,
    signals: Signals,
    /// The frequency of the hum when taking it off last helped.
    mains_hz: Option<f64>,
}

struct Signals {
    references: Vec<ReferenceInput>,
    primaries: Vec<Primary>,
}

impl Heard for Signals {
    fn reference(&self, reference: usize) -> &History {
        &self.references[reference].samples
    }

    fn primary(&self, channel: usize) -> &History {
        &self.primaries[channel].samples
    }

    fn filtered(&self, channel: usize) -> &History {
        &self.primaries[channel].filtered
    }

    fn path(&self, channel: usize, reference: usize) -> impl Iterator<Item = (usize, &[f32])> {
        self.primaries[channel].branches().get(reference).into_iter().flat_map(|branch| branch.partitions())
    }

    fn is_filtering(&self, channel: usize, reference: usize) -> bool {
        let primary = &self.primaries[channel];
        primary.path.is_approved() && primary.contributions.is_played(reference)
    }

    fn is_held(&self, channel: usize) -> bool {
        self.primaries[channel].is_held()
    }

    fn is_out_of_step(&self, reference: usize) -> bool {
        self.primaries.iter().any(|primary| primary.branches()[reference].is_out_of_step())
    }

    fn hum_helps(&self) -> bool {
        self.primaries.iter().any(|primary| primary.hum.is_approved())
    }
}

impl Auto {
    pub fn new(format: StreamFormat, mains_hz: Option<f64>) -> Self {
        let latency =
            if format.has_reference() { (LATENCY_SECONDS * f64::from(format.rate_hz)) as usize } else { 0 };
        let framing = Framing::new(format.rate_hz);
        let hum = Hum::new(format, mains_hz, latency);
        let memory = latency + hum.memory().max(framing.frame());
        let spectra: Vec<_> = (0..format.references).map(|_| ReferenceSpectra::new(framing)).collect();
        let signals = Signals {
            references: (0..format.references).map(|_| ReferenceInput::new(memory)).collect(),
            primaries: (0..format.primaries)
                .map(|_| Primary::new(format.rate_hz, latency, memory, &spectra))
                .collect(),
        };
        let hop = framing.hop;
        Self {
            format,
            latency,
            hop,
            position: 0,
            frames: 0,
            learning: true,
            hum,
            spectra,
            copies: Copies::new(format.references),
            signals,
            mains_hz: None,
        }
    }

    fn end_tick(&mut self) {
        let is_halfway = self.position == self.hop / 2;
        self.signals.primaries.iter_mut().for_each(|primary| primary.end_tick(is_halfway));
        self.signals.references.iter_mut().for_each(ReferenceInput::end_tick);
        self.hum.end_tick(&self.signals, self.learning);
        if self.signals.hum_helps() && self.hum.is_admitted() {
            self.mains_hz = self.hum.mains_hz().or(self.mains_hz);
        }
        let (Signals { references, primaries }, spectra) = (&mut self.signals, &mut self.spectra);
        match Stage::at(self.position, self.hop) {
            Stage::Validate => {
                for (index, primary) in primaries.iter_mut().enumerate() {
                    primary.hum.validation.wary = self.hum.may_be_notes(index);
                    primary.validate(self.hum.mains_hz().is_some());
                }
            }
            Stage::Learn { part, parts } => {
                if part == 1 {
                    spectra.iter_mut().for_each(ReferenceSpectra::analyse);
                    self.copies.compare(spectra);
                }
                primaries.iter_mut().for_each(|primary| primary.work(spectra, part, parts));
            }
            Stage::EndHop if self.format.has_reference() => {
                spectra.iter_mut().for_each(ReferenceSpectra::end_hop);
                references.iter_mut().for_each(|input| input.end_hop(self.hop));
                let rewired = self.hum.take_rewired();
                for primary in primaries {
                    primary.select_references(&self.copies, self.learning);
                    primary.begin_hop(references, spectra, self.learning, rewired);
                }
            }
            Stage::EndHop => {}
        }
        self.position %= self.hop;
    }
}

impl Canceller for Auto {
    fn process(&mut self, primaries: &mut [f32], references: &[f32]) {
        let (mut done, frames) = (0, primaries.len() / self.format.primaries);
        while done < frames {
            let start = self.position % BLOCK;
            let count = (BLOCK - start).min(frames - done);
            let inputs = self.signals.references.iter_mut().zip(&mut self.spectra);
            for (index, ((input, spectra), block)) in inputs.zip(references.chunks_exact(frames)).enumerate()
            {
                let hum = &self.hum.in_reference(index)[start..];
                input.hear(&block[done..done + count], hum, spectra.room(self.position));
            }
            let blocks = primaries.chunks_exact_mut(frames);
            for (index, (primary, block)) in self.signals.primaries.iter_mut().zip(blocks).enumerate() {
                let (block, hum) = (&mut block[done..done + count], self.hum.in_primary(index));
                primary.clean(block, start..start + count, self.position - start, hum, &self.spectra);
            }
            done += count;
            self.position += count;
            if self.position.is_multiple_of(BLOCK) {
                self.end_tick();
            }
        }
        self.frames += frames as u64;
    }

    fn review(&mut self, channel: usize, accident: bool) {
        if accident {
            self.signals.primaries[channel].hold();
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
        self.copies.reset();
        self.spectra.iter_mut().for_each(ReferenceSpectra::reset);
        self.signals.references.iter_mut().for_each(ReferenceInput::reset);
        self.signals.primaries.iter_mut().for_each(Primary::reset);
        (self.position, self.frames, self.mains_hz) = Default::default();
    }

    fn findings(&self) -> Findings {
        let all = (0..self.format.references).map(|reference| self.reference_findings(reference));
        let known = all.filter(|found| found.delay_ms.is_some());
        let chief =
            known.max_by(|a, b| a.subtracted_power.total_cmp(&b.subtracted_power)).unwrap_or_default();
        Findings {
            mains_hz: self.mains_hz,
            spared_hz: self.hum.spared_hz(),
            delay_ms: chief.delay_ms,
            drift_ppm: chief.drift_ppm,
            path_ms: chief.path_ms,
            ..Findings::default()
        }
    }

    fn reference_findings(&self, reference: usize) -> ReferenceFindings {
        let primaries = &self.signals.primaries;
        let facts = primaries.iter().find_map(|primary| primary.branches()[reference].facts());
        let energy: f64 =
            primaries.iter().map(|primary| primary.contributions.subtracted_energy(reference)).sum();
        let milliseconds = |frames: f64| 1e3 * frames / f64::from(self.format.rate_hz);
        ReferenceFindings {
            delay_ms: facts.map(|facts| milliseconds(facts.lag - self.latency as f64)),
            drift_ppm: facts.and_then(|facts| facts.drift).map(|drift| 1e6 * drift),
            path_ms: facts.and_then(|facts| facts.length).map(milliseconds),
            subtracted_power: energy / (self.frames.max(1) * primaries.len() as u64) as f64,
        }
    }

    fn weights(&self, channel: usize, reference: usize) -> Vec<f32> {
        let mut weights = Vec::new();
        for (lag, taps) in self.signals.path(channel, reference) {
            weights.resize(lag, 0.0);
            weights.extend_from_slice(taps);
        }
        weights
    }
}
