//! The recent past of a signal, always readable as one slice.

/// Keeps the last `span` samples, starting from silence. Only `new` allocates.
///
/// Every sample is stored twice, one span apart, so no push ever costs more than its own length.
#[derive(Clone)]
pub struct History {
    mirrored: Vec<f32>,
    oldest: usize,
}

impl History {
    pub fn new(span: usize) -> Self {
        Self { mirrored: vec![0.0; 2 * span], oldest: 0 }
    }

    pub fn span(&self) -> usize {
        self.mirrored.len() / 2
    }

    pub fn push(&mut self, samples: &[f32]) {
        let span = self.span();
        let mut rest = &samples[samples.len().saturating_sub(span)..];
        while !rest.is_empty() {
            let (part, later) = rest.split_at(rest.len().min(span - self.oldest));
            self.mirrored[self.oldest..][..part.len()].copy_from_slice(part);
            self.mirrored[self.oldest + span..][..part.len()].copy_from_slice(part);
            self.oldest += part.len();
            if self.oldest == span {
                self.oldest = 0;
            }
            rest = later;
        }
    }

    /// The newest `count` samples, oldest first.
    pub fn latest(&self, count: usize) -> &[f32] {
        self.before(0, count)
    }

    /// The `count` samples that ended `age` samples ago, oldest first.
    pub fn before(&self, age: usize, count: usize) -> &[f32] {
        let span = self.span();
        &self.mirrored[self.oldest..][span - age - count..span - age]
    }

    pub fn clear(&mut self) {
        self.mirrored.fill(0.0);
    }
}
