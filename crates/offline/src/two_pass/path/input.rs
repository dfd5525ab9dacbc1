//! All that a fit needs of the reference, worked out once for every primary that it serves.

use std::{ops::Range, sync::OnceLock};

use unhum_dsp::slices::copy_padded;

use super::{Path, convolver::Convolver};
use crate::two_pass::spectra::{Matrix, Stft, add_scaled, power_of_two_near};

/// The least span of lags that is searched. An eighth of it lies before the strongest arrival.
/// A path that outlasts it gets twice as much.
const PATH_SECONDS: f64 = 0.6;
/// The lags in one row of tiles. Fewer would fit a short path more tightly, but blur its bands.
const TILE_SECONDS: f64 = 0.005;
/// Longer frames see between a voice's partials, shorter ones between its syllables.
const FRAME_SECONDS: f64 = 0.064;

/// The sizes that suit a rate and a length of audio.
#[derive(Clone, Copy, PartialEq)]
pub struct PathLayout {
    pub frames: usize,
    pub taps: usize,
    pub bands: usize,
    pub stft_size: usize,
}

impl PathLayout {
    /// Fewer frames than this cannot tell a path from chance.
    pub const FEWEST_FRAMES: usize = 256;

    pub fn new(rate_hz: f64, frames: usize, is_long: bool) -> Self {
        let seconds = if is_long { 2.0 * PATH_SECONDS } else { PATH_SECONDS };
        let taps = ((seconds * rate_hz) as usize).min(frames / 4).next_power_of_two().max(64);
        let stft_size = frame_size((FRAME_SECONDS * rate_hz).min(frames as f64 / 16.0).max(32.0));
        let bands = power_of_two_near(TILE_SECONDS * rate_hz).clamp(4, (taps / 16).min(stft_size / 6));
        let bands = 1 << bands.ilog2();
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

    /// The frames of the reference that a primary starting at frame `start` needs.
    pub fn padded(&self, start: usize) -> Range<i64> {
        start as i64 - self.history() as i64..(start + self.frames + self.lead()) as i64
    }

    pub fn peak_row(&self) -> usize {
        self.lead() / self.bands - 1
    }

    pub fn tiles(&self) -> usize {
        self.rows() * self.bands
    }

    pub fn rows(&self) -> usize {
        self.taps / self.bands - 1
    }
}

/// The nearest size that is two or three times a power of two, and whose bins fill whole vectors.
fn frame_size(frames: f64) -> usize {
    let sizes = [power_of_two_near(frames), 3 * power_of_two_near(frames / 3.0).max(32)];
    sizes[usize::from((sizes[1] as f64 - frames).abs() < (sizes[0] as f64 - frames).abs())]
}

pub struct PathInput {
    pub layout: PathLayout,
    pub stft: Stft,
    /// The aligned reference, from `history` frames before the primary to `lead` frames after it.
    pub padded: Vec<f32>,
    /// For the lags near the strongest arrival, and for all of them.
    convolvers: [OnceLock<Convolver>; 2],
    /// The power in each cell of `padded`, with `early_frames` frames before the primary's first.
    pub powers: Matrix<f32>,
    pub early_frames: usize,
    /// `powers`, summed over time.
    pub coarse_spectrum: Vec<f32>,
    /// The same with as many bins as taps, which resolves the tones in the reference.
    pub fine_spectrum: Vec<f32>,
}

impl PathInput {
    pub fn new(layout: PathLayout, padded: Vec<f32>) -> Self {
        let stft = Stft::new(layout.stft_size);
        let early_frames = layout.history().div_ceil(stft.hop());
        let mut covered =
            vec![0.0; layout.frames + (early_frames + layout.lead().div_ceil(stft.hop())) * stft.hop()];
        copy_padded(&padded, layout.history() as i64 - (early_frames * stft.hop()) as i64, &mut covered);
        let powers = stft.powers(&covered);
        Self {
            convolvers: Default::default(),
            coarse_spectrum: over_time(&powers),
            fine_spectrum: fine_spectrum(layout, &covered),
            powers,
            early_frames,
            layout,
            stft,
            padded,
        }
    }

    /// The cheaper of two convolvers that reaches all of `taps`.
    pub fn convolver(&self, taps: Range<usize>) -> &Convolver {
        let layout = self.layout;
        let near = layout.lead() / 2..layout.lead() * 3 / 2;
        let is_near = taps.is_empty() || near.start <= taps.start && taps.end <= near.end;
        let (convolver, reach) =
            if is_near { (&self.convolvers[0], near) } else { (&self.convolvers[1], 0..layout.taps) };
        convolver.get_or_init(|| Convolver::new(&self.padded, layout.taps, reach, layout.frames))
    }

    pub fn add_filtered(&self, taps: &[f32], output: &mut [f32]) {
        self.convolver(super::extent(taps, |tap| *tap != 0.0)).add_filtered(taps, output);
    }

    pub fn predict(&self, path: &Path) -> Vec<f32> {
        let mut noise = vec![0.0; self.layout.frames];
        self.add_filtered(&path.taps(), &mut noise);
        noise
    }

    /// How many frames of `powers` can bear on one frame of the primary.
    pub fn lags(&self) -> usize {
        self.early_frames + self.layout.lead().div_ceil(self.stft.hop()) + 1
    }

    /// The age of a tile with no lag.
    pub fn unlagged_age(&self) -> usize {
        self.lags() - 1 - self.early_frames
    }

    /// How many frames older than the newest of those lags a row of tiles reaches.
    pub fn age(&self, row: usize) -> f32 {
        let lag = ((row + 1) * self.layout.bands) as f32 - self.layout.lead() as f32;
        self.unlagged_age() as f32 + lag / self.stft.hop() as f32
    }

    pub fn aligned(&self) -> &[f32] {
        &self.padded[self.layout.history()..][..self.layout.frames]
    }
}

fn over_time(powers: &Matrix<f32>) -> Vec<f32> {
    powers.totals(powers.bins, |frame, totals| add_scaled(totals, 1.0, powers.row(frame)))
}

/// The power of `audio` in as many bins as there are taps.
pub fn fine_spectrum(layout: PathLayout, audio: &[f32]) -> Vec<f32> {
    over_time(&Stft::new(2 * layout.taps).powers(audio))
}

/// Sums the bins of a frame into bands.
pub fn pool(bins: &[f32], bands: usize) -> Vec<f32> {
    bins.chunks_exact((bins.len() - 1) / bands).take(bands).map(|band| band.iter().sum()).collect()
}
