//! Streaming measurements of a signal, or of how two signals relate.

pub mod coherence;
pub mod delay;
pub mod depth;
pub mod drift;
pub mod lag;
pub mod mains;
pub mod resemblance;
pub mod spectrum;
