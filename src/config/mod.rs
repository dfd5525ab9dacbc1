//! What a config file or the flags can say, and the checked settings that follow from it.

mod change;
mod read;
pub(crate) mod value;
#[cfg(feature = "cli")]
mod write;

use std::path::PathBuf;

pub(crate) use change::Change;
use unhum_core::{Algorithm, Result, Settings, Step};
pub use value::Channel;
#[cfg(feature = "cli")]
pub(crate) use write::save;

use crate::warning::Warning;

/// The keys of a config file, which are the flags' names. `None` means that the key was not given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// Left out, it is `lms` if `taps` or `step` is given, and otherwise `auto`.
    pub algorithm: Option<Algorithm>,
    /// The length of the `lms` or `nlms` filter.
    pub taps: Option<usize>,
    /// The step of `lms` or `nlms`.
    pub step: Option<Step>,
    /// The mains frequency in hertz, for a grid of neither 50 nor 60.
    pub mains: Option<f64>,
    /// The channels to clean.
    pub primary_channel: Option<Vec<Channel>>,
    /// The channel that hears only the noise.
    pub reference_channel: Option<Channel>,
    /// Several such channels. They follow `reference_channel`, if that is given too.
    pub reference_channels: Option<Vec<Channel>>,
    /// Remove mains hum without a reference.
    pub no_reference: Option<bool>,
    /// Clean a file as `live` would.
    pub causal: Option<bool>,
    /// Keep the channels of a file that are not cleaned.
    pub keep_channels: Option<bool>,
    /// Lift the trace bound and the guard on a file.
    pub unguarded: Option<bool>,
    /// Replace an existing output.
    pub force: Option<bool>,
    /// Print the results as JSON.
    pub json: Option<bool>,
    /// The `[live]` table.
    pub live: LiveConfig,
}

/// The keys of the `[live]` table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LiveConfig {
    /// Part of the input device's name, or its id.
    pub input: Option<String>,
    /// The same for the output device.
    pub output: Option<String>,
    /// The sound system to open them through.
    pub host: Option<String>,
    /// The sample rate in hertz.
    pub rate: Option<u32>,
    /// The frames in one period of the device.
    pub buffer: Option<u32>,
    /// Where to record the primary, the reference and the result.
    pub record: Option<PathBuf>,
    /// How long to run.
    pub seconds: Option<f64>,
    /// Wait for a device that is missing or has failed.
    pub reconnect: Option<bool>,
}

impl Config {
    /// This config with every key that `flags` gives replaced.
    #[must_use]
    pub fn overlay(self, flags: &Self) -> Self {
        let flags = flags.clone();
        // The two keys answer one question, so a flag for either overrules both.
        let (reference_channel, reference_channels, no_reference) =
            if !flags.references().is_empty() || flags.no_reference == Some(true) {
                (flags.reference_channel, flags.reference_channels, flags.no_reference)
            } else {
                (self.reference_channel, self.reference_channels, flags.no_reference.or(self.no_reference))
            };
        Self {
            algorithm: flags.algorithm.or(self.algorithm),
            taps: flags.taps.or(self.taps),
            step: flags.step.or(self.step),
            mains: flags.mains.or(self.mains),
            primary_channel: flags.primary_channel.or(self.primary_channel),
            reference_channel,
            reference_channels,
            no_reference,
            causal: flags.causal.or(self.causal),
            keep_channels: flags.keep_channels.or(self.keep_channels),
            unguarded: flags.unguarded.or(self.unguarded),
            force: flags.force.or(self.force),
            json: flags.json.or(self.json),
            live: LiveConfig {
                input: flags.live.input.or(self.live.input),
                output: flags.live.output.or(self.live.output),
                host: flags.live.host.or(self.live.host),
                rate: flags.live.rate.or(self.live.rate),
                buffer: flags.live.buffer.or(self.live.buffer),
                record: flags.live.record.or(self.live.record),
                seconds: flags.live.seconds.or(self.live.seconds),
                reconnect: flags.live.reconnect.or(self.live.reconnect),
            },
        }
    }

    /// The references that are named, in their order.
    pub(crate) fn references(&self) -> Vec<Channel> {
        self.reference_channel.iter().chain(self.reference_channels.iter().flatten()).cloned().collect()
    }

    pub(crate) fn set_references(&mut self, channels: Vec<Channel>) {
        (self.reference_channel, self.reference_channels) = match &channels[..] {
            [] | [_] => (channels.into_iter().next(), None),
            _ => (None, Some(channels)),
        };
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

#[cfg(test)]
mod tests;
