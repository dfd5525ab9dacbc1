//! Noise that reaches the primary through a path from the reference.

use std::{ops::Range, sync::Arc};

use unhum_dsp::level::energy;

use super::{
    accidents::{
        mutes::remainder,
        slips,
        slips::Slip,
        stopped,
        stopped::{LeakPath, PathPlacement},
    },
    align,
    align::Whitened,
    leak, path,
    path::{Fitted, Path, PathInput, PathLayout},
    pieces::{PieceBounds, PieceFit, Piecewise, Splitter},
    regression::{Regression, drift_error},
    spectra::add_scaled,
    warp::Alignment,
};

const MOST_DRIFT_ROUNDS: usize = 8;
/// Each round costs a fit of the path, and gains less than the one before.
const MODULATION_ROUNDS: usize = 3;
/// Without a drift from the search, one is believed only if it explains this share of the weighted residual.
const DRIFT_SHARE: f64 = 0.003;
/// A step that explains less than this share, and is much like the last one, is being held back by the weights.
const HIDDEN_SHARE: f64 = 0.03;
/// A step on the drift must also beat chance by this many variances.
const DRIFT_VARIANCES: f64 = 25.0;
/// A drift is settled when what is left of it costs less than this share of the error of estimating the path.
const SETTLED_SHARE: f64 = 0.05;
/// Primaries whose delays differ by less than this share of the lags before the strongest arrival share a source.
const SHARED_LEAD: f64 = 0.125;
/// A path with this share of the gain of a known leak is that leak again. The noise's own path has far less.
const LIKE_LEAK: f64 = 0.4;

#[derive(Clone)]
pub struct PathModel {
    pub alignment: Alignment,
    pub path: Path,
    is_long: bool,
}

impl PathModel {
    /// What the path makes of a reference that starts at frame `start`, over the first `frames` of the segment.
    pub fn predict(&self, reference: &[f32], start: i64, frames: usize) -> Vec<f32> {
        self.path.filter(&self.alignment.read(
            reference,
            start,
            PathLayout { frames, ..self.path.layout }.padded(0),
        ))
    }
}

/// What is asked about the primary at hand.
#[derive(Clone, Copy, Default)]
pub struct PathOptions {
    /// Turns a gain from the reference to the primary into one between the signals as they were given.
    pub unit: f64,
    /// Whether the noise is to be taken as never changing, with no cuts and no modulation.
    pub is_steady: bool,
}

/// Which `PathInput` is meant.
#[derive(Clone, PartialEq)]
struct InputKey {
    is_humless: bool,
    is_long: bool,
    alignment: Alignment,
    frames: Range<usize>,
}

/// The reference around one segment of the primaries, and the work on it that they share.
pub struct ReferenceSignal {
    rate_hz: f64,
    samples: Vec<f32>,
    /// Its steady hum, which goes on through a dropout, and the rest of it, if it has any hum.
    hum: Vec<f32>,
    humless: Option<Vec<f32>>,
    /// The frame of the segment at which the samples start.
    start: i64,
    /// The alignment to search around, and to fall back on.
    expected: Alignment,
    /// The alignment of the primary at hand.
    located: Alignment,
    options: PathOptions,
    /// The path that proved to be the wanted signal's leak, if one has.
    leak: Option<LeakPath>,
    room: usize,
    whitened: Whitened,
    last_input: Option<(InputKey, Arc<PathInput>)>,
}

impl ReferenceSignal {
    pub fn new(
        rate_hz: f64,
        samples: Vec<f32>,
        hum: Option<Vec<f32>>,
        start: i64,
        expected: Alignment,
        frames: usize,
    ) -> Self {
        let farthest = ((align::FARTHEST_SECONDS * rate_hz) as usize).min(frames.max(samples.len()));
        let room = samples.len().max((samples.len() + frames) / 2 + farthest).max(frames);
        let humless = hum.as_ref().map(|hum| remainder(&samples, hum));
        let whitened = Whitened::new(rate_hz, humless.as_ref().unwrap_or(&samples), start, room);
        Self {
            rate_hz,
            samples,
            hum: hum.unwrap_or_default(),
            humless,
            start,
            expected,
            located: expected,
            options: PathOptions::default(),
            leak: None,
            room,
            whitened,
            last_input: None,
        }
    }

    /// Turns to a new primary. Tells whether the two have noise in common at some delay.
    pub fn locate(&mut self, primary: &[f32], options: PathOptions) -> bool {
        (self.options, self.leak) = (options, None);
        let found = self.search(primary, &PieceBounds::whole(primary.len()));
        let shared = self.last_input.as_ref().zip(found).filter(|((last, input), found)| {
            let apart = (last.alignment.delay_frames - found.delay_frames).abs();
            last.alignment.drift == found.drift && apart < SHARED_LEAD * input.layout.lead() as f64
        });
        self.located = shared.map(|((last, _), _)| last.alignment).or(found).unwrap_or(self.expected);
        found.is_some()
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
        let mut fit = |span: &PieceBounds, parent: Option<&PathModel>| {
            let is_whole = span.frames.len() == primary.len() && span.trusted.len() == primary.len();
            let (primary, earlier) = (&primary[span.frames.clone()], earlier.filter(|_| is_whole));
            let known = earlier.or(parent).map_or(self.located, |model| model.alignment);
            let alignment = if is_whole { known } else { self.search(primary, span).unwrap_or(known) };
            let key = InputKey {
                is_humless,
                is_long: earlier.is_some_and(|model| model.is_long),
                alignment,
                frames: span.frames.clone(),
            };
            self.fit(primary, &span.trusted, key, earlier.map(|model| &model.path))
        };
        if is_steady {
            return Piecewise::of(0..primary.len(), fit(&PieceBounds::whole(primary.len()), None));
        }
        Splitter { rate_hz, primary, fit }.run()
    }

    /// Whether some of the reference was found to hold only the wanted signal.
    pub fn has_leaked(&self) -> bool {
        self.leak.is_some()
    }

    /// Whether what was taken for the wanted signal may have been noise.
    pub fn doubts_leak(&self) -> bool {
        self.leak.is_some_and(|leak| leak.is_doubtful)
    }

    /// The jumps in the delay of a primary, by the frames of the samples.
    pub fn slips(&self, primary: &[f32], alignment: Alignment) -> Vec<Slip> {
        let aligned = alignment.read(
            self.humless.as_ref().unwrap_or(&self.samples),
            self.start,
            0..primary.len() as i64,
        );
        let in_samples = |slip: Slip| Slip {
            frame: slip.frame - alignment.delay_at(slip.frame as f64).round() as i64 - self.start,
            ..slip
        };
        slips::find(self.rate_hz, primary, &aligned).into_iter().map(in_samples).collect()
    }

    fn search(&self, primary: &[f32], span: &PieceBounds) -> Option<Alignment> {
        let start = (span.frames.start + span.trusted.start) as i64;
        let whitened = Whitened::new(self.rate_hz, &primary[span.trusted.clone()], start, self.room);
        align::search(&whitened, &self.whitened, self.expected.delay_frames)
    }

    fn input(&mut self, key: &InputKey) -> Arc<PathInput> {
        let last = self.last_input.take().filter(|(last, _)| last == key);
        let input = last.map(|(_, input)| input).unwrap_or_else(|| {
            let layout = PathLayout::new(self.rate_hz, key.frames.len(), key.is_long);
            let samples = self.humless.as_ref().filter(|_| key.is_humless).unwrap_or(&self.samples);
            Arc::new(PathInput::new(
                layout,
                key.alignment.read(samples, self.start, layout.padded(key.frames.start)),
            ))
        });
        self.last_input = Some((key.clone(), input.clone()));
        input
    }

    fn fit(
        &mut self,
        primary: &[f32],
        trusted: &Range<usize>,
        mut key: InputKey,
        start: Option<&Path>,
    ) -> PieceFit<PathModel> {
        let mut input = self.input(&key);
        let mut fitted = path::fit(&input, primary, trusted, start);
        let mut rounds = 0..MOST_DRIFT_ROUNDS;
        let (mut last_slip, mut boldness) = (0.0, 1.0);
        loop {
            let Some(path) = fitted.path.clone() else {
                let change = Regression::new(&input.stft, &fitted, input.aligned())
                    .score_test()
                    .likeliest_change(primary.len());
                return PieceFit::nothing(primary.len(), change);
            };
            let regression = Regression::new(&input.stft, &fitted, &fitted.noise);
            if self.is_leak(&input, primary, &key, &path, &fitted.noise, &regression) {
                return PieceFit::nothing(primary.len(), stopped::running_time(input.aligned()));
            }
            let score_test = regression.score_test();
            let (slip_frames, evidence) = drift_error(&score_test);
            let drift = key.alignment.drift;
            let enough =
                if drift == 0.0 { DRIFT_SHARE * primary.len() as f64 } else { SETTLED_SHARE * path.freedom };
            if evidence > enough.max(DRIFT_VARIANCES) && rounds.next().is_some() {
                let centre = (key.frames.start + key.frames.end) as f64 / 2.0;
                // Far from the true drift, the weights hide the frames that show it best, and steps fall short.
                let falls_short = slip_frames * last_slip > 0.4 * last_slip * last_slip
                    && evidence < HIDDEN_SHARE * primary.len() as f64;
                (last_slip, boldness) = (slip_frames, if falls_short { 3.0 * boldness } else { 1.0 });
                key.alignment =
                    key.alignment.turned(centre, drift + boldness * slip_frames / primary.len() as f64);
            } else if fitted.is_cut_short
                && !key.is_long
                && PathLayout::new(self.rate_hz, primary.len(), true) != path.layout
            {
                key.is_long = true;
            } else {
                let (noise, freedom) = self.follow_modulation(&input, primary, trusted, &fitted, regression);
                let model = Some(PathModel { alignment: key.alignment, path, is_long: key.is_long });
                return PieceFit {
                    model,
                    noise,
                    freedom,
                    change: score_test.likeliest_change(primary.len()),
                    spared_hz: None,
                };
            }
            drop((regression, score_test));
            drop((input, fitted));
            input = self.input(&key);
            fitted = path::fit(&input, primary, trusted, Some(&path));
        }
    }

    /// Whether a path that predicts `noise` only predicts the wanted signal from its leak.
    fn is_leak(
        &mut self,
        input: &PathInput,
        primary: &[f32],
        key: &InputKey,
        path: &Path,
        noise: &[f32],
        regression: &Regression,
    ) -> bool {
        let delay_frames = key.alignment.delay_at(key.frames.start as f64) + path.strongest_lag();
        let heard = energy(input.aligned());
        let [gain, primary_gain] =
            [noise, primary].map(|signal| self.options.unit * (energy(signal) / heard).sqrt());
        if self.leak.is_some_and(|known| gain > LIKE_LEAK * known.gain) {
            return true;
        }
        let crossing = PathPlacement { input, path, delay_frames, gain, primary_gain };
        let found = stopped::find_leak(self.rate_hz, crossing, regression.residual, &regression.regressor);
        self.leak = self.leak.or(found);
        found.is_some()
    }

    /// Fits the gain's modulation and the path in turn. Returns the noise, and how many free numbers it took.
    fn follow_modulation(
        &self,
        input: &PathInput,
        primary: &[f32],
        trusted: &Range<usize>,
        first: &Fitted,
        regression: Regression,
    ) -> (Vec<f32>, f64) {
        let mut noise = first.noise.clone();
        let mut freedom =
            if self.options.is_steady { 0.0 } else { regression.add_modulation(self.rate_hz, &mut noise) };
        drop(regression);
        let (mut path, mut steady) = (first.path.clone(), first.noise.clone());
        let mut rounds = if freedom > 0.0 { MODULATION_ROUNDS } else { 0 };
        while rounds > 0 {
            add_scaled(&mut noise, -1.0, &steady);
            let fitted = path::fit(input, &remainder(primary, &noise), trusted, path.as_ref());
            add_scaled(&mut noise, 1.0, &fitted.noise);
            let modulation = |noise: &mut [f32]| {
                Regression::new(&input.stft, &fitted, noise).add_modulation(self.rate_hz, noise)
            };
            let added = if rounds > 1 { modulation(&mut noise) } else { 0.0 };
            (freedom, rounds) = (freedom.max(added), if added > 0.0 { rounds - 1 } else { 0 });
            (path, steady) = (fitted.path, fitted.noise);
        }
        (noise, freedom + path.map_or(0.0, |path| path.freedom))
    }

    /// What a model of the whole segment makes of the hum in the reference.
    pub fn carried_hum(&self, model: &PathModel) -> Vec<f32> {
        model.predict(&self.hum, self.start, model.path.layout.frames)
    }

    /// Takes what the wanted signal has leaked into the reference back out of the noise.
    pub fn undo_leak(&mut self, primary: &[f32], is_humless: bool, found: &mut Piecewise<PathModel>) {
        for (frames, model) in
            found.models.iter().filter(|(frames, _)| frames.len() >= PathLayout::FEWEST_FRAMES)
        {
            let input = self.input(&InputKey {
                is_humless,
                is_long: model.is_long,
                alignment: model.alignment,
                frames: frames.clone(),
            });
            leak::undo(&input, &model.path, &primary[frames.clone()], &mut found.noise[frames.clone()]);
        }
    }
}
