//! Convolution in the time domain, for filters that must have no delay.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::lanes::{LANES, splat};

/// Outputs are made this many at a time.
pub const BLOCK: usize = 2 * LANES;
/// Sums kept apart for each vector of outputs, so that the multiply-adds do not wait for each other.
const STRANDS: usize = 4;

/// `outputs[n] = Σ taps[i] · samples[n + taps.len() − 1 − i]`. The taps come in sixteens.
///
/// The loads limit its speed, so each serves both vectors of outputs, with taps sixteen apart.
#[simd]
pub fn convolve<S: Simd>(simd: S, taps: &[f32], samples: &[f32], outputs: &mut [f32; BLOCK]) {
    let (rows, samples) = (taps.as_chunks::<LANES>().0, &samples[..taps.len() + BLOCK - 1]);
    let [mut early, mut late] = [[splat(simd, 0.0); STRANDS]; 2];
    for first in (0..LANES).step_by(STRANDS) {
        let mut earlier_taps = [splat(simd, 0.0); STRANDS];
        for (index, row) in rows.iter().rev().chain([&[0.0; LANES]]).enumerate() {
            let run = &samples[index * LANES + first..][..LANES + STRANDS - 1];
            for strand in 0..STRANDS {
                let heard = f32x16::from_slice(simd, &run[strand..][..LANES]);
                let tap = splat(simd, row[LANES - 1 - first - strand]);
                early[strand] = heard.mul_add(tap, early[strand]);
                late[strand] = heard.mul_add(earlier_taps[strand], late[strand]);
                earlier_taps[strand] = tap;
            }
        }
    }
    for (sums, outputs) in [early, late].into_iter().zip(outputs.chunks_exact_mut(LANES)) {
        (sums[0] + sums[1] + (sums[2] + sums[3])).store_slice(outputs);
    }
}
