//! From measurements to warnings.

use std::ops::AddAssign;

use crate::{
    config::value::rounded,
    dsp::level::decibels,
    estimate::{
        coherence::{Relation, VOICE_ONSETS, VOICE_SHARE},
        depth::Depth,
    },
    warning::Warning,
};

/// In a swapped pair the reference has this many times the primary's bursts.
const SWAPPED_RATIO: f32 = 3.0;
/// A reference that follows the voice less well than this does it no audible harm.
const HARMFUL_LEAK: f32 = 0.22;
/// With so many bursts, and so much of the primary explained, the reference holds the voice and little else.
const ALL_VOICE_BURSTS: f32 = 0.15;
const ALL_VOICE_EXPLAINED: f32 = 0.95;
/// A warning needs its sign in this share of the frames judged, so that one odd moment raises none.
const QUORUM: f64 = 0.3;
/// A primary that has had a voice of its own in this share of them is the right one, whoever else talks.
const VOICED_QUORUM: f64 = 0.05;
/// Damage above this share of the output is easy to hear. It is only warned of where it outweighs the noise left.
const AUDIBLE_DAMAGE: f64 = 0.05;
/// Damage above this share is warned of whatever else is left.
const GROSS_DAMAGE: f64 = 0.4;
/// The damage that a suggested step aims at.
const SLIGHT_DAMAGE: f64 = 0.005;

/// How many frames showed each sign.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signs {
    /// The frames judged: those of runs in which neither channel was silent.
    pub frames: usize,
    pub related: usize,
    pub swapped: usize,
    pub leak: usize,
    /// The primary has a voice that the reference lacks.
    pub voiced: usize,
    /// The reference holds only a faint echo of a voice.
    pub echo: usize,
    /// It holds a steady noise that the primary shares, and no voice.
    pub sound: usize,
}

impl Signs {
    pub fn new(relation: Relation, frames: usize) -> Self {
        let steady_primary =
            relation.reference_bursts > relation.bursts.max(SWAPPED_RATIO * relation.primary_bursts);
        let noise_in_primary = (steady_primary && !relation.noise_bursts) || relation.noise_bursts_in_primary;
        let like_a_voice = relation.reference_onsets > VOICE_ONSETS || relation.foreign_bursts;
        let swapped = relation.reference_bursts > VOICE_SHARE && like_a_voice && noise_in_primary;
        let all_voice = relation.bursts > ALL_VOICE_BURSTS
            && relation.onsets > VOICE_ONSETS
            && relation.explained > ALL_VOICE_EXPLAINED;
        let leak = relation.leak > HARMFUL_LEAK || all_voice;
        let voiced = relation.primary_performs() && relation.primary_bursts > VOICE_SHARE;
        let sound = relation.related && !leak && relation.reference_onsets <= VOICE_ONSETS;
        let [related, swapped, leak, voiced, echo, sound] =
            [relation.related || leak, swapped, leak, voiced, relation.faint_echo, sound]
                .map(|sign| frames * usize::from(sign));
        Self { frames, related, swapped, leak, voiced, echo, sound }
    }

    pub fn is_swapped(&self) -> bool {
        self.swapped as f64 > QUORUM * self.frames as f64 && !self.is_voiced()
    }

    pub fn is_voiced(&self) -> bool {
        self.voiced as f64 > VOICED_QUORUM * self.frames as f64
    }

    pub fn leaks(&self) -> bool {
        self.leak as f64 > QUORUM * self.frames as f64 && !self.leaks_only_in_quiet()
    }

    /// Any reference hears the voice faintly while its machine is off.
    pub fn leaks_only_in_quiet(&self) -> bool {
        self.sound > 0 && self.echo > 0 && self.leak <= self.echo
    }
}

impl AddAssign for Signs {
    fn add_assign(&mut self, other: Self) {
        self.frames += other.frames;
        self.related += other.related;
        self.swapped += other.swapped;
        self.leak += other.leak;
        self.voiced += other.voiced;
        self.echo += other.echo;
        self.sound += other.sound;
    }
}

pub fn swapped() -> Warning {
    let message = "the primary and the reference seem to be swapped: the reference holds the voice, and the \
                   primary only noise; exchange the two files or cables, or name the other channel with \
                   --reference-channel";
    Warning::new("swapped", message)
}

pub fn leak() -> Warning {
    let message = "the reference carries the voice too, so cancelling it can colour or remove the voice; move \
                   the reference microphone nearer to the noise, or turn it away from the voice";
    Warning::new("reference_leak", message)
}

pub fn unrelated() -> Warning {
    let message = "the reference is unrelated to the primary: nothing that it hears was found there; check \
                   that it is the right file or --reference-channel, and move its microphone nearer to the noise";
    Warning::new("unrelated_reference", message)
}

pub fn out_of_reach(lag_seconds: f64) -> Warning {
    let side = if lag_seconds < 0.0 { "late" } else { "early" };
    let message = format!(
        "the reference is {:.1} ms {side}, out of this filter's reach; use --algorithm auto, which finds the delay",
        1000.0 * lag_seconds.abs()
    );
    Warning::new("reference_out_of_reach", message)
}

pub fn clipping(input: &str, tops: u64) -> Warning {
    let message = format!(
        "{input} is clipping ({tops} times), and noise cannot be cancelled where it clips; turn that input's gain down"
    );
    Warning::new("clipping", message)
}

/// Warns if a fixed `step` did that much damage.
pub fn step_too_large(depth: Depth, step: f64, share_of_bound: f64) -> Option<Warning> {
    let damage = depth.damage / (depth.output + depth.damage);
    let eats = damage > GROSS_DAMAGE || (damage > AUDIBLE_DAMAGE && depth.damage > depth.background_left);
    // Damage saturates, so a step far too large is also brought down by its share of the bound.
    let gentler = step * (SLIGHT_DAMAGE / damage).min(SLIGHT_DAMAGE / share_of_bound);
    eats.then(|| {
        let message = format!(
            "a step of {} is so large that it eats the wanted signal (the damage is only about {:.0} dB below \
             it); try --step {}, --step auto or `unhum tune`",
            rounded(step, 3),
            -decibels(damage),
            rounded(gentler, 1),
        );
        Warning::new("step_too_large", message)
    })
}
