//! Picks a rate, channel counts, sample formats and a period from what two devices offer.

use cpal::{
    BufferSize, SampleFormat, StreamConfig, SupportedBufferSize, SupportedStreamConfigRange as Offer,
    traits::DeviceTrait,
};
use unhum_core::{Error, Result};

use super::{
    devices::{Direction, FoundDevice},
    streams::SAMPLE_FORMATS,
};
use crate::routing::Routing;

const DEFAULT_BUFFER_FRAMES: u32 = 128;
/// Tried in this order, before the highest rate that both devices have.
const USUAL_RATES_HZ: [u32; 4] = [48_000, 44_100, 96_000, 88_200];

/// A device and how to open it.
pub struct DevicePlan {
    pub found: FoundDevice,
    pub config: StreamConfig,
    pub sample_format: SampleFormat,
}

/// Plans the input and the output, each from the first of its ways that offers anything usable.
pub fn negotiate(
    [inputs, outputs]: [Vec<FoundDevice>; 2],
    routing: &Routing,
    rate_hz: Option<u32>,
    buffer_frames: Option<u32>,
) -> Result<[DevicePlan; 2]> {
    let (input, input_offers) = offers(inputs)?;
    let input_offers = with_channels(input_offers, routing.input_channels()).map_err(|most| {
        Error::Device(if most == 1 && routing.input_channels() == 2 && routing.primaries == [0] {
            format!(
                "{input} is a mono source, so it has no reference; switch the interface to its Pro Audio \
                 profile, or pass --no-reference to remove only mains hum"
            )
        } else {
            format!(
                "{input} has no channel {}, only {most}; switch the interface to its Pro Audio profile, \
                 or check --primary-channel and --reference-channel",
                routing.input_channels()
            )
        })
    })?;
    let (output, output_offers) = offers(outputs)?;
    let output_offers = with_channels(output_offers, routing.primaries.len()).map_err(|most| {
        Error::Device(format!("{output} plays only {most} channels; give fewer to --primary-channel"))
    })?;
    let rate_hz = common_rate(&input_offers, &output_offers, rate_hz).ok_or_else(|| {
        Error::Device(format!(
            "{input} runs at {} Hz and {output} at {} Hz{}; choose a --rate that both have, or other devices",
            rates(&input_offers),
            rates(&output_offers),
            rate_hz.map(|rate_hz| format!(", not both at {rate_hz}")).unwrap_or_default(),
        ))
    })?;
    let buffer_frames = buffer_frames.unwrap_or(DEFAULT_BUFFER_FRAMES);
    Ok([(input, input_offers), (output, output_offers)].map(|(found, offers)| {
        let (config, sample_format) = best(&offers, rate_hz, buffer_frames);
        DevicePlan { found, config, sample_format }
    }))
}

fn offers(ways: Vec<FoundDevice>) -> Result<(FoundDevice, Vec<Offer>)> {
    let mut failure = None;
    for found in ways {
        let offers: std::result::Result<Vec<_>, _> = match found.direction {
            Direction::Input => found.device.supported_input_configs().map(Iterator::collect),
            Direction::Output => found.device.supported_output_configs().map(Iterator::collect),
        };
        let mut offers = offers.map_err(|error| found.error(&error))?;
        offers.retain(|offer| SAMPLE_FORMATS.contains(&offer.sample_format()));
        if !offers.is_empty() {
            return Ok((found, offers));
        }
        failure = Some(format!(
            "{found} has no sample format that unhum reads; choose its `plughw:` id from `unhum devices`"
        ));
    }
    Err(Error::Device(failure.unwrap_or_default()))
}

/// The offers with enough channels, or else the most that any has.
fn with_channels(mut offers: Vec<Offer>, needed: usize) -> std::result::Result<Vec<Offer>, u16> {
    let most = offers.iter().map(Offer::channels).max().unwrap_or(0);
    offers.retain(|offer| usize::from(offer.channels()) >= needed);
    if offers.is_empty() { Err(most) } else { Ok(offers) }
}

fn common_rate(input: &[Offer], output: &[Offer], wanted_hz: Option<u32>) -> Option<u32> {
    let shared =
        |&rate_hz: &u32| [input, output].iter().all(|all| all.iter().any(|o| o.contains_rate(rate_hz)));
    match wanted_hz {
        Some(_) => wanted_hz.filter(shared),
        None => USUAL_RATES_HZ
            .into_iter()
            .find(shared)
            .or_else(|| input.iter().chain(output).map(Offer::max_sample_rate).filter(shared).max()),
    }
}

fn rates(offers: &[Offer]) -> String {
    let mut spans: Vec<_> = offers.iter().map(|o| (o.min_sample_rate(), o.max_sample_rate())).collect();
    spans.sort_unstable();
    spans.dedup();
    let words = |(low, high)| if low == high { format!("{low}") } else { format!("{low} to {high}") };
    spans.into_iter().map(words).collect::<Vec<_>>().join(", ")
}

/// The fewest channels, but not one, for which a converter would mix two inputs or leave a speaker out.
fn best(offers: &[Offer], rate_hz: u32, buffer_frames: u32) -> (StreamConfig, SampleFormat) {
    let rank = |offer: &&Offer| {
        let format = SAMPLE_FORMATS.iter().position(|&format| format == offer.sample_format());
        (!offer.contains_rate(rate_hz), offer.channels() == 1, offer.channels(), format)
    };
    let offer = offers.iter().min_by_key(rank).expect("an empty list of offers has been refused");
    let buffer_size = BufferSize::Fixed(match *offer.buffer_size() {
        SupportedBufferSize::Range { min, max } => buffer_frames.min(max).max(min),
        SupportedBufferSize::Unknown => buffer_frames,
    });
    (StreamConfig { channels: offer.channels(), sample_rate: rate_hz, buffer_size }, offer.sample_format())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offer(channels: u16, rate_hz: u32, format: SampleFormat) -> Offer {
        Offer::new(channels, rate_hz, rate_hz, SupportedBufferSize::Range { min: 256, max: 4096 }, format)
    }

    #[test]
    fn stereo_the_widest_samples_and_the_nearest_period_are_chosen() {
        let offers = [
            offer(1, 48_000, SampleFormat::F32),
            offer(2, 44_100, SampleFormat::F32),
            offer(2, 48_000, SampleFormat::I16),
            offer(2, 48_000, SampleFormat::I32),
            offer(8, 48_000, SampleFormat::F32),
        ];
        let (config, format) = best(&offers, 48_000, 128);
        assert_eq!(
            (config.channels, config.buffer_size, format),
            (2, BufferSize::Fixed(256), SampleFormat::I32)
        );
    }

    #[test]
    fn the_rate_suits_both_devices() {
        let at = |rates: &[u32]| rates.iter().map(|&hz| offer(2, hz, SampleFormat::I16)).collect::<Vec<_>>();
        assert_eq!(common_rate(&at(&[44_100, 48_000]), &at(&[44_100, 96_000]), None), Some(44_100));
        assert_eq!(common_rate(&at(&[8000, 16_000]), &at(&[8000, 16_000, 48_000]), None), Some(16_000));
        assert_eq!(common_rate(&at(&[48_000]), &at(&[48_000]), Some(44_100)), None);
    }
}
