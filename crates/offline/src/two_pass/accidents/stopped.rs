//! Telling when the noise has stopped, and the reference holds only the wanted signal's leak.
//!
//! A path can be found from that leak too, and would cancel the wanted signal.

use std::ops::Range;

use unhum_dsp::{
    contrast::{contrast, has_partials},
    fft::Complex32,
};

use super::comparison::{Comparison, PatchPowers};
use crate::two_pass::{
    levels::{loud, powers, quantile, runs},
    path::{Path, PathInput},
    spectra::{Matrix, Spectra},
};

/// Levels are compared in patches of this many bins of two frames.
const PATCH_BINS: usize = 8;
/// A machine's level changes from one second to the next by less than this share, and a voice's by more.
const RESTLESS_SHARE: f64 = 0.45;
const RESTLESS_PATCHES: usize = 16;
/// Partials are looked for in the mean of this many frames.
const PITCH_FRAMES: usize = 16;
/// Sound crosses a room in this time. Any longer delay was made by the recorders.
const CROSSING_SECONDS: f64 = 0.06;
/// A reference is the weaker if the path from it has more than this gain.
const WEAKER_GAIN: f64 = 2.0;
/// A patch is the primary's own if the prediction has less than this share of its power. The primary has a sound of
/// its own if such patches hold this share of its energy.
const PREDICTED_SHARE: f32 = 0.05;
const OWN_SHARE: f64 = 0.001;
/// The same where there is other cause to suspect a leak, which is then predicted only roughly.
const ROUGH_OWN_SHARE: f64 = 0.05;
/// Past this, not even a room explains the rest, and the primary plainly has a second sound.
const PLAIN_OWN_SHARE: f64 = 0.25;
/// A path undoes an echo if, this far from its strongest tap, the early taps have this share of the late ones' energy.
const DIRECT_SECONDS: f64 = 0.002;
const EARLY_SHARE: f64 = 0.2;
/// A machine is looked for in this many cells of time. It keeps this share of the loud power for some of them in a row.
const LEVEL_CELLS: usize = 256;
const RUNNING_SHARE: f64 = 0.25;
const FEWEST_RUNNING_CELLS: usize = 8;
/// The noise has stopped if for this long the prediction has this share of its loud power, and cancels no patch.
const IDLE_SECONDS: f64 = 1.0;
const IDLE_SHARE: f64 = 0.05;
/// A path is held down if it predicts less than this share of the primary's level. It is useless if less than this
/// share of that lies in patches where it outweighs the residual.
const HELD_SHARE: f64 = 0.3;
const USEFUL_SHARE: f64 = 0.1;
/// A prediction is seen by itself where it has this many times the residual's power, or that is below its median.
/// It shadows the residual if less than this share of it is so seen.
const CLEAR_FACTOR: f32 = 10.0;
const SEEN_SHARE: f64 = 0.15;

/// How a path lies between the two signals.
pub struct PathPlacement<'a> {
    pub input: &'a PathInput,
    pub path: &'a Path,
    pub delay_frames: f64,
    /// The level of the prediction and that of the primary, each over the reference's, as the signals were given.
    pub gain: f64,
    pub primary_gain: f64,
    /// The reference without its hum, at the scale of the primary as the two were given.
    pub humless: &'a dyn Fn() -> Vec<f32>,
    /// Whether it was fitted together with the paths of other references.
    pub is_one_of_several: bool,
}

#[derive(Clone, Copy)]
pub struct LeakPath {
    /// From the reference to the primary.
    pub gain: f64,
    /// Whether the primary has another sound too, so that this one may be noise after all.
    pub is_doubtful: bool,
}

/// The wanted signal's leak, if that is all that a path predicts.
///
/// A leak has three signs: it reaches the reference later, it is weaker there, and the primary holds nothing else.
/// A sound that comes and goes must show two, as a loudspeaker whose feed was recorded late or low shows only one.
/// A steady one may be a machine, so it must be pitched and show all three.
pub fn find_leak(
    rate_hz: f64,
    placement: PathPlacement,
    residual: &Spectra,
    predicted: &Spectra,
) -> Option<LeakPath> {
    let is_later = is_later(rate_hz, placement.delay_frames);
    let is_weaker = placement.gain > WEAKER_GAIN;
    // A leak that rings on in the pauses holds its path near zero.
    let is_held_down =
        placement.primary_gain > WEAKER_GAIN && placement.gain < HELD_SHARE * placement.primary_gain;
    if !is_later && !is_weaker && !is_held_down {
        return None;
    }
    let [residual, predicted] = [residual, predicted].map(|spectra| patch_powers(spectra, 2, PATCH_BINS));
    let total = |terms: &mut dyn Iterator<Item = f32>| terms.map(f64::from).sum::<f64>();
    let pairs = || residual.cells.iter().zip(&predicted.cells);
    let own =
        total(&mut pairs().filter(|(left, known)| **known < PREDICTED_SHARE * **left).map(|(left, _)| *left))
            / total(&mut pairs().map(|(left, known)| left + known));
    // A room's echo is undone only roughly, by taps that come before the strongest.
    let undoes_echo = placement.path.early_share((DIRECT_SECONDS * rate_hz) as usize) > EARLY_SHARE;
    let is_alone = own < if is_later || undoes_echo { ROUGH_OWN_SHARE } else { OWN_SHARE };
    let cancelling = total(&mut pairs().filter(|(left, known)| known > left).map(|(_, known)| *known));
    let is_useless = cancelling < USEFUL_SHARE * total(&mut predicted.cells.iter().copied());
    let lag = RESTLESS_PATCHES.min(predicted.frames() / 4) * predicted.bins;
    let is_leak = if contrast(predicted.cells.iter().copied(), lag) > RESTLESS_SHARE {
        // Hum, or another sound that the path keeps out, hides how weak the rest of a reference is.
        let is_weaker_in_band = || {
            let heard = patch_powers(&placement.input.stft.spectra(&(placement.humless)()), 2, PATCH_BINS);
            let unpredicted = placement.is_one_of_several.then_some(&residual);
            median_gain(&heard, &predicted, unpredicted) > WEAKER_GAIN
        };
        is_later && (is_weaker || is_weaker_in_band())
            || is_alone && (is_later || is_weaker)
            || is_held_down && is_useless
            || placement.is_one_of_several
                && (is_later && placement.primary_gain > WEAKER_GAIN
                    || shadows_the_residual(&residual, &predicted))
    } else {
        // Two microphones beside one machine hear it at about the same time, and share only part of it.
        let is_across_room = is_later && undoes_echo && placement.delay_frames < -DIRECT_SECONDS * rate_hz;
        let is_placed = is_alone && (is_later || undoes_echo) || is_across_room && own < PLAIN_OWN_SHARE;
        is_weaker && is_placed && is_pitched(placement.input)
    };
    let gain = if is_held_down { placement.primary_gain } else { placement.gain };
    is_leak.then_some(LeakPath { gain, is_doubtful: own > PLAIN_OWN_SHARE })
}

/// The gain from what is `heard` to a prediction, and to what that leaves if given. It is the median over the bands,
/// each of which counts by its share of the prediction.
fn median_gain(heard: &Matrix<f32>, predicted: &Matrix<f32>, unpredicted: Option<&Matrix<f32>>) -> f64 {
    let in_band = |powers: &Matrix<f32>, band: usize| -> f64 {
        powers.cells[band..].iter().step_by(powers.bins).copied().map(f64::from).sum()
    };
    let gain_and_weight = |band: usize| {
        let (known, left) = (in_band(predicted, band), unpredicted.map_or(0.0, |left| in_band(left, band)));
        (((known + left) / in_band(heard, band)).sqrt(), known)
    };
    let mut bands: Vec<(f64, f64)> = (0..heard.bins).map(gain_and_weight).collect();
    bands.sort_by(|one, other| one.0.total_cmp(&other.0));
    let mut below_median = bands.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
    let median = bands.iter().find(|(_, weight)| {
        below_median -= weight;
        below_median < 0.0
    });
    median.map_or(0.0, |(gain, _)| *gain)
}

/// Whether a prediction sounds only when what it leaves does, as if it were a part of that.
///
/// Beside other references, which do the cancelling of the noise, a leak need not be cancelled fully to pay. Its path
/// then stays too small to show all the signs.
fn shadows_the_residual(residual: &Matrix<f32>, predicted: &Matrix<f32>) -> bool {
    let (mut seen, mut total) = (0.0, 0.0);
    for band in 0..residual.bins {
        let [left, known] =
            [residual, predicted].map(|powers| powers.cells[band..].iter().step_by(powers.bins));
        let median = quantile(&left.clone().map(|&power| power.into()).collect::<Vec<_>>(), 0.5) as f32;
        for (&left, &known) in left.zip(known) {
            seen += if left <= median || known > CLEAR_FACTOR * left { f64::from(known) } else { 0.0 };
            total += f64::from(known);
        }
    }
    seen < SEEN_SHARE * total
}

/// Whether a sound with this delay reaches the reference after the primary, as it would across a room.
pub fn is_later(rate_hz: f64, delay_frames: f64) -> bool {
    (-CROSSING_SECONDS * rate_hz..=0.0).contains(&delay_frames)
}

fn is_pitched(input: &PathInput) -> bool {
    let (stft, reference) = (&input.stft, input.aligned());
    let mut spectra = Spectra::new(reference.len().div_ceil(stft.hop()) + 1, stft.bins());
    stft.analyse(reference, &mut spectra);
    has_partials(patch_powers(&spectra, PITCH_FRAMES, 1).cells.into_iter())
}

fn patch_powers(spectra: &Spectra, frames: usize, width: usize) -> Matrix<f32> {
    let mut patches = Matrix::new(spectra.frames().div_ceil(frames), spectra.bins / width);
    for frame in 0..spectra.frames() {
        for (patch, bins) in patches.row_mut(frame / frames).iter_mut().zip(spectra.row(frame).chunks(width))
        {
            *patch += bins.iter().map(Complex32::norm_sqr).sum::<f32>();
        }
    }
    patches
}

/// Where a reference that is mostly leak may still hold noise: the longest time in which it is never quiet.
pub fn running_time(reference: &[f32]) -> Option<Range<usize>> {
    let cell = reference.len().div_ceil(LEVEL_CELLS);
    let levels = powers(reference, cell);
    let least = RUNNING_SHARE * loud(&levels);
    let longest = runs(&levels, |&level| level > least).max_by_key(Range::len)?;
    (longest.len() > FEWEST_RUNNING_CELLS)
        .then(|| longest.start * cell..reference.len().min(longest.end * cell))
}

/// The times at which the noise has stopped, so that what is predicted is only leak: it is faint, and cancels nothing.
pub fn idle_times(rate_hz: f64, comparison: &Comparison, frames: usize) -> Vec<Range<usize>> {
    let (rows, hop) = (|| comparison.patches.cells.chunks(comparison.patches.bins), comparison.stft.hop());
    let levels: Vec<f64> = rows().map(|row| row.iter().map(|patch| f64::from(patch.noise)).sum()).collect();
    let cancels: Vec<bool> = rows().map(|row| row.iter().any(PatchPowers::cancels)).collect();
    let loud = loud(&levels);
    let is_idle = |run: &Range<usize>| {
        (run.len() * hop) as f64 > IDLE_SECONDS * rate_hz
            && levels[run.clone()].iter().sum::<f64>() < IDLE_SHARE * loud * run.len() as f64
    };
    let samples = |run: Range<usize>| run.start * hop..frames.min(run.end * hop);
    runs(&cancels, |cancels| !cancels).filter(is_idle).map(samples).collect()
}
