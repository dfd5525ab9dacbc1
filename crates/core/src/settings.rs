//! What an engine is built from.

use std::fmt;

use crate::{
    canceller::{Step, StreamFormat},
    error::{Error, Result},
    limits,
    limits::{rounded, within},
};

/// The default filter spans one period of 50 Hz mains, so it can shape every harmonic on its own.
const DEFAULT_SPAN_SECONDS: f64 = 0.02;
/// The share of the trace bound to suggest: larger learns sooner, smaller harms the voice less.
const SUGGESTED_SHARE_OF_BOUND: f64 = 0.001;

/// The ways of cancelling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// Finds every setting itself.
    #[default]
    Auto,
    /// μ-LMS: `w += η·e·x`.
    Lms,
    /// α-LMS: `w += η·e·x / (‖x‖² + ε)`.
    Nlms,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: [Self; 3] = [Self::Auto, Self::Lms, Self::Nlms];

    /// The name in configs and flags.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Lms => "lms",
            Self::Nlms => "nlms",
        }
    }

    /// Whether the step can be stable on some reference.
    pub fn takes(self, step: Step) -> bool {
        let limit = if self == Self::Nlms { 2.0 } else { f64::INFINITY };
        match step {
            Step::Auto => true,
            Step::Fixed(step) => step > 0.0 && step < limit,
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// How to cancel. The default needs no tuning.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    /// Which canceller runs.
    pub algorithm: Algorithm,
    /// The length of the `lms` or `nlms` filter. By default it spans 20 ms.
    pub taps: Option<usize>,
    /// The step of `lms` or `nlms`.
    pub step: Step,
    /// For `auto`: the mains frequency, on a grid of neither 50 nor 60 Hz.
    pub mains_hz: Option<f64>,
    /// For studying `lms`: lifts the trace bound and the guard, so that it can diverge.
    pub unguarded: bool,
}

impl Settings {
    /// The length of the `lms` or `nlms` filter at this rate.
    pub fn taps_at(&self, rate_hz: u32) -> usize {
        self.taps.unwrap_or((f64::from(rate_hz) * DEFAULT_SPAN_SECONDS).ceil() as usize)
    }

    /// Refuses settings that are wrong whatever the audio.
    pub fn check(&self) -> Result<()> {
        self.objection().map_err(Error::Usage)
    }

    /// As `check`, for a caller that adds where the settings came from.
    pub fn objection(&self) -> std::result::Result<(), String> {
        self.taps.map(|taps| within("taps", taps, &limits::TAPS)).transpose()?;
        self.mains_hz.map(|hertz| within("mains", hertz, &limits::MAINS_HZ)).transpose()?;
        match self.step {
            Step::Fixed(step) if !self.algorithm.takes(self.step) => {
                limits::positive_step(step)?;
                Err(format!("the step of `nlms` must be below 2, not {step}; try 0.002, or \"auto\""))
            }
            _ => Ok(()),
        }
    }

    /// Refuses settings that are wrong, or that cannot work on audio of this shape.
    pub fn check_for(&self, format: StreamFormat) -> Result<()> {
        self.check()?;
        within("the sample rate in Hz", format.rate_hz, &limits::RATE_HZ).map_err(Error::Audio)?;
        within("the number of channels to clean", format.primaries, &limits::CHANNELS)
            .map_err(Error::Audio)?;
        within("the number of references", format.references, &(0..=*limits::CHANNELS.end()))
            .map_err(Error::Audio)?;
        match (self.algorithm, self.mains_hz) {
            (Algorithm::Auto, Some(hertz)) if 2.0 * hertz >= f64::from(format.rate_hz) => {
                Err(Error::Usage(format!(
                    "audio sampled at {} Hz cannot hold mains hum at {hertz} Hz; check --mains",
                    format.rate_hz
                )))
            }
            (Algorithm::Lms | Algorithm::Nlms, _) if !format.has_reference() => Err(Error::Usage(format!(
                "`{}` needs a reference: give a second file or --reference-channel, or use \
                 --algorithm auto, which removes mains hum without one",
                self.algorithm
            ))),
            _ => Ok(()),
        }
    }

    /// Refuses a step of `lms` outside `0 < η < 2/tr(R)`, given the sum of the references' mean squares.
    pub fn check_trace_bound(&self, rate_hz: u32, reference_mean_square: f64) -> Result<()> {
        let taps = self.taps_at(rate_hz);
        let bound = 2.0 / (taps as f64 * reference_mean_square);
        match self.step {
            Step::Fixed(step) if self.algorithm == Algorithm::Lms && !self.unguarded && step >= bound => {
                Err(Error::Usage(format!(
                    "a step of {} would diverge: with {taps} taps on this input, the trace bound \
                     2/tr(R) is {}. A good step is far below it: try --step {}, --step auto or `unhum tune`",
                    rounded(step, 6),
                    rounded(bound, 4),
                    rounded(bound * SUGGESTED_SHARE_OF_BOUND, 2),
                )))
            }
            _ => Ok(()),
        }
    }
}
