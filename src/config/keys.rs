//! Every key, once: its field, its flag, how it is read, and what a change of it costs.
//!
//! A key that an engine is built from also needs its line in `Config::unchecked_settings`.

use std::path::PathBuf;

use unhum_core::{Algorithm, Step};

use super::{Channel, table::keys, value};

keys! {
    /// The keys of a config file, which are the flags' names. `None` means that the key was not given.
    pub struct Config {
        /// How to cancel [default: auto, or lms where a step or taps is given]
        algorithm: Algorithm = one(value::algorithm), One("auto|lms|nlms") on EVERY, Output;
        /// The length of the lms or nlms filter [default: 20 ms]
        taps: usize = one(value::taps), One("N") on EVERY, Output;
        /// The step of lms or nlms [default: auto]
        step: Step = one(value::step), One("ETA|auto") on EVERY, Output;
        /// The channels to clean, counted from 1, or a file's track names
        primary_channel: Vec<Channel> = channels(value::channels), List("N[,N…]") on EVERY, OutputAndDevices;
        /// The channels that hear only the noise, counted from 1, or a file's track names
        reference_channels as "reference_channel": Vec<Channel> = channels(value::channels_or_name),
            List("N[,N…]") on EVERY, OutputAndDevices;
        /// Remove mains hum from every channel, with no reference
        no_reference: bool = one(value::switch), Switch on EVERY, Devices;
        /// The mains frequency in hertz, on a grid of neither 50 nor 60
        mains: f64 = one(value::mains), One("HZ") on EVERY, Output;
        /// Print the results on standard output as one JSON object
        json: bool = one(value::switch), Switch on EVERY, Nothing;
        /// Give what `live` would play, without looking ahead
        causal: bool = one(value::switch), Switch on PROCESS, Output;
        /// Replace the output if it exists
        force: bool = one(value::switch), Switch on PROCESS, Nothing;
        /// Keep the channels that are not cleaned, untouched and in place
        keep_channels: bool = one(value::switch), Switch on PROCESS, Output;
        /// For study: lift the trace bound and the guards of lms, and report where it diverges
        unguarded: bool = one(value::switch), Switch on PROCESS, Output;
    }
    and {
        /// One channel that hears only the noise, which comes before any `reference_channels`. A config file that
        /// names just one fills this field, and not that.
        pub reference_channel: Option<Channel>,
        /// The `[live]` table.
        pub live: LiveConfig,
    }
}

keys! {
    /// The keys of the `[live]` table.
    pub struct LiveConfig {
        /// The input: any unambiguous part of its name, an id from `unhum devices`, or `default`
        input: String = one(value::name), One("DEVICE") on LIVE, Devices;
        /// The output [default: the same device]
        output: String = one(value::name), One("DEVICE") on LIVE, Devices;
        /// The sample rate in hertz [default: 48000, or one that both devices have]
        rate: u32 = one(value::rate), One("HZ") on LIVE, Devices;
        /// The frames in one period [default: 128, or the nearest that the device takes]
        buffer: u32 = one(value::buffer), One("FRAMES") on LIVE, Devices;
        /// Save the primaries, the references and the results in a new WAV file
        record: PathBuf = path(), File on LIVE, Devices;
        /// Stop after this long
        seconds: f64 = one(value::seconds), One("S") on LIVE, Devices;
        /// Wait for a device that is missing or has failed, and go on
        reconnect: bool = one(value::switch), Switch on LIVE, Devices;
        /// The sound system to go through, such as alsa, jack, pipewire or pulseaudio
        host: String = one(value::name), One("NAME") on LIVE, Devices;
    }
}
