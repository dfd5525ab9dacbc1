//! The words for the faults that the cancellers and their monitor find.

use unhum_core::{Fault, Input, limits::rounded};

use super::Warning;

impl From<Fault> for Warning {
    fn from(fault: Fault) -> Self {
        let input = fault.input().map(name).unwrap_or_default();
        let (kind, message) = match fault {
            Fault::StepHeld { bound } => (
                "step_held",
                format!(
                    "the step was outside the trace bound{} and was held inside it; a good step is \
                     about a thousandth of the bound, or use --step auto",
                    bound.map(|bound| format!(" (now {})", rounded(bound, 3))).unwrap_or_default()
                ),
            ),
            Fault::Diverged { frame } => (
                "diverged",
                format!(
                    "the filter diverged at sample {frame}, and nothing was subtracted from there on; \
                     lower the step, or leave out --unguarded"
                ),
            ),
            Fault::StepTooLarge { step, damage_db, gentler_step } => (
                "step_too_large",
                format!(
                    "a step of {} is so large that it eats the wanted signal (the damage is only about {:.0} dB \
                     below it); try --step {}, --step auto or `unhum tune`",
                    rounded(step, 3),
                    -damage_db,
                    rounded(gentler_step, 1),
                ),
            ),
            Fault::ReferenceLate { late_ms, .. } => (
                "reference_late",
                format!(
                    "{input} is {late_ms:.1} ms late, too late to cancel broadband noise as it happens; move \
                     its microphone nearer to the noise, or record and run `unhum process` without --causal"
                ),
            ),
            Fault::OutOfReach { delay_ms, .. } => (
                "reference_out_of_reach",
                format!(
                    "{input} is {:.1} ms {}, out of this filter's reach; use --algorithm auto, which finds \
                     the delay",
                    delay_ms.abs(),
                    if delay_ms < 0.0 { "late" } else { "early" }
                ),
            ),
            Fault::Swapped { .. } => (
                "swapped",
                format!(
                    "the primary and {input} seem to be swapped: the reference holds the voice, and the primary only \
                     noise; exchange the two files or cables, or name the other channel with --reference-channel"
                ),
            ),
            Fault::ReferenceLeak { .. } => (
                "reference_leak",
                format!(
                    "{input} carries the voice too, so cancelling it can colour or remove the voice; move the \
                     reference microphone nearer to the noise, or turn it away from the voice"
                ),
            ),
            Fault::CopiedPrimary { .. } => (
                "same_audio",
                format!(
                    "{input} has been the same audio as the primary, and was ignored for as long, as cancelling it \
                     would leave silence; give a reference that hears only the noise"
                ),
            ),
            Fault::UnrelatedReferences { count } => (
                "unrelated_reference",
                format!(
                    "{} reference is unrelated to the primary: nothing that it hears was found there; check that it \
                     is the right file or --reference-channel, and move its microphone nearer to the noise",
                    if count == 1 { "the" } else { "every" }
                ),
            ),
            Fault::Clipping { tops, .. } => (
                "clipping",
                format!(
                    "{input} is clipping ({tops} times), and noise cannot be cancelled where it clips; turn that \
                     input's gain down"
                ),
            ),
            Fault::MadeLouder { from_seconds } => (
                "left_uncleaned",
                format!(
                    "cancelling made the audio from {from_seconds:.0} s on louder, so that stretch is left as it \
                     was; check that the reference hears the same noise as the primary"
                ),
            ),
            Fault::TakenForLeak { from_seconds } => (
                "left_uncleaned",
                format!(
                    "from {from_seconds:.0} s on the reference hears a sound later or more weakly than the primary, \
                     as it would a leak of the wanted sound, so that sound is left in; if it is noise, raise the \
                     reference's gain or move the reference nearer to it"
                ),
            ),
        };
        Self::new(kind, message)
    }
}

pub fn name(input: Input) -> String {
    let (role, index, count) = match input {
        Input::Primary { index, count } => ("primary", index, count),
        Input::Reference { index, count } => ("reference", index, count),
    };
    if count == 1 { format!("the {role}") } else { format!("{role} {} of {count}", index + 1) }
}
