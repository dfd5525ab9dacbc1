//! What causal `auto` does with no settings, through the `Engine`.

use std::ops::Range;

use signals::{Scene, Take, at_rms, decibels, delayed, difference, drifted, scaled, sum, through};
use unhum_core::{Engine, Fault, Findings, ReferenceFindings, Settings, StreamFormat};

const RATE_HZ: u32 = 16_000;
const SECOND: usize = RATE_HZ as usize;

struct Run {
    output: Vec<f32>,
    findings: Findings,
    references: Vec<ReferenceFindings>,
    faults: Vec<Fault>,
}

/// Cleans a scene, moved back by the latency. An empty reference stands for none.
fn run_with(scene: &Scene, mains_hz: Option<f64>) -> Run {
    let references = scene.references();
    let format = StreamFormat { rate_hz: scene.rate_hz, primaries: 1, references: references.len() };
    let mut engine = Engine::new(&Settings { mains_hz, ..Settings::default() }, format).unwrap();
    let latency = engine.latency_frames();
    assert!(latency as f64 <= 0.003 * f64::from(scene.rate_hz));
    let padded = |audio: &[f32]| [audio, &vec![0.0; scene.primary.len() + latency - audio.len()]].concat();
    let mut output = padded(&scene.primary);
    engine.process(&mut output, &references.into_iter().flat_map(padded).collect::<Vec<_>>());
    Run {
        output: output.split_off(latency),
        findings: engine.findings(),
        references: (0..format.references).map(|reference| engine.reference_findings(reference)).collect(),
        faults: engine.faults().collect(),
    }
}

fn run(scene: &Scene) -> Run {
    run_with(scene, None)
}

#[track_caller]
fn assert_deeper(what: &str, score: f64, least: f64) {
    println!("{what}: {score:.1} dB");
    assert!(score > least, "{what}: {score:.1} dB, not {least}");
}

#[track_caller]
fn assert_cleans(what: &str, scene: &Scene, least: f64) -> Findings {
    let run = run(scene);
    assert_deeper(what, scene.score_causal(&run.output), least);
    run.findings
}

#[track_caller]
fn assert_near(found: Option<f64>, truth: f64, tolerance: f64) {
    assert!(found.is_some_and(|found| (found - truth).abs() < tolerance), "{found:?}, not {truth}");
}

fn take(seed: u64) -> Take {
    Take::new(seed, RATE_HZ, 10.0)
}

fn fan(take: &Take) -> Scene {
    take.duct_scene(100)
}

fn hum(take: &Take) -> Scene {
    take.hum_scene(take.voice(), 50.0)
}

/// The scene with its noise scaled by a gain that depends on the frame.
fn with_noise_gain(scene: Scene, gain: impl Fn(usize) -> f32) -> Scene {
    let noise = difference(&scene.primary, &scene.wanted);
    let noise: Vec<f32> = noise.iter().enumerate().map(|(frame, noise)| noise * gain(frame)).collect();
    Scene { primary: sum(&scene.wanted, &noise), ..scene }
}

#[test]
fn finds_and_removes_either_grid_with_and_without_a_reference() {
    for (seed, mains_hz) in [(1, 50.0), (2, 60.0), (3, 49.6), (4, 60.4)] {
        let take = take(seed);
        let scene = take.hum_scene(take.voice(), mains_hz);
        let findings = assert_cleans("hum", &scene, 40.0);
        assert_near(findings.mains_hz, mains_hz, 0.1);
        assert_near(assert_cleans("no reference", &scene.without_reference(), 33.0).mains_hz, mains_hz, 0.1);
    }
}

#[test]
fn removes_harmonics_that_the_reference_lacks() {
    let take = take(5);
    assert_cleans("sine reference", &take.mix(take.voice(), &take.hum(60.0), &take.mains_sine(60.0)), 38.0);
}

#[test]
fn removes_loud_hum_that_the_reference_does_not_hear_at_all() {
    let take = take(6);
    assert_cleans("deaf reference", &Scene { reference: take.hiss(0.01), ..hum(&take) }, 30.0);
}

#[test]
fn follows_a_named_grid() {
    for mains_hz in [16.7, 400.0] {
        let take = Take::new(7, RATE_HZ, 16.0);
        let scene = take.hum_scene(take.voice(), mains_hz);
        let run = run_with(&scene, Some(mains_hz));
        assert_deeper("named grid", scene.score_between(&run.output, 8 * SECOND, 16 * SECOND), 28.0);
        assert_near(run.findings.mains_hz, mains_hz, mains_hz * 0.003);
    }
}

#[test]
fn learns_hum_under_held_notes_music_and_unbroken_speech() {
    let take = take(8);
    for (what, wanted) in
        [("notes", take.held_notes()), ("music", take.music()), ("unbroken", take.unbroken_voice())]
    {
        assert_cleans(what, &take.hum_scene(wanted, 50.0), 28.0);
    }
}

#[test]
fn follows_hum_that_sways() {
    let sway = |frame: usize| 1.0 + 0.3 * (0.7 * frame as f32 / SECOND as f32).sin();
    assert_cleans("sway", &with_noise_gain(hum(&take(9)), sway), 22.0);
}

#[test]
fn cancels_at_every_rate() {
    for rate_hz in [8_000, 11_025, 44_100, 96_000, 192_000] {
        let take = Take::new(10, rate_hz, 6.0);
        assert_cleans("fan", &fan(&take), 30.0);
        assert_cleans("hum", &hum(&take), 35.0);
    }
}

#[test]
fn finds_the_length_of_the_path() {
    let take = take(11);
    let short = assert_cleans("1 ms", &take.duct_scene(16), 35.0);
    assert!(short.path_ms.is_some_and(|length| length < 5.0), "{short:?}");
    let long = assert_cleans("half a second", &take.fan_scene(take.voice(), &take.room(0.5)), 23.0);
    assert!(long.path_ms.is_some_and(|length| (200.0..550.0).contains(&length)), "{long:?}");
}

#[test]
fn learns_a_path_under_unbroken_speech_and_music() {
    let take = take(12);
    assert_cleans("unbroken", &take.fan_scene(take.unbroken_voice(), &take.short_path(100)), 25.0);
    assert_cleans("music", &take.fan_scene(take.music(), &take.short_path(100)), 20.0);
}

#[test]
fn cancels_hum_and_a_fan_that_take_different_paths() {
    let take = take(13);
    let noise =
        sum(&at_rms(&through(&take.fan(), &take.short_path(100)), 1.0), &at_rms(&take.hum(60.0), 1.0));
    let source = sum(&at_rms(&take.fan(), 1.0), &at_rms(&take.hum_pickup(60.0, 1), 1.0));
    let findings = assert_cleans("both", &take.mix(take.voice(), &noise, &source), 25.0);
    assert!(findings.mains_hz.is_some() && findings.path_ms.is_some(), "{findings:?}");
}

#[test]
fn cancels_tones_that_start_late() {
    let take = Take::new(14, RATE_HZ, 12.0);
    let tone = |hertz: f64, phase: f64| -> Vec<f32> {
        let angle = |frame: usize| std::f64::consts::TAU * hertz * frame as f64 / SECOND as f64 + phase;
        (0..12 * SECOND)
            .map(|frame| if frame < 5 * SECOND { 0.0 } else { angle(frame).sin() as f32 })
            .collect()
    };
    let scene = take.mix(
        take.voice(),
        &sum(&tone(437.0, 1.0), &tone(1213.0, 2.0)),
        &sum(&tone(437.0, 0.0), &tone(1213.0, 0.0)),
    );
    assert_deeper("tones", scene.score_between(&run(&scene).output, 9 * SECOND, 12 * SECOND), 25.0);
}

#[test]
fn learns_a_tone_that_starts_while_a_fan_is_being_cancelled() {
    let (scene, start) = (fan(&take(39)), 5 * SECOND);
    let with_tone = |audio: &[f32], level: f32, phase: f32| -> Vec<f32> {
        let tone = |frame: usize| f32::from(frame >= start) * level * (0.47 * frame as f32 + phase).sin();
        audio.iter().enumerate().map(|(frame, sample)| sample + tone(frame)).collect()
    };
    let (primary, reference) = (with_tone(&scene.primary, 0.01, 1.0), with_tone(&scene.reference, 0.02, 0.0));
    let scene = Scene { primary, reference, ..scene };
    assert_deeper("tone", scene.score_between(&run(&scene).output, 8 * SECOND, 10 * SECOND), 16.0);
}

#[test]
fn keeps_the_path_while_the_primary_holds_only_hiss() {
    let (mut scene, unplugged) = (fan(&take(40)), 4 * SECOND..7 * SECOND);
    for audio in [&mut scene.primary, &mut scene.wanted] {
        audio[unplugged.clone()].copy_from_slice(&take(41).hiss(2e-3)[unplugged.clone()]);
    }
    let after = scene.score_between(&run(&scene).output, unplugged.end + SECOND / 10, 8 * SECOND);
    assert_deeper("plugged in again", after, 30.0);
}

#[test]
fn recovers_when_the_path_or_a_gain_changes() {
    let take = Take::new(15, RATE_HZ, 12.0);
    let half = 6 * SECOND;
    let mut moved = fan(&take);
    let elsewhere = take.fan_scene(take.voice(), &take.with_seed(16).room(0.1));
    moved.primary[half..].copy_from_slice(&elsewhere.primary[half..]);
    let step = |gain: f32| move |frame: usize| if frame < half { 1.0 } else { gain };
    for (what, scene) in [
        ("moved", moved),
        ("fan louder", with_noise_gain(fan(&take), step(1.5))),
        ("hum softer", with_noise_gain(hum(&take), step(0.7))),
        ("hum inverted", with_noise_gain(hum(&take), step(-1.0))),
    ] {
        assert_deeper(what, scene.score_between(&run(&scene).output, 9 * SECOND, 12 * SECOND), 25.0);
    }
}

#[test]
fn finds_an_early_reference() {
    for early_ms in [30, 400, 1000] {
        let scene = fan(&take(17));
        let on_time = run(&scene).findings.delay_ms.unwrap();
        let early = Scene { reference: delayed(&scene.reference, -early_ms * SECOND as i64 / 1000), ..scene };
        let run = run(&early);
        assert_deeper("early", early.score_between(&run.output, 4 * SECOND, 10 * SECOND), 30.0);
        assert_near(run.findings.delay_ms, on_time + early_ms as f64, 0.1);
    }
}

#[test]
fn says_by_how_much_a_reference_is_late_and_does_no_harm() {
    for late_ms in [15, 200, 900] {
        let scene = fan(&take(18));
        let on_time = run(&scene).findings.delay_ms.unwrap();
        let late = Scene { reference: delayed(&scene.reference, late_ms * SECOND as i64 / 1000), ..scene };
        let run = run(&late);
        assert_deeper("late", late.score_causal(&run.output), -0.2);
        assert_near(run.findings.delay_ms, on_time - late_ms as f64, 3.0);
        assert_eq!(run.faults.len(), 1, "{:?}", run.faults);
    }
}

#[test]
fn follows_clock_drift() {
    for ppm in [40.0, -150.0, 450.0] {
        // No filter can slide what lies right at the Nyquist frequency.
        let take = take(19);
        let scene = take.fan_scene(take.voice(), &through(&take.short_path(100), &[0.25, 0.5, 0.25]));
        let scene = Scene { reference: drifted(&delayed(&scene.reference, -160), ppm), ..scene };
        let findings = assert_cleans("drift", &scene, 20.0);
        assert_near(findings.drift_ppm, ppm, 3.0);
    }
    let scene = hum(&take(19));
    let scene = Scene { reference: drifted(&scene.reference, 100.0), ..scene };
    assert_deeper("hum drift", scene.score_between(&run(&scene).output, 6 * SECOND, 9 * SECOND), 28.0);
}

#[test]
fn minds_neither_level_nor_polarity_nor_offset() {
    let take = take(20);
    for scene in [fan(&take), hum(&take)] {
        let usual = scene.score_causal(&run(&scene).output);
        for (gain, offset) in [(1e-4, 0.0), (-1.0, 0.0), (1.0, 0.4), (3e4, 0.0)] {
            let reference = scene.reference.iter().map(|sample| sample * gain + offset).collect();
            // This fan rumbles right down to 0 Hz, where it cannot be told from an offset.
            let least = if offset > 0.0 { 30.0 } else { usual - 3.0 };
            assert_cleans("reference", &Scene { reference, ..scene.clone() }, least);
        }
        for gain in [1e-4, 3e4, 2e9] {
            let [wanted, primary, reference] =
                [&scene.wanted, &scene.primary, &scene.reference].map(|audio| scaled(audio, gain));
            assert_cleans("both", &Scene { rate_hz: RATE_HZ, wanted, primary, reference }, usual - 3.0);
        }
    }
}

#[test]
fn rides_out_dropouts_and_clipping() {
    let take = Take::new(21, RATE_HZ, 12.0);
    let trouble = 5 * SECOND..6 * SECOND;
    for scene in [fan(&take), hum(&take)] {
        let mut spoilt = [scene.clone(), scene.clone(), scene.clone(), scene];
        spoilt[0].reference[trouble.clone()].fill(0.0);
        spoilt[1].reference[trouble.clone()]
            .iter_mut()
            .for_each(|sample| *sample = sample.clamp(-0.05, 0.05));
        spoilt[2].primary[trouble.clone()].fill(0.0);
        spoilt[3].primary[..trouble.end].fill(0.0);
        spoilt[3].reference[..trouble.end].fill(0.0);
        for (what, scene) in ["lost reference", "clipped", "muted primary", "silent start"].iter().zip(spoilt)
        {
            assert_deeper(what, scene.score_between(&run(&scene).output, 9 * SECOND, 12 * SECOND), 27.0);
        }
    }
}

/// The scene with all of its primary turned down for a while, and dithered.
fn turned_down(scene: &Scene, frames: Range<usize>, gain: f32) -> Scene {
    let dither = take(0).hiss(1.5e-5);
    let [wanted, primary] = [&scene.wanted, &scene.primary].map(|audio| {
        let mut audio = audio.clone();
        audio[frames.clone()].iter_mut().for_each(|sample| *sample *= gain);
        sum(&audio, &dither)
    });
    Scene { wanted, primary, ..scene.clone() }
}

#[test]
fn a_mute_is_silent_and_costs_only_its_own_moment() {
    let (take, edge) = (take(27), SECOND / 100);
    for scene in [fan(&take), hum(&take), hum(&take).without_reference()] {
        let usual = run(&scene).output;
        for mute in [5 * SECOND..5 * SECOND + SECOND / 20, 6 * SECOND + 777..7 * SECOND] {
            let muted = turned_down(&scene, mute.clone(), 0.0);
            let output = run(&muted).output;
            let inside = mute.start + edge..mute.end;
            assert!(output[inside.clone()] == muted.primary[inside]);
            let depth = |output: &[f32]| muted.score_between(output, mute.end + edge, mute.end + SECOND);
            assert_deeper("after the mute", depth(&output), (depth(&usual) - 6.0).min(30.0));
        }
    }
}

#[test]
fn cancels_through_a_dip_and_after_it() {
    let (scene, dip, edge) = (fan(&take(28)), 5 * SECOND..7 * SECOND, SECOND / 5);
    for gain in [0.5, 0.1, 0.03] {
        let dipped = turned_down(&scene, dip.clone(), gain);
        let output = run(&dipped).output;
        assert_deeper("in the dip", dipped.score_between(&output, dip.start + edge, dip.end), 25.0);
        assert_deeper("after it", dipped.score_between(&output, dip.end + edge, dip.end + SECOND), 30.0);
    }
}

#[test]
fn follows_a_delay_that_jumps_either_way() {
    let take = take(29);
    let scene = take.fan_scene(take.voice(), &delayed(&take.room(0.1), 600));
    let before = run(&scene).findings.delay_ms.unwrap();
    for jump in [160, -160, 7, 400] {
        let mut jumped = scene.clone();
        jumped.reference[5 * SECOND..].copy_from_slice(&delayed(&scene.reference, -jump)[5 * SECOND..]);
        let run = run(&jumped);
        assert_deeper("jump", jumped.score_between(&run.output, 5 * SECOND + SECOND / 4, 6 * SECOND), 25.0);
        assert_near(run.findings.delay_ms, before + 1e3 * jump as f64 / SECOND as f64, 0.1);
    }
}

#[test]
fn a_voice_is_not_cancelled_against_its_leak_while_the_fan_is_off() {
    let take = take(30);
    let half = 5 * SECOND;
    for (off, scored) in [(0..half, 0..half), (half..2 * half, half + SECOND / 2..2 * half)] {
        for late in [16, 40, 130, 1000] {
            let mut source = take.fan();
            source[off.clone()].fill(0.0);
            let mut scene =
                take.mix(take.voice(), &at_rms(&through(&source, &take.short_path(100)), 0.016), &source);
            scene.reference = sum(&scene.reference, &scaled(&delayed(&scene.wanted, late), 0.1));
            let run = run(&scene);
            let (voice, output) = (&scene.wanted[scored.clone()], &run.output[scored.clone()]);
            assert_deeper("voice", decibels(voice, &difference(output, voice)), 35.0);
            assert!(run.faults.is_empty(), "{late}: {:?}", run.findings);
        }
    }
}

#[test]
fn a_late_reference_at_low_gain_is_not_taken_for_a_leak() {
    let scene = fan(&take(31));
    let late =
        |frames| Scene { reference: scaled(&delayed(&scene.reference, frames), 0.01), ..scene.clone() };
    assert!(matches!(run(&late(500)).faults[..], [Fault::ReferenceLate { .. }]));
    assert_cleans("within the latency", &late(35), 30.0);
}

#[test]
fn leaves_a_clean_signal_alone() {
    let take = take(22);
    for wanted in [take.voice(), take.held_notes(), take.music()] {
        for source in [take.fan(), take.hum(50.0), take.with_seed(23).music()] {
            let findings = assert_cleans("unrelated", &take.clean_scene(wanted.clone(), &source), 55.0);
            assert_eq!(findings, Findings::default());
        }
        assert_cleans("no reference", &take.clean_scene(wanted, &take.fan()).without_reference(), 55.0);
    }
}

#[test]
fn the_anti_noise_stops_within_200_ms_of_the_noise() {
    let take = take(24);
    for wanted in [take.voice(), take.held_notes(), take.music()] {
        let hum = take.hum_scene(wanted.clone(), 60.0);
        for scene in [take.fan_scene(wanted, &take.short_path(100)), hum.clone().without_reference(), hum] {
            for stop in [5 * SECOND, 6 * SECOND + 777, 7 * SECOND + 3210] {
                let noise = difference(&scene.primary, &scene.wanted);
                let stopped = with_noise_gain(scene.clone(), |frame| f32::from(frame < stop));
                let added = difference(&run(&stopped).output, &stopped.primary);
                let after = stop + SECOND / 5..stop + SECOND;
                assert_deeper("after the stop", decibels(&noise[after.clone()], &added[after]), 25.0);
            }
        }
    }
}

#[test]
fn each_of_several_primaries_gets_its_own_filter() {
    let take = take(25);
    let scenes = [
        fan(&take),
        take.fan_scene(take.music(), &take.room(0.1)),
        take.clean_scene(take.voice(), &take.fan()),
    ];
    let format = StreamFormat { rate_hz: RATE_HZ, primaries: scenes.len(), references: 1 };
    let mut engine = Engine::new(&Settings::default(), format).unwrap();
    let mut block: Vec<f32> = scenes.iter().flat_map(|scene| scene.primary.clone()).collect();
    engine.process(&mut block, &scenes[0].reference);
    for ((scene, output), least) in scenes.iter().zip(block.chunks(10 * SECOND)).zip([30.0, 15.0, 55.0]) {
        let output = delayed(output, -(engine.latency_frames() as i64));
        assert_deeper("channel", scene.score_between(&output, 3 * SECOND, 9 * SECOND), least);
    }
}

#[test]
fn cancels_as_many_machines_as_it_has_references() {
    for (count, least) in [(2, 38.0), (4, 28.0)] {
        let scene = take(32).machines_scene(take(32).voice(), count);
        assert_cleans("machines", &scene, least);
    }
    let takes = || (40..48).map(take);
    let fans: Vec<_> = takes().map(|take| take.fan()).collect();
    let heard = takes().zip(&fans).map(|(take, fan)| through(fan, &take.short_path(100)));
    let noise = heard.reduce(|noise, more| sum(&noise, &more)).unwrap();
    assert_cleans("eight", &take(32).mix_several(take(32).voice(), &noise, &fans), 30.0);
}

#[test]
fn each_reference_has_its_own_delay_and_level() {
    let scene = take(33).unequal_references_scene(take(33).voice());
    let run = run(&scene);
    assert_deeper("unequal", scene.score_causal(&run.output), 40.0);
    assert_near(run.references[1].delay_ms, run.references[0].delay_ms.unwrap() + 300.0, 0.1);
    let subtracted: f64 = run.references.iter().map(|reference| reference.subtracted_power).sum();
    let noise = f64::from(signals::rms(&difference(&scene.primary, &scene.wanted))).powi(2);
    assert_near(Some(subtracted / noise), 0.9, 0.15);
}

#[test]
fn references_that_are_dead_unrelated_or_copies_cost_nothing_and_get_no_credit() {
    let take = take(34);
    for scene in [fan(&take), hum(&take), take.fan_scene(take.music(), &take.room(0.2))] {
        let (alone, crowded) =
            (scene.score_causal(&run(&scene).output), take.among_useless_references(scene));
        let run = run(&crowded);
        assert_deeper("among useless ones", crowded.score_causal(&run.output), alone - 1.5);
        assert!([0, 1, 3].iter().all(|&useless| run.references[useless].subtracted_power < 1e-7));
    }
}

#[test]
fn a_reference_that_hears_the_wanted_signal_is_not_used_beside_a_good_one() {
    let take = take(35);
    for wanted in [take.voice(), take.held_notes(), take.music()] {
        for (leak, fan) in [(0.1, 0.0), (1.0, 0.0), (0.1, 1.0), (0.7, 1.0)] {
            let scene = take.leaking_reference_scene(wanted.clone(), leak, fan);
            let alone = Scene { reference: scene.references()[1].to_vec(), ..scene.clone() };
            let least = scene.score_causal(&run(&alone).output).min(40.0) - 6.0;
            assert_cleans(&format!("beside a leak of {leak} with {fan} of the fan"), &scene, least);
        }
    }
}

#[test]
fn references_that_hear_some_of_the_voice_are_still_used_for_machines_of_their_own() {
    let take = take(42);
    let scene = take.machines_scene(take.voice(), 2);
    let leak = |late| scaled(&delayed(&scene.wanted, late), 0.05);
    let reference = sum(&scene.reference, &[leak(30), leak(70)].concat());
    assert_cleans("both leak", &Scene { reference, ..scene.clone() }, 20.0);
}

#[test]
fn one_machine_may_start_or_stop_while_another_runs() {
    let (take, half) = (Take::new(37, RATE_HZ, 12.0), 6 * SECOND);
    for off in [0..half, half..2 * half] {
        let mut fans = [take.fan(), take.with_seed(38).fan()];
        fans[1][off].fill(0.0);
        let noise = sum(&through(&fans[0], &take.room(0.1)), &through(&fans[1], &take.short_path(100)));
        let scene = take.mix_several(take.voice(), &noise, &fans);
        let output = run(&scene).output;
        assert_deeper("before", scene.score_between(&output, 3 * SECOND, half), 28.0);
        assert_deeper("after", scene.score_between(&output, 9 * SECOND, 2 * half), 28.0);
        assert!(scene.burst(&output) < 3.0);
    }
}

#[test]
#[ignore = "an hour of audio"]
fn an_hour_loses_no_depth() {
    let take = Take::new(26, RATE_HZ, 3600.0);
    let noise = sum(&at_rms(&through(&take.fan(), &take.room(0.1)), 1.0), &at_rms(&take.hum(50.0), 1.0));
    let source = sum(&at_rms(&take.fan(), 1.0), &at_rms(&take.hum_pickup(50.0, 1), 1.0));
    let alike = [2, 3].map(|seed| sum(&take.fan(), &take.with_seed(seed).hiss(1e-3)));
    let twice = take.mix_several(take.voice(), &through(&alike[0], &take.short_path(100)), &alike);
    for scene in [fan(&take), hum(&take), take.mix(take.voice(), &noise, &source), twice] {
        let output = run(&scene).output;
        let minute =
            |index: usize| scene.score_between(&output, index * 60 * SECOND, (index + 1) * 60 * SECOND);
        let worst = (2..59).map(minute).fold(f64::MAX, f64::min);
        assert_deeper("second minute", minute(1), 30.0);
        assert_deeper("worst minute", worst, minute(1) - 3.0);
    }
}
