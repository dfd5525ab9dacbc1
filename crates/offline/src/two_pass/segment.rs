//! One segment of a recording, short enough to hold in memory: a fit of each primary, and one more for each accident.

use std::{collections::BTreeMap, ops::Range};

use unhum_core::Result;
use unhum_dsp::level::energy;

use super::{
    accidents::{
        hypothesis::{Hypothesis, NoiseFit, Subject},
        knocks,
        knocks::Hearing,
        mutes::Lulls,
    },
    broadband::{Branch, PathFitter, PathOptions},
    hum::HumFinder,
    levels::normalise,
    reference::{ReferenceAudio, ReferenceSignal, Repairs},
    separate::Separation,
    spectra::{add_scaled, difference},
    warp::Alignment,
};
use crate::Recording;

/// A result with more than this times the primary's energy is thrown away. Chance alone can add a little.
const LOUDEST: f64 = 1.01;

/// What was found in one primary.
#[derive(Clone, Default)]
pub struct SegmentFindings {
    pub mains_hz: Option<f64>,
    pub spared_hz: Option<f64>,
    /// The path from each reference that has one. Its frames count from the start of the segment.
    pub branches: BTreeMap<usize, Branch>,
    /// The mean square of what each reference in use took out, by its path or as the guide to the hum.
    pub powers: BTreeMap<usize, f64>,
    /// Whether what was found had to be thrown away.
    pub was_louder: bool,
    /// Whether a sound that may be noise was left in, because it lies as a leak does.
    pub was_like_leak: bool,
}

#[derive(Clone)]
pub struct Segment<'a> {
    recording: &'a dyn Recording,
    frames: Range<u64>,
    mains_hz: Option<f64>,
    /// Has the references that sound, but for the copies.
    paths: PathFitter,
    /// Each reference that is a copy, and the earlier one that it copies.
    pub copies: Vec<(usize, usize)>,
}

impl<'a> Segment<'a> {
    /// Does the work on the references. Each is `expected` at an alignment that counts from the start of the segment.
    pub fn new(
        recording: &'a dyn Recording,
        frames: Range<u64>,
        mains_hz: Option<f64>,
        expected: &[Alignment],
    ) -> Result<Self> {
        let paths = PathFitter::new(recording.format().rate_hz.into());
        let mut segment = Self { recording, frames, mains_hz, paths, copies: Vec::new() };
        for (reference, &expected) in expected.iter().enumerate() {
            segment.read_reference(reference, expected, Repairs::default())?;
        }
        Ok(segment)
    }

    fn read_reference(&mut self, reference: usize, expected: Alignment, repairs: Repairs) -> Result<()> {
        self.paths.remove(reference);
        let Some(audio) = ReferenceAudio::read(self.recording, reference, &self.frames, expected, repairs)?
        else {
            return Ok(());
        };
        let original =
            self.paths.signals().find(|(_, other)| audio.is_copy_of(&other.audio)).map(|(other, _)| other);
        match original {
            Some(original) => self.copies.push((reference, original)),
            None => self
                .paths
                .insert(reference, ReferenceSignal::new(self.rate_hz(), self.mains_hz, audio, self.length())),
        }
        Ok(())
    }

    fn rate_hz(&self) -> f64 {
        self.recording.format().rate_hz.into()
    }

    fn length(&self) -> usize {
        (self.frames.end - self.frames.start) as usize
    }

    /// The noise in one primary.
    pub fn noise(&mut self, channel: usize) -> Result<(Vec<f32>, SegmentFindings)> {
        let mut primary = vec![0.0; self.length()];
        self.recording.read_primary(channel, self.frames.start as i64, &mut primary)?;
        let Some(scale) = normalise(&mut primary) else {
            return Ok((vec![0.0; primary.len()], SegmentFindings::default()));
        };
        let (mut noise, found) = self.best_hypothesis(&primary, scale)?.finish();
        let is_quieter = energy(&difference(&primary, &noise)) <= LOUDEST * energy(&primary);
        if !is_quieter {
            return Ok((
                vec![0.0; primary.len()],
                SegmentFindings { was_louder: true, ..SegmentFindings::default() },
            ));
        }
        noise.iter_mut().for_each(|sample| *sample = (*sample / scale).clamp(f32::MIN, f32::MAX));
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
        let mut best =
            muted.unwrap_or_else(|| Hypothesis::new(rate_hz, primary, fit(Subject::whole(primary))));
        let leaking: Vec<usize> = self.paths.leaks().map(|(reference, _)| reference).collect();
        if !leaking.is_empty() && best.fit.freedom == 0.0 && self.paths.signals().count() == leaking.len() {
            return Ok(best);
        }
        let mut mended: Option<Self> = None;
        for diagnose in [Self::slips, Self::knocks] {
            let (known, mut other) = (mended.as_ref().unwrap_or(self), None);
            // A voice in the reference would pass for both.
            for (reference, signal) in
                known.paths.signals().filter(|(reference, _)| !leaking.contains(reference))
            {
                if let Some(repairs) = diagnose(known, reference, primary, &best) {
                    let other = other.get_or_insert_with(|| known.clone());
                    other.read_reference(reference, signal.audio.expected, repairs)?;
                }
            }
            let subject = Subject::whole(unmuted.as_deref().unwrap_or(primary));
            if other.as_mut().is_some_and(|other| best.consider(other.separate(subject, scale))) {
                mended = other;
            }
        }
        if unmuted.is_none() {
            let segment = mended.as_mut().unwrap_or(self);
            best.undo_fader(&lulls, &mut |subject| segment.separate(subject, scale));
        }
        Ok(best)
    }

    /// Repairs for the jumps in the delay from a reference to a primary.
    fn slips(
        &self,
        reference: usize,
        primary: &[f32],
        best: &Hypothesis<SegmentFindings>,
    ) -> Option<Repairs> {
        let branch =
            best.fit.found.branches.get(&reference).filter(|_| !best.fit.is_whole || best.is_shallow())?;
        let slips = self.paths.signal(reference).slips(self.rate_hz(), primary, branch.alignment);
        // Between two speakers, the delay goes back and forth as they take turns.
        let alternates = slips.windows(2).any(|pair| pair[0].frames.signum() != pair[1].frames.signum());
        let is_turn_taking = alternates && self.paths.hears_wanted(reference);
        (!slips.is_empty() && !is_turn_taking).then(|| Repairs { slips, knocks: Vec::new() })
    }

    /// Repairs for the bursts of a reference that are missing from a primary.
    fn knocks(
        &self,
        reference: usize,
        primary: &[f32],
        best: &Hypothesis<SegmentFindings>,
    ) -> Option<Repairs> {
        let (audio, branches) = (&self.paths.signal(reference).audio, &best.fit.found.branches);
        let mut knocks = Some(audio.bursts.clone()).filter(|bursts| !bursts.is_empty())?;
        if let Some(branch) = branches.get(&reference) {
            let (lag, hearing) =
                (branch.path.strongest_lag(), knocks::hearing(self.rate_hz(), primary, &best.fit.noise));
            let arrival = |index: usize| {
                let frame = audio.start + index as i64;
                frame + (branch.alignment.delay_at(frame as f64) + lag) as i64
            };
            let hearing = |burst: &Range<usize>| hearing(arrival(burst.start)..arrival(burst.end));
            knocks.iter().find(|burst| hearing(burst) == Hearing::Unheard)?;
            knocks.retain(|burst| hearing(burst) != Hearing::Heard);
        } else if !branches.is_empty() && !self.paths.is_located(reference) {
            // The delay search does not mind knocks, so they are not what makes this one useless.
            return None;
        }
        Some(Repairs { knocks, ..audio.repairs.clone() })
    }

    fn separate(&mut self, subject: Subject, scale: f32) -> NoiseFit<SegmentFindings> {
        let (Subject { signal: primary, idle, is_steady }, rate_hz) = (subject, self.rate_hz());
        let finder = HumFinder {
            rate_hz,
            mains_hz: self.mains_hz,
            guide: None,
            has_reference: self.paths.signals().next().is_some(),
            may_modulate: !is_steady,
            may_jump: !is_steady,
        };
        let guides =
            self.paths.signals().filter_map(|(reference, signal)| Some((reference, signal.guide.as_ref()?)));
        let guide =
            finder.best_guide(primary, guides.collect()).map(|(reference, guide)| (reference, guide.clone()));
        let finder = HumFinder { guide: guide.as_ref().map(|(_, guide)| guide), ..finder };
        let options = PathOptions { primary_scale: scale.into(), is_steady };
        let Separation { hum, broadband, .. } =
            Separation::of(primary, idle, finder, &mut self.paths, options);

        let mut found = SegmentFindings { spared_hz: hum.spared_hz, ..SegmentFindings::default() };
        let mut credit = |reference: usize, energy: f64| {
            *found.powers.entry(reference).or_default() +=
                energy / primary.len() as f64 / f64::from(scale).powi(2);
        };
        let mut pieces: Vec<_> = broadband.models.iter().collect();
        pieces.sort_by_key(|(frames, _)| frames.len());
        for (frames, model) in pieces {
            for branch in &model.branches {
                credit(branch.reference, branch.power * frames.len() as f64);
                found.branches.insert(branch.reference, branch.clone());
            }
        }
        if let Some((reference, _)) =
            guide.as_ref().filter(|_| hum.longest().is_some_and(|phase| phase.is_guided))
        {
            credit(*reference, energy(&hum.noise));
        }
        // Hum that a path takes out is hum all the same.
        let carried =
            found.branches.keys().find_map(|&reference| self.paths.signal(reference).guide.as_ref());
        let mains = hum.longest().or(carried.map(|guide| &guide.phase));
        found.mains_hz = mains.map(|phase| phase.mean_frequency() * rate_hz);
        found.was_like_leak =
            found.branches.is_empty() && self.paths.leaks().any(|(_, leak)| leak.is_doubtful);

        let (freedom, is_whole) = (hum.freedom + broadband.freedom, hum.is_whole() && broadband.is_whole());
        let mut noise = broadband.noise;
        add_scaled(&mut noise, 1.0, &hum.noise);
        for branch in found.branches.values() {
            let audio = &self.paths.signal(branch.reference).audio;
            if !audio.knocked.is_empty() {
                let echo = branch.predict(&audio.knocked, audio.start, primary.len());
                let heard = knocks::heard_part(rate_hz, &difference(primary, &noise), &echo);
                add_scaled(&mut noise, 1.0, &heard);
            }
        }
        NoiseFit {
            noise,
            freedom,
            is_vouched: guide.is_some() || !found.branches.is_empty(),
            is_whole,
            found,
        }
    }
}
