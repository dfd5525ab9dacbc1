//! Whether a primary is only a copy of its reference, which cancelling would turn into silence.

use super::take::{Input, Take};
use crate::dsp::level::{dot, energy};

/// A copy has less than this share of its power that the reference does not explain.
const UNEXPLAINED_SHARE: f64 = 1e-3;
/// A copy may differ by this many steps of the coarser sample format, which allows for shaped dither.
const DITHER_STEPS: f64 = 4.0;
/// What rounding in the sums can leave unexplained.
const ROUNDING_SHARE: f64 = 1e-11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Twin {
    /// At another level, or inverted.
    Scaled,
    Exact,
}

/// Sums over the frames that both signals have, which stop once these have plainly differed.
#[derive(Clone, Default)]
pub struct Likeness {
    primary_energy: f64,
    reference_energy: f64,
    product: f64,
    frames: f64,
    /// What a copy may leave unexplained: so much power, and such a share of its own.
    dither_power: f64,
    share: f64,
}

impl Likeness {
    pub fn new(take: &Take) -> Self {
        let step = |input: &Input| input.source.layout.encoding.resolution();
        let coarser = step(&take.primary).max(step(take.reference_input()));
        // Resampling loses the top of the band.
        let share = if take.resampled_from_hz.is_some() { UNEXPLAINED_SHARE } else { ROUNDING_SHARE };
        Self { dither_power: (DITHER_STEPS * coarser).powi(2), share, ..Self::default() }
    }

    pub fn add(&mut self, primary: &[f32], reference: &[f32]) {
        if !self.is_open() {
            return;
        }
        let primary = &primary[..reference.len()];
        self.primary_energy += energy(primary);
        self.reference_energy += energy(reference);
        self.product += dot(primary, reference);
        self.frames += reference.len() as f64;
    }

    /// Whether it may yet turn out to be a copy.
    pub fn is_open(&self) -> bool {
        let dither = self.frames * self.dither_power * self.gain().powi(2).max(1.0);
        self.unexplained() <= dither + self.share * self.primary_energy
    }

    /// Silence is a copy of nothing.
    pub fn twin(&self) -> Option<Twin> {
        let is_copy = self.is_open() && self.unexplained() < UNEXPLAINED_SHARE * self.primary_energy;
        is_copy
            .then(|| if (self.gain() - 1.0).powi(2) < UNEXPLAINED_SHARE { Twin::Exact } else { Twin::Scaled })
    }

    /// The multiple of the reference that is nearest to the primary.
    fn gain(&self) -> f64 {
        if self.reference_energy > 0.0 { self.product / self.reference_energy } else { 0.0 }
    }

    fn unexplained(&self) -> f64 {
        self.primary_energy - self.gain() * self.product
    }
}
