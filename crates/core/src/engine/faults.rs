//! Findings that the user should act on.

use crate::{Fault, Findings, Input, ReferenceFindings};

impl Findings {
    /// The faults of a causal run by an engine of this latency.
    pub fn faults(&self, references: &[ReferenceFindings], latency_ms: f64) -> Vec<Fault> {
        let held = self.step_held.then_some(Fault::StepHeld { bound: self.step_bound });
        let diverged = self.diverged_at.map(|frame| Fault::Diverged { frame });
        let count = references.len();
        let late = references.iter().enumerate().filter_map(|(index, found)| {
            let late_ms = -if count == 1 { self.delay_ms } else { found.delay_ms }?;
            (late_ms > latency_ms)
                .then_some(Fault::ReferenceLate { reference: Input::Reference { index, count }, late_ms })
        });
        held.into_iter().chain(diverged).chain(late).collect()
    }
}
