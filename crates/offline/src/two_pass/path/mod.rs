//! The filter from the reference to the primary, by iteratively reweighted least squares.
//!
//! The residual and its gradient are exact. Only the choice of direction rests on a model.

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

const MOST_PASSES: usize = 16;
/// The lags grow fourfold in each of this many passes, up to all of them.
const WIDENING_PASSES: usize = 3;
/// Passes end when one changes the noise by less than this share of the error that its estimate has anyway.
const WORTHWHILE: f64 = 0.15;
/// A pass over all the lags that still changes it by this many times that error calls for a dearer model.
const SLOW: f64 = 10.0;
/// A path is cut short if its last eighth holds this share of the energy of that error.
const TELLING_TAIL: f64 = 0.3;
/// A path is real if in some band it explains this much more than chance would, in variances of the residual.
const CONVINCING: f64 = 60.0;
/// The prior that pulls a shut tile to zero in the line search. A firmer one would overrule the audio.
const SHUT_RATIO: f32 = 0.1;

#[derive(Clone)]
pub struct Path {
    pub layout: PathLayout,
    tiles: Vec<f32>,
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
            .filter(&taps, &mut noise);
        noise
    }
}

/// From the first item that passes a test to the last.
fn extent<T>(items: &[T], test: impl Fn(&T) -> bool) -> Range<usize> {
    items.iter().position(&test).unwrap_or(0)..items.iter().rposition(&test).map_or(0, |last| last + 1)
}

/// A path, and what it leaves of the primary.
pub struct Fitted {
    /// `None` if the reference explains nothing.
    pub path: Option<Path>,
    /// Whether the path still rings at its last lags, so that more of them would cancel deeper.
    pub is_cut_short: bool,
    pub noise: Vec<f32>,
    pub residual: Spectra,
    pub weights: Matrix<f32>,
}

/// A change of the path, and the spectra of the noise that it adds.
struct PathMove {
    tiles: Vec<f32>,
    spectra: Spectra,
}

/// Fits the path from `input` to `primary`, going on from `start` if that fits within its taps.
pub fn fit(input: &PathInput, primary: &[f32], trusted: &Range<usize>, start: Option<&Path>) -> Fitted {
    let (layout, stft) = (input.layout, &input.stft);
    let zeros = vec![0.0; layout.rows() * layout.bands];
    let start = start.filter(|path| path.layout.taps <= layout.taps && path.layout.bands == layout.bands);
    let mut path = Path { layout, tiles: zeros.clone(), significant: 0..0, freedom: 0.0 };
    if let Some(start) = start {
        path.tiles[layout.lead() - start.layout.lead()..][..start.tiles.len()].copy_from_slice(&start.tiles);
    }
    let (mut audio, mut taps) = (vec![0.0; layout.frames], path.taps());
    let mut residual = if start.is_some() {
        input.filter(&taps, &mut audio);
        stft.spectra(&difference(primary, &audio))
    } else {
        stft.spectra(primary)
    };
    let weigher = Weigher::new(stft, primary, trusted.clone());
    let mut weights = weigher.weights(&residual);
    let mut transform = Tiles::new(layout.bands);
    let mut moves = [(); 2].map(|()| PathMove { tiles: zeros.clone(), spectra: stft.grid(layout.frames) });
    let mut gradient = zeros.clone();

    let (mut is_cut_short, mut is_slow) = (false, false);
    for pass in 0..MOST_PASSES {
        // The lags open from the strongest arrival outwards. Otherwise a tone, which any lag can cancel, would
        // be spread over all of them.
        let narrowing = if start.is_some() { 0 } else { WIDENING_PASSES.saturating_sub(pass) };
        let horizon = (layout.rows() >> (2 * narrowing)).max(2);
        let reach = layout.lead().saturating_sub((horizon + 1) * layout.bands)
            ..layout.lead() + (horizon + 1) * layout.bands;
        stft.transpose(&mut audio, |frame, spectrum| {
            let factors = residual.row(frame).iter().zip(weights.row(frame));
            vectorised!(
                spectrum.iter_mut().zip(factors).for_each(|(cell, (error, weight))| *cell = error * weight)
            );
        });
        input.convolver(reach).correlate(&audio, &mut taps);
        transform.analyse(&taps, &mut gradient);
        let curvature = Curvature::new(input, &weights, is_slow);
        let (prior, step) = advise(&path, &gradient, &curvature, horizon);
        if prior.rows.is_empty() || pass == 0 && !is_convincing(&path, &step, &prior, &curvature) {
            audio.fill(0.0);
            if start.is_some() || pass > 0 {
                stft.analyse(primary, &mut residual);
                weigher.weigh(&residual, &mut weights);
            }
            return Fitted { path: None, is_cut_short: false, noise: audio, residual, weights };
        }
        path.significant = prior.rows.start * layout.bands..(prior.rows.end + 1) * layout.bands;
        path.freedom = prior.freedom();

        let prior_precision: Vec<f32> = curvature
            .information
            .iter()
            .zip(&prior.ratios)
            .map(|(information, ratio)| information / ratio.max(SHUT_RATIO))
            .collect();
        transform.synthesise(&step, &mut taps);
        input.filter(&taps, &mut audio);
        stft.analyse(&audio, &mut moves[0].spectra);
        moves[0].tiles = step;
        let lengths = search_plane(&path.tiles, &prior_precision, &residual, &weights, &moves);
        let moved = advance(&mut path.tiles, &mut residual, &mut moves, lengths);
        weigher.weigh(&residual, &mut weights);
        let misalignment = curvature.add_misalignment(input, &prior.ratios, &mut weights);
        is_cut_short = tail_energy(input, &path) > TELLING_TAIL * misalignment;
        is_slow |= pass >= WIDENING_PASSES && moved > SLOW * misalignment;
        // A short step along a good direction means a poor model, not that there is little left to gain.
        if narrowing == 0 && moved < WORTHWHILE * misalignment * f64::from(lengths[0].clamp(0.1, 1.0)) {
            break;
        }
    }
    input.filter(&path.taps(), &mut audio);
    Fitted { path: Some(path), is_cut_short, noise: audio, residual, weights }
}

/// The energy that the last eighth of the path puts into the spectra.
fn tail_energy(input: &PathInput, path: &Path) -> f64 {
    let bands = path.layout.bands;
    let powers = input::pool(&input.coarse_spectrum, bands);
    let tail = &path.tiles[path.layout.rows() * 7 / 8 * bands..];
    tail.iter().zip(powers.iter().cycle()).map(|(tile, power)| f64::from(tile * tile * power)).sum::<f64>()
        * bands as f64
}

/// The prior that the evidence supports, and the step that the model advises under it.
fn advise(path: &Path, gradient: &[f32], curvature: &Curvature, horizon: usize) -> (Prior, Vec<f32>) {
    let bands = path.layout.bands;
    let known = || path.tiles.iter().zip(&curvature.information);
    let evidence: Vec<f32> = known()
        .zip(gradient)
        .map(|((tile, information), slope)| (tile + slope / information).powi(2) * information)
        .collect();
    let prior = Prior::new(path.layout, &evidence, horizon);
    // The model must also see the shut tiles that are not yet back at zero.
    let matters: Vec<bool> = known()
        .zip(&prior.ratios)
        .map(|((tile, information), &ratio)| ratio > 0.0 || tile * tile * information > 0.1)
        .collect();
    let cells = extent(&matters, |matters| *matters);
    let rows = cells.start / bands..cells.end.div_ceil(bands);
    let cells = rows.start * bands..rows.end * bands;
    let mut step = vec![0.0; path.tiles.len()];
    let inside = curvature.over(rows).step(
        &path.tiles[cells.clone()],
        &gradient[cells.clone()],
        &prior.ratios[cells.clone()],
    );
    step[cells].copy_from_slice(&inside);
    (prior, step)
}

/// A tone in the reference makes every lag of its band look significant at once, so the tiles cannot be believed
/// until they are fitted together.
fn is_convincing(path: &Path, step: &[f32], prior: &Prior, curvature: &Curvature) -> bool {
    let bands = path.layout.bands;
    let cells = prior.rows.start * bands..prior.rows.end * bands;
    let mut tiles = path.tiles[cells.clone()].to_vec();
    add_scaled(&mut tiles, 1.0, &step[cells.clone()]);
    let pushed = curvature.over(prior.rows.clone()).apply(&tiles);
    let mut excess = vec![0.0; bands];
    for (cell, ratio) in prior.ratios[cells].iter().enumerate() {
        excess[cell % bands] += f64::from(tiles[cell] * pushed[cell] - 2.0 * ratio / (1.0 + ratio));
    }
    let best = band_groups(bands, 2)
        .chain(std::iter::once(0..bands))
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
