//! Finds references that are another's copy at some gain, as when one feed is patched to two inputs.
//!
//! A copy has nothing to add, and would only cost time and let its own accidents in.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{Packed, splat},
    simd,
};

use crate::path::ReferenceSpectra;

/// A copy's whitened spectrum differs by less than this share. Whitened, a loud tone that two microphones share cannot
/// hide how else they differ. More also holds back the second side of a nearly mono feed, until it is missed.
const COPY: f32 = 0.02;

pub struct Copies {
    level: Level,
    /// `None` until a reference has sounded.
    is_copy: Vec<Option<bool>>,
}

impl Copies {
    pub fn new(references: usize) -> Self {
        Self { level: simd::level(), is_copy: vec![None; references] }
    }

    /// Call once a hop, when the references have been analysed.
    pub fn compare(&mut self, references: &[ReferenceSpectra]) {
        for (index, later) in references.iter().enumerate() {
            let originals = references
                .iter()
                .zip(&self.is_copy)
                .take(index)
                .filter(|(_, is_copy)| **is_copy != Some(true));
            let shares = originals.filter_map(|(earlier, _)| {
                dispatch!(self.level, simd => unexplained(simd, &later.whitened, &earlier.whitened))
            });
            if let Some(share) = shares.reduce(f32::min) {
                self.is_copy[index] = Some(share < COPY);
            }
        }
    }

    pub fn is_copy(&self, reference: usize) -> Option<bool> {
        self.is_copy[reference]
    }

    pub fn reset(&mut self) {
        self.is_copy.fill(None);
    }
}

/// One less the squared correlation. Nothing can be said of a silent `spectrum`.
#[simd]
fn unexplained<S: Simd>(simd: S, spectrum: &[Packed], other: &[Packed]) -> Option<f32> {
    let [mut own, mut others, mut shared] = [splat(simd, 0.0); 3];
    for (cell, other) in spectrum.iter().zip(other) {
        let (cell, other) = (cell.load(simd), other.load(simd));
        (own, others, shared) = (own + cell.power(), others + other.power(), shared + cell.dot(other));
    }
    let (own, others, shared) = (own.reduce_sum(), others.reduce_sum(), shared.reduce_sum());
    (own > 0.0).then(|| if others > 0.0 { 1.0 - (shared / own) * (shared / others) } else { 1.0 })
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, scaled, sum};

    use super::*;
    use crate::path::testing;

    #[test]
    fn a_copy_is_the_same_signal_at_any_gain_and_nothing_else() {
        let take = Take::new(1, testing::RATE_HZ, 0.5);
        let (fan, hum) = (take.fan(), scaled(&take.mains_sine(50.0), 300.0));
        let signals = [
            (vec![0.0; take.frames], false),
            (fan.clone(), false),
            (scaled(&fan, -0.01), true),
            (delayed(&fan, 3), false),
            (sum(&hum, &take.hiss(0.01)), false),
            (sum(&hum, &take.with_seed(2).hiss(0.01)), false),
        ];
        let references: Vec<_> = signals.iter().map(|(signal, _)| testing::after(signal)).collect();
        let mut copies = Copies::new(references.len());
        copies.compare(&references);
        assert!(
            copies.is_copy.iter().map(|found| *found == Some(true)).eq(signals.map(|(_, is_copy)| is_copy))
        );
    }
}
