//! Gains that change, as when a guitarist moves in a field.
//!
//! One movement changes every harmonic at once, so the gains are first fitted as mixtures of a few shared curves.
//! The harmonics that the wanted signal leaves clear then speak for those that it covers.

use num_complex::Complex64;
use rayon::prelude::*;
use unhum_dsp::{
    fft::Complex32,
    level::{energy, mean},
};

use super::harmonic::{Coverage, Harmonic};
use crate::two_pass::smoother::{CHOICES, Observations, best, narrowed, roughnesses};

/// How fast a gain's slope may wander, relative to its power, in 1/s³. The most is a full swing in about a second.
const GAIN_ROUGHNESS: (f64, f64) = (1e-9, 10.0);
/// The logarithm of the odds against each step by which one harmonic varies more or less than the rest.
const STRAY_COST: f64 = 0.7;
/// No harmonic varies more steps than this beyond the rest. One that seems to has a held note on it.
const FARTHEST_STRAY: usize = 1;
/// A coil in a field has three ways to turn.
const MOST_MOVEMENTS: usize = 3;
/// With fewer harmonics than this to each movement, sharing saves nothing.
const HARMONICS_A_MOVEMENT: usize = 4;
/// Gains jump if, from one such time to the next, they change by this share of their power.
const JUMP_SECONDS: f64 = 0.4;
const JUMP_SHARE: f32 = 0.1;
const ROUNDS: usize = 6;

/// A harmonic, and its gain as a mixture of the movements.
struct MixedHarmonic<'a> {
    harmonic: &'a mut Harmonic,
    power: f64,
    shares: Vec<Complex32>,
    mixture: Vec<Complex32>,
}

struct GainModel<'a> {
    members: Vec<MixedHarmonic<'a>>,
    /// The first one is constant.
    movements: Vec<Vec<f32>>,
    coverage: &'a Coverage,
    roughnesses: [f64; CHOICES],
}

#[derive(Default)]
pub struct Modulation {
    /// How many free real numbers the gains amount to.
    pub freedom: f64,
    /// Whether they were found to move together.
    pub is_shared: bool,
}

/// Lets steady gains move as far as the evidence supports.
pub fn fit<'a>(harmonics: Vec<&'a mut Harmonic>, coverage: &'a Coverage, knot_seconds: f64) -> Modulation {
    let Some(knots) = harmonics.first().map(|harmonic| harmonic.gains.len()) else {
        return Modulation::default();
    };
    let member = |harmonic: &'a mut Harmonic| MixedHarmonic {
        power: harmonic.power(),
        shares: vec![harmonic.gains[0]],
        mixture: harmonic.gains.clone(),
        harmonic,
    };
    let mut modulation = GainModel {
        members: harmonics.into_iter().map(member).collect(),
        movements: vec![vec![1.0; knots]],
        coverage,
        roughnesses: roughnesses(GAIN_ROUGHNESS.0, GAIN_ROUGHNESS.1)
            .map(|modulation| modulation * knot_seconds.powi(3)),
    };
    let mut evidence = modulation.evidence();
    let (mut shared_freedom, mut own_freedom) = (0.0, 0.0);
    while consensus(&evidence) > 0
        && modulation.movements.len() <= (MOST_MOVEMENTS).min(modulation.members.len() / HARMONICS_A_MOVEMENT)
    {
        shared_freedom = modulation.add_movement(&evidence);
        evidence = modulation.evidence();
    }
    for _ in 0..ROUNDS {
        if consensus(&evidence) == 0 {
            break;
        }
        own_freedom = modulation.fit_alone(&evidence);
        evidence = modulation.evidence();
    }
    Modulation {
        freedom: shared_freedom
            + 2.0 * (own_freedom + (modulation.members.len() * modulation.movements.len()) as f64),
        is_shared: modulation.movements.len() > 1,
    }
}

/// The knot at which the gains change most, if that is faster than a movement would change them.
pub fn jump(harmonics: &[Harmonic], knot_seconds: f64) -> Option<usize> {
    let span = ((JUMP_SECONDS / knot_seconds) as usize).max(3);
    let level = |harmonic: &Harmonic, start: usize| {
        let cells = || harmonic.observed().zip(&harmonic.information).skip(start).take(span);
        let total = cells().map(|(_, weight)| weight).sum::<f32>();
        let mean = cells().map(|(value, weight)| value * weight).sum::<Complex32>() / total;
        // The weights cannot say how well the mean is known, as they take a jump itself for noise.
        let scatter = cells().map(|(value, weight)| (value - mean).norm_sqr() * weight).sum::<f32>() / total;
        (mean, 3.0 * scatter / span as f32)
    };
    let jump_at = |start: usize| {
        let (mut jump, mut total) = (0.0, 0.0);
        for harmonic in harmonics {
            let ((before, variance), (after, other_variance)) =
                (level(harmonic, start), level(harmonic, start + span + 2));
            let power = before.norm_sqr().max(after.norm_sqr()) + 1e-20;
            let chance = (variance + other_variance) / power;
            // Where nothing was observed, `chance` is not a number and fails this test too.
            if chance < 0.3 {
                (jump, total) = (jump + (after - before).norm_sqr() / power - chance, total + 1.0);
            }
        }
        // A few harmonics alone are as likely a note.
        jump / f32::max(total, 0.5 * harmonics.len() as f32)
    };
    let starts = (0..harmonics[0].gains.len().saturating_sub(2 * span + 2)).step_by(2);
    let start = 2 * best(starts.map(|start| jump_at(start).into()));
    (jump_at(start) > JUMP_SHARE).then_some(start + span + 1)
}

/// The roughness that the harmonics agree on, or zero if they see no modulation beyond chance.
fn consensus(evidence: &[[f64; CHOICES]]) -> usize {
    // Roots, so that no single harmonic decides.
    let votes = |choice: usize| {
        evidence.iter().map(|own| own[choice].abs().sqrt().copysign(own[choice])).sum::<f64>()
    };
    let choice = best((0..CHOICES).map(votes));
    if votes(choice) > 1.5 * (evidence.len() as f64).sqrt() { choice } else { 0 }
}

impl MixedHarmonic<'_> {
    /// The observations, less the mixture.
    fn rest(&self) -> Observations {
        let values = self.harmonic.observed().zip(&self.mixture).map(|(value, mixture)| value - mixture);
        Observations::new(values, self.harmonic.information.clone(), 100.0 * self.power)
    }

    /// Weighted least squares for the shares, by Gauss–Seidel sweeps over the few normal equations.
    fn mix(&mut self, movements: &[Vec<f32>]) {
        let weighted = |movement: &Vec<f32>| -> Vec<f32> {
            movement.iter().zip(&self.harmonic.information).map(|(a, b)| a * b).collect()
        };
        let equation = |row: Vec<f32>| {
            let products: Vec<f32> =
                movements.iter().map(|other| row.iter().zip(other).map(|(a, b)| a * b).sum()).collect();
            (
                products,
                self.harmonic.observed().zip(&row).map(|(value, weight)| value * weight).sum::<Complex32>(),
            )
        };
        let equations: Vec<_> = movements.iter().map(weighted).map(equation).collect();
        self.shares.resize(movements.len(), Complex32::ZERO);
        for _ in 0..100 {
            for (index, (products, target)) in equations.iter().enumerate() {
                // No movement is expected to be larger than the gain itself.
                let prior_precision = if index == 0 { 1e-20 } else { 1.0 / self.power as f32 };
                let reached: Complex32 =
                    self.shares.iter().zip(products).map(|(share, product)| share * product).sum();
                let share = &mut self.shares[index];
                *share += (target - reached - *share * prior_precision) / (products[index] + prior_precision);
            }
        }
        self.mixture.fill(Complex32::ZERO);
        for (share, movement) in self.shares.iter().zip(movements) {
            self.mixture.iter_mut().zip(movement).for_each(|(gain, movement)| *gain += share * movement);
        }
        self.harmonic.gains.clone_from(&self.mixture);
    }

    /// Weights that were formed under a steady gain can hide the very times at which it moves. So the shares are
    /// fitted again from even weights, and the better fit is kept.
    fn mix_afresh(&mut self, movements: &[Vec<f32>], coverage: &Coverage) {
        let mut harmonic = self.harmonic.clone();
        harmonic.forget_weights(coverage);
        let mut fresh = MixedHarmonic {
            harmonic: &mut harmonic,
            power: self.power,
            shares: self.shares.clone(),
            mixture: self.mixture.clone(),
        };
        for _ in 0..ROUNDS {
            fresh.mix(movements);
            fresh.harmonic.weigh(coverage);
        }
        if fresh.harmonic.likelihood(coverage) > self.harmonic.likelihood(coverage) {
            (self.shares, self.mixture) = (fresh.shares, fresh.mixture);
            *self.harmonic = harmonic;
        }
    }
}

impl GainModel<'_> {
    fn evidence(&self) -> Vec<[f64; CHOICES]> {
        self.members
            .par_iter()
            .map(|member| member.rest().evidence(&self.roughnesses.map(|own| own * member.power)))
            .collect()
    }

    /// Starts a movement from the harmonic that shows one most clearly, then fits the shares and the movements
    /// in turn. Returns how many free numbers the movements amount to.
    fn add_movement(&mut self, evidence: &[[f64; CHOICES]]) -> f64 {
        let choice = consensus(evidence);
        let clearest = &self.members[best(evidence.iter().map(|own| own[choice]))];
        let curve = clearest.rest().curve(self.roughnesses[choice] * clearest.power);
        let axis = curve.iter().map(|point| point * point).sum::<Complex64>().sqrt();
        self.movements.push(curve.iter().map(|point| (point * axis.conj()).re as f32).collect());
        let mut freedom = 0.0;
        for round in 0..=ROUNDS {
            if round > 0 {
                freedom = (1..self.movements.len()).map(|index| self.refit_movement(index)).sum();
            }
            self.movements[1..].iter_mut().for_each(|movement| standardise(movement));
            self.members.par_iter_mut().for_each(|member| {
                member.mix(&self.movements);
                if round % 3 == 1 {
                    member.mix_afresh(&self.movements, self.coverage)
                } else {
                    member.harmonic.weigh(self.coverage)
                }
            });
        }
        freedom
    }

    fn refit_movement(&mut self, index: usize) -> f64 {
        let movement = &mut self.movements[index];
        let (mut pulls, mut information) = (vec![0.0; movement.len()], vec![0.0; movement.len()]);
        for MixedHarmonic { harmonic, shares, .. } in &self.members {
            let cells = harmonic.residual.iter().zip(&harmonic.information);
            for ((pull, total), (error, weight)) in pulls.iter_mut().zip(&mut information).zip(cells) {
                *pull += 2.0 * weight * (error * shares[index].conj()).re;
                *total += 2.0 * weight * shares[index].norm_sqr();
            }
        }
        let values: Vec<Complex32> = movement
            .iter()
            .zip(pulls)
            .zip(&information)
            .map(|((old, pull), total)| (old + pull / (total + 1e-20)).into())
            .collect();
        let observations = Observations::new(values, information, 100.0);
        let choices = self.roughnesses.map(|roughness| 100.0 * roughness);
        let roughness = choices[best(observations.evidence(&choices))];
        for (knot, (old, new)) in movement.iter_mut().zip(observations.curve(roughness)).enumerate() {
            for MixedHarmonic { harmonic, shares, .. } in &mut self.members {
                let change = shares[index] * (new.re as f32 - *old);
                harmonic.gains[knot] += change;
                harmonic.residual[knot] -= change;
            }
            *old = new.re as f32;
        }
        observations.freedom(roughness)
    }

    /// Lets each harmonic vary on its own around its mixture. Returns how many free complex numbers that took.
    fn fit_alone(&mut self, evidence: &[[f64; CHOICES]]) -> f64 {
        let shared = consensus(evidence);
        let refit = |(member, evidence): (&mut MixedHarmonic, &[f64; CHOICES])| {
            let odds = |choice: usize| evidence[choice] - STRAY_COST * choice.abs_diff(shared) as f64;
            let roughness = self.roughnesses[best((0..CHOICES.min(shared + FARTHEST_STRAY + 1)).map(odds))]
                * member.power;
            let rest = member.rest();
            let gains = rest
                .curve(roughness)
                .into_iter()
                .zip(&member.mixture)
                .map(|(own, mixture)| narrowed(own) + mixture);
            member.harmonic.gains = gains.collect();
            member.harmonic.choose_resolution(self.coverage);
            rest.freedom(roughness)
        };
        self.members.par_iter_mut().zip(evidence).map(refit).collect::<Vec<f64>>().iter().sum()
    }
}

/// Gives a movement a mean of zero and a mean square of one.
fn standardise(movement: &mut [f32]) {
    let mean = mean(movement);
    let spread = (energy(movement) / movement.len() as f64 - mean * mean).max(1e-60).sqrt();
    movement.iter_mut().for_each(|point| *point = ((f64::from(*point) - mean) / spread) as f32);
}
