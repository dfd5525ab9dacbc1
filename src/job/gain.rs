//! Brings float files that are scaled far past ±1 down to where the cancellers work.

use std::sync::OnceLock;

use unhum_audio_file::{AudioSource, Encoding, floats};
use unhum_core::Result;

/// `auto` is given samples as they are up to this level, which is above any mix's headroom.
pub const LOUDEST_FOR_AUTO: f64 = 16.0;
/// A step means something only at the file's own scale, so that is kept as far as 32-bit counts go.
pub const LOUDEST_FOR_A_STEP: f64 = 4_294_967_296.0;
/// The share of the samples that may lie above the level, so that a few wild ones do not set it.
const WILD_SHARE: f64 = 0.02;
/// A file's level is judged from this many stretches, spread evenly, of this many samples each.
const STRETCHES: u64 = 128;
const STRETCH_SAMPLES: usize = 256;

/// A power of two, so that scaling is exact. It is fixed by the first sound seen.
pub struct Gain {
    loudest: f64,
    factor: OnceLock<f64>,
}

impl Gain {
    /// A seekable source is judged now. A stream is judged as it comes, through `settle`.
    pub fn new(source: &AudioSource, loudest: f64) -> Result<Self> {
        let gain = Self { loudest, factor: OnceLock::new() };
        if let Some(frames) = source.frames().filter(|_| source.layout.encoding.is_float()) {
            let (mut seen, mut bytes) = (Vec::new(), Vec::new());
            let length = STRETCH_SAMPLES.div_ceil(source.layout.channels);
            for start in (0..frames).step_by((frames / STRETCHES).max(length as u64) as usize) {
                source.read(start, length, &mut bytes)?;
                seen.append(&mut bytes);
            }
            gain.settle(source.layout.encoding, &seen);
            gain.factor.get_or_init(|| 1.0);
        }
        Ok(gain)
    }

    /// Fixes the gain from these frames, unless that is done or they are silent.
    pub fn settle(&self, encoding: Encoding, frames: &[u8]) {
        if self.factor.get().is_some() || !encoding.is_float() {
            return;
        }
        let mut magnitudes: Vec<_> =
            floats(encoding, frames).map(f64::abs).filter(|value| value.is_normal()).collect();
        let Some(last) = magnitudes.len().checked_sub(1) else { return };
        let (_, &mut level, _) =
            magnitudes.select_nth_unstable_by(last - (last as f64 * WILD_SHARE) as usize, f64::total_cmp);
        // The level lands between 1/16 and 1/8, which leaves the peaks their room.
        let halvings = if level > self.loudest { (level.log2().ceil() as i32 + 3).min(1000) } else { 0 };
        self.factor.get_or_init(|| 0.5_f64.powi(halvings));
    }

    pub fn factor(&self) -> f64 {
        self.factor.get().copied().unwrap_or(1.0)
    }
}
