//! A gain that moves between 0 and 1 without a click.

/// Rises to 1 or falls to 0 in a fixed number of frames, and may turn back on the way.
#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    position: usize,
    length: usize,
    rising: bool,
}

impl Ramp {
    /// At rest at 0.
    pub fn new(seconds: f64, rate_hz: u32) -> Self {
        Self { position: 0, length: (seconds * f64::from(rate_hz)).ceil().max(1.0) as usize, rising: false }
    }

    /// Heads for 1 if `rising`, and otherwise for 0.
    pub fn aim(&mut self, rising: bool) {
        self.rising = rising;
    }

    /// Goes to 1 or 0 at once, and rests there.
    pub fn jump(&mut self, high: bool) {
        self.rising = high;
        self.position = if high { self.length } else { 0 };
    }

    pub fn is_rising(&self) -> bool {
        self.rising
    }

    pub fn rests_at_zero(&self) -> bool {
        !self.rising && self.position == 0
    }

    pub fn rests_at_one(&self) -> bool {
        self.rising && self.position == self.length
    }

    /// Moves on by `frames`, and gives the gain there. Its slope is zero at both ends.
    pub fn advance(&mut self, frames: usize) -> f32 {
        self.position = if self.rising {
            (self.position + frames).min(self.length)
        } else {
            self.position.saturating_sub(frames)
        };
        let share = self.position as f32 / self.length as f32;
        share * share * (3.0 - 2.0 * share)
    }

    /// Mixes `other` into `samples` by the gain, frame after frame. The ramp itself stays where it is.
    pub fn blend(mut self, samples: &mut [f32], other: &[f32]) {
        for (sample, other) in samples.iter_mut().zip(other) {
            let gain = self.advance(1);
            *sample = (1.0 - gain) * *sample + gain * other;
        }
    }
}
