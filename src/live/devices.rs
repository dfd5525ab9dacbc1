//! Lists the sound devices, and finds the one that the user means.

use std::fmt;

use cpal::{
    Device, DeviceId, ErrorKind, Host,
    traits::{DeviceTrait, HostTrait},
};
use unhum_core::{Error, Result};

use super::system;

/// The name that stands for the system's choice.
const DEFAULT: &str = "default";
/// ALSA lists these everywhere, but they only convert for another device, or lead nowhere.
const ALSA_FILTERS: [&str; 8] =
    ["null", "lavrate", "samplerate", "speexrate", "speex", "upmix", "vdownmix", "oss"];

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Input,
    Output,
}

impl fmt::Display for Direction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if *self == Self::Input { "input" } else { "output" })
    }
}

/// A device as the user sees it.
#[derive(Clone, serde::Serialize)]
pub struct Entry {
    pub id: String,
    pub name: String,
    pub input: bool,
    pub output: bool,
}

impl Entry {
    fn of(device: &Device) -> Option<Self> {
        Some(Self {
            id: device.id().ok()?.to_string(),
            name: device.description().ok()?.name().into(),
            input: device.supports_input(),
            output: device.supports_output(),
        })
    }

    /// The id without the host before it.
    pub(super) fn short_id(&self) -> &str {
        self.id.split_once(':').map_or(&self.id, |(_, id)| id)
    }

    /// ALSA lists a card under many ids. This gives the rest of `hw:CARD=1,DEV=0`, of which it has one.
    fn numbered_card(&self, prefix: &str) -> Option<&str> {
        let card = self.short_id().strip_prefix(prefix)?.strip_prefix(":CARD=")?;
        card.split(',').next()?.parse::<u32>().is_ok().then_some(card)
    }
}

/// One way to open the device that the user has named.
pub(super) struct FoundDevice {
    pub device: Device,
    pub id: DeviceId,
    pub entry: Entry,
    pub direction: Direction,
    /// Whether it was asked for as the system's choice.
    pub is_default: bool,
}

impl FoundDevice {
    fn new(device: Device, direction: Direction) -> Option<Self> {
        Some(Self { id: device.id().ok()?, entry: Entry::of(&device)?, device, direction, is_default: false })
    }

    /// Explains why the device did not open.
    pub fn error(&self, error: &cpal::Error) -> Error {
        Error::Device(match error.kind() {
            ErrorKind::DeviceNotAvailable | ErrorKind::HostUnavailable => format!(
                "there is no sound card behind {self}; plug one in, or clean a recording with `unhum process`"
            ),
            ErrorKind::DeviceBusy => format!(
                "{self} is in use; close the program that holds it, or go through the sound server \
                 with --{} default",
                self.direction
            ),
            ErrorKind::PermissionDenied => format!(
                "no permission to open {self}; allow this program to use sound devices (on Linux, join \
                 the `audio` group)"
            ),
            _ => format!(
                "{self} does not open ({}); choose another from `unhum devices`, or clean a recording \
                 with `unhum process`",
                error.to_string().trim_end_matches('.')
            ),
        })
    }
}

impl fmt::Display for FoundDevice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the {} \"{}\" ({})", self.direction, self.entry.name, self.entry.id)
    }
}

/// The sound system of this name, or else the system's usual one.
pub(super) fn host(name: Option<&str>) -> Result<Host> {
    system::hush();
    let id = match name {
        // The servers' own hosts come first in the list, and only on request: how the program was
        // built should not change what a name means.
        None => *cpal::ALL_HOSTS.iter().find(|id| !is_optional(id.name())).unwrap_or(&cpal::ALL_HOSTS[0]),
        Some(name) => name.parse().map_err(|_| {
            let built: Vec<_> = cpal::ALL_HOSTS.iter().map(ToString::to_string).collect();
            let cure =
                if is_optional(name) { format!("; build with `--features {name}`") } else { String::new() };
            Error::Usage(format!("this build has no host \"{name}\", only {}{cure}", built.join(", ")))
        })?,
    };
    cpal::host_from_id(id).map_err(|error| unreachable_host(id, &error))
}

fn is_optional(host: &str) -> bool {
    ["jack", "pipewire", "pulseaudio"].iter().any(|feature| feature.eq_ignore_ascii_case(host))
}

fn unreachable_host(id: cpal::HostId, error: &cpal::Error) -> Error {
    let reason = error.to_string();
    let reason = reason.trim_end_matches('.');
    Error::Device(format!("{} does not answer ({reason}); start it, or choose another --host", id.name()))
}

/// Every device worth choosing. Nothing is opened.
pub fn list(host_name: Option<&str>) -> Result<Vec<Entry>> {
    let host = host(host_name)?;
    let devices = host.devices().map_err(|error| unreachable_host(host.id(), &error))?;
    let entries = devices.filter_map(|device| Entry::of(&device));
    Ok(entries.filter(|entry| !ALSA_FILTERS.contains(&entry.short_id())).collect())
}

/// The ways to open the device that `query` names, best first. There is at least one.
pub(super) fn find(host: &Host, query: &str, direction: Direction) -> Result<Vec<FoundDevice>> {
    let fits = |found: &FoundDevice| {
        if direction == Direction::Input { found.entry.input } else { found.entry.output }
    };
    let found = |device| FoundDevice::new(device, direction);
    let ways: Vec<_> = if query == DEFAULT || query == format!("{}:{DEFAULT}", host.id()) {
        let device = match direction {
            Direction::Input => host.default_input_device(),
            Direction::Output => host.default_output_device(),
        };
        device.and_then(found).map(|found| FoundDevice { is_default: true, ..found }).into_iter().collect()
    } else {
        let id = query.parse().unwrap_or_else(|_| DeviceId::new(host.id(), query));
        match host.device_by_id(&id).and_then(found).filter(fits) {
            Some(exact) => vec![exact],
            None => {
                let devices = host.devices().map_err(|error| unreachable_host(host.id(), &error))?;
                let mut all: Vec<_> = devices.filter_map(found).filter(fits).map(Some).collect();
                let entries: Vec<_> = all.iter().flatten().map(|found| found.entry.clone()).collect();
                choose(&entries, query)?.into_iter().filter_map(|index| all[index].take()).collect()
            }
        }
    };
    if ways.is_empty() {
        return Err(Error::Device(format!(
            "there is no {direction} device \"{query}\"; give --{direction} a name from `unhum devices`, or \
             with no sound card clean a recording with `unhum process`"
        )));
    }
    Ok(ways)
}

/// The indices of the entries for the one device whose name or id holds `query`.
fn choose(entries: &[Entry], query: &str) -> Result<Vec<usize>> {
    let part = query.to_lowercase();
    let mut matches: Vec<_> = (0..entries.len())
        .filter(|&i| {
            [&entries[i].name, &entries[i].id].iter().any(|text| text.to_lowercase().contains(&part))
        })
        .collect();
    let mut narrow = |keep: &dyn Fn(&Entry) -> bool| {
        if matches.iter().any(|&i| keep(&entries[i])) {
            matches.retain(|&i| keep(&entries[i]));
        }
    };
    narrow(&|entry| entry.name.to_lowercase() == part);
    narrow(&|entry| entry.numbered_card("hw").is_some());
    match matches[..] {
        [] => Ok(matches),
        [only] => {
            // The same card behind ALSA's converter, for sample formats that only it can read.
            let card = entries[only].numbered_card("hw");
            let converter = entries.iter().position(|e| card.is_some() && e.numbered_card("plughw") == card);
            Ok([only].into_iter().chain(converter).collect())
        }
        _ => {
            let names: Vec<_> =
                matches.iter().map(|&i| format!("{} ({})", entries[i].id, entries[i].name)).collect();
            Err(Error::Usage(format!("\"{query}\" could be any of {}; give one id", names.join(", "))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(query: &str) -> Result<Vec<String>> {
        let entries = [
            ("pulse", "PulseAudio Sound Server"),
            ("hw:CARD=USB,DEV=0", "Scarlett 2i2 USB, USB Audio"),
            ("front:CARD=USB,DEV=0", "Scarlett 2i2 USB, USB Audio"),
            ("hw:CARD=1,DEV=0", "Scarlett 2i2 USB, USB Audio"),
            ("plughw:CARD=1,DEV=0", "Scarlett 2i2 USB, USB Audio"),
            ("hw:CARD=2,DEV=0", "Webcam, USB Audio"),
            ("booth", "Booth"),
            ("spare", "Booth 2"),
        ]
        .map(|(id, name)| Entry {
            id: format!("alsa:{id}"),
            name: name.into(),
            input: true,
            output: true,
        });
        Ok(choose(&entries, query)?.into_iter().map(|index| entries[index].short_id().into()).collect())
    }

    #[test]
    fn the_many_ids_of_one_card_are_not_ambiguous() {
        assert_eq!(chosen("scarlett").unwrap(), ["hw:CARD=1,DEV=0", "plughw:CARD=1,DEV=0"]);
        assert_eq!(chosen("Sound Server").unwrap(), ["pulse"]);
        assert_eq!(chosen("Booth").unwrap(), ["booth"]);
        assert!(chosen("Motu").unwrap().is_empty());
    }

    #[test]
    fn two_cards_are_ambiguous_and_both_are_named() {
        let message = chosen("USB Audio").unwrap_err().to_string();
        assert!(message.contains("CARD=1") && message.contains("Webcam"), "{message}");
    }
}
