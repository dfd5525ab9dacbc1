//! Finds a delay that has jumped, as it does when either feed loses a block.
//!
//! The path is then still right, so the primary matches the prediction at another lag.

use unhum_dsp::{
    gcc_phat::GccPhat,
    level::{dot, energy},
};

use crate::path::OVERLAP;

/// The height of the match. Lower finds a jump sooner under a voice, and takes chance for one.
const CLEAR_PEAK: f32 = 8.0;
/// It must also be this many times the match where the prediction is.
const OVER_UNSHIFTED: f32 = 2.0;
/// The least gain that the shifted prediction may have in the primary. Higher waits longer after a jump.
const LEAST_GAIN: f64 = 0.7;
/// The search goes on until the last sign of trouble has passed through a frame.
const SEARCH_HOPS: usize = OVERLAP;
/// Shifted taps are played from the next hop on, and it takes this long to fill a frame with what they predict.
const STALE_HOPS: usize = OVERLAP + 1;

pub struct DelayJump {
    correlation: GccPhat,
    searching_hops: usize,
    stale_hops: usize,
}

impl DelayJump {
    pub fn new(frame: usize) -> Self {
        Self { correlation: GccPhat::new(frame, 0.0), searching_hops: 0, stale_hops: 0 }
    }

    /// Returns whether this is the first hop to be played after a jump was found.
    pub fn begin_hop(&mut self) -> bool {
        self.searching_hops = self.searching_hops.saturating_sub(1);
        self.stale_hops = self.stale_hops.saturating_sub(1);
        self.stale_hops == STALE_HOPS - 1
    }

    /// The samples by which a frame of the primary has come to lie behind its prediction.
    pub fn find(&mut self, troubled: bool, primary: &[f32], prediction: &[f32]) -> Option<isize> {
        if troubled {
            self.searching_hops = SEARCH_HOPS;
        }
        if self.searching_hops == 0 || self.stale_hops > 0 {
            return None;
        }
        let peak = self.correlation.hear([primary, prediction]);
        let is_clear = peak.height > CLEAR_PEAK.max(OVER_UNSHIFTED * peak.height_at_zero);
        (is_clear && is_whole(primary, prediction, peak.lag)).then(|| {
            self.stale_hops = STALE_HOPS;
            peak.lag
        })
    }

    pub fn reset(&mut self) {
        self.correlation.reset();
        (self.searching_hops, self.stale_hops) = (0, 0);
    }
}

/// Whether the newer half of the primary holds nearly all of the prediction at this lag. A click matches any
/// other click, and a new path the start of the old one, but not in size.
fn is_whole(primary: &[f32], prediction: &[f32], lag: isize) -> bool {
    let half = primary.len() / 2;
    let primary = &primary[half - (-lag).max(0) as usize..][..half];
    let prediction = &prediction[half - lag.max(0) as usize..][..half];
    dot(primary, prediction) > LEAST_GAIN * energy(prediction)
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, scaled};

    use super::*;

    #[test]
    fn finds_a_shifted_prediction_but_not_a_mere_likeness() {
        let prediction = Take { seed: 1, rate_hz: 16_000, frames: 1536 }.hiss(0.1);
        let find = |primary: &[f32]| DelayJump::new(1536).find(true, primary, &prediction);
        assert_eq!(find(&delayed(&prediction, 160)), Some(160));
        assert_eq!(find(&delayed(&prediction, -37)), Some(-37));
        assert_eq!(find(&prediction), None);
        assert_eq!(find(&scaled(&delayed(&prediction, 160), 0.4)), None);
    }
}
