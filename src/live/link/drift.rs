//! Tells one clock from two by the way the backlog moves, and holds two together.

/// A backlog that moves faster than this has been pushed. Crystals differ by up to 500 ppm, but the
/// timer behind a sound server's null sink can be off by five times that.
const MOST_DRIFT: f64 = 3000e-6;
/// The backlog must creep this many times the timing noise, and stay there this many measurements,
/// before anything is resampled: more is surer, fewer acts before the cushion is used up.
const CREEP_PER_NOISE: f64 = 1.5;
const CONFIRMATIONS: u32 = 4;
/// How fast the controller answers: slower lets less timing noise into the pitch.
const RESPONSE_SECONDS: f64 = 5.0;

/// One measurement. Times are in frames too.
#[derive(Clone, Copy)]
pub struct Backlog {
    pub frames: f64,
    pub at: f64,
}

impl Backlog {
    /// Whether drift and timing noise alone can have led here from `earlier`.
    pub fn follows(self, earlier: Self, noise_frames: f64) -> bool {
        (self.frames - earlier.frames).abs() <= noise_frames + MOST_DRIFT * (self.at - earlier.at)
    }
}

/// Watches for a backlog that moves a little at a time, which on one clock it never does.
#[derive(Default)]
pub struct Creep {
    /// The first and the latest of a run of measurements with no leap in it.
    run: Option<[Backlog; 2]>,
    confirmations: u32,
}

impl Creep {
    /// Takes a measurement, and gives the drift once it is beyond doubt.
    pub fn measure(&mut self, backlog: Backlog, noise_frames: f64) -> Option<f64> {
        let run = self.run.filter(|run| run.iter().all(|&earlier| backlog.follows(earlier, noise_frames)));
        let start = run.map_or(backlog, |[start, _]| start);
        self.run = Some([start, backlog]);
        let creep = backlog.frames - start.frames;
        let far = creep.abs() > CREEP_PER_NOISE * noise_frames;
        self.confirmations = if far { self.confirmations + 1 } else { 0 };
        (self.confirmations >= CONFIRMATIONS).then(|| creep / (backlog.at - start.at))
    }

    /// Discounts frames that were skipped on purpose.
    pub fn skip(&mut self, frames: f64) {
        self.run.iter_mut().flatten().for_each(|backlog| backlog.frames -= frames);
    }
}

/// A critically damped PI controller of the speed at which the output reads the input.
pub struct Servo {
    drift: f64,
    response_frames: f64,
}

impl Servo {
    pub fn new(drift: f64, rate_hz: f64) -> Self {
        Self { drift, response_frames: RESPONSE_SECONDS * rate_hz }
    }

    /// The input's rate over the output's, less one.
    pub fn drift(&self) -> f64 {
        self.drift
    }

    /// The speed that works off an excess of backlog which has stood for `elapsed_frames`.
    pub fn steer(&mut self, excess_frames: f64, elapsed_frames: f64) -> f64 {
        let push = excess_frames / self.response_frames;
        self.drift += push * elapsed_frames / (4.0 * self.response_frames);
        self.drift = self.drift.clamp(-MOST_DRIFT, MOST_DRIFT);
        1.0 + self.drift + push.clamp(-MOST_DRIFT, MOST_DRIFT)
    }
}
