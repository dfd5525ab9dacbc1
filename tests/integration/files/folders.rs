//! Many takes at once.

use serde_json::Value;

use super::fixtures::{LMS, chunk, find_chunk, format, riff, scene};
use crate::support::{Scratch, stderr, warning_kinds};

fn save_take(scratch: &Scratch, name: &str, seed: u64) {
    let scene = scene(seed, 0.5);
    scratch.save(name, &[&scene.primary, &scene.reference]);
}

/// The exit code, and each file's output with its status.
fn run(scratch: &Scratch, arguments: &str) -> (i32, Vec<String>) {
    let output =
        scratch.command(&format!("process {arguments} --reference-channel 2 --json")).output().unwrap();
    let result: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", stderr(&output)));
    let row =
        |file: &Value| format!("{} {}", file["output"].as_str().unwrap(), file["status"].as_str().unwrap());
    (output.status.code().unwrap(), result["files"].as_array().unwrap().iter().map(row).collect())
}

#[test]
fn subfolders_are_mirrored_and_a_bad_file_stops_nothing() {
    let scratch = Scratch::new();
    save_take(&scratch, "in/a.wav", 1);
    save_take(&scratch, "in/day2/b.WAV", 2);
    scratch.shell("cd in; sox a.wav a.flac; sox a.wav c.aiff; echo text | tee bad.wav notes.txt ._a.wav");
    let (code, rows) = run(&scratch, &format!("in -o out {LMS}"));
    assert_eq!(code, 1);
    assert_eq!(
        rows,
        [
            "out/a.flac.wav cleaned",
            "out/a.wav cleaned",
            "out/bad.wav failed",
            "out/c.wav cleaned",
            "out/day2/b.WAV cleaned"
        ]
    );
    scratch.exits(0, &format!("process in/day2/b.WAV --reference-channel 2 -o alone.wav {LMS}"));
    assert!(scratch.samples_by_ffmpeg("out/day2/b.WAV") == scratch.samples_by_ffmpeg("alone.wav"));

    let table = scratch.exits(1, &format!("process in -o out --reference-channel 2 {LMS}"));
    assert!(table.contains("0 cleaned, 4 skipped, 1 failed; 1 other file left alone"), "{table}");
}

#[test]
fn only_a_whole_output_of_the_same_take_and_settings_is_skipped() {
    let scratch = Scratch::new();
    save_take(&scratch, "in/a.wav", 1);
    let status =
        |flags: &str| run(&scratch, &format!("in -o out {flags}")).1.concat().replace("out/a.wav ", "");
    assert_eq!([status(LMS), status(LMS)], ["cleaned", "skipped"]);
    let first = scratch.read("out/a.wav");

    assert_eq!([status("--taps 17 --step 0.05"), status(&format!("{LMS} --keep-channels"))], ["failed"; 2]);
    scratch.write("out/a.wav", &first[..first.len() / 2]);
    assert_eq!(status(LMS), "failed");
    scratch.write("out/a.wav", &first);
    save_take(&scratch, "in/a.wav", 2);
    assert_eq!(status(LMS), "failed");
    assert!(scratch.read("out/a.wav") == first);

    assert_eq!([status(&format!("{LMS} --force")), status(LMS)], ["cleaned", "skipped"]);
}

#[test]
fn nested_folders_neither_clean_results_again_nor_replace_takes() {
    let scratch = Scratch::new();
    save_take(&scratch, "in/a.wav", 1);
    assert_eq!(run(&scratch, &format!("in -o in/clean {LMS}")).1, ["in/clean/a.wav cleaned"]);
    assert_eq!(run(&scratch, &format!("in -o in/clean {LMS}")).1, ["in/clean/a.wav skipped"]);

    save_take(&scratch, "raw/a.wav", 1);
    save_take(&scratch, "raw/raw/a.wav", 2);
    assert_eq!(
        run(&scratch, &format!("raw -o . --force {LMS}")).1,
        ["./a.wav cleaned", "./raw/a.wav failed"]
    );
    assert!(scratch.read("raw/a.wav") == scratch.read("in/a.wav"));
}

#[test]
fn what_cannot_serve_a_folder_is_refused() {
    let scratch = Scratch::new();
    save_take(&scratch, "in/a.wav", 1);
    for (arguments, words) in [
        ("in -o out", "--no-reference"),
        ("in -o ./in/ --no-reference --force", "of their own"),
        ("in in/a.wav -o out", "REFERENCE"),
        ("in -o out --no-reference --taps 8", "needs a reference"),
        ("in -o - --no-reference", "-o -"),
    ] {
        assert!(scratch.exits(2, &format!("process {arguments}")).contains(words), "{arguments}");
    }
    assert_eq!(scratch.names(), ["in"]);
}

#[test]
fn earlier_stamps_are_known_unless_their_words_have_another_meaning_now() {
    const PLAIN: &str = r#"{"algorithm":"auto","causal":false,"input":{"bytes":844,"crc32":3035470645},"keep_channels":false,"mains":null,"primary_channel":[],"reference_channel":null,"step":null,"taps":null,"unguarded":false}"#;
    const FULL: &str = r#"{"algorithm":"auto","causal":true,"input":{"bytes":844,"crc32":3035470645},"keep_channels":true,"mains":50.0,"primary_channel":["1"],"reference_channel":"2","step":null,"taps":null,"unguarded":false,"version":"0.2.0"}"#;
    let (scratch, data) = (Scratch::new(), chunk("data", &[0; 800]));
    scratch.shell("mkdir in out");
    scratch.write("in/a.wav", riff(&[&format(1, 2, 8000, 16), &data]));
    let full = "--primary-channel 1 --causal --keep-channels --mains 50";
    for (stamp, flags, code) in [
        (PLAIN.into(), "--no-reference".into(), 0),
        (PLAIN.into(), "--no-reference --causal".into(), 1),
        (FULL.into(), format!("{full} --reference-channel 2"), 0),
        (FULL.into(), format!("{full} --reference-channel 2,3"), 1),
        // That was the name of one track.
        (FULL.replace(r#""2""#, r#""2,3""#), format!("{full} --reference-channel 2,3"), 1),
    ] {
        scratch.write("out/a.wav", riff(&[&format(1, 1, 8000, 16), &chunk("unhm", stamp.as_bytes()), &data]));
        let said = scratch.exits(code, &format!("process in -o out {flags}"));
        assert!(
            said.contains(["1 skipped", "not from this take with these settings"][code as usize]),
            "{flags}: {said}"
        );
    }
}

#[test]
fn an_output_of_the_first_version_is_known_and_force_is_advised() {
    // As version 0.1 wrote it, for this very input.
    const STAMP: &str = r#"{"algorithm":"lms","causal":false,"input":{"bytes":844,"crc32":3035470645},"keep_channels":false,"mains":null,"primary_channel":[],"reference_channel":"2","step":0.05,"taps":16,"unguarded":false}"#;
    let (scratch, data) = (Scratch::new(), chunk("data", &[0; 800]));
    scratch.shell("mkdir in out");
    scratch.write("in/a.wav", riff(&[&format(1, 2, 8000, 16), &data]));
    let old = riff(&[&format(1, 1, 8000, 16), &chunk("unhm", STAMP.as_bytes()), &data]);
    scratch.write("out/a.wav", &old);
    let arguments = format!("process in -o out --reference-channel 2 {LMS}");

    let result = scratch.json(&arguments);
    assert!(result["files"][0]["status"] == "skipped" && result["files"][0]["older_version"] == "0.1.0");
    assert_eq!(warning_kinds(&result), ["older_version"]);
    assert!(scratch.exits(0, &arguments).contains("give --force") && scratch.read("out/a.wav") == old);

    scratch.exits(0, &format!("{arguments} --force"));
    let stamp: Value =
        serde_json::from_slice(find_chunk(&scratch.read("out/a.wav"), "unhm").unwrap()).unwrap();
    assert_eq!(stamp["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(warning_kinds(&scratch.json(&arguments)), [""; 0]);
}
