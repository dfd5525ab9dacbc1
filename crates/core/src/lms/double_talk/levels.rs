//! The levels around a canceller, from which the detector's features are made.

use unhum_dsp::level::{dot, doublings, energy};

/// Shorter sees the start of a word sooner; longer is not fooled by the gaps between its pitch pulses.
const NOW_SECONDS: f64 = 0.002;
/// The floor is the least of a level this smooth: long enough to span a period of the mains.
const SMOOTH_SECONDS: f64 = 0.015;
/// About a phrase.
const USUAL_SECONDS: f64 = 0.7;
/// Longer is more likely to hold a pause; shorter follows a rise in the noise sooner.
const FLOOR_SECONDS: f64 = 1.2;
const FLOOR_PARTS: usize = 4;
/// Long enough that a voice and the anti-noise agree little by chance.
const AGREEMENT_SECONDS: f64 = 0.12;
/// The anti-noise counts as at least this share of the usual error, so that learning can start.
const LEAST_ANTI_NOISE: f64 = 0.0001;
/// Keeps ratios finite in digital silence.
const TINY: f64 = 1e-60;

/// Mean squares of a canceller's primary, its error, and the anti-noise that is their difference.
#[derive(Clone, Copy)]
pub struct ErrorLevels {
    tick_seconds: f64,
    ticks: f64,
    now: f64,
    smooth: f64,
    usual: f64,
    anti_noise: f64,
    usual_primary: f64,
    smooth_primary: f64,
    /// The least `smooth` in each part of the floor's window, newest first.
    floors: [f64; FLOOR_PARTS],
    part_seconds: f64,
    /// The means of error × error, error × anti-noise and anti-noise × anti-noise.
    products: [f64; 3],
}

/// How far the error now stands above other levels, in doublings of power. No gain changes them.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub over_floor: f64,
    pub over_usual: f64,
    pub over_anti_noise: f64,
}

impl ErrorLevels {
    pub fn new(tick_seconds: f64) -> Self {
        Self {
            tick_seconds,
            ticks: 0.0,
            now: 0.0,
            smooth: 0.0,
            usual: 0.0,
            anti_noise: 0.0,
            usual_primary: 0.0,
            smooth_primary: 0.0,
            floors: [f64::INFINITY; FLOOR_PARTS],
            part_seconds: 0.0,
            products: [0.0; 3],
        }
    }

    #[inline(always)]
    pub fn hear(&mut self, primary: &[f32], errors: &[f32]) -> Features {
        let per_frame = 1.0 / errors.len() as f64;
        let (primary, error, shared) = (
            energy(primary) * per_frame + TINY,
            energy(errors) * per_frame + TINY,
            dot(primary, errors) * per_frame,
        );
        let anti_noise = (primary + error - 2.0 * shared).max(TINY);

        self.ticks += 1.0;
        let (tick_seconds, plain_mean) = (self.tick_seconds, 1.0 / self.ticks);
        let follow = |mean: &mut f64, newest: f64, seconds: f64| {
            let share = (tick_seconds * seconds.recip()).max(plain_mean).min(1.0);
            *mean = (1.0 - share) * *mean + share * newest;
        };
        follow(&mut self.now, error, NOW_SECONDS);
        follow(&mut self.smooth, error, SMOOTH_SECONDS);
        follow(&mut self.usual, error, USUAL_SECONDS);
        follow(&mut self.anti_noise, anti_noise, SMOOTH_SECONDS);
        follow(&mut self.smooth_primary, primary, SMOOTH_SECONDS);
        follow(&mut self.usual_primary, primary, USUAL_SECONDS);
        for (mean, newest) in self.products.iter_mut().zip([error, shared - error, anti_noise]) {
            follow(mean, newest, AGREEMENT_SECONDS);
        }

        let now = doublings(self.now);
        Features {
            over_floor: doublings(self.now.max(self.smooth)) - doublings(self.next_floor()),
            over_usual: now - doublings(self.usual),
            over_anti_noise: now - doublings(self.anti_noise + LEAST_ANTI_NOISE * self.usual),
        }
    }

    #[inline(always)]
    fn next_floor(&mut self) -> f64 {
        self.part_seconds += self.tick_seconds;
        if self.part_seconds > FLOOR_SECONDS / FLOOR_PARTS as f64 {
            self.part_seconds = 0.0;
            self.floors.rotate_right(1);
            self.floors[0] = f64::INFINITY;
        }
        let settled = self.ticks * self.tick_seconds > SMOOTH_SECONDS;
        self.floors[0] = if settled { self.floors[0].min(self.smooth) } else { self.smooth };
        self.floors.into_iter().fold(f64::INFINITY, f64::min)
    }

    /// The share of the error that is the anti-noise itself, too weak or too strong. It leaps when the path changes.
    pub fn agreement(&self) -> f64 {
        let [error, shared, anti_noise] = self.products;
        let heard = (self.ticks * self.tick_seconds / AGREEMENT_SECONDS).min(1.0);
        heard * heard * (shared * shared / (error * anti_noise)).min(1.0)
    }

    /// How many times louder than the primary the error is.
    pub fn error_gain(&self) -> f64 {
        self.smooth / self.usual_primary.max(self.smooth_primary)
    }
}
