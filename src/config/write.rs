//! Saving tuned settings into a config, with its comments and layout kept.

use std::path::Path;

use toml_edit::{DocumentMut, Item, Value};
use unhum_core::{Error, Result, Settings, Step};

use super::{Channel, Config, read};
use crate::place::Place;

/// Writes `algorithm`, `step` and any `taps` into a config, which is made if it is missing. The channels that
/// `channels` names are written too.
///
/// A file that is no valid config is refused and left as it was.
pub(crate) fn save(settings: &Settings, channels: &Config, path: &Path) -> Result<()> {
    let old = if path.is_file() { read::read_text(path)? } else { String::new() };
    let new = written_into(settings, channels, &old, path)?;
    Place::of(path).and_then(|place| place.save(new.as_bytes())).map_err(Error::io(path))
}

pub(super) fn written_into(
    settings: &Settings,
    channels: &Config,
    old: &str,
    origin: &Path,
) -> Result<String> {
    let mut document = read::document(old, origin)?.into_mut();
    let body = old.trim_start_matches('\u{feff}');
    let mut heading = old[..old.len() - body.len()].to_owned();
    // Comments with no key after them would otherwise end up below the new keys.
    if document.is_empty() {
        heading.extend(body.lines().flat_map(|line| [line, "\n"]));
        document.set_trailing("");
    }
    set(&mut document, "algorithm", settings.algorithm.name().into());
    if let Some(taps) = settings.taps {
        set(&mut document, "taps", (taps as i64).into());
    }
    let step = match settings.step {
        Step::Auto => "auto".into(),
        Step::Fixed(step) => format!("{step:?}").parse().unwrap_or_else(|_| step.into()),
    };
    set(&mut document, "step", step);
    let known = Config::parse(old, origin).unwrap_or_default();
    let references = channels.references();
    if !references.is_empty() && references != known.references() {
        set(&mut document, "reference_channel", list(&references));
        if known.no_reference == Some(true) {
            set(&mut document, "no_reference", false.into());
        }
    }
    if let Some(primaries) =
        channels.primary_channel.as_ref().filter(|_| channels.primary_channel != known.primary_channel)
    {
        set(&mut document, "primary_channel", list(primaries));
    }
    let mut new = format!("{heading}{document}");
    if old.contains("\r\n") {
        new = new.lines().flat_map(|line| [line, "\r\n"]).collect();
    }
    // The old text is asked first, as the user would look for the fault's line in that.
    Config::parse(&new, origin).map_err(|error| Config::parse(old, origin).err().unwrap_or(error))?;
    Ok(new)
}

fn list(channels: &[Channel]) -> Value {
    let entry = |channel: &Channel| match channel {
        Channel::Number(number) => Value::from(*number as i64),
        Channel::Name(name) => name.into(),
    };
    channels.iter().map(entry).collect()
}

fn set(document: &mut DocumentMut, key: &str, mut value: Value) {
    if let Some(old) = document.get(key).and_then(Item::as_value) {
        *value.decor_mut() = old.decor().clone();
    }
    document[key] = value.into();
}
