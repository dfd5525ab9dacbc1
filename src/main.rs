//! The `unhum` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    unhum::cli::run().map_or_else(|error| unhum::cli::fail(&error), |()| ExitCode::SUCCESS)
}
