//! What the tests of the program share.

use std::{
    path::PathBuf,
    process::{Command, Output},
};

/// The program under test.
pub fn unhum() -> Command {
    Command::new(env!("CARGO_BIN_EXE_unhum"))
}

/// A folder that lasts as long as one test, in which the program is run.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The program, ready to run here with these space-separated arguments.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = unhum();
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// Runs a command that must succeed, with `--json`, and gives its result.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> serde_json::Value {
        let output = self.command(arguments).arg("--json").output().unwrap();
        assert!(output.status.success(), "unhum {arguments}: {}", stderr(&output));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Runs a command that must exit with `code`, and gives what it said.
    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "unhum {arguments}: {}", stderr(&output));
        stderr(&output)
    }
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// The `kind` of each warning in a `--json` result.
pub fn warning_kinds(result: &serde_json::Value) -> Vec<&str> {
    result["warnings"].as_array().unwrap().iter().map(|warning| warning["kind"].as_str().unwrap()).collect()
}
