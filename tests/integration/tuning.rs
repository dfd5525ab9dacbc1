//! `unhum tune`, `--report` and the warnings about wiring, as their users meet them.

use std::{fs, os::unix::fs::MetadataExt, process::Command};

use serde_json::Value;
use signals::{Scene, Take, delayed, drifted, scaled, sum, wav};
use unhum_core::{Algorithm, Engine, Settings, Step, StreamFormat};

use crate::support::{Scratch, stderr, warning_kinds};

const TUNE: &str = "tune primary.wav reference.wav";
const PROCESS: &str = "process primary.wav reference.wav -o out.wav --force";

fn folder_with(scene: &Scene) -> Scratch {
    let scratch = Scratch::new();
    scene.save(scratch.path(""));
    scratch
}

fn duct(seconds: f64) -> Scene {
    let take = Take::new(3, 8_000, seconds);
    take.duct_scene(60)
}

fn number(result: &Value, key: &str) -> f64 {
    result[key].as_f64().unwrap_or_else(|| panic!("no number `{key}` in {result}"))
}

fn true_score(scene: &Scene, algorithm: Algorithm, taps: usize, step: f64) -> f64 {
    let settings = Settings { algorithm, taps: Some(taps), step: Step::Fixed(step), ..Settings::default() };
    let format = StreamFormat { rate_hz: scene.rate_hz, primaries: 1, references: scene.references().len() };
    let mut output = scene.primary.clone();
    Engine::new(&settings, format).unwrap().process(&mut output, &scene.reference);
    scene.score(&output)
}

fn best_of_a_sweep(scene: &Scene, algorithm: Algorithm, lengths: &[usize]) -> f64 {
    let mean_square = f64::from(signals::rms(&scene.reference)).powi(2) * scene.references().len() as f64;
    let scores = lengths.iter().flat_map(|&taps| {
        let bound = if algorithm == Algorithm::Nlms { 2.0 } else { 2.0 / (taps as f64 * mean_square) };
        (0..13).map(move |halvings| true_score(scene, algorithm, taps, 0.1 * bound / 2f64.powi(halvings)))
    });
    scores.fold(f64::MIN, f64::max)
}

#[test]
fn the_advice_is_near_the_best_of_a_sweep_and_delivers_what_it_promises() {
    let take = Take::new(4, 8_000, 15.0);
    let slipping = duct(15.0);
    let scenes = [
        ("duct", duct(15.0)),
        ("hum", take.hum_scene(take.voice(), 50.0)),
        ("hum under notes", take.hum_scene(take.held_notes(), 60.0)),
        ("room", take.fan_scene(take.voice(), &take.room(0.3))),
        ("drift", Scene { reference: drifted(&slipping.reference, 100.0), ..slipping }),
        ("two machines", take.machines_scene(take.voice(), 2)),
        ("useless references", take.among_useless_references(duct(15.0))),
    ];
    for (name, scene) in scenes {
        let advice = folder_with(&scene).json(TUNE);
        let score =
            true_score(&scene, Algorithm::Lms, number(&advice, "taps") as usize, number(&advice, "step"));
        let best = best_of_a_sweep(&scene, Algorithm::Lms, &[16, 64, 160, 512, 2048]);
        assert!(score > best - 2.0, "{name}: {score} against {best} with {advice}");
        assert!((number(&advice, "cancellable_db") - score).abs() < 2.0, "{name}: {score} with {advice}");
        assert!(number(&advice, "expected_db") < score + 2.0, "{name}: {score} with {advice}");
        assert!(number(&advice, "descent_bound") >= number(&advice, "step_bound"), "{name}: {advice}");
        assert!((0.0..15.0).contains(&number(&advice, "settling_seconds")), "{name}: {advice}");
        assert_eq!(warning_kinds(&advice), [""; 0], "{name}");
    }
}

#[test]
fn a_faint_reference_is_pointed_out_and_counts_for_the_best_fixed_filter() {
    let take = Take::new(5, 8_000, 12.0);
    let others = [take, take.with_seed(6)];
    let [first, second] = others.map(|take| signals::through(&take.fan(), &take.short_path(60)));
    let mut scene = take.mix_several(take.voice(), &sum(&first, &second), &others.map(|take| take.fan()));
    scene.reference[take.frames..].iter_mut().for_each(|sample| *sample *= 0.01);
    let scratch = folder_with(&scene);
    let advice = scratch.json(&format!("{TUNE} --taps 64"));
    let depths = ["expected_db", "auto_step_db", "wiener_db"].map(|key| number(&advice, key));
    assert!(depths[0] < 6.0 && depths[1] > 9.0 && depths[2] > 20.0, "{advice}");
    assert!((advice["power_shares"][1].as_f64().unwrap() / 1e-4 - 1.0).abs() < 0.1, "{advice}");
    let said = scratch.exits(0, &format!("{TUNE} --taps 64 --report tune.html"));
    assert!(said.contains("levels differ by 40 dB") && said.contains("64 taps a reference"), "{said}");
}

#[test]
fn given_taps_are_kept_and_a_given_step_is_judged() {
    let scene = duct(10.0);
    let advice = folder_with(&scene).json(&format!("{TUNE} --algorithm nlms --taps 100 --step 0.2"));
    assert_eq!(
        (&advice["algorithm"], &advice["taps"], &advice["step_bound"]),
        (&"nlms".into(), &100.into(), &2.0.into())
    );
    let score = |step| true_score(&scene, Algorithm::Nlms, 100, step);
    assert!(score(number(&advice, "step")) > best_of_a_sweep(&scene, Algorithm::Nlms, &[100]) - 1.0);
    assert!((number(&advice, "given_step_db") - score(0.2)).abs() < 1.0, "{advice}");
}

#[test]
fn a_long_recording_that_starts_silent_gets_a_step_for_its_length() {
    let mut scene = duct(110.0);
    let silence = 20 * scene.rate_hz as usize;
    scene.reference[..silence].fill(0.0);
    scene.primary[..silence].copy_from_slice(&scene.wanted[..silence]);
    let scratch = folder_with(&scene);
    // Many channels shorten the stretch that is searched, which makes this recording a long one.
    wav::save(scratch.path("primary.wav"), scene.rate_hz, &[&scene.primary[..]; 8]);
    let advice = scratch.json(&format!("{TUNE} --taps 64"));
    let score = true_score(&scene, Algorithm::Lms, 64, number(&advice, "step"));
    assert!(score > best_of_a_sweep(&scene, Algorithm::Lms, &[64]) - 1.0, "{advice}");
    assert_eq!(number(&advice, "to_seconds"), 110.0);
}

#[test]
fn written_advice_keeps_the_comments_and_is_what_process_then_uses() {
    let scratch = folder_with(&duct(6.0));
    fs::write(scratch.path("my.toml"), "# the workshop\nstep = 0.5 # a guess\n\n[live]\nbuffer = 64\n")
        .unwrap();
    let advice = scratch.json(&format!("{TUNE} --write my.toml"));
    let text = fs::read_to_string(scratch.path("my.toml")).unwrap();
    assert!(["# the workshop", "# a guess", "buffer = 64"].iter().all(|kept| text.contains(kept)), "{text}");
    let run = scratch.json(&format!("{PROCESS} --config my.toml"));
    for key in ["algorithm", "taps", "step", "trace", "step_bound"] {
        assert_eq!(run[key], advice[key], "{key}");
    }
    assert_eq!(warning_kinds(&run), [""; 0]);
}

#[test]
fn writing_an_lms_that_measured_worse_than_auto_says_so() {
    let scratch = folder_with(&duct(6.0));
    let advice = scratch.json(&format!("{TUNE} --write my.toml"));
    let (lms_db, auto_db) = (number(&advice, "expected_db"), number(&advice, "auto_db"));
    assert!(lms_db < auto_db && warning_kinds(&advice) == ["worse_than_auto"], "{advice}");
    let said = scratch.exits(0, &format!("{TUNE} --write my.toml"));
    assert!(
        said.contains(&format!("worse than `auto` on this recording: {lms_db:.1} dB against {auto_db:.1}")),
        "{said}"
    );
    assert_eq!(warning_kinds(&scratch.json(TUNE)), [""; 0]);
}

#[test]
fn with_nothing_to_remove_the_config_is_left_alone() {
    let take = Take::new(1, 8_000, 6.0);
    let scratch = folder_with(&take.clean_scene(take.voice(), &take.fan()));
    let advice = scratch.json(&format!("{TUNE} --write my.toml"));
    assert_eq!(warning_kinds(&advice), ["unrelated_reference", "nothing_to_tune"]);
    assert!(!scratch.path("my.toml").exists());
}

#[test]
fn what_cannot_be_tuned_or_written_is_refused_and_nothing_is_lost() {
    let scene = duct(2.0);
    let scratch = folder_with(&scene);
    wav::save(scratch.path("silence.wav"), scene.rate_hz, &[&scaled(&scene.reference, 0.0)]);
    fs::hard_link(scratch.path("primary.wav"), scratch.path("link.html")).unwrap();
    fs::write(scratch.path("notes.txt"), "not a config").unwrap();
    assert!(scratch.exits(2, "tune primary.wav").contains("without a reference"));
    assert!(scratch.exits(1, "tune primary.wav silence.wav").contains("silent"));
    for arguments in
        ["--write primary.wav", "--write notes.txt", "--report primary.wav", "--report link.html"]
    {
        scratch.exits(2, &format!("{TUNE} {arguments}"));
    }
    scratch.exits(2, &format!("{PROCESS} --report link.html"));
    assert_eq!(wav::load_mono(scratch.path("primary.wav")), scene.primary);
    assert_eq!(fs::read_to_string(scratch.path("notes.txt")).unwrap(), "not a config");
}

#[test]
fn odd_lengths_and_rates_give_advice_and_a_page_of_finite_numbers() {
    for (rate_hz, seconds) in [(8_000, 0.001), (8_000, 0.01), (250, 20.0), (192_000, 0.3)] {
        let take = Take::new(1, rate_hz, seconds);
        let scratch = folder_with(&take.fan_scene(take.with_seed(2).hiss(0.01), &[0.5, 0.3]));
        let advice = scratch.json(&format!("{TUNE} --report page.html"));
        assert!(
            number(&advice, "step") < number(&advice, "step_bound") && number(&advice, "expected_db") >= -1.0,
            "{advice}"
        );
        let page = fs::read_to_string(scratch.path("page.html")).unwrap();
        let mut outside_of_files = page.split('"').filter(|part| !part.starts_with("data:"));
        assert!(
            outside_of_files.all(|part| !part.contains("NaN") && !part.contains("inf")),
            "{rate_hz} Hz, {seconds} s"
        );
    }
}

#[test]
fn process_names_each_mistake_under_every_algorithm() {
    let scene = duct(8.0);
    let with = |reference| Scene { reference, ..scene.clone() };
    let clipped = scene.reference.iter().map(|sample| (8.0 * sample).clamp(-1.0, 1.0)).collect();
    let mistakes = [
        (Some("swapped"), Scene { primary: scene.reference.clone(), ..with(scene.primary.clone()) }),
        (Some("reference_leak"), with(sum(&scene.reference, &scaled(&delayed(&scene.wanted, 10), 0.4)))),
        (Some("unrelated_reference"), with(Take::new(9, 8_000, 8.0).hiss(0.1))),
        (Some("clipping"), with(clipped)),
        (None, scene.clone()),
    ];
    for (kind, scene) in mistakes {
        let scratch = folder_with(&scene);
        for flags in ["", "--causal", "--algorithm lms"] {
            assert_eq!(
                warning_kinds(&scratch.json(&format!("{PROCESS} {flags}"))),
                kind.as_slice(),
                "{flags}"
            );
        }
    }
}

/// Opens a page in headless Chromium, and gives what `script` returns once everything has loaded.
fn in_a_browser(scratch: &Scratch, page: &str, script: &str) -> Value {
    // The page itself may run no script, so one around it looks in.
    let onlooker = format!(
        r#"<meta charset="utf-8"><script>function look(page) {{ {script} }}
        onload = () => console.log("SEEN" + JSON.stringify(look(frames[0].document)) + "SEEN");</script>
        <iframe width="1100" height="3000" src="{page}"></iframe>"#
    );
    fs::write(scratch.path("onlooker.html"), onlooker).unwrap();
    let offline = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                   --disable-component-update --disable-sync";
    let output = Command::new("chromium")
        .args(offline.split_whitespace())
        .args((fs::metadata(scratch.path("onlooker.html")).unwrap().uid() == 0).then_some("--no-sandbox"))
        .args(["--allow-file-access-from-files", "--enable-logging=stderr", "--dump-dom"])
        .arg(format!("--user-data-dir={}", scratch.path("profile").display()))
        .arg(scratch.path("onlooker.html"))
        .output()
        .expect("this test needs `chromium` on PATH");
    let log = stderr(&output);
    assert_eq!(log.matches(":CONSOLE").count(), 1, "the page should raise no complaint: {log}");
    serde_json::from_str(log.split("SEEN").nth(1).expect("the script ran")).unwrap()
}

#[test]
fn both_reports_show_their_plots_and_players_in_a_browser() {
    let scratch = folder_with(&duct(20.0));
    let name = "<b>&amp;'x.wav";
    fs::rename(scratch.path("primary.wav"), scratch.path(name)).unwrap();
    let script = "const all = (selector) => [...page.querySelectorAll(selector)];
        return {
            heading: page.querySelector('h1').textContent,
            titles: all('h2').map((title) => title.firstChild.textContent),
            seconds: all('audio').map((audio) => audio.duration),
            curves: all('polyline').map((curve) => curve.getBBox().width),
            marks: all('.marked').map((mark) => mark.textContent),
            sources: all('[src], [href]').map((part) => (part.src ?? part.href.baseVal).split(';')[0]),
        };";
    let shared =
        ["Spectrogram before", "Spectrogram after", "Average spectrum", "Depth over time", "Learnt path"];
    for (command, own) in
        [("tune", &["Depth against step", "Learning curve"][..]), ("process -o out.wav", &[])]
    {
        scratch.json(&format!("{command} {name} reference.wav --report page.html"));
        let seen = in_a_browser(&scratch, "page.html", script);
        let list = |key: &str| seen[key].as_array().unwrap();
        assert_eq!(seen["heading"], format!("unhum {name}"));
        assert!(shared.iter().chain(own).all(|&title| list("titles").contains(&title.into())), "{seen}");
        assert_eq!(list("seconds"), &[12; 3]);
        assert!(list("curves").iter().all(|width| width.as_f64() > Some(200.0)), "{seen}");
        assert_eq!(list("sources"), &[["data:audio/wav"; 3].as_slice(), &["data:image/png"; 2]].concat());
        assert_eq!(
            ["2/tr(R)", "2/λmax"].map(|bound| list("marks").contains(&bound.into())),
            [!own.is_empty(); 2]
        );
    }
}

#[test]
fn a_report_does_not_grow_with_the_recording() {
    let [short, long] = [40.0, 320.0].map(|seconds| {
        let scratch = folder_with(&duct(seconds));
        scratch.json(&format!("{PROCESS} --algorithm lms --report page.html"));
        fs::metadata(scratch.path("page.html")).unwrap().len()
    });
    assert!(long < short + short / 5 && long < 2_000_000, "{short} and {long} bytes");
}
