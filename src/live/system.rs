//! What only some systems need. Elsewhere the sound system does these things itself.

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use other::*;

/// What stands between the program and the card.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub enum Server {
    PulseAudio,
    PipeWire,
}

#[cfg(target_os = "linux")]
mod linux {
    use cpal::{DeviceId, HostId};
    use thread_priority::{
        NormalThreadSchedulePolicy, RealtimeThreadSchedulePolicy, ScheduleParams, ThreadPriority,
        ThreadSchedulePolicy, set_thread_priority_and_policy, thread_native_id,
    };

    use super::Server;

    /// Above every ordinary program, and below the sound servers and interrupts that feed us.
    const REAL_TIME_PRIORITY: i32 = 5;

    /// Keeps ALSA's own complaints on this thread off stderr.
    pub fn hush() {
        let _ = alsa::Output::local_error_handler();
    }

    /// Runs `work` at real-time priority if that is allowed, and tells whether it was.
    ///
    /// Threads that `work` starts keep the priority. Those are the callbacks' and also the ALSA
    /// plugins' own, which the callbacks wait for.
    pub fn at_real_time_priority<T>(work: impl FnOnce() -> T) -> (T, bool) {
        let set = |policy, sched_priority| {
            let priority = ThreadPriority::from_posix(ScheduleParams { sched_priority });
            set_thread_priority_and_policy(thread_native_id(), priority, policy).is_ok()
        };
        let granted =
            set(ThreadSchedulePolicy::Realtime(RealtimeThreadSchedulePolicy::RoundRobin), REAL_TIME_PRIORITY);
        let result = work();
        if granted {
            set(ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Other), 0);
        }
        (result, granted)
    }

    /// The server that a device is reached through, under whatever name ALSA has for it.
    pub fn server_of(id: &DeviceId, is_input: bool) -> Option<Server> {
        let driver = || {
            let mut plugins = alsa::Output::buffer_open()?;
            let direction = if is_input { alsa::Direction::Capture } else { alsa::Direction::Playback };
            let device = alsa::PCM::new(id.id(), direction, true)?;
            device.dump(&mut plugins).map(|()| plugins.to_string().to_lowercase())
        };
        let name = if id.host() == HostId::Alsa { driver().ok()? } else { id.host().to_string() };
        let servers = [("pulseaudio", Server::PulseAudio), ("pipewire", Server::PipeWire)];
        servers.into_iter().find(|(word, _)| name.contains(word)).map(|(_, server)| server)
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    pub fn hush() {}

    pub fn at_real_time_priority<T>(work: impl FnOnce() -> T) -> (T, bool) {
        (work(), true)
    }

    pub fn server_of(_id: &cpal::DeviceId, _is_input: bool) -> Option<super::Server> {
        None
    }
}
