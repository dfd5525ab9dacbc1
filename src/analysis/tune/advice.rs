//! What `tune` concludes.

use std::path::Path;

use crate::{
    analysis::monitor::Removed,
    canceller::Step,
    config::{Algorithm, Settings},
    warning::Warning,
};

/// A filter that gains less is not worth using.
const USEFUL_DB: f64 = 1.0;
/// Depths are given in tenths of a decibel, so less than half of one is no difference.
const SAME_DB: f64 = 0.05;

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

    /// What must be said when the advice is put into a config, if `auto` did better.
    pub fn warning_on_writing(&self, config: &Path) -> Option<Warning> {
        let Self { algorithm, expected_db, .. } = self;
        let auto_db = self.auto_db.filter(|&auto_db| auto_db - expected_db > SAME_DB)?;
        let message = format!(
            "{} now chooses `{algorithm}`, which measured worse than `auto` on this recording: \
             {expected_db:.1} dB against {auto_db:.1} dB. To use `auto`, set `algorithm = \"auto\"` there, and \
             remove `taps` and `step`",
            config.display()
        );
        Some(Warning::new("worse_than_auto", message))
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
