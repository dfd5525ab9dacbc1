//! Input that waits until it is known to come from the right device.

/// How long a sound server may take to answer before input is dropped.
const SECONDS: f64 = 0.25;

/// Only `new` allocates.
pub struct Held<T>(Vec<T>);

impl<T: Copy> Held<T> {
    pub fn new(rate_hz: u32, channels: u16) -> Self {
        Self(Vec::with_capacity((SECONDS * f64::from(rate_hz)) as usize * usize::from(channels)))
    }

    /// Keeps `input`, and tells whether there was room for it.
    pub fn keep(&mut self, input: &[T]) -> bool {
        let fits = input.len() <= self.0.capacity() - self.0.len();
        if fits {
            self.0.extend_from_slice(input);
        }
        fits
    }

    /// Hands `take` whatever was kept, and `input` after it.
    pub fn release(&mut self, input: &[T], mut take: impl FnMut(&[T])) {
        if !self.0.is_empty() {
            take(&self.0);
            self.0.clear();
        }
        take(input);
    }
}
