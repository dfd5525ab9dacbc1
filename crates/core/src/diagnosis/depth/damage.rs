//! What cancelling did to the wanted signal, which no gap can show.

use std::{f64::consts::FRAC_PI_4, ops::Range};

use unhum_dsp::{
    bands::{Frame, quantile},
    fft::Complex32,
    level::energy,
};

use super::{FAINTEST, ReferenceFit, RunContext, Snapshot, reference_fit::GAP_QUANTILE, steady_level};

/// What was subtracted may exceed the noise's estimate by this factor before the rest counts as damage.
const NOISE_MARGIN: f64 = 1.5;
/// The noise is on where the reference has this share of its mean power.
const SOUNDING_SHARE: f64 = 0.1;
/// A fit's own error may rise to this many times what it is in the gaps.
const MISFIT_RIPPLE: f32 = 2.0;
/// The most energy that a cause can explain, over its own.
const LARGEST_EFFECT: f64 = 4.0;
/// An output this many times above its floor is the wanted signal.
const VOICE_RISE: f64 = 8.0;
/// The standard deviations by which a copy of the wanted signal must beat chance.
const SIGNIFICANCE: f64 = 5.0;
/// Mutes are sought in so many parts of a snapshot. In shorter ones, a note and the noise cancel by chance.
const MUTE_PARTS: usize = 24;
/// The primary is muted where the output has this many times its power.
const MUTED_RATIO: f64 = 300.0;

/// The power of the damage in each snapshot, given each band's floor in the primary and in the output.
pub fn measure(run: &[Snapshot], floors_before: &[f32], floors: &[f32], context: RunContext) -> Vec<f32> {
    let copies =
        context.bands.iter().enumerate().map(|(band, bins)| voice_subtracted(run, band, bins, floors[band]));
    let (copied, variance) = copies.fold((0.0, 0.0), |sums, copy| (sums.0 + copy.0, sums.1 + copy.1));
    let copied = if copied > SIGNIFICANCE * variance.sqrt() { copied } else { 0.0 };
    let wobbles =
        if context.share_of_bound == Some(0.0) { wobbles(run, context.bands) } else { vec![0.0; run.len()] };
    let by_step = context
        .share_of_bound
        .filter(|&share| share > 0.0)
        .and_then(|share| of_step(run, floors_before, context.bands, share));
    // It falls where the wanted signal is.
    let output: f32 = run.iter().map(|snapshot| snapshot.output.power()).sum();
    let share = copied.max(by_step.unwrap_or(0.0)) as f32 / output.max(FAINTEST);
    let damage = |(snapshot, wobble): (&Snapshot, f32)| {
        wobble.max(snapshot.in_mutes).max(share * snapshot.output.power())
    };
    run.iter().zip(wobbles).map(damage).collect()
}

/// The power that a stretch of output has where the primary is muted, however briefly.
pub fn power_in_mutes(primary: &[f32], output: &[f32]) -> f32 {
    let size = primary.len().div_ceil(MUTE_PARTS);
    let parts = primary.chunks(size).map(energy).zip(output.chunks(size).map(energy));
    let added = parts.filter(|&(before, after)| after.is_finite() && after > MUTED_RATIO * before);
    (added.map(|(_, after)| after).sum::<f64>() / primary.len() as f64) as f32
}

/// The power in each snapshot by which an LMS filter strayed from what it subtracts in the wanted signal's
/// gaps. That is the damage where its step varies too fast to be followed.
fn wobbles(run: &[Snapshot], bands: &[Range<usize>]) -> Vec<f32> {
    let mut wobbles = vec![0.0; run.len()];
    for (band, bins) in bands.iter().enumerate() {
        let Some(fit) = ReferenceFit::new(run, |snapshot| &snapshot.subtracted, band, bins) else { break };
        let source = |snapshot: &Snapshot| snapshot.reference_total().map_or(0.0, |frame| frame.bands[band]);
        let strays: Vec<[f32; 2]> = run
            .iter()
            .zip(fit.unexplained)
            .map(|(snapshot, stray)| [stray, source(snapshot).max(FAINTEST)])
            .collect();
        // One gain to a bin cannot copy a long filter, and what it misses is there in the gaps too.
        let misfit = quantile(strays.iter().map(|[stray, source]| stray / source), GAP_QUANTILE);
        for ((wobble, [stray, source]), snapshot) in wobbles.iter_mut().zip(strays).zip(run) {
            let most = LARGEST_EFFECT as f32 * snapshot.output.bands[band];
            *wobble += (stray - MISFIT_RIPPLE * misfit * source).max(0.0).min(most);
        }
    }
    wobbles
}

fn total<'a>(frames: impl IntoIterator<Item = &'a Frame>, band: usize) -> f64 {
    frames.into_iter().map(|frame| f64::from(frame.bands[band])).sum()
}

/// The damage that an LMS filter's adapting did. `None` if the reference is silent.
fn of_step(run: &[Snapshot], floors: &[f32], bands: &[Range<usize>], share_of_bound: f64) -> Option<f64> {
    let heard = || run.iter().filter_map(|snapshot| Some((snapshot, snapshot.reference_total()?)));
    let reference: Vec<&Frame> = heard().map(|(_, reference)| reference).collect();
    let (harm, count) = (harm_of_step(&reference, bands, share_of_bound)?, reference.len() as f64);
    let damage = |(band, bins): (usize, &Range<usize>)| {
        let output = total(heard().map(|(snapshot, _)| &snapshot.output), band);
        let subtracted = total(heard().map(|(snapshot, _)| &snapshot.subtracted), band);
        let source = total(reference.iter().copied(), band);
        // Whatever the step, no more should be subtracted than there was noise.
        let gains = heard()
            .filter(|(_, reference)| f64::from(reference.bands[band]) >= SOUNDING_SHARE * source / count)
            .map(|(snapshot, reference)| snapshot.primary.bands[band] / reference.bands[band].max(FAINTEST));
        let noise = (f64::from(floors[band]) * count).max(f64::from(steady_level(gains, bins)) * source);
        (output * harm[band]).min(subtracted).max(subtracted - NOISE_MARGIN * noise)
    };
    Some(bands.iter().enumerate().map(damage).sum())
}

/// The damage that LMS does in each band, as a share of its output there. `None` if the reference is silent.
///
/// Adapting feeds the output back through `G(ω) = η·N·Σ r(l)·exp(−jωl)`, over the lags from 1 of the
/// reference's autocorrelation. The real part of `G` is the reference's own spectrum, and its imaginary
/// part is the skirt that each strong band spreads over the others.
fn harm_of_step(reference: &[&Frame], bands: &[Range<usize>], share_of_bound: f64) -> Option<Vec<f64>> {
    let all_bins = bands[bands.len() - 1].end as f64;
    let half_angle = |bins: &Range<usize>| (bins.start + bins.end - 1) as f64 / all_bins * FRAC_PI_4;
    let offset = (0.0, reference.iter().map(|frame| f64::from(frame.offset)).sum());
    let sources = bands
        .iter()
        .enumerate()
        .map(|(band, bins)| (half_angle(bins).tan(), total(reference.iter().copied(), band)));
    let sources: Vec<(f64, f64)> = sources.chain([offset]).collect();
    let scale = share_of_bound / sources.iter().map(|(_, energy)| energy).sum::<f64>();
    let harm = |(bins, &(own, energy)): (&Range<usize>, &(f64, f64))| {
        let others = sources.iter().filter(|(other, _)| *other != own);
        let skirt: f64 = others
            .map(|(other, energy)| energy * own * (1.0 + other * other) / (own * own - other * other))
            .sum();
        scale * energy * all_bins / bins.len() as f64 + (scale * skirt).powi(2)
    };
    scale.is_finite().then(|| bands.iter().zip(&sources).map(harm).collect())
}

/// The energy of what was subtracted that is a fixed filter of the wanted signal, as it is when that leaks
/// into the reference. Chance is taken off, and the variance of doing so is given too.
fn voice_subtracted(run: &[Snapshot], band: usize, bins: &Range<usize>, floor: f32) -> (f64, f64) {
    #[derive(Clone, Default)]
    struct Sums {
        cross: Complex32,
        scatter: f32,
        voice: f32,
    }
    if bins.end > run[0].output.bins.len() {
        return (0.0, 0.0);
    }
    let subtracted = total(run.iter().map(|snapshot| &snapshot.subtracted), band) / run.len() as f64;
    let loud = ((VOICE_RISE * f64::from(floor)).max(subtracted / 2.0) as f32).max(FAINTEST);
    let mut sums = vec![Sums::default(); bins.len()];
    // Every other snapshot, since neighbours overlap and so agree by chance.
    for snapshot in run.iter().step_by(2).filter(|snapshot| snapshot.output.bands[band] > loud) {
        let cells = snapshot.subtracted.bins[bins.clone()].iter().zip(&snapshot.output.bins[bins.clone()]);
        for (sums, (subtracted, voice)) in sums.iter_mut().zip(cells) {
            let cross = subtracted * voice.conj() / loud;
            sums.cross += cross;
            sums.scatter += cross.norm_sqr();
            sums.voice += voice.norm_sqr() / loud;
        }
    }
    sums.into_iter().filter(|sums| sums.voice > 0.0).fold((0.0, 0.0), |(copied, variance), sums| {
        let voice = f64::from(sums.voice);
        let [all, chance] = [sums.cross.norm_sqr(), sums.scatter].map(|sum| f64::from(sum) / voice);
        // An effect far greater than its cause is the cause, and the other a faint copy of it.
        let scale = 2.0 * f64::from(loud) * (LARGEST_EFFECT * voice / all.max(chance)).min(1.0);
        (copied + scale * (all - chance), variance + (scale * chance).powi(2))
    })
}
