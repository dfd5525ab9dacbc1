//! Cancelling on sound devices.
//!
//! The input callback (`capture`) runs the engine, and the output callback plays what comes over the
//! `link`. They meet each other and the other threads only through wait-free rings and atomics. A
//! `Session`, on the caller's thread, opens the devices, watches them and opens them again.

mod capture;
mod connection;
pub mod devices;
mod feedback;
mod footprint;
mod journal;
mod link;
mod meters;
mod negotiate;
mod recorder;
mod server;
mod session;
mod streams;
mod system;
mod tap;
mod vitals;
mod wiring;

pub use journal::Event;
pub use meters::Meters;
use ringbuf::{
    HeapCons, HeapProd, HeapRb,
    traits::{Consumer, Producer, Split},
};
pub use server::forbid_fallback;
pub use session::{RunOutcome, Session};

/// A ring whose memory has all been touched, so that the audio thread meets no page fault in it.
fn ring<T: Default>(capacity: usize) -> (HeapProd<T>, HeapCons<T>) {
    let (mut producer, mut consumer) = HeapRb::new(capacity).split();
    producer.push_iter(std::iter::repeat_with(T::default));
    consumer.clear();
    (producer, consumer)
}
