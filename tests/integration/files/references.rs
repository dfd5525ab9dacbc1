//! Several references: how they are named, and what is said of each.

use serde_json::{Value, json};
use signals::{Scene, Take, scaled, sum, through};

use super::fixtures::RATE_HZ;
use crate::support::{Scratch, warning_kinds};

const LMS: &str = "--taps 16 --step 0.02";
const MODES: [&str; 3] = ["", "--causal", LMS];

/// A voice under so many hisses, each 6 dB weaker than the last, as `primary.wav` and `reference.wav`.
fn with_machines(count: usize, seconds: f64) -> (Scratch, Scene) {
    let (scratch, take) = (Scratch::new(), Take::new(1, RATE_HZ, seconds));
    let machine = |index: usize| take.with_seed(index as u64 + 2);
    let sources: Vec<_> = (0..count).map(|index| through(&machine(index).hiss(0.1), &[0.5, 0.5])).collect();
    let noise = sources.iter().enumerate().fold(vec![0.0; take.frames], |noise, (index, source)| {
        sum(&noise, &scaled(&through(source, &[0.0, 0.0, 0.5, -0.3, 0.2]), 0.5f32.powi(index as i32)))
    });
    let scene = take.mix_several(scaled(&take.voice(), 0.2), &noise, &sources);
    scene.save(scratch.path(""));
    (scratch, scene)
}

#[test]
fn every_way_to_name_several_gives_the_same_cleaning() {
    let (scratch, scene) = with_machines(2, 4.0);
    let [first, second] = scene.references()[..] else { unreachable!() };
    let other = &Take::new(9, RATE_HZ, 4.0).fan()[..];
    scratch.save("in/take.wav", &[second, &scene.primary, first]);
    scratch.save("three.wav", &[second, other, first]);
    scratch.write("unhum.toml", "reference_channel = [3, 1]");
    let run = |arguments: &str| {
        let result = scratch.json(&format!("process {arguments} -o out.wav --force {LMS}"));
        (scratch.load("out.wav"), json!([result["reference_channel"], result["reference_channels"]]))
    };
    let (clean, channels) = run("primary.wav reference.wav");
    let score = scene.score_causal(&clean[0]);
    // The louder source alone is worth 7 dB.
    assert!(score > 12.0 && channels == json!([1, [1, 2]]), "{score} dB, {channels}");
    for arguments in [
        "in/take.wav --reference-channel 3,1",
        "in/take.wav --reference-channel 3 --reference-channel 1",
        "in/take.wav --config unhum.toml",
        "primary.wav three.wav --reference-channel 3,1",
    ] {
        assert!(run(arguments) == (clean.clone(), json!([3, [3, 1]])), "{arguments}");
    }
    assert!(run("in/take.wav --reference-channel 3,1 --keep-channels").0 == [second, &clean[0], first]);

    scratch.exits(0, &format!("process in -o out --reference-channel 3,1 {LMS}"));
    assert!(scratch.load("out/take.wav") == clean);
    assert!(scratch.exits(0, &format!("process in -o out --config unhum.toml {LMS}")).contains("1 skipped"));
    assert!(scratch.exits(1, &format!("process in -o out --reference-channel 3 {LMS}")).contains("--force"));

    scratch.shell("sox reference.wav faster.wav rate -v -b 99.7 11025");
    for feed in
        ["unhum process primary.wav faster.wav", "cat in/take.wav | unhum process - --reference-channel 3,1"]
    {
        scratch.shell(&format!("{feed} -o out.wav --force {LMS}"));
        assert!(scene.score_causal(&scratch.load("out.wav")[0]) > score - 1.0, "{feed}");
    }
}

#[test]
fn eight_are_taken_by_every_canceller_and_by_the_reports() {
    let (scratch, scene) = with_machines(8, 8.0);
    for mode in MODES {
        let result = scratch
            .json(&format!("process primary.wav reference.wav -o out.wav --force --report a.html {mode}"));
        let score = scene.score_causal(&scratch.load("out.wav")[0]);
        assert!(score > 15.0 && warning_kinds(&result).is_empty(), "{mode}: {score} dB, {result}");
        assert!(String::from_utf8_lossy(&scratch.read("a.html")).contains("reference 8 (channel 8)"));
    }
    let advice = scratch.json("tune primary.wav reference.wav --taps 16 --report b.html");
    assert!(advice["expected_db"].as_f64() > Some(15.0), "{advice}");
}

#[test]
fn the_summary_says_what_each_was_worth_and_useless_ones_draw_no_warning() {
    let (scratch, scene) = with_machines(2, 10.0);
    let [first, second] = scene.references()[..] else { unreachable!() };
    scratch
        .save("four.wav", &[&Take::new(9, RATE_HZ, 10.0).hiss(0.1), second, &vec![0.0; first.len()], first]);
    for mode in MODES {
        let command = format!("process primary.wav four.wav -o out.wav --force {mode}");
        let result = scratch.json(&command);
        let each = |key: &str| {
            Value::from_iter(result["references"].as_array().unwrap().iter().map(|one| one[key].clone()))
        };
        assert_eq!(
            (each("channel"), each("idle")),
            (json!([1, 2, 3, 4]), json!(["unrelated", null, "silent", null])),
            "{mode}"
        );
        assert!(warning_kinds(&result).is_empty(), "{mode}: {result}");
        let [weaker, louder] = [1, 3].map(|index| each("worth_db")[index].as_f64().unwrap());
        assert!(
            (louder - weaker - 6.0).abs() < 2.0 && louder <= result["cancelled_db"].as_f64().unwrap(),
            "{mode}: {result}"
        );
        let said = scratch.exits(0, &command);
        assert!(
            said.contains("reference 3 (channel 3): nothing was cancelled through it, as it is silent"),
            "{said}"
        );
        assert!(said.contains(&format!("about {} dB louder", louder.round())), "{said}");
    }
}

#[test]
fn a_copy_of_the_primary_among_them_is_refused_by_name() {
    let (scratch, scene) = with_machines(1, 1.0);
    scratch.save("two.wav", &[&scene.reference, &scaled(&scene.primary, -0.5)]);
    let said = scratch.exits(1, "process primary.wav two.wav -o out.wav");
    assert!(
        said.contains("same audio as reference 2 of 2") && said.contains("leave out channel 2"),
        "{said}"
    );
    assert!(
        scratch.exits(2, "process primary.wav two.wav -o out.wav --reference-channel 1,1").contains("twice")
    );
}

#[test]
fn lms_finds_the_gain_between_two_noises_but_spares_a_voice_and_a_copy_that_begins_late() {
    let (scratch, scene) = with_machines(1, 6.0);
    let run = |primary: &[f32], reference: &[f32]| {
        scratch.save("primary.wav", &[primary]);
        scratch.save("reference.wav", &[reference]);
        let result = scratch.json("process primary.wav reference.wav -o out.wav --force --taps 1 --step 0.5");
        assert_eq!(warning_kinds(&result)[0], "same_audio");
        (result["weights"][0].as_f64().unwrap(), scratch.load("out.wav").remove(0))
    };
    assert!((run(&scaled(&scene.reference, 0.5), &scene.reference).0 - 0.5).abs() < 1e-3);
    let (voice, half) = (Take::new(1, RATE_HZ, 6.0).voice(), scene.primary.len() / 2);
    let late = [&vec![0.0; half], &voice[half..]].concat();
    for reference in [scaled(&voice, -2.0), late] {
        assert!(signals::decibels(&signals::difference(&run(&voice, &reference).1, &voice), &voice) < -30.0);
    }
}

#[test]
fn a_copy_of_another_is_given_as_the_reason() {
    let (scratch, scene) = with_machines(1, 6.0);
    for delay in [0, 400] {
        scratch
            .save("two.wav", &[&scene.reference, &scaled(&signals::delayed(&scene.reference, delay), -0.5)]);
        let said = scratch.exits(0, "process primary.wav two.wav -o out.wav --force");
        assert_eq!(said.matches("as it repeats another reference").count(), 1, "{said}");
    }
}

#[test]
fn a_coil_is_not_made_to_look_useless() {
    let (scratch, take) = (Scratch::new(), Take::new(1, RATE_HZ, 8.0));
    let (fan, hum) = (take.fan(), take.hum(50.0));
    take.mix_several(take.voice(), &sum(&signals::delayed(&fan, 40), &hum), &[fan, hum])
        .save(scratch.path(""));
    let said = scratch.exits(0, "process primary.wav reference.wav -o out.wav --causal");
    assert!(said.contains("mains hum aside") && said.contains("keep a reference that hears it"), "{said}");
}

#[test]
fn advice_for_several_is_written_with_their_channels() {
    let (scratch, scene) = with_machines(2, 4.0);
    let [first, second] = scene.references()[..] else { unreachable!() };
    scratch.save("take.wav", &[&scene.primary, first, second, first]);
    scratch.write("my.toml", "no_reference = true # for now\n\n[live]\nbuffer = 64\n");
    let advice =
        scratch.json("tune take.wav --primary-channel 1 --reference-channel 3,2 --taps 16 --write my.toml");
    let run = scratch.json("process take.wav -o out.wav --config my.toml");
    assert_eq!(
        json!([run["primary_channels"], run["reference_channels"], run["step"]]),
        json!([[1], [3, 2], advice["step"]])
    );
    scratch.exits(0, "tune take.wav --primary-channel 1 --reference-channel 2 --taps 16 --write one.toml");
    assert!(!String::from_utf8_lossy(&scratch.read("one.toml")).contains("channel"));
}
