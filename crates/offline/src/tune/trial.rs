//! One real run of a filter, scored against the stand-in for the wanted signal.

use unhum_core::{Engine, Result, Settings, Step, StreamFormat};

use super::stretch::Piece;

/// A run is scored twice, whole and after this start, so that neither a slow start nor a noisy end wins.
const START_SECONDS: f64 = 3.0;

/// What all the trials on one stretch share.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub format: StreamFormat,
    /// Summed over the references, in the whole recording. It sets the trace bound.
    pub mean_square: f64,
    pub frames: u64,
    /// The channel whose learning curve is kept.
    pub channel: usize,
}

impl Conditions {
    /// The frame at which the start is over.
    pub fn settled_frame(&self) -> u64 {
        ((START_SECONDS * f64::from(self.format.rate_hz)) as u64).min(self.frames / 2)
    }
}

pub struct Trial {
    pub settings: Settings,
    conditions: Conditions,
    engine: Engine,
    /// Energies over all channels: of the noise, of the error, and of the error after the start.
    noise: f64,
    error: f64,
    late_error: f64,
    /// The error's energy in each piece, for one channel.
    pub curve: Vec<f64>,
}

impl Trial {
    pub fn new(settings: Settings, conditions: Conditions) -> Result<Self> {
        let engine = Engine::for_recording(&settings, conditions.format, conditions.mean_square)?;
        Ok(Self { settings, conditions, engine, noise: 0.0, error: 0.0, late_error: 0.0, curve: Vec::new() })
    }

    pub fn run(settings: Settings, conditions: Conditions, pieces: &[Piece]) -> Result<Self> {
        let mut trial = Self::new(settings, conditions)?;
        for piece in pieces {
            trial.feed(piece);
        }
        Ok(trial)
    }

    /// Gives the filter's output.
    pub fn feed(&mut self, piece: &Piece) -> Vec<f32> {
        let mut outputs = piece.primaries.clone();
        self.engine.process(&mut outputs, &piece.references);
        for channel in 0..self.conditions.format.primaries {
            let error = piece.error(&outputs, channel);
            self.noise += piece.noise[channel];
            self.error += error;
            self.late_error += if piece.start >= self.conditions.settled_frame() { error } else { 0.0 };
            if channel == self.conditions.channel {
                self.curve.push(error);
            }
        }
        outputs
    }

    /// What the search makes least.
    pub fn loss(&self) -> f64 {
        self.error * self.late_error
    }

    /// The error, as a share of the noise that the two-pass fit removed.
    pub fn error_share(&self) -> f64 {
        self.error / self.noise
    }

    /// Not a number where the step is `auto`.
    pub fn step(&self) -> f64 {
        match self.settings.step {
            Step::Fixed(step) => step,
            Step::Auto => f64::NAN,
        }
    }

    pub fn taps(&self) -> usize {
        self.settings.taps_at(self.conditions.format.rate_hz)
    }

    /// From the reference that subtracted most, to the channel whose learning curve is kept.
    pub fn weights(&self) -> Vec<f32> {
        let power = |&reference: &usize| self.engine.reference_findings(reference).subtracted_power;
        let leader =
            (0..self.conditions.format.references).max_by(|one, other| power(one).total_cmp(&power(other)));
        self.engine.weights(self.conditions.channel, leader.unwrap_or(0))
    }
}
