//! The level of a signal from block to block.

use std::ops::Range;

use unhum_dsp::level::{energy, peak};

pub const USUAL_SHARE: f64 = 0.8;

/// The mean square of each block.
pub fn powers(signal: &[f32], block: usize) -> Vec<f64> {
    signal.chunks(block).map(|part| energy(part) / part.len() as f64).collect()
}

/// The level that `share` of the blocks lie below, silent ones aside. Zero if all are silent.
pub fn quantile(levels: &[f64], share: f64) -> f64 {
    let mut sounding: Vec<f64> = levels.iter().copied().filter(|&level| level > 0.0).collect();
    let Some(last) = sounding.len().checked_sub(1) else { return 0.0 };
    *sounding.select_nth_unstable_by((share * last as f64) as usize, f64::total_cmp).1
}

/// The level that a signal keeps below but for its bursts.
pub fn usual(levels: &[f64]) -> f64 {
    quantile(levels, USUAL_SHARE)
}

/// The level of a signal's loud times, however much of it is quiet.
pub fn loud(levels: &[f64]) -> f64 {
    quantile(levels, 0.97)
}

/// The runs of items that pass a test.
pub fn runs<T>(items: &[T], test: impl Fn(&T) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + items[end..].iter().position(&test)?;
        end = start + items[start..].iter().take_while(|item| test(item)).count();
        Some(start..end)
    })
}

/// Scales a signal by a power of two so that its peak is near one, and returns that factor. `None` for silence.
pub fn normalise(samples: &mut [f32]) -> Option<f32> {
    let peak = Some(peak(samples)).filter(|peak| peak.is_normal())?;
    let scale = (-peak.log2().round().clamp(-126.0, 126.0)).exp2();
    // Anything so far below the peak would only slow the arithmetic down, as its powers are denormal.
    samples
        .iter_mut()
        .for_each(|sample| *sample = if sample.abs() > 1e-12 * peak { *sample * scale } else { 0.0 });
    Some(scale)
}
