//! Linear prediction by the autocorrelation method.

/// The filter whose output is what earlier samples fail to predict, by the Levinson–Durbin recursion.
///
/// Its first tap is 1. No part of the spectrum counts as weaker than `floor` times its mean.
pub fn error_filter<const TAPS: usize>(autocorrelation: &[f64; TAPS], floor: f64) -> [f64; TAPS] {
    let mut taps = [0.0; TAPS];
    taps[0] = 1.0;
    let mut error = autocorrelation[0] * (1.0 + floor) + f64::MIN_POSITIVE;
    for order in 1..TAPS {
        let reflection = -(0..order).map(|lag| taps[lag] * autocorrelation[order - lag]).sum::<f64>() / error;
        let shorter = taps;
        (1..=order).for_each(|lag| taps[lag] += reflection * shorter[order - lag]);
        error *= 1.0 - reflection * reflection;
    }
    taps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solves_the_yule_walker_equations_of_a_resonance() {
        let mut autocorrelation = [1.0, 1.2 / 1.7, 0.0, 0.0, 0.0];
        for lag in 2..5 {
            autocorrelation[lag] = 1.2 * autocorrelation[lag - 1] - 0.7 * autocorrelation[lag - 2];
        }
        let taps = error_filter(&autocorrelation, 0.0);
        assert!(taps.iter().zip([1.0, -1.2, 0.7, 0.0, 0.0]).all(|(tap, known)| (tap - known).abs() < 1e-12));
    }

    #[test]
    fn predicts_nothing_of_silence() {
        assert_eq!(error_filter(&[0.0; 3], 0.0), [1.0, 0.0, 0.0]);
    }
}
