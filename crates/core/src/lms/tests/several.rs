//! What several references add to the textbook filter.

use signals::{Scene, rms};

use super::*;

const TAPS: usize = 160;
const RATE_HZ: u32 = 16_000;

fn filter(scene: &Scene, rule: Rule, step: Step) -> Lms {
    let format = StreamFormat { rate_hz: RATE_HZ, primaries: 1, references: scene.references().len() };
    Lms::new(format, TAPS, rule, step, None)
}

fn cleaned(scene: &Scene, rule: Rule, step: Step) -> Vec<f32> {
    run(&mut filter(scene, rule, step), &scene.primary, &scene.reference, &[1024])
}

fn depth_db(scene: &Scene, rule: Rule) -> f64 {
    scene.score_causal(&cleaned(scene, rule, Step::Auto))
}

fn after(others: &[Vec<f32>], scene: &Scene) -> Scene {
    Scene { reference: [others.concat(), scene.reference.clone()].concat(), ..scene.clone() }
}

/// Two fans down two ducts. The second has this gain, and is silent until `start_frame`.
fn two_fans(take: Take, gain: f32, start_frame: usize) -> Scene {
    let other = take.with_seed(take.seed + 100);
    let mut fans = [take.fan(), other.fan()];
    fans[1][..start_frame].fill(0.0);
    let second = scaled(&through(&fans[1], &other.short_path(100)), gain);
    let noise = sum(&through(&fans[0], &take.short_path(100)), &second);
    let mut scene = take.mix_several(take.voice(), &noise, &fans);
    scene.reference[take.frames..][..start_frame].fill(0.0);
    scene
}

#[test]
fn a_silent_reference_changes_nothing() {
    let scene = Take::new(1, RATE_HZ, 3.0).duct_scene(100);
    let with_silence = after(&[vec![0.0; scene.primary.len()]], &scene);
    for rule in [Rule::Guarded, Rule::Normalised] {
        for step in [Step::Fixed(0.01), Step::Auto] {
            assert_close(&cleaned(&with_silence, rule, step), &cleaned(&scene, rule, step), "beside silence");
        }
    }
}

#[test]
fn useless_references_cost_the_automatic_step_next_to_nothing() {
    for (seed, rule) in [(41, Rule::Guarded), (42, Rule::Normalised)] {
        let take = Take::new(seed, RATE_HZ, 10.0);
        for (name, scene) in [("fan", take.duct_scene(100)), ("hum", take.hum_scene(take.voice(), 50.0))] {
            let other = take.with_seed(seed + 100);
            let useless = [other.fan(), other.hiss(3e-5), scaled(&scene.reference, -0.5)];
            let [alone_db, among_db] = [&scene, &after(&useless, &scene)].map(|scene| depth_db(scene, rule));
            println!("{rule:?} on {name}: {alone_db:.1} dB alone, {among_db:.1} dB among useless references");

            assert!(among_db > alone_db - 1.0);
        }
    }
}

#[test]
fn the_automatic_step_takes_no_notice_of_a_reference_being_40_db_weaker() {
    for (seed, rule) in [(43, Rule::Guarded), (44, Rule::Normalised)] {
        let take = Take::new(seed, RATE_HZ, 10.0);
        let even = two_fans(take, 1.0, 0);
        let mut uneven = even.clone();
        uneven.reference[take.frames..].iter_mut().for_each(|sample| *sample *= 0.01);
        let [even_db, uneven_db] = [&even, &uneven].map(|scene| depth_db(scene, rule));
        println!(
            "{rule:?} on two fans: {even_db:.1} dB, and {uneven_db:.1} dB with one reference 40 dB down"
        );
        assert!(even_db > 15.0 && uneven_db > even_db - 1.0);
    }
}

#[test]
fn a_machine_that_starts_later_is_learnt_however_the_stream_is_cut() {
    let (take, second) = (Take::new(45, RATE_HZ, 12.0), RATE_HZ as usize);
    let scene = two_fans(take, 1.0, 5 * second);
    let mut lms = filter(&scene, Rule::Guarded, Step::Auto);
    let output = run(&mut lms, &scene.primary, &scene.reference, &[4096]);
    let depth_db = scene.score_between(&output, 9 * second, 12 * second);
    assert!(
        depth_db > 12.0 && scene.burst(&output) < 6.0,
        "{depth_db:.1} dB, {:.1} dB",
        scene.burst(&output)
    );
    lms.reset();
    assert!(run(&mut lms, &scene.primary, &scene.reference, &[1, 13, 100]) == output);
}

#[test]
fn the_trace_adds_up_and_each_reference_reports_what_it_subtracted() {
    let take = Take::new(46, RATE_HZ, 10.0);
    let [loud, faint, unused] = [1, 2, 3].map(|seed| take.with_seed(seed).hiss(0.1));
    let primary = sum(&loud, &scaled(&faint, 0.1));
    let scene =
        Scene { rate_hz: RATE_HZ, wanted: Vec::new(), primary, reference: [loud, faint, unused].concat() };
    let bound = 2.0 / (3.0 * TAPS as f64 * f64::from(rms(&scene.reference)).powi(2));
    // Inside the bound of each reference alone.
    let mut lms = filter(&scene, Rule::Guarded, Step::Fixed(1.5 * bound));
    run(&mut lms, &scene.primary, &scene.reference, &[128]);
    let findings = lms.findings();
    assert!(findings.step_held && (findings.step_bound.unwrap() / bound - 1.0).abs() < 0.03, "{findings:?}");
    for (reference, expected) in [1e-2, 1e-4, 0.0].into_iter().enumerate() {
        let found = lms.reference_findings(reference).subtracted_power;
        assert!((found - expected).abs() < 0.03 * expected + 2e-5, "{reference}: {found}");
    }
}
