//! Cards that fail, and cards that are wired wrongly.

use std::{thread, time::Duration};

use nix::sys::signal::Signal;
use signals::{Take, wav};

use super::card::{Card, RATE_HZ, best_lag, fan_scene, frames};
use crate::support::warning_kinds;

#[test]
fn a_card_that_dies_or_hangs_ends_the_run_and_the_recording() {
    let (mut card, scene) = (Card::new(), fan_scene(3.0));
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        card.plug_in(&scene.primary, &scene.reference);
        let mut run = card.live(&format!("--input raw --taps 32 --record {signal}.wav"));
        let played = card.play_until(0.5);
        card.signal(signal);
        let result = run.exits(1);
        assert!(run.said().contains("gone silent") && run.said().contains("--reconnect"), "{}", run.said());
        assert_eq!(result["weights"].as_array().unwrap().len(), 32);
        let take = wav::load(card.scratch.path(&format!("{signal}.wav"))).channels;
        let heard = &scene.primary[..played - frames(0.2)];
        assert!(take[0].windows(heard.len()).any(|window| window == heard));
        card.unplug();
    }
}

#[test]
fn reconnect_waits_at_the_start_and_after_a_loss_and_keeps_what_was_learnt() {
    let (mut card, scene) = (Card::new(), fan_scene(3.0));
    let mut run = card.live("--input raw --reconnect --taps 32 --step 0.01 --record take.wav");
    run.wait_to_say("waiting for the device", 1);
    card.plug_in(&scene.primary, &scene.reference);
    card.play_until(2.5);
    card.unplug();
    run.wait_to_say("gone silent", 1);

    let noise = signals::difference(&scene.primary, &scene.wanted);
    card.plug_in(&noise[..frames(0.1)], &scene.reference[..frames(0.1)]);
    let heard = card.heard();
    let result = run.interrupt();
    assert!(warning_kinds(&result).contains(&"device_lost"));
    let energy = |sound: &[f32]| sound.iter().map(|sample| sample * sample).sum::<f32>();
    let left = energy(&heard) / energy(&noise[..frames(0.1)]);
    assert!(left > 0.0 && left < 0.15, "{left} of the noise is left just after the card came back");
    let take = wav::load(card.scratch.path("take.wav")).channels;
    for part in [&scene.primary[..frames(2.0)], &noise[..frames(0.1)]] {
        assert!(take[0].windows(part.len()).any(|window| window == part));
    }
}

#[test]
fn a_stall_of_the_card_or_of_the_program_leaves_the_latency_as_it_was() {
    let mut card = Card::new();
    let sound = Take::new(1, RATE_HZ, 4.5).hiss(0.1);
    card.plug_in(&sound, &vec![0.0; sound.len()]);
    let mut run = card.live("--input raw --taps 8");
    let stall = |signal: &dyn Fn(Signal)| {
        signal(Signal::SIGSTOP);
        thread::sleep(Duration::from_millis(300));
        signal(Signal::SIGCONT);
    };
    card.play_until(0.7);
    stall(&|signal| card.signal(signal));
    let last_stall = card.play_until(1.2);
    stall(&|signal| run.process.signal(signal));
    let heard = card.heard();
    run.interrupt();
    let before = best_lag(&heard, &sound[..frames(0.5)], 0);
    let after = best_lag(&heard, &sound, (last_stall + frames(2.0)).min(frames(4.0)));
    assert_eq!((before, after.1), (after, 0.0));
}

#[test]
fn a_recording_survives_kill_9() {
    let (mut card, scene) = (Card::new(), fan_scene(4.0));
    card.plug_in(&scene.primary, &scene.reference);
    let run = card.live("--input raw --taps 8 --record take.wav");
    let played = card.play_until(2.0);
    run.process.signal(Signal::SIGKILL);
    drop(run);
    let take = wav::load(card.scratch.path("take.wav")).channels;
    let kept = &scene.primary[..played - frames(1.0)];
    assert!(take[0].windows(kept.len()).any(|window| window == kept));
}

#[test]
fn a_mono_source_a_wrong_rate_and_a_device_with_no_clock_are_named() {
    let (mut card, scene) = (Card::new(), fan_scene(1.0));
    card.plug_in(&scene.primary, &scene.reference);
    for (arguments, words) in [
        ("--input mono", &["mono source", "Pro Audio", "--no-reference"][..]),
        ("--input raw --reference-channel 3", &["no channel 3"]),
        ("--input raw --rate 44100", &["16000 Hz", "--rate"]),
        ("--input raw --output clockless", &["no clock"]),
    ] {
        let mut run = card.live(arguments);
        run.exits(1);
        assert!(words.iter().all(|word| run.said().contains(word)), "{arguments}: {}", run.said());
    }
    card.live("--input mono --no-reference --seconds 0.2").exits(0);
}

#[test]
fn identical_channels_are_named_and_not_cancelled_to_silence() {
    let (mut card, scene) = (Card::new(), fan_scene(2.5));
    card.plug_in(&scene.primary, &scene.primary);
    let mut run = card.live("--input raw --taps 32");
    let heard = card.heard();
    assert_eq!(warning_kinds(&run.interrupt()), ["identical_channels"]);
    assert!(run.said().contains("Pro Audio"));
    assert_eq!(best_lag(&heard, &scene.primary, 0).1, 0.0);
}

#[test]
fn a_channel_doubled_at_another_level_is_named_too() {
    let (mut card, scene) = (Card::new(), fan_scene(12.0));
    card.plug_in(&scene.primary, &signals::scaled(&signals::delayed(&scene.primary, -3), -0.5));
    let mut run = card.live("--input raw");
    run.wait_to_say("same audio", 1);
    assert!(warning_kinds(&run.interrupt()).contains(&"identical_channels"));
}

#[test]
fn an_input_of_zeros_points_to_the_permission() {
    let mut card = Card::new();
    card.plug_in(&[], &[]);
    let mut run = card.live("--input raw");
    run.wait_to_say("permission", 1);
    assert_eq!(warning_kinds(&run.interrupt()), ["silent_input"]);
}

#[test]
fn a_swapped_pair_is_named_while_it_runs() {
    let (mut card, scene) = (Card::new(), fan_scene(12.0));
    card.plug_in(&scene.reference, &scene.primary);
    let mut run = card.live("--input raw");
    run.wait_to_say("swapped", 1);
    assert!(warning_kinds(&run.interrupt()).contains(&"swapped"));
}
