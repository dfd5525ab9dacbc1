//! Blanks samples of the reference that no converter could have made, before any filter or average holds them.

use unhum_dsp::level::peak;

/// Nothing this near to full scale is blanked.
const LEAST_LIMIT: f32 = 4.0;
/// A stream at another scale sets its own limit, this far over its peaks.
const OVER_PEAK: f32 = 16.0;
/// The most that the limit rises and falls by in a tick. Faster meets a new scale sooner, and lets garbage in.
const RISE: f32 = 4.0;
const FALL: f32 = 0.999;

#[derive(Clone, Copy, Default)]
pub struct Blanker {
    /// There is none until a tick has been heard.
    limit: Option<f32>,
    tick_peak: f32,
}

impl Blanker {
    pub fn blank(&mut self, samples: &mut [f32]) {
        let (limit, loudest) = (self.limit.unwrap_or(f32::INFINITY), peak(samples));
        self.tick_peak = self.tick_peak.max(loudest);
        if loudest > limit {
            samples.iter_mut().filter(|sample| sample.abs() > limit).for_each(|sample| *sample = 0.0);
        }
    }

    pub fn end_tick(&mut self) {
        let fitting = OVER_PEAK * self.tick_peak;
        let limit = self.limit.map_or(fitting, |limit| fitting.clamp(FALL * limit, RISE * limit));
        *self = Self { limit: Some(limit.max(LEAST_LIMIT)), tick_peak: 0.0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_a_wild_sample_and_soon_lets_a_larger_scale_through() {
        let mut blanker = Blanker::default();
        let mut tick = |mut samples: [f32; 2]| {
            blanker.blank(&mut samples);
            blanker.end_tick();
            samples
        };
        tick([0.0; 2]);
        assert_eq!(tick([1.0, -1e7]), [1.0, 0.0]);
        assert_eq!([[3e4; 2]; 8].map(tick)[7], [3e4; 2]);
    }
}
