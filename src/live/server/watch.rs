//! Notices that a server has moved one of our streams, before any sound from the new place is used.

use std::{
    io::{
        Read, {self},
    },
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use rustix::{
    io::{ioctl_fionread, retry_on_intr},
    net::{RecvFlags, recv},
};
use unhum_core::{Error, Result};

use super::{
    Route,
    client::{Answer, Client},
    target,
};
use crate::live::devices::FoundDevice;

/// PipeWire puts a stream on its device a moment after it is opened.
const LINK_PATIENCE: Duration = Duration::from_secs(2);
const LINK_INTERVAL: Duration = Duration::from_millis(10);

/// Whether a stream is known to be where it was.
///
/// The server tells of a move before it sends sound from the new device. So sound that has arrived
/// while all news has been read and judged is from the old one, however late the watching thread runs.
pub struct Gate {
    news: UnixStream,
    judging: AtomicBool,
    fault: OnceLock<String>,
}

impl Gate {
    /// Never waits, so the audio thread may ask.
    pub fn is_in_doubt(&self) -> bool {
        // In this order, since the flag is raised before the news is read.
        ioctl_fionread(&self.news) != Ok(0) || self.judging.load(SeqCst)
    }

    /// Judges the news until it shows a fault, and leaves the gate in doubt.
    fn watch(&self, client: &mut Client, route: &Route) -> Answer<String> {
        loop {
            retry_on_intr(|| recv(&self.news, &mut [0; 1], RecvFlags::PEEK)).map_err(io::Error::from)?;
            self.judging.store(true, SeqCst);
            if (&self.news).read(&mut [0; 4096])? == 0 {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
            let listing = client.list()?;
            if let Some(gone) = route.iter().find(|name| !listing.has_device(name)) {
                return Ok(format!("has vanished: the sound server no longer has \"{gone}\""));
            }
            // A stream is on no device for a moment while ALSA makes it anew, after an xrun.
            if let Some((old, new)) = route.iter().zip(listing.route()).find(|(old, new)| *old != new) {
                return Ok(format!("has been moved by the sound server from \"{old}\" to \"{new}\""));
            }
            self.judging.store(false, SeqCst);
        }
    }
}

/// Watches one stream, until it is dropped.
pub struct RouteWatch {
    pub route: Route,
    pub gate: Arc<Gate>,
}

impl RouteWatch {
    /// For a stream that is open but not started. `None` means that it is not on the local server.
    pub fn start(device: &FoundDevice) -> Result<Option<Self>> {
        let refused = |error| {
            Error::Device(format!(
                "the sound server will not say where {device} leads ({error}); check that `pactl info` works, \
                 or name the server's cookie in PULSE_COOKIE"
            ))
        };
        let Some((mut client, news, route)) = connect(device).map_err(refused)? else { return Ok(None) };
        target::check(device, route.first())?;
        if route.is_empty() {
            return Ok(None);
        }
        let gate = Arc::new(Gate { news, judging: false.into(), fault: OnceLock::new() });
        let watch = Self { route: route.clone(), gate: Arc::clone(&gate) };
        thread::spawn(move || {
            let fault = gate.watch(&mut client, &route);
            gate.fault.get_or_init(|| {
                fault.unwrap_or_else(|_| "has gone silent: its sound server has stopped".into())
            });
        });
        Ok(Some(watch))
    }

    /// What has happened to the device, if it is lost, as the rest of a sentence about it.
    pub fn fault(&self) -> Option<String> {
        self.gate.fault.get().cloned()
    }
}

impl Drop for RouteWatch {
    fn drop(&mut self) {
        let _ = self.gate.news.shutdown(Shutdown::Both);
    }
}

/// The news is subscribed to first, so that nothing slips in after the route has been read.
fn connect(device: &FoundDevice) -> Answer<Option<(Client, UnixStream, Route)>> {
    let (Some(listener), Some(mut client)) =
        (Client::connect(device.direction)?, Client::connect(device.direction)?)
    else {
        return Ok(None);
    };
    let (news, start) = (listener.into_news()?, Instant::now());
    loop {
        let route = client.list()?.route();
        if !route.is_empty() || start.elapsed() > LINK_PATIENCE {
            return Ok(Some((client, news, route)));
        }
        thread::sleep(LINK_INTERVAL);
    }
}
