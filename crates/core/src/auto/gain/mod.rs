//! Follows a gain that all of the noise in a primary shares: `primary = gain · prediction + the rest`.
//!
//! A mute, a gate, a fader and a knock on the reference all change that one number, and leave the path as it was.
//! It is measured on signals whitened by the output's spectrum, which looks between the parts of the wanted
//! sound. A change must also show once the prediction is whitened, and its tones with it: a note can oppose
//! one tone of the noise, but not all of it.

mod fit;
mod follower;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use unhum_dsp::{
    fir::BLOCK,
    history::History,
    level::energy,
    simd,
    whitener::{RUN, Whitener},
};

pub use self::follower::GainState;
use self::{
    fit::{GainFit, Products},
    follower::Follower,
};

/// Each spectrum is flattened down to this share of its mean. Lower would sink hum into the hiss above it.
const OUTPUT_FLOOR: f64 = 1e-3;
const PREDICTION_FLOOR: f64 = 1e-2;
/// The prediction is trusted down to this share of its power, which is more than whitening leaves of one tone.
const PREDICTION_ERROR: f64 = 3e-3;
/// Half a hop with less than this share of the hop's prediction lies between two spikes.
const BETWEEN_SPIKES: f64 = 0.2;

pub struct SharedGain {
    level: Level,
    hop: usize,
    primary: History,
    prediction: History,
    output: History,
    by_output: Whitener,
    by_prediction: Whitener,
    follower: Follower,
    /// Over the tick under way, the gain glides from the first to the second.
    glide: [f32; 2],
}

impl SharedGain {
    pub fn new(rate_hz: u32, hop: usize) -> Self {
        let history = History::new(hop);
        Self {
            level: simd::level(),
            hop,
            primary: history.clone(),
            prediction: history.clone(),
            output: history,
            by_output: Whitener::new(hop, OUTPUT_FLOOR),
            by_prediction: Whitener::new(hop, PREDICTION_FLOOR),
            follower: Follower::new(BLOCK as f64 / f64::from(rate_hz)),
            glide: [1.0; 2],
        }
    }

    /// The gain that the learners take the primary to have.
    pub fn settled(&self) -> f32 {
        self.follower.settled as f32
    }

    /// Takes the prediction, at its gain, off the samples that start `offset` into the tick.
    pub fn subtract(&mut self, samples: &mut [f32], prediction: &[f32], offset: usize) {
        self.primary.push(samples);
        self.prediction.push(prediction);
        let [from, to] = self.glide;
        for ((sample, noise), place) in samples.iter_mut().zip(prediction).zip(offset as i32 + 1..) {
            *sample -= noise * (from + (to - from) * (place as f32 / BLOCK as f32));
        }
        self.output.push(samples);
    }

    /// Call once a hop.
    pub fn follow_spectrum(&mut self) {
        self.by_output.hear(self.output.latest(self.hop));
    }

    pub fn end_tick(&mut self, has_hum: bool, has_path: bool) -> GainState {
        self.follower.has_path = has_path;
        let outcome = if has_hum || has_path {
            dispatch!(self.level, simd => self.measure(simd))
        } else {
            self.follower.idle();
            GainState::AtRest
        };
        self.glide = [self.glide[1], self.follower.gain as f32];
        outcome
    }

    #[simd]
    fn measure<S: Simd>(&mut self, simd: S) -> GainState {
        let signals = [&self.primary, &self.prediction];
        let plain = Products::of(self.primary.latest(BLOCK), self.prediction.latest(BLOCK));
        let white = whitened(simd, &self.by_output, signals, 0);
        self.follower.hear(plain, white, || {
            self.by_prediction.reset();
            self.by_prediction.hear(self.prediction.latest(self.hop));
            // The ticks weigh alike and take in a spike of any buzz, or the ringing between spikes would decide.
            let [newer, whole] = [self.hop / 2, self.hop].map(|count| energy(self.prediction.latest(count)));
            let samples = if newer < BETWEEN_SPIKES * whole { self.hop - BLOCK } else { self.hop / 2 };
            let mut products = Products::default();
            for age in (0..samples).step_by(BLOCK) {
                products = products.joined(whitened(simd, &self.by_prediction, signals, age));
            }
            GainFit::of(products, samples, PREDICTION_ERROR * whole * samples as f64 / self.hop as f64)
        })
    }

    /// Goes back to the settled gain.
    pub fn rest(&mut self) {
        self.follower.rest_at(self.follower.settled);
    }

    pub fn reset(&mut self) {
        [&mut self.primary, &mut self.prediction, &mut self.output].into_iter().for_each(History::clear);
        self.by_output.reset();
        self.follower.reset();
        self.glide = [1.0; 2];
    }
}

/// Of the tick that ended `age` samples ago.
#[inline(always)]
fn whitened<S: Simd>(
    simd: S,
    whitener: &Whitener,
    [primary, prediction]: [&History; 2],
    age: usize,
) -> Products {
    Products::of(
        &whitener.whiten(simd, primary.before(age, RUN)),
        &whitener.whiten(simd, prediction.before(age, RUN)),
    )
}

#[cfg(test)]
mod tests {
    use signals::{Take, scaled, sum};

    use super::*;

    const RATE_HZ: u32 = 16_000;
    const SECOND: usize = RATE_HZ as usize;
    const HOP: usize = 384;

    /// The gain and the outcome at each frame.
    fn follow(primary: &[f32], prediction: &[f32]) -> Vec<(f32, GainState)> {
        let mut gain = SharedGain::new(RATE_HZ, HOP);
        let ticks = primary.chunks(BLOCK).zip(prediction.chunks(BLOCK)).enumerate();
        let follow_tick = |(tick, (primary, prediction)): (usize, (&[f32], &[f32]))| {
            gain.subtract(&mut primary.to_vec(), prediction, 0);
            let outcome = gain.end_tick(false, true);
            if tick % (HOP / BLOCK) == 0 {
                gain.follow_spectrum();
            }
            [(gain.glide[1], outcome); BLOCK]
        };
        ticks.flat_map(follow_tick).collect()
    }

    #[test]
    fn finds_a_dip_or_a_mute_and_returns_to_exactly_one() {
        let take = Take::new(1, RATE_HZ, 4.0);
        for dip in [0.0, 0.1, 0.5, 2.0] {
            let mut primary = sum(&take.fan(), &take.hiss(0.005));
            primary[2 * SECOND..3 * SECOND].iter_mut().for_each(|sample| *sample *= dip);
            let gains = follow(&primary, &take.fan());
            let is_near = |&(gain, _): &(f32, GainState)| (gain - dip).abs() <= 0.05 * dip;
            assert!(gains[2 * SECOND + SECOND / 40..3 * SECOND].iter().all(is_near), "{dip}");
            assert!(
                gains[3 * SECOND + SECOND / 40..].iter().all(|(gain, _)| (gain - 1.0).abs() < 0.05),
                "{dip}"
            );
            let mut rest = gains[..2 * SECOND].iter().chain(&gains[3 * SECOND + SECOND / 5..]);
            assert!(rest.all(|&state| state == (1.0, GainState::AtRest)), "{dip}");
        }
    }

    #[test]
    fn another_path_is_not_explained() {
        let take = Take::new(2, RATE_HZ, 3.0);
        let primary = [&take.hiss(0.1)[..2 * SECOND], &take.with_seed(3).hiss(0.1)[2 * SECOND..]].concat();
        let gains = follow(&primary, &take.hiss(0.1));
        let first = gains.iter().position(|&(_, outcome)| outcome == GainState::Unexplained).unwrap();
        assert!((2 * SECOND..2 * SECOND + SECOND / 5).contains(&first));
    }

    #[test]
    fn ringing_between_the_spikes_of_a_buzz_moves_nothing() {
        let take = Take::new(6, RATE_HZ, 3.0);
        let mut primary = take.hiss(1e-4);
        primary.iter_mut().step_by(10 * BLOCK).for_each(|sample| *sample += 0.5);
        let prediction = sum(&primary, &take.with_seed(7).hiss(0.005));
        assert!(follow(&primary, &prediction).iter().all(|&state| state == (1.0, GainState::AtRest)));
    }

    #[test]
    fn a_note_that_opposes_the_loudest_tone_moves_nothing() {
        let take = Take::new(4, RATE_HZ, 4.0);
        let tone: Vec<f32> = (0..take.frames).map(|frame| (0.093 * frame as f64).sin() as f32).collect();
        let noise = sum(&scaled(&tone, 0.1), &take.hiss(0.003));
        let mut note = scaled(&tone, -0.1);
        note[..2 * SECOND].fill(0.0);
        let primary = sum(&sum(&noise, &note), &take.with_seed(5).hiss(1e-4));
        assert!(follow(&primary, &noise).iter().all(|&state| state == (1.0, GainState::AtRest)));
    }
}
