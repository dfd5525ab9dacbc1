//! Which parts of a path are really there: the choice of its length, band by band.

use std::ops::Range;

use super::input::PathLayout;

/// Standard deviations by which a patch must beat chance to extend the path to its lag.
const FAR_SIGMAS: f32 = 6.0;
/// The same, to count at a lag that the path is known to reach.
const NEAR_SIGMAS: f32 = 2.0;
/// Larger patches detect a fainter echo; smaller ones follow the path's shape more closely.
const PATCH_TILES: usize = 16;
/// Tiles that share a tone are each estimated too small, so the prior is made wider than they suggest.
const SLACK: f32 = 2.0;

pub struct Prior {
    /// For each tile, the variance expected of it over the variance of its estimate. Zero shuts the tile.
    pub ratios: Vec<f32>,
    /// The rows that hold open tiles.
    pub rows: Range<usize>,
}

impl Prior {
    /// `evidence` is each tile's unshrunk estimate squared, over its variance: about one where there is nothing.
    /// Rows further than `horizon` from the strongest arrival stay shut.
    pub fn new(layout: PathLayout, evidence: &[f32], horizon: usize) -> Self {
        let mut ratios = vec![0.0; evidence.len()];
        let (mut first, mut end) = (layout.rows(), 0);
        let is_near = |row: usize| row.abs_diff(layout.peak_row()) <= horizon;
        for rows in row_groups(layout).into_iter().filter(|rows| is_near(rows.start) && is_near(rows.end - 1))
        {
            let mut reached = false;
            let mut total = 0.0;
            for bands in band_groups(layout.bands, (PATCH_TILES).div_ceil(rows.len())) {
                let runs =
                    rows.clone().map(|row| row * layout.bands + bands.start..row * layout.bands + bands.end);
                let count = (rows.len() * bands.len()) as f32;
                let sum = runs.clone().flat_map(|run| &evidence[run]).sum::<f32>();
                let sigmas = sigmas(sum, count);
                total += sum;
                reached |= sigmas > FAR_SIGMAS;
                if sigmas > NEAR_SIGMAS {
                    runs.for_each(|run| ratios[run].fill((sum / count - 1.0) * SLACK));
                }
            }
            if reached || sigmas(total, (rows.len() * layout.bands) as f32) > FAR_SIGMAS {
                (first, end) = (first.min(rows.start), end.max(rows.end));
            }
        }
        let rows = first.min(end)..end;
        ratios[..rows.start * layout.bands].fill(0.0);
        ratios[rows.end * layout.bands..].fill(0.0);
        Self { ratios, rows }
    }

    /// How many free numbers the path amounts to.
    pub fn freedom(&self) -> f64 {
        self.ratios.iter().map(|ratio| f64::from(ratio / (1.0 + ratio))).sum()
    }
}

/// How far a sum of `count` squared normal variables lies above chance, by Wilson and Hilferty's cube root.
fn sigmas(sum: f32, count: f32) -> f32 {
    let variance = 2.0 / (9.0 * count);
    ((sum / count).cbrt() - 1.0 + variance) / variance.sqrt()
}

/// Single rows near the strongest arrival, and ever more of them together further away.
pub fn row_groups(layout: PathLayout) -> Vec<Range<usize>> {
    let peak = layout.peak_row();
    let width = |distance: usize| (distance / 3).clamp(1, 12);
    let later = growing(layout.rows() - peak, width).map(|group| peak + group.start..peak + group.end);
    later.chain(growing(peak, width).map(|group| peak - group.end..peak - group.start)).collect()
}

/// Groups about a third of an octave wide.
pub fn band_groups(bands: usize, fewest: usize) -> impl Iterator<Item = Range<usize>> {
    growing(bands, move |band| (band / 4).max(fewest))
}

/// Cuts `0..count` into groups whose width depends on where they start.
fn growing(count: usize, width: impl Fn(usize) -> usize) -> impl Iterator<Item = Range<usize>> {
    let group = move |start: usize| (start < count).then(|| start..count.min(start + width(start)));
    std::iter::successors(group(0), move |last| group(last.end))
}
