//! The weights of one primary channel, and the current tick as that channel hears it.

use std::ops::Range;

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::{
    MAX_TICK_FRAMES,
    kernel::{self, GROUP, Layout, Padding},
    rows::Rows,
    window::Window,
};

pub struct Filter {
    layout: Layout,
    /// As of the last whole group.
    pub weights: Rows,
    pub primary: [f32; MAX_TICK_FRAMES],
    pub steps: [f64; MAX_TICK_FRAMES],
    pub errors: [f32; MAX_TICK_FRAMES],
}

impl Filter {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            weights: Rows::new(layout.floats()),
            primary: [0.0; MAX_TICK_FRAMES],
            steps: [0.0; MAX_TICK_FRAMES],
            errors: [0.0; MAX_TICK_FRAMES],
        }
    }

    /// Finds the errors of these frames of the tick from their `primary` and `steps`.
    ///
    /// Groups lie at fixed places in the stream. One that is cut short is worked out again when the
    /// rest of it comes, by the same operations, so the cut changes no bit of the output.
    #[simd]
    pub fn run<S: Simd>(&mut self, simd: S, window: &Window, frames: Range<usize>) {
        let padding = Padding::new(simd, self.layout);
        let weights = &mut *self.weights;
        let (primary, steps) = (self.primary.as_chunks().0, self.steps.as_chunks().0);
        let errors = self.errors.as_chunks_mut().0;
        for group in frames.start / GROUP..frames.end.div_ceil(GROUP) {
            let rows = window.rows_from(group * GROUP);
            let predicted = kernel::predict(simd, weights, rows);
            let gains;
            (errors[group], gains) =
                kernel::correct(&primary[group], predicted, &steps[group], window.products(group));
            if group < frames.end / GROUP {
                kernel::update(simd, weights, rows, gains, &padding);
            }
        }
    }

    /// The weights after `frames` of the tick, shortest lag first.
    pub fn taps(&self, window: &Window, frames: usize) -> Vec<f32> {
        let put_off = frames - frames % GROUP..frames;
        let weight = |index: usize| {
            let update = |frame: usize| {
                self.steps[frame] * f64::from(self.errors[frame]) * f64::from(window.rows_from(frame)[index])
            };
            self.weights[index] + put_off.clone().map(update).sum::<f64>() as f32
        };
        (0..self.layout.taps).map(|lag| weight(self.layout.index_of(lag))).collect()
    }
}
