//! The recipe in the manual, on a private PulseAudio server behind ALSA.

use std::{
    fs,
    process::{Command, Stdio},
};

use nix::sys::signal::Signal;
use signals::{rms, scaled, sum, wav};

use super::{
    card::{RATE_HZ, frames, tone},
    run::{Daemon, Run, tethered, wait_for},
};
use crate::support::{Scratch, stderr};

const MANUAL: &str = include_str!("../../../docs/virtual-microphone.md");
/// The interface is the monitor of a sink that the test plays into.
const SERVER_SCRIPT: &str = "
load-module module-native-protocol-unix auth-anonymous=1
load-module module-null-sink sink_name=desk format=float32le rate=16000 norewinds=1
";
const ALSA_CONFIG: &str = "pcm.pulse { type pulse hint { show on description \"PulseAudio\" } }";

struct Server {
    daemon: Option<Daemon>,
    scratch: Scratch,
}

impl Server {
    /// A server on which the manual's `pactl load-module` lines have been run.
    fn new() -> Self {
        let mut server = Self { daemon: None, scratch: Scratch::new() };
        fs::write(server.scratch.path("server.pa"), SERVER_SCRIPT).unwrap();
        fs::write(server.scratch.path("asound.conf"), ALSA_CONFIG).unwrap();
        let arguments = "-n -F server.pa --daemonize=no --exit-idle-time=-1 --realtime=no --disable-shm";
        let mut pulseaudio = server.client(tethered("pulseaudio"));
        server.daemon = Some(Daemon::start(pulseaudio.args(arguments.split(' ')).stderr(Stdio::null())));
        wait_for("pulseaudio (is it installed?)", || server.shell("pactl get-sink-volume desk").ok());
        let recipe = MANUAL.replace("\\\n", "");
        let lines: Vec<_> = recipe.lines().filter(|line| line.starts_with("pactl load-module")).collect();
        assert_eq!(lines.len(), 2);
        lines.into_iter().for_each(|line| server.shell(line).unwrap());
        server
    }

    /// Makes a command see this server and no other.
    fn client(&self, mut command: Command) -> Command {
        let folder = self.scratch.path("");
        command
            .current_dir(&folder)
            .envs(["HOME", "XDG_CONFIG_HOME", "PULSE_RUNTIME_PATH"].map(|name| (name, &folder)));
        command.env("PULSE_SERVER", format!("unix:{}", folder.join("native").display()));
        command.env("DBUS_SESSION_BUS_ADDRESS", "disabled:").env("DBUS_SYSTEM_BUS_ADDRESS", "disabled:");
        command.env("ALSA_CONFIG_PATH", folder.join("asound.conf"));
        command
    }

    fn shell(&self, line: &str) -> Result<(), String> {
        let output = self.client(Command::new("sh")).args(["-c", line]).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(stderr(&output)) }
    }

    fn live(&self, source: &str) -> Run {
        let arguments = "live --json --input pulse --rate 16000 --buffer 1024 --taps 32 --step 0.003";
        let mut command = self.client(self.scratch.command(arguments));
        Run::start(command.env("PULSE_SOURCE", source).env("PULSE_SINK", "unhum"), &self.scratch)
    }
}

/// The level of a tone in a whole number of its cycles.
fn level(sound: &[f32], hz: f32) -> f32 {
    let sine = tone(hz, 2.0, 1.0);
    let along =
        |shift: usize| sound.iter().zip(&sine[shift..]).map(|(a, b)| a * b).sum::<f32>() / sound.len() as f32;
    along(0).hypot(along((RATE_HZ as f32 / hz / 4.0) as usize))
}

#[test]
fn a_call_hears_the_cleaned_signal() {
    let server = Server::new();
    let (wanted, hum) = (tone(500.0, 0.2, 30.0), tone(100.0, 0.2, 30.0));
    wav::save(server.scratch.path("desk.wav"), RATE_HZ, &[&sum(&wanted, &scaled(&hum, 0.5)), &hum]);
    let start =
        |program, arguments: &str| Daemon::start(server.client(tethered(program)).args(arguments.split(' ')));
    let _desk = start("paplay", "--device=desk --latency-msec=200 desk.wav");
    let _call = start(
        "parec",
        "--device=unhum_microphone --latency-msec=200 --format=float32le --rate=16000 --channels=1 call.raw",
    );
    let mut run = server.live("desk.monitor");

    // A whole second, since this server may drop a block on a busy machine.
    wait_for("a second of the voice without the hum", || {
        let bytes = fs::read(server.scratch.path("call.raw")).ok()?;
        let call: Vec<f32> = bytes.as_chunks().0.iter().map(|&sample| f32::from_le_bytes(sample)).collect();
        let is_clean = |block: &[f32]| {
            (level(block, 500.0) - 0.2).abs() < 0.01 && level(block, 100.0) < 0.003 && rms(block) < 0.15
        };
        call[call.len().checked_sub(frames(1.0))?..].chunks(frames(0.1)).all(is_clean).then_some(())
    });
    run.interrupt();
}

#[test]
fn a_routing_that_feeds_back_is_refused_also_when_the_server_makes_it_later() {
    let server = Server::new();
    for source in ["unhum.monitor", "unhum_microphone"] {
        let mut run = server.live(source);
        run.exits(2);
        assert!(run.said().contains(&format!("back into the input through \"{source}\"")), "{}", run.said());
    }
    let mut run = server.live("desk.monitor");
    run.wait_to_say("round trip", 1);
    server.shell("pactl load-module module-loopback source=unhum_microphone sink=desk").unwrap();
    run.exits(1);
    assert!(run.said().contains("back into the input"), "{}", run.said());
}

#[test]
fn a_server_that_dies_ends_the_run_without_a_flood_of_errors() {
    let server = Server::new();
    let mut run = server.live("desk.monitor");
    run.wait_to_say("round trip", 1);
    server.daemon.iter().for_each(|daemon| daemon.signal(Signal::SIGKILL));
    run.exits(1);
    // The streams mostly spin on errors, but may just stop.
    let said = run.said();
    assert!(
        (said.contains("keeps failing") || said.contains("gone silent")) && said.lines().count() < 20,
        "{said}"
    );
}
