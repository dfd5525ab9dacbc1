//! Finds the best taps and step: theory says where to start, and real runs say where to go from there.

use rayon::prelude::*;
use unhum_core::{Algorithm, Result, Settings, Step, limits::rounded};

use super::{
    stretch::Piece,
    theory::Statistics,
    trial::{Conditions, Trial},
};

/// The steps that are considered, as shares of their bound. Above this range the guard takes over.
pub const SMALLEST_SHARE: f64 = 1e-6;
pub const LARGEST_SHARE: f64 = 0.3;
/// The longest filter that is advised unasked. A longer one learns too slowly to gain anything.
const MOST_TAPS: usize = 12_288;
const LONGEST_SECONDS: f64 = 0.6;
/// Past so many taps over all references, a filter is considered only if its Wiener error is this share of a shorter one's.
const CHEAP_TAPS: usize = 2048;
const WORTHWHILE_SHARE: f64 = 0.93;
/// Enough rounds of descent to rank the lengths.
const RANKING_ROUNDS: usize = 250;
/// Theory takes the path to be still, so a length near the usual one is also tried at these shares of its bound.
const TRACKING_SHARES: [f64; 2] = [1e-3, 2e-2];
/// The work that the real runs may do, in taps times samples: about a second.
const WORK_BUDGET: f64 = 2.4e10;
/// A run costs as if it had this many more taps, and twice as much at the length that overflows the cache.
const OVERHEAD_TAPS: usize = 350;
const UNCACHED_TAPS: f64 = 8192.0;
/// The most that the first run may take, as a share of that budget.
const LONGEST_RUN_SHARE: f64 = 2.2;
/// Of filters that do about as well, the shorter is better: twice the work must gain 0.15 dB.
const WORK_PENALTY: f64 = 0.1;
/// A move must shrink the loss to this share: 0.05 dB, less than which is not worth another round.
const PROGRESS_SHARE: f64 = 0.977;

/// Filter lengths about half an octave apart, and the usual one.
pub fn lengths(conditions: Conditions) -> Vec<usize> {
    let usual = Settings::default().taps_at(conditions.format.rate_hz);
    let most = MOST_TAPS
        .min((LONGEST_SECONDS * f64::from(conditions.format.rate_hz)) as usize)
        .min(conditions.frames as usize / 4);
    let ladder = (1..usize::BITS / 2).flat_map(|power| [1 << power, 3 << (power - 1)]);
    let mut lengths: Vec<usize> = ladder
        .filter(|&taps| taps <= most && share_of_budget(taps, conditions) <= LONGEST_RUN_SHARE)
        .chain([usual])
        .collect();
    lengths.sort_unstable();
    lengths.dedup();
    lengths
}

/// The step past which a filter of this length is unstable.
pub fn bound(algorithm: Algorithm, taps: usize, conditions: Conditions) -> f64 {
    if algorithm == Algorithm::Nlms { 2.0 } else { 2.0 / (taps as f64 * conditions.mean_square) }
}

/// Settings whose step is short enough to type.
pub fn settings(algorithm: Algorithm, taps: usize, share_of_bound: f64, conditions: Conditions) -> Settings {
    let step = share_of_bound.clamp(SMALLEST_SHARE, LARGEST_SHARE) * bound(algorithm, taps, conditions);
    let step = Step::Fixed(rounded(step, 2).parse().unwrap_or(step));
    Settings { algorithm, taps: Some(taps), step, ..Settings::default() }
}

pub fn share_of_budget(taps: usize, conditions: Conditions) -> f64 {
    let samples = conditions.format.primaries as f64 * conditions.frames as f64;
    let taps = taps * conditions.format.references;
    (taps + OVERHEAD_TAPS) as f64 * (1.0 + taps as f64 / UNCACHED_TAPS) * samples / WORK_BUDGET
}

fn penalty(taps: usize, conditions: Conditions) -> f64 {
    ((taps * conditions.format.references + OVERHEAD_TAPS) as f64).powf(WORK_PENALTY)
}

pub struct StepSearch<'a> {
    pub algorithm: Algorithm,
    pub conditions: Conditions,
    pub pieces: &'a [Piece],
    /// The lengths to choose from, rising, each with its Wiener error.
    pub lengths: &'a [(usize, f64)],
}

/// A place in `lengths`, and a step as a share of its bound.
type SearchPoint = (usize, f64);

impl StepSearch<'_> {
    /// `progress` is told the share of the budget that is spent.
    pub fn run(&self, statistics: &Statistics, progress: &mut dyn FnMut(f64) -> Result<()>) -> Result<Trial> {
        let (rung, share) = self.predicted_best(statistics);
        let usual = Settings::default().taps_at(self.conditions.format.rate_hz);
        let usual = self.lengths.iter().position(|&(taps, _)| taps == usual).unwrap_or(0);
        let mut candidates = vec![(rung, share)];
        candidates.extend(TRACKING_SHARES.map(|share| (rung.clamp(usual.saturating_sub(4), usual), share)));
        let cost = |trial: &Trial| trial.loss() * penalty(trial.taps(), self.conditions);
        let (mut tried, mut spent) = (Vec::new(), 0.0);
        let mut best: Option<(SearchPoint, Trial)> = None;
        loop {
            let mut batch = Vec::new();
            for candidate in candidates {
                let taps = self.lengths[candidate.0].0;
                let settings = settings(self.algorithm, taps, candidate.1, self.conditions);
                let work = share_of_budget(taps, self.conditions);
                // The step matters most, so it may be followed somewhat past the budget.
                let limit =
                    if best.as_ref().is_some_and(|((rung, _), _)| *rung == candidate.0) { 1.5 } else { 1.0 };
                let affordable = best.is_none() || self.lengths.len() == 1 || spent + work <= limit;
                if affordable && !tried.contains(&settings) {
                    spent += work;
                    tried.push(settings);
                    batch.push((candidate, settings));
                }
            }
            let run =
                |(candidate, settings)| Ok((candidate, Trial::run(settings, self.conditions, self.pieces)?));
            let trials: Vec<(SearchPoint, Trial)> = batch.into_par_iter().map(run).collect::<Result<_>>()?;
            progress(f64::min(spent, 1.0))?;
            let winner = trials.into_iter().min_by(|(_, one), (_, other)| cost(one).total_cmp(&cost(other)));
            let (candidate, trial) = match (best, winner) {
                (Some((_, old)), Some(new)) if cost(&new.1) < PROGRESS_SHARE * cost(&old) => new,
                (Some((_, old)), _) => return Ok(old),
                (None, new) => new.expect("the first batch is never empty"),
            };
            candidates = self.neighbours(candidate);
            best = Some((candidate, trial));
        }
    }

    /// The most promising come first.
    fn neighbours(&self, (rung, share): SearchPoint) -> Vec<SearchPoint> {
        let moves = [(0, 2.0), (0, 0.5), (-2, 0.7), (2, 1.4), (-1, 1.0), (1, 1.0), (-2, 1.0), (-4, 0.5)];
        let moved = |(rungs, factor): (isize, f64)| {
            let rung = rung.checked_add_signed(rungs).filter(|&rung| rung < self.lengths.len())?;
            Some((rung, (share * factor).clamp(SMALLEST_SHARE, LARGEST_SHARE)))
        };
        moves.into_iter().filter_map(moved).collect()
    }

    fn predicted_best(&self, statistics: &Statistics) -> SearchPoint {
        let (settled, end) = (self.conditions.settled_frame() as f64, self.conditions.frames as f64);
        let worthwhile = |&rung: &usize| {
            let (taps, error) = self.lengths[rung];
            rung == 0
                || taps * self.conditions.format.references <= CHEAP_TAPS
                || error < WORTHWHILE_SHARE * self.lengths[rung - 1].1
        };
        let best_of = |rung: usize| {
            let taps = self.lengths[rung].0;
            let bound = 2.0 / (taps as f64 * statistics.mean_square);
            let prediction = statistics.predict(taps, LARGEST_SHARE * bound * end, RANKING_ROUNDS);
            let shares = std::iter::successors(Some(LARGEST_SHARE), |share| Some(share / 1.4));
            let loss = |share: f64| {
                prediction.mean_error(share * bound, 0.0, end)
                    * prediction.mean_error(share * bound, settled, end)
            };
            shares
                .take_while(|&share| share >= SMALLEST_SHARE)
                .map(|share| (loss(share) * penalty(taps, self.conditions), (rung, share)))
                .collect::<Vec<_>>()
        };
        let losses = (0..self.lengths.len()).into_par_iter().filter(worthwhile).flat_map_iter(best_of);
        losses.min_by(|one, other| one.0.total_cmp(&other.0)).expect("there is a length to choose").1
    }
}
