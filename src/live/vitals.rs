//! Whether a stream is alive. Its callbacks leave marks here, and the control thread reads them.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use cpal::ErrorKind;

use super::server::Gate;

/// A stream with no callback for this long is dead. Longer rides out more; the user must know in 2 s.
const SILENCE: Duration = Duration::from_millis(1400);
/// Wireless devices and idle sound servers take seconds to start, after a first few callbacks
/// that only fill the buffer.
const STARTING_SILENCE: Duration = Duration::from_secs(4);
const STARTING_CALLBACKS: u64 = 8;
/// A longer time between two checks was a pause of the whole program, which is not the device's fault.
const LONGEST_CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// So many errors with no sound between them mean that the stream is spinning, and that it will not recover.
const SPINNING_ERRORS: u32 = 4;
const FATAL_ERRORS: u32 = 100;
/// A stream that has got this far ahead of twice its rate has no clock.
const RACE_SECONDS: f64 = 5.0;
/// A failing stream sleeps this long in each callback, or it would spin at real-time priority.
const FAILED_PAUSE: Duration = Duration::from_millis(5);

/// The marks of one stream.
#[derive(Default)]
pub struct Vitals {
    callbacks: AtomicU64,
    frames: AtomicU64,
    delay_us: AtomicU64,
    xruns: AtomicU64,
    gap: AtomicBool,
    errors_in_a_row: AtomicU32,
    racing: AtomicBool,
    failure: OnceLock<cpal::Error>,
    /// Set before the stream starts, where a sound server could move it.
    pub gate: OnceLock<Arc<Gate>>,
}

impl Vitals {
    /// Marks a data callback, `seconds` after the stream was made, with the device's own delay.
    /// Tells whether the device has lost sound since the last one.
    pub fn beat(&self, frames: usize, rate_hz: u32, seconds: f64, delay: Duration) -> bool {
        self.callbacks.fetch_add(1, Relaxed);
        let before = self.frames.fetch_add(frames as u64, Relaxed);
        self.delay_us.store(delay.as_micros() as u64, Relaxed);
        self.errors_in_a_row.store(0, Relaxed);
        if before.saturating_sub(2 * frames as u64) as f64 / f64::from(rate_hz) > 2.0 * seconds + RACE_SECONDS
        {
            self.racing.store(true, Relaxed);
            thread::sleep(FAILED_PAUSE);
        }
        self.gap.swap(false, Relaxed)
    }

    /// The error callback.
    pub fn report(&self, error: cpal::Error) {
        let gone = match error.kind() {
            ErrorKind::RealtimeDenied => return,
            ErrorKind::DeviceChanged
            | ErrorKind::DeviceNotAvailable
            | ErrorKind::StreamInvalidated
            | ErrorKind::HostUnavailable => true,
            _ => false,
        };
        let errors = self.errors_in_a_row.fetch_add(1, Relaxed) + 1;
        self.gap.store(true, Relaxed);
        if error.kind() == ErrorKind::Xrun && errors == 1 {
            self.xruns.fetch_add(1, Relaxed);
        }
        if gone || errors >= FATAL_ERRORS {
            self.failure.get_or_init(|| error);
        }
        if errors >= SPINNING_ERRORS {
            thread::sleep(FAILED_PAUSE);
        }
    }

    /// Whether the sound that has come in could be from another device than the one that was opened.
    pub fn is_in_doubt(&self) -> bool {
        self.failure.get().is_some() || self.gate.get().is_some_and(|gate| gate.is_in_doubt())
    }

    pub fn frames(&self) -> u64 {
        self.frames.load(Relaxed)
    }

    pub fn xruns(&self) -> u64 {
        self.xruns.load(Relaxed)
    }

    /// The time between the callback and the socket of the device.
    pub fn delay(&self) -> Duration {
        Duration::from_micros(self.delay_us.load(Relaxed))
    }
}

/// The control thread's watch over one stream.
pub struct Watchdog {
    pub vitals: Arc<Vitals>,
    period: Duration,
    frames: u64,
    checked: Instant,
    silence: Duration,
}

impl Watchdog {
    pub fn new(vitals: Arc<Vitals>, period: Duration) -> Self {
        Self { vitals, period, frames: 0, checked: Instant::now(), silence: Duration::ZERO }
    }

    /// What has happened to the device, if it has failed, as the rest of a sentence about it.
    pub fn fault(&mut self, now: Instant) -> Option<String> {
        let frames = self.vitals.frames();
        let interval = (now - self.checked).min(LONGEST_CHECK_INTERVAL);
        self.silence = if frames == self.frames { self.silence + interval } else { Duration::ZERO };
        (self.frames, self.checked) = (frames, now);
        let starting = self.vitals.callbacks.load(Relaxed) < STARTING_CALLBACKS;
        let patience = if starting { STARTING_SILENCE } else { SILENCE };
        match self.vitals.failure.get() {
            Some(error) if error.kind() == ErrorKind::DeviceNotAvailable => Some("has vanished".into()),
            Some(error) if error.kind() == ErrorKind::DeviceChanged => {
                Some("has been replaced by another".into())
            }
            Some(error) => Some(format!("keeps failing ({})", error.to_string().trim_end_matches('.'))),
            None if self.vitals.racing.load(Relaxed) => Some("has no clock, so it is no sound card".into()),
            None => (self.silence > patience.max(3 * self.period))
                .then(|| "has gone silent: it has stopped asking for or delivering sound".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_millis(25);

    fn running() -> Watchdog {
        let watchdog = Watchdog::new(Arc::default(), Duration::from_millis(3));
        for _ in 0..STARTING_CALLBACKS {
            watchdog.vitals.beat(128, 48_000, 0.0, Duration::ZERO);
        }
        watchdog
    }

    #[test]
    fn silence_is_noticed_within_two_seconds_but_not_within_one() {
        let mut watchdog = running();
        let start = watchdog.checked;
        let ticks = (1..200).find(|&tick| watchdog.fault(start + TICK * tick).is_some()).unwrap();
        assert!((1.0..1.6).contains(&(TICK * ticks).as_secs_f64()));
    }

    #[test]
    fn a_pause_of_the_program_is_not_blamed_on_the_device() {
        let mut watchdog = running();
        let start = watchdog.checked;
        assert_eq!(watchdog.fault(start), None);
        assert_eq!(watchdog.fault(start + Duration::from_secs(60)), None);
    }

    #[test]
    fn only_errors_with_no_sound_between_them_are_fatal() {
        let mut watchdog = running();
        for _ in 0..2 * FATAL_ERRORS {
            watchdog.vitals.report(ErrorKind::Xrun.into());
            assert!(watchdog.vitals.beat(128, 48_000, 1.0, Duration::ZERO));
        }
        assert_eq!(watchdog.fault(Instant::now()), None);
        assert_eq!(watchdog.vitals.xruns(), 2 * u64::from(FATAL_ERRORS));
        (0..FATAL_ERRORS).for_each(|_| watchdog.vitals.report(ErrorKind::BackendError.into()));
        assert!(watchdog.fault(Instant::now()).unwrap().contains("keeps failing"));
    }

    #[test]
    fn a_stream_that_the_system_has_rerouted_is_lost_and_unheard() {
        let mut watchdog = running();
        assert!(!watchdog.vitals.is_in_doubt());
        watchdog.vitals.report(ErrorKind::DeviceChanged.into());
        assert!(watchdog.vitals.is_in_doubt());
        assert_eq!(watchdog.fault(Instant::now()).unwrap(), "has been replaced by another");
    }

    #[test]
    fn an_unplugged_device_is_fatal_at_once() {
        let mut watchdog = running();
        watchdog.vitals.report(ErrorKind::DeviceNotAvailable.into());
        assert_eq!(watchdog.fault(Instant::now()).unwrap(), "has vanished");
    }
}
