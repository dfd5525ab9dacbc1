//! How a primary and its reference relate: whether they share a noise, and which of them holds the voice.
//!
//! Noise is taken to be what lasts, and the voice to be what comes in bursts above it. Only phases and
//! ratios are compared, so neither channel's level matters.

mod band;
mod leak;
mod phases;

use unhum_dsp::{
    bands::{Frame, quantile, widening_bands},
    correlation::phase_difference,
    fft::Complex32,
};

use self::{
    band::{BURST_RISE, BandHistory, FAINTEST_SHARE, QUIET_RISE},
    leak::VoiceLeak,
    phases::{Agreement, Phases},
};

/// A burst belongs to one channel if it rises this many times higher there than in the other.
const OWN_BURST_RATIO: f32 = 4.0;
/// Between unrelated signals, one bin's phases agree this much better than chance once in ten million.
const SHARED_TONE_AGREEMENT: f32 = 16.0;
/// A held note that happens to match a hum does not last long enough to reach this coherence.
const SHARED_TONE_COHERENCE: f32 = 0.25;
/// A voice that only one channel hears keeps the coherence of its bursts below this.
const NOISE_COHERENCE: f32 = 0.35;
/// Bursts of noise keep more than this share of the lulls' coherence.
const FOREIGN_SHARE: f32 = 0.7;

/// A reference with less than this share of the primary's power may be hearing only its echo.
const ECHO_SHARE: f32 = 0.1;
/// A voice bursts in at least this share of the cells, even over noise as loud as itself.
pub const VOICE_SHARE: f32 = 0.012;
/// And it bursts anew in at least this share.
pub const VOICE_ONSETS: f32 = 0.003;

/// What a run of frames shows. Shares are of its cells, a cell being one band in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Relation {
    /// The phases of the two channels agree beyond chance.
    pub related: bool,
    /// The share of the primary's power that a fixed filter of the reference explains.
    pub explained: f32,
    /// The shares in which the primary, and the reference, burst anew after a lull.
    pub onsets: f32,
    pub reference_onsets: f32,
    /// The share in which the primary bursts.
    pub bursts: f32,
    /// The share in which only the primary bursts.
    pub primary_bursts: f32,
    /// The share in which only the reference bursts.
    pub reference_bursts: f32,
    /// The reference's bursts are the noise itself, as they agree with the primary no worse than its lulls do.
    pub noise_bursts: bool,
    /// The primary's bursts are, as they agree with the reference better than anything else does.
    pub noise_bursts_in_primary: bool,
    /// The reference's bursts are foreign to the primary, as they agree with it worse than its lulls do.
    pub foreign_bursts: bool,
    /// The reference comes and goes like a voice, and is often faint while the primary is loud.
    pub faint_echo: bool,
    /// How well the reference follows the primary's wanted signal, from 0 to 1. Zero if chance could explain it.
    pub leak: f32,
}

impl Relation {
    /// The runs are equally long and not empty. `size` is the length of their frames in samples, and the
    /// reference has been delayed by `moved_frames` since it was recorded.
    pub fn measure(primary: &[Frame], reference: &[Frame], size: usize, moved_frames: i64) -> Self {
        let bins = primary[0].bins.len();
        let mut relation = Self::default();
        let mut leak = VoiceLeak::new(size, primary.len());
        let [mut all, mut steady, mut lulls, mut bursts, mut own_bursts] =
            [(); 5].map(|()| Agreement::default());
        let bands = widening_bands(bins, 8, 1.3);
        let cell = 1.0 / (bands.len() * primary.len()) as f32;
        let faintest = [primary, reference].map(|frames| {
            (FAINTEST_SHARE * quantile(frames.iter().map(Frame::power), 0.9)).max(f32::MIN_POSITIVE)
        });
        for band in bands {
            let (heard, source) = (
                BandHistory::new(primary, &band, faintest[0]),
                BandHistory::new(reference, &band, faintest[1]),
            );
            relation.onsets += cell * heard.onsets();
            relation.reference_onsets += cell * source.onsets();
            let [mut whole, mut lull, mut burst, mut own_burst] = [(); 4].map(|()| Phases::new(band.len()));
            let mut phases = vec![Complex32::ZERO; band.len()];
            for frame in 0..primary.len() {
                for ((phase, heard), source) in
                    phases.iter_mut().zip(heard.rows[frame]).zip(source.rows[frame])
                {
                    *phase = phase_difference(*heard, *source);
                }
                whole.add(&phases);
                let (rise, source_rise) = (heard.rises[frame], source.rises[frame]);
                if rise > BURST_RISE {
                    relation.bursts += cell;
                    if rise > OWN_BURST_RATIO * source_rise {
                        relation.primary_bursts += cell;
                        own_burst.add(&phases);
                    }
                }
                if source_rise > BURST_RISE && source_rise > OWN_BURST_RATIO * rise {
                    relation.reference_bursts += cell;
                    burst.add(&phases);
                } else if source_rise < QUIET_RISE {
                    lull.add(&phases);
                }
            }
            let shared_tone = whole.count * SHARED_TONE_AGREEMENT.max(SHARED_TONE_COHERENCE * whole.count);
            relation.related |= whole.sums.iter().any(|sum| sum.norm_sqr() > shared_tone);
            all.add(&whole);
            steady.add(&lull);
            own_bursts.add(&own_burst);
            if burst.count > 1.0 {
                lulls.add(&lull);
                bursts.add(&burst);
            }
            leak.add(&heard, &source, band);
        }
        relation.related |= all.is_significant();
        relation.noise_bursts = bursts.agrees_better_than(&lulls)
            || bursts.coherence() > NOISE_COHERENCE.max(FOREIGN_SHARE * lulls.coherence());
        relation.noise_bursts_in_primary =
            own_bursts.agrees_better_than(&bursts) && own_bursts.agrees_better_than(&steady);
        relation.foreign_bursts = steady.is_significant()
            && bursts.coherence() < FOREIGN_SHARE * lulls.coherence().max(steady.coherence());
        relation.explained = explained(primary, reference);
        relation.faint_echo = relation.reference_onsets > VOICE_ONSETS && is_faint(primary, reference);
        relation.leak = leak.strength(steady.is_significant(), moved_frames);
        relation
    }

    /// Whether the primary comes and goes as speech and music do.
    pub fn primary_performs(&self) -> bool {
        self.bursts > VOICE_SHARE && self.onsets > VOICE_ONSETS
    }
}

fn is_faint(primary: &[Frame], reference: &[Frame]) -> bool {
    let loud = quantile(primary.iter().map(Frame::power), 0.7);
    let pairs = primary.iter().map(Frame::power).zip(reference.iter().map(Frame::power));
    let ratios = pairs.filter(|&(heard, _)| heard >= loud).map(|(heard, source)| source / heard);
    quantile(ratios, 0.25) < ECHO_SHARE
}

/// The share of the power of `primary` that a fixed filter of `reference` explains. The runs are not empty.
pub fn explained(primary: &[Frame], reference: &[Frame]) -> f32 {
    let mut fits = vec![(Complex32::ZERO, f32::MIN_POSITIVE); primary[0].bins.len()];
    for (heard, source) in primary.iter().zip(reference) {
        for (((cross, power), heard), source) in fits.iter_mut().zip(&heard.bins).zip(&source.bins) {
            *cross += heard * source.conj();
            *power += source.norm_sqr();
        }
    }
    let shared: f32 = fits[1..].iter().map(|(cross, power)| (cross / power.sqrt()).norm_sqr()).sum();
    shared / primary.iter().map(Frame::power).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, scaled, sum};
    use unhum_dsp::bands::Analyser;

    use super::*;

    const TAKE: Take = Take { seed: 1, rate_hz: 8000, frames: 80_000 };

    fn relation(primary: &[f32], reference: &[f32]) -> Relation {
        moved_relation(primary, reference, 0)
    }

    fn moved_relation(primary: &[f32], reference: &[f32], moved_frames: i64) -> Relation {
        let reference = &delayed(reference, moved_frames)[..];
        let mut analyser = Analyser::new(TAKE.rate_hz, 0.04);
        let size = analyser.size();
        let [primary, reference] = [primary, reference].map(|audio| {
            Vec::from_iter(audio.chunks_exact(size).map(|part| analyser.finite_frame(part, &mut Vec::new())))
        });
        Relation::measure(&primary, &reference, size, moved_frames)
    }

    #[test]
    fn the_share_explained_is_that_of_the_shared_noise() {
        let (shared, own) = (TAKE.hiss(0.1), TAKE.with_seed(2).hiss(0.1));
        for (gain, share) in [(0.0, 0.0), (0.5, 0.2), (-2.0, 0.8)] {
            let found = relation(&sum(&own, &scaled(&delayed(&shared, 2), gain)), &shared);
            assert!((found.explained - share).abs() < 0.02 && found.related == (share > 0.0), "{found:?}");
        }
    }

    #[test]
    fn a_voice_is_placed_in_the_channel_that_has_it_and_a_leak_only_where_it_comes_later() {
        let (voice, fan) = (TAKE.voice(), scaled(&TAKE.fan(), 0.2));
        let primary = sum(&voice, &delayed(&fan, 8));
        let (right, swapped) = (relation(&primary, &fan), relation(&fan, &primary));
        assert!(
            right.primary_bursts > VOICE_SHARE && right.reference_bursts < 1e-3 && right.leak == 0.0,
            "{right:?}"
        );
        assert!(
            swapped.reference_bursts == right.primary_bursts && !swapped.primary_performs(),
            "{swapped:?}"
        );
        let leak = |late| relation(&primary, &sum(&fan, &scaled(&delayed(&voice, late), 0.5))).leak;
        assert!(leak(10) > 0.5 && leak(-10) == 0.0, "{} and {}", leak(10), leak(-10));
        for (late, moved_frames) in [(10, -10), (10, -30), (10, 80), (-10, 10), (-10, 30)] {
            let reference = sum(&fan, &scaled(&delayed(&voice, late), 0.5));
            let leak = moved_relation(&primary, &reference, moved_frames).leak;
            assert_eq!(leak > 0.0, late > 0, "{leak} at {late}, moved by {moved_frames}");
        }
    }
}
