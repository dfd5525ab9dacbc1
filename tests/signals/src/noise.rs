//! Noise sources: the mains, a fan and plain hiss.

use std::f64::consts::TAU;

use crate::{
    SOURCE_RMS, Take, at_rms,
    filter::{LowPass, Resonator},
    sum,
};

/// Points in one tabulated period of hum. Interpolating between them errs by less than -90 dB.
const PERIOD_POINTS: usize = 8192;
const HARMONICS: usize = 60;

impl Take {
    /// White noise.
    pub fn hiss(&self, rms: f32) -> Vec<f32> {
        self.random("hiss").hiss(self.frames, rms)
    }

    /// The buzz of a grid whose frequency wanders by a few hundredths of a hertz.
    pub fn hum(&self, mains_hz: f64) -> Vec<f32> {
        self.hum_pickup(mains_hz, 0)
    }

    /// The same grid as `hum` at another place: each `pickup` hears other strengths and phases of the harmonics.
    pub fn hum_pickup(&self, mains_hz: f64, pickup: u32) -> Vec<f32> {
        self.harmonics(mains_hz, pickup, HARMONICS)
    }

    /// The same grid as `hum`, with the fundamental alone.
    pub fn mains_sine(&self, mains_hz: f64) -> Vec<f32> {
        self.harmonics(mains_hz, 0, 1)
    }

    /// The buzz of an inverter, whose frequency is as steady as a synthesiser's.
    pub fn inverter(&self, mains_hz: f64) -> Vec<f32> {
        let cycles = (0..self.frames).map(|frame| frame as f64 * mains_hz / f64::from(self.rate_hz));
        self.buzz(mains_hz, 0, HARMONICS, cycles)
    }

    fn harmonics(&self, mains_hz: f64, pickup: u32, count: usize) -> Vec<f32> {
        self.buzz(mains_hz, pickup, count, self.grid_cycles(mains_hz))
    }

    fn buzz(&self, mains_hz: f64, pickup: u32, count: usize, cycles: impl Iterator<Item = f64>) -> Vec<f32> {
        let mut random = self.random(&format!("pickup {pickup}"));
        let mut period = vec![0.0; PERIOD_POINTS + 1];
        for order in (1..=count).filter(|&order| order as f64 * mains_hz < 0.48 * f64::from(self.rate_hz)) {
            let strength = random.between(0.4, 1.0) * if order % 2 == 1 { 1.0 } else { 0.4 } / order as f32;
            let phase = f64::from(random.between(0.0, 1.0));
            for (point, value) in period.iter_mut().enumerate() {
                *value +=
                    strength * (TAU * (phase + (order * point) as f64 / PERIOD_POINTS as f64)).cos() as f32;
            }
        }
        let read = |cycles: f64| {
            let place = cycles.fract() * PERIOD_POINTS as f64;
            let point = place as usize;
            period[point] + (period[point + 1] - period[point]) * (place - point as f64) as f32
        };
        at_rms(&cycles.map(read).collect::<Vec<_>>(), SOURCE_RMS)
    }

    /// How many cycles the grid has made by each frame. Slow swings of frequency are the largest.
    fn grid_cycles(&self, mains_hz: f64) -> impl Iterator<Item = f64> {
        let mut random = self.random("grid");
        let swings = [(90.0, 4e-4), (31.0, 2e-4), (11.0, 7e-5), (3.7, 2e-5)].map(|(seconds, depth)| {
            (f64::from(seconds * random.between(0.8, 1.25)), depth, f64::from(random.between(0.0, 1.0)))
        });
        let rate = f64::from(self.rate_hz);
        let (mut cycles, mut advance) = (0.0, 0.0);
        (0..self.frames).map(move |frame| {
            if frame % 32 == 0 {
                let now = frame as f64 / rate;
                let offsets =
                    swings.iter().map(|(period, depth, phase)| depth * (TAU * (now / period + phase)).sin());
                advance = mains_hz * (1.0 + offsets.sum::<f64>()) / rate;
            }
            cycles += advance;
            cycles
        })
    }

    /// Rushing air that falls off with frequency, the resonances of a housing, and the tone of the blades.
    pub fn fan(&self) -> Vec<f32> {
        let (rate, mut random) = (self.rate(), self.random("fan"));
        let mut rumble = LowPass::new(random.between(150.0, 400.0), rate);
        let mut rush = LowPass::new(random.between(1500.0, 3000.0), rate);
        let mut housing =
            [600.0, 1700.0].map(|hz| Resonator::new(hz * random.between(0.7, 1.3), 0.25 * hz, rate));
        let air: Vec<f32> = (0..self.frames)
            .map(|_| {
                let ringing: f32 = housing.iter_mut().map(|part| part.next(random.normal())).sum();
                rumble.next(random.normal()) + 0.15 * rush.next(random.normal()) + 0.06 * ringing
            })
            .collect();
        let blade_hz = f64::from(random.between(127.0, 143.0).min(0.1 * rate));
        let blades: Vec<f32> = (0..self.frames)
            .map(|frame| {
                let now = frame as f64 / f64::from(self.rate_hz);
                let wave = (TAU * (blade_hz * now + 0.3 * (1.3 * now).sin()).fract()).sin() as f32;
                wave + 0.8 * (wave * wave - 0.5)
            })
            .collect();
        let machine = sum(&at_rms(&air, 1.0), &at_rms(&blades, 0.3));
        at_rms(&sum(&machine, &random.hiss(self.frames, 0.02)), SOURCE_RMS)
    }
}
