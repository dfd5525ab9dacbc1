//! From η to the step of each sample.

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

    /// Fills `steps` from each sample's `‖x‖²`, and counts those that the guard cut.
    #[inline(always)]
    pub fn apply(self, step: f64, taps: usize, norms: &[f64], steps: &mut [f64]) -> u64 {
        let cut = match self {
            Self::Guarded => norms.iter().filter(|&&norm| step * norm > 1.0).count(),
            _ => 0,
        };
        let samples = steps.iter_mut().zip(norms);
        if self == Self::Normalised {
            let epsilon = SILENT_POWER * taps as f64;
            samples.for_each(|(out, norm)| *out = step / (norm + epsilon));
        } else if cut > 0 {
            samples.for_each(|(out, &norm)| *out = if step * norm > 1.0 { 1.0 / norm } else { step });
        } else {
            steps.fill(step);
        }
        cut as u64
    }
}
