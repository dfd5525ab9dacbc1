//! Several references, from end to end.

use signals::{Scene, Take, at_rms, delayed, drifted, scaled, sum, through};
use unhum_core::{Result, StreamFormat};
use unhum_dsp::slices::copy_padded;

use super::{FitReport, clean};
use crate::Recording;

const SECOND: usize = 8000;

struct SceneRecording<'a>(&'a Scene);

impl Recording for SceneRecording<'_> {
    fn format(&self) -> StreamFormat {
        StreamFormat { rate_hz: self.0.rate_hz, primaries: 1, references: self.0.references().len() }
    }

    fn frames(&self) -> u64 {
        self.0.primary.len() as u64
    }

    fn reference_frames(&self) -> u64 {
        self.frames()
    }

    fn read_primary(&self, _: usize, start: i64, samples: &mut [f32]) -> Result<()> {
        copy_padded(&self.0.primary, start, samples);
        Ok(())
    }

    fn read_reference(&self, reference: usize, start: i64, samples: &mut [f32]) -> Result<()> {
        copy_padded(self.0.references()[reference], start, samples);
        Ok(())
    }
}

fn take(seed: u64) -> Take {
    Take::new(seed, SECOND as u32, 12.0)
}

fn cleaned(scene: &Scene) -> (Vec<f32>, FitReport) {
    let mut output = Vec::new();
    let report = clean(&SceneRecording(scene), None, &mut |_| Ok(()), &mut |block| {
        assert_eq!(block.references.len(), block.frames * scene.references().len());
        output.extend_from_slice(block.cleaned);
        Ok(())
    });
    (output, report.unwrap())
}

/// Checks the depth, and returns the references that were used.
#[track_caller]
fn cancels(scene: &Scene, least_db: f64) -> Vec<usize> {
    let (output, report) = cleaned(scene);
    assert!(scene.score(&output) > least_db, "{:.1} dB: {:?}", scene.score(&output), report.references);
    (0..report.references.len()).filter(|&index| report.references[index].subtracted_power > 0.0).collect()
}

/// `sound` as a microphone across the room hears it.
fn bleed(take: Take, sound: &[f32]) -> Vec<f32> {
    at_rms(&through(sound, &delayed(&take.room(0.1), 30)), 0.008)
}

fn two_ducts(take: Take) -> Scene {
    let sources =
        [100, 101].map(|seed| through(&take.with_seed(seed).hiss(0.1), &[0.125, 0.375, 0.375, 0.125]));
    let [first, second] =
        [0, 1].map(|duct| through(&sources[duct], &take.with_seed(duct as u64).short_path(30)));
    take.mix_several(take.voice(), &sum(&at_rms(&first, 1.0), &at_rms(&second, 0.5)), &sources)
}

#[test]
fn cancels_eight_machines() {
    assert_eq!(cancels(&take(1).machines_scene(take(1).voice(), 8), 12.0).len(), 8);
}

#[test]
fn each_reference_has_its_own_delay_drift_and_level() {
    let scene = two_ducts(take(2));
    let references = scene.references();
    let reference = [scaled(&delayed(references[0], -2400), 1e-3), drifted(references[1], 150.0)].concat();
    let scene = Scene { reference, ..scene.clone() };
    let (output, FitReport { findings, references, .. }) = cleaned(&scene);
    assert!(scene.score_between(&output, SECOND, 11 * SECOND) > 35.0);
    assert!((references[0].delay_ms.unwrap() - 300.0).abs() < 4.0 && references[0].drift_ppm.is_none());
    assert!((references[1].drift_ppm.unwrap() - 150.0).abs() < 0.5);
    assert_eq!(findings.delay_ms, references[0].delay_ms);
    assert!((references[0].subtracted_power / references[1].subtracted_power - 4.0).abs() < 0.4);
}

#[test]
fn useless_references_cost_no_depth_even_if_they_come_first() {
    let take = take(3);
    for scene in [take.duct_scene(60), take.hum_scene(take.voice(), 50.0)] {
        let alone = scene.score(&cleaned(&scene).0);
        let leak = sum(&bleed(take, &scene.wanted), &take.hiss(1e-4));
        let (other_grid, dead) = (take.with_seed(4).hum(60.0), vec![0.0; take.frames]);
        let copy = scaled(&scene.reference, -0.3);
        let reference = [leak, other_grid, dead, scene.reference.clone(), copy].concat();
        assert_eq!(cancels(&Scene { reference, ..scene }, alone - 1.0), [3]);
    }
}

#[test]
fn uses_a_reference_that_only_cleans_another() {
    let take = take(5);
    let (scene, other) = (take.duct_scene(30), take.with_seed(6).hiss(0.3));
    let reference = [other.clone(), sum(&scene.reference, &delayed(&other, 7))].concat();
    assert_eq!(cancels(&Scene { reference, ..scene }, 28.0), [0, 1]);
}

#[test]
fn takes_the_other_speakers_off_a_microphone_even_if_one_is_silent() {
    let take = take(7);
    let voices = [7, 8, 9].map(|seed| take.with_seed(seed).voice());
    for speakers in [3, 2] {
        let others = |place: usize| {
            let heard =
                |speaker: usize| bleed(take.with_seed((3 * place + speaker) as u64), &voices[speaker]);
            (0..speakers).filter(|&speaker| speaker != place).map(heard).reduce(|a, b| sum(&a, &b)).unwrap()
        };
        let third = if speakers == 3 { voices[2].clone() } else { take.hiss(1e-4) };
        let reference = [sum(&third, &others(2)), sum(&voices[1], &others(1))].concat();
        let (wanted, primary) = (voices[0].clone(), sum(&voices[0], &others(0)));
        cancels(&Scene { rate_hz: take.rate_hz, wanted, primary, reference }, 22.0);
    }
}

#[test]
fn spare_microphones_at_one_machine_are_not_turned_on_the_voice() {
    let take = take(10);
    let (voice, fan) = (take.voice(), take.fan());
    let microphone = |seed: u64| {
        let place = take.with_seed(seed);
        let machine = at_rms(&through(&fan, &place.short_path(4)), 0.03);
        sum(&sum(&machine, &bleed(place, &voice)), &place.hiss(2e-5))
    };
    let scene =
        take.mix(voice.clone(), &at_rms(&through(&delayed(&fan, 20), &take.short_path(30)), 0.006), &fan);
    let one = Scene { reference: microphone(11), ..scene };
    let alone = one.score(&cleaned(&one).0);
    cancels(&Scene { reference: [11, 12, 13].map(microphone).concat(), ..one }, alone - 3.0);
}

#[test]
fn rides_out_a_mute_and_a_wild_sample_and_a_lost_block_in_the_second_reference() {
    let mut scene = two_ducts(take(14));
    let second = scene.primary.len();
    scene.reference[second + 2 * SECOND] = 1e9;
    scene.reference.copy_within(second + 7 * SECOND + 50.., second + 7 * SECOND);
    for signal in [&mut scene.wanted, &mut scene.primary] {
        signal[4 * SECOND..5 * SECOND].fill(0.0);
    }
    let output = cleaned(&scene).0;
    assert!(scene.burst(&output) < 3.0 && output[4 * SECOND..5 * SECOND].iter().all(|&sample| sample == 0.0));
    for start in [0, 8 * SECOND] {
        assert!(scene.score_between(&output, start, start + 3 * SECOND / 2) > 33.0);
    }
}
