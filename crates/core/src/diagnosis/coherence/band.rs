//! One band of one channel over time.

use std::ops::Range;

use unhum_dsp::{
    bands::{Frame, power, quantile},
    fft::Complex32,
};

/// A band's usual level is the one that it stays below for this share of the time.
const USUAL_QUANTILE: f64 = 0.3;
/// But it is at least this share of the whole signal's level, as the skirts of a pure tone mean nothing.
pub const FAINTEST_SHARE: f32 = 1e-6;
/// A burst has this many times the usual power; steady noise in eight bins all but never does.
pub const BURST_RISE: f32 = 8.0;
/// Below this rise a band is quiet.
pub const QUIET_RISE: f32 = 2.5;

pub struct BandHistory<'a> {
    pub rows: Vec<&'a [Complex32]>,
    /// Each frame's power over the usual power.
    pub rises: Vec<f32>,
}

impl<'a> BandHistory<'a> {
    pub fn new(frames: &'a [Frame], band: &Range<usize>, faintest: f32) -> Self {
        let rows: Vec<_> = frames.iter().map(|frame| &frame.bins[band.clone()]).collect();
        let powers: Vec<f32> = rows.iter().map(|row| power(row)).collect();
        let usual = quantile(powers.iter().copied(), USUAL_QUANTILE).max(faintest);
        Self { rows, rises: powers.iter().map(|power| power / usual).collect() }
    }

    /// The first is not counted: it may be a machine that was switched on, or a gain that was turned up.
    pub fn onsets(&self) -> f32 {
        let states: Vec<bool> = self
            .rises
            .iter()
            .filter(|rise| !(QUIET_RISE..=BURST_RISE).contains(rise))
            .map(|&rise| rise > BURST_RISE)
            .collect();
        states.windows(2).filter(|pair| pair == &[false, true]).skip(1).count() as f32
    }
}
