//! How a primary and its reference relate: whether they share a noise, and which of them holds the voice.
//!
//! Noise is taken to be what lasts, and the voice to be what comes in bursts above it. Only phases and
//! ratios are compared, so neither channel's level matters.

use std::ops::Range;

use super::spectrum::{Frame, power, quantile, widening_bands};
use crate::dsp::fft::{Complex32, Fft};

/// A band's usual level is the one that it stays below for this share of the time.
const USUAL_QUANTILE: f64 = 0.3;
/// A burst has this many times the usual power; steady noise in eight bins all but never does.
const BURST_RISE: f32 = 8.0;
/// A burst belongs to one channel if it rises this many times higher there than in the other.
const OWN_BURST_RATIO: f32 = 4.0;
/// Below this rise a band is quiet.
const QUIET_RISE: f32 = 2.5;
/// Between unrelated signals, one bin's phases agree this much better than chance once in ten million.
const SHARED_TONE_AGREEMENT: f32 = 16.0;
/// A held note that happens to match a hum does not last long enough to reach this coherence.
const SHARED_TONE_COHERENCE: f32 = 0.25;
/// How many standard deviations above chance the agreement of many cells must lie.
const SIGNIFICANCE: f32 = 8.0;
/// One kind of cell agrees better than another if its coherence is this many times as high.
const CLEARLY_BETTER: f32 = 3.0;
/// The share of a frame by which the voice may reach the reference after the primary.
const LEAK_REACH: f64 = 0.3;
/// Within this share of a frame, a sound reaches both channels at once.
const AT_ONCE: f64 = 0.006;

/// What a run of frames shows. Shares are of its cells, a cell being one band in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Relation {
    /// The phases of the two channels agree beyond chance.
    pub related: bool,
    /// The share of the primary's power that a fixed filter of the reference explains.
    pub explained: f32,
    /// The share in which the primary bursts.
    pub bursts: f32,
    /// The share in which only the primary bursts.
    pub primary_bursts: f32,
    /// The share in which only the reference bursts.
    pub reference_bursts: f32,
    /// The reference's bursts are the noise itself, as they agree with the primary better than its lulls do.
    pub noise_bursts: bool,
    /// The primary's bursts are, as they agree with the reference better than anything else does.
    pub noise_bursts_in_primary: bool,
    /// How well the reference follows the primary's wanted signal, from 0 to 1. Zero if chance could explain it.
    pub leak: f32,
}

impl Relation {
    /// The runs are equally long and not empty. `size` is the length of their frames in samples.
    pub fn measure(primary: &[Frame], reference: &[Frame], size: usize) -> Self {
        let bins = primary[0].bins.len();
        let mut relation = Self::default();
        let mut voice = Phases::new(size / 2 + 1);
        let [mut all, mut steady, mut lulls, mut bursts, mut own_bursts] =
            [(); 5].map(|()| Agreement::default());
        let bands = widening_bands(bins, 8, 1.3);
        let cell = 1.0 / (bands.len() * primary.len()) as f32;
        for band in bands {
            let (heard, source) = (Band::new(primary, &band), Band::new(reference, &band));
            let [mut whole, mut lull, mut burst, mut own_burst] = [(); 4].map(|()| Phases::new(band.len()));
            let mut phases = vec![Complex32::ZERO; band.len()];
            for frame in 0..primary.len() {
                for ((phase, heard), source) in
                    phases.iter_mut().zip(heard.rows[frame]).zip(source.rows[frame])
                {
                    *phase = unit(heard * source.conj());
                }
                whole.add(&phases);
                let (rise, source_rise) = (heard.rises[frame], source.rises[frame]);
                if rise > BURST_RISE {
                    relation.bursts += cell;
                    if rise > OWN_BURST_RATIO * source_rise {
                        relation.primary_bursts += cell;
                        own_burst.add(&phases);
                    }
                }
                if source_rise > BURST_RISE && source_rise > OWN_BURST_RATIO * rise {
                    relation.reference_bursts += cell;
                    burst.add(&phases);
                } else if source_rise < QUIET_RISE {
                    lull.add(&phases);
                }
            }
            let shared_tone = whole.count * SHARED_TONE_AGREEMENT.max(SHARED_TONE_COHERENCE * whole.count);
            relation.related |= whole.sums.iter().any(|sum| sum.norm_sqr() > shared_tone);
            all.add(&whole);
            steady.add(&lull);
            own_bursts.add(&own_burst);
            if burst.count > 1.0 {
                lulls.add(&lull);
                bursts.add(&burst);
            }
            follow_voice(&heard, &source, &mut voice.sums[band], &mut voice.count);
        }
        relation.related |= all.is_significant();
        relation.noise_bursts = bursts.agrees_better_than(&lulls);
        relation.noise_bursts_in_primary =
            own_bursts.agrees_better_than(&bursts) && own_bursts.agrees_better_than(&steady);
        relation.explained = explained(primary, reference);
        // A voice reaches the primary first, and a second noise the reference. Crosstalk reaches both at
        // once, but so may a noise that comes and goes, unless a steady one is there beside it.
        let (agreement, lag) = voice.best_lag(size);
        let earliest = if steady.is_significant() { -AT_ONCE } else { AT_ONCE };
        relation.leak = if (earliest..LEAK_REACH).contains(&lag) { agreement } else { 0.0 };
        relation
    }
}

/// One band of one channel over time.
struct Band<'a> {
    rows: Vec<&'a [Complex32]>,
    /// Each frame's power over the usual power.
    rises: Vec<f32>,
}

impl<'a> Band<'a> {
    fn new(frames: &'a [Frame], band: &Range<usize>) -> Self {
        let rows: Vec<_> = frames.iter().map(|frame| &frame.bins[band.clone()]).collect();
        let powers: Vec<f32> = rows.iter().map(|row| power(row)).collect();
        let usual = quantile(powers.iter().copied(), USUAL_QUANTILE).max(f32::MIN_POSITIVE);
        Self { rows, rises: powers.iter().map(|power| power / usual).collect() }
    }
}

/// Adds up the phase of the reference against the primary's wanted signal, wherever that stands out.
/// The wanted signal is what a path learnt in the primary's lulls leaves over.
fn follow_voice(heard: &Band, source: &Band, sums: &mut [Complex32], count: &mut f32) {
    let mut fits = vec![(Complex32::ZERO, f32::MIN_POSITIVE, 0.0); sums.len()];
    let mut total_weight = 0.0;
    for ((heard, source), rise) in heard.rows.iter().zip(&source.rows).zip(&heard.rises) {
        let weight = rise.clamp(1.0, 1e6).powi(-2);
        total_weight += weight;
        for (((cross, source_power, lull_power), heard), source) in fits.iter_mut().zip(*heard).zip(*source) {
            *cross += heard * source.conj() * weight;
            *source_power += source.norm_sqr() * weight;
            *lull_power += heard.norm_sqr() * weight;
        }
    }
    for frame in (0..heard.rows.len()).filter(|&frame| heard.rises[frame] > QUIET_RISE) {
        let cells = heard.rows[frame].iter().zip(source.rows[frame]);
        for ((sum, (cross, source_power, lull_power)), (heard, source)) in
            sums.iter_mut().zip(&fits).zip(cells)
        {
            let wanted = heard - cross / source_power * source;
            if wanted.norm_sqr() * total_weight > OWN_BURST_RATIO * lull_power {
                *sum += unit(source * wanted.conj());
                *count += 1.0;
            }
        }
    }
}

fn explained(primary: &[Frame], reference: &[Frame]) -> f32 {
    let mut fits = vec![(Complex32::ZERO, f32::MIN_POSITIVE); primary[0].bins.len()];
    for (heard, source) in primary.iter().zip(reference) {
        for (((cross, power), heard), source) in fits.iter_mut().zip(&heard.bins).zip(&source.bins) {
            *cross += heard * source.conj();
            *power += source.norm_sqr();
        }
    }
    let shared: f32 = fits[1..].iter().map(|(cross, power)| (cross / power.sqrt()).norm_sqr()).sum();
    shared / primary.iter().map(Frame::power).sum::<f32>()
}

/// The place and magnitude of the peak of a circular correlation, whose second half holds the negative lags.
pub fn strongest_lag(correlation: &[f32]) -> (isize, f32) {
    let size = correlation.len() as isize;
    let lags = (0..size / 2).chain(-size / 2..0).zip(correlation);
    lags.fold((0, 0.0), |best, (lag, value)| if value.abs() > best.1 { (lag, value.abs()) } else { best })
}

/// The phase alone. Zero stays zero.
pub fn unit(value: Complex32) -> Complex32 {
    // The square of a product of two bins can leave the range of f32.
    let length = (f64::from(value.re).powi(2) + f64::from(value.im).powi(2)).sqrt() as f32;
    value * length.max(f32::MIN_POSITIVE).recip()
}

/// Unit phasors, summed in each bin.
struct Phases {
    sums: Vec<Complex32>,
    count: f32,
}

impl Phases {
    fn new(bins: usize) -> Self {
        Self { sums: vec![Complex32::ZERO; bins], count: 0.0 }
    }

    fn add(&mut self, phases: &[Complex32]) {
        self.sums.iter_mut().zip(phases).for_each(|(sum, phase)| *sum += phase);
        self.count += 1.0;
    }

    /// How well one delay explains all the phasors, and that delay as a share of a frame. `count` is
    /// here the total over all bins.
    fn best_lag(mut self, size: usize) -> (f32, f64) {
        let mut lags = vec![0.0; size];
        Fft::new(size).inverse(&mut self.sums, &mut lags);
        let (lag, peak) = strongest_lag(&lags);
        let significant = peak / 2.0 > SIGNIFICANCE * (self.count / 2.0).sqrt();
        (if significant { peak / 2.0 / self.count } else { 0.0 }, lag as f64 / size as f64)
    }
}

/// How alike the phasors of each bin are, over all pairs of frames.
#[derive(Default)]
struct Agreement {
    products: f32,
    pairs: f32,
}

impl Agreement {
    fn add(&mut self, phases: &Phases) {
        let bins = phases.sums.len() as f32;
        self.products += power(&phases.sums) - bins * phases.count;
        self.pairs += bins * phases.count * (phases.count - 1.0);
    }

    fn coherence(&self) -> f32 {
        self.products / self.pairs.max(1.0)
    }

    fn agrees_better_than(&self, other: &Self) -> bool {
        self.is_significant() && self.coherence() > CLEARLY_BETTER * other.coherence()
    }

    fn is_significant(&self) -> bool {
        self.products > SIGNIFICANCE * self.pairs.sqrt()
    }
}
