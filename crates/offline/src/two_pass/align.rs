//! Finding where in the reference the primary's noise lies, and how fast that place moves.

use rayon::prelude::*;
use unhum_dsp::{
    correlation::{chance_around, interpolated_height, strongest},
    fft::Complex32,
};

use super::{
    spectra::{Spectra, Stft, planned, power_of_two_near},
    warp::Alignment,
    weights::{Weigher, weighted},
};

/// The search looks this far either way. It is a little more than is promised.
pub const FARTHEST_SECONDS: f64 = 10.5;
const MOST_DRIFT: f64 = 550e-6;
/// The search needs no higher rate than this, and costs in proportion to it.
const SEARCH_RATE_HZ: f64 = 12_000.0;
/// Every drift is tried only below this frequency, where few steps cover them all.
const COARSE_HZ: f64 = 700.0;
/// The drift is narrowed down to this share of a step over the whole band, from where the fit can finish.
const FINEST_STEP: f64 = 0.3;
/// Among a million delays, chance alone reaches about five standard deviations.
const SIGNIFICANT_SIGMAS: f32 = 7.5;
/// Resampling costs time and a little treble, so a drift must raise the peak by this factor to be believed.
const DRIFT_ADVANTAGE: f32 = 1.15;

/// The spectrum of a signal whose every part has first been brought to one level, so that neither tones nor a
/// loud voice rule the correlation.
pub struct Whitened {
    rate_hz: f64,
    decimation: usize,
    /// The frame that the spectrum's phases count from.
    centre: i64,
    frames: usize,
    spectrum: Vec<Complex32>,
}

impl Whitened {
    /// `signal` starts at frame `start`. Two signals can be compared if they have the same `room`, in frames,
    /// which must cover the longer one, and more so that far delays do not wrap around.
    pub fn new(rate_hz: f64, signal: &[f32], start: i64, room: usize) -> Self {
        let decimation = power_of_two_near(rate_hz / SEARCH_RATE_HZ);
        let mut samples = whitened(rate_hz, signal, decimation);
        let middle = samples.len() / 2;
        let mut fft = planned((room / decimation).next_power_of_two().max(64));
        samples.resize(fft.size(), 0.0);
        samples.rotate_left(middle);
        let mut spectrum = vec![Complex32::ZERO; fft.bins()];
        fft.forward(&mut samples, &mut spectrum);
        Self {
            rate_hz,
            decimation,
            centre: start + (middle * decimation) as i64,
            frames: signal.len(),
            spectrum,
        }
    }
}

/// `signal` with every cell of time and frequency at about one level, at a rate that is `decimation` times lower.
pub fn whitened(rate_hz: f64, signal: &[f32], decimation: usize) -> Vec<f32> {
    let slow = Stft::new(power_of_two_near(0.04 * rate_hz / decimation as f64).max(32));
    let fast = Stft::new(slow.size() * decimation);
    let mut spectra = Spectra::new(signal.len().div_ceil(fast.hop()) + 1, slow.bins());
    fast.analyse(signal, &mut spectra);
    let weights = Weigher::new(&fast, signal, 0..signal.len()).weights(&spectra);
    weighted(&slow, &spectra, &weights, signal.len() / decimation)
}

#[derive(Clone, Copy)]
pub struct DelayPeak {
    pub alignment: Alignment,
    /// Its height, in standard deviations of chance.
    pub sigmas: f32,
}

/// The alignment under which the two have most in common, if that is more than chance would give.
pub fn search(primary: &Whitened, reference: &Whitened, around_frames: f64) -> Option<DelayPeak> {
    let all_bins = primary.spectrum.len() - 1;
    let top_hz = primary.rate_hz / primary.decimation as f64 / 2.0;
    let best = |drifts: Vec<f64>, bins: usize| {
        let peaks: Vec<DelayPeak> = drifts
            .into_par_iter()
            .map(|drift| correlate(primary, reference, around_frames, drift, bins))
            .collect();
        peaks.into_iter().max_by(|a, b| a.sigmas.total_cmp(&b.sigmas)).expect("some drift is tried")
    };
    // Between two steps, the highest frequency slips by a quarter of a cycle at either end.
    let step = |bins: usize| primary.rate_hz / (primary.frames as f64 * top_hz) * (all_bins / bins) as f64;
    let steady = best(vec![0.0], all_bins);
    let mut bins = (all_bins / power_of_two_near(top_hz / COARSE_HZ)).max(16);
    let steps = (MOST_DRIFT / step(bins)).round() as i32;
    let mut moving = best((-steps..=steps).map(|index| f64::from(index) * step(bins)).collect(), bins);
    if moving.sigmas < SIGNIFICANT_SIGMAS {
        return (steady.sigmas > SIGNIFICANT_SIGMAS).then_some(steady);
    }
    let mut spacing = step(bins);
    while spacing > FINEST_STEP * step(all_bins) {
        (bins, spacing) = (all_bins.min(2 * bins), spacing / 2.0);
        let drifts = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|side| moving.alignment.drift + side * spacing);
        let finer = best(drifts.to_vec(), bins);
        if finer.alignment.drift.abs() < spacing / 2.0 && steady.sigmas > SIGNIFICANT_SIGMAS {
            return Some(steady);
        }
        if finer.sigmas < SIGNIFICANT_SIGMAS {
            break;
        }
        moving = finer;
    }
    Some(if moving.sigmas > DRIFT_ADVANTAGE * steady.sigmas { moving } else { steady })
}

/// The best delay at one drift, from the lowest `bins` bins. To stretch a signal is to squeeze its spectrum.
fn correlate(
    primary: &Whitened,
    reference: &Whitened,
    around_frames: f64,
    drift: f64,
    bins: usize,
) -> DelayPeak {
    let stretch = 1.0 / (1.0 - drift);
    let cross = |(bin, own): (usize, &Complex32)| {
        let other = reference.spectrum.get((bin as f64 * stretch + 0.5) as usize);
        other.map_or(Complex32::ZERO, |other| own * other.conj())
    };
    let mut spectrum: Vec<Complex32> = primary.spectrum[..=bins].iter().enumerate().map(cross).collect();
    let mut lags = vec![0.0; 2 * bins];
    planned(2 * bins).inverse(&mut spectrum, &mut lags);

    let frames_a_lag = (primary.decimation * (primary.spectrum.len() - 1) / bins) as f64;
    let offset = (primary.centre - reference.centre) as f64;
    let farthest =
        (FARTHEST_SECONDS * primary.rate_hz).min(0.45 * (primary.frames + reference.frames) as f64);
    let reach = ((farthest / frames_a_lag) as usize).clamp(1, bins - 1);
    let first = ((around_frames - offset) / frames_a_lag) as i64 - reach as i64;
    lags.rotate_left(first.rem_euclid(2 * bins as i64) as usize);
    let lags = &lags[..=2 * reach];
    let index = strongest(lags);
    let delay = offset + (first + index as i64) as f64 * frames_a_lag;
    DelayPeak {
        alignment: Alignment { delay_frames: (delay - drift * primary.centre as f64).round(), drift },
        // With the height at whole lags, chance would decide between two drifts.
        sigmas: interpolated_height(lags, index) / chance_around(lags, index, lags.len() / 8),
    }
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, drifted, sum};

    use super::*;

    #[test]
    fn finds_a_delay_and_a_drift_under_a_voice_and_nothing_in_another_fan() {
        let take = Take::new(1, 8000, 8.0);
        let fan = take.fan();
        let whiten = |signal: &[f32]| Whitened::new(8e3, signal, 0, 2 * take.frames);
        let primary = whiten(&sum(&take.voice(), &delayed(&fan, 1234)));
        let found = |reference: &[f32]| search(&primary, &whiten(reference), 0.0).map(|peak| peak.alignment);
        assert_eq!(found(&fan), Some(Alignment { delay_frames: 1234.0, drift: 0.0 }));
        let drift = found(&drifted(&fan, 200.0)).unwrap().drift;
        assert!((drift - 200e-6).abs() < 15e-6, "{drift}");
        assert_eq!(found(&take.with_seed(2).hiss(0.1)), None);
    }
}
