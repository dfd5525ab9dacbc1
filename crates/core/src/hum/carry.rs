//! Hands hum over from the path filter to a primary's own harmonics.
//!
//! Hum taken out of the reference is hum that the path filter stops removing. Its response at each
//! harmonic says how much, so the primary's hum can grow by just that at the same moment.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{harmonics::Comb, lanes::Packed, simd};

#[derive(Clone)]
pub struct Carry {
    level: Level,
    response: Vec<Packed>,
    /// The response is summed up one partition in each hop.
    next_response: Vec<Packed>,
    part: Vec<Packed>,
    next_partition: usize,
    pub is_measured: bool,
    /// All that had been carried one and two hops before now, which is what a reading has seen.
    earlier: [Vec<Packed>; 2],
}

impl Carry {
    pub fn new(groups: usize) -> Self {
        let silence = vec![Packed::ZERO; groups];
        Self {
            level: simd::level(),
            response: silence.clone(),
            next_response: silence.clone(),
            part: silence.clone(),
            next_partition: 0,
            is_measured: false,
            earlier: [silence.clone(), silence],
        }
    }

    /// Goes on measuring a filter, given as partitions, each with the phase of its first tap's lag.
    pub fn measure<'a>(&mut self, comb: &Comb, mut partitions: impl Iterator<Item = (f64, &'a [f32])>) {
        if let Some((phase, taps)) = partitions.nth(self.next_partition) {
            comb.measure(taps, phase, &mut self.part);
            dispatch!(self.level, simd => add(simd, &mut self.next_response, &self.part));
            self.next_partition += 1;
        } else {
            std::mem::swap(&mut self.response, &mut self.next_response);
            self.next_response.fill(Packed::ZERO);
            (self.next_partition, self.is_measured) = (0, true);
        }
    }

    /// Adds to `carried` what follows from the reference's hum moving from `before` to `after`.
    pub fn carry(&mut self, before: &[Packed], after: &[Packed], filtering: bool, carried: &mut [Packed]) {
        self.earlier.swap(0, 1);
        self.earlier[0].copy_from_slice(carried);
        if filtering {
            dispatch!(self.level, simd => add_filtered(simd, carried, &self.response, before, after));
        }
    }

    /// Takes out of a reading what had been carried when it was heard.
    pub fn take_from(&self, reading: &mut [Packed]) {
        dispatch!(self.level, simd => subtract_mix(simd, reading, &self.earlier));
    }

    pub fn reset(&mut self) {
        let [last, second] = &mut self.earlier;
        [&mut self.response, &mut self.next_response, last, second]
            .into_iter()
            .for_each(|gains| gains.fill(Packed::ZERO));
        (self.next_partition, self.is_measured) = (0, false);
    }
}

#[simd]
fn add<S: Simd>(simd: S, sums: &mut [Packed], parts: &[Packed]) {
    for (sum, part) in sums.iter_mut().zip(parts) {
        *sum = (sum.load(simd) + part.load(simd)).pack();
    }
}

#[simd]
fn add_filtered<S: Simd>(
    simd: S,
    sums: &mut [Packed],
    response: &[Packed],
    before: &[Packed],
    after: &[Packed],
) {
    for ((sum, response), (before, after)) in sums.iter_mut().zip(response).zip(before.iter().zip(after)) {
        *sum = sum.load(simd).plus_product(response.load(simd), after.load(simd) - before.load(simd)).pack();
    }
}

/// The middle of a reading's window lies two thirds through the glide before last.
#[simd]
fn subtract_mix<S: Simd>(simd: S, reading: &mut [Packed], [last, second]: &[Vec<Packed>; 2]) {
    for (reading, (last, second)) in reading.iter_mut().zip(last.iter().zip(second)) {
        *reading = reading
            .load(simd)
            .plus_scaled(last.load(simd), -2.0 / 3.0)
            .plus_scaled(second.load(simd), -1.0 / 3.0)
            .pack();
    }
}
