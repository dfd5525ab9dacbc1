//! Which of the input's channels is which.

use unhum_core::{Error, Result, StreamFormat};

use crate::config::{Channel, Config};

/// Channels of the input device, counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Routing {
    pub primaries: Vec<usize>,
    pub reference: Option<usize>,
}

impl Routing {
    /// A role that the config leaves open takes the first channel that the other has not.
    pub fn of(config: &Config) -> Result<Self> {
        let named: Vec<_> = config.primary_channel.iter().flatten().map(index).collect::<Result<_>>()?;
        let reference = config.references().first().map(index).transpose()?;
        let primaries = if named.is_empty() { vec![usize::from(reference == Some(0))] } else { named };
        let reference = match config.no_reference {
            Some(true) => None,
            _ => reference.or_else(|| (0..).find(|channel| !primaries.contains(channel))),
        };
        match reference.filter(|channel| primaries.contains(channel)) {
            Some(channel) => Err(Error::Usage(format!(
                "channel {} cannot be both a primary and the reference: cancelling it would leave silence",
                channel + 1
            ))),
            None => Ok(Self { primaries, reference }),
        }
    }

    /// The fewest channels that the input must have.
    pub fn input_channels(&self) -> usize {
        self.primaries.iter().chain(&self.reference).max().map_or(0, |last| last + 1)
    }

    pub fn format(&self, rate_hz: u32) -> StreamFormat {
        StreamFormat {
            rate_hz,
            primaries: self.primaries.len(),
            references: usize::from(self.reference.is_some()),
        }
    }
}

fn index(channel: &Channel) -> Result<usize> {
    match channel {
        Channel::Number(number) => Ok(number - 1),
        Channel::Name(name) => Err(Error::Usage(format!(
            "a sound device's channels have no names; give \"{name}\" by its number, counted from 1"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routing(toml: &str) -> Result<(Vec<usize>, Option<usize>)> {
        let routing = Routing::of(&Config::parse(toml, "test.toml")?)?;
        Ok((routing.primaries, routing.reference))
    }

    #[test]
    fn the_role_left_open_takes_a_free_channel() {
        assert_eq!(routing("").unwrap(), (vec![0], Some(1)));
        assert_eq!(routing("primary_channel = 2").unwrap(), (vec![1], Some(0)));
        assert_eq!(routing("reference_channel = 1").unwrap(), (vec![1], Some(0)));
        assert_eq!(routing("primary_channel = [1, 2]").unwrap(), (vec![0, 1], Some(2)));
        assert_eq!(routing("no_reference = true").unwrap(), (vec![0], None));
        assert!(routing("primary_channel = 2\nreference_channel = 2").is_err());
        assert!(routing("reference_channel = \"Boom\"").is_err());
    }
}
