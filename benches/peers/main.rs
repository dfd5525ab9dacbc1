//! unhum at its defaults beside FFmpeg's `anlms` and SpeexDSP, in depth and in processor time.
//!
//!     cargo bench --bench peers             # both tables
//!     cargo bench --bench peers -- speed    # or only `depth`

mod speex;
#[path = "../support/mod.rs"]
mod support;

use signals::{Scene, Take, rms, sum, through};
use speex::Speex;
use support::{Files, instruction_sets, nanoseconds_each};

const ANLMS_TAPS: [usize; 3] = [256, 1024, 4096];
const ANLMS_STEPS: [f64; 4] = [0.001, 0.005, 0.03, 0.2];
const SPEEX_FRAMES: [usize; 5] = [128, 256, 512, 1024, 2048];
const SPEEX_TAILS: [usize; 3] = [2048, 4096, 16_384];

fn hum(take: Take) -> Scene {
    take.hum_scene(take.voice(), 50.0)
}

fn duct(take: Take) -> Scene {
    take.fan_scene(take.voice(), &take.short_path(400))
}

fn scenes() -> [(&'static str, Scene); 6] {
    let (wide, narrow) = (|seed| Take::new(seed, 48_000, 20.0), |seed| Take::new(seed, 16_000, 20.0));
    let (notes, room, music, both) = (wide(2), narrow(4), narrow(5), narrow(6));
    let source = sum(&both.fan(), &both.hum(60.0));
    [
        ("hum, voice", hum(wide(1))),
        ("hum, held notes", notes.hum_scene(notes.held_notes(), 60.0)),
        ("fan in a duct, voice", duct(wide(3))),
        ("fan in a room, voice", room.fan_scene(room.voice(), &room.room(0.3))),
        ("fan in a room, music", music.fan_scene(music.music(), &music.room(0.3))),
        (
            "fan and hum, no pauses",
            both.mix(both.unbroken_voice(), &through(&source, &both.short_path(200)), &source),
        ),
    ]
}

/// The `out_mode` that gives the cleaned signal, which FFmpeg's versions name differently: with a silent
/// reference, it is the one that is not silent.
fn anlms_mode() -> &'static str {
    let scene = hum(Take::new(1, 16_000, 1.0));
    let files = Files::new(&Scene { reference: vec![0.0; scene.primary.len()], ..scene });
    files.anlms("out_mode=n");
    if rms(&files.output()) > 0.0 { "n" } else { "o" }
}

/// The best whole score and the best settled score among several outputs.
fn best(scene: &Scene, outputs: impl Iterator<Item = Vec<f32>>) -> [f64; 2] {
    outputs.fold([f64::MIN; 2], |[whole, settled], mut output| {
        output.resize(scene.primary.len(), 0.0);
        [whole.max(scene.score(&output)), settled.max(scene.score_causal(&output))]
    })
}

fn best_anlms(scene: &Scene, files: &Files, mode: &str) -> [f64; 2] {
    let grid = ANLMS_TAPS.into_iter().flat_map(|taps| ANLMS_STEPS.map(|step| (taps, step)));
    let outputs = grid.map(|(taps, step)| {
        files.anlms(&format!("order={taps}:mu={step}:eps=0.0001:out_mode={mode}"));
        files.output()
    });
    best(scene, outputs)
}

/// Speex always cuts the bass. It is scored against signals cut in the same way, so that this is no loss.
fn best_speex(scene: &Scene, speex: &Speex) -> [f64; 2] {
    let silence = vec![0.0; scene.primary.len()];
    let [wanted, primary] =
        [&scene.wanted, &scene.primary].map(|signal| speex.cancel(scene.rate_hz, signal, &silence, 128, 128));
    let grid = SPEEX_FRAMES.into_iter().flat_map(|frame| SPEEX_TAILS.map(|tail| (frame, tail)));
    let outputs =
        grid.map(|(frame, tail)| speex.cancel(scene.rate_hz, &scene.primary, &scene.reference, frame, tail));
    best(&Scene { wanted, primary, ..scene.clone() }, outputs)
}

fn compare_depth(speex: &Speex) {
    println!(
        "\nDecibels by which the error against the wanted signal fell. Each peer has its best setting for each figure."
    );
    println!("{:24}{:-^31}  {:-^31}", "", " whole file ", " live, after 3 s ");
    println!("{:24}{}", "", format!("{:>8}{:>8}{:>8}{:>7}  ", "unhum", "anlms", "Speex", "lead").repeat(2));
    let (mode, instruction_set) = (anlms_mode(), instruction_sets()[0].0);
    for (name, scene) in scenes() {
        let files = Files::new(&scene);
        let [two_pass, causal] = ["", "--causal"].map(|flags| {
            files.unhum(instruction_set, flags);
            files.output()
        });
        let ours = [scene.score(&two_pass), scene.score_causal(&causal)];
        let (anlms, speex) = (best_anlms(&scene, &files, mode), best_speex(&scene, speex));
        let cells = [0, 1].map(|column| {
            let (ours, anlms, speex) = (ours[column], anlms[column], speex[column]);
            format!("{ours:8.1}{anlms:8.1}{speex:8.1}{:+7.1}  ", ours - anlms.max(speex))
        });
        println!("{name:24}{}", cells.concat());
    }
}

fn compare_speed(speex: &Speex) {
    println!(
        "\nProcessor time in ns a sample at 48 kHz, and how many times faster than Speex. For unhum and anlms"
    );
    println!(
        "(1024 taps) it is the whole command; for Speex (frames of 128, a tail of 4096), the library alone."
    );
    println!("{:24}{:>8}{:>8}  {:8}{:>15}{:>15}", "", "anlms", "Speex", "", "--causal", "two-pass");
    let take = Take::new(7, 48_000, 60.0);
    for (name, scene) in [("hum, voice", hum(take)), ("fan in a duct, voice", duct(take))] {
        let (files, samples) = (Files::new(&scene), scene.primary.len());
        let anlms = nanoseconds_each(samples, 1, || files.anlms("order=1024:mu=0.005"));
        let speex = nanoseconds_each(samples, 3, || {
            speex.cancel(scene.rate_hz, &scene.primary, &scene.reference, 128, 4096);
        });
        for (instruction_set, _) in instruction_sets() {
            let cells = ["--causal", ""].map(|flags| {
                let time = nanoseconds_each(samples, 3, || files.unhum(instruction_set, flags));
                format!("{time:9.0}{:5.1}×", speex / time)
            });
            println!("{name:24}{anlms:8.0}{speex:8.0}  {instruction_set:8}{}", cells.concat());
        }
    }
}

fn main() {
    let asked = |table: &str| std::env::args().any(|argument| argument == table);
    let speex = Speex::load();
    if !asked("speed") {
        compare_depth(&speex);
    }
    if !asked("depth") {
        compare_speed(&speex);
    }
}
