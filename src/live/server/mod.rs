//! Keeps the streams on their devices behind PulseAudio and PipeWire.
//!
//! When a device goes, a server moves its streams to the default one, and neither ALSA's plugins nor cpal
//! tell of it. PipeWire can be asked not to (`target`). PulseAudio cannot, through either, so the server
//! is watched (`watch`), and input passes only while it has no news that is unread.

#[cfg(target_os = "linux")]
mod client;
#[cfg(target_os = "linux")]
mod target;
#[cfg(target_os = "linux")]
mod watch;

#[cfg(not(target_os = "linux"))]
pub use other::*;
#[cfg(target_os = "linux")]
pub use target::check as check_target;
#[cfg(target_os = "linux")]
pub use target::forbid_fallback;
#[cfg(target_os = "linux")]
pub use watch::Gate;
#[cfg(target_os = "linux")]
pub use watch::RouteWatch;

/// The names of the device that a stream is on, and of those that this one is a filter of.
pub type Route = Vec<String>;

#[cfg(not(target_os = "linux"))]
mod other {
    use std::sync::Arc;

    use unhum_core::Result;

    use crate::live::devices::FoundDevice;

    pub fn forbid_fallback() {}

    pub fn check_target(_device: &FoundDevice, _found: Option<&String>) -> Result<()> {
        Ok(())
    }

    pub enum Gate {}

    impl Gate {
        pub fn is_in_doubt(&self) -> bool {
            match *self {}
        }
    }

    pub struct RouteWatch {
        pub route: super::Route,
        pub gate: Arc<Gate>,
    }

    impl RouteWatch {
        pub fn start(_device: &FoundDevice) -> Result<Option<Self>> {
            Ok(None)
        }

        pub fn fault(&self) -> Option<String> {
            match *self.gate {}
        }
    }
}
