//! What a config file or the flags can say, and the checked settings that follow from it.

mod keys;
mod read;
pub(crate) mod table;
#[cfg(feature = "cli")]
pub(crate) mod usage;
pub(crate) mod value;
#[cfg(feature = "cli")]
mod write;

pub use keys::{Config, LiveConfig};
use unhum_core::{Algorithm, Result, Settings, Step};
#[cfg(feature = "cli")]
pub(crate) use usage::Change;
pub use value::Channel;
#[cfg(feature = "cli")]
pub(crate) use write::save;

use crate::warning::Warning;

impl Config {
    /// This config with every key that `flags` gives replaced.
    #[must_use]
    pub fn overlay(mut self, flags: &Self) -> Self {
        // These answer one question, so a flag for any overrules them all.
        if !flags.references().is_empty() || flags.no_reference == Some(true) {
            self.reference_channel.clone_from(&flags.reference_channel);
            (self.reference_channels, self.no_reference) = (None, None);
        }
        self.live = self.live.overlaid(&flags.live);
        self.overlaid(flags)
    }

    /// The references that are named, in their order.
    pub(crate) fn references(&self) -> Vec<Channel> {
        self.reference_channel.iter().chain(self.reference_channels.iter().flatten()).cloned().collect()
    }

    /// What an engine is built from, with the defaults filled in.
    pub fn settings(&self) -> Result<Settings> {
        let settings = self.unchecked_settings();
        settings.check()?;
        Ok(settings)
    }

    /// Names the keys that were given but mean nothing to the algorithm.
    pub fn warnings(&self) -> Vec<Warning> {
        let algorithm = self.unchecked_settings().algorithm;
        let auto = algorithm == Algorithm::Auto;
        let unused = [
            ("taps", auto && self.taps.is_some(), "lms"),
            ("step", auto && matches!(self.step, Some(Step::Fixed(_))), "lms"),
            ("unguarded", algorithm != Algorithm::Lms && self.unguarded == Some(true), "lms"),
            ("mains", !auto && self.mains.is_some(), "auto"),
        ];
        let warn = |(key, _, user)| {
            let message = format!(
                "`{key}` has no effect on the `{algorithm}` algorithm; leave it out, or choose `{user}`"
            );
            Warning::new("unused_setting", message)
        };
        unused.into_iter().filter(|&(_, given, _)| given).map(warn).collect()
    }

    fn unchecked_settings(&self) -> Settings {
        let implied =
            if self.taps.is_some() || self.step.is_some() { Algorithm::Lms } else { Algorithm::Auto };
        Settings {
            algorithm: self.algorithm.unwrap_or(implied),
            taps: self.taps,
            step: self.step.unwrap_or_default(),
            mains_hz: self.mains,
            unguarded: self.unguarded.unwrap_or(false),
        }
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests;
