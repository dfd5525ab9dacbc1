//! The shape of interleaved samples.

use crate::words::copy_samples;

/// How a sample is stored, always little-endian. Every other coding becomes one of these as it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    U8,
    I16,
    I24,
    I32,
    F32,
    F64,
}

impl Encoding {
    /// The narrowest integer encoding that holds so many bits.
    pub(crate) fn integer(bits: u32) -> Option<Self> {
        match bits {
            1..=8 => Some(Self::U8),
            9..=16 => Some(Self::I16),
            17..=24 => Some(Self::I24),
            25..=32 => Some(Self::I32),
            _ => None,
        }
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::I16 => 2,
            Self::I24 => 3,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The distance between neighbouring values near full scale.
    pub fn resolution(self) -> f64 {
        if self.is_float() { f32::EPSILON.into() } else { 0.5_f64.powi(8 * self.bytes() as i32 - 1) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameLayout {
    pub rate_hz: u32,
    pub channels: usize,
    pub encoding: Encoding,
    /// Which loudspeaker each channel is for, where an extensible WAV header says so.
    pub speaker_mask: Option<u32>,
}

impl FrameLayout {
    pub fn new(rate_hz: u32, channels: usize, encoding: Encoding) -> Self {
        Self { rate_hz, channels, encoding, speaker_mask: None }
    }

    /// Sets `selected` to the `kept` channels of each frame.
    pub fn select(&self, frames: &[u8], kept: &[usize], selected: &mut Vec<u8>) {
        let sample_bytes = self.encoding.bytes();
        selected.resize(frames.len() / self.channels * kept.len(), 0);
        for (place, &channel) in kept.iter().enumerate() {
            let from = frames.chunks_exact(self.frame_bytes()).map(|frame| &frame[channel * sample_bytes..]);
            let to = selected
                .chunks_exact_mut(kept.len() * sample_bytes)
                .map(|frame| &mut frame[place * sample_bytes..]);
            copy_samples(sample_bytes, from.zip(to));
        }
    }

    pub fn frame_bytes(&self) -> usize {
        self.channels * self.encoding.bytes()
    }
}
