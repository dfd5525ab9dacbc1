//! The whole-file `auto`, through `unhum process` at its defaults.

use serde_json::Value;
use signals::{Scene, Take, at_rms, decibels, delayed, drifted, scaled, sum, through, wav};

use crate::support::Scratch;

const RATE_HZ: u32 = 16_000;
const SECOND: usize = RATE_HZ as usize;

fn take(seed: u64) -> Take {
    Take::new(seed, RATE_HZ, 12.0)
}

/// A voice under a fan that comes down a short duct.
fn duct(take: Take) -> Scene {
    take.duct_scene(120)
}

/// The same with nothing at the very top of the band, which no resampler keeps.
fn dull_duct(take: Take) -> Scene {
    let source = through(&take.fan(), &[0.125, 0.375, 0.375, 0.125]);
    take.mix(take.voice(), &at_rms(&through(&source, &take.short_path(60)), 0.05), &source)
}

/// A folder with `primary.wav`, and `reference.wav` unless there are no references, and the arguments that clean them.
fn prepare(rate_hz: u32, primaries: &[&[f32]], references: &[&[f32]]) -> (Scratch, &'static str) {
    let scratch = Scratch::new();
    wav::save(scratch.path("primary.wav"), rate_hz, primaries);
    if references.is_empty() {
        return (scratch, "process primary.wav -o out.wav");
    }
    wav::save(scratch.path("reference.wav"), rate_hz, references);
    (scratch, "process primary.wav reference.wav -o out.wav")
}

fn clean_with(scene: &Scene, flags: &str) -> (Vec<f32>, Value) {
    let (scratch, arguments) = prepare(scene.rate_hz, &[&scene.primary], &scene.references());
    let result = scratch.json(format!("{arguments} {flags}").trim_end());
    (wav::load_mono(scratch.path("out.wav")), result)
}

/// Checks the depth over the whole recording, and returns what was found.
#[track_caller]
fn cancels(scene: &Scene, least_db: f64) -> Value {
    let (output, result) = clean_with(scene, "");
    let score = scene.score(&output);
    assert!(score > least_db, "{score:.1} dB is under {least_db}: {result}");
    result
}

#[track_caller]
fn assert_near(result: &Value, key: &str, expected: f64, tolerance: f64) {
    let found = result[key].as_f64().unwrap_or(f64::NAN);
    assert!((found - expected).abs() <= tolerance, "{key} is not {expected}: {result}");
}

/// The scene with its noise multiplied by a gain that depends on the time in seconds.
fn with_gain(scene: Scene, gain: impl Fn(f32) -> f32) -> Scene {
    let mix = |(frame, (primary, wanted)): (usize, (&f32, &f32))| {
        wanted + (primary - wanted) * gain(frame as f32 / scene.rate_hz as f32)
    };
    Scene { primary: scene.primary.iter().zip(&scene.wanted).enumerate().map(mix).collect(), ..scene }
}

#[test]
fn finds_either_grid_with_or_without_a_reference() {
    for (seed, hertz) in [(1, 50.0), (2, 60.0)] {
        let scene = take(seed).hum_scene(take(seed).voice(), hertz);
        assert_near(&cancels(&scene, 42.0), "mains_hz", hertz, 0.1);
        assert_near(&cancels(&Scene::without_reference(scene), 38.0), "mains_hz", hertz, 0.1);
    }
}

#[test]
fn removes_harmonics_that_the_reference_lacks() {
    let take = take(3);
    cancels(&take.mix(take.voice(), &at_rms(&take.hum(60.0), 0.02), &take.mains_sine(60.0)), 42.0);
}

#[test]
fn held_notes_music_and_unbroken_speech_survive_the_removal_of_hum() {
    let take = take(4);
    for (wanted, least_db) in [(take.held_notes(), 40.0), (take.music(), 32.0), (take.unbroken_voice(), 30.0)]
    {
        cancels(&take.hum_scene(wanted, 50.0), least_db);
    }
}

#[test]
fn follows_a_named_grid() {
    for hertz in [16.7, 400.0] {
        let scene = Scene::without_reference(take(5).hum_scene(take(5).voice(), hertz));
        let (output, result) = clean_with(&scene, &format!("--mains {hertz}"));
        assert!(scene.score(&output) > 28.0, "{hertz} Hz: {:.1} dB", scene.score(&output));
        assert_near(&result, "mains_hz", hertz, 0.002 * hertz);
    }
}

#[test]
fn follows_noise_that_sways_starts_stops_or_jumps() {
    let gains: [fn(f32) -> f32; 4] = [
        |seconds| 1.0 + 0.3 * seconds.sin(),
        |seconds| f32::from(seconds > 7.3),
        |seconds| f32::from(seconds < 5.1),
        |seconds| if seconds < 6.6 { 1.0 } else { -1.0 },
    ];
    for gain in gains {
        cancels(&with_gain(take(6).hum_scene(take(6).voice(), 50.0), gain), 28.0);
        cancels(&with_gain(duct(take(6)), gain), 28.0);
    }
}

#[test]
fn takes_hum_off_a_slow_signal_and_keeps_its_wandering_baseline() {
    for (rate_hz, hertz) in [(200, 60.0), (360, 50.0)] {
        let take = Take::new(7, rate_hz, 20.0);
        let heartbeat = |frame: usize| {
            let seconds = frame as f32 / rate_hz as f32;
            (-((seconds % 0.83 - 0.3) / 0.015).powi(2)).exp() + 2.0 + 0.8 * (1.7 * seconds).sin()
        };
        let wanted = sum(&(0..20 * rate_hz as usize).map(heartbeat).collect::<Vec<_>>(), &take.hiss(0.005));
        let scene = take.mix(wanted, &take.mains_sine(hertz), &take.mains_sine(hertz));
        cancels(&scene, 35.0);
        cancels(&Scene::without_reference(scene), 35.0);
    }
}

#[test]
fn chooses_the_length_of_the_path() {
    let take = take(8);
    assert_near(&cancels(&take.duct_scene(16), 40.0), "path_ms", 0.0, 30.0);
    assert_near(&cancels(&take.fan_scene(take.voice(), &take.room(0.5)), 28.0), "path_ms", 450.0, 200.0);
}

#[test]
fn is_clean_from_the_first_sample() {
    let scene = duct(take(9));
    assert!(scene.score_between(&clean_with(&scene, "").0, 0, SECOND / 20) > 38.0);
}

#[test]
fn removes_hum_and_a_fan_together() {
    let take = take(10);
    let fan = duct(take);
    let primary = sum(&fan.primary, &at_rms(&take.hum(50.0), 0.03));
    let reference = sum(&fan.reference, &take.hum_pickup(50.0, 1));
    cancels(&Scene { primary: primary.clone(), ..fan.clone() }, 38.0);
    cancels(&Scene { primary, reference, ..fan }, 35.0);
}

#[test]
fn repairs_a_delay_of_ten_seconds_either_way() {
    let scene = duct(Take::new(11, 8000, 24.0));
    for seconds in [-10, 10] {
        let scene = Scene { reference: delayed(&scene.reference, -8000 * seconds), ..scene.clone() };
        let (output, result) = clean_with(&scene, "");
        assert_near(&result, "delay_ms", 1000.0 * seconds as f64, 10.0);
        assert!(scene.score_between(&output, 8000 * 11, 8000 * 13) > 38.0);
    }
}

#[test]
fn repairs_drift() {
    let scene = dull_duct(take(12));
    for ppm in [-500.0, 4.0, 120.0] {
        let scene = Scene { reference: drifted(&scene.reference, ppm), ..scene.clone() };
        let (output, result) = clean_with(&scene, "");
        assert_near(&result, "drift_ppm", ppm, 0.5);
        let score = scene.score_between(&output, SECOND, 11 * SECOND);
        assert!(score > 35.0, "{ppm} ppm: {score:.1} dB");
    }
}

#[test]
fn cuts_where_the_path_changes() {
    let take = take(13);
    let [before, after] =
        [take, take.with_seed(14)].map(|room| take.fan_scene(take.voice(), &room.room(0.15)));
    let primary = [&before.primary[..7 * SECOND], &after.primary[7 * SECOND..]].concat();
    cancels(&Scene { primary, ..before }, 28.0);
}

#[test]
fn undoes_the_leak_of_the_voice_into_the_reference() {
    let scene = duct(take(15));
    let reference = sum(&scene.reference, &scaled(&delayed(&scene.wanted, 20), 0.35));
    cancels(&Scene { reference, ..scene }, 22.0);
}

#[test]
fn ignores_the_level_polarity_and_offset_of_the_reference() {
    let scene = duct(take(16));
    for (gain, offset) in [(1e-20, 0.0), (-1.0, 0.3), (1e20, 0.0)] {
        let reference = scene.reference.iter().map(|sample| sample * gain + offset).collect();
        cancels(&Scene { reference, ..scene.clone() }, 42.0);
    }
}

#[test]
fn rides_out_a_reference_that_drops_out_is_knocked_or_ends_early() {
    let scene = duct(take(17));
    let mut reference = scene.reference[..10 * SECOND].to_vec();
    reference[2 * SECOND..3 * SECOND].fill(0.0);
    let knock = 5 * SECOND..5 * SECOND + SECOND / 2;
    reference[knock.clone()].copy_from_slice(&take(18).hiss(1.0)[knock.clone()]);
    let scene = Scene { reference, ..scene };
    let output = clean_with(&scene, "").0;
    assert!(scene.score_between(&output, 7 * SECOND, 9 * SECOND) > 35.0);
    assert!(decibels(&output[knock.clone()], &scene.primary[knock]) < 1.5);
    assert_eq!(output[11 * SECOND..].len(), SECOND);
    assert!(scene.score_between(&output, 11 * SECOND, 12 * SECOND).abs() < 0.1);
}

#[test]
fn a_voice_that_is_all_the_reference_hears_is_left_bit_identical() {
    let take = take(30);
    let path = delayed(&take.room(0.2), 40);
    for wanted in [take.voice(), take.music()] {
        let reference = sum(&at_rms(&through(&wanted, &path), 0.004), &take.hiss(2e-4));
        let scene = Scene { rate_hz: RATE_HZ, primary: wanted.clone(), wanted, reference };
        let (output, result) = clean_with(&scene, "");
        assert!(output == scene.wanted && result["delay_ms"].is_null(), "{result}");
    }
}

/// A coil's hum, with `wanted` 20 dB down and a few milliseconds late.
fn leaking_coil(take: Take, wanted: &[f32]) -> Vec<f32> {
    sum(&at_rms(&take.hum(50.0), 0.05), &at_rms(&through(wanted, &take.room(0.03)), 0.005))
}

#[test]
fn hum_does_not_hide_that_a_coil_hears_the_voice() {
    let take = Take::new(31, RATE_HZ, 8.0);
    let (wanted, reference) = (take.voice(), leaking_coil(take, &take.voice()));
    let scene = Scene { rate_hz: RATE_HZ, primary: wanted.clone(), wanted, reference };
    assert!(clean_with(&scene, "").0 == scene.wanted);
}

#[test]
fn a_coil_that_hears_the_voice_costs_nothing_beside_a_microphone() {
    let take = Take::new(32, RATE_HZ, 8.0);
    for hum_rms in [0.0, 0.03] {
        let fan = duct(take);
        let primary = sum(&fan.primary, &at_rms(&take.hum_pickup(50.0, 1), hum_rms));
        let alone = Scene { primary, ..fan };
        let depth_db = alone.score(&clean_with(&alone, "").0);
        let reference = [alone.reference, leaking_coil(take, &alone.wanted)].concat();
        cancels(&Scene { reference, ..alone }, depth_db - 1.0);
    }
}

#[test]
fn a_reference_that_repeats_part_of_another_does_not_take_the_place_of_a_better_one() {
    let take = Take::new(33, RATE_HZ, 8.0);
    let [first, second] = [1, 2].map(|seed| take.with_seed(seed).hiss(0.05));
    let far =
        |source: &[f32], seed, frames| delayed(&through(source, &take.with_seed(seed).room(0.06)), frames);
    let noise = sum(&far(&first, 3, 0), &scaled(&far(&second, 4, 100), 3.0));
    let near = |own: &[f32], other: &[f32], seed| sum(own, &scaled(&far(other, seed, 40), 0.2));
    let repeat = through(&second, &[1.0, -0.8]);
    let scene =
        take.mix_several(take.voice(), &noise, &[near(&first, &second, 5), near(&second, &first, 6), repeat]);
    cancels(&scene, 46.0);
}

#[test]
fn the_voice_is_untouched_once_the_fan_has_stopped() {
    let take = take(31);
    let mut fan = take.fan();
    fan[5 * SECOND..].fill(0.0);
    let scene =
        take.mix(take.voice(), &at_rms(&through(&delayed(&fan, 32), &take.short_path(60)), 0.016), &fan);
    let leak = at_rms(&through(&scene.wanted, &delayed(&take.room(0.2), 80)), 0.005);
    let scene = Scene { reference: sum(&scene.reference, &leak), ..scene };
    let (output, result) = clean_with(&scene, "");
    assert!(output[6 * SECOND..] == scene.wanted[6 * SECOND..]);
    assert!(scene.score(&output) > 35.0, "{:.1} dB", scene.score(&output));
    assert_near(&result, "delay_ms", 3.0, 2.0);
}

#[test]
fn nothing_is_played_into_a_dithered_mute() {
    let take = take(32);
    let hum = take.hum_scene(take.voice(), 50.0);
    for mut scene in [duct(take), hum.clone(), Scene::without_reference(hum)] {
        let mute = 4 * SECOND..9 * SECOND;
        for signal in [&mut scene.wanted, &mut scene.primary] {
            signal[mute.clone()].copy_from_slice(&take.hiss(1.5e-5)[mute.clone()]);
        }
        let (output, inside) = (clean_with(&scene, "").0, mute.start + 32..mute.end - 32);
        assert!(output[inside.clone()] == scene.primary[inside]);
        assert!(scene.score(&output) > 28.0, "{:.1} dB", scene.score(&output));
    }
}

#[test]
fn the_depth_is_back_just_after_a_wild_sample() {
    let mut scene = duct(take(33));
    scene.reference[6 * SECOND] = 1e12;
    let output = clean_with(&scene, "").0;
    assert!(scene.burst(&output) < 3.0);
    assert!(scene.score_between(&output, 6 * SECOND + SECOND / 20, 7 * SECOND) > 38.0);
}

#[test]
fn a_wanted_tone_that_cancels_one_of_the_noise_is_not_taken_for_harm() {
    let take = take(40);
    let whine: Vec<f32> = (0..12 * SECOND).map(|frame| (0.093 * frame as f64).sin() as f32).collect();
    // With no rush beside it, the whine alone speaks for its band.
    let rush = through(&take.fan(), &[1.0, -3.0, 3.0, -1.0]);
    let noise = sum(&scaled(&whine, 0.1), &at_rms(&rush, 0.01));
    let opposed = |frame: usize| {
        let swell = (frame as f32 / SECOND as f32 - 6.0).abs().min(0.25);
        -0.1 * whine[frame] * (std::f32::consts::TAU * swell).cos().powi(2)
    };
    let note: Vec<f32> = (0..whine.len()).map(opposed).collect();
    cancels(&take.mix(sum(&take.voice(), &note), &noise, &noise), 22.0);
}

#[test]
fn leaves_a_clean_signal_bit_identical() {
    let take = take(19);
    for wanted in [take.voice(), take.held_notes(), take.music()] {
        for reference in [take.fan(), take.hum(50.0), vec![0.0; SECOND], Vec::new()] {
            let scene =
                Scene { rate_hz: RATE_HZ, primary: wanted.clone(), wanted: wanted.clone(), reference };
            let (output, result) = clean_with(&scene, "");
            assert!(output == wanted, "damage {:.1} dB down: {result}", scene.score(&output));
        }
    }
}

#[test]
fn stretches_of_a_long_drifting_recording_join_without_a_seam() {
    let scene = dull_duct(Take::new(20, 8000, 70.0));
    let scene = Scene { reference: drifted(&scene.reference, -200.0), ..scene };
    let output = clean_with(&scene, "").0;
    for start in (8000..8000 * 69).step_by(4000) {
        let score = scene.score_between(&output, start, start + 4000);
        assert!(score > 32.0, "{score:.1} dB from frame {start}");
    }
}

#[test]
fn each_primary_gets_its_own_path_and_the_result_is_the_same_on_any_number_of_cores() {
    let take = take(21);
    let paths = [take.short_path(40), take.room(0.1)];
    let scenes = paths.map(|path| take.fan_scene(take.voice(), &path));
    let primaries = [&scenes[0].primary[..], &scenes[1].primary, &scenes[0].wanted];
    let outputs = ["1", "3"].map(|threads| {
        let (scratch, arguments) = prepare(RATE_HZ, &primaries, &scenes[0].references());
        assert!(
            scratch.command(arguments).env("RAYON_NUM_THREADS", threads).output().unwrap().status.success()
        );
        wav::load(scratch.path("out.wav")).channels
    });
    assert!(outputs[0] == outputs[1]);
    assert!(scenes.iter().zip(&outputs[0]).all(|(scene, output)| scene.score(output) > 35.0));
    assert!(outputs[0][2] == scenes[0].wanted);
}

#[test]
fn any_length_at_any_rate_comes_out_whole_and_no_louder() {
    for rate_hz in [200, 750, 11_025, 192_000] {
        let take = Take::new(22, rate_hz, 80_000.0 / f64::from(rate_hz));
        let source = sum(&take.hiss(0.1), &take.mains_sine(50.0));
        let whole = take.mix(take.with_seed(23).hiss(0.01), &scaled(&delayed(&source, 1), 0.5), &source);
        for frames in [2, 17, 255, 256, 700, 5000, 80_000] {
            let [wanted, primary, reference] =
                [&whole.wanted, &whole.primary, &whole.reference].map(|signal| signal[..frames].to_vec());
            let scene = Scene { rate_hz, wanted, primary, reference };
            let output = clean_with(&scene, "").0;
            assert_eq!(output.len(), frames);
            let (score, least_db) = (scene.score(&output), if frames >= 5000 { 15.0 } else { -0.01 });
            assert!(score > least_db, "{frames} frames at {rate_hz} Hz: {score:.1} dB");
        }
    }
}
