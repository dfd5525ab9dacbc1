//! Writes a take on a thread of its own, so that a slow disk holds up nothing else.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    thread::{
        JoinHandle, {self},
    },
    time::Duration,
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use unhum_audio_file::{Encoding, FrameLayout, WavWriter};
use unhum_core::{Error, Result, StreamFormat};

use super::{tap, tap::Listener};
use crate::job::check_place;

/// How long the disk may stall before frames are lost. A second of a channel takes 0.2 MB at 48 kHz.
pub const BACKLOG_SECONDS: usize = 30;
/// How often the header is brought up to date, which is the most that a crash can cost.
const WRITE_INTERVAL: Duration = Duration::from_millis(100);

/// A finished take.
pub struct RecordedTake {
    pub path: PathBuf,
    pub seconds: f64,
    /// How much of that is silence, standing in for sound that the disk was too slow for.
    pub lost_seconds: f64,
}

pub struct Recorder {
    path: PathBuf,
    rate_hz: u32,
    listeners: Sender<Listener>,
    thread: JoinHandle<io::Result<Written>>,
}

#[derive(Default)]
struct Written {
    frames: u64,
    lost_frames: u64,
}

impl Recorder {
    /// Refuses a take that exists or cannot be made, before any device is opened for it.
    pub fn check(path: &Path) -> Result<()> {
        match path.symlink_metadata() {
            Ok(_) => Err(Error::Audio(format!(
                "{} exists, and a take is never overwritten; give --record another name",
                path.display()
            ))),
            Err(_) => check_place(path, &[]),
        }
    }

    /// Makes the file. It ends after `seconds`, if that is given.
    pub fn start(path: &Path, format: StreamFormat, seconds: Option<f64>) -> Result<Self> {
        let channels = tap::channels(format);
        let mut writer: WavWriter<File> =
            WavWriter::create_new(path, FrameLayout::new(format.rate_hz, channels, Encoding::F32))?;
        let most_frames = seconds.map_or(u64::MAX, |s| (s * f64::from(format.rate_hz)).round() as u64);
        let (listeners, incoming) = crossbeam_channel::unbounded();
        let thread = thread::spawn(move || {
            let write = |samples: &[f32]| writer.write_samples(samples).and_then(|()| writer.flush());
            let written = record(&incoming, channels, most_frames, write)?;
            writer.finish()?;
            Ok(written)
        });
        Ok(Self { path: path.into(), rate_hz: format.rate_hz, listeners, thread })
    }

    /// Goes on with the sound of a new connection.
    pub fn follow(&self, listener: Listener) {
        let _ = self.listeners.send(listener);
    }

    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    /// Writes what is left, and closes the file.
    pub fn finish(self) -> Result<RecordedTake> {
        drop(self.listeners);
        let written =
            self.thread.join().expect("the recorder does not panic").map_err(Error::io(&self.path))?;
        let [seconds, lost_seconds] =
            [written.frames, written.lost_frames].map(|frames| frames as f64 / f64::from(self.rate_hz));
        Ok(RecordedTake { path: self.path, seconds, lost_seconds })
    }
}

/// Writes what each listener hears in turn, until no more can come.
fn record(
    incoming: &Receiver<Listener>,
    channels: usize,
    most_frames: u64,
    mut write: impl FnMut(&[f32]) -> io::Result<()>,
) -> io::Result<Written> {
    let mut written = Written::default();
    let Ok(mut listener) = incoming.recv() else { return Ok(written) };
    loop {
        let next = incoming.recv_timeout(WRITE_INTERVAL);
        let room = most_frames - written.frames;
        let mut samples = listener.drain();
        let heard = room.min((samples.len() / channels) as u64);
        let lost = listener.take_dropped_frames().min(room - heard);
        samples.truncate(heard as usize * channels);
        // Silence keeps the rest of the take in its place on the timeline.
        samples.resize((heard + lost) as usize * channels, 0.0);
        write(&samples)?;
        written.frames += heard + lost;
        written.lost_frames += lost;
        match next {
            Ok(next) => listener = next,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(written),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_disk_never_holds_the_tap_up_and_keeps_the_timeline() {
        let (mut tap, listener) = tap::tap(StreamFormat { rate_hz: 1000, primaries: 1, references: 1 }, 1);
        let (listeners, incoming) = crossbeam_channel::unbounded();
        let (disk, disk_reads) = crossbeam_channel::bounded::<Vec<f32>>(0);
        let (stall, stalled) = crossbeam_channel::unbounded();
        listeners.send(listener).unwrap();
        let recorder = thread::spawn(move || {
            let write = |samples: &[f32]| {
                stall.send(()).unwrap();
                disk.send(samples.to_vec()).map_err(io::Error::other)
            };
            record(&incoming, 3, u64::MAX, write).unwrap()
        });
        stalled.recv().unwrap();
        (0..15).for_each(|_| tap.push(100, [&[1.0; 100][..]; 3].into_iter()));
        drop(listeners);
        let take: Vec<f32> = disk_reads.iter().flatten().collect();
        assert_eq!(take, [vec![1.0; 3000], vec![0.0; 1500]].concat());
        assert_eq!(recorder.join().unwrap().lost_frames, 500);
    }
}
