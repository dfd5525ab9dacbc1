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
        depth::{Depth, Glimpse, Portrait, ReferenceSpectra, Setting},
    },
};

/// Frames are at least this long, to show the troughs between the harmonics of hum. Longer ones miss pauses.
const FRAME_SECONDS: f64 = 0.1;
/// Glimpses are judged this many at a time, with `AHEAD_GLIMPSES` more to show what came next.
const RUN_GLIMPSES: usize = 192;
const AHEAD_GLIMPSES: usize = 48;
/// A sparse gauge lets this share of the time so far pass between glimpses, since filters learn at the start.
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

pub struct Gauge {
    format: StreamFormat,
    pub analyser: Analyser,
    pub adaptation: Adaptation,
    sparse: bool,
    pushed_frames: u64,
    /// From the last glimpse to the next, and the part of that which is yet to be skipped.
    hop_frames: usize,
    gap_frames: usize,
    references: Vec<Vec<f32>>,
    channels: Vec<Channel>,
    spectra: [Vec<Complex32>; 2],
    /// Of the glimpses that are no longer kept.
    past: Timeline,
}

#[derive(Clone)]
struct Channel {
    primary: Vec<f32>,
    output: Vec<f32>,
    glimpses: Vec<Glimpse>,
    portrait: Option<Portrait>,
}

impl Gauge {
    pub fn new(format: StreamFormat, sparse: bool) -> Self {
        let analyser = Analyser::at_least(format.rate_hz, FRAME_SECONDS);
        // The first frame is centred on the first sample, where a window's edge would hide a lapse.
        let lead = vec![0.0; analyser.size() / 2];
        let channel =
            Channel { primary: lead.clone(), output: lead.clone(), glimpses: Vec::new(), portrait: None };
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
                self.take_glimpse();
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

    fn take_glimpse(&mut self) {
        let size = self.analyser.size();
        let sparse_hop = if self.sparse { (SPARSE_SHARE * self.pushed_frames as f64) as usize } else { 0 };
        let hop_frames = sparse_hop.clamp(size / 2, SPARSEST_STRIDE * size);
        let seconds = (self.hop_frames + hop_frames) as f64 / 2.0 / f64::from(self.format.rate_hz);
        (self.hop_frames, self.gap_frames) = (hop_frames, hop_frames.saturating_sub(size));

        let (analyser, [primary, output]) = (&mut self.analyser, &mut self.spectra);
        let references = (!matches!(self.adaptation, Adaptation::Auto)).then(|| {
            let frames = self.references.iter().map(|pending| analyser.finite_frame(pending, primary));
            Arc::new(ReferenceSpectra::new(frames.collect()))
        });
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
            channel.glimpses.push(Glimpse {
                seconds,
                primary: Frame { bins: Vec::new(), ..before },
                references: references.clone(),
                output: after,
                subtracted: analyser.frame(primary),
                in_mutes,
            });
        }
        if self.glimpses().len() == RUN_GLIMPSES + AHEAD_GLIMPSES {
            self.retire_run();
        }
    }

    /// Keeps only the conclusions of the oldest glimpses. Until something is subtracted there is no telling
    /// whether noise was missed, so they are only thinned.
    fn retire_run(&mut self) {
        for channel in &mut self.channels {
            channel.portrait = Portrait::new(&channel.glimpses, channel.portrait.as_ref());
        }
        if self.channels.iter().all(|channel| channel.portrait.is_none()) {
            for Channel { glimpses, .. } in &mut self.channels {
                let merged = |four: &[Glimpse]| Glimpse {
                    seconds: four.iter().map(|glimpse| glimpse.seconds).sum(),
                    ..four[0].clone()
                };
                let thinned: Vec<_> = glimpses[..RUN_GLIMPSES].chunks(4).map(merged).collect();
                glimpses.splice(..RUN_GLIMPSES, thinned);
            }
            return;
        }
        self.latest(usize::MAX)[..RUN_GLIMPSES].iter().for_each(|&depth| self.past.push(depth));
        for channel in &mut self.channels {
            channel.glimpses.drain(..RUN_GLIMPSES);
        }
    }

    /// Those of the first channel that are kept.
    pub fn glimpses(&self) -> &[Glimpse] {
        &self.channels[0].glimpses
    }

    /// An LMS filter's fixed step over its bound, or 0 where the step varies.
    pub fn share_of_bound(&self) -> Option<f64> {
        match self.adaptation {
            Adaptation::Auto => None,
            Adaptation::Nlms(share) => Some(share),
            Adaptation::Lms(share) => {
                let frames = || self.glimpses().iter().filter_map(Glimpse::reference_total);
                let squares: f64 = frames().map(|frame| f64::from(frame.power() + frame.offset)).sum();
                Some(share * squares / frames().count().max(1) as f64)
            }
        }
    }

    /// The depth of each of the last `count` glimpses that are kept, as the mean of the channels.
    pub fn latest(&self, count: usize) -> Vec<Depth> {
        let first = self.glimpses().len().saturating_sub(count);
        let learnt_frames = (self.pushed_frames as f64).min(MEMORY_SECONDS * f64::from(self.format.rate_hz));
        let setting = Setting {
            bands: self.analyser.bands(),
            learnt_frames: (learnt_frames / (self.analyser.size() / 2) as f64) as f32,
            share_of_bound: self.share_of_bound(),
        };
        let mut depths = vec![Depth::default(); self.glimpses().len() - first];
        for channel in self.channels.iter().filter(|channel| channel.glimpses.len() > first) {
            let run = &channel.glimpses[first..];
            let portrait = Portrait::new(run, channel.portrait.as_ref());
            for (sum, depth) in depths.iter_mut().zip(depth::measure(run, portrait.as_ref(), setting)) {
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
