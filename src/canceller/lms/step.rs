//! From η to the step of each sample.

/// The ε of `nlms`, for each tap: the power of 16-bit rounding noise, below which a reference is silence.
const SILENT_POWER: f64 = 1e-10;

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
