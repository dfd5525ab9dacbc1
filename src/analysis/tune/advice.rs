//! What `tune` concludes.

use crate::{
    analysis::monitor::Removed,
    canceller::Step,
    config::{Algorithm, Settings},
    warning::Warning,
};

/// A filter that gains less is not worth using.
const USEFUL_DB: f64 = 1.0;

/// Serialised, this is what `unhum tune --json` prints. Depths are estimates of how far the noise falls.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Advice {
    pub algorithm: Algorithm,
    pub taps: usize,
    pub step: f64,
    /// `tr(R)`.
    pub trace: f64,
    /// `2/tr(R)`, or 2 for `nlms`.
    pub step_bound: f64,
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
    pub warnings: Vec<Warning>,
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

    /// Whether the advised filter does enough to be worth using.
    pub fn helps(&self) -> bool {
        self.auto != Removed::Nothing && self.cancellable_db >= USEFUL_DB
    }

    pub(super) fn warning(&self) -> Option<Warning> {
        let cure = match self.auto_db {
            Some(auto_db) if auto_db >= USEFUL_DB => "use --algorithm auto, which does",
            _ => "tune on a recording of some seconds in which both channels hear the noise",
        };
        let message = format!("no step of `{}` removes much from this recording; {cure}", self.algorithm);
        (!self.helps()).then(|| Warning::new("nothing_to_tune", message))
    }
}
