//! Watches a run from the side, for miswired inputs and for how much noise goes. It allocates, so it
//! stays off the audio thread, but its memory does not grow with the length of the run.

mod clipping;
mod depth_meter;
mod footprint;
mod judge;
mod recent;
mod removed;
#[cfg(test)]
mod tests;
mod timeline;
mod verdict;
mod worth;

pub use recent::SpectrumPoint;
pub use removed::Removed;
pub use timeline::{Lapse, Timeline};
use unhum_dsp::{
    bands::{Analyser, Frame},
    fft::Complex32,
};
pub use worth::{Idleness, Worth};

use self::{
    clipping::Clipping,
    depth_meter::{Adaptation, DepthMeter},
    verdict::WiringSigns,
};
use crate::{
    Algorithm, Settings,
    canceller::{Findings, Step, StreamFormat},
    diagnosis::lag::LowBand,
};

/// Longer frames part the harmonics of hum better; shorter ones fit into shorter pauses.
const FRAME_SECONDS: f64 = 0.04;
/// Frames are judged this many at a time. More see fainter signs; fewer bear more drift.
const RUN_FRAMES: usize = 256;
/// So many more are kept, so that the last run is never too short to judge.
const SPARE_FRAMES: usize = 64;
/// A sparse monitor still looks at about this many frames, if there are so many.
const SPARSE_FRAMES: u64 = 96;
const SPARSEST_STRIDE: u64 = 8;
/// The time that fills a `LowBand`, in frames.
const LISTENED_FRAMES: usize = 140;

pub struct Monitor {
    format: StreamFormat,
    analyser: Analyser,
    /// One frame in this many is looked at.
    stride: usize,
    /// Whether the stride widens once the first run of frames has been judged.
    thins_out: bool,
    /// Varies the gaps, so that no tone can keep step with them.
    jitter: fastrand::Rng,
    gap_frames: usize,
    references: Vec<WatchedSignal>,
    /// How far each has been delayed since it was recorded.
    moved_frames: Vec<i64>,
    channels: Vec<WatchedPrimary>,
    spectrum: Vec<Complex32>,
    settings: Settings,
    findings: Findings,
    meter: DepthMeter,
}

#[derive(Clone)]
struct WatchedSignal {
    pending: Vec<f32>,
    frames: Vec<Frame>,
    clipping: Clipping,
    low_band: LowBand,
    has_sounded: bool,
}

#[derive(Clone)]
struct WatchedPrimary {
    primary: WatchedSignal,
    /// Against each reference.
    past_signs: Vec<WiringSigns>,
}

impl Monitor {
    /// Looks at nearly all the audio.
    pub fn new(format: StreamFormat) -> Self {
        let low_band = LowBand::new(format.rate_hz);
        let input = WatchedSignal {
            pending: Vec::new(),
            frames: Vec::new(),
            clipping: Clipping::default(),
            low_band,
            has_sounded: false,
        };
        let channel = WatchedPrimary {
            primary: input.clone(),
            past_signs: vec![WiringSigns::default(); format.references],
        };
        Self {
            format,
            analyser: Analyser::new(format.rate_hz, FRAME_SECONDS),
            stride: 1,
            thins_out: false,
            jitter: fastrand::Rng::with_seed(0),
            gap_frames: 0,
            references: vec![input; format.references],
            moved_frames: vec![0; format.references],
            channels: vec![channel; format.primaries],
            spectrum: Vec::new(),
            settings: Settings::default(),
            findings: Findings::default(),
            meter: DepthMeter::new(format, false),
        }
    }

    /// Looks at only a part of a long recording, to cost little beside a fast canceller. A stream of
    /// unknown length is looked at whole to begin with.
    pub fn sparse(format: StreamFormat, total_frames: Option<u64>) -> Self {
        let monitor = Self::new(format);
        let enough = SPARSE_FRAMES * monitor.analyser.size() as u64;
        let stride = total_frames.map_or(1, |frames| (frames / enough).clamp(1, SPARSEST_STRIDE));
        Self { stride: stride as usize, thins_out: true, meter: DepthMeter::new(format, true), ..monitor }
    }

    /// Tells the monitor which canceller it is watching. Call it before the first block, and now and then.
    pub fn follow(&mut self, settings: &Settings, findings: &Findings) {
        (self.settings, self.findings) = (*settings, *findings);
        let half_step = self.fixed_step().unwrap_or(0.0) / 2.0;
        self.meter.adaptation = match settings.algorithm {
            Algorithm::Auto => Adaptation::Auto,
            Algorithm::Lms => Adaptation::Lms(half_step * settings.taps_at(self.format.rate_hz) as f64),
            Algorithm::Nlms => Adaptation::Nlms(half_step),
        };
    }

    /// Says by how many frames each reference is delayed before it is pushed. Which channel hears a sound first
    /// tells a leak from a noise.
    pub fn follow_alignment(&mut self, moved_frames: &[i64]) {
        self.moved_frames.copy_from_slice(moved_frames);
    }

    /// Takes a block of any length. `outputs` lines up with `primaries`, and each slice holds one channel
    /// after another. Where the format has no reference, `references` is ignored.
    pub fn push(&mut self, primaries: &[f32], references: &[f32], outputs: &[f32]) {
        let length = primaries.len() / self.format.primaries;
        self.meter.push(primaries, references, outputs);
        let mut done = 0;
        while done < length {
            let skipped = self.gap_frames.min(length - done);
            let missing = self.analyser.size() - self.channels[0].primary.pending.len();
            // The low bands hold only seconds, so a sparse monitor fills them once.
            let listening = self.format.has_reference()
                && (self.stride == 1 || self.kept() * self.stride < LISTENED_FRAMES);
            let part = done..(done + skipped + missing).min(length);
            for (index, channel) in self.channels.iter_mut().enumerate() {
                channel.primary.push(&primaries[index * length..][part.clone()], skipped, listening);
            }
            for (index, reference) in self.references.iter_mut().enumerate() {
                reference.push(&references[index * length..][part.clone()], skipped, listening);
            }
            self.gap_frames -= skipped;
            if part.len() == skipped + missing {
                self.take_frame();
            }
            done = part.end;
        }
    }

    /// Says that the recording has ended.
    pub fn finish(&mut self) {
        self.meter.finish();
    }

    fn take_frame(&mut self) {
        // Digital silence says nothing of the floor under the sound around it.
        let is_silent =
            |channel: &WatchedPrimary| channel.primary.pending.iter().all(|&sample| sample == 0.0);
        let wanted = self.format.has_reference() && !self.channels.iter().all(is_silent);
        for input in self.channels.iter_mut().map(|channel| &mut channel.primary).chain(&mut self.references)
        {
            input
                .frames
                .extend(wanted.then(|| self.analyser.finite_frame(&input.pending, &mut self.spectrum)));
            input.pending.clear();
        }
        if wanted {
            let size = self.analyser.size();
            self.gap_frames = (self.stride - 1) * size + self.jitter.usize(..size / 2);
        }
        if self.kept() == RUN_FRAMES + SPARE_FRAMES {
            self.retire_run();
        }
    }

    fn kept(&self) -> usize {
        self.channels[0].primary.frames.len()
    }

    /// Keeps only the conclusions of the oldest frames.
    fn retire_run(&mut self) {
        for index in 0..self.channels.len() {
            for reference in 0..self.references.len() {
                let signs = self.signs(&self.channels[index], reference, RUN_FRAMES);
                self.channels[index].past_signs[reference] += signs;
            }
            self.channels[index].primary.frames.drain(..RUN_FRAMES);
        }
        for reference in &mut self.references {
            reference.frames.drain(..RUN_FRAMES);
        }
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

    /// The depth since the start, as the mean of the channels. This takes a few milliseconds.
    pub fn timeline(&self) -> Timeline {
        self.meter.timeline()
    }

    /// The noise removed since the start.
    pub fn removed(&self) -> Removed {
        self.timeline().removed()
    }
}

impl WatchedSignal {
    /// The first `skipped` samples belong to no frame.
    fn push(&mut self, samples: &[f32], skipped: usize, listening: bool) {
        self.clipping.push(samples);
        self.has_sounded = self.has_sounded || samples.iter().any(|&sample| sample != 0.0);
        if listening {
            self.low_band.push(samples);
        }
        self.pending.extend(&samples[skipped..]);
    }
}
