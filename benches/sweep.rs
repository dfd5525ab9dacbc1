//! The processor time and the memory of every job, as one thing at a time is varied from an ordinary take.
//!
//!     cargo bench --bench sweep                       # every job, on all but the long takes
//!     cargo bench --bench sweep -- lms 3-min 30-min   # only the jobs and the takes that are named
//!
//! It needs FFmpeg. The longest take fills 1.6 GB of the temporary folder.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use signals::{Take, scaled, wav};
use unhum::{Channel, Config, Engine, Format, Settings};

/// Longer takes are this much audio, over and over.
const LOOP_SECONDS: f64 = 30.0;
/// The arguments by which this program runs a job and reports its cost, or is itself the job.
const MEASURE: &str = "--measure";
const CALL: &str = "--call";

const JOBS: [(&str, &str); 7] = [
    ("lms", "process take -o out.wav --force --taps 256"),
    ("causal", "process take -o out.wav --force --causal"),
    ("two-pass", "process take -o out.wav --force"),
    ("tune", "tune take"),
    ("report", "process take -o out.wav --force --report out.html"),
    ("clean_file", "--call clean_file"),
    ("engine", "--call engine"),
];

#[derive(Clone, Copy)]
enum Sound {
    Fan,
    Room,
    Hum,
    Silence,
    Denormals,
}

#[derive(Clone, Copy)]
struct Case {
    seconds: f64,
    rate_hz: u32,
    primaries: usize,
    sound: Sound,
    /// FFmpeg's names for the container and the codec.
    format: (&'static str, &'static str),
}

const ORDINARY: Case = Case {
    seconds: LOOP_SECONDS,
    rate_hz: 48_000,
    primaries: 1,
    sound: Sound::Fan,
    format: ("wav", "pcm_s24le"),
};
const FLOAT: Case = Case { format: ("wav", "pcm_f32le"), ..ORDINARY };

const CASES: [(&str, Case); 19] = [
    ("ordinary", ORDINARY),
    ("room", Case { sound: Sound::Room, ..ORDINARY }),
    ("hum", Case { sound: Sound::Hum, ..ORDINARY }),
    ("silence", Case { sound: Sound::Silence, ..FLOAT }),
    ("denormals", Case { sound: Sound::Denormals, ..FLOAT }),
    ("8-kHz", Case { rate_hz: 8000, ..ORDINARY }),
    ("192-kHz", Case { rate_hz: 192_000, ..ORDINARY }),
    ("8-primaries", Case { primaries: 8, ..ORDINARY }),
    ("u8", Case { format: ("wav", "pcm_u8"), ..ORDINARY }),
    ("s16", Case { format: ("wav", "pcm_s16le"), ..ORDINARY }),
    ("s32", Case { format: ("wav", "pcm_s32le"), ..ORDINARY }),
    ("f32", FLOAT),
    ("f64", Case { format: ("wav", "pcm_f64le"), ..ORDINARY }),
    ("flac", Case { format: ("flac", "flac"), ..ORDINARY }),
    ("aiff", Case { format: ("aiff", "pcm_s24be"), ..ORDINARY }),
    ("1-s", Case { seconds: 1.0, ..ORDINARY }),
    ("3-min", Case { seconds: 180.0, ..ORDINARY }),
    ("30-min", Case { seconds: 1800.0, ..ORDINARY }),
    ("hour", Case { seconds: 3600.0, ..ORDINARY }),
];

fn main() {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [MEASURE, program, arguments @ ..] => measure(program, arguments),
        [CALL, "clean_file", ..] => call_clean_file(),
        [CALL, "engine", seconds] => call_engine(seconds.parse().unwrap()),
        names => sweep(names),
    }
}

fn sweep(names: &[&str]) {
    let (mut jobs, mut cases) = (JOBS.to_vec(), CASES.to_vec());
    for name in names {
        let known = jobs.iter().any(|job| job.0 == *name) || cases.iter().any(|case| case.0 == *name);
        assert!(known, "{name} is none of {:?} and {:?}", JOBS.map(|job| job.0), CASES.map(|case| case.0));
    }
    if jobs.iter().any(|job| names.contains(&job.0)) {
        jobs.retain(|job| names.contains(&job.0));
    }
    let any_named = cases.iter().any(|case| names.contains(&case.0));
    cases.retain(|(name, case)| if any_named { names.contains(name) } else { case.seconds <= LOOP_SECONDS });

    println!("Processor time in ns for each cleaned sample, and peak memory in MB\n");
    println!("{:12}{}", "", jobs.iter().map(|(name, _)| format!("{name:>16}")).collect::<String>());
    for (name, case) in cases {
        let folder = tempfile::tempdir().unwrap();
        case.save(folder.path());
        let cells = jobs.iter().map(|(_, arguments)| {
            let (seconds, megabytes) = case.cost(arguments, folder.path());
            let samples = case.seconds * f64::from(case.rate_hz) * case.primaries as f64;
            format!("{:10.1} {megabytes:5.0}", 1e9 * seconds / samples)
        });
        println!("{name:12}{}", cells.collect::<String>());
    }
}

impl Case {
    /// Writes `take`, whose first channel is the reference, and the float `loop.wav` that it is made from.
    fn save(self, folder: &Path) {
        let take = Take::new(5, self.rate_hz, self.seconds.min(LOOP_SECONDS));
        let scenes = (0..self.primaries as u64).map(|seed| {
            let own = take.with_seed(100 + seed);
            match self.sound {
                Sound::Room => take.fan_scene(own.voice(), &own.room(0.3)),
                Sound::Hum => take.hum_scene(own.voice(), 50.0),
                _ => take.fan_scene(own.voice(), &own.short_path(48)),
            }
        });
        let scenes: Vec<_> = scenes.collect();
        let gain = match self.sound {
            Sound::Silence => 0.0,
            Sound::Denormals => f32::MIN_POSITIVE,
            _ => 1.0,
        };
        let signals = [&scenes[0].reference].into_iter().chain(scenes.iter().map(|scene| &scene.primary));
        let channels: Vec<_> = signals.map(|signal| scaled(signal, gain)).collect();
        wav::save(
            folder.join("loop.wav"),
            self.rate_hz,
            &channels.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        );

        let (container, codec) = self.format;
        let arguments = format!(
            "-v error -stream_loop -1 -i loop.wav -t {} -f {container} -c:a {codec} take",
            self.seconds
        );
        let status = Command::new("ffmpeg").args(arguments.split(' ')).current_dir(folder).status();
        assert!(status.expect("FFmpeg is installed").success());
    }

    /// The seconds and megabytes of one job. Peak memory is only known for all of a process's children
    /// together, so each job gets a parent of its own.
    fn cost(self, arguments: &str, folder: &Path) -> (f64, f64) {
        let this = env::current_exe().unwrap();
        let mut command = Command::new(&this);
        command.arg(MEASURE).current_dir(folder).stderr(Stdio::inherit());
        match arguments.starts_with(CALL) {
            true => command.arg(&this).args(arguments.split(' ')).arg(self.seconds.to_string()),
            false => command
                .arg(env!("CARGO_BIN_EXE_unhum"))
                .args(arguments.split(' '))
                .arg("--reference-channel=1"),
        };
        serde_json::from_slice(&command.output().unwrap().stdout).unwrap_or((f64::NAN, f64::NAN))
    }
}

/// Prints nothing for a job that fails, as `tune` must on silence.
fn measure(program: &str, arguments: &[&str]) {
    let output = Command::new(program).args(arguments).output().unwrap();
    if !output.status.success() {
        return eprint!("{}", String::from_utf8_lossy(&output.stderr));
    }
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    let bytes_per_unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    println!("[{seconds}, {}]", usage.max_rss() as f64 * bytes_per_unit / 1e6);
}

fn call_clean_file() {
    let config =
        Config { reference_channel: Some(Channel::Number(1)), force: Some(true), ..Config::default() };
    unhum::clean_file("take".as_ref(), None, "out.wav".as_ref(), &config).unwrap();
}

/// The default engine in blocks of 128 frames. Loading the loop into memory is counted too.
fn call_engine(seconds: f64) {
    let wav::Wav { rate_hz, channels, .. } = wav::load("loop.wav");
    let (reference, primaries) = channels.split_first().unwrap();
    let format = Format { rate_hz, primaries: primaries.len(), has_reference: true };
    let (mut engine, mut block) = (Engine::new(&Settings::default(), format).unwrap(), Vec::new());
    let starts = (0..reference.len() - 127).step_by(128).cycle();
    for start in starts.take((seconds * f64::from(rate_hz)) as usize / 128) {
        block.clear();
        primaries.iter().for_each(|primary| block.extend_from_slice(&primary[start..][..128]));
        engine.process(&mut block, &reference[start..][..128]);
    }
}
