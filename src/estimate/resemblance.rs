//! Whether a primary and its reference are two copies of one take, which cancelling would turn into silence.
//!
//! Noise alone through a plain path is a filtered copy too, so likeness is not enough. In copies, the sound
//! that they share comes and goes as speech and music do, neither is more than mildly equalised against the
//! other, and where they differ, as by dither or lossy coding, the primary has no sound of its own.

use std::ops::Range;

use super::{
    coherence::Relation,
    lag::LowBand,
    spectrum::{Analyser, Frame, power, quantile, widening_bands},
};
use crate::dsp::{
    fft::Complex32,
    level::{decibels, dot, energy},
};

/// The signals are compared so much at a time. Longer bridges a greater offset; shorter tells sooner.
const WINDOW_SECONDS: f64 = 4.0;
const LONGEST_WINDOW_FRAMES: usize = 1 << 20;
const FRAME_SECONDS: f64 = 0.04;
/// Fewer frames show neither bursts nor a floor.
const FEWEST_FRAMES: usize = 16;
/// Codecs and resamplers keep this range, and rumble filters leave it alone.
const COMPARED_HZ: [f64; 2] = [120.0, 3500.0];
/// Even coarse lossy coding leaves less than this share of a copy unexplained.
const UNEXPLAINED_SHARE: f64 = 0.2;
/// Padding and room tone may be all that the first windows hold, and they need not be alike.
const PATIENT_WINDOWS: usize = 4;
/// Mild equalisation turns by `SWING_DB` or more only so many times. The paths of real sound turn far more often.
const MOST_SWINGS: usize = 4;
const SWING_DB: f64 = 3.0;
/// The gain is read in groups of this many bins, where the reference explains this share of them.
const GAIN_BINS: usize = 2;
const TELLING_COHERENCE: f32 = 0.8;
/// The primary has a sound of its own where so many bands differ this many times more than coding would explain.
const OWN_BANDS: usize = 2;
const OWN_RISE: f32 = 100.0;
/// Less will do where it is this many times louder than the reference foretells, since coding keeps the level.
const LOUDER_RATIO: f32 = 3.0;
const LOUDER_RISE: f32 = 20.0;
/// Differences below this share of a frame's power may be the skirts of its window.
const SKIRT_SHARE: f32 = 1e-7;
/// Such frames part the two if they are this share of a window, or of all so far. A codec has its bad moments.
const OWN_SHARES: [f64; 2] = [0.12, 0.03];

/// Compares two streams until they have plainly differed.
#[derive(Clone)]
pub struct Resemblance {
    rate_hz: u32,
    pending: [Vec<f32>; 2],
    windows: usize,
    frames: usize,
    own_frames: usize,
    energy: f64,
    unexplained: f64,
    /// Whether some window has held speech or music, the same in both.
    shares_a_performance: bool,
    distinct: bool,
}

impl Resemblance {
    pub fn new(rate_hz: u32) -> Self {
        Self {
            rate_hz,
            pending: Default::default(),
            windows: 0,
            frames: 0,
            own_frames: 0,
            energy: 0.0,
            unexplained: 0.0,
            shares_a_performance: false,
            distinct: false,
        }
    }

    /// Takes the next frames of both, which may lie a second or so apart.
    pub fn push<'a>(&mut self, mut primary: &'a [f32], mut reference: &'a [f32]) {
        let window = ((WINDOW_SECONDS * f64::from(self.rate_hz)) as usize).min(LONGEST_WINDOW_FRAMES);
        while !self.distinct && !reference.is_empty() {
            let taken = reference.len().min(window - self.pending[0].len());
            for (pending, samples) in self.pending.iter_mut().zip([&mut primary, &mut reference]) {
                pending.extend(&samples[..taken]);
                *samples = &samples[taken..];
            }
            if self.pending[0].len() == window {
                self.finish();
            }
        }
    }

    /// Judges what has come since the last whole window.
    pub fn finish(&mut self) {
        let [primary, reference] = std::mem::take(&mut self.pending);
        let mut analyser = Analyser::new(self.rate_hz, FRAME_SECONDS);
        if primary.len() < FEWEST_FRAMES * analyser.size() {
            return;
        }
        let lag = lag_frames(self.rate_hz, &primary, &reference);
        let overlap = primary.len() - lag.unsigned_abs();
        let mut spectrum = Vec::new();
        let [primary, reference] = [(&primary, lag), (&reference, -lag)].map(|(samples, skipped)| {
            let parts = samples[skipped.max(0) as usize..][..overlap].chunks_exact(analyser.size());
            parts.map(|part| analyser.finite_frame(part, &mut spectrum)).collect::<Vec<_>>()
        });
        if primary.len() >= FEWEST_FRAMES {
            self.judge(&primary, &reference, &analyser);
        }
    }

    fn judge(&mut self, primary: &[Frame], reference: &[Frame], analyser: &Analyser) {
        let [lowest, highest] = COMPARED_HZ.map(|hz| (hz / analyser.bin_hz()) as usize);
        let highest = highest.min(primary[0].bins.len());
        let fit = Fit::new(primary, reference, lowest.clamp(1, highest / 2)..highest);
        let own_frames = fit.own_frames();
        let [energy, unexplained] = [&fit.heard, &fit.left]
            .map(|rows| rows.iter().flatten().map(|&cell| f64::from(cell)).sum::<f64>());
        self.windows += 1;
        self.frames += primary.len();
        self.own_frames += own_frames;
        self.energy += energy;
        self.unexplained += unexplained;
        let alike = unexplained < UNEXPLAINED_SHARE * energy;
        self.distinct = own_frames as f64 > OWN_SHARES[0] * primary.len() as f64
            || (alike && swings(&fit.gains_db) > MOST_SWINGS)
            || (self.windows >= PATIENT_WINDOWS && self.unexplained > UNEXPLAINED_SHARE * self.energy);
        if alike && !self.distinct && !self.shares_a_performance {
            self.shares_a_performance =
                Relation::measure(primary, reference, analyser.size()).primary_performs();
        }
    }

    /// Whether they have shown that they are no copies, so that nothing more need be pushed.
    pub fn is_distinct(&self) -> bool {
        self.distinct
    }

    /// Whether they have so far been copies of speech or music.
    pub fn is_copy(&self) -> bool {
        self.shares_a_performance
            && !self.distinct
            && self.unexplained < UNEXPLAINED_SHARE * self.energy
            && self.own_frames as f64 <= OWN_SHARES[1] * self.frames as f64
    }
}

/// How many frames after `reference` the `primary` repeats it, or 0. The two are equally long.
pub fn lag_frames(rate_hz: u32, primary: &[f32], reference: &[f32]) -> isize {
    const PART_FRAMES: usize = 8192;
    let [heard, source] = [primary, reference].map(|samples| LowBand::of(rate_hz, samples));
    let Some(seconds) = heard.lag_behind(&source) else { return 0 };
    let (coarse, step) = ((seconds * f64::from(rate_hz)) as isize, heard.factor() as isize);
    // The low band places it only to within a step. The loudest part of the overlap does the rest.
    let inside = (coarse + step).max(0) as usize..primary.len().saturating_add_signed((coarse - step).min(0));
    let parts = inside.clone().step_by(PART_FRAMES).map(|start| start..inside.end.min(start + PART_FRAMES));
    let Some(part) = parts.max_by_key(|part| energy(&primary[part.clone()]).to_bits()) else { return 0 };
    let likeness = |lag: &isize| {
        dot(&primary[part.clone()], &reference[part.start.saturating_add_signed(-lag)..]).abs().to_bits()
    };
    (coarse - step..=coarse + step).max_by_key(likeness).unwrap_or(coarse)
}

/// The primary as one gain of the reference in each bin.
struct Fit {
    /// For each band, the power of the primary in each frame, of its fit, and of what that leaves.
    heard: Vec<Vec<f32>>,
    fitted: Vec<Vec<f32>>,
    left: Vec<Vec<f32>>,
    /// From low to high, where the fit is good.
    gains_db: Vec<f64>,
}

impl Fit {
    fn new(primary: &[Frame], reference: &[Frame], bins: Range<usize>) -> Self {
        let rows = || {
            primary.iter().zip(reference).map(|pair| (&pair.0.bins[bins.clone()], &pair.1.bins[bins.clone()]))
        };
        let mut sums = vec![(Complex32::ZERO, f32::MIN_POSITIVE, f32::MIN_POSITIVE); bins.len()];
        for (heard, source) in rows() {
            for (sums, (heard, source)) in sums.iter_mut().zip(heard.iter().zip(source)) {
                *sums =
                    (sums.0 + heard * source.conj(), sums.1 + source.norm_sqr(), sums.2 + heard.norm_sqr());
            }
        }
        let gains: Vec<Complex32> = sums.iter().map(|(cross, source, _)| cross / source).collect();
        let gain_db = |group: &[(Complex32, f32, f32)]| {
            let total = |part: fn(&(Complex32, f32, f32)) -> f32| group.iter().map(part).sum::<f32>();
            let explained = total(|(cross, source, _)| (cross / source.sqrt()).norm_sqr());
            (explained > TELLING_COHERENCE * total(|sums| sums.2))
                .then(|| decibels(f64::from(explained) / f64::from(total(|sums| sums.1))))
        };
        let bands = widening_bands(bins.len(), 6, 1.3);
        let [mut heard, mut fitted, mut left] = [(); 3].map(|()| vec![Vec::new(); bands.len()]);
        for (own, source) in rows() {
            for (index, band) in bands.iter().enumerate() {
                heard[index].push(power(&own[band.clone()]));
                fitted[index].push(band.clone().map(|bin| (gains[bin] * source[bin]).norm_sqr()).sum());
                left[index]
                    .push(band.clone().map(|bin| (own[bin] - gains[bin] * source[bin]).norm_sqr()).sum());
            }
        }
        Self { heard, fitted, left, gains_db: sums.chunks(GAIN_BINS).filter_map(gain_db).collect() }
    }

    /// The frames in which more is left than dither, which is steady, and coding, which follows the sound.
    fn own_frames(&self) -> usize {
        let count = self.heard[0].len();
        let totals: Vec<f32> =
            (0..count).map(|frame| self.heard.iter().map(|band| band[frame]).sum()).collect();
        let mut own_bands = vec![0; count];
        for ((heard, fitted), left) in self.heard.iter().zip(&self.fitted).zip(&self.left) {
            let (floor, loud) = (quantile(left.iter().copied(), 0.25), quantile(heard.iter().copied(), 0.5));
            let shares = heard.iter().zip(left).filter(|(heard, _)| **heard >= loud);
            let coding = quantile(shares.map(|(heard, left)| left / heard.max(f32::MIN_POSITIVE)), 0.25);
            for (frame, own_bands) in own_bands.iter_mut().enumerate() {
                // A codec smears its error over the frames on either side.
                let near =
                    heard[frame.saturating_sub(1)..count.min(frame + 2)].iter().copied().fold(0.0, f32::max);
                let expected = floor + coding * near + SKIRT_SHARE * totals[frame];
                let rise = if heard[frame] > LOUDER_RATIO * fitted[frame] { LOUDER_RISE } else { OWN_RISE };
                *own_bands += usize::from(left[frame].min(heard[frame]) > rise * expected);
            }
        }
        own_bands.into_iter().filter(|&bands| bands >= OWN_BANDS).count()
    }
}

/// How often a curve turns and moves by `SWING_DB` or more.
fn swings(curve_db: &[f64]) -> usize {
    let Some(&first) = curve_db.first() else { return 0 };
    let (mut count, mut rising, mut lowest, mut highest) = (0, None, first, first);
    for &level in curve_db {
        (lowest, highest) = (lowest.min(level), highest.max(level));
        let (rose, fell) = (level - lowest >= SWING_DB, highest - level >= SWING_DB);
        if (rose && rising != Some(true)) || (fell && rising != Some(false)) {
            (count, rising, lowest, highest) =
                (count + 1, Some(rising.map_or(rose, |was| !was)), level, level);
        }
    }
    count
}
