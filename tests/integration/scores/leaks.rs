//! References that hear only the wanted sound, and machines whose references look as if they did.

use signals::{Scene, Take, at_rms, delayed, scaled, sum, through};

use super::Case;

pub const CASES: &[Case] = &[
    ("leak-organ", |take| leaked(take, take.organ(), 0.07)),
    ("leak-music", |take| leaked(take, take.music(), 0.07)),
    ("leak-held-notes", |take| leaked(take, take.held_notes(), 0.04)),
    ("leak-voice-high-gain", |take| leaked(take, take.voice(), 0.7)),
    ("leak-like-fan", |take| late_and_quiet(take, 0.03)),
    ("leak-like-loud-fan", |take| late_and_quiet(take, 0.2)),
];

fn frames(take: Take, seconds: f64) -> i64 {
    (seconds * f64::from(take.rate_hz)) as i64
}

/// No machine runs, and the reference hears the wanted sound a little later.
fn leaked(take: Take, wanted: Vec<f32>, gain: f32) -> Scene {
    let leak = scaled(&delayed(&wanted, frames(take, 0.0015)), gain);
    let echo = scaled(&delayed(&leak, frames(take, 0.004)), 0.4);
    let reference = sum(&sum(&leak, &echo), &take.hiss(3e-5));
    Scene { reference, ..take.clean_scene(wanted, &leak) }
}

/// A fan under a voice, with a reference that is late and has its gain low.
fn late_and_quiet(take: Take, noise_rms: f32) -> Scene {
    let fan = take.fan();
    let noise = at_rms(&through(&fan, &[1.0, 0.4, -0.2]), noise_rms);
    let scene = take.mix(take.voice(), &noise, &delayed(&fan, frames(take, 0.001)));
    Scene { reference: scaled(&scene.reference, 0.03), ..scene }
}
