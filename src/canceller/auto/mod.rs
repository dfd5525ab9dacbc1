//! The canceller that needs no settings. Unfinished: it only passes the signal through.

use super::{Canceller, Findings, Format, Tuning};

pub struct Auto;

impl Auto {
    pub fn new(_format: Format, _mains_hz: Option<f64>) -> Self {
        Self
    }
}

impl Canceller for Auto {
    fn process(&mut self, _primaries: &mut [f32], _reference: &[f32]) {}
    fn latency_frames(&self) -> usize {
        0
    }
    fn retune(&mut self, _tuning: Tuning) {}
    fn reset(&mut self) {}
    fn findings(&self) -> Findings {
        Findings::default()
    }
    fn weights(&self, _channel: usize) -> Vec<f32> {
        Vec::new()
    }
}
