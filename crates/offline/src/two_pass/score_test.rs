//! Looking in a residual for a time at which the noise was not what the fit took it for.

use std::ops::Range;

use unhum_dsp::fft::Complex32;

use super::{
    smoother::best,
    spectra::{Matrix, Spectra},
};

/// A fit's time is cut into this many cells to look for a change.
pub const CELLS: usize = 64;
/// A change is worth a try if it would explain this share of the weighted residual.
const CHANGE_SHARE: f32 = 0.025;
/// And if it beats chance by this many variances.
const CHANGE_VARIANCES: f32 = 8.0;

/// For each cell of time and each band or harmonic, what the residual still has in common with a regressor.
pub struct ScoreTest {
    /// The weighted sum of the residual times the regressor's conjugate.
    pub cross: Spectra,
    /// The weighted sum of the regressor's power.
    pub information: Matrix<f32>,
    /// How much of the noise each band holds.
    pub importance: Vec<f32>,
    /// The weighted energy of the residual in one band, which is about the count of its independent values.
    pub observations: f32,
}

impl ScoreTest {
    pub fn new(bands: usize, observations: f32) -> Self {
        Self {
            cross: Matrix::new(CELLS, bands),
            information: Matrix::new(CELLS, bands),
            importance: vec![0.0; bands],
            observations,
        }
    }

    /// The part of `frames` frames that would gain most from gains of its own, if that is much.
    pub fn likeliest_change(mut self, frames: usize) -> Option<Range<usize>> {
        let bands = self.importance.len();
        for cell in bands..CELLS * bands {
            let earlier = (self.cross.cells[cell - bands], self.information.cells[cell - bands]);
            self.cross.cells[cell] += earlier.0;
            self.information.cells[cell] += earlier.1;
        }
        let total: f32 = self.importance.iter().sum();
        let weighty: Vec<usize> =
            (0..bands).filter(|&band| self.importance[band] > 0.02 * total / bands as f32).collect();
        let until = |cell: usize, band: usize| match cell.checked_sub(1) {
            Some(last) => (self.cross.row(last)[band], self.information.row(last)[band]),
            None => (Complex32::ZERO, 0.0),
        };
        let gain = |cells: &Range<usize>| {
            let of_band = |&band: &usize| {
                let (start, end, all) =
                    (until(cells.start, band), until(cells.end, band), until(CELLS, band));
                let explained = |cross: Complex32, information: f32| {
                    cross.norm_sqr() / (information + 1e-6 * all.1 + 1e-20)
                };
                let (cross, information) = (end.0 - start.0, end.1 - start.1);
                let apart = explained(cross, information) + explained(all.0 - cross, all.1 - information);
                self.importance[band] / total * (apart - explained(all.0, all.1)).max(0.0).sqrt()
            };
            // Roots, as a change in one band alone is more often a wanted tone.
            weighty.iter().map(of_band).sum::<f32>().powi(2)
        };
        let best_of = |choices: Vec<Range<usize>>| {
            choices[best(choices.iter().map(|cells| gain(cells).into()))].clone()
        };
        let coarse = || (0..=CELLS).step_by(4);
        let cells =
            best_of(coarse().flat_map(|end| coarse().take(end / 4).map(move |start| start..end)).collect());
        let cells = best_of((0..cells.end).map(|start| start..cells.end).collect());
        let cells = best_of((cells.start + 1..=CELLS).map(|end| cells.start..end).collect());
        let is_significant = gain(&cells) > CHANGE_VARIANCES.max(CHANGE_SHARE * self.observations);
        is_significant.then(|| cells.start * frames / CELLS..cells.end * frames / CELLS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_at_the_cells_whose_gain_differs_and_at_none_if_all_are_alike() {
        let change = |cells: Range<usize>| {
            let mut test = ScoreTest::new(4, 100.0);
            test.importance.fill(1.0);
            test.information.cells.fill(100.0);
            cells.for_each(|cell| test.cross.row_mut(cell).fill(50.0.into()));
            test.likeliest_change(100 * CELLS)
        };
        assert_eq!(change(21..38), Some(2100..3800));
        assert_eq!(change(0..CELLS), None);
    }
}
