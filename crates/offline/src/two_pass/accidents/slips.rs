//! Jumps of the delay, where one of the two streams lost a block.
//!
//! The path is the same before and after, so the reference is spliced to match and one fit learns from all of it.

use unhum_dsp::{
    fft::Complex32,
    level::{energy, peak},
};

use crate::two_pass::{
    align::whitened,
    levels::{loud, powers},
    smoother::best,
    spectra::{Stft, planned, power_of_two_near},
};

/// The delay is measured in frames this long, up to a quarter of that either way.
const FRAME_SECONDS: f64 = 1.0;
/// The arrivals within this time of the strongest are matched together, so that no echo passes for a jump.
const PATTERN_SECONDS: f64 = 0.004;
/// A frame shows a delay if its peak is this many standard deviations high.
const SIGNIFICANT_SIGMAS: f32 = 8.0;
/// Where the reference has less than this share of its loud power, the delay may be that of the wanted signal's leak.
const FAINTEST: f64 = 0.1;

/// From `frame` of the reference on, its noise reaches the primary `frames` later than before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slip {
    pub frame: i64,
    pub frames: i64,
}

/// The slips between a primary and a reference that is roughly aligned with it.
pub fn find(rate_hz: f64, primary: &[f32], reference: &[f32]) -> Vec<Slip> {
    let stft = Stft::new(power_of_two_near(FRAME_SECONDS * rate_hz).max(256));
    let levels = powers(reference, stft.hop());
    let [primary, reference] = [primary, reference].map(|signal| whitened(rate_hz, signal, 1));
    let (mut delays, sign) = delays(&stft, &primary, &reference, (PATTERN_SECONDS * rate_hz) as usize);
    let faintest = FAINTEST * loud(&levels);
    delays.retain(|(centre, _)| {
        levels.get(*centre as usize / stft.hop()).is_some_and(|&level| level > faintest)
    });
    let slip = |pair: &[(i64, i64)]| {
        let [(start, before), (end, after)] = [pair[0], pair[1]];
        let at =
            |signal: &[f32], frame: i64| signal.get(frame as usize).map_or(0.0, |&sample| f64::from(sample));
        let agreement = |frame: i64, delay: i64| sign * at(&primary, frame) * at(&reference, frame - delay);
        // What the reference has lost, the primary hears between the two.
        let (first, gap) = (start - stft.hop() as i64 / 2, (after - before).max(0));
        let totals = (first..end + stft.hop() as i64 / 2).scan(0.0, |total, frame| {
            *total += agreement(frame, before) - agreement(frame + gap, after);
            Some(*total)
        });
        Slip { frame: first + best(totals) as i64 + 1 - before, frames: after - before }
    };
    delays.windows(2).filter(|pair| pair[0].1 != pair[1].1).map(slip).collect()
}

/// The centre and the delay of each frame that shows one, and the sign of the strongest arrival.
fn delays(stft: &Stft, primary: &[f32], reference: &[f32], pattern_reach: usize) -> (Vec<(i64, i64)>, f64) {
    let (size, mut fft) = (stft.size(), planned(stft.size()));
    let mut cross = stft.spectra(primary);
    cross.cells.iter_mut().zip(stft.spectra(reference).cells).for_each(|(cell, other)| *cell *= other.conj());
    // The lags from a quarter of a frame early to a quarter late, and the strongest with its height.
    let mut correlate = |mut spectrum: Vec<Complex32>| {
        let mut lags = vec![0.0; size];
        fft.inverse(&mut spectrum, &mut lags);
        lags.rotate_right(size / 4);
        lags.truncate(size / 2);
        let sigmas = peak(&lags) / (energy(&lags) / lags.len() as f64 + 1e-20).sqrt() as f32;
        (best(lags.iter().map(|lag| lag.abs().into())), sigmas, lags)
    };
    let clearest = (0..cross.frames()).map(|frame| correlate(cross.row(frame).to_vec()));
    let (strongest, _, lags) = clearest.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a frame");
    let (mut pattern, mut response) = (vec![0.0; size], vec![Complex32::ZERO; cross.bins]);
    for lag in strongest.saturating_sub(pattern_reach)..lags.len().min(strongest + pattern_reach + 1) {
        pattern[(size + lag - strongest) % size] = lags[lag] / lags[strongest].abs().max(1e-20);
    }
    planned(size).forward(&mut pattern, &mut response);
    let delay = |frame: usize| {
        let (lag, sigmas, _) =
            correlate(cross.row(frame).iter().zip(&response).map(|(a, b)| a * b.conj()).collect());
        (sigmas > SIGNIFICANT_SIGMAS).then_some(((frame * stft.hop()) as i64, lag as i64 - size as i64 / 4))
    };
    let shown: Vec<(i64, i64)> = (0..cross.frames()).filter_map(delay).collect();
    // A frame that sounds only briefly can have a high peak by chance, but no two have the same.
    (
        shown.chunk_by(|a, b| a.1 == b.1).filter(|run| run.len() > 1).flatten().copied().collect(),
        lags[strongest].signum().into(),
    )
}

/// Puts silence where `reference` lost frames, and takes out those that the primary lost. Its length stays.
pub fn splice(reference: &mut Vec<f32>, slips: &[Slip]) {
    let length = reference.len();
    for slip in slips.iter().rev() {
        let inside = |frame: i64| frame.clamp(0, reference.len() as i64) as usize;
        let lost = inside(slip.frame)..inside(slip.frame - slip.frames.min(0));
        reference.splice(lost, std::iter::repeat_n(0.0, slip.frames.max(0) as usize));
    }
    reference.resize(length, 0.0);
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, sum, through};

    use super::*;

    #[test]
    fn finds_and_mends_a_block_that_either_stream_lost() {
        let take = Take::new(3, 8000, 12.0);
        let source = take.fan();
        let mut primary = sum(&take.voice(), &through(&delayed(&source, 50), &take.short_path(30)));
        let mut reference = source.clone();
        assert_eq!(find(8e3, &primary, &reference), []);
        reference.copy_within(30_080.., 30_000);
        primary.copy_within(60_033.., 60_000);
        let slips = find(8e3, &primary, &reference);
        assert_eq!(slips.iter().map(|slip| slip.frames).collect::<Vec<_>>(), [80, -33]);
        splice(&mut reference, &slips);
        assert_eq!(reference[..29_950], source[..29_950]);
        assert_eq!(reference[30_130..59_850], source[30_130..59_850]);
        assert_eq!(reference[60_050..90_000], source[60_083..90_033]);
    }
}
