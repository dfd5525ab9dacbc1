//! Programs that run beside a test, and never outlive it.

use std::{
    ffi::OsStr,
    fs::{
        File, {self},
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use crate::support::Scratch;

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_for<T>(what: &str, mut ready: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A command that the system ends if the test is killed.
pub fn tethered(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL"]).arg(program).stdout(Stdio::null());
    command
}

pub fn send(process_id: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(process_id as i32), signal);
}

/// A process that is ended when this is dropped.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::null()).spawn().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        send(self.0.id(), signal);
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Gently at first, so that a server frees its place.
        let start = Instant::now();
        if matches!(self.0.try_wait(), Ok(None)) {
            self.signal(Signal::SIGTERM);
            self.signal(Signal::SIGCONT);
        }
        while matches!(self.0.try_wait(), Ok(None)) && start.elapsed() < Duration::from_secs(2) {
            thread::sleep(Duration::from_millis(10));
        }
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A run of unhum, with what it prints kept in files.
pub struct Run {
    pub process: Daemon,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Run {
    pub fn start(command: &mut Command, scratch: &Scratch) -> Self {
        let (stdout, stderr) = (scratch.path("stdout"), scratch.path("stderr"));
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        Self { process: Daemon::start(command), stdout, stderr }
    }

    pub fn said(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn wait_to_say(&mut self, words: &str, times: usize) {
        wait_for(words, || {
            let ended = self.process.0.try_wait().unwrap().is_some();
            let said = self.said().matches(words).count() >= times;
            assert!(said || !ended, "it ended without saying {words:?}: {}", self.said());
            said.then_some(())
        });
    }

    /// Waits for it to exit with `code`, and gives its JSON, if it printed any.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> Value {
        let status = wait_for("unhum to exit", || self.process.0.try_wait().unwrap());
        assert_eq!(status.code(), Some(code), "{}", self.said());
        serde_json::from_slice(&fs::read(&self.stdout).unwrap()).unwrap_or_default()
    }

    /// Presses Ctrl-C.
    #[track_caller]
    pub fn interrupt(&mut self) -> Value {
        self.process.signal(Signal::SIGINT);
        self.exits(0)
    }
}
