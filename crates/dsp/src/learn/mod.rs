//! The linear learners, free of audio.

pub mod descent;
pub mod perceptron;
pub mod pocket;
pub mod wiener;
