//! The harmonics of one channel, followed under several beliefs at once. The best forecaster is heard.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{Packed, TINY, positions, splat},
    simd,
};

use super::{
    gains::{Gains, ProcessNoise},
    phase::Evidence,
    readings::Readings,
};

/// The gains are steady, creep, move with a guitarist, or jump.
const PROCESS_NOISES: [ProcessNoise; 4] = [
    ProcessNoise { level: 1e-11, slope: 0.0 },
    ProcessNoise { level: 1e-9, slope: 1e-9 },
    ProcessNoise { level: 1e-7, slope: 1e-6 },
    ProcessNoise { level: 1e-2, slope: 1e-5 },
];
const BELIEFS: usize = PROCESS_NOISES.len();
const STEADY: usize = 0;
const SUDDEN: usize = BELIEFS - 1;
/// Forecasts are judged at about the range at which they are played.
const FORECAST_HOPS: usize = 3;
/// The share of the losses kept in each hop. More is surer of the best belief, and slower to change it.
const LOSS_MEMORY: f32 = 0.95;
/// The loss added to the unsteady beliefs for each harmonic, so that one odd harmonic cannot bring them in.
const HANDICAP: f32 = 0.03;
/// The steady belief starts again from the best one when it is behind by this much for each harmonic, and
/// by more than chance. It then gets so many hops to prove itself.
const BEATEN_BY: f32 = 0.07;
const BEATEN_BY_CHANCE: f32 = 2.0;
const RESTART_HOPS: u32 = 100;
/// No harmonic is taken to be measured better than this share of its power.
const FINEST_READING: f32 = 1e-8;

#[derive(Clone, Copy, Default)]
struct Contest {
    losses: [f32; BELIEFS],
    /// The harmonics that could be told from the rest of the signal, summed as the losses are.
    harmonics: f32,
    best: usize,
    hops_since_restart: u32,
}

#[derive(Clone)]
pub struct Bank {
    level: Level,
    pub readings: Readings,
    gains: Vec<[Gains; BELIEFS]>,
    /// For each group, the forecasts of the last hops under each belief.
    forecasts: Vec<[[Packed; BELIEFS]; FORECAST_HOPS]>,
    /// Hum that the path filter no longer removes, as it was taken out of its input.
    pub carried: Vec<Packed>,
    contest: Contest,
    hops_learnt: usize,
}

impl Bank {
    pub fn new(groups: usize) -> Self {
        Self {
            level: simd::level(),
            readings: Readings::new(groups),
            gains: vec![[Gains::SILENT; BELIEFS]; groups],
            forecasts: vec![[[Packed::ZERO; BELIEFS]; FORECAST_HOPS]; groups],
            carried: vec![Packed::ZERO; groups],
            contest: Contest::default(),
            hops_learnt: 0,
        }
    }

    /// Moves on to the newest reading, and adds what it says about the phase.
    pub fn advance(&mut self, learning: bool, evidence: &mut Evidence) {
        if self.hops_learnt > 0 && self.readings.windows() > 0 {
            dispatch!(self.level, simd => self.expect(simd, learning, evidence));
        }
    }

    #[simd]
    fn expect<S: Simd>(&mut self, simd: S, learning: bool, evidence: &mut Evidence) {
        self.readings.look(simd, evidence.len());
        if learning {
            let recent = self.readings.windows().min(2) - 1;
            for ((gains, views), carried) in
                self.gains.iter_mut().zip(&self.readings.views).zip(&self.carried)
            {
                for (gains, process_noise) in gains.iter_mut().zip(PROCESS_NOISES) {
                    gains.advance(simd, process_noise, carried.load(simd), &views[recent]);
                }
            }
        }
        for (window, vote) in evidence.iter_mut().enumerate().take(self.readings.windows()) {
            let (mut pull, mut information) = (splat(simd, 0.0), splat(simd, 0.0));
            for (group, (gains, views)) in self.gains.iter().zip(&self.readings.views).enumerate() {
                let gains = &gains[self.contest.best];
                let (surprise, noise) = gains.surprise(simd, window, &views[window]);
                let gain = gains.predict(simd, 0.0) + self.carried[group].load(simd);
                let turned = gain.scaled(positions(simd, group) + 1.0);
                let trust = gain.power().mul_add(FINEST_READING, noise + gains.variance(simd)).recip();
                pull = surprise.cross(turned).mul_add(trust, pull);
                information = turned.power().mul_add(trust, information);
            }
            vote.pull += f64::from(pull.reduce_sum());
            vote.information += f64::from(information.reduce_sum());
        }
    }

    /// Learns from the readings, once the errors of the phases that they were measured against are known.
    pub fn learn(&mut self, learning: bool, phase_errors: &[f64]) {
        dispatch!(self.level, simd => self.readings.correct(simd, phase_errors, &self.carried));
        if learning && self.readings.windows() > 0 {
            dispatch!(self.level, simd => self.update(simd));
            self.hops_learnt = self.hops_learnt.wrapping_add(1).max(1);
            self.choose();
        }
    }

    #[simd]
    fn update<S: Simd>(&mut self, simd: S) {
        let windows = self.readings.windows();
        self.readings.look(simd, windows);
        let (mut losses, mut harmonics) = ([splat(simd, 0.0); BELIEFS], splat(simd, 0.0));
        for (group, (gains, views)) in self.gains.iter_mut().zip(&self.readings.views).enumerate() {
            if self.hops_learnt == 0 {
                *gains = [Gains::from_first(simd, &views[0]); BELIEFS];
            }
            for (window, view) in views.iter().enumerate().take(windows) {
                for gains in &mut *gains {
                    gains.observe(simd, window, view);
                }
            }
            let forecasts = &mut self.forecasts[group][self.hops_learnt % FORECAST_HOPS];
            let (reading, carried) =
                (self.readings.newest()[group].load(simd), self.carried[group].load(simd));
            let (mut misses, mut total) = ([splat(simd, 0.0); BELIEFS], splat(simd, TINY));
            for ((gains, forecast), miss) in gains.iter().zip(&mut *forecasts).zip(&mut misses) {
                *miss = (reading - forecast.load(simd)).power();
                total += *miss;
                *forecast = gains.predict(simd, FORECAST_HOPS as f32).pack();
            }
            let hum = (forecasts[STEADY].load(simd) + carried)
                .power()
                .max((forecasts[SUDDEN].load(simd) + carried).power());
            let presence = hum / (misses[STEADY].min(misses[SUDDEN]) + hum + TINY);
            harmonics += presence;
            let weight = presence / total;
            for (loss, miss) in losses.iter_mut().zip(misses) {
                *loss = miss.mul_add(weight, *loss);
            }
        }
        let harmonics = harmonics.reduce_sum();
        self.contest.harmonics = LOSS_MEMORY * self.contest.harmonics + harmonics;
        for (belief, (sum, loss)) in self.contest.losses.iter_mut().zip(losses).enumerate() {
            *sum = LOSS_MEMORY * *sum
                + loss.reduce_sum()
                + if belief == STEADY { 0.0 } else { HANDICAP * harmonics };
        }
    }

    fn choose(&mut self) {
        let Contest { losses, harmonics, best, hops_since_restart } = &mut self.contest;
        *best = (0..BELIEFS).min_by(|a, b| losses[*a].total_cmp(&losses[*b])).unwrap_or(STEADY);
        *hops_since_restart = hops_since_restart.saturating_add(1);
        let beaten = losses[STEADY] > losses[*best] + BEATEN_BY * *harmonics + BEATEN_BY_CHANCE;
        if beaten && *hops_since_restart > RESTART_HOPS {
            self.gains.iter_mut().for_each(|gains| gains[STEADY] = gains[*best].steadied());
            *hops_since_restart = 0;
        }
    }

    /// The gain of each harmonic `hops` after the newest reading.
    pub fn forecast(&self, hops: f32, forecast: &mut [Packed]) {
        dispatch!(self.level, simd => self.predict(simd, self.contest.best, hops, forecast));
    }

    /// The part of each harmonic that holds still.
    pub fn steady_part(&self, gains: &mut [Packed]) {
        dispatch!(self.level, simd => self.predict(simd, STEADY, 0.0, gains));
    }

    #[simd]
    fn predict<S: Simd>(&self, simd: S, belief: usize, hops: f32, forecast: &mut [Packed]) {
        for (group, forecast) in forecast.iter_mut().enumerate() {
            let gain = self.gains[group][belief].predict(simd, hops) + self.carried[group].load(simd);
            *forecast = gain.pack();
        }
    }

    pub fn is_steady(&self) -> bool {
        self.contest.best == STEADY
    }

    pub fn reset(&mut self) {
        self.readings.reset();
        self.gains.fill([Gains::SILENT; BELIEFS]);
        self.forecasts.fill([[Packed::ZERO; BELIEFS]; FORECAST_HOPS]);
        self.carried.fill(Packed::ZERO);
        (self.contest, self.hops_learnt) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use crate::hum::phase::SMOOTHED;
    use signals::Take;
    use unhum_dsp::lanes::LANES;

    use super::*;

    /// The worst error of the forecast after 400 cycles of noisy readings of these gains, and whether they seem steady.
    fn follow(gain: impl Fn(usize) -> f32) -> (f32, bool) {
        const CYCLES: usize = 400;
        let (mut bank, noise) =
            (Bank::new(1), Take { seed: 1, rate_hz: 50, frames: 2 * LANES * CYCLES }.hiss(0.01));
        for (cycle, [re, im]) in noise.as_chunks::<LANES>().0.as_chunks().0.iter().enumerate() {
            bank.readings.push()[0] = Packed { re: re.map(|noise| gain(cycle) + noise), im: *im };
            bank.advance(true, &mut Evidence::default());
            bank.learn(true, &[0.0; SMOOTHED]);
        }
        let mut forecast = [Packed::ZERO];
        bank.forecast(3.0, &mut forecast);
        let errors =
            forecast[0].re.iter().zip(forecast[0].im).map(|(re, im)| (re - gain(CYCLES + 2)).hypot(im));
        (errors.fold(0.0, f32::max), bank.is_steady())
    }

    #[test]
    fn averages_a_steady_gain_and_follows_one_that_moves() {
        let (steady, moving) = (follow(|_| 1.0), follow(|cycle| 1.0 + 0.3 * (0.02 * cycle as f32).sin()));
        assert!(steady.0 < 0.003 && steady.1, "{steady:?}");
        assert!(moving.0 < 0.04 && !moving.1, "{moving:?}");
    }
}
