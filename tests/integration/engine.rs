//! The contract that every canceller keeps, through the library's `Engine`.

use signals::{Scene, Take, decibels, difference, scaled, through};
use unhum::{Algorithm, Engine, Format, Settings, Step, StreamFormat, Tuning};

const RATE_HZ: u32 = 16_000;
const SECOND: usize = RATE_HZ as usize;
const MONO: Format = Format { rate_hz: RATE_HZ, primaries: 1, has_reference: true };

fn every_canceller() -> [Settings; 5] {
    [
        (Algorithm::Lms, Step::Auto),
        (Algorithm::Lms, Step::Fixed(0.004)),
        (Algorithm::Nlms, Step::Auto),
        (Algorithm::Nlms, Step::Fixed(0.01)),
        (Algorithm::Auto, Step::Auto),
    ]
    .map(|(algorithm, step)| Settings { algorithm, step, ..Settings::default() })
}

fn fan(seconds: f64) -> Scene {
    let take = Take::new(1, RATE_HZ, seconds);
    take.duct_scene(100)
}

fn peak(audio: &[f32]) -> f32 {
    audio.iter().fold(0.0, |peak, sample| peak.max(sample.abs()))
}

/// What the engine plays, given the audio in blocks of these sizes in turn.
fn played(engine: &mut Engine, primary: &[f32], reference: &[f32], blocks: &[usize]) -> Vec<f32> {
    let (mut output, mut start) = (primary.to_vec(), 0);
    for block in blocks.iter().cycle() {
        let end = primary.len().min(start + block);
        engine.process(&mut output[start..end], &reference[start..end]);
        if end == primary.len() {
            break;
        }
        start = end;
    }
    output
}

/// A fresh engine's output, moved back by its latency.
fn cleaned(settings: &Settings, scene: &Scene) -> Vec<f32> {
    let mut engine = Engine::new(settings, Format { rate_hz: scene.rate_hz, ..MONO }).unwrap();
    let mut output = played(&mut engine, &scene.primary, &scene.reference, &[256]);
    let silence = vec![0.0; engine.latency_frames()];
    output.extend(played(&mut engine, &silence, &silence, &[256]));
    output.split_off(silence.len())
}

#[test]
fn each_cancels_a_fan_under_a_voice() {
    let scene = fan(8.0);
    for settings in every_canceller() {
        let score = scene.score_causal(&cleaned(&settings, &scene));
        assert!(score > 10.0, "{settings:?}: {score:.1} dB");
    }
}

#[test]
fn block_sizes_change_no_bit_and_a_reset_forgets_everything() {
    let scene = fan(6.0).with_accidents();
    for settings in every_canceller() {
        let mut engine = Engine::new(&settings, MONO).unwrap();
        let whole = played(&mut engine, &scene.primary, &scene.reference, &[usize::MAX / 2]);
        for blocks in [&[1][..], &[64], &[0, 3, 1025, 17, 4099]] {
            engine.reset();
            assert!(
                played(&mut engine, &scene.primary, &scene.reference, blocks) == whole,
                "{settings:?} {blocks:?}"
            );
        }
    }
}

#[test]
fn the_latency_is_as_reported_and_at_most_three_milliseconds() {
    let voice = Take::new(1, RATE_HZ, 1.0).unbroken_voice();
    for settings in every_canceller() {
        assert!(Engine::new(&settings, MONO).unwrap().latency_frames() <= 3 * SECOND / 1000);
        let scene = Scene {
            rate_hz: RATE_HZ,
            wanted: voice.clone(),
            primary: voice.clone(),
            reference: vec![0.0; SECOND],
        };
        assert!(scene.score(&cleaned(&settings, &scene)) > 50.0, "{settings:?}");
    }
}

#[test]
fn each_of_several_primaries_is_cleaned_as_it_would_be_alone() {
    let first = fan(6.0);
    let take = Take::new(2, RATE_HZ, 6.0);
    let noise = through(&first.reference, &take.short_path(60));
    let second =
        Scene { reference: first.reference.clone(), ..take.mix(take.voice(), &noise, &first.reference) };
    for settings in every_canceller() {
        let mut engine = Engine::new(&settings, Format { primaries: 2, ..MONO }).unwrap();
        let mut both = [first.primary.clone(), second.primary.clone()].concat();
        engine.process(&mut both, &first.reference);
        for (scene, together) in [&first, &second].into_iter().zip(both.chunks(6 * SECOND)) {
            let alone = cleaned(&settings, scene);
            // The channels of `auto` pool what they find out, so only its depth can be compared.
            if settings.algorithm == Algorithm::Auto {
                let together = signals::delayed(together, -(engine.latency_frames() as i64));
                let [together, alone] =
                    [together, alone].map(|output| scene.score_between(&output, 3 * SECOND, 5 * SECOND));
                assert!(together > alone - 3.0, "{together:.1} dB against {alone:.1}");
            } else {
                assert!(together == alone, "{settings:?}");
            }
        }
    }
}

#[test]
fn broken_samples_are_counted_and_do_not_spread() {
    let mut scene = fan(10.0);
    scene.primary[100] = f32::NAN;
    scene.reference[200] = f32::INFINITY;
    scene.reference[300] = f32::NEG_INFINITY;
    for settings in every_canceller() {
        let mut engine = Engine::new(&settings, MONO).unwrap();
        let mut overflowing = [f32::MAX, f32::MIN, f32::MAX, 1e-40].repeat(SECOND / 4);
        engine.process(&mut overflowing, &[1e-3, f32::MAX, f32::MIN, 1e-40].repeat(SECOND / 4));
        assert!(overflowing.iter().all(|sample| sample.is_finite()), "{settings:?}");
        engine.reset();
        let output = played(&mut engine, &scene.primary, &scene.reference, &[500]);
        assert_eq!(engine.non_finite_samples(), 3);
        assert!(output.iter().all(|sample| sample.is_finite()));
        let aligned = signals::delayed(&output, -(engine.latency_frames() as i64));
        assert!(scene.score_between(&aligned, 3 * SECOND, 9 * SECOND) > 10.0, "{settings:?}");
    }
}

/// The fan's scene, with each thing that can befall a reference at low gain, from four seconds in.
fn reference_accidents() -> [(&'static str, Scene); 6] {
    let (scene, start) = (fan(6.0), 4 * SECOND + 5);
    let rattle = Take::new(2, RATE_HZ, 1.0).hiss(0.3);
    let spoilt = |frames: usize, spoil: &dyn Fn(usize, f32) -> f32| {
        let mut reference = scaled(&scene.reference, 0.05);
        for (age, sample) in reference[start..start + frames].iter_mut().enumerate() {
            *sample = spoil(age, *sample);
        }
        Scene { reference, ..scene.clone() }
    };
    let dying = |age: usize| (-(age as f32) / 500.0).exp();
    [
        ("knock", spoilt(SECOND / 5, &|age, sample| sample + rattle[age] * dying(age))),
        ("thump", spoilt(SECOND / 5, &|age, sample| sample + 0.5 * (0.03 * age as f32).sin() * dying(age))),
        ("click", spoilt(3, &|_, _| 0.9)),
        ("garbage", spoilt(2, &|age, _| [1e30, 1e7][age])),
        ("overload", spoilt(SECOND / 5, &|_, sample| (300.0 * sample).clamp(-1.0, 1.0))),
        ("dropout", spoilt(SECOND / 5, &|_, _| 0.0)),
    ]
}

#[test]
fn an_accident_on_the_reference_makes_no_burst_and_the_depth_comes_straight_back() {
    let (during, after) = (4 * SECOND..4 * SECOND + SECOND / 4, 4 * SECOND + SECOND / 3);
    for mut settings in every_canceller() {
        if let (Algorithm::Lms, Step::Fixed(step)) = (settings.algorithm, &mut settings.step) {
            *step /= 0.05 * 0.05;
        }
        let calm = Scene { reference: scaled(&fan(6.0).reference, 0.05), ..fan(6.0) };
        let usual = calm.score_between(&cleaned(&settings, &calm), after, 5 * SECOND);
        for (what, scene) in reference_accidents() {
            let output = cleaned(&settings, &scene);
            let (played, heard) = (&output[during.clone()], &scene.primary[during.clone()]);
            assert!(peak(played) < 1.5 * peak(heard), "{what}, {settings:?}: a peak of {}", peak(played));
            assert!(decibels(played, heard) < 1.0, "{what}, {settings:?}");
            let score = scene.score_between(&output, after, 5 * SECOND);
            assert!(score > (usual - 3.0).min(40.0), "{what}, {settings:?}: {score:.1} dB, not {usual:.1}");
        }
    }
}

#[test]
fn a_dead_reference_that_is_switched_on_makes_no_bang() {
    let mut scene = fan(10.0);
    scene.reference[..4 * SECOND + 5]
        .copy_from_slice(&Take::new(2, RATE_HZ, 5.0).hiss(1e-5)[..4 * SECOND + 5]);
    for settings in every_canceller() {
        let output = cleaned(&settings, &scene);
        let onset = 4 * SECOND..4 * SECOND + SECOND / 10;
        assert!(peak(&output) < 1.5 * peak(&scene.primary), "{settings:?}");
        assert!(decibels(&output[onset.clone()], &scene.primary[onset]) < 3.0, "{settings:?}");
        if settings.step == Step::Auto {
            assert!(scene.score_between(&output, 7 * SECOND, 10 * SECOND) > 10.0, "{settings:?}");
        }
    }
}

#[test]
fn a_copy_of_the_primary_is_never_cancelled_at_any_gain() {
    let take = Take::new(1, RATE_HZ, 4.0);
    for settings in every_canceller() {
        for (programme, gain) in [(take.voice(), 1.0), (take.music(), -0.3), (fan(4.0).primary, 2.0)] {
            let scene =
                Scene { reference: scaled(&programme, gain), ..take.clean_scene(programme, &take.fan()) };
            let score = scene.score(&cleaned(&settings, &scene));
            assert!(score > 40.0, "{settings:?} at {gain}: {score:.1} dB");
        }
    }
}

#[test]
fn a_copy_that_comes_and_goes_beside_a_good_reference_costs_little_in_any_blocks() {
    let (scene, copied) = (fan(9.0), 4 * SECOND + 7..7 * SECOND);
    let other_fan = Take::new(2, RATE_HZ, 9.0).fan();
    let mut second = other_fan.clone();
    second[copied.clone()].copy_from_slice(&scaled(&scene.primary[copied.clone()], -0.7));
    for settings in every_canceller() {
        let mut engine = Engine::new(&settings, StreamFormat { references: 2, ..MONO.into() }).unwrap();
        let [usual, output, cut] =
            [(&other_fan, SECOND), (&second, SECOND), (&second, 37)].map(|(second, size)| {
                engine.reset();
                let mut output = scene.primary.clone();
                for (block, (first, second)) in
                    output.chunks_mut(size).zip(scene.reference.chunks(size).zip(second.chunks(size)))
                {
                    engine.process(block, &[first, second].concat());
                }
                signals::delayed(&output, -(engine.latency_frames() as i64))
            });
        assert!(output == cut, "{settings:?}");
        let [usual, score] =
            [usual, output].map(|output| scene.score_between(&output, copied.start, copied.end + SECOND));
        assert!(
            score > usual.min(25.0) - 2.0 && !engine.is_shut_out(1),
            "{settings:?}: {score:.1} dB, not {usual:.1}"
        );
        assert!(engine.warnings()[0].message.starts_with("reference 2 of 2 has been the same audio"));
    }
}

#[test]
fn cancelling_resumes_when_a_copy_ends() {
    let (mut scene, copied) = (fan(10.0), 4 * SECOND + 7..6 * SECOND);
    scene.reference[copied.clone()].copy_from_slice(&scene.primary[copied.clone()]);
    for settings in every_canceller() {
        let (output, during) = (cleaned(&settings, &scene), copied.start + SECOND / 10..copied.end);
        assert!(output[during.clone()] == scene.primary[during], "{settings:?}");
        let score = scene.score_between(&output, 8 * SECOND, 10 * SECOND);
        assert!(score > 10.0, "{settings:?}: {score:.1} dB");
    }
}

#[test]
fn silence_stays_silent() {
    for settings in every_canceller() {
        let mut engine = Engine::new(&settings, MONO).unwrap();
        assert!(played(&mut engine, &[0.0; SECOND], &[0.0; SECOND], &[128]) == [0.0; SECOND], "{settings:?}");
        assert_eq!(engine.warnings(), []);
    }
}

#[test]
fn an_automatic_step_works_at_any_scale() {
    let scene = fan(6.0);
    for settings in every_canceller().into_iter().filter(|settings| settings.step == Step::Auto) {
        let usual = scene.score_causal(&cleaned(&settings, &scene));
        for (primary_gain, reference_gain) in [(32_768.0, 32_768.0), (1.0, -0.003), (0.01, 100.0)] {
            let primary = scaled(&scene.primary, primary_gain);
            let reference = scaled(&scene.reference, reference_gain);
            let output = cleaned(&settings, &Scene { primary, reference, ..scene.clone() });
            let score = scene.score_causal(&scaled(&output, 1.0 / primary_gain));
            assert!(
                score > usual - 2.0,
                "{settings:?} at {primary_gain}, {reference_gain}: {score:.1} dB, not {usual:.1}"
            );
        }
    }
}

#[test]
fn a_frozen_engine_keeps_cancelling_and_stops_learning() {
    let scene = fan(8.0);
    let (before, after) = (..5 * SECOND, 5 * SECOND..);
    for settings in every_canceller() {
        let mut engine = Engine::new(&settings, MONO).unwrap();
        let mut output = played(&mut engine, &scene.primary[before], &scene.reference[before], &[128]);
        engine.retune(Tuning { frozen: true, ..engine.tuning() });
        output.extend(played(
            &mut engine,
            &scene.primary[after.clone()],
            &scene.reference[after.clone()],
            &[128],
        ));
        let aligned = signals::delayed(&output, -(engine.latency_frames() as i64));
        assert!(scene.score_between(&aligned, 5 * SECOND, 7 * SECOND) > 10.0, "{settings:?}");
        let weights = engine.weights(0);
        played(&mut engine, &scaled(&scene.primary, -1.0), &scene.reference, &[128]);
        assert!(engine.weights(0) == weights, "{settings:?}");
    }
}

#[test]
fn a_step_that_cannot_be_stable_is_not_taken_up() {
    let settings = Settings { algorithm: Algorithm::Nlms, step: Step::Fixed(0.01), ..Settings::default() };
    let mut engine = Engine::new(&settings, MONO).unwrap();
    for step in [f64::NAN, -1.0, 0.0, 2.0].map(Step::Fixed) {
        assert!(Engine::new(&Settings { step, ..settings }, MONO).is_err());
        engine.retune(Tuning { step, frozen: true });
        assert_eq!(engine.tuning(), Tuning { step: settings.step, frozen: true });
    }
}

#[test]
fn the_bypass_fades_to_the_delayed_primary_and_learning_goes_on() {
    let scene = fan(4.0);
    for settings in every_canceller() {
        let mut engine = Engine::new(&settings, MONO).unwrap();
        let usual = played(&mut engine, &scene.primary, &scene.reference, &[128]);
        engine.reset();
        let mut output = Vec::new();
        for (second, (primary, reference)) in
            scene.primary.chunks(SECOND).zip(scene.reference.chunks(SECOND)).enumerate()
        {
            engine.bypass(second == 2);
            output.extend(played(&mut engine, primary, reference, &[128]));
        }
        let untouched = signals::delayed(&scene.primary, engine.latency_frames() as i64);
        let (start, end, faded) = (2 * SECOND, 3 * SECOND, SECOND / 20);
        assert!(output[start + faded..end] == untouched[start + faded..end], "{settings:?}");
        assert!(output[end + faded..] == usual[end + faded..], "{settings:?}");
        let onset = |signal: &[f32]| difference(&signal[start..start + 16], &usual[start..start + 16]);
        assert!(decibels(&onset(&output), &onset(&untouched)) < -30.0, "{settings:?}: it jumped");
    }
}

#[test]
#[ignore = "simulates a day of audio"]
fn a_day_of_lms_loses_no_depth() {
    let take = Take::new(1, 48_000, 60.0);
    let scene = take.duct_scene(200);
    for step in [Step::Fixed(0.002), Step::Auto] {
        let settings = Settings { algorithm: Algorithm::Lms, taps: Some(256), step, ..Settings::default() };
        let mut engine = Engine::new(&settings, Format { rate_hz: scene.rate_hz, ..MONO }).unwrap();
        let minute = |_| scene.score_causal(&played(&mut engine, &scene.primary, &scene.reference, &[128]));
        let scores: Vec<f64> = (0..24 * 60).map(minute).collect();
        let worst = scores[10..].iter().copied().fold(f64::INFINITY, f64::min);
        println!(
            "{step:?}: {:.2} dB in minute 10, {:.2} in the last, {worst:.2} at worst",
            scores[9], scores[1439]
        );
        assert!(scores[9] > 10.0 && worst > scores[9] - 1.0);
    }
}
