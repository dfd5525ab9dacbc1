//! Trouble that does not stop the work. Whoever shows it to a user chooses the words.

/// One of the signals that go in, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Primary { index: usize, count: usize },
    Reference { index: usize, count: usize },
}

impl Input {
    pub fn index(self) -> usize {
        let (Self::Primary { index, .. } | Self::Reference { index, .. }) = self;
        index
    }
}

/// Something that the user should change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A fixed step was outside the trace bound, and was held inside it.
    StepHeld { bound: Option<f64> },
    /// An unguarded filter diverged.
    Diverged { frame: u64 },
    /// A fixed step eats the wanted signal. `damage_db` is relative to that signal.
    StepTooLarge { step: f64, damage_db: f64, gentler_step: f64 },
    /// The reference hears the noise too late for a causal filter.
    ReferenceLate { reference: Input, late_ms: f64 },
    /// The noise lies outside the taps of `lms` or `nlms`. The delay is negative if the reference is late.
    OutOfReach { reference: Input, delay_ms: f64 },
    /// The reference holds the wanted signal, and the primary only noise.
    Swapped { reference: Input },
    /// The reference hears the wanted signal too.
    ReferenceLeak { reference: Input },
    /// The reference was a copy of a primary, and was ignored for as long.
    CopiedPrimary { reference: Input },
    /// Nothing that any of so many references hears is in the primary.
    UnrelatedReferences { count: usize },
    /// An input has so many flat tops.
    Clipping { input: Input, tops: u64 },
    /// Cancelling made a stretch louder, so it was left as it was.
    MadeLouder { from_seconds: f64 },
    /// A sound was left in, as it could be the wanted signal's leak.
    TakenForLeak { from_seconds: f64 },
}

impl Fault {
    /// The one input that it is about.
    pub fn input(self) -> Option<Input> {
        match self {
            Self::ReferenceLate { reference, .. }
            | Self::OutOfReach { reference, .. }
            | Self::Swapped { reference }
            | Self::ReferenceLeak { reference }
            | Self::CopiedPrimary { reference } => Some(reference),
            Self::Clipping { input, .. } => Some(input),
            _ => None,
        }
    }
}
