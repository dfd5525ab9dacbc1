//! A babbling speaker: glottal pulses through moving formants, in syllables and phrases.

use std::f32::consts::PI;

use crate::{
    Random, Take, at_rms,
    filter::{LowPass, Resonator},
};

/// The first three formants of some vowels, in hertz.
const VOWELS: [[f32; 3]; 7] = [
    [720.0, 1150.0, 2450.0],
    [530.0, 1800.0, 2500.0],
    [290.0, 2250.0, 2950.0],
    [500.0, 880.0, 2450.0],
    [330.0, 850.0, 2300.0],
    [650.0, 1700.0, 2400.0],
    [480.0, 1400.0, 2350.0],
];
const UPPER_FORMANTS_HZ: [f32; 2] = [3500.0, 4600.0];
const FORMANT_WIDTHS_HZ: [f32; 5] = [90.0, 120.0, 170.0, 250.0, 350.0];
/// The part of each pitch period for which the glottis is open.
const OPEN_SHARE: f32 = 0.6;

impl Take {
    /// Speech-like phrases with pauses between them. The seed picks the speaker's pitch.
    pub fn voice(&self) -> Vec<f32> {
        self.speak(true)
    }

    /// A speaker who never draws breath.
    pub fn unbroken_voice(&self) -> Vec<f32> {
        self.speak(false)
    }

    fn speak(&self, pauses: bool) -> Vec<f32> {
        let mut speaker = Speaker::new(*self);
        let mut audio = Vec::with_capacity(self.frames);
        while audio.len() < self.frames {
            let syllables = speaker.random.between(4.0, 11.0) as usize;
            for index in 0..syllables {
                if speaker.random.chance(0.35) {
                    audio.extend(speaker.fricative());
                }
                // A phrase sinks in pitch and loudness as the breath runs out.
                audio.extend(speaker.vowel(1.15 - 0.3 * index as f32 / syllables as f32));
                if pauses && speaker.random.chance(0.3) {
                    audio.resize(audio.len() + self.frames_in(speaker.random.between(0.02, 0.09)), 0.0);
                }
            }
            if pauses {
                audio.resize(audio.len() + self.frames_in(speaker.random.between(0.25, 0.9)), 0.0);
            }
        }
        self.recorded(audio, &mut speaker.random)
    }
}

struct Speaker {
    take: Take,
    random: Random,
    usual_pitch_hz: f32,
    last_vowel: [f32; 3],
}

impl Speaker {
    fn new(take: Take) -> Self {
        let mut random = take.random("voice");
        Self { take, usual_pitch_hz: random.between(100.0, 220.0), last_vowel: VOWELS[0], random }
    }

    fn vowel(&mut self, effort: f32) -> Vec<f32> {
        let (rate, random) = (self.take.rate(), &mut self.random);
        let frames = self.take.frames_in(random.between(0.11, 0.3));
        let start_hz = self.usual_pitch_hz * effort * random.between(0.88, 1.15);
        let glide = random.between(-0.18, 0.18);
        let (from, to) = (self.last_vowel, random.pick(&VOWELS));
        self.last_vowel = to;
        let mut tract = [Resonator::default(); 5];
        let (mut cycle, mut jitter) = (0.0, 1.0);
        let mut audio = Vec::with_capacity(frames);
        for frame in 0..frames {
            let progress = frame as f32 / frames as f32;
            if frame % 64 == 0 {
                let moved = (3.0 * progress).min(1.0);
                let moving = from.iter().zip(to).map(|(from, to)| from + (to - from) * moved);
                let formants = moving.chain(UPPER_FORMANTS_HZ).zip(FORMANT_WIDTHS_HZ);
                tract
                    .iter_mut()
                    .zip(formants)
                    .for_each(|(part, (hz, width_hz))| part.tune(hz, width_hz, rate));
            }
            let advance = start_hz * (1.0 + glide * progress) * jitter / rate;
            cycle += advance;
            if cycle >= 1.0 {
                (cycle, jitter) = (cycle.fract(), 1.0 + 0.008 * random.normal());
            }
            let source = glottal_pulse(cycle, advance) + 0.02 * random.normal();
            audio.push(tract.iter_mut().fold(source, |sample, part| part.next(sample)));
        }
        swell(&audio, effort * random.between(0.35, 1.2))
    }

    fn fricative(&mut self) -> Vec<f32> {
        let (rate, random) = (self.take.rate(), &mut self.random);
        let centre_hz = random.between(2800.0, 7000.0).min(0.4 * rate);
        let mut teeth = Resonator::new(centre_hz, 0.4 * centre_hz, rate);
        let mut lows = LowPass::new(centre_hz, rate);
        let frames = self.take.frames_in(random.between(0.05, 0.15));
        let breath = random.hiss(frames, 1.0);
        let audio: Vec<f32> = breath.iter().map(|&sample| teeth.next(sample - lows.next(sample))).collect();
        swell(&audio, random.between(0.08, 0.3))
    }
}

/// The rate of change of the air flow. The glottis snaps shut over two samples, which limits aliasing.
fn glottal_pulse(cycle: f32, advance: f32) -> f32 {
    let opening = (cycle / OPEN_SHARE).min(1.0);
    let still_open = (0.5 + (OPEN_SHARE - cycle) / (2.0 * advance)).clamp(0.0, 1.0);
    still_open * opening * (2.0 - 3.0 * opening)
}

/// Sets a sound's level, and lets it rise and fall.
fn swell(audio: &[f32], rms: f32) -> Vec<f32> {
    let envelope = |frame: usize| (PI * (frame as f32 + 0.5) / audio.len() as f32).sin().powf(0.7);
    at_rms(audio, rms).iter().enumerate().map(|(frame, sample)| sample * envelope(frame)).collect()
}
