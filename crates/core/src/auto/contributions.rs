//! Which references have a part in the prediction of one primary's noise.
//!
//! A reference's part is played unless that reference hears only the wanted signal, or has been suspended, or the other
//! parts do better without it. Their sum is then validated as a whole.

use unhum_dsp::{history::History, lanes::Packed, level::energy};

use super::{
    copies::Copies, input::ReferenceInput, leak::LeakDetector, prediction::Prediction, selection::Selection,
    validation::VoteSpectra,
};
use crate::path::{Benefit, Branch, ReferenceSpectra};

struct Contribution {
    prediction: Prediction,
    leak: LeakDetector,
    selection: Selection,
    /// Whether its branch is awake and may be subtracted.
    is_eligible: bool,
    subtracted_energy: f64,
}

impl Contribution {
    fn is_barred(&self) -> bool {
        self.selection.is_silenced() || self.leak.forbids_subtracting()
    }
}

pub struct Contributions {
    latency: usize,
    parts: Vec<Contribution>,
    /// A frame of the primary, and the spectrum of all that is predicted, each without one part.
    frame: Vec<f32>,
    others: Vec<Packed>,
}

impl Contributions {
    pub fn new(references: usize, silence: &Prediction, frame: usize, latency: usize) -> Self {
        let part = |_| Contribution {
            prediction: silence.clone(),
            leak: LeakDetector::new(frame),
            selection: Selection::default(),
            is_eligible: false,
            subtracted_energy: 0.0,
        };
        let parts = (0..references).map(part).collect();
        let mut new = Self { latency, parts, frame: vec![0.0; frame], others: silence.spectrum.clone() };
        new.reset();
        new
    }

    /// Adds to `sum` what is let through of a reference's newest predicted samples.
    pub fn add(&mut self, reference: usize, predicted: &[f32], sum: &mut [f32]) {
        let prediction = &mut self.parts[reference].prediction;
        prediction.samples.push(predicted);
        prediction.add_to(0, sum);
    }

    /// Suspends the references that carry the wanted signal or copy another, and brings back those that are missed.
    pub fn select(&mut self, branches: &mut [Branch], copies: &Copies) {
        for reference in (0..self.parts.len()).rev() {
            let in_use = self.parts.iter().zip(&*branches).enumerate();
            let others = in_use.filter(|&(other, (part, _))| {
                other != reference && !part.selection.is_suspended() && !part.leak.forbids_subtracting()
            });
            let others = others.map(|(_, (_, branch))| branch.precedence.arrivals.noise).reduce(f32::max);
            let (part, branch) = (&mut self.parts[reference], &branches[reference]);
            if part.is_eligible && branch.is_asleep() {
                part.selection.rest();
            }
            let was_suspended =
                part.selection.review(branch.precedence.arrivals, copies.is_copy(reference), others);
            if was_suspended {
                branches.iter_mut().for_each(|branch| branch.precedence.forget_gaps());
            }
        }
    }

    /// Looks for the wanted signal in each reference. The noise that the others explain would hide it, so while the
    /// `sum` is subtracted, their parts are taken off the primary first.
    pub fn watch_for_leaks(
        &mut self,
        primary: &History,
        references: (&[ReferenceInput], &[ReferenceSpectra]),
        [sum, hum]: [&Prediction; 2],
        in_accident: bool,
    ) {
        let (length, has_others) = (self.frame.len(), self.parts.len() > 1 && sum.is_approved());
        for ((part, input), spectra) in self.parts.iter_mut().zip(references.0).zip(references.1) {
            let mut heard = primary.latest(length);
            if has_others {
                // The newest samples have no prediction yet.
                let [all, own] =
                    [sum, &part.prediction].map(|some| some.samples.latest(length - self.latency));
                let own_share = f32::from(!part.prediction.is_shut());
                self.frame.copy_from_slice(heard);
                for ((sample, all), own) in self.frame.iter_mut().zip(all).zip(own) {
                    *sample -= all - own_share * own;
                }
                heard = &self.frame;
            }
            let reference = [input.samples.latest(length), spectra.frame()];
            part.leak.hear(heard, reference, hum.samples.latest(length), in_accident);
        }
    }

    /// Tells each branch how it is doing, given how their sum is.
    pub fn instruct(&self, branches: &mut [Branch], sum: Benefit) {
        let is_shared = self.eligible() > 1;
        let is_any_eligible = self.eligible() > 0;
        for (branch, part) in branches.iter_mut().zip(&self.parts) {
            (branch.is_paused, branch.may_hear_leak) =
                (part.selection.is_suspended() || part.leak.is_found(), part.leak.is_suspected());
            branch.benefit = match part.is_eligible {
                false if is_any_eligible && sum != Benefit::Reversed => Benefit::Absent,
                true if is_shared && sum.is_heard() => part.prediction.validation.benefit,
                _ => sum,
            };
        }
    }

    /// Shuts out the references that leak or are suspended. Returns whether any is left; if not, the sum must be shut.
    pub fn exclude_barred(&mut self) -> bool {
        let is_any_left = self.parts.iter().any(|part| !part.is_barred());
        for part in self.parts.iter_mut().filter(|part| is_any_left && part.is_barred()) {
            part.prediction.presume(false);
        }
        is_any_left
    }

    /// Whether what is predicted as hum is a note of the wanted signal's leak.
    pub fn leak_holds_hum(&self) -> bool {
        self.parts.iter().any(|part| part.leak.holds_hum())
    }

    /// Validates each part with all the others, and any `hum`, taken off the primary. Returns whether there is any.
    pub fn validate(
        &mut self,
        branches: &[Branch],
        vote_spectra: &mut VoteSpectra,
        primary: &[Packed],
        hum: Option<&[Packed]>,
        sum_is_played: bool,
    ) -> bool {
        for (part, branch) in self.parts.iter_mut().zip(branches) {
            let is_eligible = !branch.is_asleep() && !part.is_barred();
            // Parts that start together may help only together. One that joins them must prove itself.
            if is_eligible && !part.is_eligible {
                part.prediction.presume(!sum_is_played);
            }
            part.is_eligible = is_eligible;
        }
        let count = self.eligible();
        if count < 2 {
            eligible(&mut self.parts).for_each(|only| only.presume(true));
            return count > 0;
        }
        match hum {
            Some(hum) => self.others.copy_from_slice(hum),
            None => self.others.fill(Packed::ZERO),
        }
        for part in eligible(&mut self.parts) {
            vote_spectra.transform(&part.samples, 0, &mut part.spectrum);
            add_scaled(&mut self.others, &part.spectrum, 1.0);
        }
        for part in eligible(&mut self.parts) {
            add_scaled(&mut self.others, &part.spectrum, -1.0);
            part.validation.hear(primary, &part.spectrum, Some(&self.others));
            part.follow_validation();
            add_scaled(&mut self.others, &part.spectrum, 1.0);
        }
        true
    }

    fn eligible(&self) -> usize {
        self.parts.iter().filter(|part| part.is_eligible).count()
    }

    pub fn is_played(&self, reference: usize) -> bool {
        self.parts[reference].prediction.is_approved()
    }

    /// Counts the last `hop` samples, which were subtracted at this gain.
    pub fn count_subtracted(&mut self, hop: usize, gain: f32) {
        if self.parts.len() > 1 {
            for part in self.parts.iter_mut().filter(|part| !part.prediction.is_shut()) {
                part.subtracted_energy +=
                    f64::from(gain * gain) * energy(part.prediction.samples.latest(hop));
            }
        }
    }

    pub fn subtracted_energy(&self, reference: usize) -> f64 {
        self.parts[reference].subtracted_energy
    }

    pub fn reset(&mut self) {
        for part in &mut self.parts {
            part.prediction.reset(true);
            part.leak.reset();
            (part.selection, part.is_eligible, part.subtracted_energy) = Default::default();
        }
    }
}

fn eligible(parts: &mut [Contribution]) -> impl Iterator<Item = &mut Prediction> {
    parts.iter_mut().filter(|part| part.is_eligible).map(|part| &mut part.prediction)
}

fn add_scaled(sum: &mut [Packed], other: &[Packed], factor: f32) {
    for (sum, other) in sum.iter_mut().zip(other) {
        let pairs = sum.re.iter_mut().zip(other.re).chain(sum.im.iter_mut().zip(other.im));
        pairs.for_each(|(sum, other)| *sum += factor * other);
    }
}
