//! `unhum process` on files as they come, with FFmpeg and SoX as the other party.

mod fixtures;
mod folders;
mod formats;
mod inputs;
mod metadata;
mod pipes;
mod routing;
mod safety;
