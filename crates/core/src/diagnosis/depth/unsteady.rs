//! What is left of a noise that comes and goes, such as music from a loudspeaker. It makes no floor in the output, so
//! it is sought in the bands that the wanted signal leaves to it.

use unhum_dsp::bands::quantile;

use super::{FAINTEST, Snapshot, residue::LARGEST_RESIDUE};

/// A band is unsteady if it is below this share of its mean for this share of the time. Steady noise is not.
const UNSTEADY_SHARE: f32 = 0.25;
/// The noise has a band to itself where the output is below this share of what is subtracted.
const OWN_SHARE: f32 = 0.1;
/// The output there is likely noise if its level follows the subtraction's with this correlation.
const FOLLOWING: f32 = 0.5;
/// Levels are compared down to this share of their mean, so that a silence in both does not decide.
const LEVEL_RANGE: f32 = 1e-3;

/// The power left in each snapshot, likely and at most.
pub fn measure(run: &[Snapshot]) -> Vec<[f32; 2]> {
    let mut left = vec![[0.0; 2]; run.len()];
    for band in 0..run[0].output.bands.len() {
        let output: Vec<f32> = run.iter().map(|snapshot| snapshot.output.bands[band]).collect();
        let subtracted: Vec<f32> = run.iter().map(|snapshot| snapshot.subtracted.bands[band]).collect();
        let noise = mean(&subtracted);
        if quantile(subtracted.iter().copied(), UNSTEADY_SHARE.into()) >= UNSTEADY_SHARE * noise {
            continue;
        }
        let learning = learning(&output, &subtracted);
        for ([likely, at_most], output) in left.iter_mut().zip(&output[..learning]) {
            let unlearnt = output.min(LARGEST_RESIDUE * noise);
            (*likely, *at_most) = (*likely + unlearnt, *at_most + unlearnt);
        }
        let (output, subtracted) = (&output[learning..], &subtracted[learning..]);
        if mean(output) < OWN_SHARE * noise {
            let follows = level_correlation(output, subtracted) > FOLLOWING;
            for ([likely, at_most], output) in left[learning..].iter_mut().zip(output) {
                *likely += if follows { *output } else { 0.0 };
                *at_most += output;
            }
        }
    }
    left
}

/// How many snapshots the band took to learn: the subtraction rose at their end, and the output fell for good.
fn learning(output: &[f32], subtracted: &[f32]) -> usize {
    let mut first_half = output.iter().zip(subtracted).take(output.len() / 2);
    let end = first_half.position(|(output, subtracted)| *output < OWN_SHARE * subtracted).unwrap_or(0);
    let fell = mean(&output[end..]) < OWN_SHARE * mean(&output[..end]);
    if fell && mean(&subtracted[..end]) < mean(&subtracted[end..]) { end } else { 0 }
}

fn level_correlation(one: &[f32], other: &[f32]) -> f32 {
    let [one, other] = [one, other].map(|powers| {
        let least = (LEVEL_RANGE * mean(powers)).max(FAINTEST);
        let levels: Vec<f32> = powers.iter().map(|power| power.max(least).ln()).collect();
        let usual = mean(&levels);
        Vec::from_iter(levels.iter().map(|level| level - usual))
    });
    let product = |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
    product(&one, &other) / (product(&one, &one) * product(&other, &other)).sqrt().max(FAINTEST)
}

/// Zero of none.
fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len().max(1) as f32
}
