//! What the inputs of a joint fit have in common, at each frequency.

use rayon::prelude::*;
use unhum_dsp::fft::Complex32;

use super::PathLayout;
use crate::two_pass::spectra::{Spectra, Stft, vectorised};

/// The complex coherence of each pair of signals, in as many bins as there are taps.
pub struct CoherenceMatrix {
    /// For each signal, a row for each earlier one: its own spectrum times the conjugate of that one's.
    pairs: Vec<Vec<Vec<Complex32>>>,
}

impl CoherenceMatrix {
    pub fn new(layout: PathLayout, signals: &[&[f32]]) -> Self {
        // One signal has no pairs, and needs no spectra.
        let signals = if signals.len() > 1 { signals } else { &[] };
        let spectra: Vec<Spectra> =
            signals.iter().map(|signal| normalised(Stft::new(2 * layout.taps).spectra(signal))).collect();
        let cross = |own: &Spectra, other: &Spectra| {
            let mut sums = vec![Complex32::ZERO; own.bins];
            for frame in 0..own.frames() {
                let factors = own.row(frame).iter().zip(other.row(frame));
                vectorised!(sums.iter_mut().zip(factors).for_each(|(sum, (a, b))| *sum += a * b.conj()));
            }
            sums
        };
        let with_earlier =
            |own: usize| spectra[..own].par_iter().map(|other| cross(&spectra[own], other)).collect();
        Self { pairs: (0..spectra.len()).map(with_earlier).collect() }
    }

    pub fn between(&self, later: usize, earlier: usize) -> &[Complex32] {
        &self.pairs[later][earlier]
    }
}

/// With the energy of each bin brought to one.
fn normalised(mut spectra: Spectra) -> Spectra {
    let energies = spectra.totals(spectra.bins, |frame, totals| {
        vectorised!(
            totals.iter_mut().zip(spectra.row(frame)).for_each(|(total, cell)| *total += cell.norm_sqr())
        );
    });
    let scales: Vec<f32> = energies.iter().map(|energy| 1.0 / (energy + 1e-30).sqrt()).collect();
    for row in spectra.cells.chunks_exact_mut(spectra.bins) {
        vectorised!(row.iter_mut().zip(&scales).for_each(|(cell, scale)| *cell *= scale));
    }
    spectra
}
