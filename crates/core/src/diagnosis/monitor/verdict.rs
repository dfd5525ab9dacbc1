//! From measurements to faults.

use std::ops::AddAssign;

use unhum_dsp::level::decibels;

use crate::{
    Fault,
    diagnosis::{
        coherence::{Relation, VOICE_ONSETS, VOICE_SHARE},
        depth::Depth,
    },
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
pub struct WiringSigns {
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

impl WiringSigns {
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

impl AddAssign for WiringSigns {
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

/// Warns if a fixed `step` did that much damage.
pub fn step_too_large(depth: Depth, step: f64, share_of_bound: f64) -> Option<Fault> {
    let damage = depth.damage / (depth.output + depth.damage);
    let eats = damage > GROSS_DAMAGE || (damage > AUDIBLE_DAMAGE && depth.damage > depth.background_left);
    // Damage saturates, so a step far too large is also brought down by its share of the bound.
    let gentler_step = step * (SLIGHT_DAMAGE / damage).min(SLIGHT_DAMAGE / share_of_bound);
    eats.then(|| Fault::StepTooLarge { step, damage_db: decibels(damage), gentler_step })
}
