//! An interface that goes away behind a sound server, on a laptop that has a microphone and speakers too.

use signals::wav;

use super::{
    card::{RATE_HZ, tone},
    pulse::Server,
    run::{Daemon, Run, wait_for},
};
use crate::support::warning_kinds;

const NAMED: [(&str, &str); 2] = [("PULSE_SOURCE", "desk.monitor"), ("PULSE_SINK", "unhum")];

/// The interface is silent and the laptop's microphone is not, so any sound at all is the room's.
struct Laptop {
    _room: Daemon,
    server: Server,
}

impl Laptop {
    fn new() -> Self {
        let server = Server::new();
        server.plug("room");
        server.plug("speakers");
        server.shell("pactl set-default-source room.monitor; pactl set-default-sink speakers").unwrap();
        let room = tone(500.0, 0.5, 120.0);
        wav::save(server.scratch.path("room.wav"), RATE_HZ, &[&room, &room]);
        let room = server.start("paplay", "--device=room --latency-msec=200 room.wav");
        wait_for("the room", || server.shell("pactl list short sink-inputs | grep .").ok());
        Self { _room: room, server }
    }

    fn running(&self, environment: &[(&str, &str)], flags: &str) -> Run {
        let mut run = self.server.live_with(environment, &format!("--record take.wav {flags}"));
        run.wait_to_say("round trip", 1);
        run
    }

    /// The take holds all that was heard, and all that was played.
    fn has_heard_the_room(&self) -> bool {
        let take = wav::load(self.server.scratch.path("take.wav")).channels.concat();
        assert!(!take.is_empty());
        take.iter().any(|&sample| sample != 0.0)
    }
}

#[test]
fn the_default_is_used_when_nothing_is_named() {
    let laptop = Laptop::new();
    let result = laptop.running(&[], "--seconds 2").exits(0);
    assert!(laptop.has_heard_the_room() && !warning_kinds(&result).contains(&"unwatched_server"));
}

#[test]
fn an_unplugged_input_ends_the_run_before_the_room_is_heard() {
    let laptop = Laptop::new();
    let mut run = laptop.running(&NAMED, "");
    laptop.server.unplug("desk");
    run.exits(1);
    assert!(run.said().contains("no longer has \"desk.monitor\""), "{}", run.said());
    assert!(!laptop.has_heard_the_room());
}

#[test]
fn a_moved_input_is_lost_also_behind_a_filter() {
    for source in ["desk.monitor", "filter"] {
        let laptop = Laptop::new();
        laptop
            .server
            .shell("pactl load-module module-remap-source master=desk.monitor source_name=filter")
            .unwrap();
        let mut run = laptop.running(&[("PULSE_SOURCE", source)], "");
        let on_desk = "$(pactl list short source-outputs | awk '$2 == 0 { last = $1 } END { print last }')";
        laptop.server.shell(&format!("pactl move-source-output {on_desk} room.monitor")).unwrap();
        run.exits(1);
        assert!(run.said().contains("from \"desk.monitor\" to \"room.monitor\""), "{}", run.said());
        assert!(!laptop.has_heard_the_room(), "{source}");
    }
}

#[test]
fn an_unplugged_output_is_not_replaced_by_the_speakers() {
    let laptop = Laptop::new();
    laptop.server.plug("headphones");
    let mut run = laptop.running(&[NAMED[0], ("PULSE_SINK", "headphones")], "");
    laptop.server.unplug("headphones");
    run.exits(1);
    assert!(run.said().contains("no longer has \"headphones\""), "{}", run.said());
}

#[test]
fn a_missing_target_is_never_replaced_by_the_default() {
    let laptop = Laptop::new();
    for variable in ["PULSE_SOURCE", "PULSE_SINK", "PIPEWIRE_NODE"] {
        let mut run = laptop.server.live_with(&[(variable, "absent")], "--record take.wav");
        run.exits(1);
        assert!(run.said().contains(&format!("\"absent\", which {variable} names")), "{}", run.said());
        assert!(!laptop.server.scratch.path("take.wav").exists());
    }
}

#[test]
fn reconnecting_waits_for_the_same_device_even_if_it_was_the_default() {
    for environment in [&NAMED[..], &[]] {
        let laptop = Laptop::new();
        let server = &laptop.server;
        server.shell("pactl set-default-source desk.monitor").unwrap();
        let mut run = laptop.running(environment, "--reconnect");
        server.unplug("desk");
        server.shell("pactl set-default-source room.monitor").unwrap();
        // Once for the loss, and once for the first try after it.
        run.wait_to_say("waiting for the device", 2);
        server.plug("desk");
        server.shell("pactl set-default-source desk.monitor").unwrap();
        run.wait_to_say("round trip", 2);
        assert!(warning_kinds(&run.interrupt()).contains(&"device_lost"));
        assert!(!laptop.has_heard_the_room());
    }
}

#[test]
fn other_programs_come_and_go_without_harm() {
    let laptop = Laptop::new();
    let mut run = laptop.running(&NAMED, "");
    laptop.server.plug("webcam");
    laptop
        .server
        .shell("for i in 1 2 3; do timeout 0.2 parec -d webcam.monitor; done > call.raw; true")
        .unwrap();
    laptop.server.unplug("webcam");
    laptop.server.shell("pactl set-default-source unhum_microphone").unwrap();
    run.wait_to_say("xrun", 1);
    run.interrupt();
}
