//! References at the primary's rate.

use std::io;

use unhum_audio_file::{AudioSource, Encoding, FrameLayout, Track, Trouble, stream::Stream};
use unhum_dsp::resample::Resampler;

use super::gain::Gain;

struct Resampled {
    source: AudioSource,
    /// Each channel that is kept, with its resampler.
    channels: Vec<(usize, Resampler)>,
    gain: Gain,
    rate_hz: u32,
    frames_in: u64,
    frames_out: u64,
    damaged: u64,
}

/// Some channels of `source`, scaled by `gain`, as a float source at `rate_hz`.
pub fn resampled(source: AudioSource, channels: &[usize], gain: Gain, rate_hz: u32) -> AudioSource {
    let (name, is_pipe) = (source.name.clone(), source.is_pipe);
    let layout = FrameLayout::new(rate_hz, channels.len(), Encoding::F32);
    let channels =
        channels.iter().map(|&channel| (channel, Resampler::new(source.layout.rate_hz, rate_hz))).collect();
    let stream = Resampled { source, channels, gain, rate_hz, frames_in: 0, frames_out: 0, damaged: 0 };
    AudioSource::flowing(&name, layout, stream, is_pipe)
}

impl Stream for Resampled {
    fn pull(&mut self, _frames: usize, bytes: &mut Vec<u8>) -> io::Result<bool> {
        let (layout, mut stored) = (self.source.layout, Vec::new());
        let mut block = vec![0.0; self.channels[0].1.block_frames()];
        let frames = self.source.read(self.frames_in, block.len(), &mut stored).map_err(io::Error::other)?;
        self.frames_in += frames as u64;
        self.gain.settle(layout.encoding, &stored);

        let due = (self.frames_in * u64::from(self.rate_hz)).div_ceil(layout.rate_hz.into());
        let mut outputs = Vec::new();
        for (channel, resampler) in &mut self.channels {
            self.damaged +=
                Track { layout, channel: *channel, gain: self.gain.factor() }.decode(&stored, &mut block);
            outputs.push(resampler.process(&block));
        }
        let count = outputs[0].len().min((due - self.frames_out) as usize);
        let interleaved = (0..count).flat_map(|frame| outputs.iter().map(move |output| output[frame]));
        bytes.extend(interleaved.flat_map(f32::to_le_bytes));
        self.frames_out += count as u64;
        Ok(frames == block.len() || self.frames_out < due)
    }

    fn troubles(&self) -> Vec<Trouble> {
        let damaged = (self.damaged > 0).then_some(Trouble::NonFinite(self.damaged));
        self.source.troubles().into_iter().chain(damaged).collect()
    }
}
