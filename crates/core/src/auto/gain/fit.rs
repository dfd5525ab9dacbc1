//! Least squares for one gain, from the sums of each tick.

use unhum_dsp::{
    fir::BLOCK,
    level::{dot, energy},
};

/// Keeps ratios finite in digital silence.
const TINY: f64 = 1e-60;
/// No fit leaves less than this share of the primary's energy, which is what rounding leaves.
const ROUNDING: f64 = 1e-9;

/// The sums of products of a tick of the primary and of the prediction.
#[derive(Clone, Copy, Default)]
pub struct Products {
    pub primary: f64,
    shared: f64,
    pub prediction: f64,
}

impl Products {
    #[inline(always)]
    pub fn of(primary: &[f32], prediction: &[f32]) -> Self {
        Self {
            primary: energy(primary),
            shared: dot(primary, prediction),
            prediction: energy(prediction) + TINY,
        }
    }

    pub fn joined(self, other: Self) -> Self {
        Self {
            primary: self.primary + other.primary,
            shared: self.shared + other.shared,
            prediction: self.prediction + other.prediction,
        }
    }

    pub fn best_gain(self) -> f64 {
        self.shared / self.prediction
    }

    /// The energy that is left at a gain.
    pub fn left(self, gain: f64) -> f64 {
        (self.primary - gain * (2.0 * self.shared - gain * self.prediction)).max(ROUNDING * self.primary)
            + TINY
    }

    /// Of what is left at a gain with the prediction.
    pub fn correlation(self, gain: f64) -> f64 {
        (self.shared - gain * self.prediction) / (self.left(gain) * self.prediction).sqrt()
    }

    /// The log of how much likelier one gain is than another, if what is left is white.
    pub fn log_likelihood_ratio(self, gain: f64, other: f64) -> f64 {
        BLOCK as f64 / 2.0 * (self.left(other) / self.left(gain)).ln()
    }
}

/// Each tick is weighted by the inverse of the power that it leaves, so the gaps in the wanted signal decide.
#[derive(Clone, Copy, Default)]
pub struct GainFit {
    pull: f64,
    /// The inverse of the gain's variance.
    information: f64,
    samples: f64,
}

impl GainFit {
    /// Forgets this share of what was heard.
    pub fn fade(&mut self, share: f64) {
        [&mut self.pull, &mut self.information, &mut self.samples]
            .into_iter()
            .for_each(|sum| *sum *= 1.0 - share);
    }

    pub fn add(&mut self, tick: Products) {
        *self = self.joined(Self::of(tick, BLOCK, 0.0));
    }

    /// Of so many `samples`, as if they left more energy by the `floor`.
    pub fn of(products: Products, samples: usize, floor: f64) -> Self {
        let weight = samples as f64 / (products.left(products.best_gain()) + floor);
        Self {
            pull: weight * products.shared,
            information: weight * products.prediction,
            samples: samples as f64,
        }
    }

    pub fn joined(self, other: Self) -> Self {
        Self {
            pull: self.pull + other.pull,
            information: self.information + other.information,
            samples: self.samples + other.samples,
        }
    }

    pub fn gain(self) -> f64 {
        self.pull / (self.information + TINY)
    }

    /// The standard deviations by which the fit differs from a gain.
    pub fn distance(self, gain: f64) -> f64 {
        (self.gain() - gain).abs() * self.information.sqrt()
    }

    /// The mean power of what the fit explains, over that of what it leaves.
    pub fn signal_to_noise(self) -> f64 {
        self.distance(0.0).powi(2) / self.samples
    }
}

#[cfg(test)]
mod tests {
    use signals::Take;

    use super::*;

    #[test]
    fn one_quiet_moment_outweighs_much_loud_sound() {
        let take = Take::new(1, 16_000, 0.2);
        let (prediction, wanted) = (take.hiss(1.0), take.with_seed(2).hiss(1.0));
        let mut fit = GainFit::default();
        for (tick, (prediction, wanted)) in prediction.chunks(BLOCK).zip(wanted.chunks(BLOCK)).enumerate() {
            let level = if tick == 7 { 1e-3 } else { 10.0 };
            let primary: Vec<f32> =
                prediction.iter().zip(wanted).map(|(noise, wanted)| 0.25 * noise + level * wanted).collect();
            fit.add(Products::of(&primary, prediction));
        }
        assert!((fit.gain() - 0.25).abs() < 1e-3 && fit.distance(0.25) < 3.0 && fit.distance(0.26) > 20.0);
    }
}
