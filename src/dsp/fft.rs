//! Real FFTs that own their scratch space, and the window that goes with them.

use std::{f64::consts::PI, sync::Arc};

pub use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

/// A forward and inverse transform of one size. Only `new` and `clone` allocate.
#[derive(Clone)]
pub struct Fft {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    scratch: Vec<Complex32>,
}

impl Fft {
    /// Plans transforms of `size` samples, which must be even.
    pub fn new(size: usize) -> Self {
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
        let scratch = vec![Complex32::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())];
        Self { forward, inverse, scratch }
    }

    pub fn size(&self) -> usize {
        self.forward.len()
    }

    pub fn bins(&self) -> usize {
        self.size() / 2 + 1
    }

    /// Unscaled. `samples` is overwritten.
    pub fn forward(&mut self, samples: &mut [f32], spectrum: &mut [Complex32]) {
        self.forward
            .process_with_scratch(samples, spectrum, &mut self.scratch)
            .expect("buffers have the planned size");
    }

    /// Unscaled, so a round trip multiplies by `size`. `spectrum` is overwritten.
    pub fn inverse(&mut self, spectrum: &mut [Complex32], samples: &mut [f32]) {
        spectrum[0].im = 0.0;
        spectrum[self.bins() - 1].im = 0.0;
        self.inverse
            .process_with_scratch(spectrum, samples, &mut self.scratch)
            .expect("buffers have the planned size");
    }
}

/// The periodic Hann window, whose copies half a length apart sum to one.
pub fn hann(size: usize) -> Vec<f32> {
    (0..size).map(|index| (PI * index as f64 / size as f64).sin().powi(2) as f32).collect()
}
