//! The `unhum` program.

fn main() {}
