//! What the environment tells a sound server about our streams.

use std::env;

use unhum_core::{Error, Result};

use super::client::Client;
use crate::live::devices::{Direction, FoundDevice};

/// Older session managers know only the first.
const PIPEWIRE_PROPERTIES: [&str; 3] = ["node.dont-reconnect", "node.dont-fallback", "node.dont-move"];

/// Has PipeWire end a stream whose device is missing or goes, rather than find it another.
///
/// Call it before any thread is started.
#[allow(unsafe_code)]
pub fn forbid_fallback() {
    let given = env::var("PIPEWIRE_PROPS").unwrap_or_default();
    let given = given.trim();
    let given = given.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(given);
    let ours = PIPEWIRE_PROPERTIES.map(|name| format!("{name}=true")).join(" ");
    let native = ("PIPEWIRE_PROPS".into(), format!("{{ {given} {ours} }}"));
    let through_pulse = PIPEWIRE_PROPERTIES.map(|name| (format!("PULSE_PROP_{name}"), "true".into()));
    for (name, value) in through_pulse.into_iter().chain([native]) {
        // SAFETY: there is no other thread yet that could be reading the environment.
        unsafe { env::set_var(name, value) };
    }
}

/// Refuses a named device that the server lacks, or that is not the one on which the stream was `found`.
pub fn check(device: &FoundDevice, found: Option<&String>) -> Result<()> {
    let leaves_the_choice =
        device.is_default || ["alsa:pulse", "alsa:pipewire"].contains(&device.entry.id.as_str());
    let Some((variable, name)) = named(device.direction).filter(|_| leaves_the_choice) else { return Ok(()) };
    let Ok(Some(mut client)) = Client::connect(device.direction) else { return Ok(()) };
    match (client.look_up(&name), found) {
        (None, _) => Err(Error::Device(format!(
            "the sound server has no {} \"{name}\", which {variable} names; plug it in, or look for its name in \
             `pactl list short`",
            device.direction
        ))),
        (Some(wanted), Some(found)) if wanted != *found => Err(Error::Device(format!(
            "{variable} names \"{name}\", but {device} leads to \"{found}\"; choose a device that heeds it, or unset it"
        ))),
        _ => Ok(()),
    }
}

/// The variable that names the device of this direction, and its value.
fn named(direction: Direction) -> Option<(&'static str, String)> {
    let pulse = if direction == Direction::Input { "PULSE_SOURCE" } else { "PULSE_SINK" };
    [pulse, "PIPEWIRE_NODE"]
        .into_iter()
        .find_map(|variable| Some((variable, env::var(variable).ok().filter(|name| !name.is_empty())?)))
}
