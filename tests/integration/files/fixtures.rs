//! Recordings for the tests, and other programs' views of them.

use std::{fs, process::Command};

use signals::{Scene, Take, wav};

use crate::support::{Scratch, stderr};

pub const RATE_HZ: u32 = 8000;
/// Plain LMS that learns a `scene` within a second.
pub const LMS: &str = "--taps 16 --step 0.05";

/// A voice under hiss that comes through a short path.
pub fn scene(seed: u64, seconds: f64) -> Scene {
    let take = Take::new(seed, RATE_HZ, seconds);
    let hiss = signals::through(&take.hiss(0.1), &[0.5, 0.5]);
    take.mix(signals::scaled(&take.voice(), 0.2), &signals::through(&hiss, &[0.1, 0.5, -0.3, 0.2]), &hiss)
}

/// A folder with a scene as `primary.wav` and `reference.wav`, both as `pair.wav`, and `silence.wav`.
pub fn with_scene(seconds: f64) -> (Scratch, Scene) {
    let (scratch, scene) = (Scratch::new(), scene(1, seconds));
    scene.save(scratch.path(""));
    scratch.save("pair.wav", &[&scene.primary, &scene.reference]);
    scratch.save("silence.wav", &[&vec![0.0; scene.primary.len()]]);
    (scratch, scene)
}

impl Scratch {
    pub fn save(&self, name: &str, channels: &[&[f32]]) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        wav::save(self.path(name), RATE_HZ, channels);
    }

    pub fn load(&self, name: &str) -> Vec<Vec<f32>> {
        wav::load(self.path(name)).channels
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("")).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// A shell that will run `script` here, in which `unhum` is the program under test.
    pub fn shell_command(&self, script: &str) -> Command {
        let mut shell = Command::new("bash");
        let script = format!("set -o pipefail; unhum() {{ \"$UNHUM\" \"$@\"; }}; {script}");
        shell.args(["-c", &script]).env("UNHUM", env!("CARGO_BIN_EXE_unhum")).current_dir(self.path(""));
        shell
    }

    /// Runs a script that must succeed, and gives its standard output.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Vec<u8> {
        let output = self.shell_command(script).output().unwrap();
        assert!(output.status.success(), "{script}: {}", stderr(&output));
        output.stdout
    }

    /// The interleaved samples as FFmpeg reads them, each exact.
    #[track_caller]
    pub fn samples_by_ffmpeg(&self, name: &str) -> Vec<f64> {
        let bytes = self.shell(&format!("ffmpeg -nostdin -v error -i {name} -f f64le -"));
        bytes.as_chunks().0.iter().map(|&sample| f64::from_le_bytes(sample)).collect()
    }

    /// Sends a file through `process` with nothing to subtract, into `out.wav`, and gives the warnings on it.
    #[track_caller]
    pub fn pass_through(&self, name: &str) -> Vec<String> {
        self.save("nothing.wav", &[&[0.0]]);
        let result = self.json(&format!("process {name} nothing.wav -o out.wav --force {LMS}"));
        let kinds = crate::support::warning_kinds(&result).into_iter();
        kinds.filter(|kind| !kind.contains("reference") && *kind != "clipping").map(String::from).collect()
    }
}

pub fn chunk(id: &str, body: &[u8]) -> Vec<u8> {
    [id.as_bytes(), &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

pub fn riff(chunks: &[&[u8]]) -> Vec<u8> {
    chunk("RIFF", &[b"WAVE", &chunks.concat()[..]].concat())
}

/// A `fmt ` chunk, in which tag 1 is PCM and 3 is float.
pub fn format(tag: u16, channels: u16, rate_hz: u32, bits: u16) -> Vec<u8> {
    let frame_bytes = channels.wrapping_mul(bits.div_ceil(8));
    let rates = [rate_hz, rate_hz.wrapping_mul(frame_bytes.into())].map(u32::to_le_bytes).concat();
    let pair = |fields: [u16; 2]| fields.map(u16::to_le_bytes).concat();
    chunk("fmt ", &[pair([tag, channels]), rates, pair([frame_bytes, bits])].concat())
}

/// The body of the first chunk with this id, in a file whose sizes must all add up.
#[track_caller]
pub fn find_chunk<'a>(file: &'a [u8], id: &str) -> Option<&'a [u8]> {
    let size = |header: &[u8]| u32::from_le_bytes(header[4..8].try_into().unwrap()) as usize;
    assert_eq!(size(file) + 8, file.len());
    let (mut rest, mut found) = (&file[12..], None);
    while !rest.is_empty() {
        found = found.or(rest.starts_with(id.as_bytes()).then(|| &rest[8..][..size(rest)]));
        rest = &rest[8 + size(rest).next_multiple_of(2)..];
    }
    found
}

pub fn random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}
