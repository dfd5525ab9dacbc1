//! Decides where in the input each output callback reads, so that the backlog stays small and steady.
//!
//! The backlog is what has arrived and is unplayed, plus the part of the next block that the input has
//! had time to gather. Its median over a window is steady when callbacks are late, and when a busy
//! sound server pauses both sides. Positions and times are in frames.

use super::{
    delay_line::LOOK_AHEAD_FRAMES,
    drift::{Creep, Leads, Servo},
    window::Window,
};

/// A longer window measures more surely; a shorter one starts and recovers sooner.
const WINDOW_SECONDS: f64 = 0.1;
const WINDOW_PERIODS: f64 = 8.0;
/// The first is shorter still, since nothing is heard until it ends.
const FIRST_WINDOW_PERIODS: f64 = 5.0;
/// How far apart two measurements of one backlog may lie. USB delivers audio once a millisecond.
const NOISE_SECONDS: f64 = 0.001;
/// With a long period it is more, since a window then holds few callbacks.
const NOISE_PER_CUSHION: f64 = 0.22;
/// The share of the cushion by which the backlog may miss. Over a half, so that corrections cannot swing.
const TOLERANCE: f64 = 0.75;
/// A longer wait is an accident, after which the latency goes back. Shorter ones may be the device's habit.
const STALL_SECONDS: f64 = 0.1;
/// So many short waits with no calm spell between them earn a larger backlog.
const HABIT_UNDERRUNS: u32 = 3;
/// After this long without an underrun, the unused part of that margin is given back.
const CALM_SECONDS: f64 = 10.0;
/// Past this, xruns serve the user better than more latency.
const MOST_MARGIN_SECONDS: f64 = 0.25;

/// What one output callback is to play.
#[derive(Clone, Copy)]
pub struct Cue {
    pub position: f64,
    /// Input frames to an output frame: exactly 1 on one clock.
    pub speed: f64,
    /// Whether this does not carry on from the last cue.
    pub jumped: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Silent, while the first window is measured.
    Settling,
    Playing,
    /// Silent, until the backlog is back.
    Dry {
        since: f64,
    },
}

/// Backlog beyond the usual, for a device that delivers in bursts.
struct Margin {
    frames: f64,
    underruns: u32,
    calm_since: f64,
    least_spare: f64,
}

impl Margin {
    fn new(frames: f64, underruns: u32, calm_since: f64) -> Self {
        Self { frames, underruns, calm_since, least_spare: f64::INFINITY }
    }
}

pub struct Pacer {
    rate_hz: f64,
    state: State,
    written: f64,
    /// The length of the last block, and when it came.
    arrival: (f64, f64),
    position: f64,
    speed: f64,
    jumped: bool,
    input_period: f64,
    output_period: f64,
    window: Window,
    /// The last window's excess, if that was beyond the tolerance.
    suspect_excess: Option<f64>,
    margin: Margin,
    creep: Creep,
    /// Present once the two sides have proved to run on different clocks.
    servo: Option<Servo>,
    underruns: u64,
    waiting_frames: f64,
}

impl Pacer {
    pub fn new(rate_hz: u32) -> Self {
        Self {
            rate_hz: rate_hz.into(),
            state: State::Settling,
            written: 0.0,
            arrival: (0.0, 0.0),
            position: 0.0,
            speed: 1.0,
            jumped: true,
            input_period: 0.0,
            output_period: 0.0,
            window: Window::new(0.0),
            suspect_excess: None,
            margin: Margin::new(0.0, 0, 0.0),
            creep: Creep::default(),
            servo: None,
            underruns: 0,
            waiting_frames: 0.0,
        }
    }

    pub fn underruns(&self) -> u64 {
        self.underruns
    }

    /// The time from a block's input callback to its output callback. Zero until it is known.
    pub fn waiting_frames(&self) -> f64 {
        self.waiting_frames
    }

    pub fn drift(&self) -> Option<f64> {
        self.servo.as_ref().map(Servo::drift)
    }

    /// Notes a block from the input.
    pub fn arrive(&mut self, frames: usize, seconds: f64) {
        let now = seconds * self.rate_hz;
        if self.written == 0.0 {
            self.window.start = now;
        }
        self.written += frames as f64;
        self.arrival = (frames as f64, now);
        self.window.note_input(frames as f64, self.written - now);
    }

    /// Says that a device has lost sound, which moves the backlog as drift would.
    pub fn mark_gap(&mut self) {
        self.creep = Creep::default();
    }

    /// What an output callback that begins at `seconds` is to play, or `None` for silence.
    pub fn cue(&mut self, frames: usize, seconds: f64) -> Option<Cue> {
        let (frames, now) = (frames as f64, seconds * self.rate_hz);
        if self.written == 0.0 {
            return None;
        }
        if let State::Dry { since } = self.state {
            if self.written - self.position < self.target() {
                return None;
            }
            self.resume(now - since, now);
        }
        let periods = if self.state == State::Settling { FIRST_WINDOW_PERIODS } else { WINDOW_PERIODS };
        if now - self.window.start
            >= (WINDOW_SECONDS * self.rate_hz).max(periods * frames.max(self.arrival.0))
        {
            self.review(now);
        }
        let excess = self.written - self.position - self.target();
        if self.state == State::Playing && excess > STALL_SECONDS * self.rate_hz + self.cushion() {
            self.skip(self.rounded(excess));
            self.measure_afresh(now);
        }

        let spare = self.written - self.position - frames * self.speed - self.look_ahead();
        if self.state == State::Playing && spare < 0.0 {
            self.state = State::Dry { since: now };
            self.underruns += 1;
            return None;
        }
        let gathered = (now - self.arrival.1).clamp(0.0, self.arrival.0);
        self.window.note_output(frames, self.position - now, self.written + gathered - self.position, spare);

        let cue =
            Cue { position: self.position, speed: self.speed, jumped: std::mem::take(&mut self.jumped) };
        self.position += frames * self.speed;
        (self.state == State::Playing).then_some(cue)
    }

    /// One period in the making on each side, and a cushion against late callbacks.
    fn target(&self) -> f64 {
        self.input_period + self.output_period + self.cushion() + self.look_ahead() + self.margin.frames
    }

    fn cushion(&self) -> f64 {
        self.input_period.max(self.output_period).max(NOISE_SECONDS * self.rate_hz)
    }

    fn look_ahead(&self) -> f64 {
        if self.servo.is_some() { LOOK_AHEAD_FRAMES as f64 } else { 0.0 }
    }

    /// With one clock and one period, reading in step with the input's blocks is worth a period of cushion.
    fn rounded(&self, frames: f64) -> f64 {
        let in_step = self.servo.is_none() && self.input_period == self.output_period;
        let unit = if in_step { self.input_period } else { 1.0 };
        (frames / unit).round() * unit
    }

    fn skip(&mut self, frames: f64) {
        self.position += frames;
        self.jumped |= frames != 0.0;
        self.creep.skip(frames);
    }

    fn measure_afresh(&mut self, now: f64) {
        self.window = Window::new(now);
        self.suspect_excess = None;
        self.mark_gap();
    }

    fn resume(&mut self, waited_frames: f64, now: f64) {
        if waited_frames < STALL_SECONDS * self.rate_hz {
            let underruns = self.margin.underruns + 1;
            // Two periods of any wait go to refilling the backlog.
            let lacking = (waited_frames - 2.0 * self.cushion()).max(self.cushion());
            let frames = self.margin.frames + if underruns >= HABIT_UNDERRUNS { lacking } else { 0.0 };
            self.margin = Margin::new(frames.min(MOST_MARGIN_SECONDS * self.rate_hz), underruns, now);
        }
        self.state = State::Playing;
        self.jumped = true;
        self.measure_afresh(now);
    }

    fn review(&mut self, now: f64) {
        let mut window = std::mem::replace(&mut self.window, Window::new(now));
        let Some(backlog) = window.median_backlog() else { return };
        (self.input_period, self.output_period) = (window.input_period, window.output_period);
        let position = self.position;
        if self.state == State::Settling {
            self.begin(backlog, window.least_spare, now);
        } else {
            self.give_back_margin(window.least_spare, now);
            self.correct(backlog, &window, now);
        }
        self.waiting_frames = backlog - (self.position - position) - self.input_period;
    }

    fn begin(&mut self, backlog: f64, least_spare: f64, now: f64) {
        let spare = least_spare - self.rounded(backlog - self.target());
        self.margin = Margin::new(if spare < 0.0 { self.cushion() - spare } else { 0.0 }, 0, now);
        self.skip(self.rounded(backlog - self.target()));
        self.state = State::Playing;
        self.jumped = true;
    }

    fn give_back_margin(&mut self, least_spare: f64, now: f64) {
        self.margin.least_spare = self.margin.least_spare.min(least_spare);
        if now - self.margin.calm_since >= CALM_SECONDS * self.rate_hz {
            let unused = (self.margin.least_spare - self.cushion()).clamp(0.0, self.margin.frames);
            self.margin = Margin::new(self.margin.frames - unused, 0, now);
        }
    }

    fn correct(&mut self, backlog: f64, window: &Window, now: f64) {
        let leads = Leads { input: window.input_lead, output: window.output_lead, at: now };
        let cushion = self.cushion();
        let noise_frames = (NOISE_SECONDS * self.rate_hz).max(NOISE_PER_CUSHION * cushion);
        let drift = self.servo.is_none().then(|| self.creep.measure(leads, noise_frames)).flatten();
        let (excess, suspect) = (backlog - self.target(), self.suspect_excess.take());
        if let Some(drift) = drift {
            self.servo = Some(Servo::new(drift, self.rate_hz));
            self.speed = 1.0 + drift;
            self.skip(backlog - self.target());
        } else if excess.abs() > TOLERANCE * cushion {
            // One odd window proves nothing, and what the leanest callback has needed is no excess.
            let unneeded = (window.least_spare - cushion).max(0.0);
            match suspect.filter(|suspect| (suspect - excess).abs() < TOLERANCE * cushion) {
                Some(_) => self.skip(self.rounded(excess.min(unneeded))),
                None => self.suspect_excess = Some(excess),
            }
        } else if let Some(servo) = &mut self.servo {
            self.speed = servo.steer(excess, now - window.start);
        }
    }
}
