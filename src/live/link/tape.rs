//! The recent input, readable from any position and at a speed near its own.

use std::f64::consts::PI;

use unhum_dsp::ramp::Ramp;

/// The most frames that one `read` gives.
pub const PIECE_FRAMES: usize = 256;
/// Half the length of the sinc: longer stays flat nearer to half the rate, shorter adds less latency.
pub const LOOK_AHEAD_FRAMES: usize = 32;
const TAPS: usize = 2 * LOOK_AHEAD_FRAMES;
/// Kernels between two samples. With straight lines between them, the error stays below −90 dB.
const PHASES: usize = 256;
/// Nuttall's window, as weights of cosines.
const WINDOW: [f64; 4] = [0.355_768, 0.487_396, 0.144_232, 0.012_604];
const LANES: usize = 8;

pub struct Tape {
    /// Interleaved, and a power of two of frames.
    samples: Vec<f32>,
    channels: usize,
    frame_mask: i64,
    end: i64,
    /// Where sound was last lost, and the share of what follows that is still made of what came before.
    gap: i64,
    patch: Ramp,
    kernels: Vec<[f32; TAPS]>,
    excerpt: Vec<f32>,
}

impl Tape {
    pub fn new(least_frames: usize, channels: usize, patch: Ramp) -> Self {
        let frames = least_frames.next_power_of_two();
        Self {
            samples: vec![0.0; frames * channels],
            channels,
            frame_mask: frames as i64 - 1,
            end: 0,
            gap: 0,
            patch,
            kernels: (0..=PHASES).map(|phase| kernel(phase as f64 / PHASES as f64)).collect(),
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

    /// Reads one channel. From `edge` on, the tape is taken to run backwards, so that a sound which
    /// has run out can still be faded. At a whole position and a speed of 1 the samples are copied.
    pub fn read(&mut self, channel: usize, position: f64, speed: f64, edge: i64, output: &mut [f32]) {
        let first = position.floor() as i64;
        if speed == 1.0 && position == first as f64 {
            for (frame, sample) in (first..).zip(output) {
                *sample = self.sample(frame, channel, edge);
            }
            return;
        }
        let start = first + 1 - LOOK_AHEAD_FRAMES as i64;
        for offset in 0..(output.len() as f64 * speed) as usize + TAPS + 1 {
            self.excerpt[offset] = self.sample(start + offset as i64, channel, edge);
        }
        for (frame, sample) in output.iter_mut().enumerate() {
            let phases = (position - first as f64 + frame as f64 * speed) * PHASES as f64;
            let (offset, phase) = (phases as usize / PHASES, phases as usize % PHASES);
            let between = (phases - phases as usize as f64) as f32;
            let kernels = [&self.kernels[phase], &self.kernels[phase + 1]];
            *sample = interpolate(&self.excerpt[offset..][..TAPS], kernels, between);
        }
    }

    fn sample(&self, frame: i64, channel: usize, edge: i64) -> f32 {
        let reflected = if frame < edge { frame } else { 2 * (edge - 1) - frame };
        self.samples[self.index(reflected, channel)]
    }

    fn index(&self, frame: i64, channel: usize) -> usize {
        (frame & self.frame_mask) as usize * self.channels + channel
    }
}

/// A windowed sinc that gives the signal `fraction` of a frame after the last tap of its first half.
fn kernel(fraction: f64) -> [f32; TAPS] {
    std::array::from_fn(|tap| {
        let angle = PI * (tap as f64 + 1.0 - LOOK_AHEAD_FRAMES as f64 - fraction);
        let term = |(order, weight)| weight * (order as f64 * angle / LOOK_AHEAD_FRAMES as f64).cos();
        let window: f64 = WINDOW.into_iter().enumerate().map(term).sum();
        (if angle == 0.0 { 1.0 } else { window * angle.sin() / angle }) as f32
    })
}

fn interpolate(samples: &[f32], [before, after]: [&[f32; TAPS]; 2], between: f32) -> f32 {
    // Separate sums, so that the loop is vectorised.
    let mut sums = [0.0; LANES];
    for group in (0..TAPS).step_by(LANES) {
        for (tap, sum) in (group..).zip(&mut sums) {
            *sum += samples[tap] * (before[tap] + between * (after[tap] - before[tap]));
        }
    }
    sums.iter().sum()
}
