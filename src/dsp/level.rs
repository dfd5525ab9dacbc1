//! How loud a signal is.

/// The sum of squares, in f64 so that it neither overflows nor drifts.
pub fn energy(samples: &[f32]) -> f64 {
    // Separate sums, so that the additions do not wait for each other.
    let (groups, rest) = samples.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for group in groups {
        for (sum, &sample) in sums.iter_mut().zip(group) {
            *sum += f64::from(sample).powi(2);
        }
    }
    sums.iter().sum::<f64>() + rest.iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>()
}

/// The largest magnitude.
pub fn peak(samples: &[f32]) -> f32 {
    // Magnitudes order as their bits do, and an integer maximum is vectorised.
    f32::from_bits(samples.iter().map(|sample| sample.abs().to_bits()).max().unwrap_or(0))
}

/// A ratio of powers in decibels, no lower than −200.
pub fn decibels(power_ratio: f64) -> f64 {
    10.0 * power_ratio.max(1e-20).log10()
}
