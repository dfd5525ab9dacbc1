//! What cannot fit in memory is refused, and what is let through does fit.

#![cfg(target_os = "linux")]

use std::env;

use signals::{Take, wav};
use unhum::{Engine, Format, Settings};

use super::fixtures::{chunk, format, random_bytes, riff};
use crate::support::{Scratch, stderr};

/// What the program takes before any work, with the stacks of its threads.
const BASE_MB: u64 = 30;

/// The exit code and the messages of a run that may take so much memory.
fn run_within(scratch: &Scratch, megabytes: u64, arguments: &str) -> (Option<i32>, String) {
    let mut shell = scratch.shell_command(&format!("ulimit -d {}; unhum {arguments}", 1000 * megabytes));
    let output = shell.env("RAYON_NUM_THREADS", "2").output().unwrap();
    (output.status.code(), stderr(&output))
}

#[test]
fn the_most_channels_at_the_highest_rate_are_refused_by_every_command() {
    let scratch = Scratch::new();
    scratch.shell("mkdir in");
    scratch.write("in/a.wav", riff(&[&format(1, 256, 768_000, 16), &chunk("data", &[])]));
    // Four seconds, as a hole that takes no room.
    scratch.shell("truncate -s +1500M in/a.wav");
    let primaries = Vec::from_iter((2..=256).map(|channel| channel.to_string())).join(",");
    for arguments in [
        "process in/a.wav -o out.wav".into(),
        "process in/a.wav -o out.wav --causal".into(),
        "process - -o out.wav < in/a.wav".into(),
        "process in -o out".into(),
        "tune in/a.wav".into(),
        format!("live --input absent --rate 768000 --primary-channel {primaries}"),
    ] {
        let (code, said) = run_within(&scratch, 2000, &format!("{arguments} --reference-channel 1"));
        assert!(code == Some(1) && said.contains("255 channels at 768000 Hz"), "{arguments}: {said}");
    }
    assert!(!scratch.path("out.wav").exists());
}

#[test]
fn the_memory_that_a_refusal_names_is_enough() {
    let scratch = Scratch::new();
    let take = Take::new(1, 48_000, 8.0);
    let (fan, hum) = (take.fan_scene(take.voice(), &[0.5, 0.3]), take.hum_scene(take.voice(), 50.0));
    let both = |one: &[f32], other: &[f32]| signals::scaled(&signals::sum(one, other), 0.5);
    let (primary, reference) = (both(&fan.primary, &hum.primary), both(&fan.reference, &hum.reference));
    wav::save(scratch.path("in.wav"), 48_000, &[&[&reference[..]][..], &[&primary[..]; 6]].concat());
    let others = [2, 3, 4, 5].map(|seed| take.with_seed(seed).fan());
    let heard = others.iter().fold(primary.clone(), |heard, fan| both(&heard, &signals::delayed(fan, 40)));
    wav::save(
        scratch.path("several.wav"),
        48_000,
        &[&reference, &others[0], &others[1], &others[2], &others[3], &heard],
    );
    let process = "process in.wav -o out.wav --force";
    let several = "process several.wav -o out.wav --force --reference-channel 2,3,4,5";
    for arguments in [
        process.into(),
        format!("{process} --causal"),
        format!("{process} --taps 2048"),
        "tune in.wav --taps 16".into(),
        several.into(),
        format!("{several} --causal"),
        format!("{several} --taps 2048"),
    ] {
        let arguments = format!("{arguments} --reference-channel 1");
        let (code, said) = run_within(&scratch, BASE_MB, &arguments);
        assert!(code == Some(1) && said.contains("MB of memory"), "{arguments}: {said}");
        let needed: u64 = said.split("about ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        let (code, said) = run_within(&scratch, BASE_MB + needed, &arguments);
        assert_eq!(code, Some(0), "{arguments} in {needed} MB: {said}");
    }
}

#[test]
fn takes_that_fit_only_one_at_a_time_are_all_cleaned() {
    let scratch = Scratch::new();
    scratch.shell("mkdir in");
    for name in ["in/a.wav", "in/b.wav"] {
        scratch.write(name, riff(&[&format(1, 25, 192_000, 16), &chunk("data", &random_bytes(50 * 4000))]));
    }
    // Each takes about 750 MB.
    let (code, said) = run_within(&scratch, 1400, "process in -o out --causal --reference-channel 1");
    assert!(code == Some(0) && said.contains("2 cleaned"), "{said}");
}

#[test]
fn the_library_refuses_an_engine_that_cannot_fit() {
    // A limit holds for a whole process, so the test runs again in one of its own.
    if env::var_os("MEMORY_IS_LIMITED").is_none() {
        let test = "files::memory::the_library_refuses_an_engine_that_cannot_fit";
        let script = format!(
            "ulimit -d 2000000; MEMORY_IS_LIMITED=1 {:?} --exact {test}",
            env::current_exe().unwrap()
        );
        return assert!(String::from_utf8_lossy(&Scratch::new().shell(&script)).contains("1 passed"));
    }
    let engine = |rate_hz, primaries| {
        Engine::new(&Settings::default(), Format { rate_hz, primaries, has_reference: true })
    };
    assert!(engine(768_000, 256).is_err_and(|error| error.to_string().contains("MB of memory")));
    assert!(engine(48_000, 8).is_ok());
}
