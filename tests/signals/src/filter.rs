//! The two small filters that shape voices and noises.

use std::f64::consts::{PI, TAU};

/// Two poles with a gain of one at 0 Hz, so that a chain of them behaves like a vocal tract.
#[derive(Clone, Copy, Default)]
pub struct Resonator {
    gain: f64,
    feedback: [f64; 2],
    past: [f64; 2],
}

impl Resonator {
    pub fn new(centre_hz: f32, width_hz: f32, rate_hz: f32) -> Self {
        let mut resonator = Self::default();
        resonator.tune(centre_hz, width_hz, rate_hz);
        resonator
    }

    /// A resonance that the rate cannot carry passes everything.
    pub fn tune(&mut self, centre_hz: f32, width_hz: f32, rate_hz: f32) {
        let radius =
            if centre_hz < 0.45 * rate_hz { (-PI * f64::from(width_hz / rate_hz)).exp() } else { 0.0 };
        self.feedback = [2.0 * radius * (TAU * f64::from(centre_hz / rate_hz)).cos(), -radius * radius];
        self.gain = 1.0 - self.feedback[0] - self.feedback[1];
    }

    pub fn next(&mut self, sample: f32) -> f32 {
        // The tiny offset keeps a decay out of the slow denormal range.
        let driven = self.gain * f64::from(sample) + 1e-20 + self.feedback[1] * self.past[1];
        self.past = [driven + self.feedback[0] * self.past[0], self.past[0]];
        self.past[0] as f32
    }
}

/// One pole.
pub struct LowPass {
    share: f32,
    level: f32,
}

impl LowPass {
    pub fn new(corner_hz: f32, rate_hz: f32) -> Self {
        Self { share: 1.0 - (-std::f32::consts::TAU * corner_hz / rate_hz).exp(), level: 0.0 }
    }

    pub fn next(&mut self, sample: f32) -> f32 {
        self.level += self.share * (sample + 1e-20 - self.level);
        self.level
    }
}
