//! From η to the step of each sample.

use fearless_simd::{f64x8, prelude::*};

use super::kernel::GROUP;

/// The ε of `nlms`, for each tap: −80 dBFS. Lower lets the hiss of a dead reference blow up the weights.
const SILENT_POWER: f64 = 1e-8;
/// Below this share of its usual power, a reference is taken to be dropping out.
const DROPOUT_SHARE: f64 = 0.5;

/// How a sample's step follows from η.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// η, but at most `1/‖x‖²`.
    Guarded,
    /// η.
    Unguarded,
    /// `η / (‖x‖² + ε)`.
    Normalised,
}

impl Rule {
    /// The η that gives this step times `tr(R)`, where the newest `‖x‖²` is `norm`.
    ///
    /// A reference that leaps is taken at its new level at once. One that drops out teaches nothing.
    #[inline(always)]
    pub fn step_for(self, normalised_step: f64, trace: f64, norm: f64) -> f64 {
        match self {
            _ if norm == 0.0 || trace == 0.0 => 0.0,
            Self::Normalised => normalised_step * (norm / (DROPOUT_SHARE * trace)).min(1.0),
            Self::Guarded | Self::Unguarded => normalised_step / trace.max(norm),
        }
    }
}

/// A rule with its η.
#[derive(Clone, Copy)]
pub struct StepLaw {
    rule: Rule,
    step: f64,
    root: f32,
    epsilon: f64,
}

/// The step of each sample of a group.
#[derive(Clone, Copy, Default)]
pub struct Steps {
    pub steps: [f64; GROUP],
    /// Their square roots, which fit f32 whenever the samples do.
    pub roots: [f32; GROUP],
}

impl StepLaw {
    #[inline(always)]
    pub fn new(rule: Rule, step: f64, taps: usize) -> Self {
        Self { rule, step, root: step.sqrt() as f32, epsilon: SILENT_POWER * taps as f64 }
    }

    /// The steps for these values of `‖x‖²`, and a bit for each that the guard cut.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, norms: &[f64; GROUP]) -> (Steps, u64) {
        let (norms, step) = (f64x8::from_slice(simd, norms), f64x8::splat(simd, self.step));
        let too_large = (step * norms).simd_gt(1.0);
        let (steps, cut) = match self.rule {
            Rule::Normalised => (step / (norms + self.epsilon), 0),
            Rule::Guarded if too_large.any_true() => {
                (too_large.select(norms.recip(), step), too_large.to_bitmask())
            }
            _ => return (Steps { steps: [self.step; GROUP], roots: [self.root; GROUP] }, 0),
        };
        (Steps { steps: steps.to_array(), roots: steps.sqrt().to_array().map(|root| root as f32) }, cut)
    }
}
