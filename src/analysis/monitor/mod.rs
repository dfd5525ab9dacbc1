//! Watches a run from the side, for miswired inputs and for how much noise goes. It allocates, so it
//! stays off the audio thread, but its memory does not grow with the length of the run.

mod clipping;
mod footprint;
mod judge;
mod lag;
#[cfg(feature = "cli")]
mod recent;
mod removed;
#[cfg(test)]
mod tests;
mod verdict;

use std::ops::Range;

#[cfg(feature = "cli")]
pub use recent::Band;
pub use removed::Removed;

use self::{clipping::Clipping, lag::LowBand, verdict::Signs};
use crate::{
    canceller::{Findings, Format, Step},
    config::{Algorithm, Settings},
    dsp::fft::Complex32,
    estimate::{
        depth::{Depth, Run},
        spectrum::{Analyser, Frame},
    },
};

/// Longer frames part the harmonics of hum better; shorter ones fit into shorter pauses.
const FRAME_SECONDS: f64 = 0.04;
/// Frames are judged this many at a time. More see fainter signs; fewer bear more drift.
const RUN_FRAMES: usize = 256;
/// About three seconds: what "recently" means.
const RECENT_FRAMES: usize = 64;
/// A sparse monitor still looks at about this many frames, if there are so many.
const SPARSE_FRAMES: u64 = 96;
const SPARSEST_STRIDE: u64 = 8;
/// The time that fills a `LowBand`, in frames.
const LISTENED_FRAMES: usize = 140;

pub struct Monitor {
    format: Format,
    analyser: Analyser,
    /// One frame in this many is looked at.
    stride: usize,
    /// Whether the stride widens once the first run of frames has been judged.
    thins_out: bool,
    /// Varies the gaps, so that no tone can keep step with them.
    jitter: fastrand::Rng,
    gap_frames: usize,
    reference: Input,
    channels: Vec<Channel>,
    spectra: [Vec<Complex32>; 2],
    settings: Settings,
    findings: Findings,
    /// Of all the frames that are no longer kept.
    past_depth: Depth,
}

#[derive(Clone)]
struct Input {
    pending: Vec<f32>,
    frames: Vec<Frame>,
    clipping: Clipping,
    low_band: LowBand,
}

#[derive(Clone)]
struct Channel {
    primary: Input,
    pending_output: Vec<f32>,
    output: Vec<Frame>,
    subtracted: Vec<Frame>,
    past_signs: Signs,
}

impl Monitor {
    /// Looks at nearly all the audio.
    pub fn new(format: Format) -> Self {
        let low_band = LowBand::new(format.rate_hz);
        let input =
            Input { pending: Vec::new(), frames: Vec::new(), clipping: Clipping::default(), low_band };
        let channel = Channel {
            primary: input.clone(),
            pending_output: Vec::new(),
            output: Vec::new(),
            subtracted: Vec::new(),
            past_signs: Signs::default(),
        };
        Self {
            format,
            analyser: Analyser::new(format.rate_hz, FRAME_SECONDS),
            stride: 1,
            thins_out: false,
            jitter: fastrand::Rng::with_seed(0),
            gap_frames: 0,
            reference: input,
            channels: vec![channel; format.primaries],
            spectra: Default::default(),
            settings: Settings::default(),
            findings: Findings::default(),
            past_depth: Depth::default(),
        }
    }

    /// Looks at only a part of a long recording, to cost little beside a fast canceller. A stream of
    /// unknown length is looked at whole to begin with.
    pub fn sparse(format: Format, total_frames: Option<u64>) -> Self {
        let monitor = Self::new(format);
        let enough = SPARSE_FRAMES * monitor.analyser.size() as u64;
        let stride = total_frames.map_or(1, |frames| (frames / enough).clamp(1, SPARSEST_STRIDE));
        Self { stride: stride as usize, thins_out: true, ..monitor }
    }

    /// Tells the monitor which canceller it is watching. Call it after each block, or now and then.
    pub fn follow(&mut self, settings: &Settings, findings: &Findings) {
        (self.settings, self.findings) = (*settings, *findings);
    }

    /// Takes a block of any length. `outputs` lines up with `primaries`, and both hold one channel
    /// after another. Without a reference, `reference` is ignored.
    pub fn push(&mut self, primaries: &[f32], reference: &[f32], outputs: &[f32]) {
        let length = primaries.len() / self.format.primaries;
        let reference = self.format.has_reference.then_some(reference);
        let mut done = 0;
        while done < length {
            let skipped = self.gap_frames.min(length - done);
            let missing = self.analyser.size() - self.channels[0].pending_output.len();
            // The low bands hold only seconds, so a sparse monitor fills them once.
            let listening = self.stride == 1 || self.kept() * self.stride < LISTENED_FRAMES;
            let part = done..(done + skipped + missing).min(length);
            for (index, channel) in self.channels.iter_mut().enumerate() {
                channel.primary.push(&primaries[index * length..][part.clone()], skipped, listening);
                channel.pending_output.extend(&outputs[index * length..][part.clone()][skipped..]);
            }
            if let Some(reference) = reference {
                self.reference.push(&reference[part.clone()], skipped, listening);
            }
            self.gap_frames -= skipped;
            if part.len() == skipped + missing {
                self.take_frame();
            }
            done = part.end;
        }
    }

    fn take_frame(&mut self) {
        // Digital silence says nothing of the floor under the sound around it.
        let is_silent = |samples: &[f32]| samples.iter().all(|&sample| sample == 0.0);
        if self
            .channels
            .iter()
            .all(|channel| is_silent(&channel.primary.pending) && is_silent(&channel.pending_output))
        {
            self.reference.pending.clear();
            for channel in &mut self.channels {
                channel.primary.pending.clear();
                channel.pending_output.clear();
            }

            return;
        }
        let (analyser, [primary, output]) = (&mut self.analyser, &mut self.spectra);
        if self.format.has_reference {
            self.reference.frames.push(take(analyser, &mut self.reference.pending, primary));
        }
        for channel in &mut self.channels {
            channel.primary.frames.push(take(analyser, &mut channel.primary.pending, primary));
            channel.output.push(take(analyser, &mut channel.pending_output, output));
            primary.iter_mut().zip(&*output).for_each(|(primary, output)| *primary -= output);
            channel.subtracted.push(analyser.frame(primary));
        }
        self.gap_frames = (self.stride - 1) * analyser.size() + self.jitter.usize(..analyser.size() / 2);
        if self.kept() == RUN_FRAMES + RECENT_FRAMES {
            self.retire_run();
        }
    }

    fn kept(&self) -> usize {
        self.channels[0].output.len()
    }

    /// Keeps only the conclusions of the oldest frames.
    fn retire_run(&mut self) {
        self.past_depth += self.depth(0..RUN_FRAMES);
        for index in 0..self.channels.len() {
            let signs = self.signs(&self.channels[index], RUN_FRAMES);
            let channel = &mut self.channels[index];
            channel.past_signs += signs;
            for frames in [&mut channel.primary.frames, &mut channel.output, &mut channel.subtracted] {
                frames.drain(..RUN_FRAMES);
            }
        }
        self.reference.frames.drain(..RUN_FRAMES.min(self.reference.frames.len()));
        if self.thins_out {
            self.stride = SPARSEST_STRIDE as usize;
        }
    }

    fn is_lms(&self) -> bool {
        self.settings.algorithm != Algorithm::Auto
    }

    /// An LMS filter's step as it is applied, unless that varies.
    fn fixed_step(&self) -> Option<f64> {
        match self.settings.step {
            Step::Fixed(step) if self.is_lms() => Some(self.findings.step.unwrap_or(step)),
            _ => None,
        }
    }

    /// That step over its bound, or 0.
    fn share_of_bound(&self) -> f64 {
        let frames = &self.reference.frames;
        let mean_square = frames.iter().map(|frame| f64::from(frame.power() + frame.offset)).sum::<f64>()
            / frames.len().max(1) as f64;
        let trace = self.settings.taps_at(self.format.rate_hz) as f64 * mean_square;
        self.fixed_step().unwrap_or(0.0)
            * if self.settings.algorithm == Algorithm::Nlms { 0.5 } else { trace / 2.0 }
    }

    fn depth(&self, frames: Range<usize>) -> Depth {
        let (mut depth, share_of_bound) = (Depth::default(), self.is_lms().then(|| self.share_of_bound()));
        for channel in self.channels.iter().filter(|_| !frames.is_empty()) {
            let run = Run {
                primary: &channel.primary.frames[frames.clone()],
                output: &channel.output[frames.clone()],
                subtracted: &channel.subtracted[frames.clone()],
                reference: self.reference.frames.get(frames.clone()).unwrap_or_default(),
            };
            depth += Depth::measure(run, self.analyser.bands(), share_of_bound);
        }
        depth
    }

    fn whole_depth(&self) -> Depth {
        let mut depth = self.past_depth;
        depth += self.depth(0..self.kept());
        depth
    }

    /// The noise removed since the start, over all channels.
    pub fn removed(&self) -> Removed {
        Removed::new(self.whole_depth(), self.is_lms())
    }
}

impl Input {
    /// The first `skipped` samples belong to no frame.
    fn push(&mut self, samples: &[f32], skipped: usize, listening: bool) {
        self.clipping.push(samples);
        if listening {
            self.low_band.push(samples);
        }
        self.pending.extend(&samples[skipped..]);
    }
}

/// Empties `pending` into a frame. One that holds NaN, or overflows, is taken for silence.
fn take(analyser: &mut Analyser, pending: &mut Vec<f32>, spectrum: &mut Vec<Complex32>) -> Frame {
    analyser.transform(pending, spectrum);
    pending.clear();
    let frame = analyser.frame(spectrum);
    if (frame.power() + frame.offset).is_finite() {
        return frame;
    }
    spectrum.fill(Complex32::ZERO);
    analyser.frame(spectrum)
}
