//! Signal-processing parts that know nothing of noise cancelling.

pub mod fft;
pub mod history;
pub mod lanes;
pub mod level;
pub mod ramp;
pub mod resample;
pub mod simd;
