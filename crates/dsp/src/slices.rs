//! Copying between signals of different extents.

/// Fills `samples` from index `start` of `signal`, outside which lies silence.
pub fn copy_padded(signal: &[f32], start: i64, samples: &mut [f32]) {
    let (before, rest) = samples.split_at_mut((-start).clamp(0, samples.len() as i64) as usize);
    let source = &signal[start.clamp(0, signal.len() as i64) as usize..];
    let (inside, after) = rest.split_at_mut(source.len().min(rest.len()));
    before.fill(0.0);
    inside.copy_from_slice(&source[..inside.len()]);
    after.fill(0.0);
}
