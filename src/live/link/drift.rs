//! Tells one clock from two by the way their counts move apart, and holds two together.
//!
//! Positions and times are in frames.

/// A count that strays faster than this has been pushed. Crystals differ by up to 500 ppm, but the
/// timer behind a sound server's null sink can be off by five times that.
const MOST_DRIFT: f64 = 3000e-6;
/// The backlog must creep this many times the timing noise, and stay there this many measurements,
/// before anything is resampled: more is surer, fewer acts before a splice must.
const CREEP_PER_NOISE: f64 = 1.5;
const CONFIRMATIONS: u32 = 4;
/// How fast the controller answers: slower lets less timing noise into the pitch.
const RESPONSE_SECONDS: f64 = 5.0;
/// How far its view of the excess moves towards each measurement: less is calmer, but answers later.
const SMOOTHING: f64 = 0.15;

/// How far each side's count of frames was ahead of the time, at its most punctual callback in a
/// window. Callbacks are often late but never early, so this is all but free of their jitter.
#[derive(Clone, Copy)]
pub struct Leads {
    pub input: f64,
    pub output: f64,
    pub at: f64,
}

impl Leads {
    /// How much the backlog has grown since `earlier`.
    fn creep_since(self, earlier: Self) -> f64 {
        (self.input - earlier.input) - (self.output - earlier.output)
    }

    /// Whether drift and timing noise alone can have made a change of this size since `earlier`.
    fn allows(self, earlier: Self, change: f64, noise_frames: f64) -> bool {
        change.abs() <= noise_frames + MOST_DRIFT * (self.at - earlier.at)
    }
}

/// Watches for a backlog that moves a little at a time, which on one clock it never does.
#[derive(Default)]
pub struct Creep {
    /// Not yet trusted: only the next window shows whether the clocks ran on evenly through this one.
    pending: Option<Leads>,
    /// The first and the latest of a run of trusted measurements with no leap in it.
    run: Option<[Leads; 2]>,
    confirmations: u32,
}

impl Creep {
    /// Takes a measurement, and gives the drift once it is beyond doubt.
    pub fn measure(&mut self, next: Leads, noise_frames: f64) -> Option<f64> {
        let leads = self.pending.replace(next).filter(|&leads| {
            let changes = [next.input - leads.input, next.output - leads.output, next.creep_since(leads)];
            changes.into_iter().all(|change| next.allows(leads, change, noise_frames / 2.0))
        })?;
        let is_gradual =
            |&earlier: &Leads| leads.allows(earlier, leads.creep_since(earlier), noise_frames / 2.0);
        let start = self.run.filter(|run| run.iter().all(is_gradual)).map_or(leads, |[start, _]| start);
        self.run = Some([start, leads]);
        let creep = leads.creep_since(start);
        let far = creep.abs() > CREEP_PER_NOISE * noise_frames;
        self.confirmations = if far { self.confirmations + 1 } else { 0 };
        (self.confirmations >= CONFIRMATIONS).then(|| creep / (leads.at - start.at))
    }

    /// Discounts frames that the output has skipped on purpose.
    pub fn skip(&mut self, frames: f64) {
        self.run.iter_mut().flatten().chain(&mut self.pending).for_each(|leads| leads.output += frames);
    }
}

/// A critically damped PI controller of the speed at which the output reads the input.
pub struct Servo {
    drift: f64,
    excess_frames: f64,
    response_frames: f64,
}

impl Servo {
    pub fn new(drift: f64, rate_hz: f64) -> Self {
        Self { drift, excess_frames: 0.0, response_frames: RESPONSE_SECONDS * rate_hz }
    }

    /// The input's rate over the output's, less one.
    pub fn drift(&self) -> f64 {
        self.drift
    }

    /// The speed that works off an excess of backlog which has stood for `elapsed_frames`.
    pub fn steer(&mut self, excess_frames: f64, elapsed_frames: f64) -> f64 {
        self.excess_frames += SMOOTHING * (excess_frames - self.excess_frames);
        let push = self.excess_frames / self.response_frames;
        self.drift += push * elapsed_frames / (4.0 * self.response_frames);
        self.drift = self.drift.clamp(-MOST_DRIFT, MOST_DRIFT);
        1.0 + self.drift + push.clamp(-MOST_DRIFT, MOST_DRIFT)
    }
}
