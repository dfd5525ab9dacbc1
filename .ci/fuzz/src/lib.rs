//! The parsers are private to unhum, so their source is built in here a second time.

#![allow(dead_code)]

#[path = "../../../src/warning.rs"]
pub mod warning;

#[path = "../../../src/file"]
pub mod file {
    pub mod id3;
    pub mod iff;
    pub mod layout;
    pub mod loudness;
    pub mod metadata;
    pub mod stream;
    pub mod trouble;
}
