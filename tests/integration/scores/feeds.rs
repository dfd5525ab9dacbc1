//! A loudspeaker's feed as the reference.

use signals::{Scene, at_rms, delayed, scaled, through};

use super::Case;

pub const CASES: &[Case] = &[
    ("reference-loses-blocks-often", |take| {
        let mut scene = take.fan_scene(take.voice(), &delayed(&take.room(0.2), i64::from(take.rate_hz) / 20));
        let block = take.rate_hz as usize / 200;
        for start in [2010, 1650, 1220, 830, 440].map(|blocks| blocks * block) {
            scene.reference.copy_within(start + block.., start);
        }
        scene
    }),
    ("backing-track-loud-and-fed-low", |take| {
        let track = take.music();
        let scene = take.mix(take.voice(), &at_rms(&through(&track, &take.room(0.2)), 0.15), &track);
        Scene { reference: scaled(&scene.reference, 0.2), ..scene }
    }),
];
