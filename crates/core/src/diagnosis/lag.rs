//! Looks for a noise that the two channels share seconds apart, where no single frame could show it.

use unhum_dsp::{
    fft::{Complex32, Fft, hann},
    history::History,
    level::energy,
};

use crate::diagnosis::coherence::{strongest_lag, unit};

/// The rate that the signals are thinned to. Lower is cheaper and bears more drift; higher hears more.
const THINNED_RATE_HZ: u32 = 3000;
/// About five seconds at that rate.
const KEPT_SAMPLES: usize = 1 << 14;
/// How far the best lag must stand above the rest. Chance reaches about 5.
const SIGNIFICANCE: f64 = 7.0;

/// The last seconds of a signal's low band.
#[derive(Clone)]
pub struct LowBand {
    factor: usize,
    rate_hz: f64,
    sum: f32,
    summed: usize,
    history: History,
}

impl LowBand {
    pub fn new(rate_hz: u32) -> Self {
        Self::keeping(rate_hz, |_| KEPT_SAMPLES)
    }

    /// Of all these samples, however many.
    pub fn of(rate_hz: u32, samples: &[f32]) -> Self {
        let mut band = Self::keeping(rate_hz, |factor| (samples.len() / factor).next_power_of_two().max(64));
        band.push(samples);
        band
    }

    fn keeping(rate_hz: u32, span: impl Fn(usize) -> usize) -> Self {
        let factor = (rate_hz / THINNED_RATE_HZ).max(1);
        let rate_hz = f64::from(rate_hz) / f64::from(factor);
        Self {
            factor: factor as usize,
            rate_hz,
            sum: 0.0,
            summed: 0,
            history: History::new(span(factor as usize)),
        }
    }

    /// The frames that make one of its samples.
    pub fn factor(&self) -> usize {
        self.factor
    }

    pub fn push(&mut self, samples: &[f32]) {
        let (head, rest) = samples.split_at(samples.len().min(self.factor - self.summed));
        self.sum += head.iter().sum::<f32>();
        self.summed += head.len();
        if self.summed == self.factor {
            let groups = rest.chunks_exact(self.factor);
            let (first, tail) = (self.sum, groups.remainder());
            let thinned: Vec<f32> =
                [first].into_iter().chain(groups.map(|group| group.iter().sum())).collect();
            self.history.push(&thinned);
            (self.sum, self.summed) = (tail.iter().sum(), tail.len());
        }
    }

    /// How many seconds after `reference` this signal repeats it, if it does.
    pub fn lag_behind(&self, reference: &Self) -> Option<f64> {
        let size = 2 * self.history.span();
        let mut fft = Fft::new(size);
        let [heard, source] = [self, reference].map(|band| band.spectrum(&mut fft));
        let mut phases: Vec<_> =
            heard.iter().zip(source).map(|(heard, source)| unit(heard * source.conj())).collect();
        let mut lags = vec![0.0; size];
        fft.inverse(&mut phases, &mut lags);
        let (lag, peak) = strongest_lag(&lags);
        // Chance is judged near the peak, because the signals overlap more at some lags than at others.
        lags.rotate_left((lag - size as isize / 32).rem_euclid(size as isize) as usize);
        let chance = (energy(&lags[..size / 16]) / (size / 16) as f64).sqrt();

        (f64::from(peak) > SIGNIFICANCE * chance).then_some(lag as f64 / self.rate_hz)
    }

    /// Both ends are faded, as an abrupt one would line up with any click in the other signal.
    fn spectrum(&self, fft: &mut Fft) -> Vec<Complex32> {
        let kept = self.history.latest(self.history.span());
        let heard = &kept[kept.iter().take_while(|&&sample| sample == 0.0).count()..];
        let mut padded = vec![0.0; fft.size()];
        let faded = heard.iter().zip(hann(heard.len())).map(|(sample, weight)| sample * weight);
        padded[kept.len() - heard.len()..].iter_mut().zip(faded).for_each(|(slot, sample)| *slot = sample);
        let mut spectrum = vec![Complex32::ZERO; fft.bins()];
        fft.forward(&mut padded, &mut spectrum);
        spectrum
    }
}
