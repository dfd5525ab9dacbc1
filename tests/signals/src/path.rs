//! Impulse responses from a noise source to the primary.

use crate::{Take, at_rms, filter::LowPass};

/// Frames before the direct sound arrives.
const FLIGHT_FRAMES: usize = 20;

impl Take {
    /// A duct or a cable of `taps` taps in all: a short flight, the direct sound, and a quick decay.
    pub fn short_path(&self, taps: usize) -> Vec<f32> {
        let mut random = self.random("short path");
        let mut path = vec![0.0; FLIGHT_FRAMES.min(taps / 4)];
        path.push(1.0);
        let tail = taps - path.len();
        path.extend((0..tail).map(|lag| 0.2 * random.normal() * (-6.0 * lag as f32 / tail as f32).exp()));
        path
    }

    /// A room whose echo dies by 60 dB in `seconds`, which is also the length of the response.
    pub fn room(&self, seconds: f32) -> Vec<f32> {
        let mut random = self.random("room");
        let taps = self.frames_in(seconds);
        let flight = self.frames_in(0.004).min(taps / 4);
        let mut walls = LowPass::new(4000.0, self.rate());
        let echoes: Vec<f32> = (0..taps - flight)
            .map(|lag| {
                // Single reflections come first, and thicken into a wash within 50 ms.
                let density = (lag as f32 / self.frames_in(0.05) as f32).powi(2).clamp(0.02, 1.0);
                let echo = if random.chance(density) { random.normal() / density.sqrt() } else { 0.0 };
                walls.next(echo) * (-6.9 * lag as f32 / taps as f32).exp()
            })
            .collect();
        let mut path = vec![0.0; flight];
        path.extend(at_rms(&echoes, (0.5 / echoes.len() as f32).sqrt()));
        path[flight] += 1.0;
        path
    }
}
