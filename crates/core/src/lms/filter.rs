//! The weights of one primary channel, and the current tick as that channel hears it.

use fearless_simd::{f32x8, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::{
    MAX_TICK_FRAMES, kernel,
    kernel::{GROUP, LagProducts, Padding, TapLayout},
    rows::Rows,
    step::StepLaw,
    window::TapWindow,
};

pub struct Filter {
    layout: TapLayout,
    /// As of the last whole group, one reference after another.
    pub weights: Rows,
    /// The factor on each reference's step. It is 1 unless the step is automatic and there are several.
    pub step_scales: Vec<f64>,
    /// What each reference's weights predict by themselves, where there are several.
    pub predictions: Vec<[f32; MAX_TICK_FRAMES]>,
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
    pub fn new(layout: TapLayout, references: usize) -> Self {
        Self {
            layout,
            weights: Rows::new(references * layout.floats()),
            step_scales: vec![1.0; references],
            predictions: vec![[0.0; MAX_TICK_FRAMES]; references],
            primary: [0.0; MAX_TICK_FRAMES],
            errors: [0.0; MAX_TICK_FRAMES],
            prepared: Default::default(),
        }
    }

    /// Finds the errors from frame `start` of the tick to the newest, and counts the steps that the guard cut.
    ///
    /// Groups lie at fixed places in the stream. One that is cut short is worked out again when the
    /// rest of it comes, by the same operations, so the cut changes no bit of the output.
    #[inline(always)]
    pub fn run<S: Simd>(&mut self, simd: S, windows: &mut [TapWindow], law: &StepLaw, start: usize) -> u64 {
        // Given as a constant, so that a lone reference pays nothing for the sums over references.
        match windows.len() {
            1 => self.run_groups::<S, false>(simd, windows, law, start),
            _ => self.run_groups::<S, true>(simd, windows, law, start),
        }
    }

    #[simd]
    fn run_groups<S: Simd, const SEVERAL: bool>(
        &mut self,
        simd: S,
        windows: &mut [TapWindow],
        law: &StepLaw,
        start: usize,
    ) -> u64 {
        let (windows, floats) = (if SEVERAL { windows } else { &mut windows[..1] }, self.layout.floats());
        let padding = Padding::new(simd, self.layout);
        let end = windows[0].heard();
        let groups = start / GROUP..end.div_ceil(GROUP);
        let mut cut = self.prepare::<S, SEVERAL>(simd, windows, law, groups.start);
        for group in groups.clone() {
            let mut predicted = f32x8::splat(simd, -0.0);
            for (reference, window) in windows.iter().enumerate() {
                let weights = &self.weights[reference * floats..][..floats];
                let part = kernel::predict(simd, weights, window.rows_from(group * GROUP));
                predicted += f32x8::from_slice(simd, &part);
                if SEVERAL {
                    self.predictions[reference].as_chunks_mut().0[group] = part;
                }
            }
            // The errors come at the end of a long chain of waits, which this work fills.
            if group + 1 < groups.end {
                cut |= self.prepare::<S, SEVERAL>(simd, windows, law, group + 1);
            }
            let Prepared { roots, couplings } = &self.prepared[group % 2];
            let mut gains = kernel::correct(simd, &self.primary.as_chunks().0[group], predicted, couplings);
            let errors = &mut self.errors.as_chunks_mut::<GROUP>().0[group];
            for ((gain, error), &root) in gains.iter_mut().zip(errors).zip(roots) {
                *error = gain.as_slice()[0];
                *gain = *gain * root * root;
            }
            if group < end / GROUP {
                for (reference, window) in windows.iter().enumerate() {
                    let mut gains = gains;
                    if SEVERAL {
                        for gain in &mut gains {
                            *gain *= self.step_scales[reference] as f32;
                        }
                    }
                    let weights = &mut self.weights[reference * floats..][..floats];
                    kernel::update(simd, weights, window.rows_from(group * GROUP), gains, &padding);
                }
            }
        }
        (cut << (u64::BITS as usize - end) >> (u64::BITS as usize - (end - start))).count_ones().into()
    }

    /// Gives a bit for each frame of the tick whose step the guard cuts in this group.
    #[inline(always)]
    fn prepare<S: Simd, const SEVERAL: bool>(
        &mut self,
        simd: S,
        windows: &mut [TapWindow],
        law: &StepLaw,
        group: usize,
    ) -> u64 {
        for window in &mut *windows {
            window.slide_through(simd, group);
        }
        let stacked;
        let (norms, products) = if SEVERAL {
            stacked = stack(simd, windows, &self.step_scales, group);
            (&stacked.0, &stacked.1)
        } else {
            (windows[0].norms(group), windows[0].products(group))
        };
        let (steps, cut) = law.apply(simd, norms);
        let prepared = &mut self.prepared[group % 2];
        kernel::couple(simd, products, &steps.steps, &mut prepared.couplings);
        prepared.roots = steps.roots;
        cut << (group * GROUP)
    }

    /// One reference's weights as of the newest frame, shortest lag first.
    pub fn taps(&self, reference: usize, window: &TapWindow) -> Vec<f32> {
        let (weights, scale) =
            (&self.weights[reference * self.layout.floats()..], self.step_scales[reference] as f32);
        let group = window.heard() / GROUP;
        let put_off = (group * GROUP..window.heard())
            .zip(self.prepared[group % 2].roots)
            .map(|(frame, root)| (self.errors[frame] * root * root * scale, window.rows_from(frame)));
        let weight =
            |index: usize| put_off.clone().fold(weights[index], |sum, (gain, rows)| sum + gain * rows[index]);
        (0..self.layout.taps).map(|lag| weight(self.layout.index_of(lag))).collect()
    }
}

/// A group's `‖x‖²` and lag products over the taps of all references, each weighted by the scale of its step.
#[inline(always)]
fn stack<S: Simd>(
    simd: S,
    windows: &[TapWindow],
    scales: &[f64],
    group: usize,
) -> ([f64; GROUP], [LagProducts; GROUP]) {
    let (mut norms, mut products) = ([0.0; GROUP], [[0.0; GROUP]; GROUP]);
    for (window, &scale) in windows.iter().zip(scales) {
        add_scaled(simd, &mut norms, scale, window.norms(group));
        for (sums, terms) in products.iter_mut().zip(window.products(group)) {
            add_scaled(simd, sums, scale, terms);
        }
    }
    (norms, products)
}

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sums: &mut [f64; GROUP], scale: f64, terms: &[f64; GROUP]) {
    *sums = f64x8::from_slice(simd, terms).mul_add(scale, f64x8::from_slice(simd, sums)).to_array();
}
