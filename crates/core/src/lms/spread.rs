//! Running measures of one reference's correlation matrix `R`.

use unhum_dsp::level::{dot, energy, mean};

use super::window::TapWindow;

/// Longer is steadier; shorter follows a change of gain sooner.
const TRACE_SECONDS: f64 = 1.0;
/// At first every tick is compared with the snapshot, and after this many only some, which is cheaper.
const EAGER_TICKS: u64 = 128;
const TICKS_PER_COMPARISON: u64 = 16;
const COMPARISONS_PER_SNAPSHOT: u64 = 13;
/// More is steadier; fewer follows a change of noise sooner.
const COMPARISONS_REMEMBERED: f64 = 300.0;

pub struct Spread {
    tick_frames: usize,
    trace_ticks: f64,
    ticks: u64,
    trace: f64,
    /// The trace at the last two reviews, older first.
    checkpoints: [f64; 2],
    /// The window without its DC offset, which would hide every other direction.
    centred: Vec<f32>,
    /// An earlier centred window, and its energy.
    snapshot: Vec<f32>,
    snapshot_norm: f64,
    comparisons: u64,
    /// The mean squared cosine between two windows, which estimates `tr(R²)/tr(R)²`, as a fraction.
    likeness: (f64, f64),
    directions: f64,
}

impl Spread {
    pub fn new(taps: usize, tick_frames: usize, tick_seconds: f64) -> Self {
        Self {
            tick_frames,
            trace_ticks: (TRACE_SECONDS / tick_seconds).max(1.0),
            ticks: 0,
            trace: 0.0,
            checkpoints: [0.0; 2],
            centred: vec![0.0; taps],
            snapshot: vec![0.0; taps],
            snapshot_norm: 0.0,
            comparisons: 0,
            likeness: (0.0, 0.0),
            directions: 1.0,
        }
    }

    /// Takes in a tick that has just ended. The directions are followed only on request.
    #[inline(always)]
    pub fn hear(&mut self, window: &TapWindow, wants_directions: bool) {
        self.ticks += 1;
        let taps = self.snapshot.len();
        let trace = energy(window.latest(self.tick_frames)) * (taps as f64 / self.tick_frames as f64);
        self.trace += (trace - self.trace) / (self.ticks as f64).min(self.trace_ticks);
        // Silence adds no comparisons, and must not keep them coming.
        let eager = self.comparisons < EAGER_TICKS && trace > 0.0;
        if wants_directions && (eager || self.ticks.is_multiple_of(TICKS_PER_COMPARISON)) {
            let heard = (self.ticks * self.tick_frames as u64).min(taps as u64);
            self.compare(window.latest(heard as usize));
        }
    }

    #[inline(always)]
    fn compare(&mut self, window: &[f32]) {
        let offset = mean(window) as f32;
        let unheard = self.centred.len() - window.len();
        self.centred[unheard..]
            .iter_mut()
            .zip(window)
            .for_each(|(centred, sample)| *centred = sample - offset);
        let (window, norm) = (&self.centred, energy(&self.centred));
        let norms = norm * self.snapshot_norm;
        if norms > 0.0 {
            let kept = 1.0 - 1.0 / COMPARISONS_REMEMBERED;
            let (sum, count) = self.likeness;
            self.likeness = (kept * sum + dot(window, &self.snapshot).powi(2) / norms, kept * count + 1.0);
            self.directions = (self.likeness.1 / self.likeness.0).min(window.len() as f64);
            self.comparisons += 1;
        }
        if norms == 0.0 || self.comparisons.is_multiple_of(COMPARISONS_PER_SNAPSHOT) {
            self.snapshot.copy_from_slice(window);
            self.snapshot_norm = norm;
        }
    }

    /// Takes an accident out of the trace, where a click would keep the step small for many seconds.
    pub fn review(&mut self, accident: bool) {
        let [older, newer] = self.checkpoints;
        if accident {
            self.trace = older;
        }
        self.checkpoints = [if accident { older } else { newer }, self.trace];
    }

    /// `tr(R)`: taps times the mean square.
    pub fn trace(&self) -> f64 {
        self.trace
    }

    /// `tr(R)²/tr(R²)`: about how many directions share the power. Two for a sine, and one a tap for white noise.
    pub fn directions(&self) -> f64 {
        self.directions
    }

    pub fn clear(&mut self) {
        (self.ticks, self.trace, self.checkpoints, self.snapshot_norm) = Default::default();
        self.centred.fill(0.0);
        (self.comparisons, self.likeness, self.directions) = (0, (0.0, 0.0), 1.0);
    }
}
