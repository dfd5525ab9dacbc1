//! Finds the lags at which an error is still coherent with the reference.
//!
//! For each lag, counted in frames, and a sample of the bins, it keeps `C = Σ λᵃ e·conj(x)` and
//! `V = Σ λ²ᵃ |e|²|x|²`. Where nothing is coherent, `|C|²/V` stays near [`UNRELATED_SCORE`].

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    lanes::{LANES, Lane, Packed, TINY, Wide, load, splat},
    simd,
    spectrum_history::SpectrumHistory,
};

use super::framing::memory;

/// Above one because frames overlap by three quarters.
pub const UNRELATED_SCORE: f32 = 1.9;
/// Bins looked at, in sixteens. Neighbours say much the same, so only every other one is taken.
const GROUPS: usize = 16;

/// `C` and `V` of sixteen bins.
#[derive(Clone, Copy)]
pub struct Coherence {
    cross: Packed,
    variance: Lane,
}

impl Coherence {
    /// λ. Longer sees fainter paths; shorter lets go of a cured one sooner, and bears more drift.
    pub const MEMORY: f32 = memory(0.84);
    pub const NONE: Self = Self { cross: Packed::ZERO, variance: [0.0; LANES] };

    /// Takes in a frame, and returns `|C|²` and `V`.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, error: Wide<S>, reference: Wide<S>) -> (f32x16<S>, f32x16<S>) {
        let product = error * reference.conj();
        let cross = product.plus_scaled(self.cross.load(simd), Self::MEMORY);
        let variance = load(simd, &self.variance).mul_add(Self::MEMORY.powi(2), product.power());
        *self = Self { cross: cross.pack(), variance: variance.to_array() };
        (cross.power(), variance)
    }
}

/// What is coherent at one lag.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// Standard deviations above the other lags.
    pub significance: f32,
    /// Its power, as a share of the error's floor.
    pub share: f32,
}

/// The bins of a run of spectra that a [`DelaySearch`] looks at.
#[derive(Clone)]
pub struct Sampled {
    level: Level,
    spectra: SpectrumHistory,
}

impl Sampled {
    pub fn new(depth: usize, spectrum_groups: usize) -> Self {
        Self { level: simd::level(), spectra: SpectrumHistory::new(depth, GROUPS.min(spectrum_groups / 2)) }
    }

    /// Every cell must have been scaled to a magnitude of one or less.
    pub fn push(&mut self, spectrum: &[Packed]) {
        dispatch!(self.level, simd => take_even_bins(simd, spectrum, self.spectra.push()));
    }

    pub fn clear(&mut self) {
        self.spectra.clear();
    }
}

#[simd]
fn take_even_bins<S: Simd>(simd: S, spectrum: &[Packed], even: &mut [Packed]) {
    for (even, pair) in even.iter_mut().zip(spectrum.chunks_exact(2)) {
        let (low, high) = (pair[0].load(simd), pair[1].load(simd));
        *even = Wide { re: low.re.unzip_low(high.re), im: low.im.unzip_low(high.im) }.pack();
    }
}

#[derive(Clone)]
pub struct DelaySearch {
    level: Level,
    errors: Sampled,
    /// How many lags lie before zero, where the reference is late.
    late_lags: usize,
    groups: usize,
    sums: Vec<Coherence>,
    /// `Σ λᵃ|e|²` and `Σ λ²ᵃ|e|²`, which tell how many frames the sums are worth.
    weights: Vec<(Lane, Lane)>,
    scores: Vec<f32>,
    sorted: Vec<f32>,
    arrivals: Vec<Arrival>,
}

impl DelaySearch {
    /// Looks at the lags from `−late_lags` to just short of `lags`.
    pub fn new(late_lags: usize, lags: usize, spectrum_groups: usize) -> Self {
        let errors = Sampled::new(late_lags + 1, spectrum_groups);
        let (groups, count) = (errors.spectra.aged(0).len(), late_lags + lags);
        Self {
            level: simd::level(),
            errors,
            late_lags,
            groups,
            sums: vec![Coherence::NONE; count * groups],
            weights: vec![Default::default(); groups],
            scores: vec![0.0; count],
            sorted: vec![0.0; count],
            arrivals: vec![Arrival::default(); count],
        }
    }

    /// Takes a frame of the error, each cell scaled to `floor / power` in power.
    pub fn observe(&mut self, error: &[Packed], reference: &Sampled) {
        self.errors.push(error);
        let frames = dispatch!(self.level, simd => self.correlate(simd, &reference.spectra));
        self.rank(frames);
    }

    /// Returns how many frames the sums are worth.
    #[simd]
    fn correlate<S: Simd>(&mut self, simd: S, reference: &SpectrumHistory) -> f32 {
        let bins = (self.groups * LANES) as f32;
        for (index, sums) in self.sums.chunks_exact_mut(self.groups).enumerate() {
            let errors = self.errors.spectra.aged(self.late_lags.saturating_sub(index));
            let sources = reference.aged(index.saturating_sub(self.late_lags));
            let mut score = splat(simd, 0.0);
            for ((coherence, error), source) in sums.iter_mut().zip(errors).zip(sources) {
                let (power, variance) = coherence.add(simd, error.load(simd), source.load(simd));
                score += power / (variance + TINY);
            }
            self.scores[index] = score.reduce_sum() / bins;
        }
        let mut frames = splat(simd, 0.0);
        for ((plain, squared), error) in self.weights.iter_mut().zip(self.errors.spectra.aged(0)) {
            let weight = error.load(simd).power();
            let sum = load(simd, plain).mul_add(Coherence::MEMORY, weight);
            let variance = load(simd, squared).mul_add(Coherence::MEMORY.powi(2), weight);
            frames += sum * sum / (variance + TINY);
            (*plain, *squared) = (sum.to_array(), variance.to_array());
        }
        frames.reduce_sum() / bins
    }

    /// Tones are coherent at every lag, so each lag is measured against the usual one.
    fn rank(&mut self, frames: f32) {
        let mut heard = 0;
        for &score in self.scores.iter().filter(|&&score| score > 0.0) {
            self.sorted[heard] = score;
            heard += 1;
        }
        let sorted = &mut self.sorted[..heard.max(1)];
        let (lower, &mut median, _) = sorted.select_nth_unstable_by(heard * 2 / 5, f32::total_cmp);
        let low = if lower.is_empty() {
            median
        } else {
            *lower.select_nth_unstable_by(heard / 8, f32::total_cmp).1
        };
        let usual = median.max(UNRELATED_SCORE);
        let deviation = (usual / ((self.groups * LANES) as f32).sqrt() * 1.2).max(1.1 * (median - low));
        for (arrival, score) in self.arrivals.iter_mut().zip(&self.scores) {
            let excess = score - usual;
            *arrival = Arrival {
                significance: excess / deviation,
                share: (excess / (frames + TINY)).clamp(0.0, 1.0),
            };
        }
    }

    /// From lag zero up.
    pub fn arrivals(&self) -> &[Arrival] {
        &self.arrivals[self.late_lags..]
    }

    /// The most significant lag, between frames where it lies there, and what is found at it.
    pub fn strongest(&self) -> (f32, Arrival) {
        self.strongest_before(self.arrivals.len() - 1)
    }

    /// The same, of the lags at which the reference is two frames late or more.
    pub fn strongest_late(&self) -> (f32, Arrival) {
        self.strongest_before(self.late_lags - 1)
    }

    fn strongest_before(&self, end: usize) -> (f32, Arrival) {
        let by_significance = |a: &usize, b: &usize| self.scores[*a].total_cmp(&self.scores[*b]);
        let peak = (1..end).max_by(by_significance).unwrap_or(0);
        // A frame's overlap with its neighbours is near enough a Gaussian.
        let [before, at, after] =
            [peak - 1, peak, peak + 1].map(|index| self.arrivals[index].significance.max(0.1).ln());
        let offset = (0.5 * (after - before) / (2.0 * at - before - after + 1e-6)).clamp(-0.5, 0.5);
        (peak as f32 - self.late_lags as f32 + offset, self.arrivals[peak])
    }

    pub fn reset(&mut self) {
        self.errors.clear();
        self.sums.fill(Coherence::NONE);
        self.weights.fill(Default::default());
        self.arrivals.fill(Arrival::default());
    }
}

#[cfg(test)]
mod tests {
    use crate::path::testing::{self, RATE_HZ};
    use signals::{Take, delayed, sum};

    use super::*;

    fn strongest(reference: &[f32], error: &[f32]) -> (f32, Arrival) {
        let mut search = DelaySearch::new(20, 30, testing::framing().frame_groups());
        testing::observe(reference, error, |reference, residual| {
            search.observe(&residual.weighted, &reference.sampled)
        });
        search.strongest()
    }

    #[test]
    fn finds_a_delay_either_way_to_a_fraction_of_a_hop_under_a_voice() {
        let take = Take::new(1, RATE_HZ, 3.0);
        for frames in [0, 2000, -3000] {
            let (lag, arrival) = strongest(&take.fan(), &sum(&take.voice(), &delayed(&take.fan(), frames)));
            let truth = frames as f32 / testing::framing().hop as f32;
            assert!(
                (lag - truth).abs() < 0.3 && arrival.significance > 20.0,
                "{lag} for {truth}: {arrival:?}"
            );
        }
    }

    #[test]
    fn finds_nothing_in_unrelated_noise() {
        let take = Take::new(2, RATE_HZ, 3.0);
        assert!(strongest(&take.fan(), &take.hiss(0.1)).1.significance < 4.0);
    }
}
