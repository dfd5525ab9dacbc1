//! From text to checked values. Flags and config keys go through the same parsers.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use unhum_core::{Algorithm, Step, limits, limits::within};

/// A value, or what is wrong with its text.
pub type Parsed<T> = Result<T, String>;

/// One channel of a file or a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Channel {
    /// Counted from 1.
    Number(usize),
    /// A track name in the file's iXML chunk.
    Name(String),
}

impl fmt::Display for Channel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Name(name) => name.fmt(formatter),
        }
    }
}

impl serde::Serialize for Channel {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub fn switch(text: &str) -> Parsed<bool> {
    text.parse().map_err(|_| format!("this key is true or false, not `{text}`"))
}

pub fn name(text: &str) -> Parsed<String> {
    if text.trim().is_empty() {
        Err("this key is empty; fill it in or remove it".into())
    } else {
        Ok(text.into())
    }
}

pub fn algorithm(text: &str) -> Parsed<Algorithm> {
    let named = Algorithm::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(text.trim()));
    named.ok_or_else(|| unknown("algorithm", text, &Algorithm::ALL.map(Algorithm::name)))
}

pub fn taps(text: &str) -> Parsed<usize> {
    whole("taps", text, &limits::TAPS)
}

pub fn step(text: &str) -> Parsed<Step> {
    if text.trim().eq_ignore_ascii_case("auto") {
        return Ok(Step::Auto);
    }
    limits::positive_step(decimal("step", "a number such as 0.002, or \"auto\"", text)?).map(Step::Fixed)
}

pub fn mains(text: &str) -> Parsed<f64> {
    within("mains", decimal("mains", "a number of hertz, such as 50", text)?, &limits::MAINS_HZ)
}

pub fn rate(text: &str) -> Parsed<u32> {
    whole("rate", text, &limits::RATE_HZ)
}

pub fn buffer(text: &str) -> Parsed<u32> {
    whole("buffer", text, &limits::BUFFER_FRAMES)
}

pub fn seconds(text: &str) -> Parsed<f64> {
    within("seconds", decimal("seconds", "a number such as 60", text)?, &limits::SECONDS)
}

pub fn channel(text: &str) -> Parsed<Channel> {
    match text.trim() {
        "" => Err("a channel is a number counted from 1 or a track name, and this one is empty".into()),
        name if !name.parse().is_ok_and(f64::is_finite) => Ok(Channel::Name(name.into())),
        number => whole("a channel, counted from 1,", number, &limits::CHANNELS).map(Channel::Number),
    }
}

/// Channels with commas between them.
pub fn channels(text: &str) -> Parsed<Vec<Channel>> {
    text.split(',').map(channel).collect()
}

/// The same, but names stay together until a file shows whether the commas are part of one.
pub fn channels_or_name(text: &str) -> Parsed<Vec<Channel>> {
    let has_name = text.split(',').any(|part| matches!(channel(part), Ok(Channel::Name(_))));
    if has_name { channel(text).map(|whole| vec![whole]) } else { channels(text) }
}

/// Says that `name` is no `kind` of ours, and which is nearest.
pub(super) fn unknown(kind: &str, name: &str, valid: &[&str]) -> String {
    // A name can be as long as the file, and comparing costs the product of the lengths.
    let name: String = name.chars().take(60).collect();
    let likeness = |known: &&&str| (strsim::jaro_winkler(&name.to_lowercase(), known) * 1e6) as u32;
    let nearest = valid.iter().max_by_key(likeness).unwrap_or(&"");
    format!("unknown {kind} `{name}`; did you mean `{nearest}`? (valid: {})", valid.join(", "))
}

fn decimal(what: &str, expected: &str, text: &str) -> Parsed<f64> {
    let finite = |text: &str| text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    finite(text).ok_or_else(|| {
        let with_point = text.replace(',', ".");
        match finite(&with_point) {
            Some(_) => format!("{what} takes a decimal point, not a comma: write {with_point} for `{text}`"),
            None => format!("{what} must be {expected}, not `{text}`"),
        }
    })
}

fn whole<T: FromStr + PartialOrd + fmt::Display>(
    what: &str,
    text: &str,
    range: &RangeInclusive<T>,
) -> Parsed<T> {
    text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        format!("{what} must be a whole number from {} to {}, not `{text}`", range.start(), range.end())
    })
}
