//! Single talk: tells when the primary holds nothing but a sound that the reference hears too, and does not hear first.
//!
//! That is what a leak looks like whatever the sound is, even a held chord, whose lag cannot be measured.

use unhum_dsp::{
    contrast::has_partials,
    gcc_phat::Peak,
    lanes::{LANES, Packed, TINY},
};

use crate::path::{hops, memory};

/// How long what was heard is remembered. Longer is surer, and slower to notice a second sound.
const MEMORY: f32 = memory(0.42);
/// The primary has a sound of its own if this share of its power is incoherent with the reference. More allows for
/// a room's echo; less cancels a loud machine under a faint voice.
const OWN_SHARE: f32 = 0.15;
/// One signal comes first if it clearly does for this much more of the reference's energy than the other.
const FIRST_SHARE: f64 = 0.5;
/// In less time than this, any two signals seem coherent.
const SHORTEST: u32 = hops(0.15);
/// Hum is part of the leak if it has this many times the power of the primary's own sound.
const HUM_OVER_OWN: f64 = 2.0;

/// The energies in a frame.
#[derive(Clone, Copy, Default)]
pub struct Energies {
    pub primary: f64,
    pub reference: f64,
    /// Of what is predicted as the primary's hum.
    pub hum: f64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Finding {
    #[default]
    Nothing,
    Leak,
    /// What was taken for hum is a note of the leak.
    LeakWithHum,
}

#[derive(Clone, Copy, Default)]
struct Bin {
    primary: f32,
    reference: f32,
    cross: [f32; 2],
}

pub struct SingleTalk {
    bins: Vec<Bin>,
    energies: Energies,
    /// The reference's energy while it clearly came first, less that while the primary did.
    lead: f64,
    hops: u32,
}

impl SingleTalk {
    pub fn new(groups: usize) -> Self {
        Self { bins: vec![Bin::default(); groups * LANES], energies: Energies::default(), lead: 0.0, hops: 0 }
    }

    /// Takes a frame's spectra of the primary and the reference, and their correlation's peak if it is clear.
    pub fn hear(&mut self, [primary, reference]: [&[Packed]; 2], frame: Energies, peak: Option<Peak>) {
        let add = |sum: &mut f64, term: f64| *sum = f64::from(MEMORY) * *sum + term + f64::from(TINY);
        add(&mut self.energies.primary, frame.primary);
        add(&mut self.energies.reference, frame.reference);
        add(&mut self.energies.hum, frame.hum);
        add(&mut self.lead, peak.map_or(0.0, |peak| peak.lag.signum() as f64 * frame.reference));
        self.hops = self.hops.saturating_add(1);
        for ((bins, primary), reference) in self.bins.chunks_exact_mut(LANES).zip(primary).zip(reference) {
            for (lane, bin) in bins.iter_mut().enumerate() {
                let [(a, b), (c, d)] = [primary, reference].map(|group| (group.re[lane], group.im[lane]));
                bin.primary = MEMORY * bin.primary + a * a + b * b + TINY;
                bin.reference = MEMORY * bin.reference + c * c + d * d + TINY;
                bin.cross[0] = MEMORY * bin.cross[0] + a * c + b * d + TINY;
                bin.cross[1] = MEMORY * bin.cross[1] + b * c - a * d + TINY;
            }
        }
    }

    /// A leak is alone in the primary. It is either later in the reference and `restless`, or pitched, not earlier
    /// there, and under the `weak` share of the primary's power.
    pub fn finding(&self, restless: bool, weak: f64) -> Finding {
        let Energies { primary, reference, hum } = self.energies;
        let [is_earlier, is_later] = [self.lead, -self.lead].map(|lead| lead > FIRST_SHARE * reference);
        let is_like_music = reference < weak * primary
            && !is_earlier
            && has_partials(self.bins.iter().map(|bin| bin.reference));
        if self.hops < SHORTEST || !(is_like_music || restless && is_later) {
            return Finding::Nothing;
        }
        let total = |term: fn(&Bin) -> f32| self.bins.iter().map(term).sum::<f32>();
        let coherent = total(|bin| bin.cross.iter().map(|part| part * (part / bin.reference)).sum());
        let own = 1.0 - coherent / total(|bin| bin.primary);
        if own >= OWN_SHARE {
            Finding::Nothing
        } else if is_like_music && is_later && hum > HUM_OVER_OWN * f64::from(own) * primary {
            // Real hum has no clear lag.
            Finding::LeakWithHum
        } else {
            Finding::Leak
        }
    }

    pub fn reset(&mut self) {
        self.bins.fill(Bin::default());
        (self.energies, self.lead, self.hops) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use crate::path::testing::{RATE_HZ, framing, spectrum};
    use signals::{Take, delayed, scaled, sum};
    use unhum_dsp::level::energy;

    use super::*;

    #[test]
    fn a_chord_is_a_leak_only_while_it_is_alone_in_the_primary() {
        let take = Take::new(1, RATE_HZ, 1.5);
        let (chord, frame) = (take.held_notes(), framing().frame());
        let leak = scaled(&delayed(&chord, 30), 0.1);
        for (primary, is_leak) in [(chord.clone(), true), (sum(&chord, &take.fan()), false)] {
            let mut single_talk = SingleTalk::new(framing().frame_groups());
            for (primary, reference) in primary.windows(frame).zip(leak.windows(frame)).step_by(framing().hop)
            {
                let energies = Energies { primary: energy(primary), reference: energy(reference), hum: 0.0 };
                single_talk.hear([&spectrum(primary), &spectrum(reference)], energies, None);
            }
            assert_eq!(single_talk.finding(false, 0.15) == Finding::Leak, is_leak);
        }
    }
}
