//! The recipe in the manual, on a private PulseAudio server behind ALSA.

use std::fs;

use nix::sys::signal::Signal;
use signals::{rms, scaled, sum, wav};

use super::{
    card::{RATE_HZ, frames, tone},
    pulse::Server,
    run::wait_for,
};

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
    let _desk = server.start("paplay", "--device=desk --latency-msec=200 desk.wav");
    let _call = server.start(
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

#[test]
fn the_manual_removes_only_what_it_made() {
    let server = Server::new();
    server
        .shell("pactl load-module module-remap-source master=desk.monitor source_name=unhum_microphone_2")
        .unwrap();
    server.plug("unhum_2");
    server.follow_manual("pactl unload-module", 2);
    let sources = server.shell("pactl list short sources | cut -f 2").unwrap();
    assert_eq!(Vec::from_iter(sources.lines()), ["desk.monitor", "unhum_microphone_2", "unhum_2.monitor"]);
}
