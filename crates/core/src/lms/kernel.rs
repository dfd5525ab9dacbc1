//! The inner loops of exact LMS, written once for every instruction set.
//!
//! The weights are held still for a group of samples. One pass predicts the whole group, the errors are
//! corrected for the updates that were put off, and a second pass applies those updates:
//!
//! `e_j = d_j − w·x_j − Σ_{i<j} g_i (x_i·x_j)`, `g_j = η_j e_j`, `w += Σ_j g_j x_j`
//!
//! Each SIMD lane takes its own stretch of the taps, so moving on one sample moves the window by a whole
//! vector (a row) rather than by one lane. Every load is then aligned and serves several multiply-adds.

use std::array;

use fearless_simd::{f32x8, f64x8, prelude::*};

/// Samples to a group. Twice as many would not fit in the registers of AVX2.
pub const GROUP: usize = 8;
/// Rows of weights held in registers at once.
pub const TILE: usize = 4;
/// The rows of the window that one tile meets during one group.
const REACH: usize = TILE + GROUP - 1;

/// `x_j·x_i` for one sample `j`, where `i` runs from `j − GROUP` to `j − 1`.
pub type LagProducts = [f64; GROUP];

/// How the taps are spread over lanes and rows. Lane by lane, they run from the longest lag to lag 0.
#[derive(Clone, Copy, Debug)]
pub struct TapLayout {
    pub taps: usize,
    pub lanes: usize,
    pub rows: usize,
}

impl TapLayout {
    pub fn new<S: Simd>(_: S, taps: usize) -> Self {
        let lanes = S::f32s::LEN;
        Self { taps, lanes, rows: taps.div_ceil(lanes).next_multiple_of(TILE) }
    }

    pub fn floats(self) -> usize {
        self.rows * self.lanes
    }

    /// Where the weight of this lag is stored.
    pub fn index_of(self, lag: usize) -> usize {
        let place = self.floats() - 1 - lag;
        place % self.rows * self.lanes + place / self.rows
    }
}

/// Keeps the places past the last tap at zero.
#[derive(Clone, Copy)]
pub struct Padding<S: Simd> {
    /// The lanes in use before row `boundary`, and from it on.
    in_use: [S::u32s; 2],
    boundary: usize,
}

impl<S: Simd> Padding<S> {
    #[inline(always)]
    pub fn new(simd: S, layout: TapLayout) -> Self {
        let unused = (layout.floats() - layout.taps) as u32;
        let (lane, boundary) = (unused / layout.rows as u32, unused % layout.rows as u32);
        let from = |first| S::u32s::from_fn(simd, |lane| if lane as u32 >= first { u32::MAX } else { 0 });
        Self { in_use: [from(lane + 1), from(lane)], boundary: boundary as usize }
    }

    #[inline(always)]
    fn cleared(&self, weights: S::f32s, row: usize) -> S::f32s {
        S::f32s::from_bits(weights.to_bits() & self.in_use[usize::from(row >= self.boundary)])
    }
}

#[inline(always)]
pub fn row<S: Simd>(simd: S, rows: &[f32], index: usize) -> S::f32s {
    S::f32s::from_slice(simd, &rows[index * S::f32s::LEN..][..S::f32s::LEN])
}

/// `w·x_j` for each sample of a group. `window` starts at the oldest row of the group's first sample.
#[inline(always)]
pub fn predict<S: Simd>(simd: S, weights: &[f32], window: &[f32]) -> [f32; GROUP] {
    let lanes = S::f32s::LEN;
    let mut sums = [S::f32s::splat(simd, 0.0); GROUP];
    for (index, tile) in weights.chunks_exact(TILE * lanes).enumerate() {
        let window = &window[index * TILE * lanes..][..REACH * lanes];
        for offset in 0..TILE {
            let weights = row(simd, tile, offset);
            for (sample, sum) in sums.iter_mut().enumerate() {
                *sum = weights.mul_add(row(simd, window, offset + sample), *sum);
            }
        }
    }
    totals::<S>(sums)
}

/// Adds up the lanes of each vector, all of them together in one tree.
#[inline(always)]
fn totals<S: Simd>([a, b, c, d, e, f, g, h]: [S::f32s; GROUP]) -> [f32; GROUP] {
    let first = fold::<S>(fold::<S>(a, b), fold::<S>(c, d));
    let second = fold::<S>(fold::<S>(e, f), fold::<S>(g, h));
    if S::f32s::LEN < GROUP {
        return array::from_fn(|sample| [first, second][sample / 4].as_slice()[sample % 4]);
    }
    let mut all = fold::<S>(first, second);
    for _ in 0..(S::f32s::LEN / GROUP).ilog2() {
        all = fold::<S>(all, all);
    }
    array::from_fn(|sample| all.as_slice()[sample])
}

/// The sums of neighbouring lanes: those of `low`, then those of `high`.
#[inline(always)]
fn fold<S: Simd>(low: S::f32s, high: S::f32s) -> S::f32s {
    let (even, odd) = low.deinterleave(high);
    even + odd
}

/// For each sample `j` of a group, `η_i (x_i·x_j)` for the same `i` as in its lag products. These have no
/// unit, so they fit f32 at any scale.
#[inline(always)]
pub fn couple<S: Simd>(
    simd: S,
    products: &[LagProducts; GROUP],
    steps: &[f64; GROUP],
    couplings: &mut [[f32; GROUP]; GROUP],
) {
    let mut steps = f64x8::from_slice(simd, steps);
    for (couplings, products) in couplings.iter_mut().zip(products).skip(1) {
        steps = steps.rotate_elements_left::<1>();
        *couplings = (f64x8::from_slice(simd, products) * steps).to_array().map(|coupling| coupling as f32);
    }
}

/// The exact errors `e_j` of a group, each in every lane. No sample's error depends on a later one.
#[inline(always)]
pub fn correct<S: Simd>(
    simd: S,
    primary: &[f32; GROUP],
    predicted: f32x8<S>,
    couplings: &[[f32; GROUP]; GROUP],
) -> [S::f32s; GROUP] {
    let uncorrected = (f32x8::from_slice(simd, primary) - predicted).to_array();
    let mut errors = [S::f32s::splat(simd, 0.0); GROUP];
    for sample in 0..GROUP {
        errors[sample] = S::f32s::splat(simd, uncorrected[sample]);
        for earlier in 0..sample {
            errors[sample] =
                (-errors[earlier]).mul_add(couplings[sample][GROUP + earlier - sample], errors[sample]);
        }
    }
    errors
}

/// `w += Σ g_j x_j`, with `window` as for `predict`.
#[inline(always)]
pub fn update<S: Simd>(
    simd: S,
    weights: &mut [f32],
    window: &[f32],
    gains: [S::f32s; GROUP],
    padding: &Padding<S>,
) {
    let lanes = S::f32s::LEN;
    for (index, tile) in weights.chunks_exact_mut(TILE * lanes).enumerate() {
        let window = &window[index * TILE * lanes..][..REACH * lanes];
        let mut sums = [S::f32s::splat(simd, 0.0); TILE];
        for (offset, sum) in sums.iter_mut().enumerate() {
            *sum = row(simd, tile, offset);
        }
        for (sample, gain) in gains.iter().enumerate() {
            for (offset, sum) in sums.iter_mut().enumerate() {
                *sum = gain.mul_add(row(simd, window, offset + sample), *sum);
            }
        }
        for (offset, sum) in sums.into_iter().enumerate() {
            padding.cleared(sum, index * TILE + offset).store_slice(&mut tile[offset * lanes..][..lanes]);
        }
    }
}
