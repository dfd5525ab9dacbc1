//! One segment of a recording, short enough to hold in memory: the hum first, then the path, then each again.

use std::ops::Range;

use unhum_core::Result;
use unhum_dsp::level::{energy, mean, peak};

use super::{
    accidents::{
        hypothesis::{Hypothesis, NoiseFit, Subject},
        knocks,
        knocks::{Bursts, Hearing},
        mutes::{Lulls, silence},
        slips,
        slips::Slip,
    },
    align::FARTHEST_SECONDS,
    broadband::{PathModel, PathOptions, ReferenceSignal},
    hum::{HumFinder, ReferenceHum},
    path::PathLayout,
    pieces::PieceBounds,
    separate::Separation,
    spectra::{add_scaled, difference},
    warp::Alignment,
};
use crate::Recording;

/// A result with more than this times the primary's energy is thrown away. Chance alone can add a little.
const LOUDEST: f64 = 1.01;
/// A knock is clipped at this many times the peak of the rest, past which rounding would spread it around.
const WILDEST: f32 = 100.0;

/// What was found in one primary.
#[derive(Clone, Default)]
pub struct SegmentFindings {
    pub mains_hz: Option<f64>,
    pub spared_hz: Option<f64>,
    /// Its frames count from the start of the segment.
    pub model: Option<PathModel>,
    /// Turns the model's taps into those between the signals as they were given.
    pub tap_scale: f32,
    /// The energy of the noise, by which segments are compared.
    pub energy: f64,
    /// Whether what was found had to be thrown away.
    pub was_louder: bool,
    /// Whether a sound that may be noise was left in, because it lies as a leak does.
    pub was_like_leak: bool,
}

/// What is done to the reference before it is used, by the frames of the part that is read.
#[derive(Clone, Default)]
struct Repairs {
    knocks: Vec<Range<usize>>,
    slips: Vec<Slip>,
}

pub struct Segment<'a> {
    recording: &'a dyn Recording,
    frames: Range<u64>,
    mains_hz: Option<f64>,
    expected: Alignment,
    guide: Option<ReferenceHum>,
    reference: Option<ReferenceSignal>,
    reference_scale: f32,
    /// The frame of the segment at which the part of the reference that is read starts.
    reference_start: i64,
    repairs: Repairs,
    /// The bursts that were left in the reference, and the sound of those that were cut out, if any.
    bursts: Vec<Range<usize>>,
    knocked: Vec<f32>,
}

impl<'a> Segment<'a> {
    /// Does the work on the reference. `expected` counts frames from the start of the segment.
    pub fn new(
        recording: &'a dyn Recording,
        frames: Range<u64>,
        mains_hz: Option<f64>,
        expected: Alignment,
    ) -> Result<Self> {
        Self::repaired(recording, frames, mains_hz, expected, Repairs::default())
    }

    fn with(&self, repairs: Repairs) -> Result<Self> {
        Self::repaired(self.recording, self.frames.clone(), self.mains_hz, self.expected, repairs)
    }

    fn repaired(
        recording: &'a dyn Recording,
        frames: Range<u64>,
        mains_hz: Option<f64>,
        expected: Alignment,
        repairs: Repairs,
    ) -> Result<Self> {
        let mut segment = Self {
            recording,
            frames: frames.clone(),
            mains_hz,
            expected,
            guide: None,
            reference: None,
            reference_scale: 1.0,
            reference_start: 0,
            repairs,
            bursts: Vec::new(),
            knocked: Vec::new(),
        };
        let (rate_hz, length) = (segment.rate_hz(), (frames.end - frames.start) as usize);
        let margin = ((FARTHEST_SECONDS + 1.0) * rate_hz) as i64;
        let place = |frame: u64, margin: i64| {
            (frame as i64 - expected.delay_frames as i64 + margin)
                .clamp(0, recording.reference_frames() as i64)
        };
        let first = place(frames.start, -margin);
        let mut samples = vec![0.0; (place(frames.end, margin) - first) as usize];
        if samples.len().min(length) < PathLayout::FEWEST_FRAMES {
            return Ok(segment);
        }
        recording.read_reference(0, first, &mut samples)?;
        segment.repair(&mut samples);
        let Some(scale) = normalise(&mut samples) else { return Ok(segment) };
        segment.knocked.iter_mut().for_each(|sample| *sample = (*sample * scale).clamp(-WILDEST, WILDEST));
        let start = first - frames.start as i64;
        let hum = HumFinder {
            rate_hz,
            mains_hz,
            guide: None,
            has_reference: false,
            may_modulate: false,
            may_jump: false,
        }
        .fit(&samples, &PieceBounds::whole(samples.len()), true);
        let steady = hum.model.is_some().then_some(hum.noise);
        segment.guide =
            hum.model.map(|phase| ReferenceHum { phase, offset: -start as f64 - expected.delay_frames });
        segment.reference = Some(ReferenceSignal::new(rate_hz, samples, steady, start, expected, length));
        (segment.reference_scale, segment.reference_start) = (scale, start);
        Ok(segment)
    }

    /// Splices the reference, cuts its knocks out and removes its offset.
    fn repair(&mut self, samples: &mut Vec<f32>) {
        slips::splice(samples, &self.repairs.slips);
        let Bursts { ruling, others } = Bursts::find(self.rate_hz(), samples);
        let knocks = [ruling, self.repairs.knocks.clone()].concat();
        self.bursts = others;
        let whole = if knocks.is_empty() { Vec::new() } else { samples.clone() };
        silence(samples, &knocks);
        self.knocked = difference(&whole, samples);
        let offset = offset(samples);
        // Digital silence, which a dropout leaves, has no offset.
        for sample in samples.iter_mut().chain(&mut self.knocked) {
            *sample -= if *sample == 0.0 { 0.0 } else { offset };
        }
    }

    fn rate_hz(&self) -> f64 {
        self.recording.format().rate_hz.into()
    }

    /// The noise in one primary.
    pub fn noise(&mut self, channel: usize) -> Result<(Vec<f32>, SegmentFindings)> {
        let mut primary = vec![0.0; (self.frames.end - self.frames.start) as usize];
        self.recording.read_primary(channel, self.frames.start as i64, &mut primary)?;
        let Some(scale) = normalise(&mut primary) else {
            return Ok((vec![0.0; primary.len()], SegmentFindings::default()));
        };
        let (mut noise, mut found) = self.best_hypothesis(&primary, scale)?.finish();
        let is_quieter = energy(&difference(&primary, &noise)) <= LOUDEST * energy(&primary);
        if !is_quieter {
            return Ok((
                vec![0.0; primary.len()],
                SegmentFindings { was_louder: true, ..SegmentFindings::default() },
            ));
        }
        noise.iter_mut().for_each(|sample| *sample = (*sample / scale).clamp(f32::MIN, f32::MAX));
        found.energy = energy(&noise);
        Ok((noise, found))
    }

    /// Fits a primary that was normalised by `scale`, and again for each kind of accident that the fit shows up.
    fn best_hypothesis<'p>(
        &mut self,
        primary: &'p [f32],
        scale: f32,
    ) -> Result<Hypothesis<'p, SegmentFindings>> {
        let (rate_hz, lulls) = (self.rate_hz(), Lulls::find(self.rate_hz(), primary));
        let fit = &mut |subject: Subject| self.separate(subject, scale);
        let muted = if lulls.are_sudden { Hypothesis::of_muted(rate_hz, primary, &lulls, fit) } else { None };
        let unmuted = muted.as_ref().map(Hypothesis::undone);
        let mut hypothesis =
            muted.unwrap_or_else(|| Hypothesis::new(rate_hz, primary, fit(Subject::whole(primary))));
        let has_leaked = self.reference.as_ref().is_some_and(ReferenceSignal::has_leaked);
        if has_leaked && hypothesis.fit.freedom == 0.0 {
            return Ok(hypothesis);
        }
        let mut mended: Option<Self> = None;
        // A voice in the reference would pass for both.
        for diagnose in [Self::slips, Self::knocks].into_iter().filter(|_| !has_leaked) {
            let Some(repairs) = diagnose(mended.as_ref().unwrap_or(self), primary, &hypothesis) else {
                continue;
            };
            let mut other = self.with(repairs)?;
            if hypothesis
                .consider(other.separate(Subject::whole(unmuted.as_deref().unwrap_or(primary)), scale))
            {
                mended = Some(other);
            }
        }
        if unmuted.is_none() {
            let segment = mended.as_mut().unwrap_or(self);
            hypothesis.undo_fader(&lulls, &mut |subject| segment.separate(subject, scale));
        }
        Ok(hypothesis)
    }

    /// Repairs for the jumps in a primary's delay.
    fn slips(&self, primary: &[f32], hypothesis: &Hypothesis<SegmentFindings>) -> Option<Repairs> {
        let model = hypothesis
            .fit
            .found
            .model
            .as_ref()
            .filter(|_| !hypothesis.fit.is_whole || hypothesis.is_shallow())?;
        let slips = self.reference.as_ref()?.slips(primary, model.alignment);
        (!slips.is_empty()).then(|| Repairs { slips, knocks: Vec::new() })
    }

    /// Repairs for the reference's bursts that are missing from a primary.
    fn knocks(&self, primary: &[f32], hypothesis: &Hypothesis<SegmentFindings>) -> Option<Repairs> {
        let fit = &hypothesis.fit;
        let mut knocks = Some(self.bursts.clone()).filter(|bursts| !bursts.is_empty())?;
        if let Some(model) = &fit.found.model {
            let (lag, hearing) =
                (model.path.strongest_lag(), knocks::hearing(self.rate_hz(), primary, &fit.noise));
            let arrival = |index: usize| {
                let frame = self.reference_start + index as i64;
                frame + (model.alignment.delay_at(frame as f64) + lag) as i64
            };
            let hearing = |burst: &Range<usize>| hearing(arrival(burst.start)..arrival(burst.end));
            knocks.iter().find(|burst| hearing(burst) == Hearing::Unheard)?;
            knocks.retain(|burst| hearing(burst) != Hearing::Heard);
        }
        Some(Repairs { knocks, ..self.repairs.clone() })
    }

    fn separate(&mut self, subject: Subject, scale: f32) -> NoiseFit<SegmentFindings> {
        let Subject { signal: primary, idle, is_steady } = subject;
        let (rate_hz, guide) = (self.rate_hz(), self.guide.as_ref());
        let finder = HumFinder {
            rate_hz,
            mains_hz: self.mains_hz,
            guide,
            has_reference: self.reference.is_some(),
            may_modulate: true,
            may_jump: true,
        };
        let options = PathOptions { unit: f64::from(self.reference_scale) / f64::from(scale), is_steady };
        let Separation { hum, broadband, .. } =
            Separation::of(primary, idle, finder, self.reference.as_mut(), options);
        // Hum that the path takes out is hum all the same.
        let mains = hum.longest().or(broadband.longest().and(guide).map(|guide| &guide.phase));
        let found = SegmentFindings {
            mains_hz: mains.map(|phase| phase.mean_frequency() * rate_hz),
            spared_hz: hum.spared_hz,
            model: broadband.longest().cloned(),
            tap_scale: self.reference_scale / scale,
            was_like_leak: broadband.longest().is_none()
                && self.reference.as_ref().is_some_and(ReferenceSignal::doubts_leak),
            ..SegmentFindings::default()
        };
        let (freedom, is_vouched) =
            (hum.freedom + broadband.freedom, guide.is_some() || found.model.is_some());
        let is_whole = hum.is_whole() && broadband.is_whole();
        let mut noise = broadband.noise;
        add_scaled(&mut noise, 1.0, &hum.noise);
        if let Some(model) = found.model.as_ref().filter(|_| !self.knocked.is_empty()) {
            let echo = model.predict(&self.knocked, self.reference_start, primary.len());
            let heard = knocks::heard_part(rate_hz, &difference(primary, &noise), &echo);
            add_scaled(&mut noise, 1.0, &heard);
        }
        NoiseFit { noise, freedom, is_vouched, is_whole, found }
    }
}

/// Scales a signal by a power of two so that its peak is near one, and returns that factor. `None` for silence.
fn normalise(samples: &mut [f32]) -> Option<f32> {
    let peak = Some(peak(samples)).filter(|peak| peak.is_normal())?;
    let scale = (-peak.log2().round().clamp(-126.0, 126.0)).exp2();
    // Anything so far below the peak would only slow the arithmetic down, as its powers are denormal.
    samples
        .iter_mut()
        .for_each(|sample| *sample = if sample.abs() > 1e-12 * peak { *sample * scale } else { 0.0 });
    Some(scale)
}

/// The mean of the samples that are not digital silence.
fn offset(samples: &[f32]) -> f32 {
    let sounding = samples.iter().filter(|&&sample| sample != 0.0).count().max(1);
    (mean(samples) * samples.len() as f64 / sounding as f64) as f32
}
