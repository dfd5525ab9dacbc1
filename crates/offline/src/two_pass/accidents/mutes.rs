//! Times at which the primary says nothing about the noise.
//!
//! Every fit passes over digital silence, so a time is hidden from them by making it that. A dithered mute must be
//! hidden: as the quietest part of the take, it would have nearly all the weight.

use std::ops::Range;

use unhum_dsp::level::{energy, mean};

use crate::two_pass::{
    levels::{loud, quantile, runs},
    spectra::difference,
};

/// Zeros in a row are digital silence if they last this long.
const SILENCE_SECONDS: f64 = 0.005;
const FEWEST_ZEROS: usize = 16;
/// Levels are taken over a whole cycle of hum.
const BLOCK_SECONDS: f64 = 0.02;
/// The quietest blocks can be a mute if the loud ones have this many times their power.
const LEAST_DEPTH: f64 = 300.0;
/// Blocks count as quiet up to this share of the way from the quietest to the loud ones, in decibels.
const QUIET_SHARE: f64 = 1.0 / 3.0;
/// They are sudden if all but this share of the blocks are loud in that sense.
const SUDDEN_SHARE: f64 = 0.1;
/// And if this many lie at the very bottom, which is flat in a mute and not in the swell at the start of a take.
const FEWEST_SUDDEN_BLOCKS: usize = 5;
/// A block holds noise if cancelling leaves less than this share of its power.
const CANCELLED: f64 = 0.8;

/// The runs of digital silence.
pub fn silences(rate_hz: f64, primary: &[f32]) -> Vec<Range<usize>> {
    let shortest = FEWEST_ZEROS.max((SILENCE_SECONDS * rate_hz) as usize);
    runs(primary, |&sample| sample == 0.0).filter(|run| run.len() > shortest).collect()
}

/// `primary` less `noise`, but silent where `primary` is, so that the next fit passes over the same times.
pub fn remainder(primary: &[f32], noise: &[f32]) -> Vec<f32> {
    let mut rest = difference(primary, noise);
    for (rest, own) in rest.chunks_exact_mut(FEWEST_ZEROS).zip(primary.chunks_exact(FEWEST_ZEROS)) {
        if own.iter().all(|&sample| sample == 0.0) {
            rest.fill(0.0);
        }
    }
    rest
}

/// The quietest times of a primary, if they are far quieter than the rest.
#[derive(Default)]
pub struct Lulls {
    /// With the fades into them.
    pub times: Vec<Range<usize>>,
    /// The very quietest blocks, among which a mute would be.
    deepest: Vec<Range<usize>>,
    /// Whether they are so few and so deep that they are more likely mutes than pauses.
    pub are_sudden: bool,
}

impl Lulls {
    pub fn find(rate_hz: f64, primary: &[f32]) -> Self {
        let block = ((BLOCK_SECONDS * rate_hz) as usize).max(FEWEST_ZEROS);
        let levels: Vec<f64> = primary.chunks_exact(block).map(variance).collect();
        let lasting: Vec<f64> = levels
            .windows(2)
            .map(|pair| if pair.contains(&0.0) { 0.0 } else { pair[0].max(pair[1]) })
            .collect();
        let (quietest, loud) = (quantile(&lasting, 0.0), loud(&lasting));
        if loud <= LEAST_DEPTH * quietest {
            return Self::default();
        }
        let ceiling = quietest * (loud / quietest).powf(QUIET_SHARE);
        let widened = |run: Range<usize>| {
            let start = (1..run.start).rev().find(|&index| levels[index - 1] <= levels[index]).unwrap_or(0);
            let end = (run.end + 1..levels.len()).find(|&index| levels[index] <= levels[index - 1]);
            start * block..end.map_or(primary.len(), |end| end * block)
        };
        let deepest =
            (0..levels.len()).filter(|&index| levels[index] > 0.0 && levels[index] < 4.0 * quietest);
        Self {
            times: runs(&levels, |&level| level < ceiling).map(widened).collect(),
            are_sudden: deepest.clone().count() >= FEWEST_SUDDEN_BLOCKS
                && quantile(&lasting, SUDDEN_SHARE) > LEAST_DEPTH * quietest,
            deepest: deepest.map(|index| index * block..(index + 1) * block).collect(),
        }
    }

    /// Whether `noise` falls as quiet as the primary in them, as a second speaker does in a pause that both make.
    pub fn are_shared(&self, primary: &[f32], noise: &[f32]) -> bool {
        let is_quiet = |frames: &&Range<usize>| {
            variance(&noise[(*frames).clone()]) < variance(&primary[(*frames).clone()])
        };
        2 * self.deepest.iter().filter(is_quiet).count() >= self.deepest.len()
    }

    /// Whether `noise` is found in them, as it is in a pause and is not in a mute.
    pub fn hold(&self, primary: &[f32], noise: &[f32]) -> bool {
        let is_cancelled = |frames: &&Range<usize>| {
            let (primary, noise) = (&primary[(*frames).clone()], &noise[(*frames).clone()]);
            variance(&difference(primary, noise)) < CANCELLED * variance(primary)
        };
        2 * self.deepest.iter().filter(is_cancelled).count() >= self.deepest.len()
    }
}

fn variance(samples: &[f32]) -> f64 {
    energy(samples) / samples.len() as f64 - mean(samples).powi(2)
}

pub fn silence(signal: &mut [f32], times: &[Range<usize>]) {
    times.iter().for_each(|frames| signal[frames.clone()].fill(0.0));
}
