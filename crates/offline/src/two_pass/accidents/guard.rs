//! The last word on the noise: what would make the primary louder is not subtracted.
//!
//! A wanted tone can cancel one of the noise's, and the primary is then rightly made louder. That is rare and narrow,
//! the noise is at its usual level, and the rest of it is plainly there.

use std::ops::Range;

use unhum_dsp::level::energy;

use super::comparison::{Comparison, GainEstimate, PRESENT_GAIN, PatchPowers};
use crate::two_pass::{
    levels,
    spectra::{Matrix, add_scaled, difference},
};

/// A band counts as made louder when its power has grown by this factor.
const LOUDER: f32 = 2.0;
/// Harm in this many bands at once is no coincidence, nor is noise that has this many times its usual power.
const FEWEST_HARMED_BANDS: usize = 3;
const UNUSUAL: f32 = 3.0;
/// Nor is harm that comes back to one band in more than this share of the frames.
const RARE_SHARE: f32 = 0.05;
/// The limiter works in steps this long, and compares levels over a few of them either side.
const STEP_SECONDS: f64 = 0.005;
const FEWEST_STEP_FRAMES: usize = 4;
const REACH_STEPS: usize = 2;
/// The most by which the limiter lets the power grow. Chance alone can double it.
const LOUDEST: f64 = 2.5;

/// `comparison` is that of `primary` and `noise`.
pub fn restrain(rate_hz: f64, primary: &[f32], noise: &mut [f32], comparison: &Comparison) {
    let (harmed, opposed) = judge(&comparison.patches, &comparison.bands());
    if harmed.cells.contains(&true) {
        add_scaled(noise, -1.0, &comparison.part(&harmed, primary.len()));
    }
    let hop = comparison.stft.hop();
    limit(rate_hz, primary, noise, |frame| opposed[(frame + hop / 2) / hop]);
}

/// The bands of each frame that are better left as they were, and the frames in which a wanted tone may be opposing
/// the noise.
fn judge(patches: &Matrix<PatchPowers>, bands: &[Range<usize>]) -> (Matrix<bool>, Vec<bool>) {
    let (frames, count) = (patches.frames(), bands.len());
    let patches_of = |cell: usize| &patches.row(cell / count)[bands[cell % count].clone()];
    let total = |cell: usize| patches_of(cell).iter().fold(PatchPowers::default(), |sum, &patch| sum + patch);
    let totals: Vec<PatchPowers> = (0..frames * count).map(total).collect();
    let is_louder = |total: &PatchPowers| total.residual > LOUDER * total.primary();
    let over_time = |band: usize| totals[band..].iter().step_by(count);
    let usual =
        |band: usize| levels::usual(&over_time(band).map(|total| total.noise.into()).collect::<Vec<_>>());
    let usual: Vec<f32> = (0..count).map(|band| usual(band) as f32).collect();
    let is_rare: Vec<bool> = (0..count)
        .map(|band| {
            (over_time(band).filter(|total| is_louder(total)).count() as f32) < RARE_SHARE * frames as f32
        })
        .collect();
    let is_unusual = |cell: usize| totals[cell].noise > UNUSUAL * usual[cell % count];
    let (mut harmed, mut opposed) = (Matrix::new(frames, count), vec![false; frames]);
    // The frames that hang over an end spread every sound across the bands, and are left to the limiter.
    for (frame, is_opposed) in opposed.iter_mut().enumerate().take(frames.saturating_sub(3)).skip(2) {
        let louder: Vec<usize> =
            (frame * count..(frame + 1) * count).filter(|&cell| is_louder(&totals[cell])).collect();
        let absent = || louder.iter().filter(|&&cell| GainEstimate::of(patches_of(cell)).gain < PRESENT_GAIN);
        let is_wide = absent().count() >= FEWEST_HARMED_BANDS;
        absent().for_each(|&cell| harmed.cells[cell] = is_wide || is_unusual(cell));
        *is_opposed = !louder.is_empty()
            && !is_wide
            && louder.iter().all(|&cell| is_rare[cell % count] && !is_unusual(cell))
            && GainEstimate::of(patches.row(frame)).gain > PRESENT_GAIN;
    }
    (harmed, opposed)
}

/// Fades the noise out wherever the result would be far louder than the primary is at any time nearby.
fn limit(rate_hz: f64, primary: &[f32], noise: &mut [f32], is_spared: impl Fn(usize) -> bool) {
    let step = ((STEP_SECONDS * rate_hz) as usize).max(FEWEST_STEP_FRAMES);
    let near =
        |index: usize, reach: usize, count: usize| index.saturating_sub(reach)..count.min(index + reach + 1);
    let steps = |signal: &[f32]| signal.chunks(step).map(energy).collect::<Vec<_>>();
    let level =
        |steps: &[f64], index: usize| steps[near(index, REACH_STEPS, steps.len())].iter().sum::<f64>();
    let (before, after) = (steps(primary), steps(&difference(primary, noise)));
    let count = before.len();
    let is_burst = |index: usize| {
        near(index, REACH_STEPS, count).all(|other| level(&after, index) > LOUDEST * level(&before, other))
            && !is_spared(index * step)
    };
    let mut is_shut = vec![false; count + 1];
    for index in (0..count).filter(|&index| is_burst(index)) {
        for other in near(index, REACH_STEPS, count).filter(|&other| after[other] > before[other]) {
            is_shut[other..other + 2].fill(true);
        }
    }
    for (part, ends) in
        noise.chunks_mut(step).zip(is_shut.windows(2)).filter(|(_, ends)| ends.contains(&true))
    {
        let [from, to] = [ends[0], ends[1]].map(|is_shut| f32::from(!is_shut));
        for (index, sample) in part.iter_mut().enumerate() {
            *sample *= from + (to - from) * index as f32 / step as f32;
        }
    }
}

#[cfg(test)]
mod tests {
    use signals::{Scene, Take, at_rms, sum};

    use super::*;

    #[test]
    fn no_prediction_however_wrong_makes_a_burst() {
        let take = Take::new(5, 16_000, 4.0);
        let (wanted, fan) = (take.voice(), at_rms(&take.fan(), 0.003));
        let scene = Scene { rate_hz: 16_000, primary: sum(&wanted, &fan), wanted, reference: Vec::new() };
        let mut clicked = fan.clone();
        clicked.iter_mut().step_by(7001).for_each(|sample| *sample += 50.0);
        for mut noise in [clicked, sum(&fan, &take.mains_sine(60.0)), take.hiss(0.3)] {
            assert!(scene.burst(&difference(&scene.primary, &noise)) > 20.0);
            let comparison = Comparison::new(16e3, &scene.primary, &noise);
            restrain(16e3, &scene.primary, &mut noise, &comparison);
            assert!(scene.burst(&difference(&scene.primary, &noise)) < 6.0);
        }
    }
}
