//! A gain that the whole primary shares: a mute, a dip, a gate or a fade.
//!
//! With `primary = gain · (wanted + noise)`, the noise that was predicted shows the gain. Spectra say in which frames
//! it is not one. Viterbi's algorithm then follows it through those frames in far shorter steps.

use std::{ops::Range, sync::LazyLock};

use rayon::prelude::*;
use unhum_dsp::{
    fft::hann,
    level::{decibels, dot, doublings, energy},
};

use super::comparison::{Comparison, GainEstimate, PatchPowers, evidence};
use crate::two_pass::{levels::loud, predictor::Predictor, smoother::best};

/// A frame is looked into if its gain is this far from one, and the logarithm of the odds for that is this large.
const LEAST_CHANGE: f32 = 0.12;
const LEAST_EVIDENCE: f32 = 25.0;
/// A prediction with less than this share of its own loud power, and of the primary's, shows no gain. It may be only
/// the wanted signal's leak, as when a second speaker pauses.
const FAINT_SHARE: f32 = 0.05;
/// Shorter steps place an edge more exactly, and each says less.
const STEP_SECONDS: f64 = 0.0005;
const FEWEST_STEP_FRAMES: usize = 8;
/// The share of a step's samples that count as independent. A predictor leaves a voice's pitch in them.
const INDEPENDENCE: f64 = 0.5;
/// The logarithms of the odds against any move, against each level that it passes, and against leaving a gain of one.
const MOVE_COST: f32 = 4.0;
const LEVEL_COST: f32 = 0.7;
const DEPARTURE_COST: f32 = 12.0;
/// Those are halved where the primary's own level jumps by this much, as the wanted signal shares the gain.
const TELLING_JUMP_DB: f64 = 12.0;
/// Below this gain, too little of the primary is left to learn from.
const FAINTEST_GAIN: f32 = 0.05;
/// The index of the level that is one.
const UNITY: usize = 32;
const LEVEL_COUNT: usize = 64;

/// The gains that are tried: squares up to one, and then even ratios up to 30 dB.
static LEVELS: LazyLock<[f64; LEVEL_COUNT]> = LazyLock::new(|| {
    std::array::from_fn(|level| match level.checked_sub(UNITY) {
        None => (level as f64 / UNITY as f64).powi(2),
        Some(above) => 1.12_f64.powi(above as i32),
    })
});

/// The gain over time. It is one outside its runs.
#[derive(Default)]
pub struct Fader {
    pub runs: Vec<(Range<usize>, f32)>,
}

impl Fader {
    /// `comparison` is that of `primary` and `noise`.
    pub fn find(rate_hz: f64, primary: &[f32], noise: &[f32], comparison: &Comparison) -> Self {
        let (patches, hop) = (&comparison.patches, comparison.stft.hop());
        let totals = patches
            .cells
            .chunks(patches.bins)
            .map(|row| row.iter().fold(PatchPowers::default(), |sum, &patch| sum + patch));
        let totals: Vec<PatchPowers> = totals.collect();
        let loud = loud(&totals.iter().map(|total| total.noise.into()).collect::<Vec<_>>()) as f32;
        let judge = |frame: usize| {
            let estimate = GainEstimate::of(patches.row(frame));
            if totals[frame].noise < FAINT_SHARE * loud.min(totals[frame].primary()) {
                return (GainEstimate { gain: 1.0, ..estimate }, false);
            }
            let is_moved = (estimate.gain - 1.0).abs() > LEAST_CHANGE
                && evidence(patches.row(frame), estimate.gain.max(0.0)) > LEAST_EVIDENCE;
            (estimate, is_moved)
        };
        let (estimates, moved): (Vec<_>, Vec<_>) =
            (0..patches.frames()).into_par_iter().with_min_len(64).map(judge).unzip();
        if !moved.contains(&true) {
            return Self::default();
        }
        let step = ((STEP_SECONDS * rate_hz) as usize).max(FEWEST_STEP_FRAMES);
        let steps_of = |frame: usize| {
            let frames = (frame * hop).saturating_sub(hop / 2)..primary.len().min(frame * hop + hop / 2);
            if frames.is_empty() {
                Vec::new()
            } else if moved[frame.saturating_sub(2)..moved.len().min(frame + 3)].contains(&true) {
                short_steps(primary, noise, frames, step)
            } else {
                vec![GainStep { frames, seen: GainEvidence::Frame(estimates[frame]) }]
            }
        };
        let steps: Vec<GainStep> = (0..moved.len()).into_par_iter().flat_map_iter(steps_of).collect();
        let levels = likeliest_levels(&steps, |frame| ease(primary, frame, 2 * step));
        let path: Vec<(&GainStep, usize)> = steps.iter().zip(levels).collect();
        let is_proven = |part: &&[(&GainStep, usize)]| {
            part[0].1 != UNITY && part.iter().any(|(step, _)| moved[(step.frames.start + hop / 2) / hop])
        };
        let departures = path.chunk_by(|a, b| (a.1 == UNITY) == (b.1 == UNITY)).filter(is_proven);
        Self { runs: departures.flat_map(|part| part.chunk_by(|a, b| a.1 == b.1)).map(refined).collect() }
    }

    pub fn apply(&self, signal: &mut [f32]) {
        for (frames, gain) in &self.runs {
            signal[frames.clone()].iter_mut().for_each(|sample| *sample *= gain);
        }
    }

    /// The gain that holds for most of `frames` frames, mutes aside.
    pub fn usual_gain(&self, frames: usize) -> f32 {
        let moved: usize = self.runs.iter().map(|(frames, _)| frames.len()).sum();
        let mut spans: Vec<(f32, usize)> =
            self.runs.iter().map(|(frames, gain)| (*gain, frames.len())).collect();
        spans.push((1.0, frames - moved));
        spans.retain(|(gain, _)| *gain >= FAINTEST_GAIN);
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut rest = spans.iter().map(|(_, frames)| *frames as i64).sum::<i64>() / 2;
        let passes_the_middle = |(_, frames): &(f32, usize)| {
            rest -= *frames as i64;
            rest < 0
        };
        spans.into_iter().find(passes_the_middle).map_or(1.0, |(gain, _)| gain)
    }

    /// `signal` as it was before the gain, and digitally silent where too little of it is left.
    pub fn undone(&self, signal: &[f32]) -> Vec<f32> {
        let mut undone = signal.to_vec();
        for (frames, gain) in &self.runs {
            let undo = if *gain < FAINTEST_GAIN { 0.0 } else { 1.0 / gain };
            undone[frames.clone()].iter_mut().for_each(|sample| *sample *= undo);
        }
        undone
    }

    /// How many free numbers it amounts to: a place and a gain for each run.
    pub fn freedom(&self) -> f64 {
        2.0 * self.runs.len() as f64
    }
}

struct GainStep {
    frames: Range<usize>,
    seen: GainEvidence,
}

enum GainEvidence {
    Frame(GainEstimate),
    /// Sums of the products of the whitened signals.
    Samples {
        primary: f64,
        cross: f64,
        noise: f64,
    },
}

impl GainStep {
    /// The energy that is left at one level, allowing for a gain between it and the next.
    fn left(level: usize, [primary, cross, noise]: [f64; 3]) -> f64 {
        let gain = LEVELS[level];
        let spacing = LEVELS[level.max(1)] - LEVELS[level.max(1) - 1];
        primary - 2.0 * gain * cross + (gain * gain + spacing * spacing / 12.0) * noise + 1e-30
    }

    /// The logarithm of the odds against each level.
    fn costs(&self) -> [f32; LEVEL_COUNT] {
        match self.seen {
            GainEvidence::Frame(GainEstimate { gain, information }) => {
                LEVELS.map(|level| (information * (level as f32 - gain).powi(2)).min(LEAST_EVIDENCE))
            }
            GainEvidence::Samples { primary, cross, noise } => {
                let values = 0.5 * INDEPENDENCE * self.frames.len() as f64;
                let at =
                    |level| std::f64::consts::LN_2 * doublings(Self::left(level, [primary, cross, noise]));
                let unity = at(UNITY);
                std::array::from_fn(|level| (values * (at(level) - unity)) as f32)
            }
        }
    }

    /// Its own gain times the information about it, and that information, if the gain is near `level`.
    fn vote(&self, level: usize) -> (f64, f64) {
        match self.seen {
            GainEvidence::Frame(GainEstimate { gain, information }) => {
                ((gain * information).into(), information.into())
            }
            GainEvidence::Samples { primary, cross, noise } => {
                let weight = 0.5 * INDEPENDENCE * self.frames.len() as f64
                    / Self::left(level, [primary, cross, noise]);
                (weight * cross, weight * noise)
            }
        }
    }
}

/// Cuts some frames into steps of about `length`, whitened for the residual around them.
fn short_steps(primary: &[f32], noise: &[f32], frames: Range<usize>, length: usize) -> Vec<GainStep> {
    let around =
        frames.start.saturating_sub(frames.len() / 2)..primary.len().min(frames.end + frames.len() / 2);
    let window = hann(around.len());
    let tapered: Vec<f32> =
        around.zip(window).map(|(frame, taper)| taper * (primary[frame] - noise[frame])).collect();
    let predictor = Predictor::new(&tapered, 1e-6);
    let [primary, noise] = [primary, noise].map(|signal| predictor.errors(signal, frames.clone()));
    let count = (frames.len() / length).max(1);
    let step = |index: usize| {
        let part = index * frames.len() / count..(index + 1) * frames.len() / count;
        let (primary, noise) = (&primary[part.clone()], &noise[part.clone()]);
        GainStep {
            frames: frames.start + part.start..frames.start + part.end,
            seen: GainEvidence::Samples {
                primary: energy(primary),
                cross: dot(primary, noise),
                noise: energy(noise),
            },
        }
    };
    (0..count).map(step).collect()
}

/// The share of its usual cost that a move has at `frame`, from the primary's level over `reach` frames either side.
fn ease(primary: &[f32], frame: usize, reach: usize) -> f32 {
    let [before, after] = [frame.saturating_sub(reach)..frame, frame..primary.len().min(frame + reach)]
        .map(|frames| energy(&primary[frames]) + 1e-20);
    (TELLING_JUMP_DB / (TELLING_JUMP_DB + decibels(after / before).abs())) as f32
}

/// The level of each step, by Viterbi's algorithm.
fn likeliest_levels(steps: &[GainStep], ease: impl Fn(usize) -> f32) -> Vec<usize> {
    let mut totals = [DEPARTURE_COST; LEVEL_COUNT];
    totals[UNITY] = 0.0;
    let mut origins: Vec<[u8; LEVEL_COUNT]> = Vec::with_capacity(steps.len());
    for step in steps {
        let ease = ease(step.frames.start);
        let mut arrivals: [(f32, u8); LEVEL_COUNT] =
            std::array::from_fn(|level| (totals[level] + ease * MOVE_COST, level as u8));
        arrivals[UNITY].0 += DEPARTURE_COST;
        // The cost grows evenly with the distance, so one sweep each way finds the cheapest origin for all.
        let sweeps = (1..LEVEL_COUNT)
            .map(|to| (to - 1, to))
            .chain((1..LEVEL_COUNT).rev().map(|from| (from, from - 1)));
        for (from, to) in sweeps {
            if arrivals[from].0 + ease * LEVEL_COST < arrivals[to].0 {
                arrivals[to] = (arrivals[from].0 + ease * LEVEL_COST, arrivals[from].1);
            }
        }
        let (costs, base) = (step.costs(), totals.iter().copied().fold(f32::MAX, f32::min));
        origins.push(std::array::from_fn(|level| {
            let (total, origin) = if arrivals[level].0 < totals[level] {
                arrivals[level]
            } else {
                (totals[level], level as u8)
            };
            totals[level] = total - base + costs[level];
            origin
        }));
    }
    let mut level = best(totals.map(|total| f64::from(-total)));
    let mut levels: Vec<usize> = origins
        .iter()
        .rev()
        .map(|origins| {
            let origin = origins[level].into();
            std::mem::replace(&mut level, origin)
        })
        .collect();
    levels.reverse();
    levels
}

/// The frames of steps that share a level, and their gain between that level's neighbours. A mute stays exactly zero.
fn refined(run: &[(&GainStep, usize)]) -> (Range<usize>, f32) {
    let level = run[0].1;
    let votes = run.iter().map(|(step, _)| step.vote(level));
    let (pull, information) = votes.fold((0.0, 1e-30), |sums, vote| (sums.0 + vote.0, sums.1 + vote.1));
    let is_heard = level > 0 && pull > 4.0 * information.sqrt();
    let gain = if is_heard || level > UNITY / 4 {
        (pull / information).clamp(LEVELS[level - 1], LEVELS[(level + 1).min(LEVEL_COUNT - 1)])
    } else {
        0.0
    };
    (run[0].0.frames.start..run[run.len() - 1].0.frames.end, gain as f32)
}

#[cfg(test)]
mod tests {
    use signals::{Take, at_rms, sum};

    use super::*;

    fn found_under(gain: impl Fn(usize) -> f32) -> Vec<f32> {
        let take = Take::new(2, 16_000, 4.0);
        let noise = at_rms(&take.fan(), 0.02);
        let faded = sum(&take.voice(), &noise)
            .iter()
            .enumerate()
            .map(|(frame, own)| own * gain(frame))
            .collect::<Vec<_>>();
        let primary = sum(&faded, &take.hiss(1e-5));
        let mut gains = vec![1.0; primary.len()];
        Fader::find(16e3, &primary, &noise, &Comparison::new(16e3, &primary, &noise)).apply(&mut gains);
        gains
    }

    #[test]
    fn a_voice_alone_does_not_move_it() {
        assert!(found_under(|_| 1.0).iter().all(|&gain| gain == 1.0));
    }

    #[test]
    fn a_mute_is_exactly_zero_to_within_two_milliseconds() {
        let gains = found_under(|frame| f32::from(!(20_003..25_000).contains(&frame)));
        assert!(gains[20_035..24_968].iter().all(|&gain| gain == 0.0));
        assert!(gains[..19_971].iter().chain(&gains[25_032..]).all(|gain| (gain - 1.0).abs() < 0.1));
    }

    #[test]
    fn a_dip_is_measured() {
        let gains = found_under(|frame| if (30_000..46_000).contains(&frame) { 0.3 } else { 1.0 });
        assert!(gains[30_200..45_800].iter().all(|gain| (gain - 0.3).abs() < 0.02));
    }
}
