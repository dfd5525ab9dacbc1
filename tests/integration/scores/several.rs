//! More than one reference.

use super::{Case, steady::duct};

pub const CASES: &[Case] = &[
    ("several-two-machines", |take| take.machines_scene(take.voice(), 2)),
    ("several-four-machines", |take| take.machines_scene(take.music(), 4)),
    ("several-loudspeakers", |take| take.loudspeakers_scene(take.voice())),
    ("several-unequal", |take| take.unequal_references_scene(take.voice())),
    ("several-second-microphone", |take| take.leaking_reference_scene(take.voice(), 0.3, 1.0)),
    ("several-singer-only", |take| take.leaking_reference_scene(take.held_notes(), 1.0, 0.0)),
    ("several-useless", |take| take.among_useless_references(duct(take))),
    ("several-useless-hum", |take| take.among_useless_references(take.hum_scene(take.voice(), 50.0))),
    ("several-useless-clean", |take| {
        take.among_useless_references(take.clean_scene(take.music(), &take.fan()))
    }),
];
