//! Keeps a canceller's accidents out of its output.
//!
//! The anti-noise is an estimate of something in the primary, so it can hardly be larger than the primary,
//! except where a note opposes a tone of the noise. Then it is no larger than it has been while it helped.
//! From the first sample that breaks both bounds, the primary is let through until subtracting is harmless again.

use unhum_dsp::ramp::Ramp;

/// Levels are taken over blocks of this length. Shorter notices a mute sooner, and is less sure of it.
const BLOCK_SECONDS: f64 = 0.004;
const SHORTEST_BLOCK_FRAMES: usize = 32;
/// How far a sample may pass the peaks. Lower lets less of a knock out, and trips on ordinary sound.
const HEADROOM: f32 = 1.4;
/// The share of each peak that is kept for a block. The first two bridge a cycle of the lowest sound, and the
/// last the slowest beat.
const PRIMARY_KEPT: f32 = 0.94;
const ANTI_NOISE_KEPT: f32 = 0.99;
const HELPFUL_KEPT: f32 = 0.999;
/// A block whose peak falls to this share has been helped.
const HELPED: f32 = 0.7;
/// A primary is muted when it falls to this share of its own peak and of the anti-noise. No beat falls so fast.
const MUTED: f32 = 0.03;
/// Anti-noise under this share of its peak is what a pause in the noise leaves, and no sign of a mute.
const PAUSED: f32 = 0.1;
/// Subtracting resumes after so many blocks in a row whose energy it would have raised by no more than this.
const HARMLESS_BLOCKS: u32 = 2;
const HARMLESS_GAIN: f64 = 1.25;
/// A burst that outlasts this is no accident but a new state of things, which must be learnt.
const LONGEST_ACCIDENT_SECONDS: f64 = 0.5;

#[derive(Clone, Copy, Default)]
struct Peaks {
    primary: f32,
    anti_noise: f32,
    output: f32,
}

impl Peaks {
    /// NaN counts as the largest of all.
    #[inline(always)]
    fn raised_by(self, primary: &[f32], output: &[f32]) -> Self {
        // Magnitudes order as their bits do, and an integer maximum is vectorised.
        let mut bits = [self.primary, self.anti_noise, self.output].map(f32::to_bits);
        for (&primary, &output) in primary.iter().zip(output) {
            for (bits, sample) in bits.iter_mut().zip([primary, primary - output, output]) {
                *bits = sample.abs().to_bits().max(*bits);
            }
        }
        let [primary, anti_noise, output] = bits.map(f32::from_bits);
        Self { primary, anti_noise, output }
    }
}

/// A time in which the primary is let through.
#[derive(Clone, Copy, Default)]
struct Trip {
    /// In this block.
    primary_energy: f64,
    output_energy: f64,
    harmless_blocks: u32,
    unmuted_blocks: u32,
}

/// The output guard of one channel. Ordinary output passes bit for bit, with no latency, however it is cut.
#[derive(Clone, Copy)]
pub struct OutputGuard {
    block_frames: usize,
    longest_accident_blocks: u32,
    frames_left: usize,
    block: Peaks,
    primary_peak: f32,
    anti_noise_peak: f32,
    /// As much of that as has been seen to help.
    helpful_peak: f32,
    trip: Option<Trip>,
    primary_share: Ramp,
}

impl OutputGuard {
    pub fn new(rate_hz: u32) -> Self {
        let frames = |seconds: f64| (seconds * f64::from(rate_hz)) as usize;
        let block_frames =
            frames(BLOCK_SECONDS).next_multiple_of(SHORTEST_BLOCK_FRAMES).max(SHORTEST_BLOCK_FRAMES);
        Self {
            block_frames,
            longest_accident_blocks: frames(LONGEST_ACCIDENT_SECONDS).div_ceil(block_frames) as u32,
            frames_left: block_frames,
            block: Peaks::default(),
            primary_peak: 0.0,
            anti_noise_peak: 0.0,
            helpful_peak: 0.0,
            trip: None,
            primary_share: Ramp::new(BLOCK_SECONDS, rate_hz),
        }
    }

    /// The frames until the block ends. Blocks are multiples of 32 frames, at fixed places in the stream.
    pub fn frames_left(&self) -> usize {
        self.frames_left
    }

    /// Whether the primary is being let through for a cause that should pass, and so teaches nothing.
    pub fn sees_accident(&self) -> bool {
        self.trip.is_some_and(|trip| trip.unmuted_blocks < self.longest_accident_blocks)
    }

    /// Mends the next samples of `output`, given the `primary` that lines up with them.
    #[inline(always)]
    pub fn apply(&mut self, mut primary: &[f32], mut output: &mut [f32]) {
        while !output.is_empty() {
            let count = self.frames_left.min(output.len());
            let ((heard, later), (played, to_play)) = (primary.split_at(count), output.split_at_mut(count));
            let peaks = self.block.raised_by(heard, played);
            if self.primary_share.rests_at_zero() && self.allows(peaks.anti_noise, peaks.output) {
                self.block = peaks;
            } else {
                self.mend(heard, played);
            }
            self.frames_left -= count;
            if self.frames_left == 0 {
                self.end_block();
            }
            (primary, output) = (later, to_play);
        }
    }

    #[inline(always)]
    fn allows(&self, anti_noise: f32, output: f32) -> bool {
        let primary = self.primary_peak.max(self.block.primary);
        output <= HEADROOM * primary || anti_noise <= HEADROOM * primary.max(self.helpful_peak)
    }

    #[inline(never)]
    fn mend(&mut self, primary: &[f32], output: &mut [f32]) {
        for (&primary, output) in primary.iter().zip(output) {
            self.block = self.block.raised_by(&[primary], &[*output]);
            if !self.allows((primary - *output).abs(), output.abs()) {
                self.let_primary_through();
            }
            if let Some(trip) = &mut self.trip {
                trip.primary_energy += f64::from(primary).powi(2);
                trip.output_energy += f64::from(*output).powi(2);
                *output = primary;
            } else if !self.primary_share.rests_at_zero() {
                *output += self.primary_share.advance(1) * (primary - *output);
            }
        }
    }

    fn let_primary_through(&mut self) {
        self.trip.get_or_insert_default().harmless_blocks = 0;
        self.primary_share.jump(true);
    }

    fn end_block(&mut self) {
        let block = std::mem::take(&mut self.block);
        if let Some(trip) = &mut self.trip {
            let harmless = trip.output_energy <= HARMLESS_GAIN * trip.primary_energy;
            // A burst beside a primary that sounds on is not a mute, however large it is.
            let muted = block.primary < MUTED * self.anti_noise_peak;
            *trip = Trip {
                harmless_blocks: if harmless { trip.harmless_blocks + 1 } else { 0 },
                unmuted_blocks: trip.unmuted_blocks.saturating_add(u32::from(!muted)),
                ..Trip::default()
            };
            if trip.harmless_blocks >= HARMLESS_BLOCKS {
                self.trip = None;
                self.primary_share.aim(false);
            }
        } else if block.primary < MUTED * block.anti_noise.min(self.primary_peak)
            && block.anti_noise > PAUSED * self.anti_noise_peak
        {
            self.let_primary_through();
        } else {
            let helped = block.output < HELPED * block.primary;
            self.anti_noise_peak = block.anti_noise.max(ANTI_NOISE_KEPT * self.anti_noise_peak);
            let lasting = (HELPFUL_KEPT * self.helpful_peak).min(self.anti_noise_peak);
            self.helpful_peak = lasting.max(if helped { block.anti_noise } else { 0.0 });
        }
        self.primary_peak = block.primary.max(PRIMARY_KEPT * self.primary_peak);
        self.frames_left = self.block_frames;
    }
}

#[cfg(test)]
mod tests {
    use signals::{Take, scaled, sum};
    use unhum_dsp::level::peak;

    use super::*;

    const RATE_HZ: u32 = 16_000;
    const SECOND: usize = RATE_HZ as usize;
    const MILLISECOND: usize = SECOND / 1000;

    fn guarded(primary: &[f32], output: &[f32]) -> Vec<f32> {
        let [whole, cut] = [primary.len(), 7].map(|block| {
            let (mut guard, mut output) = (OutputGuard::new(RATE_HZ), output.to_vec());
            for (primary, output) in primary.chunks(block).zip(output.chunks_mut(block)) {
                guard.apply(primary, output);
            }
            output
        });
        assert!(whole == cut, "the cuts matter");
        whole
    }

    fn voice_and_primary() -> (Vec<f32>, Vec<f32>) {
        let take = Take::new(1, RATE_HZ, 4.0);
        (take.voice(), sum(&take.voice(), &scaled(&take.fan(), 0.5)))
    }

    #[test]
    fn a_wild_sample_is_never_played_and_costs_only_a_moment() {
        let (voice, primary) = voice_and_primary();
        for wild in [2.0, -1e30, f32::NAN] {
            let mut output = voice.clone();
            output[SECOND + 5] = wild;
            let output = guarded(&primary, &output);
            assert_eq!(output[SECOND + 5], primary[SECOND + 5]);
            let (before, after) = (..SECOND + 5, SECOND + 20 * MILLISECOND..);
            assert!(output[before] == voice[before] && output[after.clone()] == voice[after]);
        }
    }

    #[test]
    fn no_anti_noise_is_played_into_a_mute() {
        let (mut output, mut primary) = voice_and_primary();
        for frame in 2 * SECOND + 9..3 * SECOND {
            (output[frame], primary[frame]) = (output[frame] - primary[frame], 0.0);
        }
        assert_eq!(peak(&guarded(&primary, &output)[2 * SECOND + 8 * MILLISECOND..3 * SECOND]), 0.0);
    }

    #[test]
    fn a_note_that_beats_with_a_tone_of_its_own_size_is_left_alone() {
        let tone = |hertz: f64| -> Vec<f32> {
            let step = std::f64::consts::TAU * hertz / SECOND as f64;
            (0..6 * SECOND).map(|frame| (step * frame as f64).sin() as f32).collect()
        };
        for (noise_hz, note_hz) in [(50.0, 49.0), (60.0, 65.0), (440.0, 440.3), (1000.0, 1020.0)] {
            let note = tone(note_hz);
            assert!(guarded(&sum(&note, &tone(noise_hz)), &note) == note, "{note_hz} Hz");
        }
    }
}
