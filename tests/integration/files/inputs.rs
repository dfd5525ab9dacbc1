//! Inputs that do not match, are damaged, or are a mistake.

use signals::{scaled, wav};

use super::fixtures::{LMS, RATE_HZ, with_scene};
use crate::support::warning_kinds;

const MODES: [&str; 3] = ["", "--causal", LMS];

#[test]
fn a_reference_at_another_rate_is_resampled() {
    let (scratch, scene) = with_scene(3.0);
    for rate_hz in [11_025, 48_000] {
        scratch.shell(&format!("sox pair.wav other.wav rate -v -b 99.7 {rate_hz}"));
        let flags = format!("--reference-channel 2 -o out.wav --force {LMS}");
        let result = scratch.json(&format!("process primary.wav other.wav {flags}"));
        assert_eq!((warning_kinds(&result).len(), result["resampled_from_hz"].as_u64()), (0, Some(rate_hz)));
        let cleaned = scratch.load("out.wav");
        assert!(scene.score_causal(&cleaned[0]) > 15.0, "{}", scene.score_causal(&cleaned[0]));

        scratch.shell(&format!("cat other.wav | unhum process primary.wav - {flags}"));
        assert!(scratch.load("out.wav") == cleaned);
    }
}

#[test]
fn whatever_the_references_length_the_output_has_the_primarys() {
    let (scratch, scene) = with_scene(3.0);
    scratch.save("shorter.wav", &[&scene.reference[..20_000]]);
    scratch.save("longer.wav", &[&scene.reference.repeat(2)]);
    scratch.save("empty.wav", &[&[]]);
    for (reference, kind) in [
        ("shorter.wav", "reference_shorter"),
        ("longer.wav", "reference_longer"),
        ("silence.wav", "silent_reference"),
        ("empty.wav", "silent_reference"),
    ] {
        for mode in MODES {
            let result = scratch.json(&format!("process primary.wav {reference} -o out.wav --force {mode}"));
            assert!(warning_kinds(&result).contains(&kind), "{reference} {mode}: {result}");
            let score = scene.score_between(&scratch.load("out.wav")[0], 22_000, 24_000);
            assert!(score > -0.5, "{reference} {mode}: {score}");
        }
    }
}

#[test]
fn floats_far_past_full_scale_are_cleaned_as_well_as_any() {
    let (scratch, scene) = with_scene(5.0);
    for mode in ["", "--causal", "--taps 16"] {
        let score = |gain: f32, reference_gain: f32| {
            scratch.save("primary.wav", &[&scaled(&scene.primary, gain)]);
            scratch.save("reference.wav", &[&scaled(&scene.reference, reference_gain)]);
            let result =
                scratch.json(&format!("process primary.wav reference.wav -o out.wav --force {mode}"));
            assert_eq!(warning_kinds(&result), [""; 0], "{mode} at {gain}");
            scene.score_causal(&scaled(&scratch.load("out.wav")[0], gain.recip()))
        };
        let usual = score(1.0, 1.0);
        for (gain, reference_gain) in [(32768.0, 32768.0), (2e9, 1.0), (1e30, 1e25)] {
            assert!(usual > 10.0 && (score(gain, reference_gain) - usual).abs() < 2.0, "{mode} at {gain}");
        }
    }
}

#[test]
fn nan_and_infinity_are_counted_and_do_not_spread() {
    let (scratch, scene) = with_scene(5.0);
    let (mut primary, mut reference) = (scene.primary.clone(), scene.reference.clone());
    (primary[100], primary[9000], reference[5000], reference[7000]) =
        (f32::NAN, f32::INFINITY, f32::NAN, -3e38);
    scratch.save("primary.wav", &[&primary]);
    scratch.save("reference.wav", &[&reference]);
    for mode in MODES {
        let result = scratch.json(&format!("process primary.wav reference.wav -o out.wav --force {mode}"));
        assert!(
            result["non_finite_samples"] == 4 && warning_kinds(&result).contains(&"non_finite"),
            "{result}"
        );
        let cleaned = &scratch.load("out.wav")[0];
        assert!(
            cleaned.iter().all(|sample| sample.abs() < 1.0) && scene.score_causal(cleaned) > 15.0,
            "{mode}"
        );
    }
}

#[test]
fn integer_output_saturates_and_says_how_often() {
    let (scratch, scene) = with_scene(2.0);
    // These clicks are at full scale already, so about half of them are pushed past it.
    let mut primary = scene.primary.clone();
    primary.iter_mut().skip(8000).step_by(400).for_each(|sample| *sample = 1.0);
    wav::save_pcm(scratch.path("primary.wav"), RATE_HZ, &[&primary], 16);
    let result = scratch.json(&format!("process primary.wav reference.wav -o out.wav {LMS}"));
    let cleaned = &scratch.load("out.wav")[0];
    let at_full_scale = cleaned.iter().filter(|&&sample| sample == 32767.0 / 32768.0).count();
    assert!(at_full_scale > 3 && cleaned.iter().all(|&sample| sample > -0.9));
    assert!(result["saturated_samples"] == at_full_scale && warning_kinds(&result).contains(&"saturated"));
}

#[test]
fn the_same_audio_twice_is_refused_unless_it_is_silence() {
    let (scratch, scene) = with_scene(1.0);
    scratch.save("dual-mono.wav", &[&scene.primary, &scene.primary]);
    scratch.shell("sox primary.wav -b 16 dithered.flac && sox primary.wav start.wav trim 0 0.5");
    scratch.shell("sox primary.wav -b 24 inverted.wav vol -0.3 && sox primary.wav faster.wav rate -v 44100");
    for inputs in [
        "primary.wav inverted.wav",
        "primary.wav faster.wav",
        "primary.wav primary.wav --taps 8",
        "primary.wav primary.wav",
        "primary.wav dithered.flac",
        "primary.wav start.wav",
        "pair.wav reference.wav",
        "dual-mono.wav --reference-channel 2",
        "- --reference-channel 2 < dual-mono.wav",
    ] {
        let said = scratch.shell(&format!("! unhum process {inputs} -o out.wav 2>&1"));
        assert!(String::from_utf8_lossy(&said).contains("same audio"), "{inputs}");
        assert!(!scratch.path("out.wav").exists());
    }
    scratch.exits(0, "process silence.wav silence.wav -o out.wav");

    let exercise = scratch.json("process primary.wav inverted.wav -o out.wav --force --taps 8");
    assert!(warning_kinds(&exercise).contains(&"same_audio"));

    // Noise that arrives unchanged is no mistake, so long as something else is heard too.
    let mut primary = scene.reference.clone();
    primary[7000..].iter_mut().zip(&scene.primary).for_each(|(sample, more)| *sample += more);
    scratch.save("late-voice.wav", &[&primary]);
    scratch.exits(0, "process late-voice.wav reference.wav -o out.wav --force");
}

#[test]
fn a_swapped_pair_is_warned_of_and_a_good_one_is_not() {
    let (scratch, take) = (crate::support::Scratch::new(), signals::Take::new(1, RATE_HZ, 12.0));
    take.duct_scene(16).save(scratch.path(""));
    for mode in MODES {
        let good = scratch.json(&format!("process primary.wav reference.wav -o out.wav --force {mode}"));
        assert!(warning_kinds(&good).is_empty() && good["noise_removed_db"].as_f64() > Some(6.0), "{good}");
        let said = scratch.exits(0, &format!("process reference.wav primary.wav -o out.wav --force {mode}"));
        assert!(said.contains("swapped"), "{mode}: {said}");
    }
}
