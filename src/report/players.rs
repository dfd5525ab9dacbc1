//! The first seconds before and after, and their difference, to listen to.

use unhum_audio_file::{Encoding, FrameLayout, WavWriter};
use unhum_dsp::{level::peak, resample::Resampler, slices::copy_padded};

use super::data_url;

/// Longer excerpts say more, and make the page larger by 0.4 MB a second.
const SECONDS: usize = 12;
/// Browsers play no slower rate, and a faster one adds only bulk.
const SLOWEST_HZ: u32 = 8_000;
const FASTEST_HZ: u32 = 48_000;
/// The peak of the loudest player.
const PEAK: f32 = 0.7;

pub struct Players {
    rate_hz: u32,
    before: Vec<f32>,
    after: Vec<f32>,
}

impl Players {
    pub fn new(rate_hz: u32) -> Self {
        Self { rate_hz, before: Vec::new(), after: Vec::new() }
    }

    pub fn push(&mut self, before: &[f32], after: &[f32]) {
        let room = SECONDS * self.rate_hz as usize - self.before.len();
        self.before.extend(before.iter().take(room));
        self.after.extend(after.iter().take(room));
    }

    pub fn figure(&self) -> String {
        let removed: Vec<f32> =
            self.before.iter().zip(&self.after).map(|(before, after)| before - after).collect();
        let sounds = [("Before", &self.before), ("After", &self.after), ("What was removed", &removed)];
        let gain = PEAK / sounds.iter().map(|(_, sound)| peak(sound)).fold(f32::MIN_POSITIVE, f32::max);
        let players = sounds.map(|(name, sound)| {
            let url = data_url("audio/wav", &self.wav(sound, gain));
            format!(r#"<label>{name}<audio controls src="{url}"></audio></label>"#)
        });
        format!(
            r#"<figure class="wide"><h2>Listen</h2><div class="players">{}</div><figcaption>The first {:.1} s, all at one gain. What was removed should be noise alone: any voice in it is damage.</figcaption></figure>"#,
            players.concat(),
            self.before.len() as f64 / f64::from(self.rate_hz),
        )
    }

    fn wav(&self, sound: &[f32], gain: f32) -> Vec<u8> {
        let rate_hz = self.rate_hz.clamp(SLOWEST_HZ, FASTEST_HZ);
        let sound =
            if rate_hz == self.rate_hz { sound.to_vec() } else { resampled(sound, self.rate_hz, rate_hz) };
        let bytes: Vec<u8> = sound
            .iter()
            .flat_map(|sample| ((sample * gain * 32768.0).round() as i16).to_le_bytes())
            .collect();
        let mut file = Vec::new();
        WavWriter::new(&mut file, FrameLayout::new(rate_hz, 1, Encoding::I16), &[], Some(sound.len() as u64))
            .and_then(|mut writer| writer.write(&bytes))
            .expect("memory takes what is written to it");
        file
    }
}

fn resampled(sound: &[f32], from_hz: u32, to_hz: u32) -> Vec<f32> {
    let mut resampler = Resampler::new(from_hz, to_hz);
    let frames = (sound.len() as u64 * u64::from(to_hz) / u64::from(from_hz)) as usize;
    let (mut block, mut result, mut start) = (vec![0.0; resampler.block_frames()], Vec::new(), 0);
    while result.len() < frames {
        copy_padded(sound, start, &mut block);
        result.extend(resampler.process(&block));
        start += block.len() as i64;
    }
    result.truncate(frames);
    result
}
