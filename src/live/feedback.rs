//! Finds routings that feed the output back to the input, where names or the sound server show it.

use std::{collections::HashSet, process::Command, thread, time::Duration};

use crossbeam_channel::{Receiver, Sender};
use serde_json::Value;

use super::devices::Entry;

/// How often the server is asked, since it moves streams when a default changes or a device goes.
const SERVER_INTERVAL: Duration = Duration::from_secs(1);

/// Whether the input is known by its name to hear all that the output plays.
pub fn is_named_loop(input: &Entry, output: &Entry) -> bool {
    let [input_name, output_name] = [input, output].map(|entry| entry.name.to_lowercase());
    let both = |part| input_name.contains(part) && output_name.contains(part);
    let monitor = input.short_id().strip_suffix(".monitor") == Some(output.short_id());
    // ALSA's loopback card plays each of its two devices into the other.
    let other_end = match (input.id.rsplit_once(",DEV="), output.id.rsplit_once(",DEV=")) {
        (Some((_, heard)), Some((_, played))) => both("loopback pcm") && heard != played,
        _ => false,
    };
    let cable = input_name == output_name && (both("blackhole") || both("soundflower"))
        || input_name.replace("output", "input") == output_name && both("vb-audio");
    monitor || other_end || cable
}

/// The name of the source, if PulseAudio or PipeWire has this process recording what it plays.
pub fn server_loop() -> Option<String> {
    let listing = Command::new("pactl").args(["--format=json", "list"]).output().ok()?;
    find_loop(&serde_json::from_slice(&listing.stdout).ok()?, std::process::id())
}

/// Asks the server again and again, until it is dropped.
pub struct ServerWatch {
    pub found: Receiver<String>,
    _alive: Sender<()>,
}

impl ServerWatch {
    pub fn start() -> Self {
        let (report, found) = crossbeam_channel::bounded(1);
        let (alive, dropped) = crossbeam_channel::bounded(0);
        thread::spawn(move || {
            while dropped.recv_timeout(SERVER_INTERVAL).is_err_and(|error| error.is_timeout()) {
                if let Some(source) = server_loop() {
                    let _ = report.try_send(source);
                }
            }
        });
        Self { found, _alive: alive }
    }
}

/// Follows the sound from the process through sinks, monitors and the server's own modules.
fn find_loop(listing: &Value, process_id: u32) -> Option<String> {
    let all = |kind: &str| listing[kind].as_array().into_iter().flatten();
    // The server prints some numbers as text.
    let node = |kind: &str, id: &Value| format!("{kind} {}", id.to_string().trim_matches('"'));
    let us = node("process", &process_id.into());
    let client = |item: &Value| all("clients").find(|c| node("", &c["index"]) == node("", &item["client"]));
    let is_ours = |item: &Value| {
        let mut holders = [item].into_iter().chain(client(item));
        holders.any(|holder| node("process", &holder["properties"]["application.process.id"]) == us)
    };
    // Another program's input need not lead to its output, but a module's does.
    let owner = |item: &Value| {
        let of_module = item["driver"] != "protocol-native.c" && !item["owner_module"].is_null();
        if is_ours(item) {
            Some(us.clone())
        } else {
            of_module.then(|| node("module", &item["owner_module"]))
        }
    };
    let feeding_modules: HashSet<_> =
        all("sink_inputs").chain(all("source_outputs")).filter_map(owner).collect();
    let feeding = |item: &Value| owner(item).filter(|module| feeding_modules.contains(module));

    let mut edges = Vec::new();
    for stream in all("sink_inputs") {
        edges.extend(owner(stream).map(|owner| (owner, node("sink", &stream["sink"]))));
    }
    for stream in all("source_outputs") {
        edges.extend(owner(stream).map(|owner| (node("source", &stream["source"]), owner)));
    }
    for sink in all("sinks") {
        let monitor = all("sources").find(|source| source["name"] == sink["monitor_source"]);
        let outlets = monitor.map(|source| node("source", &source["index"])).into_iter().chain(feeding(sink));
        edges.extend(outlets.map(|outlet| (node("sink", &sink["index"]), outlet)));
    }
    for source in all("sources") {
        edges.extend(feeding(source).map(|module| (module, node("source", &source["index"]))));
    }

    let mut reached = HashSet::from([&us]);
    while let Some((_, next)) =
        edges.iter().find(|(from, to)| reached.contains(from) && !reached.contains(to))
    {
        reached.insert(next);
    }
    let (heard, _) = edges.iter().find(|(from, to)| *to == us && reached.contains(from))?;
    let source = all("sources").find(|source| node("source", &source["index"]) == *heard)?;
    source["name"].as_str().map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_loop(input: (&str, &str), output: (&str, &str)) -> bool {
        let entry =
            |(id, name): (&str, &str)| Entry { id: id.into(), name: name.into(), input: true, output: true };
        is_named_loop(&entry(input), &entry(output))
    }

    #[test]
    fn cables_and_monitors_are_loops_but_an_interface_is_not() {
        let loopback = "Loopback, Loopback PCM";
        assert!(is_loop(("pulseaudio:out.monitor", "Monitor"), ("pulseaudio:out", "Out")));
        assert!(is_loop(("alsa:hw:CARD=2,DEV=1", loopback), ("alsa:hw:CARD=2,DEV=0", loopback)));
        assert!(is_loop(("coreaudio:a", "BlackHole 2ch"), ("coreaudio:a", "BlackHole 2ch")));
        assert!(is_loop(("wasapi:a", "CABLE Output (VB-Audio)"), ("wasapi:b", "CABLE Input (VB-Audio)")));
        assert!(!is_loop(("pulseaudio:other.monitor", "Monitor"), ("pulseaudio:out", "Out")));
        assert!(!is_loop(("alsa:hw:CARD=2,DEV=0", loopback), ("alsa:hw:CARD=2,DEV=0", loopback)));
        assert!(!is_loop(("alsa:hw:CARD=1,DEV=0", "Scarlett"), ("alsa:hw:CARD=1,DEV=0", "Scarlett")));
        assert!(!is_loop(("coreaudio:a", "Scarlett"), ("coreaudio:b", "BlackHole 2ch")));
    }
}
