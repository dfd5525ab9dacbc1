//! Short-time spectra, summed into bands that widen with frequency.

use std::ops::Range;

use crate::{
    fft::{Complex32, Fft},
    stft::WindowedFft,
};

const MIN_FRAME_SIZE: usize = 64;
/// Phases are kept only below this, where voices and noises have nearly all their power.
const PHASE_LIMIT_HZ: f64 = 6000.0;
/// Each band ends this many times higher than it starts: about a quarter of an octave.
const BAND_RATIO: f64 = 1.2;

/// One windowed stretch of a signal. Powers are shares of its mean square.
#[derive(Clone)]
pub struct Frame {
    /// The low bins, with any offset taken out.
    pub bins: Vec<Complex32>,
    /// The power in each band.
    pub bands: Vec<f32>,
    /// The power at 0 Hz, which no band holds.
    pub offset: f32,
}

impl Frame {
    pub fn power(&self) -> f32 {
        self.bands.iter().sum()
    }
}

/// Turns stretches of one length into spectra.
pub struct Analyser {
    fft: WindowedFft,
    bands: Vec<Range<usize>>,
    bin_hz: f64,
}

impl Analyser {
    /// The length is the power of two that is nearest to `seconds`.
    pub fn new(rate_hz: u32, seconds: f64) -> Self {
        Self::of_size(rate_hz, 1 << (f64::from(rate_hz) * seconds).log2().round() as u32, 2)
    }

    /// For long frames: the length is the first from `seconds` up that is quick to transform.
    pub fn at_least(rate_hz: u32, seconds: f64) -> Self {
        let least = (f64::from(rate_hz) * seconds) as usize;
        let [a, b, c] = [2, 3, 5].map(|factor| factor * least.div_ceil(factor).next_power_of_two());
        Self::of_size(rate_hz, a.min(b).min(c), 4)
    }

    fn of_size(rate_hz: u32, size: usize, narrowest_band: usize) -> Self {
        let size = size.max(MIN_FRAME_SIZE);
        // Scaled so that the powers of the bins add up to the mean square.
        let scale = (16.0 / 3.0f32).sqrt() / size as f32;
        Self {
            fft: WindowedFft::new(Fft::new(size), scale),
            bands: widening_bands(size / 2, narrowest_band, BAND_RATIO),
            bin_hz: f64::from(rate_hz) / size as f64,
        }
    }

    pub fn size(&self) -> usize {
        self.fft.size()
    }

    pub fn bin_hz(&self) -> f64 {
        self.bin_hz
    }

    /// The bins of each band of a `Frame`.
    pub fn bands(&self) -> &[Range<usize>] {
        &self.bands
    }

    /// Sets `spectrum` to every bin of `size` samples.
    pub fn transform(&mut self, samples: &[f32], spectrum: &mut Vec<Complex32>) {
        spectrum.resize(self.fft.bins(), Complex32::ZERO);
        self.fft.forward(samples, 0, spectrum);
        // The window spreads an offset into the first bin, by just this much.
        let spread = spectrum[0] / 2.0;
        spectrum[1] += spread;
    }

    /// Both steps at once. A stretch that holds NaN, or overflows, is taken for silence.
    pub fn finite_frame(&mut self, samples: &[f32], spectrum: &mut Vec<Complex32>) -> Frame {
        self.transform(samples, spectrum);
        let frame = self.frame(spectrum);
        if (frame.power() + frame.offset).is_finite() {
            return frame;
        }
        spectrum.fill(Complex32::ZERO);
        self.frame(spectrum)
    }

    pub fn frame(&self, spectrum: &[Complex32]) -> Frame {
        let kept = ((PHASE_LIMIT_HZ / self.bin_hz) as usize).min(self.size() / 2);
        Frame {
            bins: spectrum[..kept].to_vec(),
            bands: self.bands.iter().map(|band| power(&spectrum[band.clone()])).collect(),
            offset: 0.75 * spectrum[0].norm_sqr(),
        }
    }
}

/// Splits the bins from 1 up to `end` into bands of at least `narrowest` bins, but for the last.
pub fn widening_bands(end: usize, narrowest: usize, ratio: f64) -> Vec<Range<usize>> {
    let from = |start: usize| start..((start as f64 * ratio) as usize).max(start + narrowest).min(end);
    std::iter::successors(Some(from(1)), |band| (band.end < end).then(|| from(band.end))).collect()
}

pub fn power(bins: &[Complex32]) -> f32 {
    // Separate sums, so that the additions do not wait for each other.
    let (groups, rest) = bins.as_chunks::<4>();
    let mut sums = [Complex32::ZERO; 4];
    for group in groups {
        for (sum, bin) in sums.iter_mut().zip(group) {
            *sum += Complex32::new(bin.re * bin.re, bin.im * bin.im);
        }
    }
    sums.iter().map(|sum| sum.re + sum.im).chain(rest.iter().map(Complex32::norm_sqr)).sum()
}

/// The value that `share` of `values` lie below. There must be at least one.
pub fn quantile(values: impl IntoIterator<Item = f32>, share: f64) -> f32 {
    let mut values: Vec<f32> = values.into_iter().collect();
    let rank = ((values.len() - 1) as f64 * share).round() as usize;
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}

/// The value that `share` of the weight lies below, from pairs of a value and its weight. Zero of none.
pub fn weighted_quantile(pairs: impl IntoIterator<Item = (f32, f32)>, share: f32) -> f32 {
    let mut pairs: Vec<(f32, f32)> = pairs.into_iter().collect();
    pairs.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
    let mut missing = share * pairs.iter().map(|(_, weight)| weight).sum::<f32>();
    let reached = pairs.into_iter().find(|(_, weight)| {
        missing -= weight;
        missing <= 0.0
    });
    reached.map_or(0.0, |(value, _)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tone_and_an_offset_each_show_their_own_power() {
        let mut analyser = Analyser::new(48_000, 0.04);
        let tone = |index: usize| 0.3 + 0.1 * (index as f32 * std::f32::consts::TAU / 48.0).sin();
        let mut spectrum = Vec::new();
        analyser.transform(&(0..analyser.size()).map(tone).collect::<Vec<_>>(), &mut spectrum);
        let frame = analyser.frame(&spectrum);
        assert!((frame.power() / 0.005 - 1.0).abs() < 0.01, "{}", frame.power());
        assert!((frame.offset / 0.09 - 1.0).abs() < 0.01, "{}", frame.offset);
    }
}
