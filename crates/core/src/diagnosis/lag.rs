//! Looks for a noise that the two channels share seconds apart, where no single frame could show it.

use unhum_dsp::{gcc_phat::significant_lag, history::History};

/// The rate that the signals are thinned to. Lower is cheaper and bears more drift; higher hears more.
const THINNED_RATE_HZ: u32 = 3000;
/// About five seconds at that rate.
const KEPT_SAMPLES: usize = 1 << 14;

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
        let [heard, source] = [self, reference].map(|band| band.history.latest(band.history.span()));
        significant_lag(heard, source).map(|lag| lag as f64 / self.rate_hz)
    }

    /// The share of this signal's power that is a delayed multiple of `other`.
    pub fn share_repeating(&self, other: &Self) -> f32 {
        let Some(seconds) = self.lag_behind(other) else { return 0.0 };
        let [own, other] = [self, other].map(|band| band.history.latest(band.history.span()));
        let (later, earlier) = if seconds < 0.0 { (other, own) } else { (own, other) };
        let lag = (seconds.abs() * self.rate_hz).round() as usize;
        let (later, earlier) = (&later[lag..], &earlier[..earlier.len() - lag]);
        let product = |one: &[f32], other: &[f32]| {
            one.iter().zip(other).map(|(&one, &other)| f64::from(one) * f64::from(other)).sum::<f64>()
        };
        (product(later, earlier).powi(2) / (product(later, later) * product(earlier, earlier))) as f32
    }
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, sum};

    use super::*;

    #[test]
    fn a_noise_under_a_voice_is_found_a_second_away_in_any_blocks_and_another_is_not() {
        let take = Take::new(1, 48_000, 6.0);
        let low_band = |samples: &[f32], block| {
            let mut band = LowBand::new(take.rate_hz);
            samples.chunks(block).for_each(|block| band.push(block));
            band
        };
        for (lag_frames, block) in [(48_000, 7), (-12_000, 4096)] {
            let primary = low_band(&sum(&take.voice(), &delayed(&take.fan(), lag_frames)), block);
            let found = primary.lag_behind(&low_band(&take.fan(), 1000));
            assert_eq!(found, Some(lag_frames as f64 / 48e3));
            assert_eq!(primary.lag_behind(&low_band(&take.with_seed(2).hiss(0.1), 1000)), None);
        }
    }
}
