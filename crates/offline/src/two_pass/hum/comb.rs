//! Between audio and the complex amplitudes of its mains harmonics, which are kept at evenly spaced knots.

use std::{f64::consts::TAU, ops::Range};

use rayon::prelude::*;
use unhum_dsp::{
    fft::{Complex32, hann},
    slices::copy_padded,
};

use crate::two_pass::{
    spectra::{Spectra, planned, vectorised},
    weights::sounds_throughout,
};

/// The window's length in knots. It spans whole cycles, so that it has a null on every other harmonic.
pub const WINDOW_KNOTS: usize = 3;
const MOST_ORDERS: usize = 400;

/// The phase of the fundamental, in radians, at every `hop` frames.
#[derive(Clone)]
pub struct PhaseTrack {
    pub hop: usize,
    pub angles: Vec<f64>,
    /// Whether it started from the phase of a reference, and not just from a steady frequency.
    pub is_guided: bool,
}

impl PhaseTrack {
    /// Knots for `frames` frames, two cycles or about 40 ms apart, whichever is longer.
    pub fn new(rate_hz: f64, hertz: f64, frames: usize, angle_at: impl FnMut(f64) -> f64) -> Self {
        let hop = (2.0 * (hertz / 55.0).round().max(1.0) * rate_hz / hertz).round() as usize;
        Self {
            hop,
            angles: (0..=frames.div_ceil(hop)).map(|knot| (knot * hop) as f64).map(angle_at).collect(),
            is_guided: false,
        }
    }

    /// Beyond the knots, the frequency is taken to hold.
    pub fn angle_at(&self, frame: f64) -> f64 {
        let place = frame / self.hop as f64;
        let knot = (place as usize).min(self.angles.len() - 2);
        self.angles[knot] + (place - knot as f64) * (self.angles[knot + 1] - self.angles[knot])
    }

    /// In cycles a frame.
    pub fn mean_frequency(&self) -> f64 {
        let last = self.angles.len() - 1;
        (self.angles[last] - self.angles[0]) / (TAU * (last * self.hop) as f64)
    }

    fn frequency(&self, knot: usize) -> f64 {
        let frame = (knot * self.hop) as f64;
        (self.angle_at(frame + 0.5) - self.angle_at(frame - 0.5)) / TAU
    }

    /// How many harmonics lie clear of their own mirror images above the highest frequency.
    pub fn orders(&self) -> usize {
        ((0.5 / self.mean_frequency() - 0.15) as usize).min(MOST_ORDERS)
    }

    /// The knots whose windows lie within `trusted` and hold no digital silence.
    pub fn usable(&self, signal: &[f32], trusted: &Range<usize>) -> Vec<bool> {
        let reach = WINDOW_KNOTS * self.hop / 2 + 1;
        let usable = |centre: usize| {
            centre >= trusted.start + reach
                && centre + reach <= trusted.end
                && sounds_throughout(&signal[centre - reach..centre + reach])
        };
        (0..self.angles.len()).map(|knot| usable(knot * self.hop)).collect()
    }

    /// `exp(j · order · angle)`, a row for each order from the first.
    pub fn phasors(&self, orders: usize) -> Spectra {
        let knots = self.angles.len();
        let mut phasors = Spectra::new(orders, knots);
        let first: Vec<Complex32> = self.angles.iter().map(|&angle| phasor(angle)).collect();
        let mut last = vec![Complex32::ONE; knots];
        for row in phasors.cells.chunks_exact_mut(knots) {
            vectorised!(last.iter_mut().zip(&first).for_each(|(last, first)| *last *= first));
            row.copy_from_slice(&last);
        }
        phasors
    }

    /// The amplitude of each harmonic at each knot, a row for each order from the first.
    pub fn observe(&self, signal: &[f32], orders: usize) -> Spectra {
        let (knots, mean) = (self.angles.len(), self.mean_frequency());
        let half =
            ((WINDOW_KNOTS as f64 * (self.hop as f64 * mean).round() / mean / 2.0).round() as usize).max(2);
        let (window, size) = (hann(2 * half), (3 * half).next_power_of_two().max(64));
        // The signal is differenced, so that an offset or a wandering baseline cannot leak into the fundamental.
        let undo: Vec<Complex32> = (1..=orders)
            .map(|order| 2.0 / half as f32 / (1.0 - phasor(-TAU * mean * order as f64)))
            .collect();
        let mut by_knot = Spectra::new(knots, orders);
        by_knot.cells.par_chunks_mut(16 * orders).enumerate().for_each(|(task, run)| {
            let mut fft = planned(size);
            let (mut input, mut samples) = (vec![0.0; 2 * half + 1], vec![0.0; size]);
            let mut spectrum = vec![Complex32::ZERO; fft.bins()];
            for (knot, row) in (16 * task..).zip(run.chunks_exact_mut(orders)) {
                copy_padded(signal, (knot * self.hop) as i64 - half as i64 - 1, &mut input);
                samples.fill(0.0);
                // The window's centre goes first, so that a bin's phase is the harmonic's wherever in the bin it lies.
                for (from, to) in [(0, size - half), (half, 0)] {
                    let steps = input[from + 1..].iter().zip(&input[from..]).zip(&window[from..from + half]);
                    vectorised!(
                        for (sample, ((now, before), window)) in samples[to..].iter_mut().zip(steps) {
                            *sample = (now - before) * window;
                        }
                    );
                }
                fft.forward(&mut samples, &mut spectrum);
                let spacing = self.frequency(knot) * size as f64;
                for ((order, cell), undo) in (1..).zip(row).zip(&undo) {
                    let place = spacing * f64::from(order);
                    let bin = ((place + 0.5) as usize).min(size / 2);
                    let miss =
                        (((place - bin as f64) * (2 * half) as f64 / size as f64).powi(2) as f32).min(0.25);
                    *cell = spectrum[bin] * undo / (1.0 - 0.6449 * miss + 0.164 * miss * miss);
                }
            }
        });
        let cells =
            (0..orders).flat_map(|order| by_knot.cells[order..].iter().step_by(orders).copied()).collect();
        Spectra { bins: knots, cells }
    }

    /// The audio of harmonics with these gains, a row for each order from the first, by Horner's rule.
    pub fn render(&self, gains: &Spectra, frames: usize) -> Vec<f32> {
        const LANES: usize = 64;
        let mut audio = vec![0.0; frames];
        audio.par_chunks_mut(self.hop).enumerate().with_min_len(16).for_each(|(knot, run)| {
            let ramp = |row: &[Complex32]| (row[knot], (row[knot + 1] - row[knot]) / self.hop as f32);
            let ramps: Vec<_> = gains.cells.chunks_exact(gains.bins).rev().map(ramp).collect();
            let speed = (self.angles[knot + 1] - self.angles[knot]) / self.hop as f64;
            let turns: [Complex32; LANES] = std::array::from_fn(|lane| phasor(speed * lane as f64));
            for (first, part) in (0..).step_by(LANES).zip(run.chunks_mut(LANES)) {
                let start = phasor(self.angles[knot] + speed * first as f64);
                vectorised!({
                    let [mut cos, mut sin, mut time, mut re, mut im] = [[0.0f32; LANES]; 5];
                    for lane in 0..LANES {
                        let turned = start * turns[lane];
                        (cos[lane], sin[lane], time[lane]) = (turned.re, turned.im, (first + lane) as f32);
                    }
                    for (gain, slope) in &ramps {
                        for lane in 0..LANES {
                            let sum_re = re[lane] + gain.re + slope.re * time[lane];
                            let sum_im = im[lane] + gain.im + slope.im * time[lane];
                            re[lane] = sum_re * cos[lane] - sum_im * sin[lane];
                            im[lane] = sum_re * sin[lane] + sum_im * cos[lane];
                        }
                    }
                    part.copy_from_slice(&re[..part.len()]);
                });
            }
        });
        audio
    }
}

fn phasor(angle: f64) -> Complex32 {
    let (sin, cos) = ((angle - (angle / TAU).round() * TAU) as f32).sin_cos();
    Complex32::new(cos, sin)
}
