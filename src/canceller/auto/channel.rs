//! One primary: what is taken off it, and whether that is allowed.

use std::ops::Range;

use super::referee::Referee;
use crate::{
    canceller::steered::{Source, Steered, Verdict},
    dsp::{fft::hann, fir::BLOCK, history::History, lanes::Packed, packed_fft::PackedFft, ramp::Ramp},
};

/// Short, as anti-noise must stop soon after the noise does, but long enough not to click.
const FADE_SECONDS: f64 = 0.015;

/// A prediction of some of the noise, which is subtracted only while its referee approves.
#[derive(Clone)]
pub struct Part {
    predicted: History,
    spectrum: Vec<Packed>,
    pub referee: Referee,
    gate: Ramp,
}

impl Part {
    fn new(memory: usize, groups: usize, rate_hz: u32) -> Self {
        Self {
            predicted: History::new(memory),
            spectrum: vec![Packed::ZERO; groups],
            referee: Referee::new(false),
            gate: Ramp::new(FADE_SECONDS, rate_hz),
        }
    }

    /// Takes the part of the prediction that ended `age` samples ago off `samples`.
    fn subtract(&mut self, age: usize, samples: &mut [f32]) {
        let predicted = self.predicted.before(age, samples.len());
        if self.gate.rests_at_one() {
            samples.iter_mut().zip(predicted).for_each(|(sample, noise)| *sample -= noise);
        } else if !self.gate.rests_at_zero() {
            samples
                .iter_mut()
                .zip(predicted)
                .for_each(|(sample, noise)| *sample -= self.gate.advance(1) * noise);
        }
    }

    fn if_approved(&self) -> Option<&[Packed]> {
        self.referee.approves().then_some(&self.spectrum)
    }

    fn reset(&mut self) {
        self.predicted.clear();
        self.referee = Referee::new(false);
        self.gate.jump(false);
    }
}

pub struct Channel {
    latency: usize,
    pub primary: History,
    /// The primary, later by the latency, less the path's part alone.
    pub filtered: History,
    pub hum: Part,
    pub path: Part,
    pub steered: Option<Steered>,
    spectrum: Vec<Packed>,
    window: Vec<f32>,
    fft: PackedFft,
}

impl Channel {
    pub fn new(rate_hz: u32, hop: usize, latency: usize, memory: usize, source: Option<&Source>) -> Self {
        let fft = PackedFft::new(2 * hop);
        let part = Part::new(memory, fft.groups(), rate_hz);
        Self {
            latency,
            primary: History::new(memory),
            filtered: History::new(memory),
            hum: part.clone(),
            path: part,
            steered: source.map(Steered::new),
            spectrum: vec![Packed::ZERO; fft.groups()],
            window: hann(2 * hop),
            fft,
        }
    }

    /// Cleans the samples at `within` the tick that starts `offset` into the hop.
    pub fn clean(
        &mut self,
        samples: &mut [f32],
        within: Range<usize>,
        offset: usize,
        hum: &[f32; BLOCK],
        source: Option<&Source>,
    ) {
        self.primary.push(samples);
        samples.copy_from_slice(self.primary.before(self.latency, samples.len()));
        if let Some((steered, source)) = self.steered.as_ref().zip(source) {
            self.path.predicted.push(&steered.predict(offset, source)[within.clone()]);
            self.path.subtract(0, samples);
        }
        self.filtered.push(samples);
        self.hum.predicted.push(&hum[within]);
        self.hum.subtract(self.latency, samples);
    }

    /// Call once the source has ended the hop. If hum has just been taken out of it, it is `rewired`:
    /// what the filter has learnt from the hum need not be true of the noise around it.
    pub fn steer(&mut self, source: &Source, learning: bool, rewired: bool) {
        if let Some(steered) = &mut self.steered {
            let frame = source.grid.frame();
            let hum =
                self.hum.predicted.before(self.latency, if self.hum.referee.approves() { frame } else { 0 });
            let lesson = learning.then(|| (self.primary.before(self.latency, frame), hum));
            steered.begin_hop(
                source,
                lesson,
                if rewired { Verdict::Upset } else { self.path.referee.verdict },
            );
        }
    }

    /// Lets the referees hear the last two hops.
    pub fn judge(&mut self, humming: bool) {
        let length = self.window.len();
        self.fft.forward_windowed(
            self.primary.before(self.latency, length),
            &self.window,
            &mut self.spectrum,
        );
        if humming {
            self.fft.forward_windowed(
                self.hum.predicted.before(self.latency, length),
                &self.window,
                &mut self.hum.spectrum,
            );
        } else {
            // Hum that is found will take over from the path filter, so it starts with that one's credit.
            self.hum.referee = Referee::new(self.path.referee.approves());
        }
        if self.steered.as_ref().is_some_and(|steered| !steered.is_asleep()) {
            self.fft.forward_windowed(
                self.path.predicted.latest(length),
                &self.window,
                &mut self.path.spectrum,
            );
            self.path.referee.hear(
                &self.spectrum,
                &self.path.spectrum,
                self.hum.if_approved().filter(|_| humming),
            );
        } else {
            self.path.referee = Referee::new(false);
        }
        if humming {
            self.hum.referee.hear(&self.spectrum, &self.hum.spectrum, self.path.if_approved());
        }
        for part in [&mut self.hum, &mut self.path] {
            part.gate.aim(part.referee.approves());
        }
    }

    pub fn reset(&mut self) {
        self.primary.clear();
        self.filtered.clear();
        self.hum.reset();
        self.path.reset();
        self.steered.iter_mut().for_each(Steered::reset);
    }
}
