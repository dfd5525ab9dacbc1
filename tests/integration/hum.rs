//! What is taken for hum, through `unhum process` in both modes. The table of scores has the rest.

use signals::{Take, decibels, note_hz, wav};

use crate::support::Scratch;

const RATE_HZ: u32 = 16_000;

fn clean(audio: &[f32], flags: &str) -> (Vec<f32>, serde_json::Value) {
    let scratch = Scratch::new();
    wav::save(scratch.path("in.wav"), RATE_HZ, &[audio]);
    let result = scratch.json(&format!("process in.wav -o out.wav {flags}"));
    (wav::load_mono(scratch.path("out.wav")), result)
}

#[test]
fn no_held_note_loses_a_partial() {
    for note in 28..84 {
        let held = Take::new(note as u64, RATE_HZ, 5.0).held_chord(&[note_hz(note)]);
        for mode in ["", "--causal"] {
            let (output, result) = clean(&held, mode);
            assert!(output == held && result["mains_hz"].is_null(), "note {note} {mode}: {result}");
        }
    }
}

#[test]
fn a_tone_that_is_spared_is_named_with_the_flag_that_removes_it() {
    let tone = Take::new(1, RATE_HZ, 5.0).test_tone(1000.0);
    let scratch = Scratch::new();
    wav::save(scratch.path("in.wav"), RATE_HZ, &[&tone]);
    let said = scratch.exits(0, "process in.wav -o out.wav");
    assert!(said.contains("1000.0 Hz was left alone") && said.contains("--mains 1000"), "{said}");

    let (output, result) = clean(&tone, "");
    assert!(output == tone && (result["spared_hz"].as_f64().unwrap() - 1000.0).abs() < 0.1, "{result}");
    assert!(decibels(&clean(&tone, "--mains 1000").0, &tone) < -40.0);
}

#[test]
fn hum_alone_is_removed_though_it_sways_or_is_off_the_grid() {
    let take = Take::new(2, RATE_HZ, 10.0);
    let sway =
        |(frame, sample): (usize, f32)| sample * (1.0 + 0.25 * (2.0 * frame as f32 / RATE_HZ as f32).sin());
    let swaying = take.hum(50.0).into_iter().enumerate().map(sway).collect();
    for (what, hum) in
        [("swaying", swaying), ("generator", take.hum(49.55)), ("inverter", take.inverter(60.3))]
    {
        let hum = signals::sum(&hum, &take.hiss(1e-4));
        for mode in ["", "--causal"] {
            let last = 7 * RATE_HZ as usize..9 * RATE_HZ as usize;
            let left = decibels(&clean(&hum, mode).0[last.clone()], &hum[last]);
            assert!(left < -30.0, "{what} {mode}: {left:.1} dB");
        }
    }
}
