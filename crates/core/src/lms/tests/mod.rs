mod several;

use proptest::{prelude::*, test_runner::RngSeed};
use signals::{Take, decibels, difference, scaled, sum, through};
use unhum_dsp::level::peak;

use super::*;

const MONO: StreamFormat = StreamFormat { rate_hz: 48_000, primaries: 1, references: 1 };

/// The textbook filter, one sample at a time in f64.
struct Plain {
    errors: Vec<f32>,
    weights: Vec<f32>,
    guarded: u64,
}

fn plain(rule: Rule, taps: usize, step: f64, primary: &[f32], references: &[f32]) -> Plain {
    let mut weights = vec![0.0; taps * (references.len() / primary.len())];
    let mut window = weights.clone();
    let (mut errors, mut guarded) = (Vec::new(), 0);
    for (frame, &desired) in primary.iter().enumerate() {
        for (window, reference) in window.chunks_mut(taps).zip(references.chunks(primary.len())) {
            window.rotate_right(1);
            window[0] = f64::from(reference[frame]);
        }
        let norm: f64 = window.iter().map(|past| past * past).sum();
        let error =
            f64::from(desired) - weights.iter().zip(&window).map(|(weight, past)| weight * past).sum::<f64>();
        let step = match rule {
            Rule::Normalised => step / (norm + 1e-8 * taps as f64),
            Rule::Guarded if step * norm > 1.0 => {
                guarded += 1;
                1.0 / norm
            }
            _ => step,
        };
        weights.iter_mut().zip(&window).for_each(|(weight, past)| *weight += step * error * past);
        errors.push(error as f32);
    }
    Plain { errors, weights: weights.into_iter().map(|weight| weight as f32).collect(), guarded }
}

/// A filter that never holds its step, as on a file.
fn exact(rule: Rule, taps: usize, step: f64) -> Lms {
    Lms::new(MONO, taps, rule, Step::Fixed(step), Some(0.01))
}

fn run(lms: &mut Lms, primary: &[f32], references: &[f32], blocks: &[usize]) -> Vec<f32> {
    let mut output = primary.to_vec();
    let mut start = 0;
    for block in blocks.iter().cycle() {
        let end = primary.len().min(start + block);
        let block: Vec<_> =
            references.chunks(primary.len()).map(|reference| &reference[start..end]).collect();
        lms.process(&mut output[start..end], &block.concat());
        start = end;
        if end == primary.len() {
            break;
        }
    }
    output
}

/// A primary and its reference, whose mean square is 0.01.
fn pair(seed: u64, frames: usize) -> (Vec<f32>, Vec<f32>) {
    let take = Take { seed, rate_hz: MONO.rate_hz, frames };
    let reference = if seed.is_multiple_of(2) { take.fan() } else { take.hiss(0.1) };
    (sum(&through(&reference, &take.short_path(40)), &take.with_seed(seed + 1).hiss(0.02)), reference)
}

/// A primary that hears all of its references, whose mean squares add up to about 0.01 times their number.
fn several(seed: u64, frames: usize, references: usize) -> (Vec<f32>, Vec<f32>) {
    let pairs = (seed..).take(references).map(|seed| pair(seed, frames));
    pairs.reduce(|all, one| (sum(&all.0, &one.0), [all.1, one.1].concat())).unwrap()
}

fn assert_close(found: &[f32], expected: &[f32], what: &str) {
    let error_db = decibels(&difference(found, expected), expected);
    assert!(error_db < -80.0, "{what}: off by {error_db:.1} dB");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn equals_the_plain_filter_however_it_is_cut(
        seed in 0..1000_u64,
        taps in prop_oneof![1..20_usize, 20..300_usize, 300..1400_usize],
        references in prop_oneof![Just(1), 2..=9_usize],
        frames in 2000..3000_usize,
        rule in prop::sample::select(vec![Rule::Guarded, Rule::Unguarded, Rule::Normalised]),
        share_of_bound in prop::sample::select(vec![0.001, 0.03, 0.3, 0.9]),
        blocks in prop::collection::vec(prop_oneof![1..10_usize, 1..400_usize], 1..6),
    ) {
        let (primary, reference) = several(seed, frames, references);
        let (format, mean_square) = (StreamFormat { references, ..MONO }, 0.01 * references as f64);
        let step = match rule {
            Rule::Normalised => 2.0 * share_of_bound,
            Rule::Guarded => 2.0 * share_of_bound / (mean_square * taps as f64),
            Rule::Unguarded => 0.1 * share_of_bound / (mean_square * taps as f64),
        };
        let expected = plain(rule, taps, step, &primary, &reference);
        for (name, level) in simd::available() {
            let mut lms = Lms::on(level, format, taps, rule, Step::Fixed(step), Some(mean_square));
            let whole = run(&mut lms, &primary, &reference, &[frames]);
            assert_close(&whole, &expected.errors, name);
            let weights: Vec<_> = (0..references).flat_map(|reference| lms.weights(0, reference)).collect();
            assert_close(&weights, &expected.weights, name);
            prop_assert_eq!(lms.findings().guarded_samples.unwrap_or(0), expected.guarded);
            lms.reset();
            prop_assert!(run(&mut lms, &primary, &reference, &blocks) == whole, "{}: the cuts matter", name);
        }
    }
}

#[test]
fn finds_the_two_textbook_weights() {
    let mut random = fastrand::Rng::with_seed(1);
    let reference: Vec<f32> = (0..200).map(|_| 2.0 * random.f32() - 1.0).collect();
    let primary: Vec<f32> =
        through(&reference, &[0.5, 0.333]).iter().map(|clean| clean + 0.2 * random.f32() - 0.1).collect();
    for (rule, step) in [(Rule::Guarded, 0.1), (Rule::Normalised, 0.05)] {
        let mut lms = exact(rule, 2, step);
        run(&mut lms, &primary, &reference, &[200]);
        let weights = lms.weights(0, 0);
        assert!(
            (weights[0] - 0.5).abs() < 0.05 && (weights[1] - 0.333).abs() < 0.05,
            "{rule:?}: {weights:?}"
        );
    }
}

#[test]
fn stays_exact_at_any_scale_and_through_bangs_and_silence() {
    for scale in [1e-12, 32_768.0, 1e20] {
        let (primary, mut reference) = pair(3, 6000);
        reference[1001] = 1e9;
        reference[3003..4000].fill(0.0);
        let (primary, reference) = (scaled(&primary, scale), scaled(&reference, scale));
        let step = 0.1 / f64::from(scale).powi(2);
        let expected = plain(Rule::Guarded, 100, step, &primary, &reference);
        let mut lms = exact(Rule::Guarded, 100, step);
        let output = run(&mut lms, &primary, &reference, &[77]);
        // The bang leaves one weight after another at zero, give or take f32 rounding, so look past it.
        let unscaled = |errors: &[f32]| scaled(&errors[2500..], 1.0 / scale);
        assert_close(&unscaled(&output), &unscaled(&expected.errors), &format!("scale {scale}"));
        assert_eq!(lms.findings().guarded_samples, Some(expected.guarded));
    }
}

#[test]
fn an_unguarded_filter_reports_where_it_diverged() {
    let (primary, reference) = pair(1, 4000);
    let step = 3.0 / (64.0 * 0.01);
    let expected = plain(Rule::Unguarded, 64, step, &primary, &reference).errors;
    let first = (0..4000).find(|&frame| expected[frame].abs() > 1000.0 * peak(&primary[..=frame])).unwrap();
    let mut lms = exact(Rule::Unguarded, 64, step);
    let output = run(&mut lms, &primary, &reference, &[100]);
    assert_eq!(lms.findings().diverged_at, Some(first as u64));
    assert_close(&output[..first], &expected[..first], "before diverging");
    assert_eq!(output[first..], primary[first..]);
}

#[test]
fn a_live_step_is_held_inside_the_bound_only_while_it_is_outside() {
    let (primary, reference) = pair(1, 48_000);
    let bound = 2.0 / (64.0 * 0.01);
    let mut lms = Lms::new(MONO, 64, Rule::Guarded, Step::Fixed(0.01 * bound), None);
    run(&mut lms, &primary, &reference, &[128]);
    let findings = lms.findings();
    assert!(!findings.step_held && findings.step == Some(0.01 * bound));
    assert!((findings.step_bound.unwrap() / bound - 1.0).abs() < 0.03, "{findings:?}");

    let output = run(&mut lms, &scaled(&primary, 30.0), &scaled(&reference, 30.0), &[128]);
    let findings = lms.findings();
    assert!(findings.step_held && findings.step < findings.step_bound, "{findings:?}");
    assert!(peak(&output) < 30.0 * peak(&primary));
}

#[test]
fn a_new_step_is_ramped_and_keeps_the_weights() {
    let (primary, reference) = pair(1, 48_000);
    let mut lms = exact(Rule::Guarded, 64, 0.01);
    run(&mut lms, &primary, &reference, &[128]);
    let learnt = lms.weights(0, 0);
    lms.retune(Tuning { step: Step::Fixed(0.02), frozen: false });
    assert_eq!(lms.weights(0, 0), learnt);
    let mut steps = vec![0.01];
    for (primary, reference) in primary.chunks(64).zip(reference.chunks(64)).take(50) {
        run(&mut lms, primary, reference, &[64]);
        steps.extend(lms.findings().step);
    }
    assert!(steps.windows(2).all(|pair| (0.0..0.001).contains(&(pair[1] - pair[0]))), "{steps:?}");
    assert_eq!(steps[50], 0.02);
}
