//! The advice's working, for a report.

use rayon::prelude::*;
use unhum_core::Result;

use super::{Study, depth_db, plain_scale, search, stretch::Piece, trial::Trial};

/// Points of depth in decibels, counting only the noise that the two-pass `auto` can cancel.
pub struct Curves {
    /// Against the step, with the advised taps.
    pub measured_by_step: Vec<(f64, f64)>,
    pub predicted_by_step: Vec<(f64, f64)>,
    /// Against seconds, with the advised settings.
    pub measured_by_time: Vec<(f64, f64)>,
    pub predicted_by_time: Vec<(f64, f64)>,
    /// Against taps, for the best fixed filter.
    pub wiener_by_taps: Vec<(f64, f64)>,
}

impl Study {
    /// The channel with the most noise, whose curves and weights `replay` gives.
    pub fn channel(&self) -> usize {
        self.conditions.channel
    }

    /// Runs the advised filter, and shows `tap` the primaries, the references and the outputs block by
    /// block. Gives the filter's last weights, and the curves.
    pub fn replay(&self, mut tap: impl FnMut(&[f32], &[f32], &[f32])) -> Result<(Vec<f32>, Curves)> {
        let Self { advice, conditions, pieces, prediction, .. } = self;
        let mut trial = Trial::new(advice.settings(), *conditions)?;
        for piece in pieces {
            tap(&piece.primaries, &piece.references, &trial.feed(piece));
        }
        let (rate_hz, frames) = (f64::from(conditions.format.rate_hz), conditions.frames as f64);
        let plain = plain_scale(advice.algorithm, prediction);
        let noise_power = pieces.iter().map(|piece| piece.noise[conditions.channel]).sum::<f64>() / frames;
        let middle = |piece: &Piece| piece.start as f64 + piece.frames as f64 / 2.0;
        let measured = |(piece, error): (&Piece, &f64)| {
            (middle(piece) / rate_hz, depth_db(error / (noise_power * piece.frames as f64)))
        };
        let predicted =
            |piece| (middle(piece) / rate_hz, depth_db(prediction.error(plain * advice.step, middle(piece))));

        let shares = |ratio: f64| {
            let first = advice.step / advice.step_bound / ratio.powf((100f64.ln() / ratio.ln()).round());
            let rising = std::iter::successors(Some(first), move |share| Some(share * ratio));
            rising
                .skip_while(|&share| share < search::SMALLEST_SHARE)
                .take_while(|&share| share < search::LARGEST_SHARE)
        };
        let run = |share| {
            let trial = Trial::run(
                search::settings(advice.algorithm, advice.taps, share, *conditions),
                *conditions,
                pieces,
            )?;
            Ok((trial.step(), depth_db(trial.error_share())))
        };
        let predict = |step: f64| (step, depth_db(prediction.mean_error(plain * step, 0.0, frames)));
        let tried: Vec<f64> = shares(3.0).chain([search::LARGEST_SHARE]).collect();
        let curves = Curves {
            measured_by_step: tried.into_par_iter().map(run).collect::<Result<_>>()?,
            predicted_by_step: shares(1.2).map(|share| predict(share * advice.step_bound)).collect(),
            measured_by_time: pieces.iter().zip(&trial.curve).map(measured).collect(),
            predicted_by_time: pieces.iter().map(predicted).collect(),
            wiener_by_taps: self
                .lengths
                .iter()
                .map(|&(taps, error)| (taps as f64, depth_db(error)))
                .collect(),
        };
        Ok((trial.weights(), curves))
    }
}
