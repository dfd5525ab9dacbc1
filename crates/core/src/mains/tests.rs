//! The examination of a line and the policy, on readings whose truth is known.

use std::f32::consts::TAU;

use unhum_dsp::fft::Complex32;

use super::{
    line::{Examiner, Line},
    policy::{Proof, Series, Verdict, Witness},
};

const STEP_SECONDS: f32 = 0.02;
const READINGS: usize = 200;

/// Four seconds of an amplitude that depends on the time, in noise of about this size.
fn examine(noise: f32, amplitude: impl Fn(f32) -> Complex32) -> Line {
    let mut random = fastrand::Rng::with_seed(1);
    let mut draw = || noise * 2.0 * (random.f32() - 0.5);
    let readings: Vec<_> = (0..READINGS)
        .map(|index| amplitude(index as f32 * STEP_SECONDS) + Complex32::new(draw(), draw()))
        .collect();
    Examiner::new(READINGS, STEP_SECONDS.into()).examine(&readings, 1)
}

fn steady(size: f32) -> Line {
    examine(1e-3 * size, |_| size.into())
}

/// A drum that rings 1 Hz below the line, twice a second.
fn kick(seconds: f32) -> Complex32 {
    Complex32::from_polar((-2.0 * (seconds % 0.5)).exp(), -TAU * (seconds % 0.5))
}

fn verdict(orders: &[usize], line: Line, change: impl Fn(&mut Series)) -> Verdict {
    let lines: Vec<_> =
        (1..=32).map(|order| if orders.contains(&order) { line } else { Line::default() }).collect();
    let mut series = Series {
        lines: &lines,
        hertz: 50.0,
        seconds: 4.0,
        was_always_there: true,
        is_part_of_hum: false,
        signal_power: 1.0,
        quietest_power: 0.5,
        witness: Witness::NoReference,
    };
    change(&mut series);
    series.verdict()
}

#[test]
fn a_line_is_measured_in_the_gaps_of_a_louder_sound() {
    let talk =
        |seconds: f32| Complex32::from_polar(f32::from(seconds % 1.7 > 0.5) * 30.0, 70.0 * seconds * seconds);
    let line = examine(1e-3, |seconds| 0.5 + talk(seconds));
    assert!(
        (line.power / 0.25 - 1.0).abs() < 0.01 && (line.power_in_gaps / 0.25 - 1.0).abs() < 0.01,
        "{line:?}"
    );
    assert!(line.motion.still > 0 && line.motion.falling + line.motion.rising == 0, "{line:?}");
}

#[test]
fn noise_is_no_line_and_neither_is_one_that_was_absent() {
    assert!(examine(1.0, |_| Complex32::ZERO).significance < 10.0);
    assert!(examine(1e-3, |seconds| f32::from(seconds > 1.0).into()).significance < 10.0);
}

#[test]
fn a_loop_repeats_but_a_note_held_beside_the_line_does_not() {
    let looped = examine(0.01, kick);
    assert!(looped.repetition > 0.9 && looped.power_in_gaps == 0.0, "{looped:?}");
    assert!(examine(0.01, |seconds| 0.3 + Complex32::cis(TAU * 4.0 * seconds)).repetition < 0.25);
}

#[test]
fn hum_is_a_low_line_or_more_lines_than_a_chord_explains() {
    for orders in [&[1][..], &[2], &[3, 5], &[7, 9, 11, 13]] {
        assert_eq!(verdict(orders, steady(1.0), |_| ()), Verdict::Hum, "{orders:?}");
    }
    for (orders, hertz) in [(&[20][..], 1000.0), (&[3], 150.0)] {
        assert_eq!(verdict(orders, steady(1.0), |_| ()), Verdict::Doubtful { hertz });
    }
    assert_ne!(verdict(&[7, 11, 14, 21, 22], steady(1.0), |_| ()), Verdict::Hum);
}

#[test]
fn a_loop_a_fading_note_and_the_leakage_of_a_loud_tone_are_not_hum() {
    let plucked = examine(1e-3, |seconds| (-0.3 * seconds).exp().into());
    for line in [examine(0.01, kick), plucked, steady(0.01)] {
        assert_eq!(verdict(&[1, 2, 3], line, |_| ()), Verdict::NotHum, "{line:?}");
    }
}

#[test]
fn off_the_grid_hum_must_have_been_there_from_the_first_or_outlast_a_note() {
    let judge = |was_always_there, seconds, witness| {
        verdict(&[1, 3, 5], steady(1.0), |series| {
            (series.hertz, series.was_always_there, series.seconds, series.witness) =
                (49.5, was_always_there, seconds, witness);
        })
    };
    assert_eq!(judge(false, 4.0, Witness::NoReference), Verdict::Doubtful { hertz: 49.5 });
    assert_eq!(judge(true, 4.0, Witness::NoReference), Verdict::Hum);
    assert_eq!(judge(false, 10.0, Witness::NoReference), Verdict::Hum);
    assert_eq!(judge(false, 4.0, Witness::Named), Verdict::Hum);
    let organ = verdict(&[1, 2, 4, 8], steady(1.0), |series| series.hertz = 49.5);
    assert_eq!(organ, Verdict::Doubtful { hertz: 49.5 });
}

#[test]
fn within_hum_a_loop_and_a_towering_line_are_spared() {
    let mut lines = [steady(0.03); 24];
    (lines[0], lines[19]) = (examine(0.01, kick), steady(1.0));
    let mut proof = Proof::new(lines.len());
    lines.iter().enumerate().for_each(|(index, line)| proof.add(index, line));
    let powers = lines.map(|line| line.power);
    assert_eq!((0..24).filter(|&index| proof.spares(&powers, index)).collect::<Vec<_>>(), [0, 19]);
}
