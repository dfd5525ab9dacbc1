//! The recent past of a run of spectra.

use crate::lanes::Packed;

/// Keeps the last `depth` spectra, starting from silence. Only `new` and `clone` allocate.
#[derive(Clone)]
pub struct SpectrumHistory {
    spectra: Vec<Packed>,
    groups: usize,
    depth: usize,
    newest: usize,
}

impl SpectrumHistory {
    pub fn new(depth: usize, groups: usize) -> Self {
        Self { spectra: vec![Packed::ZERO; depth * groups], groups, depth, newest: 0 }
    }

    /// Drops the oldest spectrum, and gives its place to be filled with the newest.
    pub fn push(&mut self) -> &mut [Packed] {
        self.newest = self.newest.checked_sub(1).unwrap_or(self.depth - 1);
        self.aged_mut(0)
    }

    /// The spectrum pushed `age` pushes ago.
    #[inline(always)]
    pub fn aged(&self, age: usize) -> &[Packed] {
        &self.spectra[self.start(age)..][..self.groups]
    }

    #[inline(always)]
    pub fn aged_mut(&mut self, age: usize) -> &mut [Packed] {
        let start = self.start(age);
        &mut self.spectra[start..][..self.groups]
    }

    #[inline(always)]
    fn start(&self, age: usize) -> usize {
        debug_assert!(age < self.depth);
        let place = self.newest + age;
        self.groups * if place < self.depth { place } else { place - self.depth }
    }

    pub fn clear(&mut self) {
        self.spectra.fill(Packed::ZERO);
    }
}
