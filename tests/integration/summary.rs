//! What `process` says of a run, against what is known to have happened.

use std::ops::Range;

use serde_json::Value;
use signals::{Scene, Take, at_rms, delayed, difference, rms, scaled, sum, through, wav};

use crate::support::{Scratch, warning_kinds};

const RATE_HZ: u32 = 16_000;
const PROCESS: &str = "process primary.wav reference.wav -o out.wav --force";
const AUTO: [&str; 2] = ["", "--causal"];

/// The result, and the true depth.
fn clean(scene: &Scene, flags: &str) -> (Value, f64) {
    let scratch = Scratch::new();
    scene.save(scratch.path(""));
    let result = scratch.json(&format!("{PROCESS} {flags}"));
    let output = wav::load_mono(scratch.path("out.wav"));
    // An offset is no sound, and the figures leave it out.
    let offset = difference(&output, &scene.wanted).iter().sum::<f32>() / output.len() as f32;
    (result, scene.score(&difference(&output, &vec![offset; output.len()])))
}

fn number(result: &Value, key: &str) -> f64 {
    result[key].as_f64().unwrap_or_else(|| panic!("no {key} in {result}"))
}

fn duct(take: Take) -> Scene {
    take.duct_scene(130)
}

fn silenced(mut audio: Vec<f32>, seconds: Range<usize>) -> Vec<f32> {
    audio[seconds.start * RATE_HZ as usize..seconds.end * RATE_HZ as usize].fill(0.0);
    audio
}

#[test]
fn the_figures_follow_the_truth_with_every_algorithm() {
    let take = Take::new(1, RATE_HZ, 12.0);
    let other_fan = at_rms(&take.with_seed(2).hiss(1.0), 0.03);
    let half_heard = Scene { primary: sum(&duct(take).primary, &other_fan), ..duct(take) };
    let scenes =
        [("duct", duct(take)), ("hum", take.hum_scene(take.voice(), 50.0)), ("half heard", half_heard)];
    for (name, scene) in scenes {
        let noise_dbfs = 20.0 * f64::from(rms(&difference(&scene.primary, &scene.wanted))).log10();
        for flags in ["", "--causal", "--algorithm lms", "--algorithm nlms"] {
            let (result, truth) = clean(&scene, flags);
            let [cancelled, before, after, background] =
                ["cancelled_db", "noise_before_dbfs", "noise_after_dbfs", "noise_removed_db"]
                    .map(|key| number(&result, key));
            let case =
                format!("{name} {flags}: {cancelled} and {background} for {truth}, from {before} dBFS");
            assert!((truth.min(40.0) - 6.0..truth + 8.0).contains(&cancelled), "{case}");
            assert!(background < truth + 2.0, "{case}");
            assert!((before - noise_dbfs).abs() < 2.0 && (before - after - cancelled).abs() < 0.11, "{case}");
        }
    }
}

#[test]
fn quiet_hum_under_a_guitar_is_reported_as_gone() {
    let take = Take::new(2, RATE_HZ, 12.0);
    let scene = take.mix(take.held_notes(), &at_rms(&take.hum_pickup(60.0, 1), 0.003), &take.hum(60.0));
    let (result, truth) = clean(&scene, "");
    assert!(
        truth > 30.0 && (20.0..truth + 10.0).contains(&number(&result, "cancelled_db")),
        "{truth}: {result}"
    );
    assert_eq!(result["lapses"], serde_json::json!([]));
}

#[test]
fn a_dropout_is_placed_in_time_in_words_json_and_the_report() {
    let (scratch, scene) = (Scratch::new(), duct(Take::new(3, RATE_HZ, 12.0)));
    Scene { reference: silenced(scene.reference.clone(), 5..7), ..scene }.save(scratch.path(""));
    let result = scratch.json(PROCESS);
    assert!((number(&result, "cancelled_db") - 7.8).abs() < 1.5, "{result}");
    let [lapse] = &result["lapses"].as_array().unwrap()[..] else { panic!("{result}") };
    for (key, truth) in [("from_seconds", 5.0), ("to_seconds", 7.0)] {
        assert!((number(lapse, key) - truth).abs() < 0.5, "{lapse}");
    }
    let said = scratch.exits(0, &format!("{PROCESS} --report page.html"));
    assert!(said.lines().any(|line| line.starts_with("primary.wav: lowered the noise by about")), "{said}");
    let page = std::fs::read_to_string(scratch.path("page.html")).unwrap();
    assert!(said.contains("did badly at 0:0") && page.contains("did badly at 0:0"), "{said}");
    assert_eq!(page.matches(r#"<rect class="shade""#).count(), 1);
}

#[test]
fn a_second_voice_that_is_gone_leaves_no_lapse() {
    let take = Take::new(11, RATE_HZ, 12.0);
    let other = take.with_seed(12).voice();
    let (result, truth) = clean(&take.mix(take.voice(), &through(&other, &take.short_path(130)), &other), "");
    assert!(truth > 20.0 && number(&result, "cancelled_db") > 20.0, "{truth}: {result}");
    assert_eq!(result["lapses"], serde_json::json!([]));
}

#[test]
fn what_is_put_into_short_mutes_counts() {
    let take = Take::new(13, RATE_HZ, 12.0);
    let mut scene = take.hum_scene(take.voice(), 50.0);
    for start in [32_000, 49_600, 88_000, 128_000] {
        scene.primary[start..start + 480].fill(0.0);
        scene.wanted[start..start + 480].fill(0.0);
    }
    for flags in AUTO {
        let (result, truth) = clean(&scene, flags);
        assert!(number(&result, "cancelled_db") < truth + 6.0, "{flags} {truth}: {result}");
    }
}

#[test]
fn a_run_that_made_things_worse_says_so() {
    let (scratch, take) = (Scratch::new(), Take::new(4, RATE_HZ, 12.0));
    let scene = take.mix(take.voice(), &at_rms(&take.hum_pickup(50.0, 1), 0.002), &take.hum(50.0));
    scene.save(scratch.path(""));
    let said = scratch.exits(0, &format!("{PROCESS} --algorithm nlms --step 0.05"));
    assert!(scene.score(&wav::load_mono(scratch.path("out.wav"))) < -6.0);
    assert!(said.contains("made it worse"), "{said}");
}

#[test]
fn a_clean_take_has_no_noise_to_report() {
    let take = Take::new(5, RATE_HZ, 4.0);
    let (result, _) = clean(&take.clean_scene(take.voice(), &take.fan()), "");
    assert!(result["cancelled_db"] == 0.0 && result["noise_before_dbfs"].is_null(), "{result}");
}

#[test]
fn an_interview_is_not_called_swapped() {
    let take = Take::new(6, RATE_HZ, 24.0);
    let (guest, host) = (silenced(take.voice(), 0..18), silenced(take.with_seed(7).voice(), 18..24));
    let across = |audio: &[f32], seed| scaled(&through(audio, &take.with_seed(seed).room(0.4)), 0.1);
    let fan = scaled(&take.fan(), 0.15);
    let scene = Scene {
        rate_hz: RATE_HZ,
        primary: sum(&sum(&guest, &across(&host, 1)), &through(&fan, &take.short_path(130))),
        reference: sum(&sum(&host, &across(&guest, 2)), &fan),
        wanted: guest,
    };
    for flags in AUTO {
        let (result, _) = clean(&scene, flags);
        assert!(
            warning_kinds(&result).iter().all(|kind| !["swapped", "reference_late"].contains(kind)),
            "{flags}: {result}"
        );
    }
}

#[test]
fn a_fan_that_stops_or_starts_gets_no_warning_and_a_late_reference_does() {
    let take = Take::new(8, RATE_HZ, 36.0);
    for off in [14..36, 0..22] {
        let fan = silenced(take.fan(), off.clone());
        let mut scene = take.mix(take.voice(), &at_rms(&through(&fan, &take.short_path(130)), 0.016), &fan);
        let echo = at_rms(&delayed(&through(&scene.wanted, &take.room(0.3)), 100), 0.005);
        scene.reference = sum(&scene.reference, &echo);
        for flags in AUTO {
            assert_eq!(warning_kinds(&clean(&scene, flags).0), [""; 0], "off for {off:?} {flags}");
        }
    }
    let scene = duct(Take::new(8, RATE_HZ, 8.0));
    for gain in [1.0, 0.01] {
        let late = Scene { reference: scaled(&delayed(&scene.reference, 640), gain), ..scene.clone() };
        assert_eq!(warning_kinds(&clean(&late, "--causal").0), ["reference_late"]);
    }
}

#[test]
fn altered_copies_of_a_take_are_refused() {
    let (scratch, take) = (Scratch::new(), Take::new(9, 44_100, 6.0));
    for audio in [take.duct_scene(130).primary, take.music()] {
        wav::save_pcm(scratch.path("take.wav"), take.rate_hz, &[&audio], 16);
        scratch.shell("sox take.wav a.wav pad 1 gain -1 dither -s");
        for copy in [
            "sox take.wav b.wav pad 1 gain -1 dither -s",
            "sox take.wav b.wav pad 4.3 vol -0.4",
            "sox take.wav b.wav trim 1.5",
            "sox take.wav b.wav fade 1 6 1 pad 1",
            "sox take.wav b.wav fade t 0.5 6 0.5",
            "sox take.wav b.wav tremolo 0.7 60",
            "sox take.wav -b 8 b.wav gain -n -1",
            "sox take.wav b.wav rate 16000",
            "sox take.wav b.wav gain -4 highpass 80 equalizer 2500 1q 4 treble 3",
            "ffmpeg -v error -y -i take.wav -b:a 96k b.mp3 && ffmpeg -v error -y -i b.mp3 b.wav",
        ] {
            scratch.shell(copy);
            let output = scratch.command("process a.wav b.wav -o out.wav --force").output().unwrap();
            assert!(crate::support::stderr(&output).contains("same audio"), "{copy}");
            assert!(!output.status.success() && !scratch.path("out.wav").exists());
        }
        scratch.shell(
            "sox take.wav b.wav pad 0.7 bass 3 gain -4; ! cat a.wav | unhum process - b.wav -o out.wav",
        );
    }
}

#[test]
fn true_pairs_that_are_nearly_alike_are_not_refused() {
    let take = Take::new(10, RATE_HZ, 6.0);
    let (fan, music, silence) = (take.fan(), take.music(), vec![0.0; take.frames]);
    let faint_voice = scaled(&take.voice(), 0.02);
    for (name, wanted, source, path) in [
        ("noise alone, delayed", &silence, &fan, vec![0.0, 0.0, 0.5]),
        ("music alone, through a duct", &silence, &music, take.short_path(130)),
        ("a faint voice under noise", &faint_voice, &fan, vec![1.0]),
        ("a faint voice under music", &faint_voice, &music, vec![1.0]),
    ] {
        let primary = sum(&sum(wanted, &take.hiss(1e-5)), &through(source, &path));
        let scene = Scene { rate_hz: RATE_HZ, wanted: wanted.clone(), primary, reference: source.clone() };
        for flags in AUTO {
            assert!(!warning_kinds(&clean(&scene, flags).0).contains(&"same_audio"), "{name} {flags}");
        }
    }
}

#[test]
fn clatter_that_is_only_partly_cancelled_counts_as_background() {
    let take = Take::new(7, RATE_HZ, 12.0);
    let clattering = |mut noise: Vec<f32>| {
        let second = RATE_HZ as usize;
        noise
            .chunks_mut(2 * second)
            .flat_map(|part| &mut part[second..][..second / 10])
            .for_each(|sample| *sample *= 8.0);
        noise
    };
    let treble = |audio: &[f32]| through(audio, &[0.25, -0.5, 0.25]);
    let [shared, diffuse] = [8, 9].map(|seed| clattering(treble(&take.with_seed(seed).hiss(0.02))));
    let source = sum(&take.fan(), &shared);
    let noise = sum(&scaled(&through(&source, &take.short_path(100)), 0.5), &scaled(&diffuse, 0.5));
    let (result, truth) = clean(&take.mix(take.voice(), &noise, &source), "");
    let background = number(&result, "noise_removed_db");
    assert!((truth - 5.0..truth + 2.0).contains(&background), "{background} for {truth}");
}

#[test]
fn a_lapse_of_one_reference_among_several_is_counted_and_a_machine_that_stops_is_none() {
    for seed in 1..=2 {
        let take = Take::new(seed, RATE_HZ, 10.0);
        let fans = [20, 30].map(|other| take.with_seed(seed + other).fan());
        let scene = |second: &[f32], heard: Vec<f32>| {
            let paths = [1, 2].map(|path| take.with_seed(seed + path).short_path(100));
            let noise = sum(&through(&fans[0], &paths[0]), &through(second, &paths[1]));
            take.mix_several(take.voice(), &noise, &[fans[0].clone(), heard])
        };
        let gapped = silenced(fans[1].clone(), 5..7);
        for flags in AUTO {
            let (result, truth) = clean(&scene(&fans[1], gapped.clone()), flags);
            let spans =
                |lapse: &Value| number(lapse, "from_seconds") < 5.5 && number(lapse, "to_seconds") > 6.5;
            assert!(result["lapses"].as_array().unwrap().iter().any(spans), "{flags}: {result}");
            assert!((number(&result, "cancelled_db") - truth).abs() < 3.0, "{flags} {truth}: {result}");
        }
        let (result, truth) = clean(&scene(&gapped, gapped.clone()), "");
        assert!(truth > 30.0 && result["lapses"] == serde_json::json!([]), "{truth}: {result}");
    }
}

#[test]
fn loudspeakers_under_held_notes_do_not_read_high() {
    let take = Take::new(1, RATE_HZ, 10.0);
    let scene = take.loudspeakers_scene(take.held_notes());
    for flags in AUTO {
        let (result, truth) = clean(&scene, flags);
        assert!(number(&result, "noise_removed_db") < truth + 3.0, "{flags} {truth}: {result}");
    }
}

#[test]
fn machines_that_take_turns_are_no_leak_once_their_references_are_lined_up() {
    let take = Take::new(3, RATE_HZ, 10.0);
    let [first, second] =
        [(21, 6..10), (22, 0..4)].map(|(seed, off)| silenced(take.with_seed(seed).fan(), off));
    let noise = sum(&delayed(&first, 64), &delayed(&second, 144));
    let near = |own: &[f32], other: &[f32]| sum(own, &scaled(&delayed(other, 96), 0.2));
    let mut scene = take.mix_several(take.voice(), &noise, &[near(&first, &second), near(&second, &first)]);
    assert_eq!(warning_kinds(&clean(&scene, "").0), [""; 0]);
    scene.reference = sum(&near(&first, &second), &scaled(&delayed(&scene.wanted, 48), 1.0));
    assert_eq!(warning_kinds(&clean(&scene, "").0), ["reference_leak"]);
}
