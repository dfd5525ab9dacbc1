//! Whether a primary and its reference are two copies of one take, which cancelling would turn into silence.
//!
//! Noise alone through a plain path is a filtered copy too, so likeness is not enough. In copies, the sound
//! that they share comes and goes as speech and music do, neither is more than mildly equalised against the
//! other, and where they differ, as by dither or lossy coding, the primary has no sound of its own.
//! Either may have been faded, compressed or cut.

use std::{cmp::Reverse, ops::Range};

use unhum_dsp::{
    bands::{Analyser, Frame, power, quantile, widening_bands},
    fft::Complex32,
    level::{decibels, dot, energy},
};

use super::{coherence::Relation, lag::LowBand};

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
/// A gain that moves by 1 from frame to frame may leave this share of the reference: a ramp leaves 20 times as much.
const RAMP_SHARE: f32 = 2e-3;
/// The gains of the bins and of the frames are fitted by turns, so many times.
const FITTING_ROUNDS: usize = 4;
/// A reference that needs this gain is being faded, and may go on down into its dither.
const FADING_GAIN: f32 = 3.0;
/// A frame repeats another if that explains this share of it.
const REPEATING_SHARE: f64 = 0.9;
/// Fewer frames may repeat at a second lag by chance.
const FEWEST_CUT_FRAMES: usize = 4;
/// Frames with a sound of their own part the two if they are this share of a window, or of all so far. A codec has its bad moments.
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

    /// The most memory that one holds between two pushes.
    pub fn footprint(rate_hz: u32) -> u64 {
        // Two signals, in vectors that grow by doubling.
        (4 * window_frames(rate_hz) * size_of::<f32>()) as u64
    }

    /// Takes the next frames of both, which may lie a second or so apart.
    pub fn push<'a>(&mut self, mut primary: &'a [f32], mut reference: &'a [f32]) {
        let window = window_frames(self.rate_hz);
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
        let pairs = aligned(self.rate_hz, &primary, &reference, analyser.size());
        let mut spectrum = Vec::new();
        let [primary, reference] = [0, 1].map(|side| {
            pairs.iter().map(|pair| analyser.finite_frame(pair[side], &mut spectrum)).collect::<Vec<_>>()
        });
        if primary.len() >= FEWEST_FRAMES {
            self.judge(&primary, &reference, &analyser);
        }
    }

    fn judge(&mut self, primary: &[Frame], reference: &[Frame], analyser: &Analyser) {
        let [lowest, highest] = COMPARED_HZ.map(|hz| (hz / analyser.bin_hz()) as usize);
        let highest = highest.min(primary[0].bins.len());
        let fit = CopyFit::new(primary, reference, lowest.clamp(1, highest / 2)..highest);
        let own_frames = fit.own_frames();
        let [energy, unexplained] = [&fit.heard, &fit.left].map(|rows| {
            let cells = rows.iter().flat_map(|band| band.iter().zip(&fit.faded));
            cells.filter(|(_, faded)| !**faded).map(|(&cell, _)| f64::from(cell)).sum::<f64>()
        });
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
                Relation::measure(primary, reference, analyser.size(), 0).primary_performs();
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

fn window_frames(rate_hz: u32) -> usize {
    ((WINDOW_SECONDS * f64::from(rate_hz)) as usize).min(LONGEST_WINDOW_FRAMES)
}

/// Each part of the primary with the part of the reference that it repeats, on either side of a cut.
fn aligned<'a>(rate_hz: u32, primary: &'a [f32], reference: &'a [f32], size: usize) -> Vec<[&'a [f32]; 2]> {
    let pair = |index: usize, lag: isize| {
        let source = reference.get((index * size).checked_add_signed(-lag)?..)?.get(..size)?;
        Some([&primary[index * size..][..size], source])
    };
    let repeats = |[heard, source]: [&[f32]; 2]| {
        dot(heard, source).powi(2) > REPEATING_SHARE * energy(heard) * energy(source)
    };
    let (parts, lag) = (0..primary.len() / size, lag_frames(rate_hz, primary, reference));
    let found = |lag| parts.clone().filter(move |&index| pair(index, lag).is_some_and(repeats));
    let other_lag = (found(lag).count() >= FEWEST_FRAMES).then(|| {
        let mut rest = primary.to_vec();
        found(lag).for_each(|index| rest[index * size..][..size].fill(0.0));
        lag_frames(rate_hz, &rest, reference)
    });
    // Held notes repeat at many lags, but only beyond a cut do they fail to at the first.
    let is_cut = |&other: &isize| {
        found(other).filter(|&index| pair(index, lag).is_some_and(|pair| !repeats(pair))).count()
            >= FEWEST_CUT_FRAMES
    };
    let other_lag = other_lag.filter(is_cut).unwrap_or(lag);
    let better = |index| {
        let first = pair(index, lag);
        let other = pair(index, other_lag);
        first.filter(|&pair| repeats(pair)).or(other.filter(|&pair| repeats(pair))).or(other.and(first))
    };
    parts.clone().filter_map(better).collect()
}

/// How many frames after `reference` the `primary` repeats it, or 0. The two are equally long.
pub fn lag_frames(rate_hz: u32, primary: &[f32], reference: &[f32]) -> isize {
    const PART_FRAMES: usize = 8192;
    // One alone may lie beyond a cut.
    const LOUDEST_PARTS: usize = 8;
    let [heard, source] = [primary, reference].map(|samples| LowBand::of(rate_hz, samples));
    let Some(seconds) = heard.lag_behind(&source) else { return 0 };
    let (coarse, step) = ((seconds * f64::from(rate_hz)) as isize, heard.factor() as isize);
    // The low band places it only to within a step. The loudest parts of the overlap do the rest.
    let inside = (coarse + step).max(0) as usize..primary.len().saturating_add_signed((coarse - step).min(0));
    let parts = inside.clone().step_by(PART_FRAMES).map(|start| start..inside.end.min(start + PART_FRAMES));
    let mut parts: Vec<_> = parts.collect();
    parts.sort_by_cached_key(|part| Reverse(energy(&primary[part.clone()]).to_bits()));
    parts.truncate(LOUDEST_PARTS);
    if parts.is_empty() {
        return 0;
    }
    let likeness = |lag: &isize| {
        let product = |part: &Range<usize>| {
            dot(&primary[part.clone()], &reference[part.start.saturating_add_signed(-lag)..])
        };
        parts.iter().map(product).sum::<f64>().abs().to_bits()
    };
    (coarse - step..=coarse + step).max_by_key(likeness).unwrap_or(coarse)
}

/// The primary as the reference, times a gain for each bin and another for each frame.
struct CopyFit {
    /// For each band, the power of the primary in each frame, of its fit, and of what that leaves.
    heard: Vec<Vec<f32>>,
    fitted: Vec<Vec<f32>>,
    left: Vec<Vec<f32>>,
    /// And the power that a change of gain within the frame may leave.
    ramps: Vec<Vec<f32>>,
    /// The frames that a fade took from the reference. They hold no sound of the primary's own.
    faded: Vec<bool>,
    /// From low to high, where the fit is good.
    gains_db: Vec<f64>,
}

impl CopyFit {
    fn new(primary: &[Frame], reference: &[Frame], bins: Range<usize>) -> Self {
        let rows = || {
            primary.iter().zip(reference).map(|pair| (&pair.0.bins[bins.clone()], &pair.1.bins[bins.clone()]))
        };
        let (mut sums, mut gains, mut faders) = (Vec::new(), Vec::new(), vec![1.0f32; primary.len()]);
        for _ in 0..FITTING_ROUNDS {
            sums = vec![(Complex32::ZERO, f32::MIN_POSITIVE, f32::MIN_POSITIVE); bins.len()];
            for ((heard, source), &fader) in rows().zip(&faders) {
                for (sums, (heard, source)) in sums.iter_mut().zip(heard.iter().zip(source)) {
                    // Turning the quieter one up would turn up its dither.
                    let (heard, source) = (heard / fader.max(1.0), source * fader.min(1.0));
                    *sums = (
                        sums.0 + heard * source.conj(),
                        sums.1 + source.norm_sqr(),
                        sums.2 + heard.norm_sqr(),
                    );
                }
            }
            gains = sums.iter().map(|(cross, source, _)| cross / source).collect();
            faders = rows().map(|(heard, source)| fader(heard, source, &gains)).collect();
        }
        let gain_db = |group: &[(Complex32, f32, f32)]| {
            let total = |part: fn(&(Complex32, f32, f32)) -> f32| group.iter().map(part).sum::<f32>();
            let explained = total(|(cross, source, _)| (cross / source.sqrt()).norm_sqr());
            (explained > TELLING_COHERENCE * total(|sums| sums.2))
                .then(|| decibels(f64::from(explained) / f64::from(total(|sums| sums.1))))
        };
        let bands = widening_bands(bins.len(), 6, 1.3);
        let [mut heard, mut fitted, mut left, mut ramps] = [(); 4].map(|()| vec![Vec::new(); bands.len()]);
        for (frame, (own, source)) in rows().enumerate() {
            let (fader, near) =
                (faders[frame], &faders[frame.saturating_sub(1)..faders.len().min(frame + 2)]);
            let change = near.iter().map(|other| (other - fader).powi(2)).fold(0.0, f32::max);
            for (index, band) in bands.iter().enumerate() {
                heard[index].push(power(&own[band.clone()]));
                let unfaded: f32 = band.clone().map(|bin| (gains[bin] * source[bin]).norm_sqr()).sum();
                fitted[index].push(fader * fader * unfaded);
                ramps[index].push(RAMP_SHARE * change * unfaded);
                left[index].push(
                    band.clone().map(|bin| (own[bin] - gains[bin] * source[bin] * fader).norm_sqr()).sum(),
                );
            }
        }
        let is_faint = |frame: usize| {
            let total = |rows: &[Vec<f32>]| rows.iter().map(|band| band[frame]).sum::<f32>();
            faders[frame] > FADING_GAIN || total(&heard) > FADING_GAIN.powi(2) * total(&fitted)
        };
        let frames: Vec<usize> = (0..faders.len()).collect();
        let mut faded = Vec::new();
        for stretch in frames.chunk_by(|&one, &next| is_faint(one) && is_faint(next)) {
            let fades = stretch.windows(2).any(|pair| pair.iter().all(|&frame| faders[frame] > FADING_GAIN));
            faded.extend(stretch.iter().map(|_| fades));
        }
        Self {
            heard,
            fitted,
            left,
            ramps,
            faded,
            gains_db: sums.chunks(GAIN_BINS).filter_map(gain_db).collect(),
        }
    }

    /// The frames in which more is left than dither, which is steady, and coding, which follows the sound.
    fn own_frames(&self) -> usize {
        let count = self.heard[0].len();
        let totals: Vec<f32> =
            (0..count).map(|frame| self.heard.iter().map(|band| band[frame]).sum()).collect();
        let mut own_bands = vec![0; count];
        for (((heard, fitted), left), ramps) in
            self.heard.iter().zip(&self.fitted).zip(&self.left).zip(&self.ramps)
        {
            let (floor, loud) = (quantile(left.iter().copied(), 0.25), quantile(heard.iter().copied(), 0.5));
            let shares = heard.iter().zip(left).filter(|(heard, _)| **heard >= loud);
            let coding = quantile(shares.map(|(heard, left)| left / heard.max(f32::MIN_POSITIVE)), 0.25);
            for (frame, own_bands) in own_bands.iter_mut().enumerate() {
                // A codec smears its error over the frames on either side.
                let near =
                    heard[frame.saturating_sub(1)..count.min(frame + 2)].iter().copied().fold(0.0, f32::max);
                let expected = floor + coding * near + ramps[frame] + SKIRT_SHARE * totals[frame];
                let rise = if heard[frame] > LOUDER_RATIO * fitted[frame] { LOUDER_RISE } else { OWN_RISE };
                *own_bands += usize::from(left[frame].min(heard[frame]) > rise * expected);
            }
        }
        own_bands.into_iter().zip(&self.faded).filter(|&(bands, faded)| bands >= OWN_BANDS && !faded).count()
    }
}

/// The gain of one frame, over those of its bins. It is 1 where no gain would explain the frame.
fn fader(heard: &[Complex32], source: &[Complex32], gains: &[Complex32]) -> f32 {
    let (mut cross, mut fitted) = (0.0, f32::MIN_POSITIVE);
    for ((heard, source), gain) in heard.iter().zip(source).zip(gains) {
        cross += (heard * (gain * source).conj()).re;
        fitted += (gain * source).norm_sqr();
    }
    let fader = cross / fitted;
    if fader * cross >= TELLING_COHERENCE * power(heard) { fader } else { 1.0 }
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

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, scaled, sum, through};

    use super::*;

    const TAKE: Take = Take { seed: 1, rate_hz: 16_000, frames: 128_000 };

    fn is_copy(primary: &[f32], reference: &[f32]) -> bool {
        let mut resemblance = Resemblance::new(TAKE.rate_hz);
        resemblance.push(primary, reference);
        resemblance.is_copy()
    }

    #[test]
    fn a_lag_is_found_to_the_frame() {
        for lag in [-7001, 3, 12_345] {
            assert_eq!(lag_frames(TAKE.rate_hz, &delayed(&TAKE.voice(), lag), &TAKE.voice()) as i64, lag);
        }
    }

    #[test]
    fn a_voice_moved_and_dulled_is_a_copy_but_noise_alone_and_a_second_voice_are_not() {
        let (voice, fan) = (TAKE.voice(), TAKE.fan());
        let altered = |audio: &[f32]| through(&delayed(audio, 300), &[-0.3, -0.1]);
        assert!(is_copy(&altered(&voice), &voice));
        assert!(!is_copy(&altered(&fan), &fan));
        assert!(!is_copy(&sum(&altered(&voice), &scaled(&TAKE.with_seed(2).voice(), 0.1)), &voice));
    }

    #[test]
    fn only_turns_of_three_decibels_count() {
        assert_eq!(swings(&[0.0, 2.0, -0.5, 2.0]), 0);
        assert_eq!(swings(&[0.0, 4.0, 9.0, 7.0, 8.0, 2.0, 6.0]), 3);
    }
}
