//! `unhum process` on files as they come, with FFmpeg and SoX as the other party.

mod fixtures;
mod folders;
mod formats;
mod inputs;
mod memory;
mod metadata;
mod pipes;
mod places;
mod references;
mod routing;
mod safety;
