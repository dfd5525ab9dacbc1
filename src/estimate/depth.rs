//! How much noise a canceller removed, judged without knowing the wanted signal.
//!
//! Output power would flatter a fast filter, which lowers it by eating the voice. So the error that is
//! left is added up from what can be seen of it: the floor that shows in the wanted signal's gaps, the
//! part of the output that still follows what was subtracted, and the damage that an LMS step does.

use std::{
    f64::consts::FRAC_PI_4,
    ops::{AddAssign, Range},
};

use super::spectrum::{Frame, quantile};
use crate::dsp::fft::Complex32;

/// A band's floor is read at this quantile: lower finds shorter gaps, higher is steadier.
const FLOOR_QUANTILE: f64 = 0.12;
/// Frames louder than this quantile count for less when the output is matched with what was subtracted.
const TRUSTED_QUANTILE: f64 = 0.4;
/// A match counts only as far as it exceeds chance this many times over.
const CHANCE_MARGIN: f64 = 3.0;
/// What was subtracted may exceed the noise's estimate by this factor before the rest counts as damage.
const NOISE_MARGIN: f64 = 1.5;
/// The noise is on where the reference has this share of its mean power.
const SOUNDING_SHARE: f64 = 0.1;
/// The most energy that a cause can explain, over its own.
const LARGEST_EFFECT: f64 = 4.0;
/// More parts follow the learning more closely; fewer see a fainter residue.
const LEARNING_PARTS: usize = 6;
const PART_FRAMES: usize = 16;
/// A subtraction is steady if it is at least half its median at this quantile, and lapses below this share.
const LAPSE_QUANTILE: f64 = 0.25;
const LAPSE_SHARE: f32 = 0.05;
/// An output this many times above its floor is the wanted signal.
const VOICE_RISE: f64 = 8.0;
/// The standard deviations by which a copy of the wanted signal must beat chance.
const SIGNIFICANCE: f64 = 5.0;

/// Equally long runs of frames, which must not be empty.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub primary: &'a [Frame],
    pub output: &'a [Frame],
    pub subtracted: &'a [Frame],
    /// Needed only to judge an LMS filter.
    pub reference: &'a [Frame],
}

/// Energies over a run of frames. Those of several runs add up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Depth {
    pub frames: usize,
    pub output: f64,
    pub subtracted: f64,
    /// The noise in the primary.
    pub noise: f64,
    /// The noise in the output, whether or not the reference hears it.
    pub left: f64,
    /// The most of the output that can still be following what was subtracted.
    pub following: f64,
    /// What adapting did to the wanted signal.
    pub damage: f64,
}

impl Depth {
    /// `share_of_bound` is `Some` for an LMS filter: its step over the step's bound, or 0 if that varies.
    pub fn measure(run: Run, bands: &[Range<usize>], share_of_bound: Option<f64>) -> Self {
        let count = run.primary.len();
        let harm = share_of_bound.and_then(|share| harm_of_step(run.reference, bands, share));
        // An LMS filter may spend much of a run learning, so its residue is sought in each part.
        let part_frames = if harm.is_some() {
            count.div_ceil((count / PART_FRAMES).clamp(1, LEARNING_PARTS))
        } else {
            count
        };
        let mut depth = Self { frames: count, ..Self::default() };
        let mut taken = (0.0, 0.0);
        for (band, bins) in bands.iter().enumerate() {
            let [primary, output, subtracted] =
                [run.primary, run.output, run.subtracted].map(|run| total(run, band));
            let floor = |frames: &[Frame]| steady_level(frames.iter().map(|frame| frame.bands[band]), bins);
            let (steady_noise, steady_left) =
                ((floor(run.primary) * count as f64).min(primary), floor(run.output));
            let (mut left, mut most_following) = (0.0, 0.0);
            for (output, subtracted) in run.output.chunks(part_frames).zip(run.subtracted.chunks(part_frames))
            {
                let (following, by_chance) = following(output, subtracted, band, bins);
                left += (steady_left * output.len() as f64).max(following - CHANCE_MARGIN * by_chance);
                most_following += following;
            }
            let left = left.min(output);
            let damage = harm.as_ref().map_or(0.0, |harm| {
                // Whatever the step, no more should be subtracted than there was noise.
                let gain = |(heard, source): (&Frame, &Frame)| {
                    heard.bands[band] / source.bands[band].max(f32::MIN_POSITIVE)
                };
                let source = total(run.reference, band);
                let sounding = run.primary.iter().zip(run.reference).filter(|(_, frame)| {
                    f64::from(frame.bands[band]) >= SOUNDING_SHARE * source / count as f64
                });
                let noise = steady_noise.max(steady_level(sounding.map(gain), bins) * source);
                (output * harm[band]).min(subtracted).max(subtracted - NOISE_MARGIN * noise)
            });
            let noise = steady_noise.max(primary - output + left - damage);
            depth += Self {
                frames: 0,
                output,
                subtracted,
                noise,
                left,
                following: most_following.min(output),
                damage,
            };
            let (beyond_chance, chance) = voice_subtracted(run, band, bins, steady_left);
            taken = (taken.0 + beyond_chance, taken.1 + chance);
        }
        if taken.0 > SIGNIFICANCE * taken.1.sqrt() {
            depth.damage = depth.damage.max(taken.0);
        }
        let missed = missed(run).min(depth.output - depth.left);
        Self {
            noise: depth.noise + missed,
            left: depth.left + missed,
            following: depth.following + missed,
            ..depth
        }
    }
}

/// The noise in the frames where a steady subtraction lapsed, as it does when the reference drops out.
fn missed(run: Run) -> f64 {
    let usual = quantile(run.subtracted.iter().map(Frame::power), 0.5);
    let steady = quantile(run.subtracted.iter().map(Frame::power), LAPSE_QUANTILE) > 0.5 * usual;
    let lapses = run
        .subtracted
        .iter()
        .zip(run.output)
        .filter(|(subtracted, _)| steady && subtracted.power() < LAPSE_SHARE * usual);
    lapses.map(|(_, output)| f64::from(output.power().min(usual))).sum()
}

/// The energy of what was subtracted that is a copy of the wanted signal, as it is when that leaks into
/// the reference. Chance is taken off, and the variance of doing so is given too.
fn voice_subtracted(run: Run, band: usize, bins: &Range<usize>, floor: f64) -> (f64, f64) {
    if bins.end > run.output[0].bins.len() {
        return (0.0, 0.0);
    }
    let loud =
        (VOICE_RISE * floor).max(total(run.subtracted, band) / run.subtracted.len() as f64 / 2.0) as f32;
    let frames = run.subtracted.iter().zip(run.output).filter(|(_, output)| output.bands[band] > loud);
    let fits = explain(frames.map(|(subtracted, output)| (subtracted, output, 1.0 / loud.max(1e-30))), bins);
    fits.fold((0.0, 0.0), |(sum, variance), (all, chance)| (sum + all - chance, variance + chance * chance))
}

fn total(frames: &[Frame], band: usize) -> f64 {
    frames.iter().map(|frame| f64::from(frame.bands[band])).sum()
}

/// The damage that LMS does in each band, as a share of its output there. `None` if the reference is silent.
///
/// Adapting feeds the output back through `G(ω) = η·N·Σ r(l)·exp(−jωl)`, over the lags from 1 of the
/// reference's autocorrelation. The real part of `G` is the reference's own spectrum, and its imaginary
/// part is the skirt that each strong band spreads over the others.
fn harm_of_step(reference: &[Frame], bands: &[Range<usize>], share_of_bound: f64) -> Option<Vec<f64>> {
    let all_bins = bands[bands.len() - 1].end as f64;
    let half_angle = |bins: &Range<usize>| (bins.start + bins.end - 1) as f64 / all_bins * FRAC_PI_4;
    let offset = (0.0, reference.iter().map(|frame| f64::from(frame.offset)).sum());
    let sources =
        bands.iter().enumerate().map(|(band, bins)| (half_angle(bins).tan(), total(reference, band)));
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

impl AddAssign for Depth {
    fn add_assign(&mut self, other: Self) {
        self.frames += other.frames;
        self.output += other.output;
        self.subtracted += other.subtracted;
        self.noise += other.noise;
        self.left += other.left;
        self.following += other.following;
        self.damage += other.damage;
    }
}

/// The mean of the steady part of a band's powers. The fewer its bins, the further noise dips below its mean.
fn steady_level(powers: impl Iterator<Item = f32>, bins: &Range<usize>) -> f64 {
    f64::from(quantile(powers, FLOOR_QUANTILE)) * (1.0 + 2.9 * (bins.len() as f64).powf(-0.75))
}

/// The energy of the output that a fixed filter of what was subtracted explains, and how much of that is chance.
fn following(output: &[Frame], subtracted: &[Frame], band: usize, bins: &Range<usize>) -> (f64, f64) {
    if bins.end > output[0].bins.len() {
        return (0.0, 0.0);
    }
    let trusted = quantile(output.iter().map(|frame| frame.bands[band]), TRUSTED_QUANTILE).max(1e-30);
    let frames = output.iter().zip(subtracted);
    let fits = explain(
        frames.map(|(output, subtracted)| (output, subtracted, output.bands[band].max(trusted).recip())),
        bins,
    );
    fits.fold((0.0, 0.0), |sums, (all, chance)| (sums.0 + all, sums.1 + chance))
}

/// Fits an effect to its cause in each bin, over weighted frames. Gives the energy that each fit
/// explains, and how much it would explain by chance.
fn explain<'a>(
    frames: impl Iterator<Item = (&'a Frame, &'a Frame, f32)>,
    bins: &Range<usize>,
) -> impl Iterator<Item = (f64, f64)> {
    #[derive(Clone, Default)]
    struct Sums {
        cross: Complex32,
        scatter: f32,
        weighted: f32,
        energy: f32,
    }
    let mut sums = vec![Sums::default(); bins.len()];
    for (effect, cause, weight) in frames {
        let cells = effect.bins[bins.clone()].iter().zip(&cause.bins[bins.clone()]);
        for (sums, (effect, cause)) in sums.iter_mut().zip(cells) {
            let cross = effect * cause.conj() * weight;
            sums.cross += cross;
            sums.scatter += cross.norm_sqr();
            sums.weighted += cause.norm_sqr() * weight;
            sums.energy += cause.norm_sqr();
        }
    }
    sums.into_iter().filter(|sums| sums.weighted > 0.0).map(|sums| {
        let scale = f64::from(sums.energy) / f64::from(sums.weighted).powi(2);
        let [all, chance] = [sums.cross.norm_sqr(), sums.scatter].map(|sum| scale * f64::from(sum));
        // An effect far greater than its cause is the cause, and the other a faint copy of it.
        let share = (LARGEST_EFFECT * f64::from(sums.energy) / all.max(chance)).min(1.0);
        (share * all, share * chance)
    })
}
