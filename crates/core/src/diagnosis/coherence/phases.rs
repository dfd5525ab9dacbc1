//! Phase differences between two channels, and whether they agree beyond chance.

use unhum_dsp::{bands::power, fft::Complex32};

/// How many standard deviations above chance the agreement of many cells must lie.
pub const SIGNIFICANCE: f32 = 8.0;
/// One kind of cell agrees better than another if its coherence is this many times as high.
const CLEARLY_BETTER: f32 = 3.0;

/// Unit phasors, summed in each bin.
pub struct Phases {
    pub sums: Vec<Complex32>,
    pub count: f32,
}

impl Phases {
    pub fn new(bins: usize) -> Self {
        Self { sums: vec![Complex32::ZERO; bins], count: 0.0 }
    }

    pub fn add(&mut self, phases: &[Complex32]) {
        self.sums.iter_mut().zip(phases).for_each(|(sum, phase)| *sum += phase);
        self.count += 1.0;
    }
}

/// How alike the phasors of each bin are, over all pairs of frames.
#[derive(Default)]
pub struct Agreement {
    products: f32,
    pairs: f32,
}

impl Agreement {
    pub fn add(&mut self, phases: &Phases) {
        let bins = phases.sums.len() as f32;
        self.products += power(&phases.sums) - bins * phases.count;
        self.pairs += bins * phases.count * (phases.count - 1.0);
    }

    pub fn coherence(&self) -> f32 {
        self.products / self.pairs.max(1.0)
    }

    pub fn agrees_better_than(&self, other: &Self) -> bool {
        self.is_significant() && self.coherence() > CLEARLY_BETTER * other.coherence()
    }

    pub fn is_significant(&self) -> bool {
        self.products > SIGNIFICANCE * self.pairs.sqrt()
    }
}
