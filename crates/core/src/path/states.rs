//! Where each state of a bin's Kalman filter lies in its covariance. A state is one lag of one reference.
//!
//! A full covariance would cost the square of the number of states, so it is block-diagonal. A block holds the same
//! few lags of every reference, counted from the start of each one's span, as that is where references that hear
//! the same noise resemble each other. One reference always fits into one block.

use std::ops::Range;

use unhum_dsp::lanes::Packed;

use super::framing::MOST_LAGS;

/// The most states in a block. More learns alike references sooner, and costs in proportion.
const BLOCK_STATES: usize = MOST_LAGS;

/// The covariance is stored as the lower triangle of each block, row by row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Row {
    reference: usize,
    lag: usize,
    /// The first row of its block.
    pub block_start: usize,
    /// The place of its first cell.
    pub offset: usize,
}

pub struct States {
    pub rows: Vec<Row>,
    /// For each reference, the row of each lag of its span.
    rows_of: Vec<Vec<usize>>,
    /// The rows of the hop before, and which of them each row was.
    former: Vec<Row>,
    origins: Vec<Option<usize>>,
    /// The rows before this one are where they were.
    first_moved: usize,
}

impl States {
    pub fn new(references: usize, lags: usize) -> Self {
        Self {
            rows: Vec::with_capacity(references * lags),
            rows_of: (0..references).map(|_| Vec::with_capacity(lags)).collect(),
            former: Vec::with_capacity(references * lags),
            origins: Vec::with_capacity(references * lags),
            first_moved: 0,
        }
    }

    /// The cells that the covariance of so many states may need.
    pub fn most_cells(states: usize) -> usize {
        states * (states.min(BLOCK_STATES) + 1) / 2
    }

    /// Lays out the lags of each reference.
    pub fn arrange(&mut self, spans: impl Iterator<Item = Range<usize>> + Clone) {
        std::mem::swap(&mut self.rows, &mut self.former);
        self.rows.clear();
        self.rows_of.iter_mut().for_each(Vec::clear);
        let (mut block_start, mut offset) = (0, 0);
        for place in 0..spans.clone().map(|span| span.len()).max().unwrap_or(0) {
            let layer = spans.clone().enumerate().filter(|(_, span)| place < span.len());
            if self.rows.len() - block_start + layer.clone().count() > BLOCK_STATES {
                block_start = self.rows.len();
            }
            for (reference, span) in layer {
                if self.rows.len() - block_start == BLOCK_STATES {
                    block_start = self.rows.len();
                }
                self.rows_of[reference].push(self.rows.len());
                self.rows.push(Row { reference, lag: span.start + place, block_start, offset });
                offset += self.rows.len() - block_start;
            }
        }
        self.first_moved =
            self.rows.iter().zip(&self.former).take_while(|(row, former)| row == former).count();
        self.origins.clear();
        self.origins.extend(self.rows.iter().enumerate().map(|(index, row)| {
            match index < self.first_moved {
                true => Some(index),
                false => {
                    self.former.iter().position(|old| (old.reference, old.lag) == (row.reference, row.lag))
                }
            }
        }));
    }

    /// The row of each lag of a reference's span.
    pub fn rows_of(&self, reference: usize) -> &[usize] {
        &self.rows_of[reference]
    }

    /// The place of a state's variance.
    #[inline(always)]
    pub fn diagonal(&self, row: usize) -> usize {
        cell(&self.rows, row, row)
    }

    /// The size of the covariance, in full blocks.
    pub fn blocks(&self) -> usize {
        cells(&self.rows).div_ceil(Self::most_cells(MOST_LAGS))
    }

    /// Moves a covariance from the last layout to this one. New states start at zero, and so does the covariance of
    /// two that were in different blocks.
    pub fn rearrange(&self, covariance: &mut [Packed], spare: &mut [Packed]) {
        let kept = cells(&self.rows[..self.first_moved]);
        if self.first_moved == self.rows.len() {
            return;
        }
        let moved = &mut spare[..cells(&self.rows) - kept];
        let pairs = (self.first_moved..self.rows.len())
            .flat_map(|row| (self.rows[row].block_start..=row).map(move |column| (row, column)));
        for (new, (row, column)) in moved.iter_mut().zip(pairs) {
            *new = match (self.origins[row], self.origins[column]) {
                (Some(row), Some(column))
                    if self.former[row].block_start == self.former[column].block_start =>
                {
                    let old = covariance[cell(&self.former, row.max(column), row.min(column))];
                    if row < column { Packed { im: old.im.map(|part| -part), ..old } } else { old }
                }
                _ => Packed::ZERO,
            };
        }
        covariance[kept..][..moved.len()].copy_from_slice(moved);
    }

    pub fn clear(&mut self) {
        self.rows.clear();
    }
}

#[inline(always)]
fn cell(rows: &[Row], row: usize, column: usize) -> usize {
    rows[row].offset + column - rows[row].block_start
}

fn cells(rows: &[Row]) -> usize {
    rows.len().checked_sub(1).map_or(0, |last| cell(rows, last, last) + 1)
}

#[cfg(test)]
mod tests {
    use unhum_dsp::lanes::LANES;

    use super::*;

    /// Names a cell by its two states, so that its mirror image is its conjugate.
    fn named(row: Row, column: Row) -> Packed {
        let [row, column] = [row, column].map(|state| (100 * state.reference + state.lag + 1) as f32);
        Packed { re: [row * column; LANES], im: [row - column; LANES] }
    }

    fn pairs(rows: &[Row]) -> impl Iterator<Item = (usize, usize)> {
        rows.iter()
            .enumerate()
            .flat_map(|(index, row)| (row.block_start..=index).map(move |column| (index, column)))
    }

    #[test]
    fn blocks_stay_small_and_each_covariance_follows_its_states() {
        const LAGS: usize = 27;
        let mut random = fastrand::Rng::with_seed(1);
        for references in [1, 3, 8, 40] {
            let mut states = States::new(references, LAGS);
            let [mut covariance, mut spare] =
                [(); 2].map(|()| vec![Packed::ZERO; States::most_cells(references * LAGS)]);
            for _ in 0..6 {
                let spans: Vec<_> = (0..references).map(|_| random.usize(..3)).collect();
                let spans: Vec<_> =
                    spans.into_iter().map(|start| start..start + random.usize(..=LAGS)).collect();
                let before = states.rows.clone();
                states.arrange(spans.iter().cloned());
                states.rearrange(&mut covariance, &mut spare);
                let block = |state: Row| {
                    let same = |old: &&Row| (old.reference, old.lag) == (state.reference, state.lag);
                    before.iter().find(same).map(|old| old.block_start)
                };
                for (row, column) in pairs(&states.rows) {
                    assert!(row - column < BLOCK_STATES);
                    let cell = &mut covariance[cell(&states.rows, row, column)];
                    let (row, column) = (states.rows[row], states.rows[column]);
                    let is_kept = block(row).is_some() && block(row) == block(column);
                    let expected = if is_kept { named(row, column) } else { Packed::ZERO };
                    assert_eq!((cell.re, cell.im), (expected.re, expected.im));
                    *cell = named(row, column);
                }
            }
        }
    }
}
