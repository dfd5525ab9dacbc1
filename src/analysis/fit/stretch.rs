//! One stretch of a recording, short enough to hold in memory: the hum first, then the path, then each again.

use std::ops::Range;

use super::{
    align::FARTHEST_SECONDS,
    broadband::{Model, Reference},
    hum::{Finder, Guide},
    path::Shape,
    pieces::Span,
    separate::Separation,
    spectra::{add_scaled, difference},
    warp::Alignment,
};
use crate::{
    analysis::Recording,
    dsp::level::{energy, mean, peak},
    error::Result,
};

/// A result with more than this times the primary's energy is thrown away. Chance alone can add a little.
const LOUDEST: f64 = 1.01;

/// What was found in one primary.
#[derive(Clone, Default)]
pub struct Found {
    pub mains_hz: Option<f64>,
    /// Its frames count from the start of the stretch.
    pub model: Option<Model>,
    /// Turns the model's taps into those between the signals as they were given.
    pub tap_scale: f32,
    /// The energy of the noise, by which stretches are compared.
    pub energy: f64,
    /// Whether what was found had to be thrown away.
    pub was_louder: bool,
}

pub struct Stretch<'a> {
    recording: &'a dyn Recording,
    frames: Range<u64>,
    mains_hz: Option<f64>,
    guide: Option<Guide>,
    reference: Option<Reference>,
    reference_scale: f32,
}

impl<'a> Stretch<'a> {
    /// Does the work on the reference. `expected` counts frames from the start of the stretch.
    pub fn new(
        recording: &'a dyn Recording,
        frames: Range<u64>,
        mains_hz: Option<f64>,
        expected: Alignment,
    ) -> Result<Self> {
        let mut stretch = Self {
            recording,
            frames: frames.clone(),
            mains_hz,
            guide: None,
            reference: None,
            reference_scale: 1.0,
        };
        let (rate_hz, length) = (stretch.rate_hz(), (frames.end - frames.start) as usize);
        let margin = ((FARTHEST_SECONDS + 1.0) * rate_hz) as i64;
        let place = |frame: u64, margin: i64| {
            (frame as i64 - expected.delay_frames as i64 + margin)
                .clamp(0, recording.reference_frames() as i64)
        };
        let first = place(frames.start, -margin);
        let mut samples = vec![0.0; (place(frames.end, margin) - first) as usize];
        if samples.len().min(length) < Shape::FEWEST_FRAMES {
            return Ok(stretch);
        }
        recording.read_reference(first, &mut samples)?;
        remove_offset(&mut samples);
        let Some(scale) = normalise(&mut samples) else { return Ok(stretch) };
        let start = first - frames.start as i64;
        let hum = Finder { rate_hz, mains_hz, guide: None, has_reference: false, may_sway: false }.fit(
            &samples,
            &Span::whole(samples.len()),
            true,
        );
        let humless = hum.model.is_some().then(|| difference(&samples, &hum.noise));
        stretch.guide = hum.model.map(|phase| Guide { phase, offset: -start as f64 - expected.delay_frames });
        stretch.reference = Some(Reference::new(rate_hz, samples, humless, start, expected, length));
        stretch.reference_scale = scale;
        Ok(stretch)
    }

    fn rate_hz(&self) -> f64 {
        self.recording.format().rate_hz.into()
    }

    /// The noise in one primary.
    pub fn noise(&mut self, channel: usize) -> Result<(Vec<f32>, Found)> {
        let mut primary = vec![0.0; (self.frames.end - self.frames.start) as usize];
        self.recording.read_primary(channel, self.frames.start as i64, &mut primary)?;
        let Some(scale) = normalise(&mut primary) else {
            return Ok((vec![0.0; primary.len()], Found::default()));
        };
        let (mut noise, mut found) = self.separate(&primary);
        // Where the primary is digitally silent, there is no noise to take out.
        let silences = primary.chunk_by(|a, b| (*a == 0.0) == (*b == 0.0));
        silences.fold(0, |start, run| {
            if run[0] == 0.0 && run.len() as f64 > (0.005 * self.rate_hz()).max(16.0) {
                noise[start..][..run.len()].fill(0.0);
            }
            start + run.len()
        });
        let is_quieter = energy(&difference(&primary, &noise)) <= LOUDEST * energy(&primary);
        if !is_quieter {
            return Ok((vec![0.0; primary.len()], Found { was_louder: true, ..Found::default() }));
        }
        noise.iter_mut().for_each(|sample| *sample = (*sample / scale).clamp(f32::MIN, f32::MAX));
        found.tap_scale /= scale;
        found.energy = energy(&noise);
        Ok((noise, found))
    }

    fn separate(&mut self, primary: &[f32]) -> (Vec<f32>, Found) {
        let (rate_hz, guide) = (self.rate_hz(), self.guide.as_ref());
        let finder = Finder {
            rate_hz,
            mains_hz: self.mains_hz,
            guide,
            has_reference: self.reference.is_some(),
            may_sway: true,
        };
        let Separation { hum, broadband, .. } = Separation::of(primary, finder, self.reference.as_mut());
        // Hum that the path takes out is hum all the same.
        let mains = hum.chief().or(broadband.chief().and(guide).map(|guide| &guide.phase));
        let found = Found {
            mains_hz: mains.map(|phase| phase.mean_frequency() * rate_hz),
            model: broadband.chief().cloned(),
            tap_scale: self.reference_scale,
            ..Found::default()
        };
        let mut noise = broadband.noise;
        add_scaled(&mut noise, 1.0, &hum.noise);
        (noise, found)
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

/// Subtracts the mean, except from digital silence, which a dropout leaves with no offset.
fn remove_offset(samples: &mut [f32]) {
    let sounding = samples.iter().filter(|&&sample| sample != 0.0).count().max(1);
    let mean = (mean(samples) * samples.len() as f64 / sounding as f64) as f32;
    samples.iter_mut().for_each(|sample| *sample -= if *sample == 0.0 { 0.0 } else { mean });
}
