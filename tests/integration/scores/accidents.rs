//! Edits to the primary, and things that happen to the reference.

use signals::{Scene, Take, at_rms, delayed, scaled, sum, through};

use super::{Case, steady::duct};

pub const CASES: &[Case] = &[
    ("fan-stops", |take| switched(take, |share| share < 0.45)),
    ("fan-starts", |take| switched(take, |share| share > 0.45)),
    ("edit-padded-start", |take| dipped(take, duct(take), 0.0, 0.0)),
    ("edit-mute", |take| dipped(take, duct(take), 6.1, 0.0)),
    ("edit-dip", |take| dipped(take, duct(take), 6.1, 0.1)),
    ("edit-muted-hum", |take| dipped(take, take.hum_scene(take.voice(), 50.0), 6.1, 0.0)),
    ("edit-muted-hum-no-reference", |take| {
        Scene::without_reference(dipped(take, take.hum_scene(take.voice(), 60.0), 6.1, 0.0))
    }),
    ("reference-knock", |take| {
        let knock = take.hiss(6.0);
        struck(take, |age, frame| knock[frame] * (-age / 0.03).exp())
    }),
    ("reference-click", |take| struck(take, |age, _| if age < 1e-4 { 18.0 } else { 0.0 })),
    ("reference-huge-sample", |take| struck(take, |age, _| if age == 0.0 { 1e30 } else { 0.0 })),
    ("reference-clips", |take| {
        let mut scene = duct(take);
        let second = take.rate_hz as usize;
        scene.reference[5 * second..6 * second]
            .iter_mut()
            .for_each(|sample| *sample = sample.clamp(-0.1, 0.1));
        scene
    }),
    ("reference-loses-blocks", |take| {
        let mut scene = take.fan_scene(take.voice(), &delayed(&take.room(0.2), i64::from(take.rate_hz) / 20));
        let block = take.rate_hz as usize / 100;
        for start in [850 * block, 430 * block] {
            scene.reference.copy_within(start + block.., start);
        }
        scene
    }),
    ("backing-track", |take| {
        let track = take.music();
        take.mix(take.voice(), &at_rms(&through(&track, &take.room(0.2)), 0.05), &track)
    }),
];

/// A fan that runs in the chosen shares of the take, and a reference that hears the voice 20 dB down throughout.
fn switched(take: Take, runs: fn(f32) -> bool) -> Scene {
    let gate = |(frame, sample): (usize, f32)| sample * f32::from(runs(frame as f32 / take.frames as f32));
    let fan: Vec<f32> = take.fan().into_iter().enumerate().map(gate).collect();
    let scene = take.mix(take.voice(), &at_rms(&through(&fan, &take.short_path(100)), 0.016), &fan);
    let leak = at_rms(&through(&scene.wanted, &take.room(0.2)), 0.005);
    Scene { reference: sum(&scene.reference, &leak), ..scene }
}

/// An editor has turned 0.3 s of the primary down to `gain`, and dithered the result.
fn dipped(take: Take, scene: Scene, start_seconds: f32, gain: f32) -> Scene {
    let edit = |audio: &[f32]| {
        let turn_down = |(frame, sample): (usize, &f32)| {
            let from_middle = (frame as f32 / take.rate_hz as f32 - start_seconds - 0.15).abs();
            sample * (gain + (1.0 - gain) * ((from_middle - 0.15) / 0.002).clamp(0.0, 1.0))
        };
        sum(&audio.iter().enumerate().map(turn_down).collect::<Vec<_>>(), &take.hiss(1.5e-5))
    };
    Scene { wanted: edit(&scene.wanted), primary: edit(&scene.primary), ..scene }
}

/// A reference with its gain low, to which `blow` is added from halfway on, given its age in seconds and the frame.
fn struck(take: Take, blow: impl Fn(f32, usize) -> f32) -> Scene {
    let (mut scene, start) = (duct(take), take.frames / 2);
    for (frame, sample) in scene.reference.iter_mut().enumerate().skip(start) {
        *sample += blow((frame - start) as f32 / take.rate_hz as f32, frame);
    }
    Scene { reference: scaled(&scene.reference, 0.05), ..scene }
}
