//! All that a fit needs of the reference, worked out once for every primary that it serves.

use super::convolver::Convolver;
use crate::analysis::fit::spectra::{Grid, Stft, add_scaled, power_of_two_near};

/// The least span of lags that is searched. An eighth of it lies before the strongest arrival.
const PATH_SECONDS: f64 = 0.6;
/// The lags in one row of tiles. Fewer would fit a short path more tightly, but blur its bands.
const TILE_SECONDS: f64 = 0.005;
/// Longer frames see between a voice's partials, shorter ones between its syllables.
const FRAME_SECONDS: f64 = 0.045;

/// The sizes that suit a rate and a length of audio.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub frames: usize,
    pub taps: usize,
    pub bands: usize,
    pub stft_size: usize,
}

impl Shape {
    /// Fewer frames than this cannot tell a path from chance.
    pub const FEWEST_FRAMES: usize = 256;

    pub fn new(rate_hz: f64, frames: usize) -> Self {
        let taps = ((PATH_SECONDS * rate_hz) as usize).min(frames / 4).next_power_of_two().max(64);
        let stft_size = power_of_two_near((FRAME_SECONDS * rate_hz).min(frames as f64 / 16.0)).max(32);
        let bands = power_of_two_near(TILE_SECONDS * rate_hz).clamp(4, (taps / 16).min(stft_size / 2));
        Self { frames, taps, bands, stft_size }
    }

    /// The tap on which the strongest arrival is put.
    pub fn lead(&self) -> usize {
        self.taps / 8
    }

    /// The reference frames that are needed before the first frame of the primary.
    pub fn history(&self) -> usize {
        self.taps - self.lead()
    }

    pub fn rows(&self) -> usize {
        self.taps / self.bands - 1
    }
}

pub struct Source {
    pub shape: Shape,
    pub stft: Stft,
    /// The aligned reference, from `history` frames before the primary to `lead` frames after it.
    pub padded: Vec<f32>,
    pub convolver: Convolver,
    pub powers: Grid<f32>,
    /// `powers`, summed over time.
    pub coarse_spectrum: Vec<f32>,
    /// The same with as many bins as taps, which resolves the tones in the reference.
    pub fine_spectrum: Vec<f32>,
}

impl Source {
    pub fn new(shape: Shape, padded: Vec<f32>) -> Self {
        let stft = Stft::new(shape.stft_size);
        let aligned = &padded[shape.history()..][..shape.frames];
        let over_time = |powers: &Grid<f32>| {
            powers.totals(powers.bins, |frame, totals| add_scaled(totals, 1.0, powers.row(frame)))
        };
        let powers = stft.powers(aligned);
        Self {
            convolver: Convolver::new(&padded, shape.taps, 0..shape.taps, shape.frames),
            coarse_spectrum: over_time(&powers),
            fine_spectrum: over_time(&Stft::new(2 * shape.taps).powers(aligned)),
            powers,
            shape,
            stft,
            padded,
        }
    }

    pub fn aligned(&self) -> &[f32] {
        &self.padded[self.shape.history()..][..self.shape.frames]
    }
}
