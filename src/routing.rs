//! Which channel is which, in files and on devices.

use unhum_audio_file::AudioSource;
use unhum_core::{Error, Result, StreamFormat};

use crate::config::{Channel, Config, value};

/// Channels, counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Routing {
    /// Those that are cleaned.
    pub primaries: Vec<usize>,
    /// In the reference file where there is one, and otherwise beside the primaries.
    pub references: Vec<usize>,
}

impl Routing {
    /// A role that the config leaves open takes all the channels that the other has not.
    pub fn of_files(
        primary: &AudioSource,
        reference_file: Option<&AudioSource>,
        config: &Config,
    ) -> Result<Self> {
        let (name, channels) = (&primary.name, primary.layout.channels);
        let named = Self::named(config, &Roster::of(primary), reference_file.map(Roster::of).as_ref())?;
        let Self { mut primaries, mut references } = named;
        match reference_file {
            _ if !references.is_empty() => {}
            Some(file) => references.extend(0..file.layout.channels),
            None if channels == 1 || config.no_reference == Some(true) => {}
            None => {
                return Err(Error::Usage(format!(
                    "{name} has {channels} channels; give --reference-channel with those that hear only \
                     the noise, or --no-reference to remove mains hum from them all"
                )));
            }
        }
        if config.primary_channel.is_none() {
            primaries.extend(
                (0..channels).filter(|channel| reference_file.is_some() || !references.contains(channel)),
            );
        }
        if primaries.is_empty() {
            return Err(Error::Usage(format!(
                "{name} has no channel to clean beside the reference; name fewer in --reference-channel, or leave it out"
            )));
        }
        Ok(Self { primaries, references })
    }

    /// A role that the config leaves open takes the first channel that the other has not.
    #[cfg(feature = "cli")]
    pub fn of_device(config: &Config) -> Result<Self> {
        let device = Roster { name: "the input device", channels: usize::MAX, tracks: Vec::new() };
        let Self { mut primaries, mut references } = Self::named(config, &device, None)?;
        let first_free = |taken: &[usize]| (0..).find(|channel| !taken.contains(channel));
        if primaries.is_empty() {
            primaries.extend(first_free(&references));
        }
        if config.no_reference == Some(true) {
            references.clear();
        } else if references.is_empty() {
            references.extend(first_free(&primaries));
        }
        Ok(Self { primaries, references })
    }

    /// The channels that the config names.
    fn named(config: &Config, input: &Roster, reference_file: Option<&Roster>) -> Result<Self> {
        let references =
            reference_file.unwrap_or(input).find_all(&config.references(), "--reference-channel")?;
        let primaries =
            input.find_all(config.primary_channel.as_deref().unwrap_or_default(), "--primary-channel")?;
        match primaries.iter().find(|channel| reference_file.is_none() && references.contains(channel)) {
            Some(channel) => Err(Error::Usage(format!(
                "channel {} of {} is both the reference and a primary, so cancelling would leave silence; change \
                 --primary-channel",
                channel + 1,
                input.name
            ))),
            None => Ok(Self { primaries, references }),
        }
    }

    /// The fewest channels that a device must have.
    #[cfg(feature = "cli")]
    pub fn input_channels(&self) -> usize {
        self.primaries.iter().chain(&self.references).max().map_or(0, |last| last + 1)
    }

    pub fn format(&self, rate_hz: u32) -> StreamFormat {
        StreamFormat { rate_hz, primaries: self.primaries.len(), references: self.references.len() }
    }
}

/// The channels that there are to choose from.
struct Roster<'a> {
    name: &'a str,
    channels: usize,
    tracks: Vec<(String, usize)>,
}

impl<'a> Roster<'a> {
    fn of(file: &'a AudioSource) -> Self {
        let (channels, mut tracks) = (file.layout.channels, file.metadata.track_names());
        tracks.retain(|&(_, channel)| channel < channels);
        Self { name: &file.name, channels, tracks }
    }

    fn find_all(&self, channels: &[Channel], flag: &str) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for channel in channels {
            match (self.find(channel), channel) {
                (Err(_), Channel::Name(names)) if names.contains(',') => {
                    found.extend(self.find_all(&value::channels(names).map_err(Error::Usage)?, flag)?);
                }
                (one, _) => found.push(one?),
            }
        }
        match found.iter().enumerate().find(|(place, channel)| found[..*place].contains(channel)) {
            Some((_, channel)) => Err(Error::Usage(format!(
                "channel {} of {} is named twice; change {flag}",
                channel + 1,
                self.name
            ))),
            None => Ok(found),
        }
    }

    fn find(&self, channel: &Channel) -> Result<usize> {
        let Self { name: input, channels, tracks } = self;
        let name = match channel {
            Channel::Number(number) if (1..=*channels).contains(number) => return Ok(number - 1),
            Channel::Number(number) => {
                return Err(Error::Usage(format!(
                    "{input} has no channel {number}: it has {channels}, counted from 1"
                )));
            }
            Channel::Name(name) => name,
        };
        let mut named = tracks.iter().filter(|(known, _)| known.to_lowercase() == name.to_lowercase());
        let fault = match (named.next(), named.next()) {
            (Some(&(_, channel)), None) => return Ok(channel),
            (Some(_), Some(_)) => "more than one track",
            (None, _) => "no track",
        };
        let listed: Vec<_> =
            tracks.iter().map(|(name, channel)| format!("{} {name:?}", channel + 1)).collect();
        let listed = if listed.is_empty() {
            "it names none in iXML".into()
        } else {
            format!("it has {}", listed.join(", "))
        };
        Err(Error::Usage(format!(
            "{input} has {fault} named {name:?} ({listed}); give the channel's number instead"
        )))
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    fn on_device(toml: &str) -> Result<[Vec<usize>; 2]> {
        let routing = Routing::of_device(&Config::parse(toml, "test.toml")?)?;
        Ok([routing.primaries, routing.references])
    }

    #[test]
    fn on_a_device_the_role_left_open_takes_a_free_channel() {
        assert_eq!(on_device("").unwrap(), [[0], [1]]);
        assert_eq!(on_device("primary_channel = 2").unwrap(), [[1], [0]]);
        assert_eq!(on_device("reference_channel = 1").unwrap(), [[1], [0]]);
        assert_eq!(on_device("reference_channel = [4, 1, 2]").unwrap(), [vec![2], vec![3, 0, 1]]);
        assert_eq!(on_device("primary_channel = [1, 2]").unwrap(), [vec![0, 1], vec![2]]);
        assert_eq!(on_device("no_reference = true").unwrap(), [vec![0], vec![]]);
        for wrong in [
            "primary_channel = 2\nreference_channel = '3,2'",
            "reference_channel = [2, 2]",
            "reference_channel = 'Boom'",
        ] {
            assert!(on_device(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn commas_part_names_unless_a_track_has_them_in_its_own() {
        let tracks = ["Boom", "Fan", "Fan, left", "Pump"].map(String::from).into_iter().zip(0..).collect();
        let file = Roster { name: "take.wav", channels: 4, tracks };
        let find = |text| file.find_all(&value::channels_or_name(text).unwrap(), "--reference-channel");
        assert_eq!(find("fan, left").unwrap(), [2]);
        assert_eq!(find("Pump, fan,1").unwrap(), [3, 1, 0]);
        assert!(find("Fan,Pmup").unwrap_err().to_string().contains("no track named \"Pmup\""));
    }
}
