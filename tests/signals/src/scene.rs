//! A wanted signal, the noise over it, and the score of an attempt to part them.

use std::path::{Path, PathBuf};

use crate::{SOURCE_RMS, Take, WANTED_RMS, at_rms, difference, rms, sum, through, wav};

/// What the reference's own microphone adds, which caps the depth near 54 dB.
const REFERENCE_FLOOR_RMS: f32 = 2e-4;
const HUM_RMS: f32 = 0.02;
const SETTLING_SECONDS: usize = 3;

/// Change a field to make a fault, as in `Scene { reference: delayed(&scene.reference, 1920), ..scene }`.
#[derive(Clone, Debug)]
pub struct Scene {
    pub rate_hz: u32,
    pub wanted: Vec<f32>,
    pub primary: Vec<f32>,
    /// Empty for none. Several lie one after another, each as long as the primary.
    pub reference: Vec<f32>,
}

impl Take {
    /// The primary hears `wanted` plus `noise` as it is. The reference hears `source` at `SOURCE_RMS`.
    pub fn mix(&self, wanted: Vec<f32>, noise: &[f32], source: &[f32]) -> Scene {
        Scene {
            rate_hz: self.rate_hz,
            primary: sum(&wanted, noise),
            wanted,
            reference: self.as_reference(source),
        }
    }

    pub(crate) fn as_reference(&self, source: &[f32]) -> Vec<f32> {
        sum(
            &at_rms(source, SOURCE_RMS),
            &self.random("reference floor").hiss(source.len(), REFERENCE_FLOOR_RMS),
        )
    }

    /// Hum 8 dB below the wanted signal, and a second pickup of the same grid as the reference.
    pub fn hum_scene(&self, wanted: Vec<f32>, mains_hz: f64) -> Scene {
        self.mix(wanted, &at_rms(&self.hum_pickup(mains_hz, 1), HUM_RMS), &self.hum(mains_hz))
    }

    /// A fan as loud as the wanted signal, heard through `path`.
    pub fn fan_scene(&self, wanted: Vec<f32>, path: &[f32]) -> Scene {
        let fan = self.fan();
        self.mix(wanted, &at_rms(&through(&fan, path), WANTED_RMS), &fan)
    }

    /// A voice under a fan that comes down a duct of so many taps.
    pub fn duct_scene(&self, taps: usize) -> Scene {
        self.fan_scene(self.voice(), &self.short_path(taps))
    }

    /// Nothing to cancel: the reference hears a `source` that never reaches the primary.
    pub fn clean_scene(&self, wanted: Vec<f32>, source: &[f32]) -> Scene {
        self.mix(wanted, &vec![0.0; self.frames], source)
    }
}

impl Scene {
    pub fn without_reference(self) -> Self {
        Self { reference: Vec::new(), ..self }
    }

    /// Each reference by itself.
    pub fn references(&self) -> Vec<&[f32]> {
        let are_several = self.reference.len().is_multiple_of(self.primary.len());
        self.reference.chunks(if are_several { self.primary.len() } else { usize::MAX }).collect()
    }

    /// Decibels by which the error against the wanted signal fell, up to 100. Damage counts as error.
    /// Where the primary was clean already, it is how far the damage lies below the wanted signal.
    pub fn score(&self, output: &[f32]) -> f64 {
        self.score_between(output, 0, output.len())
    }

    /// The score after the first three seconds, or the first half if that is shorter.
    pub fn score_causal(&self, output: &[f32]) -> f64 {
        let start = (SETTLING_SECONDS * self.rate_hz as usize).min(output.len() / 2);
        self.score_between(output, start, output.len())
    }

    /// The score over the frames from `start` up to `end`.
    pub fn score_between(&self, output: &[f32], start: usize, end: usize) -> f64 {
        assert_eq!(output.len(), self.primary.len(), "the output must be as long as the primary");
        let wanted = &self.wanted[start..end];
        let error = |audio: &[f32]| f64::from(rms(&difference(&audio[start..end], wanted))).powi(2);
        let noise = error(&self.primary);
        let before = if noise > 0.0 { noise } else { f64::from(rms(wanted)).powi(2) };
        10.0 * (before / (error(output) + 1e-10 * before)).log10()
    }

    /// The most decibels by which 20 ms of output top the primary and the wanted signal around them, or −60 dBFS.
    pub fn burst(&self, output: &[f32]) -> f64 {
        let levels =
            |audio: &[f32]| audio.chunks_exact(self.rate_hz as usize / 50).map(rms).collect::<Vec<_>>();
        let (primary, wanted) = (levels(&self.primary), levels(&self.wanted));
        let excess = |(block, level): (usize, f32)| {
            let around = block.saturating_sub(1)..primary.len().min(block + 2);
            level / around.map(|block| primary[block].max(wanted[block])).fold(1e-3, f32::max)
        };
        20.0 * f64::from(levels(output).into_iter().enumerate().map(excess).fold(0.0, f32::max)).log10()
    }

    /// The scene with a mute, a dip, a wild sample and a knock on the reference, and a block lost from it, between
    /// 1.5 s and 4 s. From 4.5 s on, the noise is gone and the reference hears only a leak of the wanted signal.
    pub fn with_accidents(mut self) -> Self {
        let at = |seconds: f64| (seconds * f64::from(self.rate_hz)) as usize;
        self.primary[at(1.5)..at(1.7)].fill(0.0);
        self.primary[at(2.0)..at(2.4)].iter_mut().for_each(|sample| *sample *= 0.2);
        self.reference[at(2.8)] = 1e7;
        self.reference[at(3.1)..at(3.15)].iter_mut().for_each(|sample| *sample *= 10.0);
        self.reference.copy_within(at(3.61).., at(3.6));
        for frame in at(4.5)..self.primary.len() {
            (self.primary[frame], self.reference[frame]) =
                (self.wanted[frame], 0.1 * self.wanted[frame - at(0.002)]);
        }
        self
    }

    /// Writes `primary.wav` and `reference.wav` as floats, and returns their paths in that order.
    pub fn save(&self, folder: impl AsRef<Path>) -> [PathBuf; 2] {
        let references = if self.reference.is_empty() { vec![&[][..]] } else { self.references() };
        [("primary.wav", vec![&self.primary[..]]), ("reference.wav", references)].map(|(name, channels)| {
            let path = folder.as_ref().join(name);
            wav::save(&path, self.rate_hz, &channels);
            path
        })
    }
}
