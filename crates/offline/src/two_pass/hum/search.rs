//! A first, rough track of the mains frequency, from the tones that stand out in long frames.

use rayon::prelude::*;
use unhum_core::mains::{FOLLOW_RANGE, SEARCH_RANGE, USUAL_MAINS_HZ};

use crate::two_pass::{
    smoother::best,
    spectra::{Spectra, Stft, power_of_two_near},
};

/// The spacing of the frequencies that are tried, as a share of the nominal one.
const STEP: f64 = 1e-4;
const HIGHEST_ORDER: f64 = 40.0;
/// The natural logarithm of the power by which a tone must top the geometric mean around it. Noise seldom does.
const TONE_PROMINENCE: f32 = 2.5;
/// A tone counts for no more than this, so that a few loud notes cannot outvote many harmonics.
const MOST_VOTES: f32 = 4.0;
/// Votes that a track pays for each step that it moves from one frame to the next.
const MOVE_COST: f32 = 0.15;
const FARTHEST_MOVE: usize = 30;
/// A track with fewer votes than this in its average frame is not worth a closer look.
const FEWEST_VOTES: f32 = 0.6;

pub struct FrequencyTrack {
    pub hop: usize,
    /// The frequency at every `hop` frames.
    pub hertz: Vec<f64>,
    votes: f32,
}

impl FrequencyTrack {
    pub fn hertz_at(&self, frame: f64) -> f64 {
        let place = (frame / self.hop as f64).clamp(0.0, (self.hertz.len() - 1) as f64);
        let (below, above) = (self.hertz[place as usize], self.hertz[place.ceil() as usize]);
        below + place.fract() * (above - below)
    }
}

struct SpectralPeak {
    hertz: f64,
    spread_hz: f64,
    votes: f32,
}

/// The likeliest track near `mains_hz`, or else near 50 or 60 Hz. A frequency that the user has named may be a
/// generator's, so it is looked for as far off as hum is ever followed.
pub fn track(rate_hz: f64, signal: &[f32], mains_hz: Option<f64>) -> Option<FrequencyTrack> {
    let (nominals, range) =
        mains_hz.map_or((USUAL_MAINS_HZ.to_vec(), SEARCH_RANGE), |hertz| (vec![hertz], FOLLOW_RANGE));
    let frames = (rate_hz * (60.0 / nominals[0]).max(0.5)).min(signal.len() as f64 / 2.0);
    let stft = Stft::new(power_of_two_near(frames).max(32));
    let bin_hz = rate_hz / stft.size() as f64;
    let bins = stft.bins().min((nominals[0] * HIGHEST_ORDER / bin_hz) as usize + 3);
    let mut spectra = Spectra::new(signal.len().div_ceil(stft.hop()) + 1, bins);
    stft.analyse(signal, &mut spectra);
    let frames: Vec<Vec<SpectralPeak>> = (0..spectra.frames())
        .into_par_iter()
        .map(|frame| {
            tones(
                &spectra.row(frame).iter().map(|cell| (cell.norm_sqr() + 1e-20).ln()).collect::<Vec<_>>(),
                bin_hz,
            )
        })
        .collect();
    let tracks = nominals.iter().map(|&nominal| {
        let steps = (range / STEP) as i32;
        let choices: Vec<f64> =
            (-steps..=steps).map(|step| nominal * (1.0 + STEP * f64::from(step))).collect();
        let (path, votes) = likeliest_path(frames.iter().map(|tones| votes(tones, &choices)));
        FrequencyTrack {
            hop: stft.hop(),
            hertz: path.iter().map(|&choice| choices[choice]).collect(),
            votes: votes / frames.len() as f32,
        }
    });
    let track = tracks.max_by(|a, b| a.votes.total_cmp(&b.votes))?;
    (track.votes > FEWEST_VOTES).then_some(track)
}

/// The peaks of a spectrum of logarithmic powers, placed between its bins by a parabola.
fn tones(levels: &[f32], bin_hz: f64) -> Vec<SpectralPeak> {
    let tone = |(below, three): (usize, &[f32])| {
        if three[1] <= three[0] || three[1] <= three[2] {
            return None;
        }
        let around = &levels[below.saturating_sub(15)..levels.len().min(below + 18)];
        let prominence = three[1] - around.iter().sum::<f32>() / around.len() as f32;
        let offset = 0.5 * (three[0] - three[2]) / (three[0] - 2.0 * three[1] + three[2]);
        (prominence > TONE_PROMINENCE).then(|| SpectralPeak {
            hertz: ((below + 1) as f64 + f64::from(offset)) * bin_hz,
            spread_hz: bin_hz * f64::from(0.04 + (-0.5 * prominence).exp()),
            votes: (prominence - TONE_PROMINENCE + 0.5).min(MOST_VOTES),
        })
    };
    levels.windows(3).enumerate().filter_map(tone).collect()
}

/// How well each choice of fundamental explains the tones.
fn votes(tones: &[SpectralPeak], choices: &[f64]) -> Vec<f32> {
    let mut votes = vec![0.0; choices.len()];
    let step_hz = choices[1] - choices[0];
    for tone in tones {
        let orders =
            (tone.hertz / choices[choices.len() - 1]).ceil() as u32..=(tone.hertz / choices[0]) as u32;
        for order in orders.map(f64::from) {
            let (centre, width) =
                ((tone.hertz / order - choices[0]) / step_hz, 1.0 + tone.spread_hz / order / step_hz);
            let near = votes
                .iter_mut()
                .enumerate()
                .take((centre + 4.0 * width) as usize)
                .skip((centre - 4.0 * width) as usize);
            for (choice, total) in near {
                *total += tone.votes / (1.0 + ((choice as f64 - centre) / width).powi(2)) as f32;
            }
        }
    }
    votes
}

/// Viterbi's algorithm: the choice in each frame, and the votes that they gather.
fn likeliest_path(frames: impl Iterator<Item = Vec<f32>>) -> (Vec<usize>, f32) {
    let mut totals: Vec<f32> = Vec::new();
    let mut origins: Vec<Vec<usize>> = Vec::new();
    for votes in frames {
        totals.resize(votes.len(), 0.0);
        let arrive = |choice: usize| {
            let worth = |origin: usize| totals[origin] - MOVE_COST * origin.abs_diff(choice) as f32;
            let reach = choice.saturating_sub(FARTHEST_MOVE)..votes.len().min(choice + FARTHEST_MOVE + 1);
            let origin = reach.start + best(reach.map(|origin| worth(origin).into()));
            (origin, worth(origin) + votes[choice])
        };
        let (from, next) = (0..votes.len()).map(arrive).unzip();
        origins.push(from);
        totals = next;
    }
    let mut choice = best(totals.iter().map(|&total| total.into()));
    let votes = totals[choice];
    let mut path: Vec<usize> = origins
        .iter()
        .rev()
        .map(|from| {
            let origin = from[choice];
            std::mem::replace(&mut choice, origin)
        })
        .collect();
    path.reverse();
    (path, votes)
}

#[cfg(test)]
mod tests {
    use signals::{Take, sum};

    use super::*;

    #[test]
    fn finds_the_frequency_of_either_grid_or_a_named_one_under_a_voice() {
        let take = Take::new(1, 8000, 6.0);
        for (hertz, named) in [(50.3, None), (59.6, None), (51.2, Some(50.0))] {
            let found = track(8e3, &sum(&take.voice(), &take.inverter(hertz)), named).unwrap();
            assert!((found.hertz_at(24e3) - hertz).abs() < 0.02, "{:?}", found.hertz);
        }
        assert!(track(8e3, &take.hiss(0.1), None).is_none());
    }
}
