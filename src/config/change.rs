//! What it costs to go from one config to another while running.

use unhum_core::{Algorithm, Settings};

use super::Config;

/// The least that must happen for a new config to take effect, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    None,
    /// The step is ramped, and the weights are kept.
    Retune,
    /// A new engine is crossfaded in.
    Rebuild,
    /// The devices or the channels differ.
    Restart,
}

impl Config {
    pub(crate) fn change_to(&self, new: &Self) -> Change {
        let routing = |config: &Self| {
            (config.primary_channel.clone(), config.references(), config.no_reference == Some(true))
        };
        let shape = |settings: &Settings| match settings.algorithm {
            Algorithm::Auto => (Algorithm::Auto, None, settings.mains_hz),
            algorithm => (algorithm, settings.taps, None),
        };
        let (before, after) = (self.unchecked_settings(), new.unchecked_settings());
        if self.live != new.live || routing(self) != routing(new) {
            Change::Restart
        } else if shape(&before) != shape(&after) {
            Change::Rebuild
        } else if after.algorithm != Algorithm::Auto && before.step != after.step {
            Change::Retune
        } else {
            Change::None
        }
    }
}
