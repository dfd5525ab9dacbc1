//! Cutting a recording where the noise changes, and fitting each piece alone.

use std::ops::Range;

use super::{
    predictor::{PREDICTOR_TAPS, Predictor},
    score_test::CELLS,
    smoother::best,
    spectra::{Stft, difference, power_of_two_near},
    weights::{Weigher, log_likelihoods},
};

/// Choosing the best place for a cut gains some likelihood by itself.
const CUT_COST: f64 = 50.0;
const SHORTEST_PIECE_SECONDS: f64 = 0.75;
/// Each level of cuts costs as much time as the first fit did.
const DEEPEST: usize = 3;

/// A part of the primary to be fitted.
#[derive(Clone, Debug)]
pub struct PieceBounds {
    /// The frames whose noise is wanted.
    pub frames: Range<usize>,
    /// Those that may be learnt from, counted from the first of `frames`.
    pub trusted: Range<usize>,
}

impl PieceBounds {
    pub fn whole(frames: usize) -> Self {
        Self { frames: 0..frames, trusted: 0..frames }
    }
}

pub struct PieceFit<Model> {
    /// `None` where nothing was found.
    pub model: Option<Model>,
    pub noise: Vec<f32>,
    /// How many free numbers were fitted.
    pub freedom: f64,
    /// Frames, counted from the span's first, in which the noise seems to differ from the rest.
    pub change: Option<Range<usize>>,
    /// A steady tone that was left, as it may be music.
    pub spared_hz: Option<f64>,
}

impl<Model> PieceFit<Model> {
    pub fn nothing(frames: usize, change: Option<Range<usize>>) -> Self {
        Self { model: None, noise: vec![0.0; frames], freedom: 0.0, change, spared_hz: None }
    }
}

/// The noise in all the pieces, and each piece's model with the frames that it covers.
pub struct Piecewise<Model> {
    pub noise: Vec<f32>,
    pub models: Vec<(Range<usize>, Model)>,
    pub freedom: f64,
    pub spared_hz: Option<f64>,
}

impl<Model> Piecewise<Model> {
    /// One piece that covers `frames`.
    pub fn of(frames: Range<usize>, piece: PieceFit<Model>) -> Self {
        let models = piece.model.into_iter().map(|model| (frames.clone(), model)).collect();
        Self { noise: piece.noise, models, freedom: piece.freedom, spared_hz: piece.spared_hz }
    }

    pub fn empty(frames: usize) -> Self {
        Self { noise: vec![0.0; frames], models: Vec::new(), freedom: 0.0, spared_hz: None }
    }

    /// The model, if one covers everything.
    pub fn only(&self) -> Option<&Model> {
        self.models.first().filter(|(frames, _)| frames.len() == self.noise.len()).map(|(_, model)| model)
    }

    /// Whether there is one model for everything, or none.
    pub fn is_whole(&self) -> bool {
        self.models.is_empty() || self.only().is_some()
    }

    /// The model that covers most.
    pub fn longest(&self) -> Option<&Model> {
        self.models.iter().max_by_key(|(frames, _)| frames.len()).map(|(_, model)| model)
    }
}

pub struct Splitter<'a, Fit> {
    pub rate_hz: f64,
    pub primary: &'a [f32],
    /// Fits a span, knowing the model of the span that it was cut from.
    pub fit: Fit,
}

impl<Fit> Splitter<'_, Fit> {
    pub fn run<Model>(&mut self) -> Piecewise<Model>
    where
        Fit: FnMut(&PieceBounds, Option<&Model>) -> PieceFit<Model>,
    {
        self.patch(&PieceBounds::whole(self.primary.len()), None, 0)
    }

    fn patch<Model>(&mut self, bounds: &PieceBounds, parent: Option<&Model>, depth: usize) -> Piecewise<Model>
    where
        Fit: FnMut(&PieceBounds, Option<&Model>) -> PieceFit<Model>,
    {
        let piece = (self.fit)(bounds, parent);
        let parts =
            piece.change.iter().filter(|_| depth < DEEPEST).flat_map(|change| self.parts(bounds, change));
        let parts: Vec<PieceBounds> = parts.collect();
        if parts.len() > 1 {
            let parent = piece.model.as_ref().or(parent);
            let patches = parts.iter().map(|part| self.patch(part, parent, depth + 1)).collect();
            let cut = self.join(bounds, &parts, patches);
            // What a free number gains on the audio that it was fitted to, it loses again on the true noise.
            let gain = self.likelihood(bounds, &cut.noise) - self.likelihood(bounds, &piece.noise);
            if gain > 2.0 * (cut.freedom - piece.freedom).max(0.0) + CUT_COST {
                return cut;
            }
        }
        Piecewise::of(bounds.frames.clone(), piece)
    }

    /// The spans on either side of a suspect one. They overlap, as the change is known only to a cell or so.
    fn parts(&self, bounds: &PieceBounds, change: &Range<usize>) -> Vec<PieceBounds> {
        let shortest = (SHORTEST_PIECE_SECONDS * self.rate_hz) as usize;
        let mut edges = vec![bounds.trusted.start];
        for cut in [change.start, change.end] {
            if cut >= edges[edges.len() - 1] + shortest && cut + shortest <= bounds.trusted.end {
                edges.push(cut);
            }
        }
        edges.push(bounds.trusted.end);
        let slack = (bounds.frames.len() / CELLS).min(shortest / 4);
        let margin = 2 * bounds.frames.len() / CELLS + shortest;
        let part = |edges: &[usize]| {
            let (first, last) = (edges[0] == bounds.trusted.start, edges[1] == bounds.trusted.end);
            let start = if first { 0 } else { edges[0].saturating_sub(margin) };
            let end = if last { bounds.frames.len() } else { bounds.frames.len().min(edges[1] + margin) };
            PieceBounds {
                frames: bounds.frames.start + start..bounds.frames.start + end,
                trusted: edges[0] - start + if first { 0 } else { slack }
                    ..edges[1] - start - if last { 0 } else { slack },
            }
        };
        edges.windows(2).map(part).collect()
    }

    fn join<Model>(
        &self,
        bounds: &PieceBounds,
        parts: &[PieceBounds],
        patches: Vec<Piecewise<Model>>,
    ) -> Piecewise<Model> {
        let mut joined = Piecewise::empty(0);
        for (part, patch) in parts.iter().zip(patches) {
            let start = part.frames.start - bounds.frames.start;
            let (earlier, primary) = (&joined.noise[start..], &self.primary[part.frames.start..]);
            let later = &patch.noise[..earlier.len()];
            let switch =
                switch_frame(self.rate_hz, &difference(primary, earlier), &difference(primary, later));
            joined.noise.truncate(start + switch);
            joined.noise.extend_from_slice(&patch.noise[switch..]);
            let at = part.frames.start + switch;
            joined
                .models
                .iter_mut()
                .for_each(|(frames, _)| *frames = frames.start.min(at)..frames.end.min(at));
            let from_switch =
                |(frames, model): (Range<usize>, Model)| (frames.start.max(at)..frames.end.max(at), model);
            joined.models.extend(patch.models.into_iter().map(from_switch));
            joined.freedom += patch.freedom;
            joined.spared_hz = joined.spared_hz.or(patch.spared_hz);
        }
        joined
    }

    fn likelihood(&self, bounds: &PieceBounds, noise: &[f32]) -> f64 {
        let primary = &self.primary[bounds.frames.clone()][bounds.trusted.clone()];
        likelihood(self.rate_hz, primary, &difference(primary, &noise[bounds.trusted.clone()]))
    }
}

/// How clean `residual` is, which was left of `primary`. A free number that is fitted to chance adds about one.
pub fn likelihood(rate_hz: f64, primary: &[f32], residual: &[f32]) -> f64 {
    frame_likelihoods(0.05 * rate_hz, primary, residual).1.iter().sum()
}

/// The hop, and the likelihood of each frame of `residual`.
fn frame_likelihoods(frame_size: f64, primary: &[f32], residual: &[f32]) -> (usize, Vec<f64>) {
    let stft = Stft::new(power_of_two_near(frame_size).max(8));
    (
        stft.hop(),
        log_likelihoods(&Weigher::new(&stft, primary, 0..primary.len()).weights(&stft.spectra(residual))),
    )
}

/// The frame up to which the first residual is the cleaner, and from which the second is.
fn switch_frame(rate_hz: f64, earlier: &[f32], later: &[f32]) -> usize {
    let running_best = |gains: &mut dyn Iterator<Item = f64>| {
        best(std::iter::once(0.0).chain(gains).scan(0.0, |total, gain| {
            *total += gain;
            Some(*total)
        }))
    };
    let [(hop, first), (_, second)] =
        [earlier, later].map(|residual| frame_likelihoods(0.02 * rate_hz, earlier, residual));
    let rough = hop * running_best(&mut first.iter().zip(second).map(|(first, second)| first - second));
    let near = rough.saturating_sub(3 * hop).min(earlier.len())..earlier.len().min(rough + 2 * hop);
    near.start + exact_switch(&earlier[near.clone()], &later[near.clone()], rough.min(near.end) - near.start)
}

/// The splice of two residuals that a linear predictor finds least surprising. A wrong one leaves a step.
fn exact_switch(earlier: &[f32], later: &[f32], rough: usize) -> usize {
    let predictor = Predictor::new(&[&earlier[..rough], &later[rough..]].concat(), 1e-3).taps;
    let surprise = |frame: usize, switch: usize| {
        let at = |frame: usize| f64::from(if frame < switch { earlier[frame] } else { later[frame] });
        (at(frame) - predictor.iter().enumerate().map(|(age, tap)| tap * at(frame - 1 - age)).sum::<f64>())
            .powi(2)
    };
    let mut saved = 0.0;
    let merit = |switch: usize| {
        let seam: f64 =
            (switch..switch + PREDICTOR_TAPS).map(|frame| surprise(frame, 0) - surprise(frame, switch)).sum();
        let merit = saved + seam;
        saved += surprise(switch, 0) - surprise(switch, usize::MAX);
        merit
    };
    earlier
        .len()
        .min(PREDICTOR_TAPS + best((PREDICTOR_TAPS..earlier.len().saturating_sub(PREDICTOR_TAPS)).map(merit)))
}

#[cfg(test)]
mod tests {
    use signals::{Take, through};

    use super::*;

    #[test]
    fn places_a_switch_to_within_a_millisecond() {
        let take = Take::new(1, 16_000, 1.0);
        let (voice, fan) = (take.voice(), through(&take.fan(), &[0.5, 0.5]));
        let spoilt = |frames: Range<usize>| -> Vec<f32> {
            (0..voice.len())
                .map(|frame| voice[frame] + f32::from(frames.contains(&frame)) * fan[frame])
                .collect()
        };
        let switch = switch_frame(16e3, &spoilt(7321..16_000), &spoilt(0..7321));
        assert!(switch.abs_diff(7321) < 16, "{switch}");
    }
}
