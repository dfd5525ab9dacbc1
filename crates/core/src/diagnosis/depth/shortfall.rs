//! Lapses of one reference among several, in which a steady subtraction falls short but does not stop.
//!
//! A stretch is suspect where a reference was disturbed, or the subtraction fell and no reference did. It is a lapse
//! if the output has room throughout for the spectrum that went missing. Otherwise a machine was switched off.

use std::ops::Range;

use unhum_dsp::bands::quantile;

use super::{
    FAINTEST, STOPPED_SHARE, Snapshot,
    residue::{STAYING_SHARE, room},
};

/// A level is usual at this quantile, so that a lapse may fill most of the run. Chance puts it so many deviations up.
const USUAL_QUANTILE: f64 = 0.8;
const USUAL_DEVIATIONS: f32 = 0.84;
/// In deviations of chance: a stretch lasts while the level is low, and a sure change needs no other sign.
const LOW_DEVIATIONS: f32 = 2.0;
const SURE_DEVIATIONS: f32 = 6.0;
/// Beside a disturbed reference, this many do for the stretch as a whole.
const LIKELY_DEVIATIONS: f32 = 3.0;
/// Room is sought only for what a band lacks beyond so many.
const BAND_DEVIATIONS: f32 = 1.5;
/// No band's logarithm is taken to be steadier than this, lest one tone outvote the rest.
const LEAST_SCATTER: f32 = 0.05;
/// A knock has this many times a reference's usual power.
const KNOCK_RISE: f32 = 3.0;
/// Snapshots this far apart do not overlap. So many at the end of a take reach past it.
const APART: usize = 2;

/// How a spectrum's level moves along a run.
struct Course {
    /// The deviation of each band's logarithm by chance.
    scatters: Vec<f32>,
    /// How far each snapshot lies above the usual, in deviations of chance.
    deviations: Vec<f32>,
    /// Whether the power there has surely stopped or leapt.
    disturbed: Vec<bool>,
}

impl Course {
    fn new(spectra: &[&[f32]]) -> Self {
        let (mut levels, mut scatters) = (vec![0.0; spectra.len()], Vec::new());
        for band in 0..spectra[0].len() {
            let logs: Vec<f32> = spectra.iter().map(|bands| bands[band].max(FAINTEST).ln()).collect();
            let scatter = scatter(&logs);
            levels.iter_mut().zip(&logs).for_each(|(level, log)| *level += log / scatter);
            scatters.push(scatter);
        }
        let (usual, scatter) = (quantile(levels.iter().copied(), USUAL_QUANTILE), scatter(&levels));
        let deviations: Vec<f32> =
            levels.iter().map(|level| (level - usual) / scatter + USUAL_DEVIATIONS).collect();
        let powers = || spectra.iter().map(|bands| bands.iter().sum::<f32>());
        let usual = quantile(powers(), USUAL_QUANTILE);
        let is_disturbed = |(power, deviation): (f32, &f32)| {
            deviation.abs() > SURE_DEVIATIONS && !(STOPPED_SHARE * usual..KNOCK_RISE * usual).contains(&power)
        };
        Self { scatters, disturbed: powers().zip(&deviations).map(is_disturbed).collect(), deviations }
    }
}

/// The standard deviation from the median difference, which steps and bursts do not sway.
fn scatter(values: &[f32]) -> f32 {
    let differences = values.iter().zip(&values[APART..]).map(|(one, other)| (one - other).abs());
    quantile(differences, 0.5).max(LEAST_SCATTER)
}

/// The power left in each snapshot of a run whose subtraction is steady.
pub fn measure(run: &[Snapshot]) -> Vec<f32> {
    let mut left = vec![0.0; run.len()];
    if run[0].reference_bands.is_empty() || run.len() <= 2 * APART {
        return left;
    }
    let subtraction = Course::new(&Vec::from_iter(run.iter().map(|snapshot| &snapshot.subtracted.bands[..])));
    let references: Vec<Course> = (0..run[0].reference_bands.len())
        .map(|index| Course::new(&Vec::from_iter(run.iter().map(|one| &one.reference_bands[index][..]))))
        .collect();
    let is_disturbed = |at: usize| references.iter().any(|reference| reference.disturbed[at]);
    let is_low = |at: usize| subtraction.deviations[at] < -LOW_DEVIATIONS || is_disturbed(at);
    let fell_alone = |at: usize| {
        let lowest = references.iter().map(|reference| reference.deviations[at]).fold(0.0, f32::min);
        subtraction.deviations[at] < (2.0 * lowest).min(-SURE_DEVIATIONS)
    };
    let all: Vec<usize> = (0..run.len()).collect();
    let usual = mean_subtracted(all.iter().filter(|&&at| !is_low(at)).map(|&at| &run[at]));
    for stretch in all.chunk_by(|&one, &next| is_low(one) == is_low(next)).filter(|part| is_low(part[0])) {
        let judged: Range<usize> = stretch[0].max(1)..(stretch[0] + stretch.len()).min(run.len() - APART);
        let looks = judged.len().div_ceil(APART) as f32;
        let mean = judged.clone().map(|at| subtraction.deviations[at]).sum::<f32>() / judged.len() as f32;
        let fell_with_reference =
            judged.clone().any(is_disturbed) && mean * looks.sqrt() < -LIKELY_DEVIATIONS;
        if !fell_with_reference && !judged.clone().any(fell_alone) {
            continue;
        }
        let now = mean_subtracted(run[judged.clone()].iter());
        let missing = |deviations: f32| -> Vec<f32> {
            let least = |(usual, scatter): (&f32, &f32)| usual * (-deviations * scatter / looks.sqrt()).exp();
            let least = usual.iter().zip(&subtraction.scatters).map(least);
            least.zip(&now).map(|(least, now)| (least - now).max(0.0)).collect()
        };
        if has_stayed(&run[judged], &missing(BAND_DEVIATIONS)) {
            let missing = missing(0.0);
            for &at in stretch {
                left[at] =
                    run[at].output.bands.iter().zip(&missing).map(|(output, lack)| output.min(*lack)).sum();
            }
        }
    }
    left
}

/// Empty of none.
fn mean_subtracted<'a>(snapshots: impl Iterator<Item = &'a Snapshot> + Clone) -> Vec<f32> {
    let (count, mut mean) = (snapshots.clone().count() as f32, Vec::new());
    for Snapshot { subtracted, .. } in snapshots {
        mean.resize(subtracted.bands.len(), 0.0);
        mean.iter_mut().zip(&subtracted.bands).for_each(|(mean, band)| *mean += band / count);
    }
    mean
}

fn has_stayed(stretch: &[Snapshot], missing: &[f32]) -> bool {
    let rooms: Vec<f32> = stretch.iter().map(|snapshot| room(&snapshot.output.bands, missing)).collect();
    // The snapshot at either end may hold little of the lapse.
    let widest = rooms.windows(rooms.len().min(APART)).map(|near| near.iter().copied().fold(0.0, f32::max));
    missing.iter().any(|&power| power > 0.0) && quantile(widest, 0.1) > STAYING_SHARE
}
