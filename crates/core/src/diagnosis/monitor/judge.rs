//! Which faults a run shows.

use unhum_dsp::{bands::Frame, level::decibels};

use super::{Channel, Monitor, Timeline, verdict, verdict::Signs};
use crate::{
    Fault, Input,
    diagnosis::{coherence::Relation, depth::Depth},
};

/// The wiring is not judged on fewer frames, in which the wanted signal might not pause.
const JUDGED_FRAMES: usize = 36;
/// A reference is called unrelated only after this many, by when one that is a second early has shown.
const UNRELATED_FRAMES: usize = 56;
/// A canceller that removes this much, hum aside, has shown that its reference is related.
const PROOF_OF_RELATION_DB: f64 = 3.0;
/// A filter that subtracts less than this share of the noise may be unable to reach it.
const IDLE_SHARE: f64 = 0.15;

impl Monitor {
    /// All that seems wrong with the run so far. This takes a few milliseconds.
    pub fn faults(&self) -> Vec<Fault> {
        self.faults_given(&self.timeline())
    }

    /// The same, for one who has the timeline already.
    pub fn faults_given(&self, timeline: &Timeline) -> Vec<Fault> {
        let depth = timeline.total();
        let step = self
            .fixed_step()
            .and_then(|step| verdict::step_too_large(depth, step, self.gauge.share_of_bound()?));
        let count = self.channels.len();
        let primaries = self
            .channels
            .iter()
            .enumerate()
            .map(|(index, channel)| (Input::Primary { index, count }, &channel.primary));
        let inputs = primaries.chain([(Input::Reference { index: 0, count: 1 }, &self.reference)]);
        let clipping =
            inputs.filter_map(|(input, heard)| Some(Fault::Clipping { input, tops: heard.clipping.tops()? }));
        self.wiring_fault(depth).into_iter().chain(step).chain(clipping).collect()
    }

    /// Whether the run has shown a fault to be false, be it the canceller's or an earlier one of these.
    pub fn disproves(&self, fault: Fault, timeline: &Timeline) -> bool {
        match fault {
            // The voice reaches the reference late too, and may be all that it hears once a machine stops.
            Fault::ReferenceLate { .. } => {
                self.has_proved(timeline.total()) || self.judged().any(|signs| signs.echo > 0)
            }
            // Until the primary's talker has spoken, an interview looks like a swapped pair.
            Fault::Swapped => self.judged().any(|signs| signs.is_voiced()),
            Fault::ReferenceLeak => self.judged().any(|signs| signs.leaks_only_in_quiet()),
            Fault::UnrelatedReference => self.judged().any(|signs| signs.related > 0),
            _ => false,
        }
    }

    fn has_proved(&self, depth: Depth) -> bool {
        let removed_db = decibels(depth.background / (depth.background_left + depth.damage));
        removed_db > PROOF_OF_RELATION_DB && self.findings.mains_hz.is_none()
    }

    /// The signs of each channel that has any.
    fn judged(&self) -> impl Iterator<Item = Signs> {
        let signs = self.channels.iter().map(|channel| {
            let mut signs = channel.past_signs;
            signs += self.signs(channel, self.kept());
            signs
        });
        signs.filter(|signs| signs.frames > 0)
    }

    /// One fault can look like another, so only the likeliest is named.
    fn wiring_fault(&self, depth: Depth) -> Option<Fault> {
        let (judged, proven) = (self.judged().collect::<Vec<_>>(), self.has_proved(depth));
        if judged.is_empty() {
            None
        } else if !proven && judged.iter().all(|signs| signs.related == 0 && signs.frames >= UNRELATED_FRAMES)
        {
            Some(Fault::UnrelatedReference)
        } else if judged.iter().all(Signs::is_swapped) {
            Some(Fault::Swapped)
        } else if judged.iter().any(Signs::leaks) {
            Some(Fault::ReferenceLeak)
        } else if self.is_lms() && depth.subtracted - depth.damage < IDLE_SHARE * depth.background {
            let reach = self.settings.taps_at(self.format.rate_hz) as f64 / f64::from(self.format.rate_hz);
            self.lag_seconds(&self.channels[0])
                .filter(|lag| !(0.0..reach).contains(lag))
                .filter(|&lag| lag >= 0.0 || judged[0].echo == 0)
                .map(|lag| Fault::OutOfReach { delay_ms: 1e3 * lag })
        } else {
            None
        }
    }

    /// What the oldest `count` frames show of the wiring.
    pub(super) fn signs(&self, channel: &Channel, count: usize) -> Signs {
        let sounds = |frames: &[Frame]| frames.iter().take(count).filter(|frame| frame.power() > 0.0).count();
        if sounds(&channel.primary.frames).min(sounds(&self.reference.frames)) < JUDGED_FRAMES {
            return Signs::default();
        }
        let (primary, reference) = (&channel.primary.frames[..count], &self.reference.frames[..count]);
        let mut signs = Signs::new(Relation::measure(primary, reference, self.analyser.size()), count);
        if signs.related + channel.past_signs.related == 0 && self.lag_seconds(channel).is_some() {
            signs.related = count;
        }
        signs
    }

    fn lag_seconds(&self, channel: &Channel) -> Option<f64> {
        channel.primary.low_band.lag_behind(&self.reference.low_band)
    }
}
