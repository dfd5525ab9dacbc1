//! Plays the hum of one channel, gliding from each forecast to the next.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    fir::BLOCK,
    harmonics::{Comb, Turns},
    lanes::{LANES, Packed},
    simd,
};

#[derive(Clone)]
pub struct Oscillator {
    level: Level,
    /// Where the gains will be when this hop ends.
    pub gains: Vec<Packed>,
    phasors: Vec<Packed>,
    changes: Vec<Packed>,
    /// The groups from this one up are silent.
    sounding: usize,
    /// The tick under way.
    pub samples: [f32; BLOCK],
}

impl Oscillator {
    pub fn new(groups: usize) -> Self {
        let silence = vec![Packed::ZERO; groups];
        Self {
            level: simd::level(),
            gains: silence.clone(),
            phasors: silence.clone(),
            changes: silence,
            sounding: 0,
            samples: [0.0; BLOCK],
        }
    }

    /// Starts a hop at the fundamental's `phase`, heading for the `gains`.
    pub fn aim(&mut self, gains: &[Packed], phase: f64, hop: usize) {
        dispatch!(self.level, simd => self.glide(simd, gains, phase, hop));
    }

    #[simd]
    fn glide<S: Simd>(&mut self, simd: S, gains: &[Packed], phase: f64, hop: usize) {
        let mut turns = Turns::new(simd, phase);
        self.sounding = 0;
        for (group, target) in gains.iter().enumerate() {
            let (from, to, turn) = (self.gains[group].load(simd), target.load(simd), turns.take());
            self.phasors[group] = (from * turn).pack();
            self.changes[group] = ((to - from) * turn).scaled(LANES as f32 / hop as f32).pack();
            self.gains[group] = *target;
            if (from.power() + to.power()).reduce_max() > 0.0 {
                self.sounding = group + 1;
            }
        }
    }

    pub fn play_tick(&mut self, comb: &Comb) {
        dispatch!(self.level, simd => self.sound(simd, comb));
    }

    #[simd]
    fn sound<S: Simd>(&mut self, simd: S, comb: &Comb) {
        for samples in self.samples.chunks_exact_mut(LANES) {
            comb.sound(simd, &mut self.phasors[..self.sounding], &mut self.changes, samples);
        }
    }

    pub fn reset(&mut self) {
        self.gains.fill(Packed::ZERO);
        (self.sounding, self.samples) = (0, [0.0; BLOCK]);
    }
}
