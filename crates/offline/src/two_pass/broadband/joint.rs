//! The fit of a given set of references: their paths, and around those their drifts, their length and a varying gain.

use std::{borrow::Cow, ops::Range, sync::Arc};

use unhum_dsp::level::energy;

use super::{
    Branch, FitTarget, InputKey, PathFitter, PathModel,
    regression::{Regression, drift_error},
    rumble,
};
use crate::two_pass::{
    accidents::{mutes::remainder, stopped, stopped::PathPlacement},
    path,
    path::{Fitted, Path, PathInput, PathLayout},
    pieces::PieceFit,
    spectra::{Spectra, add_scaled, difference},
    warp::Alignment,
};

/// For each reference.
const MOST_DRIFT_ROUNDS: usize = 8;
/// Each round costs a fit of the paths, and gains less than the one before.
const MODULATION_ROUNDS: usize = 3;
/// Without a drift from the search, one is believed only if it explains this share of the weighted residual.
const DRIFT_SHARE: f64 = 0.003;
/// A step that explains less than this share, and is much like the last one, is being held back by the weights.
const HIDDEN_SHARE: f64 = 0.03;
/// A step on the drift must also beat chance by this many variances.
const DRIFT_VARIANCES: f64 = 25.0;
/// A drift is settled when what is left of it costs less than this share of the error of estimating the paths.
const SETTLED_SHARE: f64 = 0.05;
/// A path with this share of the gain of a known leak is that leak again. The noise's own path has far less.
const LIKE_LEAK: f64 = 0.4;

/// Where the fit of one branch starts from.
pub struct BranchStart {
    pub reference: usize,
    pub alignment: Alignment,
    pub path: Option<Path>,
}

impl From<&Branch> for BranchStart {
    fn from(branch: &Branch) -> Self {
        Self { reference: branch.reference, alignment: branch.alignment, path: Some(branch.path.clone()) }
    }
}

pub struct JointFit {
    pub model: PathModel,
    pub fitted: Fitted,
    inputs: Vec<Arc<PathInput>>,
    /// The spectra of the fitted noise.
    predicted: Spectra,
    change: Option<Range<usize>>,
}

/// A reference that explains nothing, or only the wanted signal.
pub struct Rejection {
    pub reference: usize,
    /// The frames in which it may hold noise all the same.
    pub change: Option<Range<usize>>,
}

/// A Gauss–Newton step on the drift of some branches.
struct DriftStep {
    branches: Range<usize>,
    /// By how much their delay grows from one end of the fit to the other.
    frames: f64,
    /// Its square over its variance.
    evidence: f64,
}

impl PathFitter {
    /// Fits the paths and the drifts in turn. `before` is the noise that was found without the last of the `starts`.
    pub(super) fn fit_jointly(
        &mut self,
        target: FitTarget,
        mut starts: Vec<BranchStart>,
        mut is_long: bool,
        before: Option<&[f32]>,
    ) -> Result<JointFit, Rejection> {
        let (primary, count) = (target.primary, starts.len());
        let mut rounds = 0..MOST_DRIFT_ROUNDS * count;
        let (mut last_step, mut boldness) = ((0..0, 0.0), 1.0);
        loop {
            let inputs: Vec<_> = starts.iter().map(|start| self.input_for(target, start, is_long)).collect();
            let paths = inputs.iter().zip(&starts).map(|(input, start)| (&**input, start.path.as_ref()));
            let fitted = path::fit(&paths.collect::<Vec<_>>(), primary, &target.bounds.trusted);
            let stft = &inputs[0].stft;
            if fitted.paths.is_empty() {
                let regression = Regression::new(stft, &fitted, inputs[count - 1].aligned());
                let change = regression.score_test().likeliest_change(primary.len());
                return Err(Rejection { reference: starts[count - 1].reference, change });
            }
            let total = Regression::new(stft, &fitted, &fitted.noise);
            let score_test = total.score_test();
            let step = |branches, (frames, evidence)| DriftStep { branches, frames, evidence };
            let (mut steps, mut branches) = (vec![step(0..count, drift_error(&score_test))], Vec::new());
            for (index, (start, input)) in starts.iter().zip(&inputs).enumerate().rev() {
                let path = fitted.paths[index].clone();
                let part = if count == 1 { Cow::from(&fitted.noise) } else { input.predict(&path).into() };
                let own = (count > 1).then(|| Regression::new(stft, &fitted, &part));
                steps.extend(own.iter().map(|own| step(index..index + 1, drift_error(&own.score_test()))));
                let branch = Branch {
                    reference: start.reference,
                    alignment: start.alignment,
                    path,
                    unit: f64::from(self.signal(start.reference).audio.scale) / self.options.primary_scale,
                    power: energy(&part) / part.len() as f64,
                };
                // What the newest adds is not what its path predicts, much of which the others may cancel again.
                let added =
                    before.filter(|_| index == count - 1).map(|before| difference(&fitted.noise, before));
                let increment = added.as_ref().map(|added| Regression::new(stft, &fitted, added));
                let mut rest = difference(primary, &fitted.noise);
                add_scaled(&mut rest, 1.0, added.as_deref().unwrap_or(&part));
                if self.is_leak(
                    target,
                    input,
                    (&branch, count > 1),
                    &rest,
                    increment.as_ref().or(own.as_ref()).unwrap_or(&total),
                ) {
                    return Err(Rejection {
                        reference: start.reference,
                        change: stopped::running_time(input.aligned()),
                    });
                }
                branches.insert(0, branch);
            }
            let is_worthwhile = |step: &DriftStep| {
                let is_still = starts[step.branches.clone()].iter().any(|start| start.alignment.drift == 0.0);
                let enough = if is_still {
                    DRIFT_SHARE * primary.len() as f64
                } else {
                    SETTLED_SHARE * fitted.freedom()
                };
                step.evidence > enough.max(DRIFT_VARIANCES)
            };
            let step =
                steps.into_iter().filter(is_worthwhile).max_by(|a, b| a.evidence.total_cmp(&b.evidence));
            starts = branches.iter().map(BranchStart::from).collect();
            if let Some(step) = step.filter(|_| rounds.next().is_some()) {
                // Far from the true drift, the weights hide the frames that show it best, and steps fall short.
                let falls_short = step.branches == last_step.0
                    && step.frames * last_step.1 > 0.4 * last_step.1 * last_step.1
                    && step.evidence < HIDDEN_SHARE * primary.len() as f64;
                boldness = if falls_short { 3.0 * boldness } else { 1.0 };
                let centre = (target.bounds.frames.start + target.bounds.frames.end) as f64 / 2.0;
                for BranchStart { alignment, .. } in &mut starts[step.branches.clone()] {
                    *alignment = alignment
                        .turned(centre, alignment.drift + boldness * step.frames / primary.len() as f64);
                }
                last_step = (step.branches, step.frames);
            } else if fitted.is_cut_short
                && PathLayout::new(self.rate_hz, primary.len(), true) != inputs[0].layout
            {
                is_long = true;
            } else {
                let (predicted, change) = (total.regressor, score_test.likeliest_change(primary.len()));
                return Ok(JointFit {
                    model: PathModel { branches, is_long },
                    fitted,
                    inputs,
                    predicted,
                    change,
                });
            }
        }
    }

    fn input_for(&mut self, target: FitTarget, start: &BranchStart, is_long: bool) -> Arc<PathInput> {
        let (is_humless, frames) = (target.is_humless, target.bounds.frames.clone());
        self.input(start.reference, InputKey { is_humless, is_long, alignment: start.alignment, frames })
    }

    /// Whether one reference by itself explains any of `target`.
    pub(super) fn predicts_alone(&mut self, target: FitTarget, start: &BranchStart) -> bool {
        let input = self.input_for(target, start, false);
        !path::fit(&[(&input, None)], target.primary, &target.bounds.trusted).paths.is_empty()
    }

    /// Whether a branch only predicts the wanted signal from its leak. `rest` is what the others leave of the primary,
    /// and the regressor is what this one takes out of that.
    fn is_leak(
        &mut self,
        target: FitTarget,
        input: &PathInput,
        (branch, is_one_of_several): (&Branch, bool),
        rest: &[f32],
        regression: &Regression,
    ) -> bool {
        let Branch { alignment, path, .. } = branch;
        let delay_frames = alignment.delay_at(target.bounds.frames.start as f64) + path.strongest_lag();
        let heard = energy(input.aligned());
        let [gain, primary_gain] = [branch.power * rest.len() as f64, energy(rest)]
            .map(|energy| branch.unit * (energy / heard).sqrt());
        let (rate_hz, state) = (self.rate_hz, self.state(branch.reference));
        let (signal, known) = (&state.signal, &mut state.leak);
        if known.is_some_and(|known| gain > LIKE_LEAK * known.gain) {
            return true;
        }
        let humless = &|| {
            let Range { start, end } = target.bounds.frames;
            let samples = signal.aligned(true, *alignment, start as i64..end as i64);
            samples.iter().map(|sample| sample / branch.unit as f32).collect()
        };
        let placement =
            PathPlacement { input, path, delay_frames, gain, primary_gain, humless, is_one_of_several };
        let found = stopped::find_leak(rate_hz, placement, regression.residual, &regression.regressor);
        *known = known.or(found);
        found.is_some()
    }

    /// Fits the modulation of the noise's gain and the paths in turn, and then the rumble that they leave.
    pub(super) fn finish(&self, target: FitTarget, fit: JointFit) -> PieceFit<PathModel> {
        let JointFit { model, mut fitted, inputs, predicted, change } = fit;
        let (stft, mut noise) = (&inputs[0].stft, fitted.noise.clone());
        let regression =
            Regression { stft, residual: &fitted.residual, weights: &fitted.weights, regressor: predicted };
        let mut freedom =
            if self.options.is_steady { 0.0 } else { regression.add_modulation(self.rate_hz, &mut noise) };
        drop(regression);
        let mut rounds = if freedom > 0.0 { MODULATION_ROUNDS } else { 0 };
        while rounds > 0 {
            add_scaled(&mut noise, -1.0, &fitted.noise);
            let starts = inputs.iter().enumerate().map(|(index, input)| (&**input, fitted.paths.get(index)));
            fitted = path::fit(
                &starts.collect::<Vec<_>>(),
                &remainder(target.primary, &noise),
                &target.bounds.trusted,
            );
            add_scaled(&mut noise, 1.0, &fitted.noise);
            let added = if rounds > 1 {
                Regression::new(stft, &fitted, &noise).add_modulation(self.rate_hz, &mut noise)
            } else {
                0.0
            };
            (freedom, rounds) = (freedom.max(added), if added > 0.0 { rounds - 1 } else { 0 });
        }
        let rest = remainder(target.primary, &noise);
        if let Some((rumble, own_freedom)) = rumble::fit(self.rate_hz, &inputs, &rest, &target.bounds.trusted)
        {
            add_scaled(&mut noise, 1.0, &rumble);
            freedom += own_freedom;
        }
        PieceFit { model: Some(model), noise, freedom: freedom + fitted.freedom(), change, spared_hz: None }
    }
}
