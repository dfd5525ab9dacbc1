//! The part of the filter that one reference feeds: its taps, where they lie, and how they drift.

use fearless_simd::Level;
use unhum_dsp::{fir::BLOCK, lanes::Packed, packed_fft::PackedFft, simd};

use super::{
    Benefit,
    delay_search::DelaySearch,
    drift::Drift,
    framing::{Framing, OVERLAP, hops},
    measurement::{Measurement, PathFacts},
    misalignment::Misalignment,
    playback::{Playback, add_product, copy_scaled},
    precedence::Precedence,
    reference::ReferenceSpectra,
    residual::Residual,
    shrinkage::Shrinkage,
    span::ActiveSpan,
    taps::{Slide, Taps},
    tones::Tones,
};

/// The taps suit the middle of the next frame to be learnt from. That of the hop played is this much later.
const PLAYED_AHEAD_HOPS: f64 = OVERLAP as f64 / 2.0 + 0.5;
/// From this delay or this drift on, the reference is out of step with the primary.
const EARLY: u32 = hops(0.04);
const OTHER_CLOCK_DRIFT: f64 = 10e-6;

/// The transforms and the room that the branches take turns to use.
pub struct Workspace {
    pub block_fft: PackedFft,
    pub frame_fft: PackedFft,
    spectrum: Vec<Packed>,
    taps: Vec<f32>,
}

impl Workspace {
    pub fn new(reference: &ReferenceSpectra) -> Self {
        Self {
            block_fft: reference.block_fft.clone(),
            frame_fft: reference.frame_fft.clone(),
            spectrum: vec![Packed::ZERO; reference.framing.frame_groups()],
            taps: vec![0.0; reference.framing.hop],
        }
    }
}

pub struct Branch {
    level: Level,
    framing: Framing,
    taps: Taps,
    playback: Playback,
    shrinkage: Shrinkage,
    delay_search: DelaySearch,
    drift: Drift,
    measurement: Measurement,
    pub(super) span: ActiveSpan,
    pub(super) misalignment: Misalignment,
    pub(super) tones: Tones,
    pub precedence: Precedence,
    /// What drift does to the taps in this hop, and from then until they are played.
    slide: Option<Slide>,
    slide_ahead: Option<Slide>,
    /// Its prediction of the frame that is being learnt from.
    pub(super) predicted: Vec<f32>,
    /// These are set before each hop. A paused branch keeps its taps, and its reference is not listened to.
    pub benefit: Benefit,
    pub is_paused: bool,
    pub may_hear_leak: bool,
}

impl Branch {
    pub(super) fn new(framing: Framing, precedence: Precedence) -> Self {
        Self {
            level: simd::level(),
            framing,
            taps: Taps::new(framing),
            playback: Playback::new(framing),
            shrinkage: Shrinkage::new(framing),
            delay_search: DelaySearch::new(
                framing.longest_delay,
                framing.partitions + 1,
                framing.frame_groups(),
            ),
            drift: Drift::default(),
            measurement: Measurement::new(framing),
            span: ActiveSpan::new(framing),
            misalignment: Misalignment::new(framing.frame_groups()),
            tones: Tones::new(framing.frame_groups()),
            precedence,
            slide: None,
            slide_ahead: None,
            predicted: vec![0.0; framing.frame()],
            benefit: Benefit::Absent,
            is_paused: false,
            may_hear_leak: false,
        }
    }

    /// The noise predicted for the tick that starts `offset` into the hop, as far as it has been heard.
    pub fn predict(&self, offset: usize, reference: &ReferenceSpectra) -> [f32; BLOCK] {
        self.playback.predict(offset, reference)
    }

    /// Returns whether it has just fallen asleep.
    pub(super) fn begin_hop(
        &mut self,
        reference: &ReferenceSpectra,
        learning: bool,
        work: &mut Workspace,
    ) -> bool {
        self.playback.begin_hop(reference, &mut work.block_fft);
        if !learning || self.is_paused {
            self.slide = Slide::by(self.drift.rate());
            return false;
        }
        let before = self.span.begin_hop();
        let fell_asleep = self.span.is_asleep() && !before.is_empty();
        for dropped in before.filter(|partition| !self.span.partitions.contains(partition)) {
            self.taps.clear(dropped);
        }
        if fell_asleep {
            // The errors of useless taps are coherent with the reference, and would wake them again.
            self.forget_residual();
            self.misalignment.reset();
            self.drift = Drift::default();
        } else if self.benefit == Benefit::Reversed {
            self.span.reopen_all();
        }
        fell_asleep
    }

    pub(super) fn shift(&mut self, samples: isize) {
        let before = self.span.partitions.clone();
        self.span.shift(samples);
        self.taps.shift(samples, &before, &self.span.partitions);
    }

    /// The error must be that of the present taps over the whole frame, or a change would be made twice.
    pub(super) fn predict_again(&mut self, age: usize, reference: &ReferenceSpectra, work: &mut Workspace) {
        let sum = &mut work.spectrum[..self.framing.block_groups()];
        sum.fill(Packed::ZERO);
        for partition in self.span.partitions.clone() {
            add_product(
                self.level,
                sum,
                self.taps.spectrum(partition),
                reference.blocks.aged(age + partition),
            );
        }
        let hop = self.framing.hop;
        copy_scaled(&work.block_fft.inverse(sum)[hop..], &mut self.predicted[(OVERLAP - 1 - age) * hop..]);
    }

    pub(super) fn follow_drift(
        &mut self,
        reference: &ReferenceSpectra,
        residual: &Residual,
        work: &mut Workspace,
    ) {
        work.frame_fft.forward_windowed(&self.predicted, &reference.window, &mut work.spectrum);
        let (slip, information) = residual.slip(&work.spectrum);
        self.slide = Slide::by(self.drift.observe(slip, information, self.framing.hop as f64));
        self.slide_ahead = Slide::by(self.drift.rate() * PLAYED_AHEAD_HOPS);
    }

    /// Finds where the residual is still coherent with the reference, and plans the span by that.
    pub(super) fn search_delay(
        &mut self,
        reference: &ReferenceSpectra,
        residual: &Residual,
        has_company: bool,
    ) {
        self.misalignment.prepare(reference, residual);
        self.tones.observe(&residual.weighted, reference);
        self.delay_search.observe(&residual.weighted, &reference.sampled);
        self.span.plan(&self.delay_search, self.tones.heard, self.benefit, has_company);
    }

    pub(super) fn revise(&mut self, lag: usize, change: &[Packed], work: &mut Workspace) {
        self.taps.revise(lag, work.frame_fft.inverse(change), &self.span.partitions);
    }

    pub(super) fn slide(&mut self, partition: usize) {
        if let Some(slide) = &self.slide {
            self.taps.slide(partition, partition == self.span.partitions.start, slide);
        }
    }

    /// Hands a partition on to be played in the next hop, shrunk and slid to its time.
    pub(super) fn publish(&mut self, partition: usize, reference: &ReferenceSpectra, work: &mut Workspace) {
        if partition == self.span.partitions.start {
            self.shrinkage.set_misalignment(&self.misalignment.variance);
        }
        self.taps.transform(partition, &mut work.block_fft);
        let spectrum = &mut work.spectrum[..self.framing.block_groups()];
        if let Some(slide) = &self.slide_ahead {
            self.taps.copy_slid(partition, slide, &mut work.taps);
            work.block_fft.forward(&work.taps, spectrum);
        } else {
            spectrum.copy_from_slice(self.taps.spectrum(partition));
        }
        let kept = self.shrinkage.apply(spectrum);
        self.span.note_kept(partition, kept);
        self.playback.set_next(partition, spectrum, reference, &mut work.block_fft);
    }

    pub(super) fn measure(&mut self, partition: usize) {
        self.measurement.measure(partition, &self.taps);
    }

    pub(super) fn conclude(&mut self) {
        let helps = self.benefit == Benefit::Clear;
        self.measurement.conclude_path(&self.span.partitions, &self.taps, self.drift.rate(), helps);
        self.measurement.conclude_lateness(&self.delay_search, helps, self.may_hear_leak);
    }

    pub fn facts(&self) -> Option<PathFacts> {
        self.measurement.facts()
    }

    /// Whether it helps on a reference that is well ahead, or on another clock.
    pub fn is_out_of_step(&self) -> bool {
        let drift = self.drift.rate().abs() / self.framing.hop as f64;
        self.benefit == Benefit::Clear
            && (self.span.partitions.start >= EARLY as usize || drift > OTHER_CLOCK_DRIFT)
    }

    pub fn is_asleep(&self) -> bool {
        self.span.is_asleep()
    }

    pub(super) fn is_learning(&self) -> bool {
        !self.is_asleep() && !self.is_paused
    }

    /// The partitions in use, each with the lag of its first tap.
    pub fn partitions(&self) -> impl Iterator<Item = (usize, &[f32])> {
        let with_lag = |partition| (partition * self.framing.hop, self.taps.partition(partition));
        self.span.partitions.clone().map(with_lag)
    }

    pub(super) fn forget_residual(&mut self) {
        self.misalignment.forget_levels();
        self.tones.reset();
        self.delay_search.reset();
    }

    pub(super) fn reset(&mut self) {
        self.span.partitions.clone().for_each(|partition| self.taps.clear(partition));
        self.forget_residual();
        self.playback.reset();
        self.misalignment.reset();
        self.span.reset();
        self.precedence.reset();
        self.measurement.reset();
        (self.drift, self.slide, self.slide_ahead, self.benefit) =
            (Drift::default(), None, None, Benefit::Absent);
    }
}
