//! Copying and adding between signals of different extents.

use std::ops::{AddAssign, Mul};

use fearless_simd::dispatch;

/// `target += gain · source`, as far as both reach.
pub fn add_scaled<T: Copy + AddAssign + Mul<Output = T>>(target: &mut [T], gain: T, source: &[T]) {
    let pairs = target.iter_mut().zip(source);
    dispatch!(crate::simd::level(), _simd => pairs.for_each(|(target, &source)| *target += gain * source));
}

/// Fills `samples` from index `start` of `signal`, outside which lies silence.
pub fn copy_padded(signal: &[f32], start: i64, samples: &mut [f32]) {
    let (before, rest) = samples.split_at_mut((-start).clamp(0, samples.len() as i64) as usize);
    let source = &signal[start.clamp(0, signal.len() as i64) as usize..];
    let (inside, after) = rest.split_at_mut(source.len().min(rest.len()));
    before.fill(0.0);
    inside.copy_from_slice(&source[..inside.len()]);
    after.fill(0.0);
}
