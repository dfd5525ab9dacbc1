//! What the program makes of a key: a flag, a part of a folder's stamps, and a reason to open the devices again.

use serde_json::{Map, Value};
use unhum_core::{Algorithm, Settings, Step};

use super::{Config, LiveConfig, table::Key};

/// The commands that have a flag, as bits.
pub(crate) const PROCESS: u8 = 1;
pub(crate) const LIVE: u8 = 2;
pub(crate) const TUNE: u8 = 4;
pub(crate) const EVERY: u8 = PROCESS | LIVE | TUNE;

pub(crate) struct Usage<T> {
    pub help: &'static str,
    pub form: Form,
    pub commands: u8,
    pub effect: Effect,
    pub value: fn(&T) -> Value,
}

/// What follows a flag, with its name in the help.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Switch,
    One(&'static str),
    /// The flag may be given again, to go on with the list.
    List(&'static str),
    File,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// It decides a cleaned file, so stamps hold it. Live, it takes effect through `Settings`.
    Output,
    /// Live, the devices are opened again when it changes.
    Devices,
    OutputAndDevices,
    Nothing,
}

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
    /// The keys that decide a cleaned file, with the algorithm spelt out.
    pub(crate) fn deciding_keys(&self) -> Map<String, Value> {
        let config =
            Self { algorithm: Some(self.unchecked_settings().algorithm), ..self.with_references_listed() };
        values(Self::KEYS, &config, Effect::Output)
    }

    pub(crate) fn change_to(&self, new: &Self) -> Change {
        let devices = |config: &Self| {
            let top = values(Self::KEYS, &config.with_references_listed(), Effect::Devices);
            (top, values(LiveConfig::KEYS, &config.live, Effect::Devices))
        };
        let built_from = |settings: Settings| {
            let settings = Settings { step: Step::Auto, unguarded: false, ..settings };
            match settings.algorithm {
                Algorithm::Auto => Settings { taps: None, ..settings },
                _ => Settings { mains_hz: None, ..settings },
            }
        };
        let (before, after) = (self.unchecked_settings(), new.unchecked_settings());
        if devices(self) != devices(new) {
            Change::Restart
        } else if built_from(before) != built_from(after) {
            Change::Rebuild
        } else if after.algorithm != Algorithm::Auto && before.step != after.step {
            Change::Retune
        } else {
            Change::None
        }
    }

    fn with_references_listed(&self) -> Self {
        Self { reference_channel: None, reference_channels: Some(self.references()), ..self.clone() }
    }
}

fn values<T>(keys: &[Key<T>], table: &T, effect: Effect) -> Map<String, Value> {
    let keys = keys.iter().filter(|key| [effect, Effect::OutputAndDevices].contains(&key.usage.effect));
    plain(keys.map(|key| (key.name.into(), (key.usage.value)(table))).collect())
}

/// With one spelling for each meaning: a key that says nothing is left out, and a list of one is that one. So a key
/// that is added changes nothing for those who do not give it.
pub(crate) fn plain(keys: Map<String, Value>) -> Map<String, Value> {
    let plain = |(name, value)| match value {
        Value::Null | Value::Bool(false) => None,
        Value::Array(mut list) if list.len() <= 1 => Some((name, list.pop()?)),
        value => Some((name, value)),
    };
    keys.into_iter().filter_map(plain).collect()
}
