//! Findings that the user should act on.

use crate::{canceller::Findings, config::value::rounded, warning::Warning};

impl Findings {
    /// The warnings for a causal run by an engine of this latency. This allocates.
    pub(crate) fn warnings(&self, latency_ms: f64) -> Vec<Warning> {
        let held = self.step_held.then(|| {
            let bound =
                self.step_bound.map(|bound| format!(" (now {})", rounded(bound, 3))).unwrap_or_default();
            let message = format!(
                "the step was outside the trace bound{bound} and was held inside it; a good step is \
                 about a thousandth of the bound, or use --step auto"
            );
            Warning::new("step_held", message)
        });
        let diverged = self.diverged_at.map(|frame| {
            let message = format!(
                "the filter diverged at sample {frame}, and nothing was subtracted from there on; \
                 lower the step, or leave out --unguarded"
            );
            Warning::new("diverged", message)
        });
        let late = self.delay_ms.filter(|delay_ms| -delay_ms > latency_ms).map(|delay_ms| {
            let message = format!(
                "the reference is {:.1} ms late, too late to cancel broadband noise as it happens; move its \
                 microphone nearer to the noise, or record and run `unhum process` without --causal",
                -delay_ms
            );
            Warning::new("reference_late", message)
        });
        [held, diverged, late].into_iter().flatten().collect()
    }
}
