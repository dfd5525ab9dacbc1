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
const TRUSTED_QUANTILE: f64 = 0.6;
/// What was subtracted may exceed the noise's estimate by this factor before the rest counts as damage.
const NOISE_MARGIN: f64 = 1.5;
/// More parts follow the learning more closely; fewer see a fainter residue.
const LEARNING_PARTS: usize = 6;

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
        let part_frames = if harm.is_some() { count.div_ceil(LEARNING_PARTS) } else { count };
        let mut depth = Self { frames: count, ..Self::default() };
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
                left += (steady_left * output.len() as f64).max(following - 2.0 * by_chance);
                most_following += following;
            }
            let left = left.min(output);
            let damage = harm.as_ref().map_or(0.0, |harm| {
                // Whatever the step, no more should be subtracted than there was noise.
                let gain = |(heard, source): (&Frame, &Frame)| {
                    heard.bands[band] / source.bands[band].max(f32::MIN_POSITIVE)
                };
                let gain = steady_level(run.primary.iter().zip(run.reference).map(gain), bins);
                let noise = steady_noise.max(gain * total(run.reference, band));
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
        }
        depth
    }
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
    #[derive(Clone, Default)]
    struct Sums {
        cross: Complex32,
        scatter: f32,
        weighted: f32,
        energy: f32,
    }
    if bins.end > output[0].bins.len() {
        return (0.0, 0.0);
    }
    let trusted = quantile(output.iter().map(|frame| frame.bands[band]), TRUSTED_QUANTILE);
    let mut sums = vec![Sums::default(); bins.len()];
    for (output, subtracted) in output.iter().zip(subtracted) {
        let weight = output.bands[band].max(trusted).max(1e-30).recip();
        let cells = output.bins[bins.clone()].iter().zip(&subtracted.bins[bins.clone()]);
        for (sums, (output, subtracted)) in sums.iter_mut().zip(cells) {
            let cross = output * subtracted.conj() * weight;
            sums.cross += cross;
            sums.scatter += cross.norm_sqr();
            sums.weighted += subtracted.norm_sqr() * weight;
            sums.energy += subtracted.norm_sqr();
        }
    }
    sums.iter().filter(|sums| sums.weighted > 0.0).fold((0.0, 0.0), |(all, chance), sums| {
        let scale = f64::from(sums.energy) / f64::from(sums.weighted).powi(2);
        (all + scale * f64::from(sums.cross.norm_sqr()), chance + scale * f64::from(sums.scatter))
    })
}
