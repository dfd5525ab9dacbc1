//! Which signal is which, and what the command says and prints.

use signals::{Take, rms, scaled};
use unhum::{Config, Engine, Format, Settings, Step};

use super::fixtures::{LMS, RATE_HZ, scene, with_scene};
use crate::support::{Scratch, warning_kinds};

#[test]
fn every_way_to_name_the_signals_gives_the_same_cleaning() {
    let (scratch, scene) = with_scene(3.0);
    let (voice, noise, other) = (&scene.primary[..], &scene.reference[..], &scaled(&scene.primary, -0.5)[..]);
    scratch.save("three.wav", &[other, noise, voice]);
    scratch.save("stereo.wav", &[voice, other]);
    let run = |arguments: &str| {
        scratch.exits(0, &format!("process {arguments} -o out.wav --force {LMS}"));
        scratch.load("out.wav")
    };
    let clean = &run("primary.wav reference.wav")[0][..];
    assert!(scene.score_causal(clean) > 15.0, "{}", scene.score_causal(clean));
    let other_clean = &scaled(clean, -0.5)[..];

    assert!(run("pair.wav --reference-channel 2") == [clean]);
    assert!(run("primary.wav three.wav --reference-channel 2") == [clean]);
    assert!(run("stereo.wav reference.wav") == [clean, other_clean]);
    assert!(run("three.wav --reference-channel 2") == [other_clean, clean]);
    assert!(run("three.wav --reference-channel 2 --primary-channel 3") == [clean]);
    assert!(run("three.wav --reference-channel 2 --primary-channel 3,1") == [clean, other_clean]);
    assert!(
        run("three.wav --reference-channel 2 --primary-channel 3 --keep-channels") == [other, noise, clean]
    );
}

#[test]
fn with_no_reference_hum_leaves_every_channel() {
    let (scratch, take) = (Scratch::new(), Take::new(1, RATE_HZ, 8.0));
    let scenes = [take.voice(), take.with_seed(2).voice()].map(|voice| take.hum_scene(voice, 50.0));
    scratch.save("mono.wav", &[&scenes[0].primary]);
    scratch.save("stereo.wav", &[&scenes[0].primary, &scenes[1].primary]);
    for (arguments, channels) in
        [("mono.wav", 1), ("stereo.wav --no-reference", 2), ("stereo.wav --no-reference --causal", 2)]
    {
        let result = scratch.json(&format!("process {arguments} -o out.wav --force"));
        assert!((result["mains_hz"].as_f64().unwrap() - 50.0).abs() < 0.3);
        let cleaned = scratch.load("out.wav");
        assert_eq!(cleaned.len(), channels);
        assert!(
            scenes.iter().zip(&cleaned).all(|(scene, cleaned)| scene.score_causal(cleaned) > 10.0),
            "{arguments}"
        );
    }
}

#[test]
fn a_wrong_command_line_exits_2_and_says_what_to_change() {
    let (scratch, _) = with_scene(0.1);
    let before = scratch.names();
    for (arguments, words) in [
        ("pair.wav -o out.wav", &["--reference-channel", "--no-reference"][..]),
        ("primary.wav -o out.wav --algorithm nlms", &["needs a reference"]),
        ("primary.wav -o out.wav --reference-channel 1", &["no channel to clean"]),
        ("pair.wav -o out.wav --reference-channel 3", &["no channel 3"]),
        ("pair.wav -o out.wav --reference-channel 0", &["counted from 1"]),
        (
            "pair.wav -o out.wav --reference-channel 2 --primary-channel 2",
            &["both the reference and a primary"],
        ),
        ("pair.wav -o out.wav --no-reference --primary-channel 1,1", &["twice"]),
        ("primary.wav reference.wav -o out.wav --no-reference", &["--no-reference"]),
        ("primary.wav reference.wav -o out.wav --step -1e-3", &["above 0"]),
        ("primary.wav reference.wav -o out.wav --taps 999999999", &["taps must be"]),
        ("primary.wav reference.wav -o out.flac", &["out.wav"]),
        ("primary.wav reference.wav -o - --json", &["standard output"]),
        ("--report primary.wav reference.wav -o out.wav", &[".html"]),
        ("- - -o out.wav", &["only one of the inputs"]),
    ] {
        let said = scratch.exits(2, &format!("process {arguments}"));
        assert!(words.iter().all(|word| said.contains(word)), "{arguments}: {said}");
    }
    assert_eq!(scratch.names(), before);
}

#[test]
fn the_trace_bound_is_measured_first_and_lifted_only_for_study() {
    let (scratch, scene) = with_scene(2.0);
    let bound = 2.0 / (16.0 * f64::from(rms(&scene.reference)).powi(2));
    let command = |share: f64| {
        format!("process primary.wav reference.wav -o out.wav --force --taps 16 --step {}", share * bound)
    };
    for mode in ["", "--causal"] {
        assert!(scratch.exits(2, &format!("{} {mode}", command(1.01))).contains("trace bound"));
        assert!(!scratch.path("out.wav").exists());
    }

    let result = scratch.json(&command(0.99));
    assert!((result["step_bound"].as_f64().unwrap() / bound - 1.0).abs() < 1e-3);
    assert!(result["guarded_samples"].as_u64().unwrap() > 0);
    assert_eq!(result["weights"].as_array().unwrap().len(), 16);

    let result = scratch.json(&format!("{} --unguarded", command(3.0)));
    assert!(warning_kinds(&result).contains(&"diverged") && result["diverged_at"].is_u64());
    assert!(scratch.load("out.wav")[0].iter().all(|sample| sample.is_finite()));
}

#[test]
fn causal_is_the_engine_moved_back_by_its_latency() {
    let scratch = Scratch::new();
    // Shorter than the latency, and either side of a whole number of blocks.
    for frames in [3, 16_383, 16_384, 32_769] {
        let scene = scene(2, 4.2);
        let (mut played, mut reference) =
            (scene.primary[..frames].to_vec(), scene.reference[..frames].to_vec());
        scratch.save("primary.wav", &[&played]);
        scratch.save("reference.wav", &[&reference]);
        let result = scratch.json("process primary.wav reference.wav -o out.wav --force --causal");

        let format = Format { rate_hz: RATE_HZ, primaries: 1, has_reference: true };
        let mut engine = Engine::new(&Settings::default(), format).unwrap();
        let latency = engine.latency_frames();
        played.resize(frames + latency, 0.0);
        reference.resize(frames + latency, 0.0);
        engine.process(&mut played, &reference);
        assert!(scratch.load("out.wav") == [&played[latency..]], "{frames} frames");
        assert_eq!(result["latency_ms"], 1000.0 * latency as f64 / f64::from(RATE_HZ));
    }
}

#[test]
fn flags_win_over_the_config_and_the_library_does_as_the_command() {
    let (scratch, _) = with_scene(1.0);
    scratch.write("unhum.toml", "taps = 8\nstep = 0.01\nreference_channel = 2\n");
    let printed = scratch.json("process pair.wav -o command.wav --config unhum.toml --taps 16");
    assert!(printed["algorithm"] == "lms" && printed["taps"] == 16 && printed["step"] == 0.01);

    let config = Config { taps: Some(16), step: Some(Step::Fixed(0.01)), ..Config::default() };
    let [primary, reference, output] =
        ["primary.wav", "reference.wav", "library.wav"].map(|name| scratch.path(name));
    let summary = unhum::clean_file(&primary, Some(&reference), &output, &config).unwrap();
    assert_eq!((summary.frames, summary.weights.len()), (8000, 16));
    assert!(scratch.load("library.wav") == scratch.load("command.wav"));
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let scratch = Scratch::new();
    assert!(
        String::from_utf8_lossy(&scratch.shell("unhum completions bash")).contains("--reference-channel")
    );
    scratch.exits(0, "man pages");
    assert!(String::from_utf8_lossy(&scratch.read("pages/unhum-process.1")).contains(r"keep\-channels"));
}
