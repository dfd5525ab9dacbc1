//! How much noise a canceller removed, judged without knowing the wanted signal.
//!
//! Output power would flatter a fast filter, which lowers it by eating the voice, and the floor in the
//! output's gaps would slight a good one, whose floor is the room or a ringing note. So what was subtracted
//! is taken as a profile of the noise, and only what resembles it counts as noise left. To that are added
//! lapses, damage, and the error that no canceller could have avoided under so much wanted signal.

mod damage;
mod lines;
mod reference_fit;
mod residue;
mod shortfall;
#[cfg(test)]
mod tests;
mod unsteady;

use std::{
    ops::{AddAssign, Range},
    sync::Arc,
};

use unhum_dsp::{
    bands,
    bands::{Frame, quantile},
    fft::Complex32,
};

pub use self::damage::power_in_mutes;
use self::{lines::Lines, reference_fit::ReferenceFit};

/// A band's floor is read at this quantile: lower finds shorter gaps, higher is steadier.
const FLOOR_QUANTILE: f64 = 0.12;
/// Below this share of its usual power, a noise or a subtraction has stopped.
const STOPPED_SHARE: f32 = 0.1;
/// A subtraction is steady if it is at least half its median at this quantile.
const STEADY_QUANTILE: f64 = 0.25;
/// Noise with more than this share of its power in lines is judged by them alone.
const TONAL_SHARE: f32 = 0.85;
/// The quietest share of a bin's moments is not trusted to be as quiet as it looks.
const TRUSTED_QUANTILE: f64 = 0.015;
/// Stands in for zero where something is divided by a power.
const FAINTEST: f32 = 1e-30;

/// The same stretch of each signal.
#[derive(Clone)]
pub struct Snapshot {
    /// The time that it stands for, which is more than its own where few are taken.
    pub seconds: f64,
    /// Only its bands are needed.
    pub primary: Frame,
    /// Needed only to judge an LMS filter.
    pub references: Option<Arc<ReferenceFrames>>,
    /// The bands of each reference, where there are several.
    pub reference_bands: Arc<[Vec<f32>]>,
    pub output: Frame,
    pub subtracted: Frame,
    /// See `power_in_mutes`.
    pub in_mutes: f32,
}

impl Snapshot {
    /// The powers of all the references together.
    pub fn reference_total(&self) -> Option<&Frame> {
        self.references.as_ref().map(|spectra| &spectra.total)
    }
}

/// The references in one snapshot.
pub struct ReferenceFrames {
    /// The bins of each.
    each: Vec<Vec<Complex32>>,
    total: Frame,
}

impl ReferenceFrames {
    pub fn new(frames: Vec<Frame>) -> Self {
        let mut total = Frame { bins: Vec::new(), bands: Vec::new(), offset: 0.0 };
        for frame in &frames {
            total.bands.resize(frame.bands.len(), 0.0);
            total.bands.iter_mut().zip(&frame.bands).for_each(|(total, band)| *total += band);
            total.offset += frame.offset;
        }
        Self { each: frames.into_iter().map(|frame| frame.bins).collect(), total }
    }
}

/// What is known of a run beside its snapshots.
#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    pub bands: &'a [Range<usize>],
    /// How many frames the canceller has had to learn from.
    pub learnt_frames: f32,
    /// `Some` for an LMS filter: its step over the step's bound, or 0 if that varies.
    pub share_of_bound: Option<f64>,
}

/// Energies, as mean square times seconds. Those of several snapshots add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Depth {
    pub frames: usize,
    pub seconds: f64,
    pub output: f64,
    pub subtracted: f64,
    /// The noise that the canceller went after, in the primary and in the output.
    pub noise: f64,
    pub noise_left: f64,
    /// All the noise, whether or not it could be cancelled. Doubt counts against the canceller.
    pub background: f64,
    pub background_left: f64,
    /// What was done to the wanted signal. It is no part of the noise left.
    pub damage: f64,
}

/// The spectrum that is subtracted while anything is.
#[derive(Clone)]
pub struct NoiseProfile {
    bins: Vec<f32>,
    bands: Vec<f32>,
    power: f32,
    /// Bursts lift the mean, but not this.
    median_power: f32,
    /// Whether it keeps its level, so that a gap in it may be a lapse.
    steady: bool,
}

impl NoiseProfile {
    /// The `earlier` one stays if next to nothing was subtracted in this run. `None` if nothing ever was.
    pub fn new(run: &[Snapshot], earlier: Option<&Self>) -> Option<Self> {
        let powers: Vec<f32> = run.iter().map(|snapshot| snapshot.subtracted.power()).collect();
        let mean = powers.iter().sum::<f32>() / powers.len() as f32;
        if powers.is_empty() || mean <= earlier.map_or(FAINTEST, |old| STOPPED_SHARE.powi(2) * old.power) {
            return earlier.cloned();
        }
        let above = |least: f32| powers.iter().copied().filter(move |&power| power >= least);
        let least = STOPPED_SHARE * quantile(above(STOPPED_SHARE.powi(2) * mean), 0.5);
        let (count, first) = (above(least).count() as f32, &run[0].subtracted);
        let (mut bins, mut bands) = (vec![FAINTEST; first.bins.len()], vec![FAINTEST; first.bands.len()]);
        for (Snapshot { subtracted, .. }, _) in run.iter().zip(&powers).filter(|(_, power)| **power >= least)
        {
            bins.iter_mut()
                .zip(&subtracted.bins)
                .skip(1)
                .for_each(|(sum, bin)| *sum += bin.norm_sqr() / count);
            bands.iter_mut().zip(&subtracted.bands).for_each(|(sum, band)| *sum += band / count);
        }
        let median_power = quantile(above(least), 0.5);
        let steady = quantile(above(least), STEADY_QUANTILE) > 0.5 * median_power;
        Some(Self { power: bands.iter().sum(), bins, bands, median_power, steady })
    }

    fn has_stopped(&self, snapshot: &Snapshot) -> bool {
        self.steady && snapshot.subtracted.power() < STOPPED_SHARE * self.power.min(self.median_power)
    }
}

/// One depth for each snapshot of a run, which must not be empty.
pub fn measure(run: &[Snapshot], profile: Option<&NoiseProfile>, context: RunContext) -> Vec<Depth> {
    // A mute says nothing of the floor under the sound around it.
    let least = profile.map_or(FAINTEST, |profile| STOPPED_SHARE * profile.power);
    let floors = |frame: fn(&Snapshot) -> &Frame| -> Vec<f32> {
        let sounding = || run.iter().filter(|snapshot| snapshot.primary.power() >= least).map(frame);
        let floor = |(band, bins)| steady_level(sounding().map(|frame: &Frame| frame.bands[band]), bins);
        context.bands.iter().enumerate().map(floor).collect()
    };
    let usual = profile.filter(|profile| profile.steady).map(|_| floors(|snapshot| &snapshot.subtracted));
    let (floors_before, floors) = (floors(|snapshot| &snapshot.primary), floors(|snapshot| &snapshot.output));
    let [floor_before, floor] = [&floors_before, &floors].map(|floors| floors.iter().sum::<f32>());
    let left = match profile {
        Some(profile) => noise_left(run, profile, &floors, context),
        None => vec![[0.0; 2]; run.len()],
    };
    let damage = damage::measure(run, &floors_before, &floors, context);
    let least_subtracted = quantile(run.iter().map(|snapshot| snapshot.subtracted.power()), FLOOR_QUANTILE);
    let depth = |((snapshot, left), damage): ((&Snapshot, [f32; 2]), f32)| {
        let [primary, output, subtracted] =
            [&snapshot.primary, &snapshot.output, &snapshot.subtracted].map(Frame::power);
        // Damage that shows in a gap has been seen as noise too.
        let [likely, at_most] = left.map(|left| (left - damage).max(0.0));
        let removed = (subtracted - damage).max(subtracted.min(floor_before).min(least_subtracted));
        // The fall in power tells how what is left lines up with what was removed, but chance sways it too.
        let [least, most] = [-1.0, 1.0].map(|side| (removed.sqrt() + side * likely.sqrt()).powi(2));
        let floor =
            floor.min(output) + usual.as_ref().map_or(0.0, |usual| residue::swell(snapshot, &floors, usual));
        let energy = |power: f32| f64::from(power) * snapshot.seconds;
        Depth {
            frames: 1,
            seconds: snapshot.seconds,
            output: energy(output),
            subtracted: energy(subtracted),
            noise: energy((primary - output + likely - damage).max(least).min(most)),
            noise_left: energy(likely),
            background: energy(floor_before.min(primary).max((removed - at_most).max(0.0) + floor)),
            background_left: energy(at_most.max(floor)),
            damage: energy(damage),
        }
    };
    run.iter().zip(left).zip(damage).map(depth).collect()
}

/// The power of the noise that is left in each snapshot: what is likely, and the most that there are signs of.
fn noise_left(
    run: &[Snapshot],
    profile: &NoiseProfile,
    floors: &[f32],
    context: RunContext,
) -> Vec<[f32; 2]> {
    let lines = Lines::new(profile);
    let on_lines = lines.residue(run);
    let tonal = lines.share > TONAL_SHARE;
    let (broad, steady_share) = match tonal {
        true => (vec![[0.0; 2]; run.len()], 0.0),
        false => (residue::broadband(run, profile), residue::steady_share(floors, profile)),
    };
    let room = |snapshot: &Snapshot| match tonal {
        true => lines.room(snapshot),
        false => residue::room(&snapshot.output.bands, &profile.bands),
    };
    let missed = residue::missed(run, profile, room);
    let dropped = residue::dropped(run, profile);
    let short = if profile.steady { shortfall::measure(run) } else { vec![0.0; run.len()] };
    let unsteady = unsteady::measure(run);
    let unlearnt = residue::unlearnt(run, context.bands, floors);
    let unseen_share = unavoidable_share(run, context.learnt_frames);
    let left = |(index, snapshot): (usize, &Snapshot)| {
        let subtracted = snapshot.subtracted.power();
        // A floor says nothing of what is left under a burst.
        let steady = steady_share * subtracted.min(profile.power);
        let seen = on_lines[index].max(steady);
        let seen =
            [&missed, &dropped, &short, &unlearnt].iter().fold(seen, |seen, left| seen.max(left[index]));
        [0, 1].map(|doubt| {
            let seen = seen.max(broad[index][doubt]).max(unsteady[index][doubt]);
            seen.min(snapshot.output.power()) + unseen_share * subtracted
        })
    };
    run.iter().enumerate().map(left).collect()
}

/// The share of the noise that hides under the wanted signal however well a canceller learns: the
/// Cramér–Rao bound on each bin's gain, `1 / Σ |subtracted|² / |output|²`.
fn unavoidable_share(run: &[Snapshot], learnt_frames: f32) -> f32 {
    let bins = run[0].output.bins.len();
    let (mut error, mut total, mut covers) = (0.0, FAINTEST, Vec::new());
    for bin in 1..bins - 1 {
        covers.clear();
        covers
            .extend(run.iter().map(|snapshot| bands::power(&snapshot.output.bins[bin - 1..=bin + 1]) / 3.0));
        let trusted = quantile(covers.iter().copied(), TRUSTED_QUANTILE).max(FAINTEST);
        let (mut information, mut power) = (0.0, 0.0);
        for (snapshot, cover) in run.iter().zip(&covers) {
            let subtracted = snapshot.subtracted.bins[bin].norm_sqr();
            information += subtracted / cover.max(trusted);
            power += subtracted;
        }
        error += power / (information * learnt_frames / run.len() as f32).max(1.0);
        total += power;
    }
    error / total
}

/// The mean of the steady part of a band's powers, or 0 of none. The fewer its bins, the further noise
/// dips below its mean.
fn steady_level(powers: impl Iterator<Item = f32>, bins: &Range<usize>) -> f32 {
    let powers: Vec<f32> = powers.collect();
    if powers.is_empty() {
        return 0.0;
    }
    let mean = powers.iter().sum::<f32>() / powers.len() as f32;
    (quantile(powers, FLOOR_QUANTILE) * (1.0 + 2.9 * (bins.len() as f32).powf(-0.75))).min(mean)
}

impl Depth {
    /// All that is wrong with the output, of the noise that the canceller went after.
    pub fn error(&self) -> f64 {
        self.noise_left + self.damage
    }

    /// With the time and every energy multiplied by `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            frames: self.frames,
            seconds: factor * self.seconds,
            output: factor * self.output,
            subtracted: factor * self.subtracted,
            noise: factor * self.noise,
            noise_left: factor * self.noise_left,
            background: factor * self.background,
            background_left: factor * self.background_left,
            damage: factor * self.damage,
        }
    }
}

impl AddAssign for Depth {
    fn add_assign(&mut self, other: Self) {
        self.frames += other.frames;
        self.seconds += other.seconds;
        self.output += other.output;
        self.subtracted += other.subtracted;
        self.noise += other.noise;
        self.noise_left += other.noise_left;
        self.background += other.background;
        self.background_left += other.background_left;
        self.damage += other.damage;
    }
}

impl<'a> std::iter::Sum<&'a Self> for Depth {
    fn sum<I: Iterator<Item = &'a Self>>(depths: I) -> Self {
        let mut total = Self::default();
        depths.for_each(|&depth| total += depth);
        total
    }
}
