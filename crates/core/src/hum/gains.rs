//! A Kalman filter on the level and slope of sixteen harmonics, under one belief about their process noise.

use fearless_simd::{f32x16, prelude::*};
use unhum_dsp::lanes::{LANES, Lane, Packed, TINY, Wide, load, splat};

use super::readings::{WINDOWS, WindowedReading, delay_hops, spread_hops};

/// The variance of the first look, over its power.
const FIRST_VARIANCE: f32 = 10.0;
/// The share of a slope that is left after a hop, so that a blind spell does not run away with it.
const DAMPING: f32 = 0.995;
/// The share of a surprise that is put down to the wanted signal, up to so many times the unrest seen
/// with it. More spares notes that sit on a harmonic; less recovers sooner from a wrong level.
const SURPRISE_WANTED: f32 = 0.35;
const SURPRISE_LIMIT: f32 = 6.0;
/// The noise of each window is raised by this. The shortest often looks quiet by mere chance.
const WARINESS: [f32; WINDOWS.len()] = [2.5, 1.0, 1.0, 1.0];
/// Noise falls away this many times within a window, but keeps at least this share for a hop.
const RELEASES_PER_WINDOW: f32 = 3.0;
const LEAST_RELEASE: f32 = 0.3;
/// A level's variance is raised when taking it off raises the power by this factor, on a mean taken at this pace.
const HARM_FACTOR: f32 = 2.0;
const HARM_PACE: f32 = 0.03;

/// How fast the variances grow in one hop, as a share of the harmonic's power.
#[derive(Clone, Copy)]
pub struct ProcessNoise {
    pub level: f32,
    pub slope: f32,
}

#[derive(Clone, Copy)]
pub struct Gains {
    /// At the time of the newest reading, and its change in a hop.
    level: Packed,
    slope: Packed,
    level_variance: Lane,
    covariance: Lane,
    slope_variance: Lane,
    /// For each window, the variance that one hop's worth of it has.
    noise: [Lane; WINDOWS.len()],
    /// Above zero where the level has been doing harm.
    harm: Lane,
}

impl Gains {
    pub const SILENT: Self = Self {
        level: Packed::ZERO,
        slope: Packed::ZERO,
        level_variance: [0.0; LANES],
        covariance: [0.0; LANES],
        slope_variance: [0.0; LANES],
        noise: [[0.0; LANES]; WINDOWS.len()],
        harm: [0.0; LANES],
    };

    #[inline(always)]
    pub fn from_first<S: Simd>(simd: S, view: &WindowedReading) -> Self {
        let power = view.mean.load(simd).power() + load(simd, &view.between);
        Self { level: view.mean, level_variance: (power * FIRST_VARIANCE).to_array(), ..Self::SILENT }
    }

    /// The same level, with no slope.
    pub fn steadied(&self) -> Self {
        Self { level: self.level, level_variance: self.level_variance, noise: self.noise, ..Self::SILENT }
    }

    /// Moves on by one hop. `carried` is the part of the gain that is accounted for elsewhere.
    #[inline(always)]
    pub fn advance<S: Simd>(
        &mut self,
        simd: S,
        process_noise: ProcessNoise,
        carried: Wide<S>,
        recent: &WindowedReading,
    ) {
        let slope = self.slope.load(simd);
        let level = self.level.load(simd) + slope;
        let power = (level + carried).power();
        let (heard, left) =
            ((recent.mean.load(simd) + carried).power(), (recent.mean.load(simd) - level).power());
        let harm = load(simd, &self.harm);
        let harm = ((left - heard * HARM_FACTOR) / (left + heard + TINY) - harm).mul_add(HARM_PACE, harm);

        let (joint, slope_variance) = (load(simd, &self.covariance), load(simd, &self.slope_variance));
        let level_variance = load(simd, &self.level_variance)
            + joint * 2.0
            + slope_variance
            + (power + left) * process_noise.level;
        self.level_variance = level_variance.max(harm * left.min(power)).to_array();
        self.covariance = ((joint + slope_variance) * DAMPING).to_array();
        self.slope_variance =
            power.mul_add(process_noise.slope, slope_variance * (DAMPING * DAMPING)).to_array();
        (self.level, self.slope, self.harm) = (level.pack(), slope.scaled(DAMPING).pack(), harm.to_array());
    }

    /// What a window shows that was not expected, and its variance for one hop's worth.
    #[inline(always)]
    pub fn surprise<S: Simd>(&self, simd: S, window: usize, view: &WindowedReading) -> (Wide<S>, f32x16<S>) {
        let slope = self.slope.load(simd);
        let surprise = view.mean.load(simd) - self.level.load(simd).plus_scaled(slope, -delay_hops(window));
        let unrest = (view.slope.load(simd) - slope)
            .power()
            .mul_add(spread_hops(window).powi(2), load(simd, &view.between));
        let hops = (WINDOWS[window] + 1) as f32;
        let power = (unrest + (surprise.power() * SURPRISE_WANTED).min(unrest * SURPRISE_LIMIT))
            * hops
            * WARINESS[window];
        let release = (1.0 - RELEASES_PER_WINDOW / hops).max(LEAST_RELEASE);
        let noise = power.max((load(simd, &self.noise[window]) - power).mul_add(release, power));
        (surprise, noise + TINY)
    }

    #[inline(always)]
    pub fn observe<S: Simd>(&mut self, simd: S, window: usize, view: &WindowedReading) {
        let (surprise, noise) = self.surprise(simd, window, view);
        self.noise[window] = noise.to_array();
        let delay = delay_hops(window);
        let (level_variance, joint, slope_variance) =
            (self.variance(simd), load(simd, &self.covariance), load(simd, &self.slope_variance));
        let (level_link, slope_link) = (level_variance - joint * delay, joint - slope_variance * delay);
        let trust = (noise + (level_link - slope_link * delay).max(0.0)).recip();
        let (level_gain, slope_gain) = (level_link * trust, slope_link * trust);
        self.level = self.level.load(simd).plus_scaled(surprise, level_gain).pack();
        self.slope = self.slope.load(simd).plus_scaled(surprise, slope_gain).pack();
        let level_variance = (level_variance - level_gain * level_link).max(0.0);
        let slope_variance = (slope_variance - slope_gain * slope_link).max(0.0);
        // After digital silence, rounding could leave a covariance that no variances allow.
        let largest_joint = level_variance.sqrt() * slope_variance.sqrt();
        self.covariance = (joint - level_gain * slope_link).min(largest_joint).max(-largest_joint).to_array();
        (self.level_variance, self.slope_variance) = (level_variance.to_array(), slope_variance.to_array());
    }

    #[inline(always)]
    pub fn variance<S: Simd>(&self, simd: S) -> f32x16<S> {
        load(simd, &self.level_variance)
    }

    /// The gain `hops` ahead, shrunk while uncertain, so that a harmonic that is not there is not added.
    #[inline(always)]
    pub fn predict<S: Simd>(&self, simd: S, hops: f32) -> Wide<S> {
        let gain = self.level.load(simd).plus_scaled(self.slope.load(simd), hops);
        let unsure = (self.variance(simd) / (gain.power() + TINY)).min(1.0);
        gain.scaled(splat(simd, 1.0) - unsure * unsure)
    }
}
