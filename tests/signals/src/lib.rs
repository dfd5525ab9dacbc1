//! Seeded synthetic audio, mixed so that the wanted signal is known exactly.
//!
//! ```
//! let take = signals::Take::new(1, 16_000, 2.0);
//! let scene = take.hum_scene(take.voice(), 50.0);
//! assert!(scene.score(&scene.primary).abs() < 0.01);
//! assert!(scene.score(&scene.wanted) > 90.0);
//! ```

mod filter;
mod music;
mod noise;
mod ops;
mod path;
mod scene;
mod several;
mod synth;
mod voice;
pub mod wav;

use fastrand::Rng;
pub use ops::{at_rms, decibels, delayed, difference, drifted, rms, scaled, sum, through};
pub use scene::Scene;
pub use synth::note_hz;

/// The level of every voice and instrument.
pub const WANTED_RMS: f32 = 0.05;
/// The level of every noise source, and so of a scene's reference.
pub const SOURCE_RMS: f32 = 0.1;
/// What any microphone adds.
const FLOOR_RMS: f32 = 1e-4;

/// The seed, rate and length that a set of signals shares. Different kinds of signal from one take are
/// unrelated; for a second signal of the same kind, use another seed.
#[derive(Clone, Copy, Debug)]
pub struct Take {
    pub seed: u64,
    pub rate_hz: u32,
    pub frames: usize,
}

impl Take {
    pub fn new(seed: u64, rate_hz: u32, seconds: f64) -> Self {
        Self { seed, rate_hz, frames: (seconds * f64::from(rate_hz)).round() as usize }
    }

    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    fn rate(&self) -> f32 {
        self.rate_hz as f32
    }

    fn frames_in(&self, seconds: f32) -> usize {
        ((seconds * self.rate()) as usize).max(1)
    }

    /// A stream of random numbers that depends only on the seed and on what it is for.
    fn random(&self, purpose: &str) -> Random {
        let mixed =
            purpose.bytes().fold(self.seed, |seed, byte| Rng::with_seed(seed).u64(..) ^ u64::from(byte));
        Random(Rng::with_seed(mixed))
    }

    /// Cuts a performance to length and sets it over a microphone's floor.
    fn recorded(&self, mut audio: Vec<f32>, random: &mut Random) -> Vec<f32> {
        audio.resize(self.frames, 0.0);
        sum(&at_rms(&audio, WANTED_RMS), &random.hiss(self.frames, FLOOR_RMS))
    }
}

struct Random(Rng);

impl Random {
    fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.0.f32()
    }

    fn chance(&mut self, probability: f32) -> bool {
        self.0.f32() < probability
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.u32(..choices.len() as u32) as usize]
    }

    /// Unit variance, and close to Gaussian: the sum of four uniform numbers.
    fn normal(&mut self) -> f32 {
        let bits = self.0.u64(..);
        let total: u64 = (0..4).map(|part| (bits >> (16 * part)) & 0xffff).sum();
        (total as f32 / 65535.0 - 2.0) * 3f32.sqrt()
    }

    fn hiss(&mut self, frames: usize, rms: f32) -> Vec<f32> {
        (0..frames).map(|_| rms * self.normal()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signal_has_its_length_and_level_at_any_rate() {
        for rate_hz in [1_000, 8_000, 44_100, 192_000] {
            let take = Take::new(3, rate_hz, 2.0);
            let wanted = [take.voice(), take.unbroken_voice(), take.held_notes(), take.music()];
            let sources = [take.fan(), take.hum(50.0), take.mains_sine(60.0), take.hiss(SOURCE_RMS)];
            for (signals, level) in [(wanted, WANTED_RMS), (sources, SOURCE_RMS)] {
                for audio in signals {
                    assert_eq!(audio.len(), take.frames);
                    assert!((rms(&audio) / level - 1.0).abs() < 0.1, "{} at {rate_hz} Hz", rms(&audio));
                    assert!(audio.iter().all(|sample| sample.abs() < 0.9));
                }
            }
        }
    }

    #[test]
    fn the_seed_alone_decides_a_signal() {
        let take = Take::new(1, 8_000, 1.0);
        assert_eq!(take.voice(), take.voice());
        assert_ne!(take.voice(), take.with_seed(2).voice());
    }

    #[test]
    fn only_the_ordinary_voice_pauses() {
        let take = Take::new(1, 16_000, 20.0);
        let quiet_blocks = |audio: Vec<f32>| audio.chunks(1600).filter(|block| rms(block) < 1e-3).count();
        assert!((20..100).contains(&quiet_blocks(take.voice())));
        assert_eq!(quiet_blocks(take.unbroken_voice()), 0);
    }

    #[test]
    fn drift_changes_the_pitch_by_that_much() {
        let tone = |hz: f64| {
            (0..48_000).map(|n| (n as f64 * hz / 48e3 * std::f64::consts::TAU).sin() as f32).collect()
        };
        let (before, expected): (Vec<f32>, Vec<f32>) = (tone(15_000.0), tone(15_001.5));
        assert!(rms(&difference(&drifted(&before, 100.0), &expected)[100..47_800]) < 1e-3);
    }

    #[test]
    fn a_path_of_one_late_tap_is_a_delay() {
        let audio = Take::new(1, 8_000, 3.0).fan();
        assert!(rms(&difference(&through(&audio, &[0.0, 0.0, 1.0]), &delayed(&audio, 2))) < 1e-6);
        assert_eq!(delayed(&[1.0, 2.0, 3.0], -1), [2.0, 3.0, 0.0]);
    }
}
