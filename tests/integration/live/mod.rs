//! `unhum live` and `unhum devices`, against private sound servers.

#![cfg(target_os = "linux")]

mod card;
mod dashboard;
mod faults;
mod player;
mod pulse;
mod reload;
mod run;
mod sound;
mod unplugged;
mod virtual_microphone;
