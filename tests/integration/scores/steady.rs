//! Noise that goes on unchanged, and references that are merely imperfect.

use signals::{Scene, Take, at_rms, delayed, drifted, scaled, sum, through};

use super::Case;

pub const CASES: &[Case] = &[
    ("hum-voice", |take| take.hum_scene(take.voice(), 50.0)),
    ("hum-held-notes", |take| take.hum_scene(take.held_notes(), 60.0)),
    ("hum-music", |take| take.hum_scene(take.music(), 50.0)),
    ("hum-unbroken-voice", |take| take.hum_scene(take.unbroken_voice(), 60.0)),
    ("hum-quiet", |take| take.mix(take.voice(), &at_rms(&take.hum_pickup(50.0, 1), 1e-3), &take.hum(50.0))),
    ("hum-sine-reference", |take| take.mix(take.voice(), &take.hum(60.0), &take.mains_sine(60.0))),
    ("hum-no-reference", |take| Scene::without_reference(take.hum_scene(take.voice(), 60.0))),
    ("hum-no-reference-music", |take| Scene::without_reference(take.hum_scene(take.music(), 60.0))),
    ("hum-and-fan", |take| {
        let fan = duct(take);
        let primary = sum(&fan.primary, &at_rms(&take.hum(50.0), 0.03));
        Scene { primary, reference: sum(&fan.reference, &take.hum_pickup(50.0, 1)), ..fan }
    }),
    ("duct-voice", duct),
    ("room-voice", |take| take.fan_scene(take.voice(), &take.room(0.3))),
    ("room-music", |take| take.fan_scene(take.music(), &take.room(0.3))),
    ("room-moved", |take| {
        let [before, after] =
            [take, take.with_seed(1)].map(|room| take.fan_scene(take.voice(), &room.room(0.15)));
        let half = take.frames / 2;
        Scene { primary: [&before.primary[..half], &after.primary[half..]].concat(), ..before }
    }),
    ("reference-leak", |take| {
        let scene = duct(take);
        Scene { reference: sum(&scene.reference, &scaled(&delayed(&scene.wanted, 20), 0.35)), ..scene }
    }),
    ("reference-early", |take| {
        let scene = duct(take);
        Scene { reference: delayed(&scene.reference, -i64::from(take.rate_hz) / 10), ..scene }
    }),
    ("reference-drift", |take| {
        // No resampler keeps the very top of the band.
        let scene = take.fan_scene(take.voice(), &through(&take.short_path(100), &[0.25, 0.5, 0.25]));
        Scene { reference: drifted(&scene.reference, 50.0), ..scene }
    }),
];

/// A voice under a fan that comes down a short duct.
pub fn duct(take: Take) -> Scene {
    take.duct_scene(take.rate_hz as usize / 120)
}
