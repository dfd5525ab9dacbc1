//! The filters from the references to the primary, fitted together by iteratively reweighted least squares.
//!
//! The residual and its gradient are exact. Only the choice of direction rests on a model.

mod coherence;
mod collinearity;
mod convolver;
mod curvature;
mod input;
mod prior;
mod tiles;

use std::ops::Range;

pub use input::{PathInput, PathLayout};
use rayon::prelude::*;
use unhum_dsp::{
    lanes::LANES,
    level::{dot, energy},
};

use self::{
    coherence::CoherenceMatrix,
    convolver::Convolver,
    curvature::Curvature,
    prior::{Prior, band_groups},
    tiles::Tiles,
};
use super::{
    smoother::best,
    spectra::{Matrix, Spectra, add_scaled, difference, vectorised},
    weights::Weigher,
};

/// For one input. Several get twice as many.
const MOST_PASSES: usize = 16;
/// The lags grow fourfold in each of this many passes, up to all of them.
const WIDENING_PASSES: usize = 3;
/// Passes end when one changes the noise by less than this share of the error that its estimate has anyway.
const WORTHWHILE: f64 = 0.15;
/// A pass over all the lags that still changes it by this many times that error calls for a dearer model.
const SLOW: f64 = 10.0;
/// With several inputs, so does a step that has to be cut to this share of its length.
const SHORT_STEP: f32 = 0.75;
/// Tiles that share the notes of several feeds are this many times less certain than each seems alone. Less leaves a
/// slow fit stuck on the few cells that it has matched too well.
const SHARED_UNCERTAINTY: f32 = 16.0;
/// That allowance hides the wanted signal's gaps, so each pass keeps only this share of it (annealing).
const COOLING: f32 = 0.85;
/// Inputs that are alike settle in many small steps, so their passes go on down to a lower share than `WORTHWHILE`.
const WORTHWHILE_IF_ALIKE: f64 = 0.02;
/// A path is cut short if its last eighth holds this share of the energy of that error.
const TELLING_TAIL: f64 = 0.3;
/// A path is real if in some band it explains this much more than chance would, in variances of the residual.
const CONVINCING: f64 = 60.0;
/// The prior that pulls a shut tile to zero in the line search. A firmer one would overrule the audio.
const SHUT_RATIO: f32 = 0.1;
/// The share of its last prior that a tile keeps if the others can stand in for it fully. More settles later.
const DAMPING: f32 = 0.5;
/// A prior that has been damped to less than this shuts its tile.
const FAINTEST_RATIO: f32 = 0.02;

#[derive(Clone)]
pub struct Path {
    pub layout: PathLayout,
    tiles: Vec<f32>,
    /// The prior variance of each tile.
    variances: Vec<f32>,
    /// The taps that stand out from chance.
    pub significant: Range<usize>,
    /// How many free numbers the path amounts to.
    pub freedom: f64,
}

impl Path {
    pub fn taps(&self) -> Vec<f32> {
        let mut taps = vec![0.0; self.layout.taps];
        Tiles::new(self.layout.bands).synthesise(&self.tiles, &mut taps);
        taps
    }

    /// By how many frames the strongest tap is later than the alignment.
    pub fn strongest_lag(&self) -> f64 {
        best(self.taps().iter().map(|tap| tap.abs().into())) as f64 - self.layout.lead() as f64
    }

    /// The energy of the taps more than `reach` before the strongest, over that of those as far after it.
    pub fn early_share(&self, reach: usize) -> f64 {
        let (taps, strongest) = (self.taps(), (self.strongest_lag() + self.layout.lead() as f64) as usize);
        let (early, late) =
            (&taps[..strongest.saturating_sub(reach)], &taps[taps.len().min(strongest + reach)..]);
        energy(early) / (energy(late) + 1e-30)
    }

    /// Filters a reference that is padded as a `PathInput`'s is.
    pub fn filter(&self, padded: &[f32]) -> Vec<f32> {
        let mut noise = vec![0.0; padded.len() - self.layout.taps];
        let taps = self.taps();
        Convolver::new(padded, self.layout.taps, extent(&taps, |tap| *tap != 0.0), noise.len())
            .add_filtered(&taps, &mut noise);
        noise
    }
}

/// From the first item that passes a test to the last.
fn extent<T>(items: &[T], test: impl Fn(&T) -> bool) -> Range<usize> {
    items.iter().position(&test).unwrap_or(0)..items.iter().rposition(&test).map_or(0, |last| last + 1)
}

/// Paths, and what they leave of the primary.
pub struct Fitted {
    /// One for each input. Empty if they explain nothing, or if those that started from no path add nothing.
    pub paths: Vec<Path>,
    /// Whether they still ring at their last lags, so that more of them would cancel deeper.
    pub is_cut_short: bool,
    pub noise: Vec<f32>,
    pub residual: Spectra,
    pub weights: Matrix<f32>,
}

impl Fitted {
    /// How many free numbers the paths amount to.
    pub fn freedom(&self) -> f64 {
        self.paths.iter().map(|path| path.freedom).sum()
    }
}

/// A change of the paths, and the spectra of the noise that it adds.
struct PathMove {
    tiles: Vec<f32>,
    spectra: Spectra,
}

/// Fits a path from each input to `primary`, going on from the one beside it if that fits within its taps.
///
/// The inputs have one layout. Here and in the curvature, their tiles lie one input after another.
pub fn fit(starts: &[(&PathInput, Option<&Path>)], primary: &[f32], trusted: &Range<usize>) -> Fitted {
    let inputs: Vec<&PathInput> = starts.iter().map(|(input, _)| *input).collect();
    let (layout, stft) = (inputs[0].layout, &inputs[0].stft);
    let zeros = vec![0.0; inputs.len() * layout.tiles()];
    let (mut tiles, mut variances, mut are_new) = (zeros.clone(), zeros.clone(), Vec::new());
    for (index, (_, start)) in starts.iter().enumerate() {
        let start = start.filter(|path| path.layout.taps <= layout.taps && path.layout.bands == layout.bands);
        if let Some(start) = start {
            let first = index * layout.tiles() + layout.lead() - start.layout.lead();
            tiles[first..][..start.tiles.len()].copy_from_slice(&start.tiles);
            variances[first..][..start.tiles.len()].copy_from_slice(&start.variances);
        }
        are_new.push(start.is_none());
    }
    let (is_warm, is_widening) = (are_new.contains(&false), are_new.contains(&true));
    let mut audio = vec![0.0; layout.frames];
    let mut residual = if is_warm {
        predict(&inputs, &tiles, &mut audio);
        stft.spectra(&difference(primary, &audio))
    } else {
        stft.spectra(primary)
    };
    let weigher = Weigher::new(stft, primary, trusted.clone());
    let mut weights = weigher.weights(&residual);
    let coherence =
        CoherenceMatrix::new(layout, &inputs.iter().map(|input| input.aligned()).collect::<Vec<_>>());
    let mut moves = [(); 2].map(|()| PathMove { tiles: zeros.clone(), spectra: stft.grid(layout.frames) });

    let (mut priors, mut is_cut_short, mut is_slow) = (Vec::new(), false, false);
    let mut inflations = std::iter::successors(Some(SHARED_UNCERTAINTY), |last| {
        Some(last * COOLING).filter(|&next| next > 1.0)
    });
    for pass in 0..MOST_PASSES * inputs.len().min(2) {
        // The lags open from the strongest arrival outwards. Otherwise a tone, which any lag can cancel, would
        // be spread over all of them.
        let narrowing = if is_widening { WIDENING_PASSES.saturating_sub(pass) } else { 0 };
        let horizon = |&is_new: &bool| (layout.rows() >> if is_new { 2 * narrowing } else { 0 }).max(2);
        let horizons: Vec<usize> = are_new.iter().map(horizon).collect();
        let gradient = gradient(&inputs, &horizons, &residual, &weights, &mut audio);
        let curvature = Curvature::new(&inputs, &coherence, &weights, is_slow);
        let prior_precision;
        (priors, prior_precision) =
            revise_priors(layout, &tiles, &gradient, &curvature, &horizons, &mut variances);
        let step = advise(layout, &tiles, &gradient, &curvature, &variances);
        // Where some are new, it is they that have to show their worth.
        let on_trial: Vec<bool> = are_new.iter().map(|&is_new| is_new || !is_widening).collect();
        let is_empty =
            priors.iter().zip(&on_trial).all(|(prior, on_trial)| prior.rows.is_empty() || !on_trial);
        let base = if is_widening { &zeros } else { &tiles };
        if is_empty || pass == 0 && !is_convincing(layout, base, &step, &priors, &on_trial, &curvature) {
            audio.fill(0.0);
            if is_warm || pass > 0 {
                stft.analyse(primary, &mut residual);
                weigher.weigh(&residual, &mut weights);
            }
            return Fitted { paths: Vec::new(), is_cut_short: false, noise: audio, residual, weights };
        }

        predict(&inputs, &step, &mut audio);
        stft.analyse(&audio, &mut moves[0].spectra);
        moves[0].tiles = step;
        let lengths = search_plane(&tiles, &prior_precision, &residual, &weights, &moves);
        let moved = advance(&mut tiles, &mut residual, &mut moves, lengths);
        weigher.weigh(&residual, &mut weights);
        let inflation = if is_slow && inputs.len() > 1 { inflations.next().unwrap_or(1.0) } else { 1.0 };
        let misalignment = curvature.add_misalignment(&inputs, &priors, inflation, &mut weights);
        let tails =
            inputs.iter().zip(tiles.chunks(layout.tiles())).map(|(input, tiles)| tail_energy(input, tiles));
        is_cut_short = tails.sum::<f64>() > TELLING_TAIL * misalignment;
        let is_stumbling = inputs.len() > 1 && lengths[0] < SHORT_STEP && moved > WORTHWHILE * misalignment;
        is_slow |= pass >= WIDENING_PASSES && (moved > SLOW * misalignment || is_stumbling);
        let worthwhile = if is_slow && inputs.len() > 1 { WORTHWHILE_IF_ALIKE } else { WORTHWHILE };
        // A short step along a good direction means a poor model, not that there is little left to gain.
        if narrowing == 0 && moved < worthwhile * misalignment * f64::from(lengths[0].clamp(0.1, 1.0)) {
            break;
        }
    }
    predict(&inputs, &tiles, &mut audio);
    let path = |((tiles, variances), prior): ((&[f32], &[f32]), &Prior)| Path {
        layout,
        tiles: tiles.to_vec(),
        variances: variances.to_vec(),
        significant: prior.rows.start * layout.bands..(prior.rows.end + 1) * layout.bands,
        freedom: prior.freedom(),
    };
    let paths =
        tiles.chunks(layout.tiles()).zip(variances.chunks(layout.tiles())).zip(&priors).map(path).collect();
    Fitted { paths, is_cut_short, noise: audio, residual, weights }
}

/// Overwrites `noise` with the sum of the inputs, each filtered by its tiles.
fn predict(inputs: &[&PathInput], tiles: &[f32], noise: &mut [f32]) {
    let layout = inputs[0].layout;
    let (mut transform, mut taps) = (Tiles::new(layout.bands), vec![0.0; layout.taps]);
    noise.fill(0.0);
    for (input, tiles) in inputs.iter().zip(tiles.chunks(layout.tiles())) {
        transform.synthesise(tiles, &mut taps);
        input.add_filtered(&taps, noise);
    }
}

/// What each tile within the horizon of its input has in common with the weighted residual. `audio` is overwritten.
fn gradient(
    inputs: &[&PathInput],
    horizons: &[usize],
    residual: &Spectra,
    weights: &Matrix<f32>,
    audio: &mut [f32],
) -> Vec<f32> {
    inputs[0].stft.transpose(audio, |frame, spectrum| {
        let factors = residual.row(frame).iter().zip(weights.row(frame));
        vectorised!(
            spectrum.iter_mut().zip(factors).for_each(|(cell, (error, weight))| *cell = error * weight)
        );
    });
    let layout = inputs[0].layout;
    let (mut transform, mut taps) = (Tiles::new(layout.bands), vec![0.0; layout.taps]);
    let mut gradient = vec![0.0; inputs.len() * layout.tiles()];
    for ((input, horizon), tiles) in inputs.iter().zip(horizons).zip(gradient.chunks_mut(layout.tiles())) {
        let reach = (horizon + 1) * layout.bands;
        input
            .convolver(layout.lead().saturating_sub(reach)..layout.lead() + reach)
            .correlate(audio, &mut taps);
        transform.analyse(&taps, tiles);
    }
    gradient
}

/// The energy that the last eighth of a path puts into the spectra.
fn tail_energy(input: &PathInput, tiles: &[f32]) -> f64 {
    let bands = input.layout.bands;
    let powers = input::pool(&input.coarse_spectrum, bands);
    let tail = &tiles[input.layout.rows() * 7 / 8 * bands..];
    tail.iter().zip(powers.iter().cycle()).map(|(tile, power)| f64::from(tile * tile * power)).sum::<f64>()
        * bands as f64
}

/// Brings the prior `variances` of the tiles up to date with the evidence, as in sparse Bayesian learning. Returns
/// each path's prior, and the precision with which the line search is to hold each tile.
fn revise_priors(
    layout: PathLayout,
    tiles: &[f32],
    gradient: &[f32],
    curvature: &Curvature,
    horizons: &[usize],
    variances: &mut [f32],
) -> (Vec<Prior>, Vec<f32>) {
    let times_information = |values: &[f32]| -> Vec<f32> {
        values.iter().zip(&curvature.information).map(|(a, b)| a * b).collect()
    };
    let tolerances = collinearity::tolerances(layout, &curvature.correlations, &times_information(variances));
    let information = times_information(&tolerances);
    let evidence: Vec<f32> = (tiles.iter().zip(&information).zip(gradient))
        .map(|((tile, information), slope)| (tile + slope / information).powi(2) * information)
        .collect();
    let mut priors: Vec<Prior> = evidence
        .chunks(layout.tiles())
        .zip(horizons)
        .map(|(own, &horizon)| Prior::new(layout, own, horizon))
        .collect();
    let mut precisions = vec![0.0; tiles.len()];
    for (cell, ratio) in priors.iter_mut().flat_map(|prior| &mut prior.ratios).enumerate() {
        // References that can stand in for each other would all give way at once, and all come back in the next pass.
        *ratio += DAMPING * (1.0 - tolerances[cell]) * (variances[cell] * information[cell] - *ratio);
        *ratio = if *ratio * curvature.information[cell] < FAINTEST_RATIO * information[cell] {
            0.0
        } else {
            *ratio
        };
        variances[cell] = *ratio / information[cell];
        precisions[cell] = information[cell] / ratio.max(SHUT_RATIO);
    }
    (priors, precisions)
}

/// The step that the model advises under a prior with these `variances`.
fn advise(
    layout: PathLayout,
    tiles: &[f32],
    gradient: &[f32],
    curvature: &Curvature,
    variances: &[f32],
) -> Vec<f32> {
    // The model must also see the shut tiles that are not yet back at zero.
    let mut matters = vec![false; layout.rows()];
    for (cell, ((tile, information), &variance)) in
        tiles.iter().zip(&curvature.information).zip(variances).enumerate()
    {
        if variance > 0.0 || tile * tile * information > 0.1 {
            matters[cell / layout.bands % layout.rows()] = true;
        }
    }
    curvature.over(extent(&matters, |matters| *matters)).step(tiles, gradient, variances)
}

/// Whether `base` and `step` together explain more than the free numbers of the paths that are `on_trial` would.
///
/// A tone in a reference makes every lag of its band look significant at once, so the tiles cannot be believed
/// until they are fitted together.
fn is_convincing(
    layout: PathLayout,
    base: &[f32],
    step: &[f32],
    priors: &[Prior],
    on_trial: &[bool],
    curvature: &Curvature,
) -> bool {
    let open: Vec<bool> =
        (0..layout.rows()).map(|row| priors.iter().any(|prior| prior.rows.contains(&row))).collect();
    let mut section = curvature.over(extent(&open, |open| *open));
    let mut tiles = base.to_vec();
    add_scaled(&mut tiles, 1.0, step);
    let tiles = section.gather(&tiles);
    let mut excess = vec![0.0; layout.bands];
    for (cell, (tile, pushed)) in tiles.iter().zip(section.apply(&tiles)).enumerate() {
        excess[cell % layout.bands] += f64::from(tile * pushed);
    }
    for (prior, _) in priors.iter().zip(on_trial).filter(|(_, on_trial)| **on_trial) {
        for (cell, ratio) in prior.ratios.iter().enumerate().filter(|(_, ratio)| **ratio > 0.0) {
            excess[cell % layout.bands] -= f64::from(2.0 * ratio / (1.0 + ratio));
        }
    }
    let best = band_groups(layout.bands, 2)
        .chain(std::iter::once(0..layout.bands))
        .map(|group| excess[group].iter().sum())
        .fold(0.0, f64::max);
    best > CONVINCING
}

/// How far to go along the new move and the last one.
fn search_plane(
    tiles: &[f32],
    prior_precision: &[f32],
    residual: &Spectra,
    weights: &Matrix<f32>,
    [new, last]: &[PathMove; 2],
) -> [f32; 2] {
    let lanes = weights.totals(5 * LANES, |frame, totals| {
        let rows = [residual, &new.spectra, &last.spectra].map(|grid| grid.row(frame).as_chunks::<LANES>().0);
        let mut sums = [[0.0; LANES]; 5];
        let runs = rows[0].iter().zip(rows[1]).zip(rows[2]).zip(weights.row(frame).as_chunks::<LANES>().0);
        vectorised!(for (((error, new), last), weights) in runs {
            for lane in 0..LANES {
                let (error, new, last) = (error[lane], new[lane], last[lane]);
                let (weighted_new, weighted_last) = (new * weights[lane], last * weights[lane]);
                sums[0][lane] += weighted_new.re * error.re + weighted_new.im * error.im;
                sums[1][lane] += weighted_last.re * error.re + weighted_last.im * error.im;
                sums[2][lane] += weighted_new.re * new.re + weighted_new.im * new.im;
                sums[3][lane] += weighted_new.re * last.re + weighted_new.im * last.im;
                sums[4][lane] += weighted_last.re * last.re + weighted_last.im * last.im;
            }
        });
        add_scaled(totals, 1.0, sums.as_flattened());
    });
    let sum = |index: usize| f64::from(lanes[index * LANES..][..LANES].iter().sum::<f32>());
    let [stiff_new, stiff_last] = [new, last]
        .map(|one| one.tiles.iter().zip(prior_precision).map(|(a, b)| a * b).collect::<Vec<f32>>());
    let slopes = [sum(0) - dot(&stiff_new, tiles), sum(1) - dot(&stiff_last, tiles)];
    let own = sum(2) + dot(&stiff_new, &new.tiles) + 1e-9;
    let joint = sum(3) + dot(&stiff_new, &last.tiles);
    let other = (sum(4) + dot(&stiff_last, &last.tiles)) * 1.001 + 1e-9;
    let determinant = own * other - joint * joint;
    [slopes[0] * other - slopes[1] * joint, slopes[1] * own - slopes[0] * joint]
        .map(|length| (length / determinant) as f32)
}

/// Takes both moves, and remembers their sum as the last one. Returns the energy of that sum.
fn advance(
    tiles: &mut [f32],
    residual: &mut Spectra,
    [new, last]: &mut [PathMove; 2],
    lengths: [f32; 2],
) -> f64 {
    for ((tile, last), new) in tiles.iter_mut().zip(&mut last.tiles).zip(&new.tiles) {
        *last = lengths[0] * new + lengths[1] * *last;
        *tile += *last;
    }
    let runs = residual.par_runs().zip(last.spectra.par_runs()).zip(new.spectra.par_runs());
    let energies = runs.map(|(((_, residual), (_, last)), (_, new))| {
        let mut energies = [0.0; LANES];
        let groups = residual.chunks_mut(LANES).zip(last.chunks_mut(LANES)).zip(new.chunks(LANES));
        vectorised!(for ((residual, last), new) in groups {
            for (((error, last), new), energy) in residual.iter_mut().zip(last).zip(new).zip(&mut energies) {
                *last = *new * lengths[0] + *last * lengths[1];
                *error -= *last;
                *energy += last.norm_sqr();
            }
        });
        f64::from(energies.iter().sum::<f32>())
    });
    energies.collect::<Vec<f64>>().iter().sum()
}

#[cfg(test)]
mod tests {
    use signals::{Take, decibels, delayed, sum, through};

    use super::*;

    fn input(reference: &[f32]) -> PathInput {
        let layout = PathLayout::new(8e3, reference.len(), false);
        PathInput::new(
            layout,
            crate::two_pass::warp::Alignment::default().read(reference, 0, layout.padded(0)),
        )
    }

    fn fitted(references: &[&[f32]], primary: &[f32]) -> Fitted {
        let inputs: Vec<_> = references.iter().map(|reference| input(reference)).collect();
        fit(&inputs.iter().map(|input| (input, None)).collect::<Vec<_>>(), primary, &(0..primary.len()))
    }

    #[test]
    fn finds_the_taps_from_two_references_that_are_much_alike() {
        let take = Take::new(1, 8000, 8.0);
        let first = take.hiss(0.1);
        let second = sum(&delayed(&first, 2), &take.with_seed(2).hiss(0.02));
        let truths = [take.short_path(20), take.with_seed(2).short_path(20)];
        let noise = sum(&through(&first, &truths[0]), &through(&second, &truths[1]));
        let paths = fitted(&[&first, &second], &sum(&take.voice(), &noise)).paths;
        assert_eq!(paths.len(), 2);
        for (path, truth) in paths.iter().zip(&truths) {
            let error = decibels(&difference(&path.taps()[path.layout.lead()..], truth), truth);
            assert!(error < -30.0, "{error:.1} dB");
        }
    }

    #[test]
    fn a_path_ends_soon_after_its_last_echo_and_an_unrelated_reference_has_none() {
        let take = Take::new(2, 8000, 8.0);
        let source = take.hiss(0.1);
        for echo in [100, 2000] {
            let primary = sum(&take.voice(), &sum(&source, &delayed(&source, echo as i64)));
            let path = &fitted(&[&source], &primary).paths[0];
            let end = path.significant.end - path.layout.lead();
            assert!((echo..echo * 4 / 3 + 200).contains(&end), "{end} for {echo}");
        }
        assert!(fitted(&[&source], &take.voice()).paths.is_empty());
    }
}
