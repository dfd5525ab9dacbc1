//! Measurements of a run: how the inputs relate, how far the noise fell, and what is wrong.

mod coherence;
pub mod depth;
mod lag;
pub mod monitor;
pub mod resemblance;
