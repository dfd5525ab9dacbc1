//! Each part of the estimate, against signals whose answer is known.

use signals::{Take, delayed, difference, rms, scaled, sum};
use unhum_dsp::{bands::Analyser, level::decibels};

use super::{residue::Observation, *};

const TAKE: Take = Take { seed: 1, rate_hz: 16_000, frames: 160_000 };

fn analyser() -> Analyser {
    Analyser::at_least(TAKE.rate_hz, 0.1)
}

fn snapshots(primary: &[f32], output: &[f32]) -> Vec<Snapshot> {
    let (mut analyser, subtracted) = (analyser(), difference(primary, output));
    let size = analyser.size();
    let snapshot = |start: usize| {
        let [primary, output, subtracted] = [primary, output, &subtracted]
            .map(|audio| analyser.finite_frame(&audio[start..][..size], &mut Vec::new()));
        Snapshot {
            seconds: 1.0,
            primary,
            references: None,
            reference_bands: Arc::default(),
            output,
            subtracted,
            in_mutes: 0.0,
        }
    };
    (0..primary.len() - size).step_by(size / 2).map(snapshot).collect()
}

/// How far the mean of `powers` lies above the mean square of `truth`.
fn error_db(powers: &[f32], truth: &[f32]) -> f64 {
    decibels((powers.iter().sum::<f32>() / powers.len() as f32 / rms(truth).powi(2)).into())
}

#[test]
fn a_floor_is_read_through_bursts() {
    let (hiss, analyser) = (TAKE.hiss(0.003), analyser());
    let run = snapshots(&hiss, &sum(&hiss, &TAKE.voice()));
    let floor =
        |(band, bins)| steady_level(run.iter().map(|snapshot: &Snapshot| snapshot.output.bands[band]), bins);
    let error_db = error_db(&[analyser.bands().iter().enumerate().map(floor).sum()], &hiss);
    assert!(error_db.abs() < 1.5, "{error_db}");
}

#[test]
fn the_hum_left_on_its_lines_is_measured_under_a_voice() {
    let hum = scaled(&TAKE.hum(50.0), 0.2);
    let left = scaled(&hum, 0.1);
    let run = snapshots(&sum(&TAKE.voice(), &hum), &sum(&TAKE.voice(), &left));
    let lines = Lines::new(&NoiseProfile::new(&run, None).unwrap());
    let error_db = error_db(&lines.residue(&run), &left);
    assert!(lines.share > TONAL_SHARE && error_db.abs() < 2.0, "{}, {error_db}", lines.share);
}

#[test]
fn the_broadband_noise_left_is_measured_under_a_voice() {
    let (fan, left) = (TAKE.fan(), scaled(&TAKE.fan(), 0.3));
    let run = snapshots(&sum(&TAKE.voice(), &fan), &sum(&TAKE.voice(), &left));
    let found = residue::broadband(&run, &NoiseProfile::new(&run, None).unwrap());
    let error_db = error_db(&Vec::from_iter(found.iter().map(|[likely, _]| *likely)), &left);
    assert!(error_db.abs() < 3.0, "{error_db}");
}

#[test]
fn what_gaps_show_is_carried_under_a_sound_as_far_as_there_is_room() {
    let seen = [
        Observation::Bare(0.5),
        Observation::Covered(1.0),
        Observation::Covered(0.125),
        Observation::Bare(0.25),
    ];
    assert_eq!(residue::bridged(&seen), [0.5, 0.3125, 0.125, 0.25]);
}

#[test]
fn a_copy_of_the_voice_that_is_subtracted_is_damage() {
    let (voice, analyser) = (TAKE.voice(), analyser());
    let (primary, floors) = (sum(&voice, &scaled(&TAKE.fan(), 0.1)), vec![0.0; analyser.bands().len()]);
    let context = RunContext { bands: analyser.bands(), learnt_frames: 100.0, share_of_bound: None };
    let damage = |output: &[f32]| damage::measure(&snapshots(&primary, output), &floors, &floors, context);
    let echo = scaled(&delayed(&voice, 3), 0.2);
    let error_db = error_db(&damage(&sum(&voice, &echo)), &echo);
    assert!(error_db.abs() < 2.0 && damage(&voice).iter().all(|&power| power == 0.0), "{error_db}");
}

#[test]
fn only_the_output_within_a_mute_counts_as_played_into_it() {
    let mut primary = [1.0; 240];
    primary[60..120].fill(0.0);
    assert_eq!(power_in_mutes(&primary, &[0.5; 240]), 0.25 * 0.25);
}
