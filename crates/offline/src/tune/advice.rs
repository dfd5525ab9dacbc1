//! What `tune` concludes.

use unhum_core::{Algorithm, Fault, Settings, Step, diagnosis::monitor::Removed};
use unhum_dsp::level::decibels;

/// A filter that gains less is not worth using.
const USEFUL_DB: f64 = 1.0;
/// Depths are given in tenths of a decibel, so less than half of one is no difference.
const SAME_DB: f64 = 0.05;

/// Its fields are the keys of `unhum tune --json`. Depths are estimates of how far the noise falls.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Advice {
    pub algorithm: Algorithm,
    pub taps: usize,
    pub step: f64,
    /// `tr(R)`.
    pub trace: f64,
    /// `2/tr(R)`, or 2 for `nlms`.
    pub step_bound: f64,
    /// Each reference's share of the power of all, in the stretch that was searched.
    pub power_shares: Vec<f64>,
    /// `2/λmax`, in the same units: where steepest descent diverges.
    pub descent_bound: f64,
    pub expected_db: f64,
    /// The same, counting only the noise that the two-pass `auto` can cancel.
    pub cancellable_db: f64,
    pub settling_seconds: f64,
    /// The depth of the best fixed filter of this length.
    pub wiener_db: f64,
    /// The depth with the step that the user gave.
    pub given_step_db: Option<f64>,
    /// The depth with these taps and `step = "auto"`. Left out where the run would take long.
    pub auto_step_db: Option<f64>,
    /// The depth of the two-pass `auto`.
    pub auto_db: Option<f64>,
    #[serde(skip)]
    pub auto: Removed,
    /// The stretch that the advice rests on.
    pub from_seconds: f64,
    pub to_seconds: f64,
    #[serde(skip)]
    pub faults: Vec<Fault>,
}

impl Advice {
    pub fn settings(&self) -> Settings {
        Settings {
            algorithm: self.algorithm,
            taps: Some(self.taps),
            step: Step::Fixed(self.step),
            ..Settings::default()
        }
    }

    /// How many decibels the faintest reference that sounds at all lies below the loudest.
    pub fn level_gap_db(&self) -> f64 {
        let sounding = self.power_shares.iter().copied().filter(|&share| share > 0.0);
        decibels(sounding.clone().fold(0.0, f64::max) / sounding.fold(1.0, f64::min))
    }

    /// Whether the advised filter does enough to be worth using.
    pub fn helps(&self) -> bool {
        self.auto != Removed::Nothing && self.cancellable_db >= USEFUL_DB
    }

    /// Whether `auto` does.
    pub fn auto_helps(&self) -> bool {
        self.auto_db.is_some_and(|auto_db| auto_db >= USEFUL_DB)
    }

    /// The depth of `auto`, if that is greater than the advised filter's.
    pub fn better_auto_db(&self) -> Option<f64> {
        self.auto_db.filter(|&auto_db| auto_db - self.expected_db > SAME_DB)
    }
}
