//! The controller behind `step = "auto"`, for the weights from one reference to one primary channel.
//!
//! It works in paces: how many times a second the error in a typical direction of the weights falls by
//! a factor of e. One pace suits hum and broadband noise alike, though their steps lie far apart.
//!
//! Every tick the pace is cut where double talk is detected. Every round, the base pace rises
//! if the weights went on the way that they went in the round before, and falls if they turned back.

use fearless_simd::Simd;
use unhum_dsp::level::{dot, energy};

use super::pull::Pull;
use crate::lms::double_talk::ErrorLevels;

/// Higher cleans sooner; lower does less harm to a wanted signal that is there from the first sample.
const FIRST_PACE: f64 = 5.0;
/// Lower is deeper on a path that never changes; higher notices a change sooner.
const LEAST_PACE: f64 = 0.7;
/// Higher follows a moving path better; lower does less harm after a false alarm.
const MOST_PACE: f64 = 13.0;
/// The limit in a pause, which sets the harm done by the first tick of the next word.
const MOST_PACE_IN_A_PAUSE: f64 = 190.0;
/// The most of the trace bound that is ever used. Half of it is where learning is fastest.
pub const MOST_SHARE_OF_BOUND: f64 = 0.25;
/// The powers by which the pace falls with the error's level over the detector's threshold, with its pull over
/// the usual, and with its level over the anti-noise. Higher protects the voice better, but wastes more of the audio.
const DOUBLE_TALK_POWER: f64 = 0.14;
const PULL_POWER: f64 = 0.3;
const ANTI_NOISE_POWER: f64 = 0.22;
/// Higher recovers sooner from a changed path; lower is misled less by a note near a hum's harmonic.
const AGREEMENT_BOOST: f64 = 200.0;
/// The agreement that may be chance, and earns no boost: a least share, and more for a reference of few
/// directions. Higher raises fewer false alarms, but misses smaller changes.
const LEAST_CHANCE: f64 = 0.02;
const CHANCE_PER_DIRECTION: f64 = 3.0;
/// Longer rounds judge more surely; shorter ones correct a wrong pace sooner.
const ROUND_SECONDS: f64 = 0.5;
/// Rounds grow by this much from the first, so that a wrong first pace is soon corrected.
const ROUND_GROWTH_SECONDS: f64 = 0.008;
/// The doublings of the base pace after two rounds in just the same direction: speed against jitter.
const ROUND_GAIN: f64 = 0.3;
/// Rounds that turn back count this many times as much: depth against the speed of recovery.
const TURN_WEIGHT: f64 = 1.4;
/// An error this many times the primary's power means that the weights do nothing but harm.
const LOST_GAIN: f64 = 3.0;

pub struct StepControl {
    tick_seconds: f64,
    levels: ErrorLevels,
    /// The levels at the last two reviews, older first.
    checkpoints: [ErrorLevels; 2],
    pull: Pull,
    base_pace: f64,
    pace: f64,
    rounds: f64,
    round_seconds: f64,
    /// The weights as the round began.
    start: Vec<f32>,
    /// How they moved in the last round.
    last_move: Vec<f32>,
}

impl StepControl {
    pub fn new(weights: usize, tick_seconds: f64) -> Self {
        Self {
            tick_seconds,
            levels: ErrorLevels::new(tick_seconds),
            checkpoints: [ErrorLevels::new(tick_seconds); 2],
            pull: Pull::new(weights, tick_seconds),
            base_pace: FIRST_PACE,
            pace: 0.0,
            rounds: 0.0,
            round_seconds: 0.0,
            start: vec![0.0; weights],
            last_move: vec![0.0; weights],
        }
    }

    /// Starts afresh from these weights.
    pub fn restart(&mut self, weights: &[f32]) {
        (self.base_pace, self.rounds) = (FIRST_PACE, 0.0);
        self.forget_levels(weights);
        self.checkpoints = [self.levels; 2];
    }

    /// Takes an accident out of the levels. The `weights` are those from before it.
    pub fn review(&mut self, accident: bool, weights: &[f32]) {
        let [older, newer] = self.checkpoints;
        if accident {
            self.forget_levels(weights);
            self.levels = older;
        }
        self.checkpoints = [if accident { older } else { newer }, self.levels];
    }

    /// Multiplies the weights by `factor`, without taking that for a move of theirs.
    pub fn rescale(&mut self, weights: &mut [f32], factor: f32) {
        weights.iter_mut().chain(&mut self.start).for_each(|weight| *weight *= factor);
        self.pull.rescale(factor);
    }

    fn forget_levels(&mut self, weights: &[f32]) {
        self.levels = ErrorLevels::new(self.tick_seconds);
        self.pull.restart(weights);
        (self.pace, self.round_seconds) = (0.0, 0.0);
        self.start.copy_from_slice(weights);
        self.last_move.fill(0.0);
    }

    /// Takes in a tick. Weights that have come to do only harm, as when a dead reference is switched on, are cleared.
    #[inline(always)]
    pub fn hear<S: Simd>(
        &mut self,
        simd: S,
        primary: &[f32],
        errors: &[f32],
        weights: &mut [f32],
        directions: f64,
        frozen: bool,
    ) {
        let features = self.levels.hear(primary, errors);
        if frozen {
            return;
        }
        if self.levels.error_gain() > LOST_GAIN {
            weights.fill(0.0);
            return self.forget_levels(weights);
        }
        let slowing = DOUBLE_TALK_POWER * features.wanted_doublings()
            + PULL_POWER * self.pull.over_usual(simd, weights, self.pace)
            + ANTI_NOISE_POWER * features.over_anti_noise;
        let chance = LEAST_CHANCE + CHANCE_PER_DIRECTION / directions;
        let boost = 1.0 + AGREEMENT_BOOST * (self.levels.agreement() - chance).max(0.0);
        self.pace = (self.base_pace * boost * (-slowing).exp2()).min(MOST_PACE_IN_A_PAUSE);
        self.round_seconds += self.tick_seconds;
        if self.round_seconds > ROUND_SECONDS.min(ROUND_GROWTH_SECONDS * (self.rounds + 1.0)) {
            self.end_round(weights);
        }
    }

    #[inline(always)]
    fn end_round(&mut self, weights: &[f32]) {
        let this_move = &mut self.start;
        this_move.iter_mut().zip(weights).for_each(|(start, weight)| *start = weight - *start);
        let lengths = (energy(this_move) * energy(&self.last_move)).sqrt();
        if lengths > 0.0 {
            let cosine = dot(this_move, &self.last_move) / lengths;
            let verdict = if cosine < 0.0 { TURN_WEIGHT * cosine } else { cosine };
            self.base_pace = (self.base_pace * (ROUND_GAIN * verdict).exp2()).clamp(LEAST_PACE, MOST_PACE);
        }
        std::mem::swap(this_move, &mut self.last_move);
        self.start.copy_from_slice(weights);
        (self.rounds, self.round_seconds) = (self.rounds + 1.0, 0.0);
    }

    /// The step times `tr(R)`, for a reference that moves the weights in this many directions.
    pub fn normalised_step(&self, directions: f64, rate_hz: f64) -> f64 {
        (self.pace * directions / rate_hz).min(2.0 * MOST_SHARE_OF_BOUND)
    }
}

#[cfg(test)]
mod tests {
    use signals::{Scene, Take, rms, scaled, through};

    use crate::{
        canceller::{Canceller, Step, StreamFormat},
        lms::{Lms, Rule},
    };

    const RATE_HZ: u32 = 16_000;
    const SECOND: usize = RATE_HZ as usize;
    const TAPS: usize = 320;

    fn cleaned(scene: &Scene, rule: Rule, step: Step) -> Vec<f32> {
        let format = StreamFormat { rate_hz: RATE_HZ, primaries: 1, references: 1 };
        let mut output = scene.primary.clone();
        Lms::new(format, TAPS, rule, step, None).process(&mut output, &scene.reference);
        output
    }

    /// Decibels by which the automatic step beats the best fixed one, found in hindsight, once both have settled.
    fn lead(scene: &Scene, rule: Rule) -> f64 {
        let trace = if rule == Rule::Normalised {
            1.0
        } else {
            TAPS as f64 * f64::from(rms(&scene.reference)).powi(2)
        };
        let fixed =
            |index| scene.score_causal(&cleaned(scene, rule, Step::Fixed(0.2 * 0.6_f64.powi(index) / trace)));
        scene.score_causal(&cleaned(scene, rule, Step::Auto)) - (0..16).map(fixed).fold(f64::MIN, f64::max)
    }

    #[test]
    fn beats_the_best_fixed_step_under_speech_and_keeps_up_under_music() {
        for (seed, rule) in [(21, Rule::Guarded), (22, Rule::Normalised)] {
            let take = Take::new(seed, RATE_HZ, 15.0);
            let path = take.short_path(150);
            for (name, scene, least_db) in [
                ("hum, voice", take.hum_scene(take.voice(), 50.0), 3.0),
                ("fan, voice", take.fan_scene(take.voice(), &path), 3.0),
                ("hum, held notes", take.hum_scene(take.held_notes(), 60.0), -1.0),
                ("fan, music", take.fan_scene(take.music(), &path), -1.0),
            ] {
                let lead_db = lead(&scene, rule);
                println!("{rule:?} on {name}: {lead_db:+.1} dB");
                assert!(lead_db > least_db);
            }
        }
    }

    #[test]
    fn recovers_when_the_path_changes() {
        let take = Take::new(23, RATE_HZ, 14.0);
        let mut noise = through(&take.fan(), &take.short_path(150));
        noise[10 * SECOND..].iter_mut().for_each(|sample| *sample *= -1.0);
        let scene = take.mix(take.voice(), &scaled(&noise, 0.5), &take.fan());
        let score =
            scene.score_between(&cleaned(&scene, Rule::Guarded, Step::Auto), 12 * SECOND, 14 * SECOND);
        assert!(score > 10.0, "{score:.1} dB");
    }

    #[test]
    fn an_offset_on_the_reference_does_not_stop_learning() {
        let take = Take::new(25, RATE_HZ, 15.0);
        let mut scene = take.fan_scene(take.voice(), &take.short_path(150));
        scene.reference.iter_mut().for_each(|sample| *sample += 0.2);
        let lead_db = lead(&scene, Rule::Guarded);
        assert!(lead_db > -1.0, "{lead_db:.1} dB");
    }
}
