//! Work that looks at a whole recording: the two-pass canceller, and advice on the step of `lms`.

mod recording;
pub mod tune;
pub mod two_pass;

pub use recording::Recording;
