//! Convolution in the time domain, for filters that must have no delay.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::lanes::{LANES, splat};

/// Outputs are made this many at a time.
pub const BLOCK: usize = 2 * LANES;
/// Sums kept apart for each vector of outputs, so that the multiply-adds do not wait for each other.
const STRANDS: usize = 4;

/// `outputs[n] = Σ taps[i] · samples[n + taps.len() − 1 − i]`. The taps come in a multiple of four.
#[simd]
pub fn convolve<S: Simd>(simd: S, taps: &[f32], samples: &[f32], outputs: &mut [f32; BLOCK]) {
    let mut sums = [[splat(simd, 0.0); 2]; STRANDS];
    let runs = samples[..taps.len() + BLOCK - 1].windows(BLOCK + STRANDS - 1).step_by(STRANDS);
    for (taps, run) in taps.as_chunks::<STRANDS>().0.iter().rev().zip(runs) {
        for (strand, sum) in sums.iter_mut().enumerate() {
            for (half, sum) in sum.iter_mut().enumerate() {
                let heard = f32x16::from_slice(simd, &run[strand + half * LANES..][..LANES]);
                *sum = heard.mul_add(taps[STRANDS - 1 - strand], *sum);
            }
        }
    }
    for (half, outputs) in outputs.chunks_exact_mut(LANES).enumerate() {
        (sums[0][half] + sums[1][half] + (sums[2][half] + sums[3][half])).store_slice(outputs);
    }
}
