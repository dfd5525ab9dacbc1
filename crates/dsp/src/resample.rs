//! From one fixed sample rate to another, with the first sample staying where it is.

use rubato::{
    Fft, FixedSync, Resampler as _, WindowFunction, audioadapter_buffers::direct::InterleavedSlice,
};

/// The filter's length at the slower rate: longer is flat nearer to half that rate, but holds a pipe up.
const FILTER_FRAMES: usize = 1024;
/// Caps the memory where the rates lie very far apart.
const LONGEST_FILTER_FRAMES: usize = 1 << 17;

pub struct Resampler {
    fft: Fft<f32>,
    output: Vec<f32>,
    /// The filter's delay, which is cut from the first block.
    frames_to_drop: usize,
}

impl Resampler {
    pub fn new(from_hz: u32, to_hz: u32) -> Self {
        let (from, to) = (from_hz as usize, to_hz as usize);
        let wanted = (FILTER_FRAMES * from.div_ceil(to)).min(LONGEST_FILTER_FRAMES * from / from.max(to));
        // Blocks hold an even number of the rates' common periods, so that the delay is a whole number of frames.
        let block_frames = wanted.max(1).next_multiple_of(2 * from / greatest_common_divisor(from, to));
        let fft =
            Fft::new_custom(from, to, block_frames, 1, 1, WindowFunction::BlackmanHarris2, FixedSync::Both)
                .expect("the rates and the block are above zero");
        Self { output: vec![0.0; fft.output_frames_max()], frames_to_drop: fft.output_delay(), fft }
    }

    /// The length of every block given to `process`.
    pub fn block_frames(&self) -> usize {
        self.fft.input_frames_next()
    }

    /// Takes a block, and gives the output that is now complete. A block of silence brings out the rest.
    pub fn process(&mut self, block: &[f32]) -> &[f32] {
        let frames = self.output.len();
        let input = InterleavedSlice::new(block, 1, block.len()).expect("one channel fills the slice");
        let mut output = InterleavedSlice::new_mut(&mut self.output, 1, frames).expect("as above");
        self.fft.process_into_buffer(&input, &mut output, None).expect("the block has the right length");
        &self.output[std::mem::take(&mut self.frames_to_drop)..]
    }
}

fn greatest_common_divisor(first: usize, second: usize) -> usize {
    if second == 0 { first } else { greatest_common_divisor(second, first % second) }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    #[test]
    fn a_tone_keeps_its_level_and_its_phase() {
        for (from_hz, to_hz) in
            [(44_100, 48_000), (48_000, 44_100), (8000, 192_000), (96_000, 8000), (1001, 360)]
        {
            let hz = 0.45 * f64::from(from_hz.min(to_hz));
            let tone = |rate_hz, frame: usize| (TAU * hz * frame as f64 / f64::from(rate_hz)).sin() as f32;
            let mut resampler = Resampler::new(from_hz, to_hz);
            let input: Vec<_> = (0..4 * resampler.block_frames()).map(|frame| tone(from_hz, frame)).collect();
            let output: Vec<_> = input
                .chunks(resampler.block_frames())
                .flat_map(|block| resampler.process(block).to_vec())
                .collect();
            let settled = output.iter().enumerate().skip(output.len() / 2);
            let worst =
                settled.map(|(frame, sample)| (sample - tone(to_hz, frame)).abs()).fold(0.0, f32::max);
            assert!(worst < 1e-4, "{from_hz} to {to_hz} Hz: off by {worst}");
        }
    }
}
