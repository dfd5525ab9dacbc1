//! A prediction of some of the noise, which is let through only while it passes validation.

use unhum_dsp::{history::History, lanes::Packed, ramp::Ramp};

use super::validation::Validation;

/// Short, as anti-noise must stop soon after the noise does, but long enough not to click.
const FADE_SECONDS: f64 = 0.015;

#[derive(Clone)]
pub struct Prediction {
    pub samples: History,
    /// Of the two hops that were last validated.
    pub spectrum: Vec<Packed>,
    pub validation: Validation,
    gate: Ramp,
}

impl Prediction {
    pub fn new(memory: usize, groups: usize, rate_hz: u32) -> Self {
        Self {
            samples: History::new(memory),
            spectrum: vec![Packed::ZERO; groups],
            validation: Validation::new(false),
            gate: Ramp::new(FADE_SECONDS, rate_hz),
        }
    }

    /// Adds to `noise` what is let through of the prediction that ended `age` samples ago.
    pub fn add_to(&mut self, age: usize, noise: &mut [f32]) {
        let predicted = self.samples.before(age, noise.len());
        let pairs = noise.iter_mut().zip(predicted);
        if self.gate.rests_at_one() {
            pairs.for_each(|(noise, predicted)| *noise += predicted);
        } else if !self.is_shut() {
            pairs.for_each(|(noise, predicted)| *noise += self.gate.advance(1) * predicted);
        }
    }

    pub fn is_approved(&self) -> bool {
        self.validation.approves()
    }

    pub fn if_approved(&self) -> Option<&[Packed]> {
        self.is_approved().then_some(&self.spectrum)
    }

    pub fn is_shut(&self) -> bool {
        self.gate.rests_at_zero()
    }

    /// Fades in or out, as the validation now says.
    pub fn follow_validation(&mut self) {
        self.gate.aim(self.is_approved());
    }

    /// Starts the validation afresh, and fades to match.
    pub fn presume(&mut self, approved: bool) {
        self.validation = Validation::new(approved);
        self.gate.aim(approved);
    }

    /// The same with no fade.
    pub fn restart(&mut self, approved: bool) {
        self.presume(approved);
        self.gate.jump(approved);
    }

    pub fn reset(&mut self, approved: bool) {
        self.samples.clear();
        self.restart(approved);
    }
}
