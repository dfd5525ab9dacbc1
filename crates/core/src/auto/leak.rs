//! Tells when a reference hears little but the wanted signal, as it does while the machine is off.
//!
//! Noise reaches the reference first, and is strong there. A leak comes later and weaker than in the primary,
//! and rises and falls as a voice does, which a machine on an input of low gain does not. The start of the stream
//! counts as a rise, since the first word cannot yet be told from a machine. Music need not rise and fall, so
//! after every change of level the primary is also watched for as long as it holds nothing else: see `SingleTalk`.

use unhum_dsp::{gcc_phat::GccPhat, level::energy};

use super::single_talk::{Energies, Finding, SingleTalk};
use crate::path::{hops, memory, pace};

/// A reference under this share of the primary's power is weak.
const WEAK: f64 = 0.15;
/// It fluctuates if its power has lately spanned this ratio.
const FLUCTUATION: f64 = 10.0;
/// That span closes from each end with this time constant, and counts as no more than the widest.
const SPAN_CLOSING: f64 = 1.0 + pace(0.42) as f64;
const WIDEST_SPAN: f64 = 30.0;
/// A sign of a leak lasts this long. Longer bridges held notes; shorter lets go of a mistake sooner.
const LASTING: u32 = hops(1.05);
/// A reference this many times louder than the leak ever was hears something else.
const OUTGROWN: f64 = 10.0;
/// A reference that has missed a sound of the primary by this much more than the present one does not leak it.
/// A room colours a leak by far less.
const DEAFER: f64 = 100.0;
/// That finding fades, as a microphone may be moved.
const DEAFNESS_MEMORY: f64 = memory(21.0) as f64;
const CORRELATION_MEMORY: f32 = memory(0.105);
/// The height of a correlation that chance does not reach.
const CLEAR_PEAK: f32 = 6.5;

#[derive(Clone, Copy, Default)]
struct LeakSigns {
    /// The reference's energy in a frame, lately.
    least: f64,
    most: f64,
    /// The most while it was suspect.
    loudest: f64,
    suspect_hops: u32,
    comes_later: bool,
    /// The hops for which it still counts as fluctuating, and for which the two are still compared.
    restless_hops: u32,
    watch_hops: u32,
    /// Its energy when they last were.
    cleared: f64,
    single_talk: Finding,
    /// The primary's energy over the reference's in the last hops, and the most that has lasted through them lately.
    ratios: [f64; 4],
    deafness: f64,
}

pub struct LeakDetector {
    correlation: GccPhat,
    single_talk: SingleTalk,
    signs: LeakSigns,
}

impl LeakDetector {
    pub fn new(frame: usize) -> Self {
        let correlation = GccPhat::new(frame, CORRELATION_MEMORY);
        Self {
            single_talk: SingleTalk::new(correlation.spectra()[0].len()),
            correlation,
            signs: LeakSigns::default(),
        }
    }

    /// Takes a frame of each once a hop, all ending at the same moment. `humless` is the reference less its hum, and
    /// `hum` is what is predicted as the primary's.
    pub fn hear(
        &mut self,
        primary: &[f32],
        [reference, humless]: [&[f32]; 2],
        hum: &[f32],
        in_accident: bool,
    ) {
        let (signs, heard) = (&mut self.signs, energy(humless));
        signs.least = (signs.least * SPAN_CLOSING).max(heard / WIDEST_SPAN).min(heard);
        // The quiet after a knock is no pause in a voice.
        let earlier = if in_accident { 0.0 } else { signs.most / SPAN_CLOSING };
        signs.most = earlier.min(heard * WIDEST_SPAN).max(heard);
        let fluctuates = signs.most > FLUCTUATION * signs.least;
        let has_strayed = heard > FLUCTUATION * signs.cleared || signs.cleared > FLUCTUATION * heard;
        let lasting = |hops: u32, is_renewed| if is_renewed { LASTING } else { hops.saturating_sub(1) };
        signs.restless_hops = lasting(signs.restless_hops, fluctuates);
        let [own, other] = [primary, reference].map(energy);
        signs.ratios.rotate_right(1);
        signs.ratios[0] = if other > 0.0 { own / other } else { 0.0 };
        // At its onset, a sound has yet to reach the reference.
        signs.deafness =
            signs.ratios.into_iter().fold(f64::MAX, f64::min).max(DEAFNESS_MEMORY * signs.deafness);
        if signs.watch_hops == 0 {
            if !fluctuates && !has_strayed {
                return;
            }
            self.correlation.reset();
            self.single_talk.reset();
        }
        signs.watch_hops =
            lasting(signs.watch_hops, fluctuates || has_strayed || signs.single_talk != Finding::Nothing);
        signs.cleared = heard;
        let energies = Energies { primary: own, reference: other, hum: energy(hum) };
        let is_sign = fluctuates && heard < WEAK * energies.primary;
        if is_sign {
            (signs.suspect_hops, signs.loudest) = (LASTING, signs.loudest.max(heard));
        } else if signs.suspect_hops <= 1 || heard > OUTGROWN * signs.loudest {
            (signs.suspect_hops, signs.loudest, signs.comes_later) = Default::default();
        } else {
            signs.suspect_hops -= 1;
        }
        let peak = Some(self.correlation.hear([primary, reference])).filter(|peak| peak.height > CLEAR_PEAK);
        if let Some(peak) = peak {
            signs.comes_later = peak.lag <= 0 && (signs.comes_later || (is_sign && !in_accident));
        }
        self.single_talk.hear(self.correlation.spectra(), energies, peak);
        signs.single_talk = if signs.watch_hops > 0 {
            self.single_talk.finding(signs.restless_hops > 0, WEAK.min(DEAFER / signs.deafness))
        } else {
            Finding::Nothing
        };
    }

    /// Whether whatever the reference hears late is likely the wanted signal.
    pub fn is_suspected(&self) -> bool {
        self.signs.suspect_hops > 0 || self.signs.single_talk != Finding::Nothing
    }

    /// Whether the wanted signal is all that a path filter could find to cancel.
    pub fn is_found(&self) -> bool {
        self.signs.comes_later
    }

    /// Whether it may be. A machine looks the same until the first word, so the filter goes on learning.
    pub fn forbids_subtracting(&self) -> bool {
        self.is_found() || self.signs.single_talk != Finding::Nothing
    }

    /// Whether what is predicted as hum is a note of the wanted signal, which the reference only seems to vouch for.
    pub fn holds_hum(&self) -> bool {
        self.signs.single_talk == Finding::LeakWithHum
    }

    pub fn reset(&mut self) {
        self.signs = LeakSigns::default();
    }
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, scaled};

    use super::*;

    #[test]
    fn a_leak_is_late_and_weak_and_fluctuates() {
        let take = Take::new(1, 16_000, 4.0);
        let is_found = |primary: &[f32], late: i64, gain: f32| {
            let (reference, mut leak) = (scaled(&delayed(primary, late), gain), LeakDetector::new(1536));
            primary.windows(1536).zip(reference.windows(1536)).step_by(384).enumerate().any(
                |(hop, (primary, reference))| {
                    leak.hear(primary, [reference; 2], &[], false);
                    hop > 80 && leak.is_found()
                },
            )
        };
        assert!(is_found(&take.voice(), 20, 0.1));
        assert!(!is_found(&take.voice(), -20, 0.1), "a loudspeaker's feed at low gain");
        assert!(!is_found(&take.voice(), 20, 1.0), "a late microphone beside a loudspeaker");
        assert!(!is_found(&take.fan(), 20, 0.1), "a late microphone at low gain beside a fan");
    }
}
