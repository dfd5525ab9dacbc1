//! The last measurements of every harmonic in one channel, seen through windows of several lengths.
//!
//! Short windows fit into the pauses of speech. Long ones tell a harmonic from a note held beside it.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use unhum_dsp::{
    harmonics::Turns,
    lanes::{LANES, Lane, Packed, Wide},
    spectrum_history::SpectrumHistory,
};

/// The readings in each window.
pub const WINDOWS: [usize; 4] = [3, 7, 15, 31];
pub const READINGS: usize = WINDOWS[WINDOWS.len() - 1];

/// The weight of each reading in each window, newest first.
pub type Shapes = [[f32; READINGS]; WINDOWS.len()];

pub fn shapes() -> Shapes {
    WINDOWS.map(|length| {
        let hops = (length + 1) as f32;
        let hann = |age: usize| (std::f32::consts::PI * (age + 1) as f32 / hops).sin().powi(2) * 2.0 / hops;
        std::array::from_fn(|age| if age < length { hann(age) } else { 0.0 })
    })
}

/// How many hops before the newest reading the middle of a window lies.
pub fn delay_hops(window: usize) -> f32 {
    (WINDOWS[window] / 2) as f32
}

/// The standard deviation of a window about its middle.
pub fn spread_hops(window: usize) -> f32 {
    0.18 * (WINDOWS[window] + 1) as f32
}

/// One group of harmonics through one window.
#[derive(Clone, Copy)]
pub struct WindowedReading {
    pub mean: Packed,
    /// The power found midway between harmonics, where there is no hum.
    pub between: Lane,
    /// The change in a hop.
    pub slope: Packed,
}

#[derive(Clone)]
pub struct Readings {
    history: SpectrumHistory,
    count: usize,
    shapes: Shapes,
    /// For each group, what is seen through each window.
    pub views: Vec<[WindowedReading; WINDOWS.len()]>,
}

impl Readings {
    pub fn new(groups: usize) -> Self {
        let view = WindowedReading { mean: Packed::ZERO, between: [0.0; LANES], slope: Packed::ZERO };
        Self {
            history: SpectrumHistory::new(READINGS, groups),
            count: 0,
            shapes: shapes(),
            views: vec![[view; WINDOWS.len()]; groups],
        }
    }

    pub fn push(&mut self) -> &mut [Packed] {
        self.count = READINGS.min(self.count + 1);
        self.history.push()
    }

    pub fn newest(&self) -> &[Packed] {
        self.history.aged(0)
    }

    /// How many of the windows are full.
    pub fn windows(&self) -> usize {
        WINDOWS.iter().filter(|&&length| length <= self.count).count()
    }

    /// Takes out of each reading the error since found in the phase that it was measured against.
    /// `carried` was taken off the readings, and turns with them.
    #[simd]
    pub fn correct<S: Simd>(&mut self, simd: S, phase_errors: &[f64], carried: &[Packed]) {
        for (age, error) in phase_errors.iter().enumerate().take(self.count) {
            let mut turns = Turns::new(simd, -error);
            for (reading, carried) in self.history.aged_mut(age).iter_mut().zip(carried) {
                let carried = carried.load(simd);
                *reading = ((reading.load(simd) + carried) * turns.take() - carried).pack();
            }
        }
    }

    /// Brings the views through the first so many `windows` up to date.
    #[simd]
    pub fn look<S: Simd>(&mut self, simd: S, windows: usize) {
        for (group, views) in self.views.iter_mut().enumerate() {
            for (window, (view, shape)) in views.iter_mut().zip(&self.shapes).enumerate().take(windows) {
                let middle = WINDOWS[window] / 2;
                let centre = self.history.aged(middle)[group].load(simd).scaled(shape[middle]);
                let (mut mean, mut between, mut slope) = (centre, centre, Wide::zero(simd));
                for step in 1..=middle {
                    let [newer, older] = [
                        self.history.aged(middle - step)[group].load(simd),
                        self.history.aged(middle + step)[group].load(simd),
                    ];
                    let weight = shape[middle + step];
                    mean = mean.plus_scaled(newer + older, weight);
                    between =
                        between.plus_scaled(newer + older, if step % 2 == 0 { weight } else { -weight });
                    slope =
                        slope.plus_scaled(newer - older, weight * step as f32 / spread_hops(window).powi(2));
                }
                *view = WindowedReading {
                    mean: mean.pack(),
                    between: between.power().to_array(),
                    slope: slope.pack(),
                };
            }
        }
    }

    /// Leaves every window empty, until new readings fill it.
    pub fn forget(&mut self) {
        self.count = 0;
    }

    pub fn reset(&mut self) {
        self.history.clear();
        self.count = 0;
    }
}
