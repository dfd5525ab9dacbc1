//! A Kalman filter in every bin, on how the taps of all references are wrong.
//!
//! The error in a bin is taken as `E = Σ xₗ·wₗ + S`, with `xₗ` one reference at one lag and `S` the
//! wanted signal. The estimate of `w` is handed on to the taps at once, so only its covariance `P` is
//! kept: `k = P·conj(x)`, `s = R + x·k`, `w = k·E/s`, `P −= k·kᴴ/s`.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{LANES, Lane, Packed, TINY, load, splat},
    simd,
};

use super::{
    branch::Branch, framing::Framing, misalignment::Excitation, reference::ReferenceSpectra,
    residual::Residual, states::States,
};

/// `R` over the power around a cell. More learns deeper under music; less learns a room sooner.
const MEASUREMENT_NOISE: f32 = 2.5;
/// The share of `k·kᴴ/s` that is taken off `P`. It is below one because frames overlap.
const CERTAINTY_GAINED: f32 = 0.8;
/// The diagonal grows by this share in a hop, which keeps `P` positive through rounding. More gains a little on buzz,
/// but only the least is safe with several references: the variance of alike ones' difference never falls.
const GROWTH: f32 = 1e-5;
const LEAST_GROWTH: f32 = 2.0 * f32::EPSILON;

pub struct Kalman {
    level: Level,
    groups: usize,
    growth: f32,
    pub states: States,
    /// `P` for each group of bins.
    covariances: Vec<Packed>,
    stride: usize,
    spare: Vec<Packed>,
    /// For each state, the spectrum of `w`.
    changes: Vec<Packed>,
    /// `conj(x)` and `k` of the group in hand.
    regressors: Vec<Packed>,
    gains: Vec<Packed>,
    /// For each reference, how strongly it sounds in that group, and its part of `x·k`.
    excitations: Vec<(Excitation, Lane)>,
}

impl Kalman {
    pub fn new(framing: Framing, references: usize) -> Self {
        let (groups, lags) = (framing.frame_groups(), framing.longest_span + 1);
        // Odd strides keep the rows from falling into the same sets of the cache.
        let stride = States::most_cells(references * lags) | 1;
        Self {
            level: simd::level(),
            groups,
            growth: 1.0 + if references > 1 { LEAST_GROWTH } else { GROWTH },
            states: States::new(references, lags),
            covariances: vec![Packed::ZERO; groups * stride],
            stride,
            spare: vec![Packed::ZERO; stride],
            changes: vec![Packed::ZERO; references * lags * (groups + 1)],
            regressors: vec![Packed::ZERO; references * lags],
            gains: vec![Packed::ZERO; references * lags],
            excitations: vec![(Excitation::default(), [0.0; LANES]); references],
        }
    }

    /// Every group must be learnt once each time that the states are arranged.
    pub fn learn(
        &mut self,
        groups: Range<usize>,
        branches: &mut [Branch],
        references: &[ReferenceSpectra],
        residual: &Residual,
    ) {
        for group in groups {
            self.states
                .rearrange(&mut self.covariances[group * self.stride..][..self.stride], &mut self.spare);
            dispatch!(self.level, simd => self.learn_group(simd, group, branches, references, residual));
        }
    }

    /// What was learnt in this hop for the `index`th lag of a reference.
    pub fn change(&self, reference: usize, index: usize) -> &[Packed] {
        &self.changes[self.states.rows_of(reference)[index] * (self.groups + 1)..][..self.groups]
    }

    #[simd]
    fn learn_group<S: Simd>(
        &mut self,
        simd: S,
        group: usize,
        branches: &mut [Branch],
        references: &[ReferenceSpectra],
        residual: &Residual,
    ) {
        for (reference, (branch, spectra)) in branches.iter_mut().zip(references).enumerate() {
            if branch.is_learning() {
                self.predict(simd, group, reference, branch, spectra, residual);
            } else {
                self.states.rows_of(reference).iter().for_each(|&row| self.regressors[row] = Packed::ZERO);
            }
        }
        self.find_gains(simd, group);

        let mut expected = splat(simd, 0.0);
        for (reference, (_, own)) in self.excitations.iter_mut().enumerate() {
            let mut sum = splat(simd, 0.0);
            for &row in self.states.rows_of(reference) {
                sum += self.gains[row].load(simd).dot(self.regressors[row].load(simd));
            }
            (*own, expected) = (sum.to_array(), expected + sum);
        }
        for (branch, (excitation, own)) in branches.iter_mut().zip(&self.excitations) {
            if branch.is_learning() {
                // The errors of references that are alike cancel, and then only their sum matters.
                branch.misalignment.observe(
                    simd,
                    group,
                    excitation,
                    load(simd, own).abs().min(expected.abs()),
                );
            }
        }
        let innovation_power = load(simd, &residual.power[group]).mul_add(MEASUREMENT_NOISE, expected);
        let weight = expected.simd_gt(0.0).select(innovation_power.recip(), splat(simd, 0.0));

        let (covariance, error) =
            (&mut self.covariances[group * self.stride..], residual.error[group].load(simd));
        for (index, (row, gain)) in self.states.rows.iter().zip(&self.gains).enumerate() {
            let gain = gain.load(simd).scaled(weight);
            self.changes[index * (self.groups + 1) + group] = (gain * error).pack();
            let loss = gain.scaled(-CERTAINTY_GAINED);
            for (cell, other) in covariance[row.offset..].iter_mut().zip(&self.gains[row.block_start..=index])
            {
                *cell = cell.load(simd).plus_product(loss, other.load(simd).conj()).pack();
            }
        }
    }

    /// The prediction step for one reference's states: reads their `x`, and adds their process noise.
    #[inline(always)]
    fn predict<S: Simd>(
        &mut self,
        simd: S,
        group: usize,
        reference: usize,
        branch: &mut Branch,
        spectra: &ReferenceSpectra,
        residual: &Residual,
    ) {
        let (states, mut energy) = (&self.states, splat(simd, TINY));
        let rows = states.rows_of(reference);
        for (&row, lag) in rows.iter().zip(branch.span.lags.clone()) {
            let cell = spectra.frames.aged(lag)[group].load(simd);
            energy += cell.power();
            self.regressors[row] = cell.conj().pack();
        }
        let excitation = &mut self.excitations[reference].0;
        *excitation = Excitation::new(energy, rows.len(), load(simd, &spectra.mean_power[group]));
        let (power, tones) =
            (load(simd, &residual.power[group]), load(simd, &branch.tones.coherent_shares[group]));
        let covariance = &mut self.covariances[group * self.stride..];
        branch.misalignment.add_process_noise(
            group,
            excitation,
            &branch.span,
            [power, tones],
            #[inline(always)]
            |index, noise| {
                let variance = &mut covariance[states.diagonal(rows[index])].re;
                *variance = load(simd, variance).max(0.0).mul_add(self.growth, noise).to_array();
            },
        );
    }

    /// Works out `k` from the lower triangles alone.
    #[inline(always)]
    fn find_gains<S: Simd>(&mut self, simd: S, group: usize) {
        let covariance = &self.covariances[group * self.stride..];
        for (index, row) in self.states.rows.iter().enumerate() {
            let (earlier, own) = (row.block_start..index, self.regressors[index].load(simd));
            let cells = &covariance[row.offset..][..=earlier.len()];
            let mut sum = own.scaled(load(simd, &cells[earlier.len()].re));
            let others = self.regressors[earlier.clone()].iter().zip(&mut self.gains[earlier]);
            for (cell, (regressor, gain)) in cells.iter().zip(others) {
                let cell = cell.load(simd);
                sum = sum.plus_product(cell, regressor.load(simd));
                *gain = gain.load(simd).plus_product(cell.conj(), own).pack();
            }
            self.gains[index] = sum.pack();
        }
    }
}
