//! Which signal is which.

use unhum_audio_file::source::Source;
use unhum_core::{Error, Result};

use crate::config::{Channel, Config, value};

/// Channels, counted from 0.
pub struct Routing {
    /// Those of the primary file that are cleaned.
    pub primaries: Vec<usize>,
    /// In the reference file where there is one, and otherwise in the primary's.
    pub references: Vec<usize>,
    /// Those of the primary file that the output holds, in its order.
    pub kept: Vec<usize>,
}

impl Routing {
    pub fn new(primary: &Source, reference_file: Option<&Source>, config: &Config) -> Result<Self> {
        let (name, channels) = (&primary.name, primary.layout.channels);
        let named = config.references();
        let references = match (named.is_empty(), reference_file) {
            (false, _) => find_all(reference_file.unwrap_or(primary), &named)?,
            (true, Some(file)) => (0..file.layout.channels).collect(),
            (true, None) if channels == 1 || config.no_reference == Some(true) => Vec::new(),
            (true, None) => {
                return Err(Error::Usage(format!(
                    "{name} has {channels} channels; give --reference-channel N if one of them hears only \
                     the noise, or --no-reference to remove mains hum from them all"
                )));
            }
        };
        let taken = if reference_file.is_none() { &references[..] } else { &[] };
        let primaries: Vec<_> = match &config.primary_channel {
            Some(named) => find_all(primary, named)?,
            None => (0..channels).filter(|channel| !taken.contains(channel)).collect(),
        };
        if primaries.is_empty() {
            return Err(Error::Usage(format!(
                "{name} has no channel to clean beside the reference; leave out --reference-channel"
            )));
        }
        for (place, channel) in primaries.iter().enumerate() {
            let fault = match (taken.contains(channel), primaries[..place].contains(channel)) {
                (true, _) => "is both the reference and a primary",
                (_, true) => "is named twice",
                _ => continue,
            };
            return Err(Error::Usage(format!(
                "channel {} of {name} {fault}; change --primary-channel",
                channel + 1
            )));
        }
        let kept =
            if config.keep_channels == Some(true) { (0..channels).collect() } else { primaries.clone() };
        Ok(Self { primaries, references, kept })
    }
}

fn find_all(source: &Source, channels: &[Channel]) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for channel in channels {
        match (find(source, channel), channel) {
            (Err(_), Channel::Name(names)) if names.contains(',') => {
                found.extend(find_all(source, &value::primaries(names).map_err(Error::Usage)?)?);
            }
            (one, _) => found.push(one?),
        }
    }
    Ok(found)
}

fn find(source: &Source, channel: &Channel) -> Result<usize> {
    let (file, channels) = (&source.name, source.layout.channels);
    let name = match channel {
        Channel::Number(number) if (1..=channels).contains(number) => return Ok(number - 1),
        Channel::Number(number) => {
            return Err(Error::Usage(format!(
                "{file} has no channel {number}: it has {channels}, counted from 1"
            )));
        }
        Channel::Name(name) => name,
    };
    let mut tracks = source.metadata.track_names();
    tracks.retain(|&(_, channel)| channel < channels);
    let mut named = tracks.iter().filter(|(known, _)| known.to_lowercase() == name.to_lowercase());
    let fault = match (named.next(), named.next()) {
        (Some(&(_, channel)), None) => return Ok(channel),
        (Some(_), Some(_)) => "more than one track",
        (None, _) => "no track",
    };
    let listed: Vec<_> = tracks.iter().map(|(name, channel)| format!("{} {name:?}", channel + 1)).collect();
    let listed = if listed.is_empty() {
        "it names none in iXML".into()
    } else {
        format!("it has {}", listed.join(", "))
    };
    Err(Error::Usage(format!(
        "{file} has {fault} named {name:?} ({listed}); give the channel's number instead"
    )))
}
