//! Storage for whole SIMD vectors.

use std::ops::{Deref, DerefMut};

const CACHE_LINE_FLOATS: usize = 16;

/// Zeroed floats that start on a cache line, since a load across two lines costs double.
pub struct Rows {
    storage: Vec<f32>,
    start: usize,
}

impl Rows {
    pub fn new(floats: usize) -> Self {
        let mut storage = vec![0.0_f32; floats + CACHE_LINE_FLOATS];
        let start =
            storage.as_ptr().align_offset(CACHE_LINE_FLOATS * size_of::<f32>()).min(CACHE_LINE_FLOATS);
        storage.truncate(start + floats);
        Self { storage, start }
    }
}

impl Deref for Rows {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Rows {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..]
    }
}
