//! Scenes that need more than one reference.

use crate::{Scene, Take, WANTED_RMS, at_rms, delayed, scaled, sum, through};

const ROOM_SECONDS: f32 = 0.15;

impl Take {
    /// The primary hears `wanted` plus `noise` at its own level, and each reference one of the `sources`.
    pub fn mix_several(&self, wanted: Vec<f32>, noise: &[f32], sources: &[Vec<f32>]) -> Scene {
        let noise = at_rms(noise, WANTED_RMS);
        let heard = |(index, source): (usize, &Vec<f32>)| self.other(index).as_reference(source);
        let reference = sources.iter().enumerate().flat_map(heard).collect();
        Scene { rate_hz: self.rate_hz, primary: sum(&wanted, &noise), wanted, reference }
    }

    /// Fans in one room. A microphone stands close to each, and hears each of the others 15 dB down.
    pub fn machines_scene(&self, wanted: Vec<f32>, count: usize) -> Scene {
        let fans: Vec<_> = (0..count).map(|fan| self.other(fan).fan()).collect();
        let far = |fan: usize, place: usize| {
            through(&fans[fan], &self.other(count * place + fan).room(ROOM_SECONDS))
        };
        let near = |own: usize| {
            let others = (0..count).filter(|&fan| fan != own);
            others.fold(fans[own].clone(), |heard, fan| sum(&heard, &scaled(&far(fan, own + 1), 0.15)))
        };
        let noise = (1..count).fold(far(0, 0), |noise, fan| sum(&noise, &far(fan, 0)));
        self.mix_several(wanted, &noise, &(0..count).map(near).collect::<Vec<_>>())
    }

    /// Two loudspeakers with their feeds as the references. Most of the music is on both.
    pub fn loudspeakers_scene(&self, wanted: Vec<f32>) -> Scene {
        let middle = self.other(2).music();
        let feeds = [0, 1].map(|side| sum(&middle, &scaled(&self.other(side).music(), 0.5)));
        let [left, right] = [0, 1].map(|side| through(&feeds[side], &self.other(side).room(ROOM_SECONDS)));
        self.mix_several(wanted, &sum(&left, &right), &feeds)
    }

    /// Two fans down two ducts. The second one's reference is 300 ms early and 40 dB weaker.
    pub fn unequal_references_scene(&self, wanted: Vec<f32>) -> Scene {
        let fans = [0, 1].map(|fan| self.other(fan).fan());
        let [first, second] =
            [0, 1].map(|fan| through(&fans[fan], &self.other(fan).short_path(self.frames_in(0.008))));
        let mut scene =
            self.mix_several(wanted, &sum(&first, &delayed(&second, self.frames_in(0.3) as i64)), &fans);
        scene.reference[self.frames..].iter_mut().for_each(|sample| *sample *= 0.01);
        scene
    }

    /// The one reference of `scene`, after an unrelated fan and a dead input, and before a copy of itself.
    pub fn among_useless_references(&self, scene: Scene) -> Scene {
        let (unrelated, dead) = (self.other(0).fan(), vec![0.0; self.frames]);
        let copy = scaled(&scene.reference, -0.5);
        Scene { reference: [unrelated, dead, scene.reference.clone(), copy].concat(), ..scene }
    }

    /// A fan in a duct, and beside its reference a second one that hears the wanted signal at the `leak` gain, and
    /// the fan at the `fan` gain.
    pub fn leaking_reference_scene(&self, wanted: Vec<f32>, leak: f32, fan: f32) -> Scene {
        let scene = self.fan_scene(wanted, &self.short_path(self.frames_in(0.008)));
        let heard = |index: usize, audio: &[f32], gain: f32| {
            scaled(&through(audio, &self.other(index).room(0.1)), gain)
        };
        let second =
            sum(&sum(&heard(0, &scene.wanted, leak), &heard(1, &self.fan(), fan)), &self.other(2).hiss(1e-4));
        Scene { reference: [second, scene.reference].concat(), ..scene }
    }

    /// A take whose signals are unrelated to this one's, and to those of any other `index`.
    fn other(&self, index: usize) -> Self {
        self.with_seed(self.seed.wrapping_mul(1_000_003).wrapping_add(index as u64 + 1))
    }
}
