//! A gain that moves under the whole primary.

use signals::{Scene, Take, rms, sum};

use super::{Case, steady::duct};

pub const CASES: &[Case] = &[
    ("fader-fade", |take| faded(take, duct(take), out_and_in)),
    ("fader-fade-hum", |take| faded(take, take.hum_scene(take.voice(), 50.0), out_and_in)),
    ("fader-turned-down", |take| faded(take, duct(take), |seconds| if seconds < 6.0 { 1.0 } else { 0.3 })),
    ("fader-gate", |take| gated(take, duct(take))),
    ("fader-gate-hum", |take| gated(take, take.hum_scene(take.voice(), 60.0))),
    ("fader-gate-hum-no-reference", |take| {
        Scene::without_reference(gated(take, take.hum_scene(take.voice(), 50.0)))
    }),
    ("fader-long-dip-hum-no-reference", |take| {
        let dip = |seconds: f32| (100.0 * ((seconds - 6.0).abs() - 1.5)).clamp(0.1, 1.0);
        Scene::without_reference(faded(take, take.hum_scene(take.voice(), 60.0), dip))
    }),
];

/// Half a second down, a second of silence, and half a second up.
fn out_and_in(seconds: f32) -> f32 {
    (2.0 * (seconds - 7.0).abs() - 1.0).clamp(0.0, 1.0)
}

/// A noise gate that is open for each tenth of a second in which the voice sounds.
fn gated(take: Take, scene: Scene) -> Scene {
    let open: Vec<bool> =
        scene.wanted.chunks(take.rate_hz as usize / 10).map(|part| rms(part) > 0.005).collect();
    faded(take, scene, |seconds| f32::from(open[((10.0 * seconds) as usize).min(open.len() - 1)]))
}

/// The primary at a `gain` for each time in seconds, and dithered.
fn faded(take: Take, scene: Scene, gain: impl Fn(f32) -> f32) -> Scene {
    let [wanted, primary] = [&scene.wanted, &scene.primary].map(|audio| {
        let at_gain = |(frame, sample): (usize, &f32)| sample * gain(frame as f32 / take.rate_hz as f32);
        sum(&audio.iter().enumerate().map(at_gain).collect::<Vec<_>>(), &take.hiss(1.5e-5))
    });
    Scene { wanted, primary, ..scene }
}
