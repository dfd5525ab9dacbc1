//! Reads the delay and the length of the path off the taps, for the user.

use std::ops::Range;

use unhum_dsp::level::energy;

use super::{
    delay_search::{Arrival, DelaySearch},
    framing::Framing,
    span::FAR_SIGNIFICANCE,
    taps::Taps,
};

const PIECES_PER_PARTITION: usize = 16;
/// The path ends where it has fallen this far in power, or into the noise of the estimate.
const END_OF_PATH: f32 = 1e-4;
const OVER_NOISE: f32 = 4.0;

/// A reference counts as late if this share of the residual comes hops before it.
const LATE_SHARE: f32 = 0.08;
/// It takes more within a hop of the filter's own errors, or where the filter helps, as it does on tones.
const DOUBTFUL_LATE_SHARE: f32 = 0.25;
/// A finding is reported once this many more measurements have seen it than not, and is forgotten as it
/// was earned, over no more than the most.
const LEAST_CREDIT: u32 = 4;
const MOST_CREDIT: u32 = 300;

/// Lags are in samples.
#[derive(Clone, Copy, Default)]
pub struct PathFacts {
    /// Of the strongest arrival. Negative where the reference hears it too late.
    pub lag: f64,
    pub length: Option<f64>,
    /// The lag gained in each sample.
    pub drift: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Claim {
    found: PathFacts,
    credit: u32,
}

impl Claim {
    fn review(&mut self, seen: Option<PathFacts>) {
        self.found = seen.unwrap_or(self.found);
        self.credit =
            if seen.is_some() { MOST_CREDIT.min(self.credit + 1) } else { self.credit.saturating_sub(1) };
    }
}

pub struct Measurement {
    path: Claim,
    late: Claim,
    piece: usize,
    energies: Vec<f32>,
}

impl Measurement {
    pub fn new(framing: Framing) -> Self {
        Self {
            path: Claim::default(),
            late: Claim::default(),
            piece: framing.hop / PIECES_PER_PARTITION,
            energies: vec![0.0; framing.partitions * PIECES_PER_PARTITION],
        }
    }

    pub fn measure(&mut self, partition: usize, taps: &Taps) {
        let energies = &mut self.energies[partition * PIECES_PER_PARTITION..];
        for (measured, piece) in energies.iter_mut().zip(taps.partition(partition).chunks_exact(self.piece)) {
            *measured = energy(piece) as f32;
        }
    }

    /// A reference that `may_hear_leak` says nothing of the noise by being late.
    pub fn conclude_lateness(&mut self, delay_search: &DelaySearch, helps: bool, may_hear_leak: bool) {
        let hop = (self.piece * PIECES_PER_PARTITION) as f64;
        let stands = |(lag, arrival): (f32, Arrival), least_share: f32| {
            (lag < 0.0 && arrival.significance > FAR_SIGNIFICANCE && arrival.share > least_share)
                .then_some(lag)
        };
        let far = stands(delay_search.strongest_late(), if helps { DOUBTFUL_LATE_SHARE } else { LATE_SHARE })
            .filter(|&lag| lag < -1.5);
        let late = far.or(stands(delay_search.strongest(), DOUBTFUL_LATE_SHARE).filter(|_| !helps));
        let late = late.filter(|_| !may_hear_leak);
        self.late.review(late.map(|lag| PathFacts { lag: f64::from(lag) * hop, ..PathFacts::default() }));
    }

    /// Call once all of `span` has been measured.
    pub fn conclude_path(&mut self, span: &Range<usize>, taps: &Taps, drift_per_hop: f64, helps: bool) {
        let hop = (self.piece * PIECES_PER_PARTITION) as f64;
        let drift = (drift_per_hop != 0.0).then_some(drift_per_hop / hop);
        let path =
            |lags: Range<usize>| PathFacts { lag: lags.start as f64, length: Some(lags.len() as f64), drift };
        self.path.review(self.extent(span, taps).filter(|_| helps).map(path));
    }

    pub fn facts(&self) -> Option<PathFacts> {
        [self.late, self.path].into_iter().find(|claim| claim.credit >= LEAST_CREDIT).map(|claim| claim.found)
    }

    pub fn reset(&mut self) {
        (self.path, self.late) = Default::default();
    }

    /// The lags from the strongest tap to the end of the path.
    fn extent(&self, span: &Range<usize>, taps: &Taps) -> Option<Range<usize>> {
        let pieces = span.start * PIECES_PER_PARTITION..span.end * PIECES_PER_PARTITION;
        let strongest = pieces.clone().max_by(|a, b| self.energies[*a].total_cmp(&self.energies[*b]))?;
        let noise = self.energies[pieces.clone()].iter().copied().fold(f32::MAX, f32::min);
        let threshold = (OVER_NOISE * noise).max(END_OF_PATH * self.energies[strongest]);
        let last = pieces.rev().find(|&piece| self.energies[piece] > threshold).unwrap_or(strongest);
        let piece = &taps.partition(strongest / PIECES_PER_PARTITION)
            [strongest % PIECES_PER_PARTITION * self.piece..];
        let peak = (0..self.piece).max_by(|a, b| piece[*a].abs().total_cmp(&piece[*b].abs()))?;
        Some(strongest * self.piece + peak..(last.max(strongest) + 1) * self.piece)
    }
}

#[cfg(test)]
mod tests {
    use crate::path::testing::framing;

    use super::*;

    #[test]
    fn reads_the_delay_and_the_length_off_the_taps() {
        let (framing, span) = (framing(), 0..3);
        let (mut taps, mut measurement) = (Taps::new(framing), Measurement::new(framing));
        let mut response = vec![0.0; framing.frame()];
        (response[50], response[170]) = (1.0, -0.1);
        taps.revise(1, &response, &span);
        for _ in 0..LEAST_CREDIT {
            assert!(measurement.facts().is_none());
            span.clone().for_each(|partition| measurement.measure(partition, &taps));
            measurement.conclude_path(&span, &taps, 0.0, true);
        }
        let facts = measurement.facts().unwrap();
        assert_eq!((facts.lag, facts.drift), ((framing.hop + 50) as f64, None));
        assert!(facts.length.is_some_and(|length| (120.0..150.0).contains(&length)));
    }
}
