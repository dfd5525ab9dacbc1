//! A sound card made of a private `jackd -d dummy` behind ALSA.

use std::{
    env,
    fs::{
        File, {self},
    },
    os::unix::fs::MetadataExt,
    process::{Command, Stdio},
    thread,
};

use nix::sys::signal::Signal;
use signals::{Scene, Take, wav};

use super::{
    player,
    run::{Daemon, Run, tethered, wait_for},
};
use crate::support::Scratch;

/// A long period at a low rate, so that a busy machine still meets every deadline.
pub const RATE_HZ: u32 = 16_000;
pub const PERIOD: usize = 512;
/// Silence before and after the input, while the program starts and while its buffers empty.
const LEAD_FRAMES: usize = 24 * PERIOD;
const TAIL_FRAMES: usize = 8 * PERIOD;
/// JACK allows eight servers on a machine, and only the reuse of its name frees a killed one's place.
const SERVER_NAMES: usize = 3;

const ALSA_CONFIG: &str = r#"
pcm.raw {
    type jack
    capture_ports { 0 card:mic0 1 card:mic1 }
    playback_ports { 0 card:speaker0 1 card:speaker1 }
    hint { show on description "Test card, raw" }
}
pcm.default { type plug slave { pcm raw rate unchanged } }
pcm.mono {
    type jack
    capture_ports { 0 card:mic0 }
    playback_ports { 0 card:speaker0 }
    hint { show on description "Test card, mono" }
}
pcm.three {
    type jack
    capture_ports { 0 card:mic0 1 card:mic1 2 card:mic2 }
    playback_ports { 0 card:speaker0 1 card:speaker1 }
    hint { show on description "Three inputs" }
}
pcm.integers {
    type lfloat
    slave { pcm raw format FLOAT_LE }
    hint { show on description "Integers only" }
}
pcm.clockless { type null hint { show on description "No clock" } }
"#;

pub fn frames(seconds: f64) -> usize {
    (seconds * f64::from(RATE_HZ)) as usize
}

/// A voice over a fan that a short filter can cancel.
pub fn fan_scene(seconds: f64) -> Scene {
    let take = Take::new(3, RATE_HZ, seconds);
    take.duct_scene(24)
}

pub struct Card {
    player: Option<Daemon>,
    server: Option<Daemon>,
    name: String,
    frames: usize,
    pub scratch: Scratch,
    _reservation: File,
}

impl Card {
    /// A card that is not plugged in. This must come first in a test: see `player`.
    pub fn new() -> Self {
        player::take_over();
        let scratch = Scratch::new();
        fs::write(scratch.path("asound.conf"), ALSA_CONFIG).unwrap();
        let user = fs::metadata(scratch.path("")).unwrap().uid();
        let reserve = |index| {
            let name = format!("unhum-test-{user}-{index}");
            let file = File::create(env::temp_dir().join(format!("{name}.lock"))).unwrap();
            file.try_lock().ok().map(|()| (name, file))
        };
        let (name, reservation) = loop {
            match (0..SERVER_NAMES).find_map(reserve) {
                Some(reserved) => break reserved,
                None => thread::sleep(std::time::Duration::from_millis(100)),
            }
        };
        Self { player: None, server: None, name, frames: 0, scratch, _reservation: reservation }
    }

    /// Starts the server. The input rolls once a program listens.
    pub fn plug_in(&mut self, primary: &[f32], reference: &[f32]) {
        self.plug_in_all(&[primary, reference]);
    }

    pub fn plug_in_all(&mut self, inputs: &[&[f32]]) {
        let padded: Vec<_> =
            inputs.iter().map(|&x| [&[0.0; LEAD_FRAMES], x, &[0.0; TAIL_FRAMES]].concat()).collect();
        wav::save(
            self.scratch.path(player::SOURCE),
            RATE_HZ,
            &Vec::from_iter(padded.iter().map(Vec::as_slice)),
        );
        self.frames = inputs[0].len();
        for file in [player::POSITION, player::HEARD] {
            let _ = fs::remove_file(self.scratch.path(file));
        }
        // With --sync, a client that is late holds up the card's clock and loses nothing.
        let jackd =
            format!("-n {} --no-realtime --sync -t 5000 -d dummy -r {RATE_HZ} -p {PERIOD}", self.name);
        self.server = Some(Daemon::start(tethered("jackd").args(jackd.split(' ')).stderr(Stdio::null())));
        let mut player = tethered(env::current_exe().unwrap());
        player.args(["--exact", thread::current().name().unwrap()]).stderr(Stdio::null());
        self.player =
            Some(Daemon::start(player.envs(self.environment()).env(player::FOLDER, self.scratch.path(""))));
        wait_for("the card (is jackd installed?)", || self.position());
    }

    /// Kills the server, as pulling a cable would.
    pub fn unplug(&mut self) {
        self.signal(Signal::SIGKILL);
        self.player.iter().for_each(|player| player.signal(Signal::SIGKILL));
        (self.player, self.server) = (None, None);
    }

    pub fn signal(&self, signal: Signal) {
        self.server.iter().for_each(|server| server.signal(signal));
    }

    /// What a program needs to see this card and no other.
    pub fn environment(&self) -> [(&'static str, String); 4] {
        [
            ("ALSA_CONFIG_PATH", self.scratch.path("asound.conf").display().to_string()),
            ("JACK_DEFAULT_SERVER", self.name.clone()),
            ("JACK_NO_START_SERVER", "1".into()),
            // Makes ALSA prefer the shortest period to the longest.
            ("LIBASOUND_COMPAT", "1".into()),
        ]
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.scratch.command(arguments);
        command.envs(self.environment());
        command
    }

    /// Starts `unhum live --json` with these arguments.
    pub fn live(&self, arguments: &str) -> Run {
        Run::start(&mut self.command(&format!("live --json {arguments}")), &self.scratch)
    }

    /// The frames of the input that have been played, once the player is there.
    fn position(&self) -> Option<i64> {
        let played: i64 = fs::read_to_string(self.scratch.path(player::POSITION)).ok()?.parse().ok()?;
        Some(played - LEAD_FRAMES as i64)
    }

    /// Waits until so much of the input has been played, and gives the frame that it has got to.
    pub fn play_until(&self, seconds: f64) -> usize {
        let reached = || self.position().filter(|&position| position >= frames(seconds) as i64);
        wait_for("the input to play", reached) as usize
    }

    /// Waits for the end, and gives what both speakers played, on the input's clock and a little longer.
    pub fn heard(&self) -> Vec<f32> {
        self.play_until((self.frames + TAIL_FRAMES + 1) as f64 / f64::from(RATE_HZ));
        let channels = wav::load(self.scratch.path(player::HEARD)).channels;
        assert!(channels[0] == channels[1], "the result must go to every channel");
        channels[0][LEAD_FRAMES..].to_vec()
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        (self.player, self.server) = (None, None);
        let ours =
            |file: &fs::DirEntry| file.file_name().to_string_lossy().contains(&format!("_{}_", self.name));
        for leftover in fs::read_dir("/dev/shm").into_iter().flatten().flatten().filter(ours) {
            let _ = fs::remove_file(leftover.path());
        }
    }
}

/// The lag, at most five periods, at which `heard` is nearest to `expected` from frame `start` on, and
/// the largest difference there.
pub fn best_lag(heard: &[f32], expected: &[f32], start: usize) -> (usize, f32) {
    let worst = |lag: usize| {
        expected[start..].iter().zip(&heard[start + lag..]).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    };
    (0..=5 * PERIOD).map(|lag| (lag, worst(lag))).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
}

/// The largest step from one sample to the next, which is how a click shows in a low tone.
pub fn steepest(sound: &[f32]) -> f32 {
    sound.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f32::max)
}

pub fn tone(hz: f32, level: f32, seconds: f64) -> Vec<f32> {
    let step = std::f64::consts::TAU * f64::from(hz) / f64::from(RATE_HZ);
    (0..frames(seconds)).map(|frame| level * (step * frame as f64).sin() as f32).collect()
}
