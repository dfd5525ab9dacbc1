//! Measures the noise before and after, all along a run.

use std::sync::Arc;

use unhum_dsp::{
    bands::{Analyser, Frame},
    fft::{Complex32, hann},
};

use super::timeline::Timeline;
use crate::{
    canceller::StreamFormat,
    diagnosis::{
        depth,
        depth::{Depth, NoiseProfile, ReferenceFrames, RunContext, Snapshot},
    },
};

/// Frames are at least this long, to show the troughs between the harmonics of hum. Longer ones miss pauses.
const FRAME_SECONDS: f64 = 0.1;
/// Snapshots are judged this many at a time, with `AHEAD_SNAPSHOTS` more to show what came next.
const RUN_SNAPSHOTS: usize = 192;
const AHEAD_SNAPSHOTS: usize = 48;
/// A sparse meter lets this share of the time so far pass between snapshots, since filters learn at the start.
const SPARSE_SHARE: f64 = 0.08;
/// But it takes at least one frame in so many.
const SPARSEST_STRIDE: usize = 16;
/// The end of a take is faded over one part in so many of a frame. A longer fade would hide a lapse there.
const FADE_PARTS: usize = 8;
/// A canceller is taken to learn from no more time than this.
const MEMORY_SECONDS: f64 = 20.0;

/// How the canceller adapts.
#[derive(Clone, Copy)]
pub enum Adaptation {
    Auto,
    /// With its step over the step's bound at a reference whose mean square is 1, or 0 where the step varies.
    Lms(f64),
    /// With its step over the step's bound, or 0 likewise.
    Nlms(f64),
}

pub struct DepthMeter {
    format: StreamFormat,
    pub analyser: Analyser,
    pub adaptation: Adaptation,
    sparse: bool,
    pushed_frames: u64,
    /// From the last snapshot to the next, and the part of that which is yet to be skipped.
    hop_frames: usize,
    gap_frames: usize,
    references: Vec<Vec<f32>>,
    channels: Vec<MeteredChannel>,
    spectra: [Vec<Complex32>; 2],
    /// Of the snapshots that are no longer kept.
    past: Timeline,
}

#[derive(Clone)]
struct MeteredChannel {
    primary: Vec<f32>,
    output: Vec<f32>,
    snapshots: Vec<Snapshot>,
    profile: Option<NoiseProfile>,
}

impl DepthMeter {
    pub fn new(format: StreamFormat, sparse: bool) -> Self {
        let analyser = Analyser::at_least(format.rate_hz, FRAME_SECONDS);
        // The first frame is centred on the first sample, where a window's edge would hide a lapse.
        let lead = vec![0.0; analyser.size() / 2];
        let channel = MeteredChannel {
            primary: lead.clone(),
            output: lead.clone(),
            snapshots: Vec::new(),
            profile: None,
        };
        Self {
            format,
            analyser,
            adaptation: Adaptation::Auto,
            sparse,
            pushed_frames: 0,
            hop_frames: 0,
            gap_frames: 0,
            references: vec![lead; format.references],
            channels: vec![channel; format.primaries],
            spectra: Default::default(),
            past: Timeline::default(),
        }
    }

    /// Takes a block as `Monitor::push` does.
    pub fn push(&mut self, primaries: &[f32], references: &[f32], outputs: &[f32]) {
        let (length, mut done) = (primaries.len() / self.format.primaries, 0);
        while done < length {
            let skipped = self.gap_frames.min(length - done);
            let missing = self.analyser.size() - self.channels[0].primary.len();
            let part = done + skipped..(done + skipped + missing).min(length);
            for (index, channel) in self.channels.iter_mut().enumerate() {
                channel.primary.extend(&primaries[index * length..][part.clone()]);
                channel.output.extend(&outputs[index * length..][part.clone()]);
            }
            for (index, pending) in self.references.iter_mut().enumerate() {
                pending.extend(&references[index * length..][part.clone()]);
            }
            self.gap_frames -= skipped;
            self.pushed_frames += (part.end - done) as u64;
            if part.len() == missing {
                self.take_snapshot();
            }
            done = part.end;
        }
    }

    /// Says that no more will come, so that the last samples are looked at too.
    pub fn finish(&mut self) {
        let (pushed_frames, silence) =
            (self.pushed_frames, vec![0.0; self.format.primaries * self.analyser.size()]);
        if pushed_frames > 0 && self.hop_frames <= self.analyser.size() / 2 {
            // Cut off dead, a loud sound would click, and a click has the spectrum of noise.
            let fade_frames = self.analyser.size() / FADE_PARTS;
            let signals =
                self.channels.iter_mut().flat_map(|channel| [&mut channel.primary, &mut channel.output]);
            for pending in signals.chain(&mut self.references) {
                pending
                    .iter_mut()
                    .rev()
                    .zip(&hann(2 * fade_frames)[..fade_frames])
                    .for_each(|(sample, gain)| *sample *= gain);
            }
            self.push(&silence, &vec![0.0; self.format.references * self.analyser.size()], &silence);
            self.pushed_frames = pushed_frames;
        }
    }

    fn take_snapshot(&mut self) {
        let size = self.analyser.size();
        let sparse_hop = if self.sparse { (SPARSE_SHARE * self.pushed_frames as f64) as usize } else { 0 };
        let hop_frames = sparse_hop.clamp(size / 2, SPARSEST_STRIDE * size);
        let seconds = (self.hop_frames + hop_frames) as f64 / 2.0 / f64::from(self.format.rate_hz);
        (self.hop_frames, self.gap_frames) = (hop_frames, hop_frames.saturating_sub(size));

        let (analyser, [primary, output]) = (&mut self.analyser, &mut self.spectra);
        let (is_lms, several) = (!matches!(self.adaptation, Adaptation::Auto), self.references.len() > 1);
        let needed = self.references.iter().filter(|_| is_lms || several);
        let frames: Vec<Frame> = needed.map(|pending| analyser.finite_frame(pending, primary)).collect();
        let reference_bands: Arc<[_]> =
            frames.iter().filter(|_| several).map(|frame| frame.bands.clone()).collect();
        let references = is_lms.then(|| Arc::new(ReferenceFrames::new(frames)));
        for pending in &mut self.references {
            pending.drain(..hop_frames.min(size));
        }
        for channel in &mut self.channels {
            let in_mutes = depth::power_in_mutes(&channel.primary, &channel.output);
            let [before, after] =
                [(&mut channel.primary, &mut *primary), (&mut channel.output, &mut *output)].map(
                    |(pending, spectrum)| {
                        let frame = analyser.finite_frame(pending, spectrum);
                        pending.drain(..hop_frames.min(size));
                        frame
                    },
                );
            primary.iter_mut().zip(&*output).for_each(|(primary, output)| *primary -= output);
            channel.snapshots.push(Snapshot {
                seconds,
                primary: Frame { bins: Vec::new(), ..before },
                references: references.clone(),
                reference_bands: reference_bands.clone(),
                output: after,
                subtracted: analyser.frame(primary),
                in_mutes,
            });
        }
        if self.snapshots().len() == RUN_SNAPSHOTS + AHEAD_SNAPSHOTS {
            self.retire_run();
        }
    }

    /// Keeps only the conclusions of the oldest snapshots. Until something is subtracted there is no telling
    /// whether noise was missed, so they are only thinned.
    fn retire_run(&mut self) {
        for channel in &mut self.channels {
            channel.profile = NoiseProfile::new(&channel.snapshots, channel.profile.as_ref());
        }
        if self.channels.iter().all(|channel| channel.profile.is_none()) {
            for MeteredChannel { snapshots, .. } in &mut self.channels {
                let merged = |four: &[Snapshot]| Snapshot {
                    seconds: four.iter().map(|snapshot| snapshot.seconds).sum(),
                    ..four[0].clone()
                };
                let thinned: Vec<_> = snapshots[..RUN_SNAPSHOTS].chunks(4).map(merged).collect();
                snapshots.splice(..RUN_SNAPSHOTS, thinned);
            }
            return;
        }
        self.latest(usize::MAX)[..RUN_SNAPSHOTS].iter().for_each(|&depth| self.past.push(depth));
        for channel in &mut self.channels {
            channel.snapshots.drain(..RUN_SNAPSHOTS);
        }
    }

    /// Those of the first channel that are kept.
    pub fn snapshots(&self) -> &[Snapshot] {
        &self.channels[0].snapshots
    }

    /// An LMS filter's fixed step over its bound, or 0 where the step varies.
    pub fn share_of_bound(&self) -> Option<f64> {
        match self.adaptation {
            Adaptation::Auto => None,
            Adaptation::Nlms(share) => Some(share),
            Adaptation::Lms(share) => {
                let frames = || self.snapshots().iter().filter_map(Snapshot::reference_total);
                let squares: f64 = frames().map(|frame| f64::from(frame.power() + frame.offset)).sum();
                Some(share * squares / frames().count().max(1) as f64)
            }
        }
    }

    /// The depth of each of the last `count` snapshots that are kept, as the mean of the channels.
    pub fn latest(&self, count: usize) -> Vec<Depth> {
        let first = self.snapshots().len().saturating_sub(count);
        let learnt_frames = (self.pushed_frames as f64).min(MEMORY_SECONDS * f64::from(self.format.rate_hz));
        let context = RunContext {
            bands: self.analyser.bands(),
            learnt_frames: (learnt_frames / (self.analyser.size() / 2) as f64) as f32,
            share_of_bound: self.share_of_bound(),
        };
        let mut depths = vec![Depth::default(); self.snapshots().len() - first];
        for channel in self.channels.iter().filter(|channel| channel.snapshots.len() > first) {
            let run = &channel.snapshots[first..];
            let profile = NoiseProfile::new(run, channel.profile.as_ref());
            for (sum, depth) in depths.iter_mut().zip(depth::measure(run, profile.as_ref(), context)) {
                *sum += depth.scaled((self.format.primaries as f64).recip());
                sum.frames = 1;
            }
        }
        depths
    }

    /// The whole run so far.
    pub fn timeline(&self) -> Timeline {
        let mut timeline = self.past.clone();
        self.latest(usize::MAX).into_iter().for_each(|depth| timeline.push(depth));
        timeline
    }
}
