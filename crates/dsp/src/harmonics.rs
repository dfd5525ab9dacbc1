//! Measures and makes the harmonics of one frequency. Lane `k` of a spectrum is harmonic `k + 1`.

use std::f64::consts::TAU;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex64;

use crate::{
    lanes::{LANES, Lane, Packed, Wide, splat},
    simd,
};

/// Yields `exp(j·k·angle)` for `k` from 1 up, sixteen at a time.
pub struct Turns<S: Simd> {
    next: Wide<S>,
    stride: Wide<S>,
}

impl<S: Simd> Turns<S> {
    #[inline(always)]
    pub fn new(simd: S, angle: f64) -> Self {
        let (step, mut turn, mut first) = (Complex64::cis(angle), Complex64::ONE, Packed::ZERO);
        for lane in 0..LANES {
            turn *= step;
            (first.re[lane], first.im[lane]) = (turn.re as f32, turn.im as f32);
        }
        Self { next: first.load(simd), stride: Wide::splat(simd, turn.re as f32, turn.im as f32) }
    }

    #[inline(always)]
    pub fn take(&mut self) -> Wide<S> {
        let turns = self.next;
        self.next = turns * self.stride;
        turns
    }
}

/// The first sixteen samples of every harmonic, and the turn that leads to the next sixteen.
#[derive(Clone)]
pub struct Comb {
    level: Level,
    waves: Vec<[Packed; LANES]>,
    strides: Vec<Packed>,
}

impl Comb {
    pub fn new(groups: usize) -> Self {
        Self {
            level: simd::level(),
            waves: vec![[Packed::ZERO; LANES]; groups],
            strides: vec![Packed::ZERO; groups],
        }
    }

    pub fn tune(&mut self, radians_per_sample: f64) {
        dispatch!(self.level, simd => self.fill(simd, radians_per_sample));
    }

    #[simd]
    fn fill<S: Simd>(&mut self, simd: S, radians_per_sample: f64) {
        let mut steps = Turns::new(simd, radians_per_sample);
        let mut strides = Turns::new(simd, radians_per_sample * LANES as f64);
        for (waves, stride) in self.waves.iter_mut().zip(&mut self.strides) {
            let (step, mut wave) = (steps.take(), Wide::splat(simd, 1.0, 0.0));
            for sample in waves {
                *sample = wave.pack();
                wave = wave * step;
            }
            *stride = strides.take().pack();
        }
    }

    /// `Σ samples[n] · exp(−j·k·(phase + ωn))` for each harmonic `k`. Samples come in sixteens.
    pub fn measure(&self, samples: &[f32], phase: f64, spectrum: &mut [Packed]) {
        dispatch!(self.level, simd => self.project(simd, samples, phase, spectrum));
    }

    #[simd]
    fn project<S: Simd>(&self, simd: S, samples: &[f32], phase: f64, spectrum: &mut [Packed]) {
        let mut starts = Turns::new(simd, phase);
        for ((gains, waves), stride) in spectrum.iter_mut().zip(&self.waves).zip(&self.strides) {
            let (stride, mut total) = (stride.load(simd), Wide::zero(simd));
            for block in samples.as_chunks::<LANES>().0.iter().rev() {
                let [mut even, mut odd] = [Wide::zero(simd); 2];
                for (waves, samples) in waves.as_chunks::<2>().0.iter().zip(block.as_chunks::<2>().0) {
                    even = even.plus_scaled(waves[0].load(simd), samples[0]);
                    odd = odd.plus_scaled(waves[1].load(simd), samples[1]);
                }
                total = (even + odd).plus_product(total, stride);
            }
            *gains = (total * starts.take()).conj().pack();
        }
    }

    /// Makes sixteen samples from the `phasors`, after adding their `changes`, and turns both on.
    #[inline(always)]
    pub fn sound<S: Simd>(
        &self,
        simd: S,
        phasors: &mut [Packed],
        changes: &mut [Packed],
        samples: &mut [f32],
    ) {
        let mut sums = [splat(simd, 0.0); LANES];
        for ((phasor, change), (waves, stride)) in
            phasors.iter_mut().zip(changes).zip(self.waves.iter().zip(&self.strides))
        {
            let (now, stride) = (phasor.load(simd) + change.load(simd), stride.load(simd));
            for (sum, wave) in sums.iter_mut().zip(waves) {
                let wave = wave.load(simd);
                *sum = now.re.mul_add(wave.re, (-now.im).mul_add(wave.im, *sum));
            }
            (*phasor, *change) = ((now * stride).pack(), (change.load(simd) * stride).pack());
        }
        // Adding neighbouring lanes pair by pair leaves each sum's total in its own lane.
        let mut count = LANES;
        while count > 1 {
            count /= 2;
            for index in 0..count {
                let (even, odd) = sums[2 * index].deinterleave(sums[2 * index + 1]);
                sums[index] = even + odd;
            }
        }
        sums[0].store_slice(samples);
    }
}

/// Measures harmonics through a Hann window of whole cycles, which has a null on each of the others.
#[derive(Clone)]
pub struct Probe {
    level: Level,
    comb: Comb,
    radians_per_sample: f64,
    /// Zero for the harmonics past the Nyquist frequency, which would measure as echoes of others.
    audible: Vec<Lane>,
    window: Vec<f32>,
    windowed: Vec<f32>,
}

impl Probe {
    pub fn new(audible: Vec<Lane>, longest_span: usize) -> Self {
        let samples = vec![0.0; longest_span.next_multiple_of(2 * LANES)];
        Self {
            level: simd::level(),
            comb: Comb::new(audible.len()),
            audible,
            radians_per_sample: 0.0,
            window: samples.clone(),
            windowed: samples,
        }
    }

    pub fn comb(&self) -> &Comb {
        &self.comb
    }

    /// The samples that `measure` takes, in whose middle the window lies.
    pub fn span(&self) -> usize {
        self.window.len()
    }

    pub fn tune(&mut self, radians_per_sample: f64, cycles: usize) {
        self.radians_per_sample = radians_per_sample;
        self.comb.tune(radians_per_sample);
        dispatch!(self.level, simd => shape(simd, radians_per_sample / cycles as f64, &mut self.window));
    }

    /// The complex amplitude of each harmonic, given the fundamental's `phase` at the middle sample.
    pub fn measure(&mut self, samples: &[f32], phase: f64, gains: &mut [Packed]) {
        for ((windowed, sample), weight) in self.windowed.iter_mut().zip(samples).zip(&self.window) {
            *windowed = sample * weight;
        }
        self.comb.measure(&self.windowed, phase - self.radians_per_sample * (self.span() / 2) as f64, gains);
        for (gains, audible) in gains.iter_mut().zip(&self.audible) {
            for part in [&mut gains.re, &mut gains.im] {
                part.iter_mut().zip(audible).for_each(|(gain, audible)| *gain *= audible);
            }
        }
    }
}

/// One raised cosine around the middle, scaled so that a sinusoid measures as its amplitude.
#[simd]
fn shape<S: Simd>(simd: S, radians_per_sample: f64, window: &mut [f32]) {
    let (middle, length) = (window.len() / 2, TAU / radians_per_sample);
    let scale = (2.0 / length) as f32;
    let mut turns = Turns::new(simd, radians_per_sample);
    let (early, late) = window.split_at_mut(middle);
    for block in early.rchunks_exact_mut(LANES) {
        turns.take().re.mul_add(scale, scale).reverse().store_slice(block);
    }
    early[..middle.saturating_sub((length / 2.0) as usize)].fill(0.0);
    late[0] = 2.0 * scale;
    for (late, early) in late[1..].iter_mut().zip(early.iter().rev()) {
        *late = *early;
    }
}
