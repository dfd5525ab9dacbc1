//! Hooks the two callbacks up to cpal, in whatever sample format each device has.

mod held;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cpal::{
    BufferSize, ErrorKind, FromSample, I24, SampleFormat, SizedSample, Stream, StreamConfig, U24,
    traits::{DeviceTrait, StreamTrait},
};
use crossbeam_channel::{Receiver, Sender};
use unhum_core::Result;

use self::held::Held;
use super::{
    capture::Capture,
    link::Playout,
    negotiate::DevicePlan,
    vitals::{Vitals, Watchdog},
};

macro_rules! sample_formats {
    ($($format:ident: $sample:ty),*) => {
        /// Every format that can be read and played, best first.
        pub const SAMPLE_FORMATS: &[SampleFormat] = &[$(SampleFormat::$format),*];

        fn build<C: Callback>(plan: &DevicePlan, config: StreamConfig, hook: Hook<C>) -> Built {
            match plan.sample_format {
                $(SampleFormat::$format => C::build::<$sample>(&plan.found.device, config, hook),)*
                _ => Err(ErrorKind::UnsupportedConfig.into()),
            }
        }
    };
}
sample_formats!(
    F32: f32, I32: i32, I24: I24, F64: f64, U32: u32, U24: U24, I64: i64, U64: u64, I16: i16, U16: u16, I8: i8, U8: u8
);

type Built = std::result::Result<Stream, cpal::Error>;

/// A stream that has been opened but not started.
pub struct OpenStream<C> {
    pub stream: Stream,
    pub watchdog: Watchdog,
    pub period_frames: u32,
    /// Gives the callback's state back once the stream is dropped.
    pub home: Receiver<C>,
}

/// Opens a device with the planned period, or failing that the next power of two, or its own.
pub fn open<C: Callback>(plan: &DevicePlan, mut callback: C, epoch: Instant) -> Result<OpenStream<C>> {
    let asked = match plan.config.buffer_size {
        BufferSize::Fixed(frames) => frames,
        BufferSize::Default => 0,
    };
    let mut fallbacks = [BufferSize::Fixed(asked.next_power_of_two()), BufferSize::Default].into_iter();
    let mut config = plan.config;
    loop {
        let (sender, home) = crossbeam_channel::bounded(1);
        let vitals = Arc::new(Vitals::default());
        let hook =
            Hook { callback: Some(callback), home: sender, vitals: Arc::clone(&vitals), config, epoch };
        let error = match build(plan, config, hook) {
            Ok(stream) => {
                let period_frames = stream.buffer_size().unwrap_or(asked);
                let period = Duration::from_secs(period_frames.into()) / config.sample_rate;
                return Ok(OpenStream {
                    stream,
                    watchdog: Watchdog::new(vitals, period),
                    period_frames,
                    home,
                });
            }
            Err(error) => error,
        };
        match (error.kind(), fallbacks.next(), home.try_recv()) {
            (ErrorKind::UnsupportedConfig, Some(buffer_size), Ok(returned)) => {
                (config.buffer_size, callback) = (buffer_size, returned);
            }
            _ => return Err(plan.found.error(&error)),
        }
    }
}

/// What a data callback holds.
pub struct Hook<C> {
    callback: Option<C>,
    home: Sender<C>,
    vitals: Arc<Vitals>,
    config: StreamConfig,
    /// The zero of the clock that both streams share.
    epoch: Instant,
}

impl<C: Callback> Hook<C> {
    fn error_callback(&self) -> impl FnMut(cpal::Error) + use<C> {
        let vitals = Arc::clone(&self.vitals);
        move |error| vitals.report(error)
    }

    /// Runs `work` with the channel count and the time, unless there is no sound to move.
    fn run(&mut self, samples: usize, delay: Duration, work: impl FnOnce(&mut C, usize, f64)) {
        let Some(callback) = self.callback.as_mut().filter(|_| samples > 0) else { return };
        let (channels, seconds) = (usize::from(self.config.channels), self.epoch.elapsed().as_secs_f64());
        if self.vitals.beat(samples / channels, self.config.sample_rate, seconds, delay) {
            callback.mark_gap();
        }
        work(callback, channels, seconds);
    }
}

impl Hook<Capture> {
    fn hear<T: SizedSample>(&mut self, input: &[T], delay: Duration, held: &mut Held<T>)
    where
        f32: FromSample<T>,
    {
        let in_doubt = self.vitals.is_in_doubt();
        self.run(input.len(), delay, |capture, channels, seconds| {
            if !in_doubt {
                held.release(input, |input| capture.take(input, channels, seconds));
            } else if !held.keep(input) {
                capture.mark_gap();
            }
        });
    }
}

impl<C> Drop for Hook<C> {
    fn drop(&mut self) {
        if let Some(callback) = self.callback.take() {
            let _ = self.home.try_send(callback);
        }
    }
}

/// The work of one direction.
pub trait Callback: Sized + Send + 'static {
    fn mark_gap(&mut self);

    fn build<T>(device: &cpal::Device, config: StreamConfig, hook: Hook<Self>) -> Built
    where
        T: SizedSample + FromSample<f32> + Send + 'static,
        f32: FromSample<T>;
}

impl Callback for Capture {
    fn mark_gap(&mut self) {
        self.mark_gap();
    }

    fn build<T: SizedSample + Send + 'static>(
        device: &cpal::Device,
        config: StreamConfig,
        mut hook: Hook<Self>,
    ) -> Built
    where
        f32: FromSample<T>,
    {
        let on_error = hook.error_callback();
        let mut held = Held::new(config.sample_rate, config.channels);
        let on_data = move |input: &[T], info: &cpal::InputCallbackInfo| {
            let delay = info.timestamp().callback.saturating_duration_since(info.timestamp().capture);
            hook.hear(input, delay, &mut held);
        };
        device.build_input_stream(config, on_data, on_error, None)
    }
}

impl Callback for Playout {
    fn mark_gap(&mut self) {
        self.mark_gap();
    }

    fn build<T>(device: &cpal::Device, config: StreamConfig, mut hook: Hook<Self>) -> Built
    where
        T: SizedSample + FromSample<f32>,
    {
        let on_error = hook.error_callback();
        let on_data = move |output: &mut [T], info: &cpal::OutputCallbackInfo| {
            let delay = info.timestamp().playback.saturating_duration_since(info.timestamp().callback);
            hook.run(output.len(), delay, |playout, channels, seconds| {
                playout.play(output, channels, seconds)
            });
        };
        device.build_output_stream(config, on_data, on_error, None)
    }
}

#[cfg(test)]
mod tests;
