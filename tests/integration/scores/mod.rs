//! Holds the default canceller to a table of scores: every case, on files and live, at two rates and under each
//! instruction set. `scripts/rescore` rewrites the table. For a quick look, `CASES=prefix` runs some of it, and
//! `UNHUM_SIMD=best` one instruction set.

mod accidents;
mod faders;
mod feeds;
mod leaks;
mod lookalikes;
mod several;
mod steady;

use std::{collections::BTreeMap, env, fs};

use rayon::prelude::*;
use signals::{Scene, Take, wav};

use crate::support::{Scratch, stderr};

const TABLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/scores/scores.tsv");
const RATES_HZ: [u32; 2] = [16_000, 48_000];
const SECONDS: f64 = 12.0;
/// Values of `UNHUM_SIMD`. One that the host lacks stands for its best.
const INSTRUCTION_SETS: [&str; 3] = ["best", "avx2", "baseline"];
const MODES: [&str; 2] = ["", "--causal"];
const TOLERANCE_DB: f64 = 1.0;
/// Past this, scores differ by rounding alone.
const HIGHEST_DB: f64 = 80.0;
/// These three hold whatever the table says, so that rewriting it cannot accept harm.
const LOUDEST_BURST_DB: f64 = 6.0;
const LEAST_SPARED_DB: f64 = 50.0;
const LEAST_DB: f64 = -0.5;

/// A name, and how to make the scene. An empty reference stands for none.
type Case = (&'static str, fn(Take) -> Scene);

/// For each case and rate, the score of each mode.
type Table = BTreeMap<(String, u32), [f64; 2]>;

/// The score of one mode under each instruction set, and the worst burst.
fn measure(scene: &Scene, mode: &str) -> (Vec<f64>, f64) {
    let scratch = Scratch::new();
    scene.save(scratch.path(""));
    let reference = if scene.reference.is_empty() { "" } else { "reference.wav" };
    let mut burst = f64::MIN;
    let sets = env::var("UNHUM_SIMD").map_or(INSTRUCTION_SETS.map(String::from).to_vec(), |one| vec![one]);
    let scores = sets.iter().map(|instructions| {
        let mut command =
            scratch.command(&format!("process primary.wav {reference} -o out.wav --force {mode}"));
        let run = command.env("UNHUM_SIMD", instructions).output().unwrap();
        assert!(run.status.success(), "{}", stderr(&run));
        let output = wav::load_mono(scratch.path("out.wav"));
        burst = burst.max(scene.burst(&output));
        HIGHEST_DB.min(if mode.is_empty() { scene.score(&output) } else { scene.score_causal(&output) })
    });
    (scores.collect(), burst)
}

fn read_table() -> Table {
    let row = |line: &str| {
        let [name, rate, file, live] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("bad row: {line}")
        };
        ((name.to_owned(), rate.parse().unwrap()), [file, live].map(|score| score.parse().unwrap()))
    };
    fs::read_to_string(TABLE).unwrap().lines().skip(1).map(row).collect()
}

fn write_table(table: &Table) {
    let rows =
        table.iter().map(|((name, rate), [file, live])| format!("{name}\t{rate}\t{file:.1}\t{live:.1}\n"));
    fs::write(TABLE, format!("case\trate_hz\tfile_db\tlive_db\n{}", rows.collect::<String>())).unwrap();
}

#[test]
fn every_case_keeps_its_score() {
    let cases = [
        steady::CASES,
        lookalikes::CASES,
        accidents::CASES,
        faders::CASES,
        feeds::CASES,
        leaks::CASES,
        several::CASES,
    ]
    .concat();
    let (prefix, rewrites) = (env::var("CASES").unwrap_or_default(), env::var_os("RESCORE").is_some());
    let chosen = cases.iter().filter(|(name, _)| name.starts_with(&prefix));
    let runs: Vec<_> = chosen.flat_map(|case| RATES_HZ.map(|rate_hz| (case, rate_hz))).collect();
    assert!(!runs.is_empty(), "no case starts with {prefix}");
    let results: Vec<_> = runs
        .par_iter()
        .map(|&(&(name, build), rate_hz)| {
            // Every case has sounds of its own.
            let scene = build(Take::new(name.bytes().map(u64::from).sum(), rate_hz, SECONDS));
            (name, rate_hz, scene.primary == scene.wanted, MODES.map(|mode| measure(&scene, mode)))
        })
        .collect();

    let (mut table, mut faults) = (read_table(), Vec::new());
    table.retain(|(name, _), _| cases.iter().any(|case| case.0 == name));
    for (name, rate_hz, is_clean, modes) in results {
        let held = table.entry((name.to_owned(), rate_hz)).or_insert([f64::NAN; 2]);
        for ((mode, (scores, burst)), held) in ["file", "live"].iter().zip(modes).zip(held) {
            let [lowest, highest] =
                [f64::min, f64::max].map(|pick| scores.iter().copied().reduce(pick).unwrap());
            if rewrites {
                *held = lowest;
            }
            let keeps =
                lowest >= *held - TOLERANCE_DB && lowest <= *held + TOLERANCE_DB.max(highest - lowest);
            if !keeps
                || burst > LOUDEST_BURST_DB
                || lowest < if is_clean { LEAST_SPARED_DB } else { LEAST_DB }
            {
                faults.push(format!(
                    "{name} {rate_hz} {mode}: {scores:.1?}, table {held:.1}, burst {burst:.0}"
                ));
            }
        }
    }
    if rewrites {
        write_table(&table);
    }
    assert!(faults.is_empty(), "if a score has moved for good, run scripts/rescore\n{}", faults.join("\n"));
}
