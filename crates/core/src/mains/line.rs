//! How one spectral line behaves over time, from evenly spaced readings of its complex amplitude.
//!
//! Hum holds one amplitude, which shows whenever the wanted sound leaves a gap. A plucked note fades. A sequenced
//! loop has lines as steady as hum's, but between the beats its amplitude goes through the same motions again.

use std::{f32::consts::PI, ops::AddAssign};

use unhum_dsp::{
    fft::{Complex32, ComplexFft, plan_complex},
    lanes::TINY,
};

/// The readings in the windows that look for a gap. Fewer would hold still by chance.
const GAP_READINGS: [usize; 2] = [8, 16];
/// In a gap the amplitude moves by less than this share in a second, which no drum's ring does.
const SLOWEST_DRIFT: f32 = 0.6;
/// And it ripples by less than this share, which no fast run of notes does.
const SLIGHTEST_RIPPLE: f32 = 0.04;
/// An error in the frequency turns a line faster by its order. From this order on, the allowance grows with it.
const PLAIN_ORDERS: f32 = 3.0;
/// The readings in the windows that measure how the level moves, and how far from the line's their power may lie.
const MOTION_READINGS: usize = 16;
const MOTION_RANGE: f32 = 4.0;
/// A level that changes by less than this share in a second holds. The slowest strings fade about twice as fast.
const SLOWEST_FADE: f32 = 0.13;
/// The standard deviations by which a change must pass that.
const MOTION_SIGMAS: f32 = 3.0;
/// The readings on either side over which the residual's power is taken for a weight.
const WEIGHT_REACH: usize = 3;
const REWEIGHTINGS: usize = 3;
/// No reading counts as better than this share of the line's power, so that one moment cannot decide.
const FINEST_READING: f32 = 1e-4;
/// Neighbouring readings overlap, so each amounts to about this much of an independent one.
const INDEPENDENCE: f32 = 0.4;
/// One bar at 120 beats a minute.
const LONGEST_LOOP_SECONDS: f32 = 2.05;
/// Longer than any loop, and short beside the turning of a line that is 0.1% off the grid.
const LOCAL_MEAN_SECONDS: f32 = 3.0;
/// Chance gives about this much.
pub const SOME_REPETITION: f32 = 0.25;
/// Held notes are told from a loop in segments of this many readings, within which few of them change.
const SEGMENT_READINGS: usize = 32;
/// What a held note beside the line leaves must be this share of the power before it can count as a loop.
const LEAST_LOOP_SHARE: f32 = 0.05;

#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    /// How long the readings last, less those that are missing.
    pub seconds: f64,
    /// The squared amplitude that lies under everything else.
    pub power: f32,
    /// That power over the variance of its estimate: about one where there is no line.
    pub significance: f32,
    /// The greatest power at which the line was heard alone. Zero if it never was.
    pub power_in_gaps: f32,
    /// The share of the sound around the line that comes again after some fixed time, in phase with the line.
    pub repetition: f32,
    /// The power of the plain mean over that of the strongest pair of sidebands, as a loop would have them.
    pub isolation: f32,
    /// How far the amplitudes of the two halves lie apart, as a share of their size, allowing for their errors.
    /// `None` where nothing repeats, as only there is it of use.
    pub halves_apart: Option<f32>,
    /// Whether it is known to turn with the reference's hum, and not with a sequencer's clock.
    pub follows_the_grid: bool,
    /// The mean power of the readings, whatever it is made of.
    pub plain_power: f32,
    pub motion: Motion,
}

/// Of the windows in which the line was heard at about its power: in how many its level clearly held, fell or rose.
#[derive(Clone, Copy, Debug, Default)]
pub struct Motion {
    pub windows: u32,
    pub still: u32,
    pub falling: u32,
    pub rising: u32,
}

impl AddAssign for Motion {
    fn add_assign(&mut self, other: Self) {
        self.windows += other.windows;
        self.still += other.still;
        self.falling += other.falling;
        self.rising += other.rising;
    }
}

/// Scratch space. Only `new` and `clone` allocate.
#[derive(Clone)]
pub struct Examiner {
    step_seconds: f32,
    residual: Vec<Complex32>,
    weights: Vec<f32>,
    /// For each lag: the autocorrelation in one segment, and the sums of its real part and of its magnitude.
    segment: Vec<Complex32>,
    totals: Vec<(f32, f32)>,
    fft: ComplexFft,
    spectrum: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Examiner {
    pub fn new(most_readings: usize, step_seconds: f64) -> Self {
        let lags = (LONGEST_LOOP_SECONDS / step_seconds as f32) as usize + 2;
        let fft = plan_complex((2 * most_readings).next_power_of_two());
        Self {
            step_seconds: step_seconds as f32,
            residual: vec![Complex32::ZERO; most_readings],
            weights: vec![0.0; most_readings],
            segment: vec![Complex32::ZERO; lags],
            totals: vec![(0.0, 0.0); lags],
            spectrum: vec![Complex32::ZERO; fft.len()],
            scratch: vec![Complex32::ZERO; fft.get_inplace_scratch_len()],
            fft,
        }
    }

    /// Examines the line of a harmonic of this `order`. A reading of exactly zero is one that is missing.
    pub fn examine(&mut self, readings: &[Complex32], order: usize) -> Line {
        let (gain, information) = self.fit(readings);
        let repetition = self.repetition(readings);
        Line {
            seconds: readings.iter().filter(|reading| **reading != Complex32::ZERO).count() as f64
                * f64::from(self.step_seconds),
            power: gain.norm_sqr(),
            significance: gain.norm_sqr() * information,
            power_in_gaps: self.power_in_gaps(readings, order),
            repetition,
            halves_apart: (repetition > SOME_REPETITION).then(|| self.halves_apart(readings)),
            follows_the_grid: false,
            isolation: self.isolation(readings),
            plain_power: readings.iter().map(Complex32::norm_sqr).sum::<f32>() / readings.len().max(1) as f32,
            motion: self.motion(readings, gain.norm_sqr()),
        }
    }

    /// The steady amplitude and the inverse of its variance, by iteratively reweighted least squares from zero.
    /// So a line that was absent for a while is not found at all.
    fn fit(&mut self, readings: &[Complex32]) -> (Complex32, f32) {
        let (mut gain, mut information) = (Complex32::ZERO, 0.0);
        for _ in 0..REWEIGHTINGS {
            let mut pull = Complex32::ZERO;
            information = 0.0;
            for (index, (weight, reading)) in self.weights.iter_mut().zip(readings).enumerate() {
                let around = &readings
                    [index.saturating_sub(WEIGHT_REACH)..readings.len().min(index + WEIGHT_REACH + 1)];
                let power =
                    around.iter().map(|other| (other - gain).norm_sqr()).sum::<f32>() / around.len() as f32;
                let trust = INDEPENDENCE * f32::from(*reading != Complex32::ZERO);
                *weight = trust / (power + FINEST_READING * gain.norm_sqr() + TINY);
                (pull, information) = (pull + reading * *weight, information + *weight);
            }
            gain = pull / (information + TINY);
        }
        (gain, information)
    }

    fn halves_apart(&mut self, readings: &[Complex32]) -> f32 {
        let (early, late) = readings.split_at(readings.len() / 2);
        let [(first, first_information), (second, second_information)] =
            [early, late].map(|half| self.fit(half));
        let variance = (first_information + TINY).recip() + (second_information + TINY).recip();
        (((first - second).norm_sqr() + variance) / (first.norm() * second.norm() + TINY)).sqrt()
    }

    /// Fits a straight line in each window. An error in the frequency turns the amplitude, but leaves its level.
    fn motion(&self, readings: &[Complex32], power: f32) -> Motion {
        let length = MOTION_READINGS as f32;
        let time = |index: usize| index as f32 - (length - 1.0) / 2.0;
        let spread = length * (length * length - 1.0) / 12.0;
        let mut motion = Motion::default();
        for window in readings.windows(MOTION_READINGS).rev().step_by(MOTION_READINGS / 2) {
            let timed = || window.iter().enumerate().map(|(index, reading)| (time(index), reading));
            let mean = window.iter().sum::<Complex32>() / length;
            let slope = timed().map(|(time, reading)| reading * time).sum::<Complex32>() / spread;
            let variance =
                timed().map(|(time, reading)| (reading - mean - slope * time).norm_sqr()).sum::<f32>()
                    / length;
            let level = mean.norm_sqr() + TINY;
            if level > MOTION_RANGE * power || power > MOTION_RANGE * level {
                continue;
            }
            let growth = (slope * mean.conj()).re / level / self.step_seconds;
            // Half of the residual is in phase with the line.
            let deviation = (0.5 * variance / (INDEPENDENCE * spread * level)).sqrt() / self.step_seconds;
            let clearly = SLOWEST_FADE + MOTION_SIGMAS * deviation;
            motion += Motion {
                windows: 1,
                still: (growth.abs() + deviation < SLOWEST_FADE).into(),
                falling: (growth < -clearly).into(),
                rising: (growth > clearly).into(),
            };
        }
        motion
    }

    fn power_in_gaps(&self, readings: &[Complex32], order: usize) -> f32 {
        let in_windows_of = |length: usize| {
            let drift = SLOWEST_DRIFT * (order as f32 / PLAIN_ORDERS).max(1.0);
            // The variance of a straight line about its middle is a twelfth of its rise squared.
            let allowed =
                ((drift * length as f32 * self.step_seconds).powi(2) / 12.0).min(SLIGHTEST_RIPPLE.powi(2));
            let alone = move |window: &[Complex32]| {
                let mean = window.iter().sum::<Complex32>() / length as f32;
                let variance =
                    window.iter().map(|reading| (reading - mean).norm_sqr()).sum::<f32>() / length as f32;
                if variance < allowed * mean.norm_sqr() { mean.norm_sqr() } else { 0.0 }
            };
            readings.windows(length).rev().step_by(length / 4).map(alone)
        };
        GAP_READINGS.into_iter().flat_map(in_windows_of).fold(0.0, f32::max)
    }

    /// The notes of a chord may lie on both sides of the line too, but seldom at the same distance.
    fn isolation(&mut self, readings: &[Complex32]) -> f32 {
        self.spectrum.fill(Complex32::ZERO);
        for (index, (cell, reading)) in self.spectrum.iter_mut().zip(readings).enumerate() {
            *cell = reading * (PI * (index as f32 + 0.5) / readings.len() as f32).sin().powi(2);
        }
        self.fft.process_with_scratch(&mut self.spectrum, &mut self.scratch);
        let size = self.spectrum.len();
        // The window's main lobe reaches two bins of the readings' own spectrum, and its first sidelobe three.
        let pairs = (3 * size / readings.len().max(1)..size / 2)
            .map(|bin| self.spectrum[bin].norm_sqr().min(self.spectrum[size - bin].norm_sqr()));
        self.spectrum[0].norm_sqr() / pairs.fold(TINY, f32::max)
    }

    /// A loop's autocorrelation falls and comes back to one. That of a note held beside the line turns, but its
    /// magnitude never falls, so only the rise from the least magnitude counts.
    fn repetition(&mut self, readings: &[Complex32]) -> f32 {
        let residual = &mut self.residual[..readings.len()];
        // The mean is local, or a loop's line that slowly turns against the grid would hide the rest.
        let span = readings.len().min((LOCAL_MEAN_SECONDS / self.step_seconds) as usize + 1);
        let heard = |reading: &Complex32| f32::from(*reading != Complex32::ZERO);
        let mut sum: Complex32 = readings[..span].iter().sum();
        let mut count: f32 = readings[..span].iter().map(heard).sum();
        for (index, (rest, reading)) in residual.iter_mut().zip(readings).enumerate() {
            if let Some(first) = index.checked_sub(span / 2 + 1).filter(|first| first + span < readings.len())
            {
                sum += readings[first + span] - readings[first];
                count += heard(&readings[first + span]) - heard(&readings[first]);
            }
            *rest = (reading - sum / count.max(1.0)) * heard(reading);
        }
        let lags = self.totals.len().min(2 * readings.len() / 3);
        self.totals.fill((0.0, 0.0));
        for start in (0..residual.len()).step_by(SEGMENT_READINGS) {
            self.segment.fill(Complex32::ZERO);
            for (index, earlier) in residual.iter().enumerate().skip(start).take(SEGMENT_READINGS) {
                for (sum, later) in self.segment[..lags].iter_mut().zip(&residual[index..]) {
                    *sum += later * earlier.conj();
                }
            }
            for ((real, magnitude), sum) in self.totals.iter_mut().zip(&self.segment) {
                (*real, *magnitude) = (*real + sum.re, *magnitude + sum.norm_sqr().sqrt());
            }
        }
        let (mut least, mut most) = (1.0f32, 0.0f32);
        for (lag, (real, magnitude)) in self.totals[..lags].iter().enumerate().skip(1) {
            let overlap = self.totals[0].0 * (1.0 - lag as f32 / readings.len() as f32) + TINY;
            least = least.min(magnitude / overlap);
            most = most.max(((real / overlap).min(1.0) - least) / (1.0 - least).max(LEAST_LOOP_SHARE));
        }
        most
    }
}
