//! Findings that the user should act on.

use crate::{Fault, Findings};

impl Findings {
    /// The faults of a causal run by an engine of this latency.
    pub fn faults(&self, latency_ms: f64) -> impl Iterator<Item = Fault> + use<> {
        let held = self.step_held.then_some(Fault::StepHeld { bound: self.step_bound });
        let diverged = self.diverged_at.map(|frame| Fault::Diverged { frame });
        let late_ms = self.delay_ms.map(|delay_ms| -delay_ms).filter(|&late_ms| late_ms > latency_ms);
        [held, diverged, late_ms.map(|late_ms| Fault::ReferenceLate { late_ms })].into_iter().flatten()
    }
}
