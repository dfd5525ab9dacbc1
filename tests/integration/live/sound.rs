//! A card that works.

use std::fs;

use nix::sys::signal::Signal;
use signals::wav;

use super::{
    card::{Card, PERIOD, RATE_HZ, best_lag, fan_scene, frames},
    run::Run,
};
use crate::support::warning_kinds;

#[test]
fn lms_cancels_as_on_a_file_and_loses_no_sample() {
    let (mut card, scene) = (Card::new(), fan_scene(4.0));
    card.plug_in(&scene.primary, &scene.reference);
    let mut run = card.live("--input default --taps 32 --step 0.005 --record take.wav");
    let heard = card.heard();
    let result = run.interrupt();

    scene.save(card.scratch.path(""));
    card.scratch.json("process primary.wav reference.wav -o causal.wav --causal --taps 32 --step 0.005");
    let (lag, difference) = best_lag(&heard, &wav::load_mono(card.scratch.path("causal.wav")), 0);
    assert!(difference < 1e-4, "{difference} at a lag of {lag}: {}", run.said());
    assert!(scene.score_causal(&heard[lag..][..scene.primary.len()]) > 8.0);
    assert_eq!((&result["xruns"], &result["reloads"], &result["taps"]), (&0.into(), &0.into(), &32.into()));
    assert_eq!(result["weights"].as_array().unwrap().len(), 32);
    assert!(result["device_drift_ppm"].is_null(), "on one clock nothing is resampled");

    let estimate_frames = result["round_trip_ms"].as_f64().unwrap() * f64::from(RATE_HZ) / 1000.0;
    assert!((estimate_frames - lag as f64).abs() < 1.5 * PERIOD as f64, "{estimate_frames} for {lag}");
    let said = run.said();
    assert!(said.contains("estimated round trip") && said.contains(" s: primary") && !said.contains('\x1b'));

    let take = wav::load(card.scratch.path("take.wav")).channels;
    let first = |sound: &[f32]| sound.iter().position(|&sample| sample != 0.0).unwrap();
    let start = first(&take[1]) - first(&scene.reference);
    let recorded: Vec<_> = take.iter().map(|channel| &channel[start..][..scene.primary.len()]).collect();
    assert!(recorded == [&scene.primary, &scene.reference, &heard[lag..][..scene.primary.len()]]);
}

#[test]
fn auto_scores_as_on_a_file_and_its_recording_is_in_step() {
    let mut card = Card::new();
    let take = signals::Take::new(5, RATE_HZ, 6.0);
    let scene = take.hum_scene(take.voice(), 50.0);
    card.plug_in(&scene.primary, &scene.reference);
    let mut run = card.live("--input raw --record take.wav");
    let heard = card.heard();
    run.process.signal(Signal::SIGTERM);
    let result = run.exits(0);
    assert_eq!((&result["algorithm"], &result["xruns"]), (&"auto".into(), &0.into()));
    assert!(warning_kinds(&result).is_empty(), "{}", run.said());

    scene.save(card.scratch.path(""));
    card.scratch.json("process primary.wav reference.wav -o causal.wav --causal");
    let causal = wav::load_mono(card.scratch.path("causal.wav"));
    let (lag, _) = best_lag(&heard, &causal, frames(3.0));
    let played = &heard[lag..][..causal.len()];
    let (live, file) = (scene.score_causal(played), scene.score_causal(&causal));
    assert!(live > file - 2.0, "{live} dB live, {file} dB on a file");

    let take = wav::load(card.scratch.path("take.wav")).channels;
    let start = take[0].windows(64).position(|window| window == &scene.primary[..64]).unwrap();
    assert!(take[2][start..][..played.len()] == *played);
}

#[test]
fn two_references_cancel_two_fans_and_their_recording_goes_back_into_process() {
    let (mut card, take) = (Card::new(), signals::Take::new(3, RATE_HZ, 5.0));
    let fans = [take.fan(), take.with_seed(4).fan()];
    let [first, second] =
        [0, 1].map(|fan| signals::through(&fans[fan], &take.with_seed(fan as u64).short_path(24)));
    let scene = take.mix_several(take.voice(), &signals::sum(&first, &second), &fans);
    let references = scene.references();
    card.plug_in_all(&[references[1], &scene.primary, references[0]]);
    let lms = "--taps 32 --step 0.005";
    let mut run = card.live(&format!("--input three --reference-channel 3,1 {lms} --record take.wav"));
    let heard = card.heard();
    let (result, said) = (run.interrupt(), run.said());

    let (lag, _) = best_lag(&heard, &scene.wanted, frames(3.0));
    assert!(scene.score_causal(&heard[lag..][..scene.primary.len()]) > 8.0);
    assert!(
        result["reference_channels"] == serde_json::json!([3, 1]) && warning_kinds(&result).is_empty(),
        "{said}"
    );
    assert!(
        [0, 1].iter().all(|&index| result["references"][index]["worth_db"].as_f64() > Some(3.0)),
        "{result}"
    );
    assert!(said.contains("ref 2 -") && said.contains("reference 2 (channel 1): "), "{said}");

    let flags = said.split("takes with ").nth(1).unwrap().lines().next().unwrap();
    card.scratch.json(&format!("process take.wav {flags} -o again.wav {lms}"));
    let take = wav::load(card.scratch.path("take.wav")).channels;
    let again = wav::load_mono(card.scratch.path("again.wav"));
    assert!(take.len() == 4 && signals::decibels(&signals::difference(&again, &take[3]), &again) < -40.0);
}

#[test]
fn integer_samples_and_swapped_sockets_work_and_seconds_end_the_run() {
    let (mut card, scene) = (Card::new(), fan_scene(3.0));
    card.plug_in(&scene.reference, &scene.primary);
    let mut run = card.live(
        "--input INTEGERS --reference-channel 1 --taps 32 --step 0.005 --seconds 4.5 --record take.wav",
    );
    let heard = card.heard();
    assert_eq!(run.exits(0)["xruns"], 0);
    let (lag, _) = best_lag(&heard, &scene.wanted, frames(1.5));
    assert!(scene.score_causal(&heard[lag..][..scene.primary.len()]) > 8.0);
    assert_eq!(wav::load(card.scratch.path("take.wav")).channels[2].len(), frames(4.5));
}

#[test]
fn a_take_is_never_overwritten() {
    let card = Card::new();
    fs::write(card.scratch.path("take.wav"), "yesterday").unwrap();
    let mut run = card.live("--input default --record take.wav");
    run.exits(1);
    assert!(run.said().contains("never overwritten"));
    assert_eq!(fs::read(card.scratch.path("take.wav")).unwrap(), b"yesterday");
}

#[test]
fn devices_are_listed_and_none_is_assumed() {
    let card = Card::new();
    let listing = card.command("devices").output().unwrap();
    assert!(listing.status.success() && listing.stderr.is_empty());
    let listing = String::from_utf8(listing.stdout).unwrap();
    assert!(
        listing.lines().any(|line| line.starts_with("alsa:raw ") && line.ends_with("in out  Test card, raw"))
    );

    for (arguments, code, words) in [
        ("", 2, "alsa:raw"),
        ("--input card", 2, "could be any of"),
        ("--input Scarlett", 1, "unhum devices"),
        ("--input raw --host nonesuch", 2, "only"),
        ("--input raw --no-reference --taps 8", 2, "needs a reference"),
    ] {
        let mut run = card.live(arguments);
        run.exits(code);
        assert!(run.said().contains(words), "{arguments}: {}", run.said());
    }
}

#[test]
fn with_no_sound_card_the_error_is_one_line() {
    let card = Card::new();
    fs::write(card.scratch.path("asound.conf"), "").unwrap();
    let mut run = Run::start(&mut card.command("live --input default --record take.wav"), &card.scratch);
    run.exits(1);
    let said = run.said();
    assert!(
        said.lines().count() == 1 && said.contains("no sound card") && said.contains("unhum process"),
        "{said}"
    );
    assert!(!card.scratch.path("take.wav").exists());
}
