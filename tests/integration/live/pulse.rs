//! A private PulseAudio server behind ALSA.

use std::{
    fs,
    process::{Command, Stdio},
};

use super::run::{Daemon, Run, tethered, wait_for};
use crate::support::{Scratch, stderr};

const MANUAL: &str = include_str!("../../../docs/virtual-microphone.md");
const SERVER_SCRIPT: &str = "load-module module-native-protocol-unix\n";
const ALSA_CONFIG: &str = "pcm.pulse { type pulse hint { show on description \"PulseAudio\" } }";

pub struct Server {
    pub daemon: Option<Daemon>,
    pub scratch: Scratch,
}

impl Server {
    /// A server on which the manual's microphone has been made. The interface is the monitor of `desk`.
    pub fn new() -> Self {
        let mut server = Self { daemon: None, scratch: Scratch::new() };
        fs::write(server.scratch.path("server.pa"), SERVER_SCRIPT).unwrap();
        fs::write(server.scratch.path("asound.conf"), ALSA_CONFIG).unwrap();
        let arguments = "-n -F server.pa --daemonize=no --exit-idle-time=-1 --realtime=no --disable-shm";
        let mut pulseaudio = server.client(tethered("pulseaudio"));
        server.daemon = Some(Daemon::start(pulseaudio.args(arguments.split(' ')).stderr(Stdio::null())));
        wait_for("pulseaudio (is it installed?)", || server.shell("pactl info").ok());
        server.plug("desk");
        server.follow_manual("pactl load-module", 2);
        server
    }

    /// Runs the manual's lines that hold these words.
    pub fn follow_manual(&self, words: &str, count: usize) {
        let recipe = MANUAL.replace("\\\n", "");
        let lines: Vec<_> = recipe.lines().filter(|line| line.contains(words)).collect();
        assert_eq!(lines.len(), count);
        lines.into_iter().for_each(|line| drop(self.shell(line).unwrap()));
    }

    /// Adds a sink, whose monitor is a source.
    pub fn plug(&self, name: &str) {
        let sink = format!("module-null-sink sink_name={name} format=float32le rate=16000 norewinds=1");
        self.shell(&format!("pactl load-module {sink} > {name}.module")).unwrap();
    }

    pub fn unplug(&self, name: &str) {
        self.shell(&format!("pactl unload-module $(cat {name}.module)")).unwrap();
    }

    pub fn start(&self, program: &str, arguments: &str) -> Daemon {
        Daemon::start(self.client(tethered(program)).args(arguments.split(' ')))
    }

    /// Makes a command see this server and no other.
    pub fn client(&self, mut command: Command) -> Command {
        let folder = self.scratch.path("");
        command
            .current_dir(&folder)
            .envs(["HOME", "XDG_CONFIG_HOME", "PULSE_RUNTIME_PATH"].map(|name| (name, &folder)));
        command.env("PULSE_SERVER", format!("unix:{}", folder.join("native").display()));
        command.env("DBUS_SESSION_BUS_ADDRESS", "disabled:").env("DBUS_SYSTEM_BUS_ADDRESS", "disabled:");
        command.env("ALSA_CONFIG_PATH", folder.join("asound.conf"));
        command
    }

    pub fn shell(&self, line: &str) -> Result<String, String> {
        let output = self.client(Command::new("sh")).args(["-c", line]).output().unwrap();
        if output.status.success() {
            Ok(String::from_utf8_lossy(&output.stdout).into())
        } else {
            Err(stderr(&output))
        }
    }

    pub fn live(&self, source: &str) -> Run {
        self.live_with(&[("PULSE_SOURCE", source), ("PULSE_SINK", "unhum")], "")
    }

    pub fn live_with(&self, environment: &[(&str, &str)], flags: &str) -> Run {
        let arguments = "live --json --input pulse --rate 16000 --buffer 1024 --taps 32 --step 0.003";
        let mut command = self.client(self.scratch.command(&format!("{arguments} {flags}")));
        Run::start(command.envs(environment.iter().copied()), &self.scratch)
    }
}
