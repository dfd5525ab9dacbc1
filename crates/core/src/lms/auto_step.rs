//! `step = "auto"` for one primary channel: a controller for each reference, and one step made of their wishes.

use fearless_simd::Simd;

use super::{
    allocation::Allocation,
    control::{MOST_SHARE_OF_BOUND, StepControl},
    filter::Filter,
    kernel::TapLayout,
    spread::Spread,
    window::TapWindow,
};

/// A reference with less than this share of the power of all is raised no further: it is most likely a dead
/// input, which may hear crosstalk of the wanted signal.
const LEAST_POWER_SHARE: f64 = 1e-5;

pub struct AutoStep {
    floats: usize,
    controls: Vec<StepControl>,
    allocation: Allocation,
}

impl AutoStep {
    pub fn new(layout: TapLayout, references: usize, tick_seconds: f64) -> Self {
        Self {
            floats: layout.floats(),
            controls: (0..references).map(|_| StepControl::new(layout.floats(), tick_seconds)).collect(),
            allocation: Allocation::new(references, tick_seconds),
        }
    }

    /// Starts afresh from these weights.
    pub fn restart(&mut self, weights: &[f32]) {
        for (control, weights) in self.controls.iter_mut().zip(weights.chunks(self.floats)) {
            control.restart(weights);
        }
        self.allocation.clear();
    }

    /// Takes an accident out of the levels. The `weights` are those from before it.
    pub fn review(&mut self, accident: bool, weights: &[f32]) {
        for (reference, control) in self.controls.iter_mut().enumerate() {
            control.review(accident, &weights[reference * self.floats..][..self.floats]);
        }
    }

    /// Takes in a tick of so many frames.
    #[inline(always)]
    pub fn hear<S: Simd>(
        &mut self,
        simd: S,
        filter: &mut Filter,
        frames: usize,
        spreads: &[Spread],
        frozen: bool,
    ) {
        let (primary, errors, floats) = (&filter.primary[..frames], &filter.errors[..frames], self.floats);
        for (reference, (control, spread)) in self.controls.iter_mut().zip(spreads).enumerate() {
            let weights = &mut filter.weights[reference * floats..][..floats];
            control.hear(simd, primary, errors, weights, spread.directions(), frozen);
        }
        if self.controls.len() > 1 && !frozen {
            self.allocation.hear(
                primary,
                errors,
                filter.predictions.iter().map(|prediction| &prediction[..frames]),
            );
            if let Some((reference, factor)) = self.allocation.take_rescaling() {
                self.controls[reference].rescale(&mut filter.weights[reference * floats..][..floats], factor);
            }
        }
    }

    /// Gives the step times `tr(R)`, and the newest `‖x‖²` under the `scales` of the references' steps.
    ///
    /// Those are set so that a reference's level does not matter, and so that they leave `tr(R)` as it is.
    #[inline(always)]
    pub fn choose(
        &self,
        windows: &[TapWindow],
        spreads: &[Spread],
        rate_hz: f64,
        scales: &mut [f64],
    ) -> (f64, f64) {
        let alone = |reference: usize| {
            self.controls[reference].normalised_step(spreads[reference].directions(), rate_hz)
        };
        if let [window] = windows {
            return (alone(0), window.norm());
        }
        for (reference, (step, spread)) in scales.iter_mut().zip(spreads).enumerate() {
            *step = if spread.trace() > 0.0 { alone(reference) } else { 0.0 };
        }
        self.allocation.share_out(scales);
        let (step, trace) = (scales.iter().sum::<f64>(), spreads.iter().map(Spread::trace).sum::<f64>());
        for (scale, spread) in scales.iter_mut().zip(spreads) {
            *scale = if step > 0.0 {
                *scale / step / (spread.trace() / trace).max(LEAST_POWER_SHARE)
            } else {
                1.0
            };
        }
        let norm = windows.iter().zip(scales).map(|(window, scale)| window.norm() * *scale).sum();
        (step.min(2.0 * MOST_SHARE_OF_BOUND), norm)
    }
}
