//! How loud a signal is.

/// Adds up a term for each pair of samples, in f64 so that the sum neither overflows nor drifts.
/// Every machine gives the same bits.
#[inline(always)]
fn sum_over<T: Copy + Into<f64>>(samples: &[T], others: &[T], term: impl Fn(f64, f64) -> f64) -> f64 {
    let term = |(&sample, &other): (&T, &T)| term(sample.into(), other.into());
    let (groups, rest) = samples.as_chunks::<8>();
    let (other_groups, other_rest) = others[..samples.len()].as_chunks::<8>();
    // Separate sums, so that the additions do not wait for each other.
    let mut sums = [0.0; 8];
    for (group, others) in groups.iter().zip(other_groups) {
        for (sum, pair) in sums.iter_mut().zip(group.iter().zip(others)) {
            *sum += term(pair);
        }
    }
    sums.iter().sum::<f64>() + rest.iter().zip(other_rest).map(term).sum::<f64>()
}

#[inline(always)]
pub fn mean(samples: &[f32]) -> f64 {
    sum_over(samples, samples, |sample, _| sample) / samples.len() as f64
}

/// The sum of products.
#[inline(always)]
pub fn dot<T: Copy + Into<f64>>(samples: &[T], others: &[T]) -> f64 {
    sum_over(samples, others, |sample, other| sample * other)
}

/// The sum of squares.
#[inline(always)]
pub fn energy(samples: &[f32]) -> f64 {
    dot(samples, samples)
}

/// The largest magnitude.
#[inline(always)]
pub fn peak(samples: &[f32]) -> f32 {
    // Magnitudes order as their bits do, and an integer maximum is vectorised.
    f32::from_bits(samples.iter().map(|sample| sample.abs().to_bits()).max().unwrap_or(0))
}

/// A ratio of powers in decibels, no lower than −200.
pub fn decibels(power_ratio: f64) -> f64 {
    10.0 * power_ratio.max(1e-20).log10()
}

/// log₂ of a power to within 0.09, read from the bits: fast, and the same on every machine.
#[inline(always)]
pub fn doublings(power: f64) -> f64 {
    power.to_bits() as i64 as f64 / (1_u64 << 52) as f64 - 1023.0
}
