//! Which faults a run shows.

use unhum_dsp::{bands::Frame, level::decibels};

use super::{Monitor, Timeline, WatchedPrimary, verdict, verdict::WiringSigns};
use crate::{
    Fault, Input,
    diagnosis::{coherence::Relation, depth::Depth},
};

/// The wiring is not judged on fewer frames, in which the wanted signal might not pause.
pub(super) const JUDGED_FRAMES: usize = 36;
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
            .and_then(|step| verdict::step_too_large(depth, step, self.meter.share_of_bound()?));
        let count = self.channels.len();
        let primaries = self
            .channels
            .iter()
            .enumerate()
            .map(|(index, channel)| (Input::Primary { index, count }, &channel.primary));
        let inputs = primaries
            .chain(self.references.iter().enumerate().map(|(index, heard)| (self.named(index), heard)));
        let clipping =
            inputs.filter_map(|(input, heard)| Some(Fault::Clipping { input, tops: heard.clipping.tops()? }));
        self.wiring_faults(depth).into_iter().chain(step).chain(clipping).collect()
    }

    /// Whether the run has shown a fault to be false, be it the canceller's or an earlier one of these.
    pub fn disproves(&self, fault: Fault, timeline: &Timeline) -> bool {
        let judged = |reference: Input| self.judged(reference.index());
        match fault {
            // The voice reaches the reference late too, and may be all that it hears once a machine stops.
            Fault::ReferenceLate { reference, .. } => {
                self.has_proved(timeline.total()) || judged(reference).any(|signs| signs.echo > 0)
            }
            // Until the primary's talker has spoken, an interview looks like a swapped pair.
            Fault::Swapped { reference } => judged(reference).any(|signs| signs.is_voiced()),
            Fault::ReferenceLeak { reference } => judged(reference).any(|signs| signs.leaks_only_in_quiet()),
            Fault::UnrelatedReferences { count } => {
                (0..count).flat_map(|index| self.judged(index)).any(|signs| signs.related > 0)
            }
            _ => false,
        }
    }

    fn has_proved(&self, depth: Depth) -> bool {
        let removed_db = decibels(depth.background / (depth.background_left + depth.damage));
        removed_db > PROOF_OF_RELATION_DB && self.findings.mains_hz.is_none()
    }

    fn named(&self, index: usize) -> Input {
        Input::Reference { index, count: self.references.len() }
    }

    /// The signs against one reference of each channel that has any.
    fn judged(&self, reference: usize) -> impl Iterator<Item = WiringSigns> {
        let signs = self.channels.iter().map(move |channel| {
            let mut signs = channel.past_signs[reference];
            signs += self.signs(channel, reference, self.kept());
            signs
        });
        signs.filter(|signs| signs.frames > 0)
    }

    /// Whether a reference has been heard for long enough, and shares nothing with any primary.
    pub(super) fn is_unrelated(&self, reference: usize) -> bool {
        let judged: Vec<_> = self.judged(reference).collect();
        !judged.is_empty() && judged.iter().all(is_unrelated)
    }

    /// One fault can look like another, so only the likeliest is named for each reference.
    fn wiring_faults(&self, depth: Depth) -> Vec<Fault> {
        let count = self.references.len();
        let mut heard: Vec<(usize, Vec<WiringSigns>)> =
            (0..count).map(|index| (index, self.judged(index).collect())).collect();
        heard.retain(|(_, judged)| !judged.is_empty());
        let all = || heard.iter().flat_map(|(_, judged)| judged);
        if !heard.is_empty() && !self.has_proved(depth) && all().all(is_unrelated) {
            return vec![Fault::UnrelatedReferences { count }];
        }
        // Beside one that hears the noise, a reference that shares nothing with the primary does no harm.
        if all().any(|signs| signs.related > 0) {
            heard.retain(|(_, judged)| judged.iter().any(|signs| signs.related > 0));
        }
        heard.iter().filter_map(|(index, judged)| self.wiring_fault(*index, judged, depth)).collect()
    }

    fn wiring_fault(&self, index: usize, judged: &[WiringSigns], depth: Depth) -> Option<Fault> {
        let reference = self.named(index);
        if judged.iter().all(WiringSigns::is_swapped) {
            Some(Fault::Swapped { reference })
        } else if judged.iter().any(WiringSigns::leaks) {
            Some(Fault::ReferenceLeak { reference })
        } else if self.is_lms() && depth.subtracted - depth.damage < IDLE_SHARE * depth.background {
            let reach = self.settings.taps_at(self.format.rate_hz) as f64 / f64::from(self.format.rate_hz);
            self.lag_seconds(&self.channels[0], index)
                .filter(|lag| !(0.0..reach).contains(lag))
                .filter(|&lag| lag >= 0.0 || judged[0].echo == 0)
                .map(|lag| Fault::OutOfReach { reference, delay_ms: 1e3 * lag })
        } else {
            None
        }
    }

    /// What the oldest `count` frames show of the wiring.
    pub(super) fn signs(&self, channel: &WatchedPrimary, reference: usize, count: usize) -> WiringSigns {
        let [primary, source] =
            [&channel.primary, &self.references[reference]].map(|input| &input.frames[..count]);
        let sounds = |frames: &[Frame]| frames.iter().filter(|frame| frame.power() > 0.0).count();
        if sounds(primary).min(sounds(source)) < JUDGED_FRAMES {
            return WiringSigns::default();
        }
        let relation = Relation::measure(primary, source, self.analyser.size(), self.moved_frames[reference]);
        let mut signs = WiringSigns::new(relation, count);
        if signs.related + channel.past_signs[reference].related == 0
            && self.lag_seconds(channel, reference).is_some()
        {
            signs.related = count;
        }
        signs
    }

    fn lag_seconds(&self, channel: &WatchedPrimary, reference: usize) -> Option<f64> {
        channel.primary.low_band.lag_behind(&self.references[reference].low_band)
    }
}

fn is_unrelated(signs: &WiringSigns) -> bool {
    signs.related == 0 && signs.frames >= UNRELATED_FRAMES
}
