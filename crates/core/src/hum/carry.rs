//! Hands hum over from the path filter to a primary's own harmonics.
//!
//! Hum taken out of the reference is hum that the path filter stops removing. Its response at each
//! harmonic says how much, so the primary's hum can grow by just that at the same moment.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{harmonics::Comb, lanes::Packed, simd};

/// What the filter from one reference does to each harmonic.
#[derive(Clone)]
struct Response {
    gains: Vec<Packed>,
    /// The next one is summed up one partition in each hop.
    next_gains: Vec<Packed>,
    next_partition: usize,
    is_measured: bool,
}

#[derive(Clone)]
pub struct Carry {
    level: Level,
    responses: Vec<Response>,
    part: Vec<Packed>,
    /// All that had been carried one and two hops before now, which is what a reading has seen.
    earlier: [Vec<Packed>; 2],
}

impl Carry {
    pub fn new(groups: usize, references: usize) -> Self {
        let silence = vec![Packed::ZERO; groups];
        let response = Response {
            gains: silence.clone(),
            next_gains: silence.clone(),
            next_partition: 0,
            is_measured: false,
        };
        Self {
            level: simd::level(),
            responses: vec![response; references],
            part: silence.clone(),
            earlier: [silence.clone(), silence],
        }
    }

    /// Goes on measuring a reference's filter, given as partitions, each with the phase of its first tap's lag.
    pub fn measure<'a>(
        &mut self,
        reference: usize,
        comb: &Comb,
        mut partitions: impl Iterator<Item = (f64, &'a [f32])>,
    ) {
        let response = &mut self.responses[reference];
        if let Some((phase, taps)) = partitions.nth(response.next_partition) {
            comb.measure(taps, phase, &mut self.part);
            dispatch!(self.level, simd => add(simd, &mut response.next_gains, &self.part));
            response.next_partition += 1;
        } else {
            std::mem::swap(&mut response.gains, &mut response.next_gains);
            response.next_gains.fill(Packed::ZERO);
            (response.next_partition, response.is_measured) = (0, true);
        }
    }

    pub fn is_measured(&self) -> bool {
        self.responses.iter().all(|response| response.is_measured)
    }

    /// Call once a hop, before `carry`.
    pub fn begin_hop(&mut self, carried: &[Packed]) {
        self.earlier.swap(0, 1);
        self.earlier[0].copy_from_slice(carried);
    }

    /// Adds to `carried` what follows from a reference's hum moving from `before` to `after`.
    pub fn carry(&self, reference: usize, [before, after]: [&[Packed]; 2], carried: &mut [Packed]) {
        dispatch!(self.level, simd => add_filtered(simd, carried, &self.responses[reference].gains, before, after));
    }

    /// Takes out of a reading what had been carried when it was heard.
    pub fn take_from(&self, reading: &mut [Packed]) {
        dispatch!(self.level, simd => subtract_mix(simd, reading, &self.earlier));
    }

    pub fn reset(&mut self) {
        self.earlier.iter_mut().for_each(|carried| carried.fill(Packed::ZERO));
        for response in &mut self.responses {
            response.gains.fill(Packed::ZERO);
            response.next_gains.fill(Packed::ZERO);
            (response.next_partition, response.is_measured) = (0, false);
        }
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
