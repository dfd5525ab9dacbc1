//! Trouble that does not stop the work. Whoever shows it to a user chooses the words.

/// One of the signals that go in, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Primary { index: usize, count: usize },
    Reference { index: usize, count: usize },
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
    ReferenceLate { late_ms: f64 },
    /// The noise lies outside the taps of `lms` or `nlms`. The delay is negative if the reference is late.
    OutOfReach { delay_ms: f64 },
    /// The reference holds the wanted signal, and the primary only noise.
    Swapped,
    /// The reference hears the wanted signal too.
    ReferenceLeak,
    /// Nothing that the reference hears is in the primary.
    UnrelatedReference,
    /// An input has so many flat tops.
    Clipping { input: Input, tops: u64 },
    /// Cancelling made a stretch louder, so it was left as it was.
    MadeLouder { from_seconds: f64 },
    /// A sound was left in, as it could be the wanted signal's leak.
    TakenForLeak { from_seconds: f64 },
}
