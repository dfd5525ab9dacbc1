use signals::{Scene, Take, delayed, drifted, scaled, sum};

use super::*;
use crate::{Fault, engine::Engine};

const RATE_HZ: u32 = 16_000;
const ONLY: crate::Input = crate::Input::Reference { index: 0, count: 1 };

fn format(scene: &Scene) -> StreamFormat {
    StreamFormat { rate_hz: scene.rate_hz, primaries: 1, references: scene.references().len() }
}

fn watch(scene: &Scene, output: &[f32]) -> Monitor {
    let mut monitor = Monitor::new(format(scene));
    monitor.push(&scene.primary, &scene.reference, output);
    monitor
}

/// The warnings that the inputs earn by themselves.
fn faults(scene: &Scene) -> Vec<Fault> {
    watch(scene, &scene.primary).faults()
}

/// Runs `lms` at a share of its bound under a sparse monitor, and gives the true score too.
fn watch_lms(scene: &Scene, share_of_bound: f64) -> (Monitor, f64) {
    let taps = scene.rate_hz as usize / 50;
    let power: f64 = scene.references().into_iter().map(|one| f64::from(signals::rms(one)).powi(2)).sum();
    let step = share_of_bound * 2.0 / (taps as f64 * power);
    let settings = Settings { algorithm: Algorithm::Lms, step: Step::Fixed(step), ..Settings::default() };
    let mut engine = Engine::new(&settings, format(scene)).unwrap();
    let mut output = scene.primary.clone();
    engine.process(&mut output, &scene.reference);
    let mut monitor = Monitor::sparse(format(scene), Some(output.len() as u64));
    monitor.follow(&settings, &engine.findings());
    monitor.push(&scene.primary, &scene.reference, &output);
    (monitor, scene.score(&output))
}

fn duct(seed: u64) -> Scene {
    let take = Take::new(seed, RATE_HZ, 12.0);
    take.duct_scene(130)
}

fn with_reference(scene: &Scene, reference: Vec<f32>) -> Scene {
    Scene { reference, ..scene.clone() }
}

fn good_pairs(seed: u64) -> Vec<(&'static str, Scene)> {
    let (take, duct) = (Take::new(seed, RATE_HZ, 12.0), duct(seed));
    let sine = take.mix(take.voice(), &scaled(&take.hum(60.0), 0.2), &take.mains_sine(60.0));
    vec![
        ("hum under a voice", take.hum_scene(take.voice(), 50.0)),
        ("hum under an unbroken voice", take.hum_scene(take.unbroken_voice(), 50.0)),
        ("hum under notes", take.hum_scene(take.held_notes(), 60.0)),
        ("hum under music", take.hum_scene(take.music(), 60.0)),
        ("a sine for a reference", sine),
        ("a room", take.fan_scene(take.voice(), &take.room(0.4))),
        ("quiet", with_reference(&duct, scaled(&duct.reference, 1e-3))),
        ("far past full scale", with_reference(&duct, scaled(&duct.reference, 32768.0))),
        ("offset", with_reference(&duct, duct.reference.iter().map(|sample| sample + 0.3).collect())),
        ("late", with_reference(&duct, delayed(&duct.reference, 640))),
        ("early", with_reference(&duct, delayed(&duct.reference, -15_000))),
        ("drifting", with_reference(&duct, drifted(&duct.reference, 200.0))),
        ("a duct", duct),
    ]
}

#[test]
fn good_pairs_get_no_warning_and_swapped_ones_are_named() {
    for seed in 1..=4 {
        for (name, scene) in good_pairs(seed) {
            assert_eq!(faults(&scene), [], "{name}, seed {seed}");
            let swapped =
                Scene { primary: scene.reference.clone(), reference: scene.primary.clone(), ..scene };
            assert_eq!(faults(&swapped), [Fault::Swapped { reference: ONLY }], "{name}, seed {seed}");
        }
    }
}

#[test]
fn noise_that_comes_and_goes_is_not_taken_for_a_voice() {
    let take = Take::new(5, RATE_HZ, 12.0);
    let mut fan = take.fan();
    fan[..take.frames / 2].fill(0.0);
    for source in [fan, take.with_seed(6).voice()] {
        for wanted in [take.voice(), take.music()] {
            let noise = signals::at_rms(&signals::through(&source, &take.short_path(130)), 0.03);
            assert_eq!(faults(&take.mix(wanted, &noise, &source)), []);
        }
    }
}

#[test]
fn a_good_pair_gets_no_warning_at_any_moment() {
    let scene = duct(7);
    let turned_up = |audio: &[f32], gain: f32| [&audio[..50_000], &scaled(&audio[50_000..], gain)].concat();
    let take = Take::new(7, RATE_HZ, 12.0);
    let mut pairs = good_pairs(7);
    for gain in [0.1, 3.0, 10.0] {
        pairs.push(("the reference's gain", with_reference(&scene, turned_up(&scene.reference, gain))));
        pairs.push((
            "the primary's gain",
            Scene { primary: turned_up(&scene.primary, gain), ..scene.clone() },
        ));
        let room = take.fan_scene(take.hiss(1e-3), &take.room(0.3));
        pairs.push(("a gain, with no voice", with_reference(&room, turned_up(&room.reference, gain))));
    }
    for (name, scene) in pairs {
        let mut monitor = Monitor::new(format(&scene));
        for (block, (primary, reference)) in
            scene.primary.chunks(8000).zip(scene.reference.chunks(8000)).enumerate()
        {
            monitor.push(primary, reference, primary);
            assert_eq!(monitor.faults(), [], "{name}, block {block}");
        }
    }
}

#[test]
fn a_test_tone_over_a_pure_hum_is_a_good_pair() {
    for (silent_frames, floor) in [(0, 0.0), (12_000, 0.0), (12_000, 1e-4)] {
        for frames in [32_000, 48_000, 96_000] {
            let tone = |hz: f64, peak: f32| -> Vec<f32> {
                let sample =
                    |frame: usize| peak * (std::f64::consts::TAU * hz * frame as f64 / 16e3).sin() as f32;
                let floor = Take { seed: peak.to_bits().into(), rate_hz: RATE_HZ, frames }.hiss(floor);
                sum(&delayed(&(0..frames).map(sample).collect::<Vec<_>>(), silent_frames), &floor)
            };
            let wanted = tone(330.0, 0.21);
            let scene = Scene {
                rate_hz: RATE_HZ,
                primary: sum(&wanted, &tone(100.0, 0.1)),
                reference: tone(100.0, 0.2),
                wanted,
            };
            let monitor = watch_lms(&scene, 0.001).0;
            let case =
                format!("{frames} frames, {silent_frames} silent, floor {floor}: {}", monitor.removed());
            assert_eq!(monitor.faults(), [], "{case}");
            assert!(monitor.removed().cancelled_db() > Some(10.0), "{case}");
        }
    }
}

#[test]
fn a_reference_that_carries_the_voice_is_named() {
    for seed in 1..=4 {
        let take = Take::new(seed, RATE_HZ, 12.0);
        for scene in
            [duct(seed), take.hum_scene(take.voice(), 50.0), take.clean_scene(take.voice(), &take.fan())]
        {
            let gain = if scene.primary == scene.wanted { 300.0 } else { 0.35 };
            let leaky = sum(&scene.reference, &scaled(&delayed(&scene.wanted, 20), gain));
            assert_eq!(
                faults(&with_reference(&scene, leaky)),
                [Fault::ReferenceLeak { reference: ONLY }],
                "seed {seed}, gain {gain}"
            );
        }
    }
}

#[test]
fn an_unrelated_reference_is_named_but_a_silent_one_is_left_to_the_reader() {
    for seed in 1..=4 {
        let take = Take::new(seed, RATE_HZ, 12.0);
        let other_fan = with_reference(&duct(seed), take.with_seed(9).hiss(0.1));
        let (fan, hum) = (
            take.clean_scene(take.voice(), &take.fan()),
            take.clean_scene(take.held_notes(), &take.hum(50.0)),
        );
        for scene in [other_fan, fan, hum] {
            assert_eq!(faults(&scene), [Fault::UnrelatedReferences { count: 1 }], "seed {seed}");
            assert_eq!(faults(&with_reference(&scene, vec![0.0; take.frames])), []);
        }
    }
}

#[test]
fn good_references_get_no_warning_beside_each_other_or_beside_useless_ones() {
    for seed in 1..=3 {
        let take = Take::new(seed, RATE_HZ, 12.0);
        let tone = take.fan_scene(take.test_tone(440.0), &take.short_path(40));
        let radio = [tone.reference.clone(), take.with_seed(9).voice()].concat();
        for (name, scene) in [
            ("machines", take.machines_scene(take.voice(), 3)),
            ("loudspeakers", take.loudspeakers_scene(take.voice())),
            ("unequal", take.unequal_references_scene(take.voice())),
            ("useless", take.among_useless_references(duct(seed))),
            ("a voice elsewhere", with_reference(&tone, radio)),
        ] {
            assert_eq!(faults(&scene), [], "{name}, seed {seed}");
        }
    }
}

#[test]
fn a_warning_names_the_reference_that_it_means() {
    let (scene, take) = (duct(1), Take::new(9, RATE_HZ, 12.0));
    let beside =
        |second: Vec<f32>| faults(&with_reference(&scene, [scene.reference.clone(), second].concat()));
    let reference = crate::Input::Reference { index: 1, count: 2 };
    let leaky = sum(&take.fan(), &scaled(&delayed(&scene.wanted, 20), 1.0));
    assert_eq!(beside(leaky), [Fault::ReferenceLeak { reference }]);
    let clipped = beside(take.fan().iter().map(|sample| (6.0 * sample).clamp(-1.0, 1.0)).collect());
    assert!(matches!(clipped[..], [Fault::Clipping { input, .. }] if input == reference), "{clipped:?}");
    let useless = [take.hiss(0.1), vec![0.0; take.frames]].concat();
    assert_eq!(faults(&with_reference(&scene, useless)), [Fault::UnrelatedReferences { count: 2 }]);
}

#[test]
fn each_reference_is_worth_what_its_part_would_add_to_the_noise_left() {
    let scene = Take::new(3, RATE_HZ, 12.0).among_useless_references(duct(3));
    let noise = signals::difference(&scene.primary, &scene.wanted);
    let monitor = watch(&scene, &sum(&scene.wanted, &scaled(&delayed(&noise, 5000), 0.1)));
    let (removed, power) = (monitor.removed(), f64::from(signals::rms(&noise)).powi(2));
    let worth = |reference: usize, share: f64| {
        let mut powers = [0.0, 0.0, power, 0.0];
        powers[reference] = share * power;
        monitor.worth(reference, &powers, removed)
    };
    assert_eq!(worth(0, 0.002), Worth { db: Some(0.0), idleness: Some(Idleness::Unrelated) });
    assert_eq!(worth(1, 0.0), Worth { db: Some(0.0), idleness: Some(Idleness::Silent) });
    assert_eq!(worth(3, 0.0), Worth { db: Some(0.0), idleness: Some(Idleness::Duplicate) });
    assert_eq!(worth(2, 0.0), Worth { db: Some(0.0), idleness: None });
    assert!((worth(2, 0.09).db.unwrap() - 10.0).abs() < 3.0, "{:?}", worth(2, 0.09));
    assert_eq!(worth(2, 10.0).db, removed.cancelled_db());
}

#[test]
fn the_estimate_follows_the_true_score_of_lms_on_several_references() {
    let take = Take::new(2, RATE_HZ, 20.0);
    let fans = [take.fan(), take.with_seed(3).fan()];
    let [first, second] =
        [0, 1].map(|fan| signals::through(&fans[fan], &take.with_seed(fan as u64).short_path(60)));
    let two = take.mix_several(take.voice(), &sum(&first, &second), &fans);
    for scene in [two, take.among_useless_references(take.duct_scene(130))] {
        for share in [0.001, 0.003, 0.05] {
            let (monitor, score) = watch_lms(&scene, share);
            let estimate = monitor.removed().cancelled_db().unwrap();
            assert!((estimate - score).abs() < 4.0, "{estimate} for {score} at {share}");
        }
    }
}

#[test]
fn clipping_is_found_at_any_ceiling_and_in_any_blocks() {
    let scene = duct(1);
    for (gain, ceiling) in [(6.0, 1.0), (3.0, 0.5)] {
        let clipped: Vec<f32> =
            scene.reference.iter().map(|sample| (gain * sample).clamp(-ceiling, ceiling)).collect();
        let warnings = watch(&with_reference(&scene, clipped.clone()), &scene.primary).faults();
        assert!(matches!(&warnings[..], [Fault::Clipping { input: crate::Input::Reference { .. }, .. }]));
        let tops = [1, 7, 4096].map(|block| {
            let mut clipping = Clipping::default();
            clipped.chunks(block).for_each(|block| clipping.push(block));
            clipping.tops()
        });
        assert_eq!(tops, [tops[0]; 3]);
    }
}

#[test]
fn the_rounded_crest_of_a_low_tone_is_not_clipping() {
    for (levels, peak) in [(128.0, 0.2), (128.0, 0.9), (32768.0, 0.2), (32768.0, 0.999)] {
        let tone = |frame| (peak * (frame as f32 * 0.006).sin() * levels).round() / levels;
        let mut clipping = Clipping::default();
        clipping.push(&(0..48_000).map(tone).collect::<Vec<_>>());
        assert_eq!(clipping.tops(), None, "{levels} levels, peak {peak}");
    }
}

#[test]
fn the_estimate_follows_the_true_score_of_lms_and_only_large_steps_are_warned_of() {
    let take = Take::new(2, RATE_HZ, 20.0);
    for scene in [take.duct_scene(130), take.hum_scene(take.voice(), 50.0)] {
        for (share, eats) in [(0.0003, false), (0.001, false), (0.05, true), (0.2, true)] {
            let (monitor, score) = watch_lms(&scene, share);
            let estimate = monitor.removed().cancelled_db().unwrap();
            assert!((estimate - score).abs() < 4.0, "{estimate} for {score} at {share}");
            let too_large =
                monitor.faults().into_iter().map(|fault| matches!(fault, Fault::StepTooLarge { .. }));
            assert!(too_large.eq(eats.then_some(true)), "at {share}");
        }
    }
}

#[test]
fn the_estimate_follows_a_known_depth() {
    let scene = duct(3);
    let noise = signals::difference(&scene.primary, &scene.wanted);
    for depth_db in [3.0, 10.0, 20.0, 35.0] {
        let left = scaled(&delayed(&noise, 5000), 10f32.powf(-depth_db / 20.0));
        let noisier = Scene { primary: sum(&scene.primary, &left), ..scene.clone() };
        let output = sum(&scene.wanted, &left);
        let (removed, score) = (watch(&noisier, &output).removed(), noisier.score(&output));
        let [cancelled, background] = [removed.cancelled_db(), removed.background_db()].map(Option::unwrap);
        assert!((cancelled - score).abs() < 4.0, "{cancelled} for {score}");
        assert!((score.min(25.0) - 5.0..score + 1.5).contains(&background), "{background} for {score}");
    }
}

#[test]
fn a_lapse_and_a_copy_of_the_voice_count_against_the_estimate() {
    let scene = duct(2);
    let mut lapsed = scene.wanted.clone();
    lapsed[16_000..32_000].copy_from_slice(&scene.primary[16_000..32_000]);
    let coloured = sum(&scene.wanted, &scaled(&delayed(&scene.wanted, 30), 0.25));
    for output in [lapsed, coloured] {
        let (estimate, score) =
            (watch(&scene, &output).removed().cancelled_db().unwrap(), scene.score(&output));
        assert!((estimate - score).abs() < 3.0, "{estimate} for {score}");
    }
}

#[test]
fn hum_that_is_left_is_told_from_the_notes_over_it() {
    let take = Take::new(3, RATE_HZ, 12.0);
    let hum = scaled(&take.hum(60.0), 0.05);
    let scene = take.mix(take.held_notes(), &hum, &hum);
    let cancelled =
        |left: f32| watch(&scene, &sum(&scene.wanted, &scaled(&hum, left))).removed().cancelled_db();
    assert!(cancelled(0.0) > Some(25.0), "{:?}", cancelled(0.0));
    assert!((cancelled(0.3).unwrap() - 10.5).abs() < 4.0, "{:?}", cancelled(0.3));
}

#[test]
fn a_lapse_longer_than_what_is_kept_counts_at_either_end() {
    let take = Take::new(4, 8_000, 60.0);
    let scene = take.duct_scene(60);
    for (from, to) in [(0, 30), (30, 60)] {
        let (mut output, lapse) = (scene.wanted.clone(), from * 8_000..to * 8_000);
        output[lapse.clone()].copy_from_slice(&scene.primary[lapse]);
        let timeline = watch(&scene, &output).timeline();
        let (cancelled, lapses) = (timeline.removed().cancelled_db().unwrap(), timeline.lapses(60.0));
        assert!((cancelled - 3.0).abs() < 1.0, "{cancelled} with a lapse from {from} s");
        let [first, last] = [lapses[0].from_seconds, lapses[lapses.len() - 1].to_seconds];
        assert!((first - from as f64).abs() < 1.0 && (last - to as f64).abs() < 1.0, "{lapses:?}");
    }
}

#[test]
fn an_untouched_signal_had_nothing_removed() {
    let scene = duct(1);
    assert_eq!(watch(&scene, &scene.primary).removed(), Removed::Nothing);
    assert_eq!(Monitor::new(format(&scene)).removed(), Removed::Unknown);
}

#[test]
fn lms_is_told_of_a_delay_that_it_cannot_reach() {
    let scene = duct(1);
    let warnings = watch_lms(&with_reference(&scene, delayed(&scene.reference, 640)), 0.001).0.faults();
    assert!(
        matches!(&warnings[..], [Fault::OutOfReach { reference: ONLY, delay_ms }] if (delay_ms + 38.8).abs() < 0.1),
        "{warnings:?}"
    );
}

#[test]
fn memory_is_bounded_and_blocks_do_not_matter() {
    let take = Take::new(1, 8_000, 40.0);
    let scene = take.hum_scene(take.voice(), 50.0);
    let mut monitor = Monitor::new(format(&scene));
    for start in (0..take.frames).step_by(100) {
        let [primary, reference, output] =
            [&scene.primary, &scene.reference, &scene.wanted].map(|audio| &audio[start..][..100]);
        monitor.push(primary, reference, output);
        assert!(monitor.kept() < RUN_FRAMES + SPARE_FRAMES && monitor.meter.snapshots().len() < RUN_FRAMES);
    }
    assert_eq!(monitor.removed(), watch(&scene, &scene.wanted).removed());
}

#[test]
fn the_spectra_show_the_hum_going() {
    let take = Take::new(1, 8_000, 2.0);
    let scene = take.hum_scene(take.hiss(0.01), 50.0);
    let hum = watch(&scene, &scene.wanted).spectra(40)[0];
    assert!(hum.hz < 70.0 && hum.before_db > hum.after_db + 10.0, "{hum:?}");
}
