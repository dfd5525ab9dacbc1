//! What the benchmarks share. They measure processor time, which other work on the machine disturbs least.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use fearless_simd::Level;
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use signals::{Scene, wav};

/// The seconds that this process and its finished children have used.
fn processor_seconds() -> f64 {
    let microseconds = |who| {
        let usage = getrusage(who).unwrap();
        (usage.user_time() + usage.system_time()).num_microseconds()
    };
    (microseconds(UsageWho::RUSAGE_SELF) + microseconds(UsageWho::RUSAGE_CHILDREN)) as f64 * 1e-6
}

/// The least processor time of several runs, in nanoseconds for each of `samples`.
pub fn nanoseconds_each(samples: usize, runs: usize, mut work: impl FnMut()) -> f64 {
    let run = |_| {
        let start = processor_seconds();
        work();
        processor_seconds() - start
    };
    (0..runs).map(run).fold(f64::INFINITY, f64::min) * 1e9 / samples as f64
}

/// The instruction sets worth comparing here, by the names that `UNHUM_SIMD` takes.
pub fn instruction_sets() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(avx2) = best.as_avx2() {
        let avx512 = best.as_avx512().map(|avx512| ("avx512", Level::Avx512(avx512)));
        return avx512.into_iter().chain([("avx2", Level::Avx2(avx2))]).collect();
    }
    vec![("native", best)]
}

/// A scene as a pair of 24-bit files, which programs clean into a third.
pub struct Files(tempfile::TempDir);

impl Files {
    pub fn new(scene: &Scene) -> Self {
        let folder = tempfile::tempdir().unwrap();
        wav::save_pcm(folder.path().join("primary.wav"), scene.rate_hz, &[&scene.primary], 24);
        wav::save_pcm(folder.path().join("reference.wav"), scene.rate_hz, &[&scene.reference], 24);
        Self(folder)
    }

    pub fn unhum(&self, instruction_set: &str, flags: &str) {
        let arguments = format!("process primary.wav reference.wav -o out.wav --force {flags}");
        run(
            Command::new(env!("CARGO_BIN_EXE_unhum")).env("UNHUM_SIMD", instruction_set),
            self.0.path(),
            &arguments,
        );
    }

    /// FFmpeg's `anlms` filter, with these options.
    pub fn anlms(&self, options: &str) {
        let arguments = format!(
            "-v error -y -i reference.wav -i primary.wav -filter_complex [0][1]anlms={options} -c:a pcm_s24le out.wav"
        );
        run(&mut Command::new("ffmpeg"), self.0.path(), &arguments);
    }

    /// What the last program wrote.
    pub fn output(&self) -> Vec<f32> {
        wav::load_mono(self.0.path().join("out.wav"))
    }
}

fn run(command: &mut Command, folder: &Path, arguments: &str) {
    let output = command.args(arguments.split_whitespace()).current_dir(folder).stdin(Stdio::null()).output();
    let output =
        output.unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs what is needed"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
