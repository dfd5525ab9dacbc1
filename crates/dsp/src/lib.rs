//! Signal-processing parts that know nothing of noise cancelling.

pub mod bands;
pub mod contrast;
pub mod correlation;
pub mod fft;
pub mod fir;
pub mod gcc_phat;
pub mod harmonics;
pub mod history;
pub mod lanes;
pub mod learn;
pub mod level;
pub mod linear_prediction;
pub mod packed_fft;
pub mod ramp;
pub mod resample;
pub mod simd;
pub mod sinc;
pub mod slices;
pub mod spectrum_history;
pub mod stft;
pub mod toeplitz;
pub mod whitener;
