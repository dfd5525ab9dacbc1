//! What is left of the primary, cell by cell, and how far each cell can be trusted.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{LANES, Lane, Packed, TINY, blur, load, positions, splat},
    simd,
};

use super::framing::OVERLAP;

/// The share of a loud frame's power that the next still bears. More is safer, and wastes short gaps.
const RELEASE: f32 = 0.2;
/// How fast the floor may rise in a hop. Faster notices a change sooner, and trusts speech more.
const FLOOR_RISE: f32 = 1.3;
/// The floor as a share of the power, at least: one silent moment must not outweigh all others.
const LOWEST_FLOOR: f32 = 3e-3;
/// The share of the cells that say something new, as frames overlap and the window blurs bins.
const INDEPENDENT_CELLS: f32 = 0.2;

pub struct Residual {
    level: Level,
    /// The spectrum of the primary less the prediction.
    pub error: Vec<Packed>,
    /// The power around each cell, which stands for the wanted signal's.
    pub power: Vec<Lane>,
    /// What that power falls to in the gaps: no less than what is still to be learnt.
    pub floor: Vec<Lane>,
    /// The error, scaled to `floor / power` in power.
    pub weighted: Vec<Packed>,
    instant: Vec<Lane>,
    frames_heard: usize,
}

impl Residual {
    pub fn new(groups: usize) -> Self {
        Self {
            level: simd::level(),
            error: vec![Packed::ZERO; groups],
            power: vec![[0.0; LANES]; groups],
            floor: vec![[0.0; LANES]; groups],
            weighted: vec![Packed::ZERO; groups],
            instant: vec![[0.0; LANES]; groups],
            frames_heard: 0,
        }
    }

    /// Works out the rest from a new `error`.
    pub fn weigh(&mut self) {
        dispatch!(self.level, simd => self.follow_power(simd));
        self.frames_heard = self.frames_heard.saturating_add(1);
    }

    #[simd]
    fn follow_power<S: Simd>(&mut self, simd: S) {
        for (instant, error) in self.instant.iter_mut().zip(&self.error) {
            *instant = error.load(simd).power().to_array();
        }
        blur::<S, 1, 15>(simd, &mut self.instant, 1.0 / 3.0);
        // The first frames are partly the silence from before the start.
        let rise = if self.frames_heard < OVERLAP { 1.0 / TINY } else { FLOOR_RISE };
        for group in 0..self.error.len() {
            let instant = load(simd, &self.instant[group]) + TINY;
            let power = instant.max((load(simd, &self.power[group]) - instant).mul_add(RELEASE, instant));
            let floor = ((load(simd, &self.floor[group]) + TINY) * rise).max(power * LOWEST_FLOOR).min(power);
            self.weighted[group] = self.error[group].load(simd).scaled(floor.sqrt() / power).pack();
            (self.power[group], self.floor[group]) = (power.to_array(), floor.to_array());
        }
    }

    /// By how many samples the noise comes later than the `predicted` spectrum, and the inverse of
    /// that figure's variance. A small slip `δ` leaves the error `−jωδ` times the prediction.
    pub fn slip(&self, predicted: &[Packed]) -> (f64, f64) {
        let (pull, information) = dispatch!(self.level, simd => self.regress_on_slope(simd, predicted));
        (f64::from(pull / (information + TINY)), f64::from(information * INDEPENDENT_CELLS))
    }

    #[simd]
    fn regress_on_slope<S: Simd>(&self, simd: S, predicted: &[Packed]) -> (f32, f32) {
        let radians_per_bin = std::f32::consts::PI / (self.error.len() * LANES) as f32;
        let (mut pull, mut information) = (splat(simd, 0.0), splat(simd, 0.0));
        for (group, (error, predicted)) in self.error.iter().zip(predicted).enumerate() {
            let slope = predicted.load(simd).scaled(positions(simd, group) * radians_per_bin);
            let power = load(simd, &self.power[group]);
            pull += slope.cross(error.load(simd)) / power;
            information += slope.power() / power;
        }
        (pull.reduce_sum(), information.reduce_sum())
    }

    pub fn reset(&mut self) {
        self.power.fill([0.0; LANES]);
        self.floor.fill([0.0; LANES]);
        self.frames_heard = 0;
    }
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, difference, scaled, sum, through};

    use crate::path::testing::{self, RATE_HZ};

    #[test]
    fn measures_a_slip_of_a_tenth_of_a_sample_either_way() {
        let noise = through(&Take::new(1, RATE_HZ, 1.0).hiss(0.1), &[0.0625, 0.25, 0.375, 0.25, 0.0625]);
        let slope = scaled(&difference(&delayed(&noise, 1), &delayed(&noise, -1)), 0.5);
        for truth in [0.1, -0.1] {
            let error = sum(&scaled(&slope, truth), &Take::new(2, RATE_HZ, 1.0).hiss(0.02));
            let mut slips = Vec::new();
            testing::observe(&noise, &error, |predicted, residual| {
                slips.push(residual.slip(predicted.frames.aged(0)).0)
            });
            let slip = slips.iter().sum::<f64>() / slips.len() as f64;
            // Each cell counts for less the larger its own error is, which halves the estimate.
            assert!((0.4..0.7).contains(&(slip / f64::from(truth))), "{slip}");
        }
    }
}
