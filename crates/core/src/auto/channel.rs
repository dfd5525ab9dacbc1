//! One primary: what is taken off it, and whether that is allowed.

use std::ops::Range;

use unhum_dsp::{fft::hann, fir::BLOCK, history::History, lanes::Packed, packed_fft::PackedFft, ramp::Ramp};

use super::{
    gain::{GainState, SharedGain},
    jump::DelayJump,
    leak::LeakDetector,
    validation::Validation,
};
use crate::path::{Benefit, OVERLAP, PathFilter, ReferenceSpectra};

/// Short, as anti-noise must stop soon after the noise does, but long enough not to click.
const FADE_SECONDS: f64 = 0.015;

/// A prediction of some of the noise, which is subtracted only while its validation approves.
#[derive(Clone)]
pub struct Part {
    predicted: History,
    spectrum: Vec<Packed>,
    pub validation: Validation,
    gate: Ramp,
}

impl Part {
    fn new(memory: usize, groups: usize, rate_hz: u32) -> Self {
        Self {
            predicted: History::new(memory),
            spectrum: vec![Packed::ZERO; groups],
            validation: Validation::new(false),
            gate: Ramp::new(FADE_SECONDS, rate_hz),
        }
    }

    /// Adds to `noise` what is let through of the prediction that ended `age` samples ago.
    fn add_to(&mut self, age: usize, noise: &mut [f32]) {
        let predicted = self.predicted.before(age, noise.len());
        let pairs = noise.iter_mut().zip(predicted);
        if self.gate.rests_at_one() {
            pairs.for_each(|(noise, predicted)| *noise += predicted);
        } else if !self.gate.rests_at_zero() {
            pairs.for_each(|(noise, predicted)| *noise += self.gate.advance(1) * predicted);
        }
    }

    /// Stops subtracting at once, until approval is won afresh.
    fn dismiss(&mut self) {
        self.validation = Validation::new(false);
        self.gate.jump(false);
    }

    fn if_approved(&self) -> Option<&[Packed]> {
        self.validation.approves().then_some(&self.spectrum)
    }

    fn reset(&mut self) {
        self.predicted.clear();
        self.dismiss();
    }
}

pub struct Channel {
    latency: usize,
    /// The primary as it came, until the latency has passed.
    waiting: History,
    /// The primary over its settled gain, as everything that learns hears it.
    pub primary: History,
    /// The same, later by the latency, less the path's part alone.
    pub filtered: History,
    pub hum: Part,
    pub path: Part,
    pub filter: Option<PathFilter>,
    pub gain: SharedGain,
    jump: DelayJump,
    leak: LeakDetector,
    /// The frames until the last accident has left all that is learnt from.
    held_frames: usize,
    /// Whether the path has changed since the filter last learnt.
    path_changed: bool,
    spectrum: Vec<Packed>,
    window: Vec<f32>,
    fft: PackedFft,
}

impl Channel {
    pub fn new(
        rate_hz: u32,
        hop: usize,
        latency: usize,
        memory: usize,
        source: Option<&ReferenceSpectra>,
    ) -> Self {
        let fft = PackedFft::new(2 * hop);
        let part = Part::new(memory, fft.groups(), rate_hz);
        Self {
            latency,
            waiting: History::new(latency + BLOCK),
            primary: History::new(memory),
            filtered: History::new(memory),
            hum: part.clone(),
            path: part,
            filter: source.map(PathFilter::new),
            gain: SharedGain::new(rate_hz, hop),
            jump: DelayJump::new(OVERLAP * hop),
            leak: LeakDetector::new(OVERLAP * hop),
            held_frames: 0,
            path_changed: false,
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
        source: Option<&ReferenceSpectra>,
    ) {
        let (count, scale) = (samples.len(), self.gain.settled().recip());
        let (mut noise, mut scaled) = ([0.0; BLOCK], [0.0; BLOCK]);
        let (noise, scaled) = (&mut noise[..count], &mut scaled[..count]);
        scaled.iter_mut().zip(&*samples).for_each(|(scaled, sample)| *scaled = sample * scale);
        self.primary.push(scaled);
        self.waiting.push(samples);
        samples.copy_from_slice(self.waiting.before(self.latency, count));
        if let Some((filter, source)) = self.filter.as_ref().zip(source) {
            self.path.predicted.push(&filter.predict(offset, source)[within.clone()]);
            self.path.add_to(0, noise);
        }
        for ((filtered, sample), noise) in scaled.iter_mut().zip(&*samples).zip(&*noise) {
            *filtered = sample * scale - noise;
        }
        self.filtered.push(scaled);
        self.hum.predicted.push(&hum[within.clone()]);
        self.hum.add_to(self.latency, noise);
        self.gain.subtract(samples, noise, within.start);
    }

    /// The output's spectrum is followed once a hop, in a tick that has little else to do.
    pub fn end_tick(&mut self, follows_spectrum: bool) {
        self.held_frames = self.held_frames.saturating_sub(BLOCK);
        let predicting = !(self.hum.gate.rests_at_zero() && self.path.gate.rests_at_zero());
        if predicting && follows_spectrum {
            self.gain.follow_spectrum();
        }
        match self.gain.end_tick(predicting) {
            GainState::AtRest => {}
            GainState::Changing => self.hold(),
            GainState::Unexplained => {
                (self.held_frames, self.path_changed) = (0, self.path.validation.approves());
                self.hum.dismiss();
                self.path.dismiss();
            }
        }
    }

    /// Neither learns nor judges until what is heard now has passed.
    pub fn hold(&mut self) {
        self.held_frames = self.primary.span();
    }

    pub fn is_held(&self) -> bool {
        self.held_frames > 0
    }

    /// Call once the source has ended the hop. If hum has just been taken out of it, it is `rewired`:
    /// what the filter has learnt from the hum need not be true of the noise around it.
    pub fn steer(&mut self, source: &ReferenceSpectra, reference: &History, learning: bool, rewired: bool) {
        let frame = source.framing.frame();
        let is_reversed =
            std::mem::take(&mut self.path_changed) || self.path.validation.benefit == Benefit::Reversed;
        self.leak.hear(
            self.primary.latest(frame),
            [reference.latest(frame), source.frame()],
            self.hum.predicted.latest(frame),
            self.is_held(),
        );
        if learning {
            self.follow_jump(frame, is_reversed);
        }
        let learning = learning && !self.is_held() && !self.leak.is_found();
        if let Some(filter) = &mut self.filter {
            let hum = self
                .hum
                .predicted
                .before(self.latency, if self.hum.validation.approves() { frame } else { 0 });
            let lesson = learning.then(|| (self.primary.before(self.latency, frame), hum));
            filter.measurement.may_hear_leak = self.leak.is_suspected();
            filter.begin_hop(
                source,
                lesson,
                if rewired || is_reversed { Benefit::Reversed } else { self.path.validation.benefit },
            );
        }
    }

    /// Shifts the path if the delay has jumped, and plays it again as soon as the shifted taps are in place.
    fn follow_jump(&mut self, frame: usize, is_reversed: bool) {
        if self.jump.begin_hop() {
            self.path.validation = Validation::new(true);
            self.path.gate.aim(true);
            self.gain.rest();
        }
        let troubled = is_reversed || (self.is_held() && self.path.validation.approves());
        let (primary, prediction) =
            (self.primary.before(self.latency, frame), self.path.predicted.latest(frame));
        if let Some((samples, filter)) =
            self.jump.find(troubled, primary, prediction).zip(self.filter.as_mut())
        {
            filter.shift(samples);
            self.hold();
        }
    }

    /// Lets the validations hear the last two hops.
    pub fn judge(&mut self, humming: bool) {
        if self.leak.forbids_subtracting() {
            self.path.validation = Validation::new(false);
            self.path.gate.aim(false);
        }
        if self.leak.holds_hum() {
            self.hum.validation = Validation::new(false);
            self.hum.gate.aim(false);
        }
        if self.is_held() {
            return;
        }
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
            self.hum.validation = Validation::new(self.path.validation.approves());
        }
        if self.filter.as_ref().is_some_and(|filter| !filter.is_asleep()) && !self.leak.forbids_subtracting()
        {
            self.fft.forward_windowed(
                self.path.predicted.latest(length),
                &self.window,
                &mut self.path.spectrum,
            );
            self.path.validation.hear(
                &self.spectrum,
                &self.path.spectrum,
                self.hum.if_approved().filter(|_| humming),
            );
        } else {
            self.path.validation = Validation::new(false);
        }
        if humming && !self.leak.holds_hum() {
            self.hum.validation.hear(&self.spectrum, &self.hum.spectrum, self.path.if_approved());
        }
        for part in [&mut self.hum, &mut self.path] {
            part.gate.aim(part.validation.approves());
        }
    }

    pub fn reset(&mut self) {
        self.waiting.clear();
        self.primary.clear();
        self.gain.reset();
        self.jump.reset();
        self.leak.reset();
        (self.held_frames, self.path_changed) = (0, false);
        self.filtered.clear();
        self.hum.reset();
        self.path.reset();
        self.filter.iter_mut().for_each(PathFilter::reset);
    }
}
