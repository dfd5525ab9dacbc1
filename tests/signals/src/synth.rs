//! Electronic instruments and test tones: as steady as hum, and often on its harmonics.

use std::f64::consts::TAU;

use crate::{Take, at_rms, sum};

/// The pitch of a MIDI note.
pub fn note_hz(note: i32) -> f64 {
    440.0 * (f64::from(note - 69) / 12.0).exp2()
}

impl Take {
    /// A sine that never changes.
    pub fn test_tone(&self, hertz: f64) -> Vec<f32> {
        self.played(self.frames, |seconds| (TAU * hertz * seconds).sin())
    }

    /// Sawtooth waves at these pitches, held from the first sample to the last.
    pub fn held_chord(&self, pitches_hz: &[f64]) -> Vec<f32> {
        self.played(self.frames, |seconds| pitches_hz.iter().map(|&hertz| self.saw(hertz, seconds)).sum())
    }

    /// Four held major chords with roots low in the bass.
    pub fn organ(&self) -> Vec<f32> {
        let mut random = self.random("organ");
        let chord = Self { frames: self.frames.div_ceil(4), ..*self };
        let mut audio: Vec<f32> = (0..4)
            .map(|_| random.pick(&[41, 43, 46, 47, 53, 55]))
            .flat_map(|root| chord.held_chord(&[0, 7, 12, 16].map(|step| note_hz(root + step))))
            .collect();
        audio.truncate(self.frames);
        audio
    }

    /// A drum machine's long kick on every beat, the same to the sample each time, under a band.
    pub fn kick(&self, beats_a_minute: f64) -> Vec<f32> {
        let drum = self.played(self.frames_in((60.0 / beats_a_minute) as f32), |seconds| {
            (TAU * (49.0 * seconds + 1.5 * (1.0 - (-seconds / 0.025).exp()))).sin() * (-seconds / 0.4).exp()
        });
        self.recorded(sum(&at_rms(&drum, 2.0), &at_rms(&self.music(), 1.0)), &mut self.random("kick"))
    }

    /// One note on every sixteenth, the same to the sample each time.
    pub fn sequenced_bass(&self, note: i32, beats_a_minute: f64) -> Vec<f32> {
        self.played(self.frames_in((15.0 / beats_a_minute) as f32), |seconds| {
            self.saw(note_hz(note), seconds) * (-seconds / 0.1).exp()
        })
    }

    /// A bass line that ends on a long note, which starts with a pluck and slowly dies away.
    pub fn bass_ending_on(&self, hertz: f64) -> Vec<f32> {
        let ending = 0.5 * self.frames as f64 / f64::from(self.rate_hz);
        self.played(self.frames, |seconds| {
            let (pitch_hz, age) = if seconds < ending {
                (note_hz([28, 33, 35, 33][seconds as usize % 4]), seconds.fract())
            } else {
                (hertz, seconds - ending)
            };
            let partial = |order: f64| {
                (TAU * order * pitch_hz * age).sin() / order * (-age * (0.1 + 0.06 * order)).exp()
            };
            (1..=10).map(f64::from).map(partial).sum()
        })
    }

    fn saw(&self, hertz: f64, seconds: f64) -> f64 {
        let orders = ((0.45 * f64::from(self.rate_hz) / hertz) as u32).min(24);
        // Each sine follows from the two below it.
        let (sin, cos) = (TAU * hertz * seconds).sin_cos();
        let (mut below, mut own, mut total) = (0.0, sin, 0.0);
        for order in 1..=orders {
            total += own / f64::from(order);
            (below, own) = (own, 2.0 * cos * own - below);
        }
        total
    }

    /// A wave that starts again after every `period` frames.
    fn played(&self, period: usize, wave: impl Fn(f64) -> f64) -> Vec<f32> {
        let once: Vec<f32> =
            (0..period).map(|frame| wave(frame as f64 / f64::from(self.rate_hz)) as f32).collect();
        self.recorded(once.into_iter().cycle().take(self.frames).collect(), &mut self.random("synth"))
    }
}
