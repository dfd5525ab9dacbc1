//! Makes the recordings in this folder: `cargo run --example make-samples`.

use std::path::Path;

use signals::{Take, wav};

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples");
    let (first, second) = (Take::new(1, 16_000, 10.0), Take::new(2, 16_000, 10.0));
    let hum = first.hum_scene(first.voice(), 50.0);
    let fan = second.fan_scene(second.voice(), &second.short_path(160));
    for (name, scene) in [("hum", hum), ("fan", fan)] {
        for (role, audio) in [("primary", &scene.primary), ("reference", &scene.reference)] {
            let path = folder.join(format!("{name}-{role}.wav"));
            wav::save_pcm(&path, scene.rate_hz, &[audio], 16);
            println!("{}", path.display());
        }
    }
}
