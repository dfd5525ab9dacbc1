//! The JACK client that stands for the sockets of a card: it plays and records on one frame counter.
//!
//! A process can be the client of only one server, and may hang when that dies. So the player is a
//! process of its own: the test's program, started again for the same test with `FOLDER` set.

use std::{
    env, fs,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use jack::{AudioIn, AudioOut, Client, ClientOptions, Control, Port, ProcessHandler, ProcessScope};
use signals::wav;

use super::{card::RATE_HZ, run::wait_for};

pub const FOLDER: &str = "UNHUM_TEST_PLAYER_FOLDER";
/// The files in that folder. `POSITION` holds the frames played, and appears once the ports exist.
pub const SOURCE: &str = "card-source.wav";
pub const POSITION: &str = "card-position";
pub const HEARD: &str = "card-heard.wav";

struct Sockets {
    microphones: [Port<AudioOut>; 3],
    speakers: [Port<AudioIn>; 2],
    source: Vec<Vec<f32>>,
    rolling: Arc<AtomicBool>,
    heard: Arc<Mutex<[Vec<f32>; 2]>>,
}

impl ProcessHandler for Sockets {
    fn process(&mut self, _: &Client, scope: &ProcessScope) -> Control {
        let (mut heard, rolling) = (self.heard.lock().unwrap(), self.rolling.load(Relaxed));
        for (channel, microphone) in self.microphones.iter_mut().enumerate() {
            let mut source = self
                .source
                .get(channel)
                .and_then(|source| source.get(heard[0].len()..))
                .unwrap_or_default()
                .iter()
                .filter(|_| rolling);
            microphone.as_mut_slice(scope).fill_with(|| source.next().copied().unwrap_or(0.0));
        }
        for (heard, speaker) in heard.iter_mut().zip(&self.speakers).filter(|_| rolling) {
            heard.extend(speaker.as_slice(scope));
        }
        Control::Continue
    }
}

/// In the player's process, plays until it is killed. In any other, does nothing.
pub fn take_over() {
    let Some(folder) = env::var_os(FOLDER) else { return };
    let file = |name| Path::new(&folder).join(name);
    let (client, _) = wait_for("jackd", || Client::new("card", ClientOptions::NO_START_SERVER).ok());
    let sockets = Sockets {
        microphones: ["mic0", "mic1", "mic2"]
            .map(|name| client.register_port(name, AudioOut::default()).unwrap()),
        speakers: ["speaker0", "speaker1"]
            .map(|name| client.register_port(name, AudioIn::default()).unwrap()),
        source: wav::load(file(SOURCE)).channels,
        rolling: Arc::default(),
        heard: Arc::default(),
    };
    let (microphone, frames) = (sockets.microphones[0].clone_unowned(), sockets.source[0].len());
    let (rolling, heard) = (Arc::clone(&sockets.rolling), Arc::clone(&sockets.heard));
    let _active = client.activate_async((), sockets).unwrap();
    loop {
        rolling.fetch_or(microphone.connected_count().unwrap() > 0, Relaxed);
        let position = heard.lock().unwrap()[0].len();
        if position >= frames && !file(HEARD).exists() {
            let [left, right] = heard.lock().unwrap().clone();
            wav::save(file(HEARD), RATE_HZ, &[&left[..frames], &right[..frames]]);
        }
        fs::write(file(POSITION), position.to_string()).unwrap();
        thread::sleep(Duration::from_millis(20));
    }
}
