//! What a steady model of the noise gets wrong: mutes, faders, knocks, lost blocks, and a machine that stops.

pub mod comparison;
pub mod fader;
pub mod guard;
pub mod hypothesis;
pub mod knocks;
pub mod mutes;
pub mod slips;
pub mod stopped;
