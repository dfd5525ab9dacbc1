//! Saving the config while the sound runs.

use std::fs;

use signals::{rms, scaled, sum};

use super::card::{Card, PERIOD, fan_scene, frames, steepest, tone};
use crate::support::warning_kinds;

#[test]
fn saves_take_effect_with_no_gap_or_click_and_a_broken_one_changes_nothing() {
    let mut card = Card::new();
    let (wanted, hum) = (tone(330.0, 0.2, 6.0), tone(100.0, 0.2, 6.0));
    card.plug_in(&sum(&wanted, &scaled(&hum, 0.5)), &hum);
    let config = card.scratch.path("live.toml");
    let text = |keys: &str| format!("{keys}\n[live]\ninput = \"raw\"\n");
    fs::write(&config, text("taps = 32\nstep = 0.003")).unwrap();
    let mut run = card.live("--config live.toml");

    card.play_until(1.0);
    fs::write(&config, text("taps = 32\nstep = 0.0001")).unwrap();
    run.wait_to_say("32 taps, step 0.0001", 1);
    let retuned = card.play_until(0.0);
    card.play_until(2.0);
    fs::write(card.scratch.path("live.toml~"), text("algorithm = \"nlms\"\ntaps = 64\nstep = 0.003"))
        .unwrap();
    fs::rename(card.scratch.path("live.toml~"), &config).unwrap();
    run.wait_to_say("nlms, 64 taps", 1);
    for (count, broken) in [text("tapz = 8"), "[live]\ninput = \"Scarlett\"".into()].iter().enumerate() {
        fs::write(&config, broken).unwrap();
        run.wait_to_say("nothing changed", count + 1);
    }
    let heard = card.heard();
    let result = run.interrupt();

    assert!(run.said().contains("live.toml, line 1"), "{}", run.said());
    assert!(warning_kinds(&result).contains(&"reload_failed"));
    assert_eq!(
        (&result["reloads"], &result["xruns"], &result["algorithm"]),
        (&2.into(), &0.into(), &"nlms".into())
    );
    assert_eq!(result["weights"].as_array().unwrap().len(), 64);
    let running = &heard[5 * PERIOD..frames(6.0)];
    assert!(steepest(running) < 1.15 * (steepest(&wanted) + 0.5 * steepest(&hum)));
    assert!(running.chunks_exact(160).all(|block| rms(block) > 0.8 * rms(&wanted)));
    // A step this small could not have learnt the hum again so soon.
    let just_after = &heard[retuned + 4 * PERIOD..][..frames(0.2)];
    assert!(rms(just_after) < 1.03 * rms(&wanted), "the weights were lost");
}

#[test]
fn another_device_is_opened_and_one_that_fails_is_left_for_the_last() {
    let (mut card, scene) = (Card::new(), fan_scene(20.0));
    card.plug_in(&scene.primary, &scene.reference);
    let save =
        |input| fs::write(card.scratch.path("live.toml"), format!("live.input = \"{input}\"")).unwrap();
    save("raw");
    let mut run = card.live("--config live.toml");
    run.wait_to_say("Test card, raw →", 1);
    save("integers");
    run.wait_to_say("Integers only →", 1);
    save("mono");
    run.wait_to_say("mono source", 1);
    run.wait_to_say("Integers only →", 2);
    run.interrupt();
}
