//! Reading a delay from a cross-correlation.

use crate::{
    fft::Complex32,
    level::{energy, peak},
    sinc::sinc,
};

/// One bin of the cross-spectrum of two signals, at a magnitude of one: the phase transform. Zero stays zero.
#[inline]
pub fn phase_difference(first: Complex32, second: Complex32) -> Complex32 {
    let cross = first * second.conj();
    // The square of a product of two bins can leave the range of f32.
    let length = (f64::from(cross.re).powi(2) + f64::from(cross.im).powi(2)).sqrt() as f32;
    cross * length.max(f32::MIN_POSITIVE).recip()
}

/// The index of the first value of the largest magnitude.
pub fn strongest(correlation: &[f32]) -> usize {
    let height = peak(correlation);
    correlation.iter().position(|value| value.abs() == height).unwrap_or(0)
}

/// The lag and magnitude of the peak of a circular correlation, whose second half holds the negative lags.
pub fn strongest_lag(correlation: &[f32]) -> (isize, f32) {
    let (index, size) = (strongest(correlation), correlation.len());
    (index as isize - if index < size / 2 { 0 } else { size as isize }, correlation[index].abs())
}

/// What chance alone gives at the peak at `index`: the RMS of the other lags within `reach` of it.
///
/// It is measured nearby because it shrinks with the overlap of the two signals.
pub fn chance_around(correlation: &[f32], index: usize, reach: usize) -> f32 {
    let nearby = &correlation[index.saturating_sub(reach)..correlation.len().min(index + reach + 1)];
    let others = energy(nearby) - f64::from(correlation[index]).powi(2);
    ((others / nearby.len() as f64).sqrt() as f32).max(1e-20)
}

/// The magnitude of a peak near `index` that may lie between two lags.
pub fn interpolated_height(correlation: &[f32], index: usize) -> f32 {
    let near = index.saturating_sub(8)..correlation.len().min(index + 9);
    let at = |offset: f64| {
        let term = |lag: usize| correlation[lag] * sinc(lag as f64 - index as f64 - offset) as f32;
        near.clone().map(term).sum::<f32>().abs()
    };
    [-0.5, -0.33, -0.17, 0.0, 0.17, 0.33, 0.5].map(at).into_iter().fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_phase_transform_keeps_only_the_angle_at_any_level() {
        for level in [1e-15, 1.0, 1e15] {
            let phase =
                phase_difference(Complex32::from_polar(level, 1.0), Complex32::from_polar(level, 0.25));
            assert!((phase - Complex32::cis(0.75)).norm() < 1e-6, "{phase}");
        }
        assert_eq!(phase_difference(Complex32::ZERO, Complex32::ONE), Complex32::ZERO);
    }

    #[test]
    fn a_peak_of_either_sign_is_placed_and_left_out_of_chance() {
        let correlation = [9.0, 0.0, 0.0, 0.0, 3.0, -20.0, 3.0, 0.0];
        assert_eq!(strongest_lag(&correlation), (-3, 20.0));
        assert_eq!(chance_around(&correlation, 5, 1), 6f32.sqrt());
    }

    #[test]
    fn a_peak_between_two_lags_shows_its_height() {
        let correlation: Vec<f32> = (0..40).map(|lag| -2.0 * sinc(f64::from(lag) - 20.5) as f32).collect();
        assert!((interpolated_height(&correlation, strongest(&correlation)) - 2.0).abs() < 0.06);
    }
}
