//! The speed of `lms`: the engine beside the core's multiply-add peak, and the whole command beside FFmpeg.
//!
//!     cargo bench --bench lms

#[expect(dead_code, reason = "this benchmark reads no output")]
mod support;

use std::{env, hint::black_box, process::Command};

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use signals::{Scene, Take, scaled};
use support::{Files, instruction_sets, nanoseconds_each};
use unhum::{Algorithm, Engine, Settings, Step, StreamFormat};

const TAPS: [usize; 7] = [32, 128, 256, 1024, 2048, 4096, 16_384];
const BLOCKS: [usize; 5] = [16, 64, 256, 1024, 4096];
/// Inside the trace bound at every length.
const STEP: f64 = 0.0005;
const RUNS: usize = 9;

fn scene(seconds: f64) -> Scene {
    let take = Take::new(1, 48_000, seconds);
    take.fan_scene(take.voice(), &take.short_path(100))
}

/// Nothing but independent multiply-adds on registers. Gives how many it did.
#[simd]
fn multiply_adds<S: Simd>(simd: S) -> usize {
    const ROUNDS: usize = 1_000_000;
    let (factor, term) = black_box((S::f32s::splat(simd, 0.5), S::f32s::splat(simd, 1.0)));
    let mut sums = black_box([term; 12]);
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, term);
        }
    }
    black_box(sums);
    ROUNDS * sums.len() * S::f32s::LEN
}

/// Nanoseconds for each sample of each primary, through `Engine::process`.
fn engine_time(scene: &Scene, settings: Settings, block: usize, primaries: usize) -> f64 {
    let references = scene.references();
    let format = StreamFormat { rate_hz: scene.rate_hz, primaries, references: references.len() };
    let mut engine = Engine::new(&settings, format).unwrap();
    let mut buffer = vec![0.0; block * primaries];
    let part =
        |index: usize| references.iter().flat_map(move |reference| &reference[index * block..][..block]);
    let blocks: Vec<f32> = (0..scene.primary.len() / block).flat_map(part).copied().collect();
    nanoseconds_each(scene.primary.len() / block * block * primaries, RUNS, || {
        for (primary, reference) in
            scene.primary.chunks_exact(block).zip(blocks.chunks(block * references.len()))
        {
            buffer.chunks_mut(block).for_each(|channel| channel.copy_from_slice(primary));
            engine.process(black_box(&mut buffer), reference);
        }
    })
}

fn time_engine(name: &str, level: Level) {
    let work = || dispatch!(level, simd => multiply_adds(simd));
    let multiply_add_ns = nanoseconds_each(work(), 3 * RUNS, || _ = work());
    let sound = scene(1.0);
    let lms =
        |taps, step| Settings { algorithm: Algorithm::Lms, taps: Some(taps), step, ..Settings::default() };
    println!(
        "\nThe engine on {name}, in ns a sample, by frames to a block. The peak is two multiply-adds a tap."
    );
    println!(
        "{:>6}{}{:>8}{:>9}",
        "taps",
        BLOCKS.map(|block| format!("{block:8}")).concat(),
        "peak",
        "reached"
    );
    for taps in TAPS {
        let times = BLOCKS.map(|block| engine_time(&sound, lms(taps, Step::Fixed(STEP)), block, 1));
        let peak = 2.0 * taps as f64 * multiply_add_ns;
        let reached = 100.0 * peak / times[3];
        println!("{taps:6}{}{peak:8.1}{reached:8.0}%", times.map(|time| format!("{time:8.1}")).concat());
    }
    let at_gain = |gain| Scene {
        primary: scaled(&sound.primary, gain),
        reference: scaled(&sound.reference, gain),
        ..sound.clone()
    };
    let auto = lms(1024, Step::Auto);
    println!("At 1024 taps and 1024 frames, with an automatic step:");
    for (case, scene, settings, primaries) in [
        ("lms", &sound, auto, 1),
        ("nlms", &sound, Settings { algorithm: Algorithm::Nlms, ..auto }, 1),
        ("8 primaries", &sound, auto, 8),
        ("silence", &at_gain(0.0), auto, 1),
        ("denormals", &at_gain(1e-38), auto, 1),
    ] {
        println!("{case:>14}{:8.1}", engine_time(scene, settings, 1024, primaries));
    }
    println!("At 1024 taps for each reference, with a fixed and an automatic step:");
    for references in [1, 2, 4, 8] {
        let take = Take::new(1, 48_000, 1.0);
        let scene = take.machines_scene(take.voice(), references);
        let times = [Step::Fixed(STEP), Step::Auto].map(|step| engine_time(&scene, lms(1024, step), 1024, 1));
        println!("{references:14}{:8.1}{:8.1}", times[0], times[1]);
    }
}

fn time_commands() {
    println!(
        "\nThe whole command on 24-bit files, in ns a sample, and how many times faster than FFmpeg's anlms."
    );
    println!("{:>6}{:>9}  {:8}{:>17}{:>17}", "taps", "FFmpeg", "", "fixed step", "automatic step");
    for taps in [32, 256, 1024, 4096, 16_384] {
        // FFmpeg needs most of a minute for a minute of audio on the longest filter.
        let (scene, ffmpeg_runs) = if taps <= 1024 { (scene(60.0), 3) } else { (scene(15.0), 1) };
        let (files, samples) = (Files::new(&scene), scene.primary.len());
        let ffmpeg =
            nanoseconds_each(samples, ffmpeg_runs, || files.anlms(&format!("order={taps}:mu=0.005")));
        for (name, _) in instruction_sets() {
            let cells = [STEP.to_string(), "auto".into()].map(|step| {
                let time = nanoseconds_each(samples, 5, || {
                    files.unhum(name, &format!("--taps {taps} --step {step}"))
                });
                format!("{time:10.1}{:6.1}×", ffmpeg / time)
            });
            println!("{taps:6}{ffmpeg:9.0}  {name:8}{}", cells.concat());
        }
    }
}

fn main() {
    // The library picks its instruction set once, so each is timed in a process of its own.
    let chosen = env::var("UNHUM_SIMD").unwrap_or_default();
    if let Some((name, level)) = instruction_sets().into_iter().find(|(name, _)| *name == chosen) {
        return time_engine(name, level);
    }
    for (name, _) in instruction_sets() {
        assert!(
            Command::new(env::current_exe().unwrap()).env("UNHUM_SIMD", name).status().unwrap().success()
        );
    }
    time_commands();
}
