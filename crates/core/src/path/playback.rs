//! The filter that is heard: a head in the time domain, which has no delay, and a tail by FFT.
//!
//! Its next taps are handed in piece by piece during a hop, and all take effect as that ends.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    fir::{BLOCK, convolve},
    lanes::Packed,
    packed_fft::PackedFft,
    simd,
};

use super::{framing::Framing, reference::ReferenceSpectra};

pub struct Playback {
    level: Level,
    /// Empty while out of use.
    head: Vec<f32>,
    next_head: Vec<f32>,
    /// The second partition, which must wait for the hop's last sample.
    next_second: Vec<Packed>,
    /// What the later partitions will add to the next hop.
    next_tail: Vec<Packed>,
    tail: Vec<f32>,
}

impl Playback {
    pub fn new(framing: Framing) -> Self {
        Self {
            level: simd::level(),
            head: Vec::with_capacity(framing.hop),
            next_head: Vec::with_capacity(framing.hop),
            next_second: vec![Packed::ZERO; framing.block_groups()],
            next_tail: vec![Packed::ZERO; framing.block_groups()],
            tail: vec![0.0; framing.hop],
        }
    }

    /// The noise predicted for the tick that starts `offset` into the hop, as far as it has been heard.
    pub fn predict(&self, offset: usize, source: &ReferenceSpectra) -> [f32; BLOCK] {
        let mut noise = [0.0; BLOCK];
        dispatch!(self.level, simd => convolve(simd, &self.head, source.run(offset, self.head.len()), &mut noise));
        for (noise, tail) in noise.iter_mut().zip(&self.tail[offset..]) {
            *noise += tail;
        }
        noise
    }

    pub fn set_next(
        &mut self,
        partition: usize,
        spectrum: &[Packed],
        source: &ReferenceSpectra,
        fft: &mut PackedFft,
    ) {
        match partition {
            0 => {
                self.next_head.resize(self.tail.len(), 0.0);
                copy_scaled(&fft.inverse(spectrum)[..self.tail.len()], &mut self.next_head);
            }
            1 => self.next_second.copy_from_slice(spectrum),
            _ => add_product(self.level, &mut self.next_tail, spectrum, source.blocks.aged(partition - 2)),
        }
    }

    /// Call once the source has ended the hop.
    pub fn begin_hop(&mut self, source: &ReferenceSpectra, fft: &mut PackedFft) {
        add_product(self.level, &mut self.next_tail, &self.next_second, source.blocks.aged(0));
        copy_scaled(&fft.inverse(&self.next_tail)[self.tail.len()..], &mut self.tail);
        std::mem::swap(&mut self.head, &mut self.next_head);
        self.clear_next();
    }

    fn clear_next(&mut self) {
        self.next_head.clear();
        self.next_second.fill(Packed::ZERO);
        self.next_tail.fill(Packed::ZERO);
    }

    pub fn reset(&mut self) {
        self.head.clear();
        self.tail.fill(0.0);
        self.clear_next();
    }
}

/// Copies one half of an inverse transform, at its true scale.
pub fn copy_scaled(half: &[f32], copy: &mut [f32]) {
    let scale = 0.5 / half.len() as f32;
    for (copy, sample) in copy.iter_mut().zip(half) {
        *copy = sample * scale;
    }
}

/// `sum += left · right`, bin by bin.
pub fn add_product(level: Level, sum: &mut [Packed], left: &[Packed], right: &[Packed]) {
    #[simd]
    fn kernel<S: Simd>(simd: S, sum: &mut [Packed], left: &[Packed], right: &[Packed]) {
        for ((sum, left), right) in sum.iter_mut().zip(left).zip(right) {
            *sum = sum.load(simd).plus_product(left.load(simd), right.load(simd)).pack();
        }
    }
    dispatch!(level, simd => kernel(simd, sum, left, right));
}
