//! Bursts in the reference that the primary does not hear: a knock, a click, a wild sample.
//!
//! Such a burst outweighs all the rest of the reference, and its echo through the path outlasts it. So the path is
//! fitted without it, and then only those parts of its echo are subtracted that the primary does hold.

use std::ops::Range;

use unhum_dsp::level::{dot, energy, mean};

use super::comparison::{Comparison, PRESENT_GAIN, evidence};
use crate::two_pass::{
    levels::{USUAL_SHARE, powers, runs, usual},
    spectra::Matrix,
};

/// Shorter blocks cut less out around a click, and their levels scatter more.
const BLOCK_SECONDS: f64 = 0.002;
const FEWEST_BLOCK_FRAMES: usize = 4;
/// A burst reaches this many times the usual power, and lasts while it has this many.
const PEAK: f64 = 10.0;
const SKIRT: f64 = 1.7;
/// A low thump falls below that for up to this many blocks in each cycle.
const HOLD_BLOCKS: usize = 5;
/// A burst this short with this share of all the energy is never learnt from, as a path can turn it into any sound.
const BRIEF_SECONDS: f64 = 0.5;
const RULING_SHARE: f64 = 0.3;
/// A burst is compared with the primary from its arrival until this long after it.
const ECHO_SECONDS: f64 = 0.02;
/// The correlation with the primary of a prediction that fits it, and of one that lies under a loud voice.
const FITTING_CORRELATION: f64 = 0.5;
const COVERED_CORRELATION: f64 = 0.2;
/// The logarithm of the odds with which one band must speak for or against an echo.
const CLEAR: f32 = 4.0;

/// The times at which a reference is far louder than it usually is.
#[derive(Default)]
pub struct Bursts {
    pub ruling: Vec<Range<usize>>,
    pub others: Vec<Range<usize>>,
}

impl Bursts {
    pub fn find(rate_hz: f64, reference: &[f32]) -> Self {
        let block = block_frames(rate_hz);
        let mut means: Vec<f64> = reference.chunks(block).map(mean).collect();
        let middle = means.len() / 2;
        let offset = *means.select_nth_unstable_by(middle, f64::total_cmp).1 as f32;
        let centred: Vec<f32> =
            reference.iter().map(|&sample| if sample == 0.0 { 0.0 } else { sample - offset }).collect();
        let levels = powers(&centred, block);
        // In a reference that is dead but for a click, the usual level is silence.
        let is_dead = ((levels.iter().filter(|&&level| level > 0.0).count() * block) as f64)
            < (BRIEF_SECONDS * rate_hz).min((1.0 - USUAL_SHARE) * reference.len() as f64);
        let usual = if is_dead { 0.0 } else { usual(&levels) };
        let mut raised: Vec<Range<usize>> = Vec::new();
        for run in runs(&levels, |&level| level > SKIRT * usual) {
            match raised.last_mut() {
                Some(last) if run.start <= last.end + HOLD_BLOCKS => last.end = run.end,
                _ => raised.push(run),
            }
        }
        raised.retain(|run| levels[run.clone()].iter().any(|&level| level > PEAK * usual));
        let total: f64 = levels.iter().sum();
        let (ruling, others) = raised
            .into_iter()
            .map(|run| run.start * block..reference.len().min(run.end * block))
            .partition(|frames| {
                (frames.len() as f64) < BRIEF_SECONDS * rate_hz
                    && energy(&centred[frames.clone()]) > RULING_SHARE * total * block as f64
            });
        Self { ruling, others }
    }
}

fn block_frames(rate_hz: f64) -> usize {
    ((BLOCK_SECONDS * rate_hz) as usize).max(FEWEST_BLOCK_FRAMES)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hearing {
    Heard,
    /// The prediction fits, but holds no burst. The path may not pass it, or a modulation may have hidden it.
    Unclear,
    Unheard,
}

/// A test of whether the burst that was predicted for some frames is in the primary.
pub fn hearing<'a>(
    rate_hz: f64,
    primary: &'a [f32],
    noise: &'a [f32],
) -> impl Fn(Range<i64>) -> Hearing + 'a {
    let usual = usual(&powers(noise, block_frames(rate_hz)));
    move |frames| {
        let inside = |frame: i64| frame.clamp(0, primary.len() as i64) as usize;
        let frames = inside(frames.start)..inside(frames.end + (ECHO_SECONDS * rate_hz) as i64);
        let (heard, predicted) = (&primary[frames.clone()], &noise[frames]);
        let (shared, own) = (dot(heard, predicted), energy(predicted));
        let correlation = shared / (energy(heard) * own + 1e-30).sqrt();
        let is_full = own > SKIRT * usual * heard.len() as f64 && shared > f64::from(PRESENT_GAIN) * own;
        if heard.is_empty() || is_full && correlation > COVERED_CORRELATION {
            Hearing::Heard
        } else if correlation > FITTING_CORRELATION {
            Hearing::Unclear
        } else {
            Hearing::Unheard
        }
    }
}

/// The bands and times of `echo` that `rest` holds.
pub fn heard_part(rate_hz: f64, rest: &[f32], echo: &[f32]) -> Vec<f32> {
    let comparison = Comparison::new(rate_hz, rest, echo);
    let (patches, bands) = (&comparison.patches, comparison.bands());
    let overall: Vec<f32> = patches.cells.chunks(patches.bins).map(|row| evidence(row, 0.0)).collect();
    // A band goes with the rest of its frame, unless it clearly says otherwise.
    let is_heard = |frame: usize, band: &Range<usize>| {
        let against = evidence(&patches.row(frame)[band.clone()], 0.0);
        (if against.abs() > CLEAR { against } else { overall[frame] }) < 0.0
    };
    let cells = (0..patches.frames()).flat_map(|frame| bands.iter().map(move |band| is_heard(frame, band)));
    comparison.part(&Matrix { bins: bands.len(), cells: cells.collect() }, echo.len())
}

#[cfg(test)]
mod tests {
    use signals::Take;

    use super::*;

    #[test]
    fn finds_a_wild_sample_and_a_click_beside_an_offset() {
        let mut reference: Vec<f32> =
            Take::new(4, 8000, 5.0).hiss(0.01).iter().map(|sample| sample + 0.3).collect();
        (reference[8003], reference[24_003]) = (1e12, 0.9);
        let Bursts { ruling, others } = Bursts::find(8e3, &reference);
        for (bursts, frame) in [(ruling, 8003), (others, 24_003)] {
            assert!(bursts.len() == 1 && bursts[0].contains(&frame) && bursts[0].len() < 200, "{bursts:?}");
        }
    }
}
