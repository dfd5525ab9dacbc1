//! A reference at the primary's rate.

use std::io;

use unhum_audio_file::{
    layout::{Encoding, Layout},
    samples::Track,
    source::Source,
    stream::Stream,
    trouble::Trouble,
};
use unhum_dsp::resample::Resampler;

use super::gain::Gain;

struct Resampled {
    source: Source,
    channel: usize,
    gain: Gain,
    resampler: Resampler,
    rate_hz: u32,
    frames_in: u64,
    frames_out: u64,
    damaged: u64,
}

/// One channel of `source`, scaled by `gain`, as a mono float source at `rate_hz`.
pub fn resampled(source: Source, channel: usize, gain: Gain, rate_hz: u32) -> Source {
    let (name, is_pipe) = (source.name.clone(), source.is_pipe);
    let resampler = Resampler::new(source.layout.rate_hz, rate_hz);
    let stream =
        Resampled { source, channel, gain, resampler, rate_hz, frames_in: 0, frames_out: 0, damaged: 0 };
    Source::flowing(&name, Layout::new(rate_hz, 1, Encoding::F32), stream, is_pipe)
}

impl Stream for Resampled {
    fn pull(&mut self, _frames: usize, bytes: &mut Vec<u8>) -> io::Result<bool> {
        let (layout, mut stored) = (self.source.layout, Vec::new());
        let mut block = vec![0.0; self.resampler.block_frames()];
        let frames = self.source.read(self.frames_in, block.len(), &mut stored).map_err(io::Error::other)?;
        self.frames_in += frames as u64;
        self.gain.settle(layout.encoding, &stored);
        self.damaged +=
            Track { layout, channel: self.channel, gain: self.gain.factor() }.decode(&stored, &mut block);

        let due = (self.frames_in * u64::from(self.rate_hz)).div_ceil(layout.rate_hz.into());
        let output = self.resampler.process(&block);
        let output = &output[..output.len().min((due - self.frames_out) as usize)];
        bytes.extend(output.iter().flat_map(|sample| sample.to_le_bytes()));
        self.frames_out += output.len() as u64;
        Ok(frames == block.len() || self.frames_out < due)
    }

    fn troubles(&self) -> Vec<Trouble> {
        let damaged = (self.damaged > 0).then_some(Trouble::NonFinite(self.damaged));
        self.source.troubles().into_iter().chain(damaged).collect()
    }
}
