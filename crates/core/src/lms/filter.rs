//! The weights of one primary channel, and the current tick as that channel hears it.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    MAX_TICK_FRAMES, kernel,
    kernel::{GROUP, Padding, TapLayout},
    rows::Rows,
    step::StepLaw,
    window::TapWindow,
};

pub struct Filter {
    layout: TapLayout,
    /// As of the last whole group.
    pub weights: Rows,
    pub primary: [f32; MAX_TICK_FRAMES],
    pub errors: [f32; MAX_TICK_FRAMES],
    /// For the group in hand and the next, in turns.
    prepared: [Prepared; 2],
}

#[derive(Clone, Copy, Default)]
struct Prepared {
    /// The square roots of the steps.
    roots: [f32; GROUP],
    couplings: [[f32; GROUP]; GROUP],
}

impl Filter {
    pub fn new(layout: TapLayout) -> Self {
        Self {
            layout,
            weights: Rows::new(layout.floats()),
            primary: [0.0; MAX_TICK_FRAMES],
            errors: [0.0; MAX_TICK_FRAMES],
            prepared: Default::default(),
        }
    }

    /// Finds the errors from frame `start` of the tick to the newest, and counts the steps that the guard cut.
    ///
    /// Groups lie at fixed places in the stream. One that is cut short is worked out again when the
    /// rest of it comes, by the same operations, so the cut changes no bit of the output.
    #[simd]
    pub fn run<S: Simd>(&mut self, simd: S, window: &mut TapWindow, law: &StepLaw, start: usize) -> u64 {
        let padding = Padding::new(simd, self.layout);
        let end = window.heard();
        let groups = start / GROUP..end.div_ceil(GROUP);
        let mut cut = self.prepare(simd, window, law, groups.start);
        for group in groups.clone() {
            let predicted = kernel::predict(simd, &self.weights, window.rows_from(group * GROUP));
            // The errors come at the end of a long chain of waits, which this work fills.
            if group + 1 < groups.end {
                cut |= self.prepare(simd, window, law, group + 1);
            }
            let Prepared { roots, couplings } = &self.prepared[group % 2];
            let mut gains = kernel::correct(simd, &self.primary.as_chunks().0[group], predicted, couplings);
            let errors = &mut self.errors.as_chunks_mut::<GROUP>().0[group];
            for ((gain, error), &root) in gains.iter_mut().zip(errors).zip(roots) {
                *error = gain.as_slice()[0];
                *gain = *gain * root * root;
            }
            if group < end / GROUP {
                kernel::update(simd, &mut self.weights, window.rows_from(group * GROUP), gains, &padding);
            }
        }
        (cut << (u64::BITS as usize - end) >> (u64::BITS as usize - (end - start))).count_ones().into()
    }

    /// Gives a bit for each frame of the tick whose step the guard cuts in this group.
    #[inline(always)]
    fn prepare<S: Simd>(&mut self, simd: S, window: &mut TapWindow, law: &StepLaw, group: usize) -> u64 {
        window.slide_through(simd, group);
        let (steps, cut) = law.apply(simd, window.norms(group));
        let prepared = &mut self.prepared[group % 2];
        kernel::couple(simd, window.products(group), &steps.steps, &mut prepared.couplings);
        prepared.roots = steps.roots;
        cut << (group * GROUP)
    }

    /// The weights as of the newest frame, shortest lag first.
    pub fn taps(&self, window: &TapWindow) -> Vec<f32> {
        let group = window.heard() / GROUP;
        let put_off = (group * GROUP..window.heard())
            .zip(self.prepared[group % 2].roots)
            .map(|(frame, root)| (self.errors[frame] * root * root, window.rows_from(frame)));
        let weight = |index: usize| {
            put_off.clone().fold(self.weights[index], |sum, (gain, rows)| sum + gain * rows[index])
        };
        (0..self.layout.taps).map(|lag| weight(self.layout.index_of(lag))).collect()
    }
}
