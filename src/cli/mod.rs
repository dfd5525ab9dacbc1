//! The command line.

mod dashboard;
mod devices;
mod folder;
mod live;
mod options;
mod print;
mod process;
mod progress;
mod tune;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use unhum_core::{Error, Result};

use crate::config::usage::LIVE;

/// Subtracts hum, and any noise that a reference channel hears, from recordings and live audio.
#[derive(Parser)]
#[command(name = "unhum", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Clean a recording, or a folder of them
    Process(process::ProcessArgs),
    /// Clean a sound device's input as it plays
    Live(options::Flags<LIVE>),
    /// Advise a step and taps for `lms` on a recording
    Tune(tune::TuneArgs),
    /// List the sound devices
    Devices(devices::DevicesArgs),
    /// Print the completion script for a shell
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
    /// Write the man pages
    Man {
        /// Where to put them, such as ~/.local/share/man/man1
        folder: std::path::PathBuf,
    },
}

/// Does what the program's arguments ask.
pub fn run() -> Result<()> {
    match Arguments::parse().command {
        Command::Process(args) => process::run(args),
        Command::Live(args) => live::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "unhum", &mut script);
            print::to_stdout(&script)
        }
        Command::Man { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Arguments::command(), &folder))
            .map_err(Error::io(&folder)),
    }
}

/// Tells the user of `error`, and gives its exit code.
pub fn fail(error: &Error) -> ExitCode {
    print::note!("error: {error}");
    ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
}
