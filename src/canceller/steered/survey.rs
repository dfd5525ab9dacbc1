//! Reads the delay and the length of the path off the taps, for the user.

use std::ops::Range;

use super::{grid::Grid, taps::Taps};
use crate::dsp::level::energy;

const PIECES_PER_PARTITION: usize = 16;
/// The path ends where it has fallen this far in power, or into the noise of the estimate.
const END_OF_PATH: f32 = 1e-4;
const OVER_NOISE: f32 = 4.0;

#[derive(Clone)]
pub struct Survey {
    piece: usize,
    energies: Vec<f32>,
}

impl Survey {
    pub fn new(grid: Grid) -> Self {
        Self {
            piece: grid.hop / PIECES_PER_PARTITION,
            energies: vec![0.0; grid.partitions * PIECES_PER_PARTITION],
        }
    }

    pub fn measure(&mut self, partition: usize, taps: &Taps) {
        let energies = &mut self.energies[partition * PIECES_PER_PARTITION..];
        for (measured, piece) in energies.iter_mut().zip(taps.partition(partition).chunks_exact(self.piece)) {
            *measured = energy(piece) as f32;
        }
    }

    /// The lags from the strongest tap to the end of the path, once all of `span` has been measured.
    pub fn extent(&self, span: &Range<usize>, taps: &Taps) -> Option<Range<usize>> {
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
