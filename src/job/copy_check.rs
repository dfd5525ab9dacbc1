//! Whether a primary is only a copy of a reference, which cancelling would turn into silence.

use unhum_core::{
    Algorithm, Result,
    diagnosis::resemblance::{Resemblance, lag_frames},
    engine::ScalarFit,
};
use unhum_dsp::{bands::quantile, level::energy};
use unhum_offline::Recording;

use super::take::{InputFile, OpenTake};

/// A copy has less than this share of its power that the reference does not explain.
const UNEXPLAINED_SHARE: f64 = 1e-3;
/// A copy may differ by this many steps of the coarser sample format, which allows for shaped dither in both.
const DITHER_STEPS: f64 = 24.0;
/// What rounding in the sums can leave unexplained.
const ROUNDING_SHARE: f64 = 1e-11;
/// An offset between copies is sought in so much of the take: three times as far as two passes reach.
const SEARCHED_SECONDS: u64 = 32;
const MOST_SEARCHED_FRAMES: u64 = 1 << 23;
/// But not where the reference's power, in parts of a twentieth of a second, varies by less than this factor.
const STEADY_RATIO: f32 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyKind {
    /// At another level, inverted, moved, equalised or coded anew.
    Altered,
    Exact,
}

/// Whatever they hold, two signals are copies if one is a multiple of the other to within rounding. Speech
/// and music are copies if they merely resemble each other.
#[derive(Clone)]
pub struct CopyCheck {
    multiple: ScaledCopy,
    resemblance: Resemblance,
    is_stream: bool,
}

impl CopyCheck {
    /// For one primary and one reference. A take that can seek is searched for a resemblance now.
    pub fn new(take: &OpenTake, channel: usize, source: usize) -> Result<Self> {
        let (mut resemblance, is_stream) =
            (Resemblance::new(take.format().rate_hz), take.known_frames().is_none());
        if !is_stream {
            // No filter of `lms` reaches far enough to cancel a copy that is seconds away.
            let lag = if take.algorithm == Algorithm::Auto { far_lag(take, channel, source)? } else { 0 };
            let (mut start, end) =
                (lag.max(0), (take.frames() as i64).min(take.reference_frames() as i64 + lag));
            let (mut primary, mut reference) = (Vec::new(), Vec::new());
            while start < end && !resemblance.is_distinct() {
                primary.resize(take.block_frames().min((end - start) as usize), 0.0);
                reference.resize(primary.len(), 0.0);
                take.read_primary(channel, start, &mut primary)?;
                take.read_reference(source, start - lag, &mut reference)?;
                resemblance.push(&primary, &reference);
                start += primary.len() as i64;
            }
            resemblance.finish();
        }
        Ok(Self { multiple: ScaledCopy::new(take), resemblance, is_stream })
    }

    /// Takes in the next block, of which `reference` may cover only the start.
    pub fn add(&mut self, primary: &[f32], reference: &[f32]) {
        self.multiple.add(primary, reference);
        if self.is_stream {
            self.resemblance.push(primary, reference);
        }
    }

    /// Says that no more will come.
    pub fn finish(&mut self) {
        self.resemblance.finish();
    }

    /// Whether it has any use for more of a take that can seek.
    pub fn is_open(&self) -> bool {
        self.multiple.is_open() && !self.resemblance.is_distinct()
    }

    /// Whether they are one steady sound at two levels, which is an exercise for a textbook filter and no programme.
    pub fn is_exercise(&self) -> bool {
        self.copy_kind() == Some(CopyKind::Altered) && !self.resemblance.is_copy()
    }

    pub fn copy_kind(&self) -> Option<CopyKind> {
        let multiple = self.multiple.copy_kind().filter(|_| !self.resemblance.is_distinct());
        multiple.or(self.resemblance.is_copy().then_some(CopyKind::Altered))
    }
}

/// How many frames after the reference the primary repeats it in the middle of the take, or 0.
fn far_lag(take: &OpenTake, channel: usize, source: usize) -> Result<i64> {
    let (rate_hz, frames) = (take.format().rate_hz, take.frames().max(take.reference_frames()));
    let searched = frames.min(SEARCHED_SECONDS * u64::from(rate_hz)).min(MOST_SEARCHED_FRAMES);
    let start = (take.frames().min(take.reference_frames()).saturating_sub(searched) / 2) as i64;
    let mut reference = vec![0.0; searched as usize];
    take.read_reference(source, start, &mut reference)?;
    let powers = || reference.chunks((rate_hz as usize).div_ceil(20)).map(|part| energy(part) as f32);
    if searched == 0 || quantile(powers(), 0.9) <= STEADY_RATIO * quantile(powers(), 0.1) {
        return Ok(0);
    }
    let mut primary = vec![0.0; reference.len()];
    take.read_primary(channel, start, &mut primary)?;
    Ok(lag_frames(rate_hz, &primary, &reference) as i64)
}

/// Sums over the frames that both signals have, which stop once these have plainly differed.
#[derive(Clone, Default)]
struct ScaledCopy {
    fit: ScalarFit,
    frames: f64,
    /// What a copy may leave unexplained: so much power, and such a share of its own.
    dither_power: f64,
    share: f64,
}

impl ScaledCopy {
    fn new(take: &OpenTake) -> Self {
        let step = |input: &InputFile| input.source.layout.encoding.resolution();
        let coarser = step(&take.primary).max(step(take.reference_input()));
        // Resampling loses the top of the band.
        let share = if take.resampled_from_hz.is_some() { UNEXPLAINED_SHARE } else { ROUNDING_SHARE };
        Self { dither_power: (DITHER_STEPS * coarser).powi(2), share, ..Self::default() }
    }

    fn add(&mut self, primary: &[f32], reference: &[f32]) {
        if !self.is_open() {
            return;
        }
        self.fit.add(&primary[..reference.len()], reference);
        self.frames += reference.len() as f64;
    }

    /// Whether it may yet turn out to be a copy.
    fn is_open(&self) -> bool {
        let dither = self.frames * self.dither_power * self.fit.gain().powi(2).max(1.0);
        self.fit.unexplained() <= dither + self.share * self.fit.primary_energy
    }

    /// Silence is a copy of nothing.
    fn copy_kind(&self) -> Option<CopyKind> {
        let is_copy = self.is_open() && self.fit.unexplained() < UNEXPLAINED_SHARE * self.fit.primary_energy;
        is_copy.then(|| {
            if (self.fit.gain() - 1.0).powi(2) < UNEXPLAINED_SHARE {
                CopyKind::Exact
            } else {
                CopyKind::Altered
            }
        })
    }
}
