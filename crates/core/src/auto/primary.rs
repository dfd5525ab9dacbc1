//! One primary: what is taken off it, and whether that is allowed.

use std::ops::Range;

use unhum_dsp::{fir::BLOCK, history::History, lanes::Packed};

use super::{
    contributions::Contributions,
    copies::Copies,
    gain::{GainState, SharedGain},
    input::ReferenceInput,
    jump::DelayJump,
    prediction::Prediction,
    validation::{Validation, VoteSpectra},
};
use crate::path::{Benefit, Branch, Framing, PathFilter, ReferenceSpectra};

pub struct Primary {
    framing: Framing,
    latency: usize,
    /// The primary as it came, until the latency has passed.
    waiting: History,
    /// The primary over its settled gain, as everything that learns hears it.
    pub samples: History,
    /// The same, later by the latency, less the path's part alone.
    pub filtered: History,
    pub hum: Prediction,
    /// The sum of the references' contributions.
    pub path: Prediction,
    pub contributions: Contributions,
    filter: Option<PathFilter>,
    gain: SharedGain,
    jump: DelayJump,
    /// The frames until the last accident has left all that is learnt from.
    held_frames: usize,
    /// Whether the path has changed since the filter last learnt.
    path_changed: bool,
    spectrum: Vec<Packed>,
    vote_spectra: VoteSpectra,
}

impl Primary {
    pub fn new(rate_hz: u32, latency: usize, memory: usize, references: &[ReferenceSpectra]) -> Self {
        let framing = Framing::new(rate_hz);
        let vote_spectra = VoteSpectra::new(framing.hop);
        let silence = Prediction::new(memory, vote_spectra.groups(), rate_hz);
        Self {
            framing,
            latency,
            waiting: History::new(latency + BLOCK),
            samples: History::new(memory),
            filtered: History::new(memory),
            contributions: Contributions::new(references.len(), &silence, framing.frame(), latency),
            hum: silence.clone(),
            path: silence,
            filter: PathFilter::new(references, rate_hz, latency),
            gain: SharedGain::new(rate_hz, framing.hop),
            jump: DelayJump::new(framing.frame()),
            held_frames: 0,
            path_changed: false,
            spectrum: vec![Packed::ZERO; vote_spectra.groups()],
            vote_spectra,
        }
    }

    /// One for each reference.
    pub fn branches(&self) -> &[Branch] {
        self.filter.as_ref().map_or(&[], |filter| &filter.branches)
    }

    /// Cleans the samples at `within` the tick that starts `offset` into the hop.
    pub fn clean(
        &mut self,
        samples: &mut [f32],
        within: Range<usize>,
        offset: usize,
        hum: &[f32; BLOCK],
        references: &[ReferenceSpectra],
    ) {
        let (count, scale) = (samples.len(), self.gain.settled().recip());
        let (mut noise, mut scaled) = ([0.0; BLOCK], [0.0; BLOCK]);
        let (noise, scaled) = (&mut noise[..count], &mut scaled[..count]);
        scaled.iter_mut().zip(&*samples).for_each(|(scaled, sample)| *scaled = sample * scale);
        self.samples.push(scaled);
        self.waiting.push(samples);
        samples.copy_from_slice(self.waiting.before(self.latency, count));
        if let Some(filter) = &self.filter {
            let sum = &mut [0.0; BLOCK][..count];
            for (index, (branch, reference)) in filter.branches.iter().zip(references).enumerate() {
                self.contributions.add(index, &branch.predict(offset, reference)[within.clone()], sum);
            }
            self.path.samples.push(sum);
            self.path.add_to(0, noise);
        }
        for ((filtered, sample), noise) in scaled.iter_mut().zip(&*samples).zip(&*noise) {
            *filtered = sample * scale - noise;
        }
        self.filtered.push(scaled);
        self.hum.samples.push(&hum[within.clone()]);
        self.hum.add_to(self.latency, noise);
        self.gain.subtract(samples, noise, within.start);
    }

    /// The output's spectrum is followed once a hop, in a tick that has little else to do.
    pub fn end_tick(&mut self, follows_spectrum: bool) {
        self.held_frames = self.held_frames.saturating_sub(BLOCK);
        let (has_hum, has_path) = (!self.hum.is_shut(), !self.path.is_shut());
        if (has_hum || has_path) && follows_spectrum {
            self.gain.follow_spectrum();
        }
        if has_path && follows_spectrum {
            self.contributions.count_subtracted(self.framing.hop, self.gain.settled());
        }
        match self.gain.end_tick(has_hum, has_path) {
            GainState::AtRest => {}
            GainState::Changing => self.hold(),
            GainState::Unexplained => {
                (self.held_frames, self.path_changed) = (0, self.path.is_approved());
                self.hum.restart(false);
                self.path.restart(false);
            }
        }
    }

    /// Neither learns nor validates until what is heard now has passed.
    pub fn hold(&mut self) {
        self.held_frames = self.samples.span();
    }

    pub fn is_held(&self) -> bool {
        self.held_frames > 0
    }

    /// Call just before `begin_hop`.
    pub fn select_references(&mut self, copies: &Copies, learning: bool) {
        if let Some(filter) = self.filter.as_mut().filter(|_| learning && self.held_frames == 0) {
            self.contributions.select(&mut filter.branches, copies);
        }
    }

    /// Call once the references have ended the hop. If hum has just been taken out of them, they are `rewired`:
    /// what the filter has learnt from the hum need not be true of the noise around it.
    pub fn begin_hop(
        &mut self,
        inputs: &[ReferenceInput],
        references: &[ReferenceSpectra],
        learning: bool,
        rewired: bool,
    ) {
        let frame = self.framing.frame();
        let is_reversed =
            std::mem::take(&mut self.path_changed) || self.path.validation.benefit == Benefit::Reversed;
        let is_held = self.is_held();
        self.contributions.watch_for_leaks(
            &self.samples,
            (inputs, references),
            [&self.path, &self.hum],
            is_held,
        );
        if learning {
            self.follow_jump(is_reversed);
        }
        let learning = learning && !self.is_held();
        let Some(filter) = &mut self.filter else { return };
        let benefit = if rewired || is_reversed { Benefit::Reversed } else { self.path.validation.benefit };
        self.contributions.instruct(&mut filter.branches, benefit);
        let learning = learning && filter.branches.iter().any(|branch| !branch.is_paused);
        let hum = self.hum.samples.before(self.latency, if self.hum.is_approved() { frame } else { 0 });
        filter.begin_hop(references, learning.then(|| (self.samples.before(self.latency, frame), hum)));
    }

    /// Does the filter's tasks that are due by the end of `part` of so many `parts` of the hop.
    pub fn work(&mut self, references: &[ReferenceSpectra], part: usize, parts: usize) {
        self.filter.iter_mut().for_each(|filter| filter.work(references, part, parts));
    }

    /// Shifts the paths if the delay has jumped, and plays them again as soon as the shifted taps are in place.
    fn follow_jump(&mut self, is_reversed: bool) {
        if self.jump.begin_hop() {
            self.path.presume(true);
            self.gain.rest();
        }
        let troubled = is_reversed || (self.is_held() && self.path.is_approved());
        let frame = self.framing.frame();
        let (primary, prediction) =
            (self.samples.before(self.latency, frame), self.path.samples.latest(frame));
        if let Some((samples, filter)) =
            self.jump.find(troubled, primary, prediction).zip(self.filter.as_mut())
        {
            filter.shift(samples);
            self.hold();
        }
    }

    /// Validates the predictions of the last two hops.
    pub fn validate(&mut self, humming: bool) {
        if !self.contributions.exclude_barred() {
            self.path.presume(false);
        }
        let hum_is_leak = self.contributions.leak_holds_hum();
        if hum_is_leak {
            self.hum.presume(false);
        }
        if self.is_held() {
            return;
        }
        let Self { vote_spectra, hum, path, spectrum, .. } = self;
        vote_spectra.transform(&self.samples, self.latency, spectrum);
        if humming {
            vote_spectra.transform(&hum.samples, self.latency, &mut hum.spectrum);
        } else {
            // Hum that is found will take over from the path filter, so it starts with that one's credit.
            hum.validation = Validation::new(path.is_approved());
        }
        let approved_hum = hum.if_approved().filter(|_| humming);
        let branches = self.filter.as_ref().map_or(&[][..], |filter| &filter.branches);
        if self.contributions.validate(branches, vote_spectra, spectrum, approved_hum, path.is_approved()) {
            vote_spectra.transform(&path.samples, 0, &mut path.spectrum);
            path.validation.hear(spectrum, &path.spectrum, approved_hum);
        } else {
            path.validation = Validation::new(false);
        }
        if humming && !hum_is_leak {
            hum.validation.hear(spectrum, &hum.spectrum, path.if_approved());
        }
        hum.follow_validation();
        path.follow_validation();
    }

    pub fn reset(&mut self) {
        [&mut self.waiting, &mut self.samples, &mut self.filtered].into_iter().for_each(History::clear);
        self.gain.reset();
        self.jump.reset();
        self.contributions.reset();
        (self.held_frames, self.path_changed) = (0, false);
        self.hum.reset(false);
        self.path.reset(false);
        self.filter.iter_mut().for_each(PathFilter::reset);
    }
}
