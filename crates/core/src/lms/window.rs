//! The work on one reference, which all primary channels share.

use std::array;

use fearless_simd::{f64x8, prelude::*};
use unhum_dsp::history::History;

use super::{
    MAX_TICK_FRAMES,
    kernel::{GROUP, LagProducts, TapLayout, row},
    rows::Rows,
};

/// A sliding sum is taken afresh once all that has passed through it is this many times what is left,
/// as after a bang or at the start of silence. Until then its rounding error is under 1e-6 of it.
const MAX_WEAR: f64 = 1e10;

/// The reference's recent past, and its sliding products for each frame of the current tick.
pub struct TapWindow {
    layout: TapLayout,
    history: History,
    /// One row for each frame, holding that frame's sample and those whole lanes of taps before it.
    rows: Rows,
    /// The oldest row that is kept for the current tick.
    first_row: usize,
    /// The frames of the tick that have been pushed, and that have their rows and products.
    heard: usize,
    slid: usize,
    samples: [f32; MAX_TICK_FRAMES],
    products: [LagProducts; MAX_TICK_FRAMES],
    /// `‖x‖²`.
    norms: [f64; MAX_TICK_FRAMES],
    sums: SlidingSums,
    entering: [f64; GROUP + MAX_TICK_FRAMES],
    leaving: [f64; GROUP + MAX_TICK_FRAMES],
}

#[derive(Clone, Copy, Default)]
struct SlidingSums {
    products: LagProducts,
    norm: f64,
    /// The sum of every `norm` since the last fresh start.
    wear: f64,
}

impl TapWindow {
    pub fn new(layout: TapLayout) -> Self {
        Self {
            layout,
            history: History::new(layout.taps + GROUP + MAX_TICK_FRAMES),
            rows: Rows::new((2 * layout.rows + MAX_TICK_FRAMES) * layout.lanes),
            first_row: 0,
            heard: 0,
            slid: 0,
            samples: [0.0; MAX_TICK_FRAMES],
            products: [[0.0; GROUP]; MAX_TICK_FRAMES],
            norms: [0.0; MAX_TICK_FRAMES],
            sums: SlidingSums::default(),
            entering: [0.0; GROUP + MAX_TICK_FRAMES],
            leaving: [0.0; GROUP + MAX_TICK_FRAMES],
        }
    }

    /// Takes the next samples of the tick.
    #[inline(always)]
    pub fn push(&mut self, samples: &[f32]) {
        let (start, count) = (self.heard, samples.len());
        self.history.push(samples);
        self.samples[start..][..count].copy_from_slice(samples);
        widen(self.history.latest(GROUP + count), &mut self.entering[start..]);
        widen(self.history.before(self.layout.taps, GROUP + count), &mut self.leaving[start..]);
        self.heard += count;
    }

    /// Makes the rows and products of the frames heard, up to the end of this group, unless that is done.
    #[inline(always)]
    pub fn slide_through<S: Simd>(&mut self, simd: S, group: usize) {
        match self.heard.min((group + 1) * GROUP).saturating_sub(self.slid) {
            0 => {}
            // Given as a constant, so that the usual case is unrolled.
            GROUP => self.slide(simd, GROUP),
            count => self.slide(simd, count),
        }
    }

    #[inline(always)]
    fn slide<S: Simd>(&mut self, simd: S, count: usize) {
        let (lanes, lane_span, start) = (S::f32s::LEN, self.layout.rows, self.slid);
        self.slid += count;
        let rows = &mut self.rows[(self.first_row + start) * lanes..][..(lane_span + count) * lanes];
        for (frame, &sample) in self.samples[start..][..count].iter().enumerate() {
            let newest = row(simd, rows, frame).slide::<1>(S::f32s::splat(simd, sample));
            newest.store_slice(&mut rows[(frame + lane_span) * lanes..][..lanes]);
        }

        let (entering, leaving) =
            (&self.entering[start..][..GROUP + count], &self.leaving[start..][..GROUP + count]);
        let (products, norms) = (&mut self.products[start..][..count], &mut self.norms[start..][..count]);
        let SlidingSums { mut norm, mut wear, .. } = self.sums;
        let mut sliding = f64x8::from_slice(simd, &self.sums.products);
        for frame in 0..count {
            let (new, old) = (&entering[frame..][..=GROUP], &leaving[frame..][..=GROUP]);
            let lost = f64x8::from_slice(simd, &old[..GROUP]) * old[GROUP];
            sliding += f64x8::from_slice(simd, &new[..GROUP]).mul_sub(new[GROUP], lost);
            norm += new[GROUP] * new[GROUP] - old[GROUP] * old[GROUP];
            wear += norm;
            if wear > MAX_WEAR * norm {
                let age = self.heard - 1 - start - frame;
                let fresh = SlidingSums::of(self.history.before(age, self.layout.taps + GROUP));
                (sliding, norm, wear) = (f64x8::from_slice(simd, &fresh.products), fresh.norm, fresh.wear);
            }
            sliding.store_slice(&mut products[frame]);
            norms[frame] = norm;
        }
        self.sums = SlidingSums { products: sliding.to_array(), norm, wear };
    }

    /// Ends the tick.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.first_row += self.heard;
        (self.heard, self.slid) = (0, 0);
        if self.first_row > self.layout.rows {
            let start = self.first_row * self.layout.lanes;
            self.rows.copy_within(start..start + self.layout.floats(), 0);
            self.first_row = 0;
        }
    }

    /// The frames of the tick so far.
    #[inline(always)]
    pub fn heard(&self) -> usize {
        self.heard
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
    pub fn norms(&self, group: usize) -> &[f64; GROUP] {
        &self.norms.as_chunks().0[group]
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
        (self.first_row, self.heard, self.slid) = (0, 0, 0);
        self.sums = SlidingSums::default();
    }
}

impl SlidingSums {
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
