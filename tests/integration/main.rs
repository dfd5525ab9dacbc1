//! Tests of the program and the library as their users meet them.

mod engine;
mod files;
mod hum;
mod library;
mod live;
mod scores;
mod summary;
mod support;
mod tuning;
mod two_pass;
