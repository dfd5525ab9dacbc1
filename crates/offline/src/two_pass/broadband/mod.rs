//! Noise that reaches the primary through paths from the references.

mod joint;
mod leak;
mod regression;
mod rumble;
mod selection;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use self::selection::Applicant;
pub use self::selection::MOST_BRANCHES;
use super::{
    accidents::{mutes::remainder, stopped::LeakPath},
    align,
    align::{DelayPeak, Whitened},
    path::{Path, PathInput, PathLayout},
    pieces::{PieceBounds, Piecewise, Splitter},
    reference::ReferenceSignal,
    spectra::add_scaled,
    warp::Alignment,
};

/// Primaries whose delays differ by less than this share of the lags before the strongest arrival share an input.
const SHARED_LEAD: f64 = 0.125;

/// The way from one reference to the primary.
#[derive(Clone)]
pub struct Branch {
    pub reference: usize,
    pub alignment: Alignment,
    pub path: Path,
    /// Turns the path's gain into one between the signals as they were given.
    pub unit: f64,
    /// The mean square of what the path predicts.
    pub power: f64,
}

impl Branch {
    /// What the path makes of a reference that starts at frame `start`, over the first `frames` of the segment.
    pub fn predict(&self, reference: &[f32], start: i64, frames: usize) -> Vec<f32> {
        self.path.filter(&self.alignment.read(
            reference,
            start,
            PathLayout { frames, ..self.path.layout }.padded(0),
        ))
    }
}

/// The noise is the sum of the branches, which were fitted together. There is at least one.
#[derive(Clone)]
pub struct PathModel {
    pub branches: Vec<Branch>,
    is_long: bool,
}

/// What is asked about the primary at hand.
#[derive(Clone, Copy, Default)]
pub struct PathOptions {
    /// The factor by which the primary was scaled.
    pub primary_scale: f64,
    /// Whether the noise is to be taken as never changing, with no cuts and no modulation.
    pub is_steady: bool,
}

/// The part of a primary that is being fitted.
#[derive(Clone, Copy)]
struct FitTarget<'a> {
    /// The frames of `bounds`.
    primary: &'a [f32],
    bounds: &'a PieceBounds,
    /// Whether the references are used with their hum taken out.
    is_humless: bool,
}

/// Which `PathInput` of a reference is meant.
#[derive(Clone, PartialEq)]
struct InputKey {
    is_humless: bool,
    is_long: bool,
    alignment: Alignment,
    frames: Range<usize>,
}

/// A reference, and what is known of it for the primary at hand.
#[derive(Clone)]
struct ReferenceState {
    signal: Arc<ReferenceSignal>,
    located: Option<DelayPeak>,
    /// The path that proved to be the wanted signal's leak, if one has.
    leak: Option<LeakPath>,
    /// Whether the wanted signal was found in it beside the noise.
    hears_wanted: bool,
    last_input: Option<(InputKey, Arc<PathInput>)>,
}

/// The references around one segment, by their numbers, and the work on them that its primaries share.
#[derive(Clone)]
pub struct PathFitter {
    rate_hz: f64,
    references: BTreeMap<usize, ReferenceState>,
    options: PathOptions,
}

impl PathFitter {
    pub fn new(rate_hz: f64) -> Self {
        Self { rate_hz, references: BTreeMap::new(), options: PathOptions::default() }
    }

    pub fn insert(&mut self, reference: usize, signal: ReferenceSignal) {
        let state = ReferenceState {
            signal: Arc::new(signal),
            located: None,
            leak: None,
            hears_wanted: false,
            last_input: None,
        };
        self.references.insert(reference, state);
    }

    pub fn remove(&mut self, reference: usize) {
        self.references.remove(&reference);
    }

    pub fn signal(&self, reference: usize) -> &ReferenceSignal {
        &self.references[&reference].signal
    }

    pub fn signals(&self) -> impl Iterator<Item = (usize, &ReferenceSignal)> {
        self.references.iter().map(|(&reference, state)| (reference, &*state.signal))
    }

    /// The references of which some part was found to hold only the wanted signal.
    pub fn leaks(&self) -> impl Iterator<Item = (usize, LeakPath)> {
        self.references.iter().filter_map(|(&reference, state)| Some((reference, state.leak?)))
    }

    pub fn hears_wanted(&self, reference: usize) -> bool {
        self.references[&reference].hears_wanted
    }

    /// Whether a reference has sound in common with the primary at hand, at some delay.
    pub fn is_located(&self, reference: usize) -> bool {
        self.references[&reference].located.is_some()
    }

    /// Turns to a new primary, and looks for its delay from each reference. Tells whether any was found.
    pub fn locate(&mut self, primary: &[f32], options: PathOptions) -> bool {
        self.options = options;
        let peaks = self.search_all(primary, &PieceBounds::whole(primary.len()));
        for (state, mut peak) in self.references.values_mut().zip(peaks) {
            if let Some(((last, input), peak)) = state.last_input.as_ref().zip(peak.as_mut()) {
                let apart = (last.alignment.delay_frames - peak.alignment.delay_frames).abs();
                if last.alignment.drift == peak.alignment.drift
                    && apart < SHARED_LEAD * input.layout.lead() as f64
                {
                    peak.alignment = last.alignment;
                }
            }
            (state.located, state.leak, state.hears_wanted) = (peak, None, false);
        }
        self.references.values().any(|state| state.located.is_some())
    }

    /// The noise in the primary that was last located, in as many pieces as it needs.
    /// `earlier` is a model of all of it to go on from.
    pub fn find(
        &mut self,
        primary: &[f32],
        is_humless: bool,
        earlier: Option<&PathModel>,
    ) -> Piecewise<PathModel> {
        let (rate_hz, is_steady) = (self.rate_hz, self.options.is_steady);
        let mut fit = |bounds: &PieceBounds, parent: Option<&PathModel>| {
            let is_whole = bounds.trusted.len() == primary.len();
            let target = FitTarget { primary: &primary[bounds.frames.clone()], bounds, is_humless };
            let peaks = if is_whole {
                self.references.values().map(|state| state.located).collect()
            } else {
                self.search_all(target.primary, bounds)
            };
            let apply = |((&reference, state), peak): ((&usize, &ReferenceState), Option<DelayPeak>)| {
                let inherited =
                    parent.and_then(|model| model.branches.iter().find(|own| own.reference == reference));
                let known =
                    inherited.map(|branch| branch.alignment).or(state.located.map(|peak| peak.alignment));
                Applicant {
                    reference,
                    alignment: peak
                        .map(|peak| peak.alignment)
                        .or(known)
                        .unwrap_or(state.signal.audio.expected),
                    sigmas: peak.map(|peak| peak.sigmas),
                }
            };
            let applicants = self.references.iter().zip(peaks).map(apply).collect();
            self.select(target, applicants, earlier.filter(|_| is_whole))
        };
        if is_steady {
            return Piecewise::of(0..primary.len(), fit(&PieceBounds::whole(primary.len()), None));
        }
        Splitter { rate_hz, primary, fit }.run()
    }

    /// The delay of `signal`, which has the frames of `bounds`, from each reference.
    fn search_all(&self, signal: &[f32], bounds: &PieceBounds) -> Vec<Option<DelayPeak>> {
        let mut spectra = BTreeMap::new();
        self.references
            .keys()
            .map(|&reference| self.search(reference, signal, bounds, &mut spectra))
            .collect()
    }

    /// The same from one reference. `spectra` keeps the spectrum of `signal`, by its room.
    fn search(
        &self,
        reference: usize,
        signal: &[f32],
        bounds: &PieceBounds,
        spectra: &mut BTreeMap<usize, Whitened>,
    ) -> Option<DelayPeak> {
        let (reference, start) =
            (self.signal(reference), (bounds.frames.start + bounds.trusted.start) as i64);
        let whiten = || Whitened::new(self.rate_hz, &signal[bounds.trusted.clone()], start, reference.room);
        let whitened = spectra.entry(reference.room).or_insert_with(whiten);
        align::search(whitened, &reference.whitened, reference.audio.expected.delay_frames)
    }

    fn state(&mut self, reference: usize) -> &mut ReferenceState {
        self.references.get_mut(&reference).expect("only references that sound are fitted")
    }

    fn input(&mut self, reference: usize, key: InputKey) -> Arc<PathInput> {
        let (rate_hz, state) = (self.rate_hz, self.state(reference));
        let key = InputKey { is_humless: key.is_humless && state.signal.guide.is_some(), ..key };
        let last = state.last_input.take().filter(|(last, _)| *last == key);
        let input = last.map(|(_, input)| input).unwrap_or_else(|| {
            let layout = PathLayout::new(rate_hz, key.frames.len(), key.is_long);
            let padded = state.signal.aligned(key.is_humless, key.alignment, layout.padded(key.frames.start));
            Arc::new(PathInput::new(layout, padded))
        });
        state.last_input = Some((key, input.clone()));
        input
    }

    /// Whether any reference of a model has hum.
    pub fn carries_hum(&self, model: &PathModel) -> bool {
        model.branches.iter().any(|branch| self.signal(branch.reference).guide.is_some())
    }

    /// What a model of the whole segment makes of the hum in the references.
    pub fn carried_hum(&self, model: &PathModel) -> Vec<f32> {
        let mut carried = vec![0.0; model.branches[0].path.layout.frames];
        for branch in &model.branches {
            let signal = self.signal(branch.reference);
            let own = branch.predict(&signal.hum, signal.audio.start, carried.len());
            add_scaled(&mut carried, 1.0, &own);
        }
        carried
    }

    /// Takes what the wanted signal has leaked into the references back out of the noise.
    pub fn undo_leak(&mut self, primary: &[f32], is_humless: bool, found: &mut Piecewise<PathModel>) {
        for (frames, model) in
            found.models.iter().filter(|(frames, _)| frames.len() >= PathLayout::FEWEST_FRAMES)
        {
            let noise = &mut found.noise[frames.clone()];
            let cleaned = remainder(&primary[frames.clone()], noise);
            for Branch { reference, alignment, path, .. } in &model.branches {
                let key = InputKey {
                    is_humless,
                    is_long: model.is_long,
                    alignment: *alignment,
                    frames: frames.clone(),
                };
                let has_leak = leak::undo(&self.input(*reference, key), path, &cleaned, noise);
                self.state(*reference).hears_wanted |= has_leak;
            }
        }
    }
}
