//! A long FIR filter with no delay, whose taps are steered by a Kalman filter in every bin.
//!
//! The bins see only the filter's own error, so their approximations cannot limit its depth. What is
//! heard in one hop is learnt from during the next, and played in the one after.

mod delay_search;
mod drift;
mod framing;
mod kalman;
mod measurement;
mod misalignment;
mod playback;
mod reference;
mod residual;
mod schedule;
mod shrinkage;
mod span;
mod taps;
mod tones;

use fearless_simd::Level;
use unhum_dsp::{fir::BLOCK, lanes::Packed, packed_fft::PackedFft, simd};

pub use self::{
    framing::{Framing, OVERLAP},
    reference::ReferenceSpectra,
};
use self::{
    kalman::Kalman,
    measurement::Measurement,
    playback::{Playback, add_product, copy_scaled},
    residual::Residual,
    schedule::{GROUPS_PER_TASK, Schedule, Task},
    shrinkage::Shrinkage,
    span::ActiveSpan,
    taps::{Slide, Taps},
};
use crate::path::{delay_search::DelaySearch, drift::Drift};

/// The taps suit the middle of the next frame to be learnt from. That of the hop played is this much later.
const PLAYED_AHEAD_HOPS: f64 = OVERLAP as f64 / 2.0 + 0.5;
/// What has been found is brought up to date once in so many hops.
const SURVEY_HOPS: u32 = 8;
/// From these on, the reference is out of step with the primary.
const EARLY_HOPS: usize = 2;
const OTHER_CLOCK_DRIFT: f64 = 10e-6;

/// What the validation makes of the filter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Benefit {
    Clear,
    /// It is heard, as it does no harm, but does no clear good either.
    Harmless,
    Absent,
    /// It paid until just now, and suddenly does harm.
    Reversed,
}

impl Benefit {
    pub fn is_heard(self) -> bool {
        matches!(self, Self::Clear | Self::Harmless)
    }
}

pub struct PathFilter {
    level: Level,
    framing: Framing,
    taps: Taps,
    playback: Playback,
    residual: Residual,
    kalman: Kalman,
    shrinkage: Shrinkage,
    delay_search: DelaySearch,
    span: ActiveSpan,
    drift: Drift,
    pub measurement: Measurement,
    /// What drift does to the taps in this hop, and from then until they are played.
    slide: Option<Slide>,
    slide_ahead: Option<Slide>,
    schedule: Schedule,
    hops_since_measured: u32,
    benefit: Benefit,
    frame: Vec<f32>,
    predicted: Vec<f32>,
    spectrum: Vec<Packed>,
    block_fft: PackedFft,
    frame_fft: PackedFft,
}

impl PathFilter {
    pub fn new(source: &ReferenceSpectra) -> Self {
        let framing = source.framing;
        Self {
            level: simd::level(),
            framing,
            taps: Taps::new(framing),
            playback: Playback::new(framing),
            residual: Residual::new(framing.frame_groups()),
            kalman: Kalman::new(framing),
            shrinkage: Shrinkage::new(framing),
            delay_search: DelaySearch::new(
                framing.longest_delay,
                framing.partitions + 1,
                framing.frame_groups(),
            ),
            span: ActiveSpan::new(framing),
            drift: Drift::default(),
            measurement: Measurement::new(framing),
            slide: None,
            slide_ahead: None,
            schedule: Schedule::EMPTY,
            hops_since_measured: 0,
            benefit: Benefit::Absent,
            frame: vec![0.0; framing.frame()],
            predicted: vec![0.0; framing.frame()],
            spectrum: vec![Packed::ZERO; framing.frame_groups()],
            block_fft: source.block_fft.clone(),
            frame_fft: source.frame_fft.clone(),
        }
    }

    /// The noise predicted for the tick that starts `offset` into the hop, as far as it has been heard.
    pub fn predict(&self, offset: usize, source: &ReferenceSpectra) -> [f32; BLOCK] {
        self.playback.predict(offset, source)
    }

    /// Call once the source has ended a hop. To learn, give the frame of the primary that ended with
    /// it, and any hum that was taken off that.
    pub fn begin_hop(
        &mut self,
        source: &ReferenceSpectra,
        lesson: Option<(&[f32], &[f32])>,
        benefit: Benefit,
    ) {
        self.playback.begin_hop(source, &mut self.block_fft);
        self.benefit = benefit;
        if let Some((primary, hum)) = lesson {
            self.frame.copy_from_slice(primary);
            self.frame.iter_mut().zip(hum).for_each(|(sample, hum)| *sample -= hum);
            let before = self.span.begin_hop();
            let fell_asleep = self.span.is_asleep() && !before.is_empty();
            for dropped in before.filter(|partition| !self.span.partitions.contains(partition)) {
                self.taps.clear(dropped);
            }
            if fell_asleep {
                // The errors of useless taps are coherent with the reference, and would wake them again.
                self.forget_residual();
                self.predicted.fill(0.0);
                self.kalman.reset();
                self.drift = Drift::default();
            } else if benefit == Benefit::Reversed {
                self.forget_residual();
                self.span.reopen_all();
            }
        } else {
            self.slide = Slide::by(self.drift.rate());
        }
        self.hops_since_measured = (self.hops_since_measured + 1) % SURVEY_HOPS;
        let partitions = self.span.partitions.len();
        self.schedule =
            Schedule::new(self.framing, partitions, lesson.is_some(), self.hops_since_measured == 0);
    }

    /// Moves the whole path later by so many samples. Call just before a hop in which nothing is learnt.
    pub fn shift(&mut self, samples: isize) {
        let before = self.span.partitions.clone();
        self.span.shift(samples);
        self.taps.shift(samples, &before, &self.span.partitions);
        self.forget_residual();
    }

    /// Does the tasks that are due by the end of `part` of so many `parts` of the hop.
    pub fn work(&mut self, source: &ReferenceSpectra, part: usize, parts: usize) {
        while let Some((task, index)) = self.schedule.due(part, parts) {
            let partition = self.span.partitions.start + index;
            match task {
                Task::Predict => self.predict_again(index, source),
                Task::Weigh => self.weigh(source),
                Task::FollowDrift => self.follow_drift(source),
                Task::DelaySearch => {
                    self.delay_search.observe(&self.residual.weighted, &source.sampled);
                    self.span.plan(&self.delay_search, self.kalman.tones.heard, self.benefit);
                }
                Task::Learn => {
                    let groups = index * GROUPS_PER_TASK..(index + 1) * GROUPS_PER_TASK;
                    self.kalman.learn(groups, &self.span.plan, source, &self.residual);
                }
                Task::Revise => {
                    let response = self.frame_fft.inverse(self.kalman.change(index));
                    self.taps.revise(partition, response, &self.span.partitions);
                }
                Task::Slide => {
                    self.slide.iter().for_each(|slide| self.taps.slide(partition, index == 0, slide))
                }
                Task::Publish => self.publish(partition, source),
                Task::Measurement => self.measurement.measure(partition, &self.taps),
                Task::Conclude => {
                    let paying = self.benefit == Benefit::Clear;
                    self.measurement.conclude(
                        &self.span.partitions,
                        &self.taps,
                        &self.delay_search,
                        self.drift.rate(),
                        paying,
                    );
                }
            }
        }
    }

    /// The error must be that of the present taps over the whole frame, or a change would be made twice.
    fn predict_again(&mut self, age: usize, source: &ReferenceSpectra) {
        let sum = &mut self.spectrum[..self.framing.block_groups()];
        sum.fill(Packed::ZERO);
        for partition in self.span.partitions.clone() {
            add_product(self.level, sum, self.taps.spectrum(partition), source.blocks.aged(age + partition));
        }
        let hop = self.framing.hop;
        copy_scaled(&self.block_fft.inverse(sum)[hop..], &mut self.predicted[(OVERLAP - 1 - age) * hop..]);
    }

    fn weigh(&mut self, source: &ReferenceSpectra) {
        self.frame.iter_mut().zip(&self.predicted).for_each(|(sample, predicted)| *sample -= predicted);
        self.frame_fft.forward_windowed(&self.frame, &source.window, &mut self.residual.error);
        self.residual.weigh();
        self.kalman.misalignment.prepare(source, &self.residual);
        self.kalman.tones.observe(&self.residual.weighted, source);
    }

    fn follow_drift(&mut self, source: &ReferenceSpectra) {
        self.frame_fft.forward_windowed(&self.predicted, &source.window, &mut self.spectrum);
        let (slip, information) = self.residual.slip(&self.spectrum);
        self.slide = Slide::by(self.drift.observe(slip, information, self.framing.hop as f64));
        self.slide_ahead = Slide::by(self.drift.rate() * PLAYED_AHEAD_HOPS);
    }

    fn publish(&mut self, partition: usize, source: &ReferenceSpectra) {
        if partition == self.span.partitions.start {
            self.shrinkage.set_misalignment(&self.kalman.doubt);
        }
        self.taps.transform(partition, &mut self.block_fft);
        let spectrum = &mut self.spectrum[..self.framing.block_groups()];
        if let Some(slide) = &self.slide_ahead {
            let slid = &mut self.frame[..self.framing.hop];
            self.taps.copy_slid(partition, slide, slid);
            self.block_fft.forward(slid, spectrum);
        } else {
            spectrum.copy_from_slice(self.taps.spectrum(partition));
        }
        let kept = self.shrinkage.apply(spectrum);
        self.span.note_kept(partition, kept);
        self.playback.set_next(partition, spectrum, source, &mut self.block_fft);
    }

    /// Whether the filter pays on a reference that is hops early, or on another clock.
    pub fn is_out_of_step(&self) -> bool {
        let drift = self.drift.rate().abs() / self.framing.hop as f64;
        self.benefit == Benefit::Clear
            && (self.span.partitions.start >= EARLY_HOPS || drift > OTHER_CLOCK_DRIFT)
    }

    pub fn is_asleep(&self) -> bool {
        self.span.is_asleep()
    }

    /// The partitions in use, each with the lag of its first tap.
    pub fn partitions(&self) -> impl Iterator<Item = (usize, &[f32])> {
        self.span
            .partitions
            .clone()
            .map(|partition| (partition * self.framing.hop, self.taps.partition(partition)))
    }

    /// What was left under the old path would outweigh what is left now.
    fn forget_residual(&mut self) {
        self.residual.reset();
        self.kalman.misalignment.reset();
        self.kalman.tones.reset();
        self.delay_search.reset();
    }

    pub fn reset(&mut self) {
        self.span.partitions.clone().for_each(|partition| self.taps.clear(partition));
        self.forget_residual();
        self.playback.reset();
        self.kalman.reset();
        self.span.reset();
        self.drift = Drift::default();
        self.measurement.reset();
        (self.slide, self.slide_ahead, self.schedule, self.hops_since_measured) =
            (None, None, Schedule::EMPTY, 0);
    }
}
