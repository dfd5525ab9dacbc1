//! The recent input, readable from any position and at a speed near its own.

use unhum_dsp::{ramp::Ramp, sinc::SincInterpolator};

/// The most frames that one `read` gives.
pub const PIECE_FRAMES: usize = 256;
/// Half the length of the sinc: longer stays flat nearer to half the rate, shorter adds less latency.
pub const LOOK_AHEAD_FRAMES: usize = 32;
const TAPS: usize = 2 * LOOK_AHEAD_FRAMES;

pub struct DelayLine {
    /// Interleaved, and a power of two of frames.
    samples: Vec<f32>,
    channels: usize,
    frame_mask: i64,
    end: i64,
    /// Where sound was last lost, and the share of what follows that is still made of what came before.
    gap: i64,
    patch: Ramp,
    interpolator: SincInterpolator,
    excerpt: Vec<f32>,
}

impl DelayLine {
    pub fn new(least_frames: usize, channels: usize, patch: Ramp) -> Self {
        let frames = least_frames.next_power_of_two();
        Self {
            samples: vec![0.0; frames * channels],
            channels,
            frame_mask: frames as i64 - 1,
            end: 0,
            gap: 0,
            patch,
            interpolator: SincInterpolator::new(TAPS),
            excerpt: vec![0.0; 2 * PIECE_FRAMES + TAPS],
        }
    }

    /// The position after the newest frame.
    pub fn end(&self) -> i64 {
        self.end
    }

    /// Makes what comes next fade in over a reflection of what came last.
    pub fn mend_gap(&mut self) {
        self.gap = self.end;
        self.patch.jump(true);
        self.patch.aim(false);
    }

    pub fn append(&mut self, frames: usize, mut interleaved: impl Iterator<Item = f32>) {
        for _ in 0..frames {
            let patch = self.patch.advance(1);
            for (channel, mut sample) in (0..self.channels).zip(&mut interleaved) {
                if patch > 0.0 {
                    sample += patch * (self.sample(self.end, channel, self.gap) - sample);
                }
                let index = self.index(self.end, channel);
                self.samples[index] = sample;
            }
            self.end += 1;
        }
    }

    /// Reads one channel. From `edge` on, the input is taken to run backwards, so that a sound which
    /// has run out can still be faded. At a whole position and a speed of 1 the samples are copied.
    pub fn read(&mut self, channel: usize, position: f64, speed: f64, edge: i64, output: &mut [f32]) {
        let first = position.floor() as i64;
        if speed == 1.0 && position == first as f64 {
            for (frame, sample) in (first..).zip(output) {
                *sample = self.sample(frame, channel, edge);
            }
            return;
        }
        let (start, length) = self.interpolator.input_span(position, speed, output.len());
        for offset in 0..length {
            self.excerpt[offset] = self.sample(start + offset as i64, channel, edge);
        }
        self.interpolator.read(&self.excerpt, position, speed, output);
    }

    fn sample(&self, frame: i64, channel: usize, edge: i64) -> f32 {
        let reflected = if frame < edge { frame } else { 2 * (edge - 1) - frame };
        self.samples[self.index(reflected, channel)]
    }

    fn index(&self, frame: i64, channel: usize) -> usize {
        (frame & self.frame_mask) as usize * self.channels + channel
    }
}
