//! What only some systems need. Elsewhere the sound system does these things itself.

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use other::*;

#[cfg(target_os = "linux")]
mod linux {
    use cpal::{DeviceId, HostId};
    use thread_priority::{
        NormalThreadSchedulePolicy, RealtimeThreadSchedulePolicy, ScheduleParams, ThreadPriority,
        ThreadSchedulePolicy, set_thread_priority_and_policy, thread_native_id,
    };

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

    /// Whether an input is served by PulseAudio or PipeWire, under whatever name ALSA has for it.
    pub fn is_on_sound_server(input: &DeviceId) -> bool {
        let driver = || {
            let mut plugins = alsa::Output::buffer_open()?;
            let device = alsa::PCM::new(input.id(), alsa::Direction::Capture, true)?;
            device.dump(&mut plugins).map(|()| plugins.to_string().to_lowercase())
        };
        let name = if input.host() == HostId::Alsa { driver().ok() } else { Some(input.host().to_string()) };
        name.is_some_and(|name| name.contains("pulseaudio") || name.contains("pipewire"))
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    pub fn hush() {}

    pub fn at_real_time_priority<T>(work: impl FnOnce() -> T) -> (T, bool) {
        (work(), true)
    }

    pub fn is_on_sound_server(_input: &cpal::DeviceId) -> bool {
        false
    }
}
