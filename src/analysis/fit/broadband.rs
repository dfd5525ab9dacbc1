//! Noise that reaches the primary through a path from the reference.

use std::sync::Arc;

use super::{
    align::{self, Whitened},
    follow::{Regression, slip},
    path::{self, Path, Shape, Source},
    pieces::{Cutter, Patchwork, Piece, Span},
    warp::Alignment,
};

const MOST_DRIFT_ROUNDS: usize = 8;
/// Without a drift from the search, one is believed only if it explains this share of the weighted residual.
const DRIFT_SHARE: f64 = 0.003;
/// A drift is settled when what is left of it costs less than this share of the error of estimating the path.
const SETTLED_SHARE: f64 = 0.05;
/// Primaries whose delays differ by less than this share of the lags before the strongest arrival share a source.
const SHARED_LEAD: f64 = 0.125;

#[derive(Clone)]
pub struct Model {
    pub alignment: Alignment,
    pub path: Path,
}

/// The reference around one stretch of the primaries, and the work on it that they share.
pub struct Reference {
    rate_hz: f64,
    samples: Vec<f32>,
    /// The frame of the stretch at which `samples` start.
    start: i64,
    /// The alignment to fall back on, and to search around.
    expected: Alignment,
    room: usize,
    whitened: Whitened,
    last_source: Option<(Alignment, std::ops::Range<usize>, Arc<Source>)>,
}

impl Reference {
    pub fn new(rate_hz: f64, samples: Vec<f32>, start: i64, expected: Alignment, frames: usize) -> Self {
        let farthest = ((align::FARTHEST_SECONDS * rate_hz) as usize).min(frames.max(samples.len()));
        let room = samples.len().max((samples.len() + frames) / 2 + farthest).max(frames);
        let whitened = Whitened::new(rate_hz, &samples, start, room);
        Self { rate_hz, samples, start, expected, room, whitened, last_source: None }
    }

    /// The noise in `primary`, in as many pieces as it needs. `earlier` is a model to go on from.
    pub fn find(&mut self, primary: &[f32], earlier: Option<&Model>) -> Patchwork<Model> {
        let rate_hz = self.rate_hz;
        let fit = |span: &Span, parent: Option<&Model>| {
            let primary = &primary[span.frames.clone()];
            match earlier.filter(|_| parent.is_none()) {
                Some(model) => self.fit(primary, span, model.alignment, Some(&model.path)),
                None => {
                    let alignment = self.search(primary, span).or(parent.map(|model| model.alignment));
                    self.fit(primary, span, alignment.unwrap_or(self.expected), None)
                }
            }
        };
        Cutter { rate_hz, primary, fit }.run()
    }

    fn search(&self, primary: &[f32], span: &Span) -> Option<Alignment> {
        let start = (span.frames.start + span.trusted.start) as i64;
        let whitened = Whitened::new(self.rate_hz, &primary[span.trusted.clone()], start, self.room);
        let found = align::search(&whitened, &self.whitened, self.expected.delay_frames)?;
        let shared = self.last_source.as_ref().filter(|(last, frames, source)| {
            let apart = |frame: usize| (last.delay_at(frame as f64) - found.delay_at(frame as f64)).abs();
            *frames == span.frames
                && last.drift == found.drift
                && apart(frames.start) < SHARED_LEAD * source.shape.lead() as f64
        });
        Some(shared.map_or(found, |(last, ..)| *last))
    }

    fn source(&mut self, alignment: Alignment, span: &Span) -> Arc<Source> {
        let last =
            self.last_source.take().filter(|(last, frames, _)| *last == alignment && *frames == span.frames);
        let source = last.map(|(.., source)| source).unwrap_or_else(|| {
            let shape = Shape::new(self.rate_hz, span.frames.len());
            let frames =
                span.frames.start as i64 - shape.history() as i64..(span.frames.end + shape.lead()) as i64;
            Arc::new(Source::new(shape, alignment.read(&self.samples, self.start, frames)))
        });
        self.last_source = Some((alignment, span.frames.clone(), source.clone()));
        source
    }

    fn fit(
        &mut self,
        primary: &[f32],
        span: &Span,
        mut alignment: Alignment,
        start: Option<&Path>,
    ) -> Piece<Model> {
        let mut start = start.cloned();
        let centre = (span.frames.start + span.frames.end) as f64 / 2.0;
        let mut rounds = 0;
        loop {
            let source = self.source(alignment, span);
            let fitted = path::fit(&source, primary, span.trusted.clone(), start.as_ref());
            let Some(path) = fitted.path.clone() else {
                let suspect = Regression::new(&source.stft, &fitted, source.aligned())
                    .leftovers()
                    .suspect(primary.len());
                return Piece { model: None, noise: fitted.noise, freedom: 0.0, suspect };
            };
            let regression = Regression::new(&source.stft, &fitted, &fitted.noise);
            let leftovers = regression.leftovers();
            let (slip_frames, evidence) = slip(&leftovers);
            let enough = if alignment.drift == 0.0 {
                DRIFT_SHARE * primary.len() as f64
            } else {
                SETTLED_SHARE * path.freedom
            };
            if evidence > enough.max(25.0) && rounds < MOST_DRIFT_ROUNDS {
                alignment = alignment.turned(centre, alignment.drift + slip_frames / primary.len() as f64);
                (start, rounds) = (Some(path), rounds + 1);
                continue;
            }
            let mut noise = fitted.noise.clone();
            let freedom = path.freedom + regression.correct(self.rate_hz, &mut noise);
            return Piece {
                model: Some(Model { alignment, path }),
                noise,
                freedom,
                suspect: leftovers.suspect(primary.len()),
            };
        }
    }
}
