//! Plucked strings, alone and in a small band.

use std::f64::consts::TAU;

use realfft::num_complex::Complex64;

use crate::{Random, Take};

/// MIDI notes A2, G2, E2, B2, B1, F#2 and G1. Several lie within 4 Hz of a harmonic of 50 or 60 Hz.
const LOW_NOTES: [i32; 7] = [45, 43, 40, 47, 35, 42, 31];
const PENTATONIC: [i32; 6] = [0, 3, 5, 7, 10, 12];

impl Take {
    /// Low notes that ring for seconds each: what a hum remover most easily mistakes for hum.
    pub fn held_notes(&self) -> Vec<f32> {
        let mut random = self.random("notes");
        let mut audio = vec![0.0; self.frames];
        let mut start = 0;
        while start < self.frames {
            let (note, seconds) = (random.pick(&LOW_NOTES), random.between(2.0, 4.0));
            self.pluck(&mut audio[start..], note, seconds, 1.0, &mut random);
            start += self.frames_in(seconds);
        }
        self.recorded(audio, &mut random)
    }

    /// Bass, chords, a tune and a cymbal, with no pause.
    pub fn music(&self) -> Vec<f32> {
        let mut random = self.random("music");
        let mut audio = vec![0.0; self.frames];
        let beat_seconds = random.between(0.22, 0.3);
        let mut root = 0;
        for (beat, start) in (0..self.frames).step_by(self.frames_in(beat_seconds)).enumerate() {
            let rest = &mut audio[start..];
            if beat % 8 == 0 {
                root = random.pick(&[33, 36, 38, 40]);
                for interval in [24, 27, 31] {
                    self.pluck(rest, root + interval, 8.0 * beat_seconds, 0.35, &mut random);
                }
            }
            if beat % 2 == 0 {
                self.pluck(rest, root + random.pick(&[0, 7, 12]), 2.0 * beat_seconds, 1.0, &mut random);
            }
            if random.chance(0.7) {
                self.pluck(rest, root + 36 + random.pick(&PENTATONIC), 1.5 * beat_seconds, 0.5, &mut random);
            }
            let cymbal = random.hiss(self.frames_in(0.15), 0.1);
            for (frame, (sample, pair)) in rest.iter_mut().zip(cymbal.windows(2)).enumerate() {
                *sample += (pair[1] - pair[0]) * (-40.0 * frame as f32 / self.rate()).exp();
            }
        }
        self.recorded(audio, &mut random)
    }

    /// Adds one note. The string is stiff, so its partials run sharp, and the high ones die first.
    fn pluck(&self, audio: &mut [f32], note: i32, seconds: f32, level: f32, random: &mut Random) {
        let rate = f64::from(self.rate_hz);
        let pitch_hz =
            440.0 * ((f64::from(note - 69) + f64::from(random.between(-0.05, 0.05))) / 12.0).exp2();
        let position = f64::from(random.between(0.4, 0.8));
        let mut partials: Vec<(Complex64, Complex64)> = (1..=16)
            .map(f64::from)
            .map(|order| (order, pitch_hz * order * (1.0 + 5e-5 * order * order)))
            .filter(|&(_, hz)| hz < 0.45 * rate)
            .map(|(order, hz)| {
                let decay = (1.5 + 0.4 * order) / f64::from(seconds);
                let turn = Complex64::from_polar((-decay / rate).exp(), TAU * hz / rate);
                (Complex64::from((order * position).sin() / order.powf(1.5)), turn)
            })
            .collect();
        let (frames, attack, release) =
            (self.frames_in(seconds), self.frames_in(0.004), self.frames_in(0.04));
        for (frame, sample) in audio.iter_mut().take(frames).enumerate() {
            let envelope =
                (frame as f32 / attack as f32).min((frames - frame) as f32 / release as f32).min(1.0);
            partials.iter_mut().for_each(|(phasor, turn)| *phasor *= *turn);
            *sample += level * envelope * partials.iter().map(|(phasor, _)| phasor.im).sum::<f64>() as f32;
        }
    }
}
