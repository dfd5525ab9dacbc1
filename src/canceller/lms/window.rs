//! The work on the reference, which all primary channels share.

use std::{array, ops::Range};

use fearless_simd::{f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::{
    MAX_TICK_FRAMES,
    kernel::{GROUP, LagProducts, Layout, row},
    rows::Rows,
};
use crate::dsp::history::History;

/// A sliding sum is taken afresh once all that has passed through it is this many times what is left,
/// as after a bang or at the start of silence. Until then its rounding error is under 1e-6 of it.
const MAX_WEAR: f64 = 1e10;

/// The reference's recent past, and its sliding products for each frame of the current tick.
pub struct Window {
    layout: Layout,
    history: History,
    /// One row for each frame, holding that frame's sample and those whole lanes of taps before it.
    rows: Rows,
    /// The oldest row that is kept for the current tick.
    first_row: usize,
    products: [LagProducts; MAX_TICK_FRAMES],
    /// `‖x‖²`.
    norms: [f64; MAX_TICK_FRAMES],
    sums: Sums,
    entering: [f64; GROUP + MAX_TICK_FRAMES],
    leaving: [f64; GROUP + MAX_TICK_FRAMES],
}

#[derive(Clone, Copy, Default)]
struct Sums {
    products: LagProducts,
    norm: f64,
    /// The sum of every `norm` since the last fresh start.
    wear: f64,
}

impl Window {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            history: History::new(layout.taps + GROUP + MAX_TICK_FRAMES),
            rows: Rows::new((2 * layout.rows + MAX_TICK_FRAMES) * layout.lanes),
            first_row: 0,
            products: [[0.0; GROUP]; MAX_TICK_FRAMES],
            norms: [0.0; MAX_TICK_FRAMES],
            sums: Sums::default(),
            entering: [0.0; GROUP + MAX_TICK_FRAMES],
            leaving: [0.0; GROUP + MAX_TICK_FRAMES],
        }
    }

    /// Takes the samples of the tick from frame `start` on.
    #[simd]
    pub fn push<S: Simd>(&mut self, simd: S, start: usize, samples: &[f32]) {
        let (lanes, count) = (S::f32s::LEN, samples.len());
        self.history.push(samples);
        let entering = &mut self.entering[..GROUP + count];
        let leaving = &mut self.leaving[..GROUP + count];
        widen(self.history.latest(GROUP + count), entering);
        widen(self.history.before(self.layout.taps, GROUP + count), leaving);

        let lane_span = self.layout.rows;
        let rows = &mut self.rows[(self.first_row + start) * lanes..][..(lane_span + count) * lanes];
        let (products, norms) = (&mut self.products[start..][..count], &mut self.norms[start..][..count]);
        let Sums { mut norm, mut wear, .. } = self.sums;
        let mut sliding = f64x8::from_slice(simd, &self.sums.products);
        for frame in 0..count {
            let newest = row(simd, rows, frame).slide::<1>(S::f32s::splat(simd, samples[frame]));
            newest.store_slice(&mut rows[(frame + lane_span) * lanes..][..lanes]);

            let (new, old) = (&entering[frame..][..=GROUP], &leaving[frame..][..=GROUP]);
            let lost = f64x8::from_slice(simd, &old[..GROUP]) * old[GROUP];
            sliding += f64x8::from_slice(simd, &new[..GROUP]).mul_sub(new[GROUP], lost);
            norm += new[GROUP] * new[GROUP] - old[GROUP] * old[GROUP];
            wear += norm;
            if wear > MAX_WEAR * norm {
                let fresh = Sums::of(self.history.before(count - 1 - frame, self.layout.taps + GROUP));
                (sliding, norm, wear) = (f64x8::from_slice(simd, &fresh.products), fresh.norm, fresh.wear);
            }
            sliding.store_slice(&mut products[frame]);
            norms[frame] = norm;
        }
        self.sums = Sums { products: sliding.to_array(), norm, wear };
    }

    /// Ends a tick of this many frames.
    #[inline(always)]
    pub fn advance(&mut self, frames: usize) {
        self.first_row += frames;
        if self.first_row > self.layout.rows {
            let start = self.first_row * self.layout.lanes;
            self.rows.copy_within(start..start + self.layout.floats(), 0);
            self.first_row = 0;
        }
    }

    /// The rows from the oldest that this frame of the tick meets.
    #[inline(always)]
    pub fn rows_from(&self, frame: usize) -> &[f32] {
        &self.rows[(self.first_row + frame + 1) * self.layout.lanes..]
    }

    #[inline(always)]
    pub fn products(&self, group: usize) -> &[LagProducts; GROUP] {
        &self.products.as_chunks().0[group]
    }

    #[inline(always)]
    pub fn norms(&self, frames: Range<usize>) -> &[f64] {
        &self.norms[frames]
    }

    /// `‖x‖²` of the newest frame.
    #[inline(always)]
    pub fn norm(&self) -> f64 {
        self.sums.norm
    }

    /// The newest samples, oldest first.
    #[inline(always)]
    pub fn latest(&self, count: usize) -> &[f32] {
        self.history.latest(count)
    }

    pub fn clear(&mut self) {
        self.history.clear();
        self.rows.fill(0.0);
        self.first_row = 0;
        self.sums = Sums::default();
    }
}

impl Sums {
    /// For the filter's window, which `samples` holds with one group before it.
    #[cold]
    fn of(samples: &[f32]) -> Self {
        let mut sums = Self::default();
        for past in samples.windows(GROUP + 1) {
            let newest = f64::from(past[GROUP]);
            sums.products = array::from_fn(|lag| sums.products[lag] + newest * f64::from(past[lag]));
            sums.norm += newest * newest;
        }
        Self { wear: sums.norm, ..sums }
    }
}

#[inline(always)]
fn widen(samples: &[f32], wide: &mut [f64]) {
    for (wide, &sample) in wide.iter_mut().zip(samples) {
        *wide = sample.into();
    }
}
