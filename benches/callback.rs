//! How long the engine's slowest callbacks take, as a share of their period, and what several references cost.
//!
//! The percentiles are of wall time, so they hold whatever else the machine does. "Of one core", which is the
//! mean, and "Own worst" do not: they take each callback at its fastest over the runs. An argument picks the rows
//! whose name holds it.

use std::time::Instant;

use signals::{Scene, Take, scaled, sum, through};
use unhum::{Algorithm, Engine, Settings, StreamFormat};

/// Long enough to hold the start, when most is to be learnt, and dozens of callbacks past the 99.9%.
const SECONDS: f64 = 20.0;
const RUNS: usize = 3;
const PATH_SECONDS: f32 = 0.5;
const REFERENCES: [usize; 4] = [1, 2, 4, 8];
const PERCENTILES: [f64; 4] = [50.0, 99.0, 99.9, 100.0];

fn room(take: &Take) -> Scene {
    take.fan_scene(take.voice(), &take.room(PATH_SECONDS))
}

fn room_and_hum(take: &Take) -> Scene {
    let (fan, hum) = (take.fan(), take.hum(50.0));
    let noise = sum(&through(&fan, &take.room(PATH_SECONDS)), &scaled(&hum, 0.5));
    take.mix(take.voice(), &noise, &sum(&fan, &scaled(&take.hum_pickup(50.0, 1), 0.5)))
}

/// Each callback's share of the period, and the output.
fn run(scene: &Scene, algorithm: Algorithm, period_frames: usize) -> (Vec<f64>, Vec<f32>) {
    let references = scene.references();
    let format = StreamFormat { rate_hz: scene.rate_hz, primaries: 1, references: references.len() };
    let mut engine = Engine::new(&Settings { algorithm, ..Settings::default() }, format).unwrap();
    let period_seconds = period_frames as f64 / f64::from(scene.rate_hz);
    let mut output = scene.primary.clone();
    let callback = |(index, primary): (usize, &mut [f32])| {
        let block: Vec<_> =
            references.iter().map(|reference| &reference[index * period_frames..][..primary.len()]).collect();
        let block = block.concat();
        let start = Instant::now();
        engine.process(primary, &block);
        // What the input callback reads for its reports.
        std::hint::black_box(engine.findings());
        start.elapsed().as_secs_f64() / period_seconds
    };
    let shares = output.chunks_mut(period_frames).enumerate().map(callback).collect();
    (shares, signals::delayed(&output, -(engine.latency_frames() as i64)))
}

/// Prints one row of the table.
fn measure(name: &str, scene: &Scene, algorithm: Algorithm, period_frames: usize) {
    let runs = [(); RUNS].map(|()| run(scene, algorithm, period_frames));
    let calls = runs[0].0.len();
    let own = (0..calls).map(|call| 100.0 * runs.iter().map(|(shares, _)| shares[call]).fold(1e9, f64::min));
    let (own_mean, own_worst) = (own.clone().sum::<f64>() / calls as f64, own.fold(0.0, f64::max));
    let mut shares: Vec<_> = runs.iter().flat_map(|(shares, _)| shares).copied().collect();
    shares.sort_by(f64::total_cmp);
    let at = |percent: f64| shares[((shares.len() - 1) as f64 * percent / 100.0).ceil() as usize];
    let cells = PERCENTILES.map(|percent| format!("{:.1}%", 100.0 * at(percent))).join(" | ");
    let score = scene.score_causal(&runs[0].1);
    println!(
        "| {name} | {} kHz | {period_frames} | {own_mean:.1}% | {cells} | {own_worst:.1}% | {score:.1} dB |",
        scene.rate_hz / 1000
    );
}

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let rows = [
        ("auto, half-second room", Algorithm::Auto, room as fn(&Take) -> Scene),
        ("auto, room and hum", Algorithm::Auto, room_and_hum),
        ("lms, 20 ms", Algorithm::Lms, room),
    ];
    println!("| Engine | Rate | Frames | Of one core | Median | 99% | 99.9% | Worst | Own worst | Score |");
    println!("{}|", "|---".repeat(10));
    for (name, algorithm, make) in rows.into_iter().filter(|(name, ..)| name.contains(&wanted)) {
        for rate_hz in [48_000, 96_000] {
            let scene = make(&Take::new(1, rate_hz, SECONDS));
            for period_frames in [32, 64] {
                measure(name, &scene, algorithm, period_frames);
            }
        }
    }
    for references in REFERENCES {
        let name = format!("auto, machines with references: {references}");
        if name.contains(&wanted) {
            let take = Take::new(1, 48_000, SECONDS);
            measure(&name, &take.machines_scene(take.voice(), references), Algorithm::Auto, 64);
        }
    }
}
