//! Music that looks like hum, and hum that looks like music.

use signals::{Scene, Take, at_rms, note_hz};

use super::Case;

pub const CASES: &[Case] = &[
    ("spare-voice", |take| take.clean_scene(take.voice(), &take.fan())),
    ("spare-notes", |take| take.clean_scene(take.held_notes(), &take.hum(50.0))),
    ("spare-test-tone", |take| alone(take, take.test_tone(1000.0))),
    ("spare-held-f4", |take| alone(take, take.held_chord(&[note_hz(65)]))),
    ("spare-held-triad", |take| alone(take, take.held_chord(&[58, 62, 65].map(note_hz)))),
    ("spare-organ", |take| alone(take, take.organ())),
    ("spare-kick-120", |take| alone(take, take.kick(120.0))),
    ("spare-kick-125", |take| alone(take, take.kick(125.0))),
    ("spare-kick-150", |take| alone(take, take.kick(150.0))),
    ("spare-sequenced-bass-125", |take| alone(take, take.sequenced_bass(31, 125.0))),
    ("spare-sequenced-bass-150", |take| alone(take, take.sequenced_bass(31, 150.0))),
    ("spare-sharp-low-g", |take| alone(take, take.bass_ending_on(49.46))),
    ("hum-under-kick", |take| {
        take.mix(take.kick(120.0), &at_rms(&take.hum_pickup(50.0, 1), 1.5e-3), &take.hum(50.0))
    }),
    ("hum-under-sequenced-bass", |take| {
        take.mix(take.sequenced_bass(31, 150.0), &at_rms(&take.hum_pickup(50.0, 1), 3e-3), &take.hum(50.0))
    }),
    ("hum-under-test-tone", |take| Scene::without_reference(take.hum_scene(take.test_tone(1000.0), 50.0))),
    ("hum-alone", |take| Scene::without_reference(take.hum_scene(take.hiss(1e-4), 50.0))),
    ("hum-sine", |take| under_a_voice(take, &take.mains_sine(60.0))),
    ("hum-generator", |take| under_a_voice(take, &take.hum(49.55))),
    ("hum-inverter", |take| under_a_voice(take, &take.inverter(60.0))),
];

fn alone(take: Take, wanted: Vec<f32>) -> Scene {
    Scene::without_reference(take.clean_scene(wanted, &take.fan()))
}

fn under_a_voice(take: Take, hum: &[f32]) -> Scene {
    Scene::without_reference(take.mix(take.voice(), &at_rms(hum, 0.012), hum))
}
