//! What is left of hum and other tones. The wanted signal falls on their lines no more often than between them.

use std::{cmp::Reverse, ops::Range};

use unhum_dsp::bands::weighted_quantile;

use super::{
    NoiseProfile, Snapshot,
    residue::{LARGEST_RESIDUE, Observation, bridged},
};

/// A line has troughs on both sides, at less than this share of its power.
const TROUGH_SHARE: f32 = 0.05;
/// Lines below this share of the strongest are too faint to show anything.
const FAINTEST_LINE: f32 = 1e-4;
/// Noise with less than this share of its power in lines is not judged by them.
const LEAST_SHARE: f32 = 0.3;
/// A line shows in the output where it has this many times the power of its troughs.
const SHOWING_RATIO: f32 = 6.0;
/// How often that happens by chance, between one Gaussian bin and the mean of two.
const CHANCE: f32 = 1.0 / ((1.0 + SHOWING_RATIO / 2.0) * (1.0 + SHOWING_RATIO / 2.0));
/// The log-likelihood by which the lines that show must beat chance. Less is misled by notes among them.
const SIGNIFICANCE: f32 = 18.0;
/// Few lines are judged over this many snapshots to either side, which count as `POOLED_WORTH` apart.
const POOLED_REACH: usize = 4;
const POOLED_WORTH: f32 = 1.5;
/// The hum that fits under a spectrum may stand above this share of its lines.
const ROOM_QUANTILE: f32 = 0.35;
/// A line is hum up to this many times that fit, and a note beyond it.
const RIPPLE: f32 = 4.0;

struct SpectralLine {
    bin: usize,
    troughs: [usize; 2],
    power: f32,
}

/// The lines of a noise, strongest first.
pub struct Lines {
    lines: Vec<SpectralLine>,
    /// Their share of the noise's power, and that power.
    pub share: f32,
    power: f32,
}

impl Lines {
    pub fn new(profile: &NoiseProfile) -> Self {
        let bins = &profile.bins;
        let faintest = FAINTEST_LINE * bins.iter().copied().fold(0.0, f32::max);
        let lowest = |range: Range<usize>| range.min_by_key(|&bin| bins[bin].to_bits()).unwrap_or(0);
        let mut lines: Vec<SpectralLine> = (3..bins.len() - 3)
            .filter(|&bin| bins[bin] >= bins[bin - 1].max(bins[bin + 1]).max(faintest))
            .map(|bin| SpectralLine {
                bin,
                troughs: [lowest(bin - 3..bin - 1), lowest(bin + 2..bin + 4)],
                power: bins[bin],
            })
            .filter(|line| line.troughs.iter().all(|&trough| bins[trough] < TROUGH_SHARE * line.power))
            .collect();
        lines.sort_by_key(|line| Reverse(line.power.to_bits()));
        let in_lines: f32 = lines.iter().flat_map(|line| &bins[line.bin - 1..=line.bin + 1]).sum();
        let share = in_lines / bins.iter().sum::<f32>();
        Self { lines, share, power: share * profile.power }
    }

    /// The multiple of the lines that fits under most of the output.
    pub fn room(&self, snapshot: &Snapshot) -> f32 {
        let ratio =
            |line: &SpectralLine| (snapshot.output.bins[line.bin].norm_sqr() / line.power, line.power.sqrt());
        weighted_quantile(self.lines.iter().map(ratio), ROOM_QUANTILE)
    }

    /// The power left on the lines in each snapshot.
    pub fn residue(&self, run: &[Snapshot]) -> Vec<f32> {
        if self.share < LEAST_SHARE {
            return vec![0.0; run.len()];
        }
        let shows = |snapshot, line: &SpectralLine| {
            let (on, between) = line.levels(snapshot);
            let showing = on > SHOWING_RATIO * between && on < LARGEST_RESIDUE * line.power;
            [showing, between > 2.0 * SHOWING_RATIO * on].map(f32::from)
        };
        let showing: Vec<Vec<[f32; 2]>> = run
            .iter()
            .map(|snapshot| self.lines.iter().map(|line| shows(snapshot, line)).collect())
            .collect();
        let peaks: f32 = self.lines.iter().map(|line| line.power).sum();
        let observation = |(index, snapshot): (usize, &Snapshot)| {
            let near = &showing[index.saturating_sub(POOLED_REACH)..run.len().min(index + POOLED_REACH + 1)];
            let room = self.room(snapshot);
            if !beats_chance(&showing[index..=index], 1.0) && !beats_chance(near, POOLED_WORTH) {
                return Observation::Covered(2.0 * room);
            }
            let left = self.lines.iter().map(|line| {
                let (on, between) = line.levels(snapshot);
                (on - between).min(RIPPLE * room * line.power).max(0.0)
            });
            Observation::Bare((left.sum::<f32>() / peaks).min(LARGEST_RESIDUE))
        };
        let observations: Vec<_> = run.iter().enumerate().map(observation).collect();
        bridged(&observations).into_iter().map(|share| share * self.power).collect()
    }
}

impl SpectralLine {
    /// The output's power on the line, and beside it.
    fn levels(&self, snapshot: &Snapshot) -> (f32, f32) {
        let power = |bin: usize| snapshot.output.bins[bin].norm_sqr();
        (power(self.bin), (power(self.troughs[0]) + power(self.troughs[1])) / 2.0)
    }
}

/// Whether the strongest lines, of any number, show too often for chance. `showing` has a row to a snapshot,
/// and is `worth` so many independent ones. Each cell tells whether the line shows, and whether its troughs
/// do: the partials of a note fall on either, and so raise the chance.
fn beats_chance(showing: &[Vec<[f32; 2]>], worth: f32) -> bool {
    let mut sums = [0.0; 2];
    (0..showing[0].len()).any(|line| {
        let count = (line + 1) as f32;
        let [share, in_troughs] = [0, 1].map(|side| {
            sums[side] += showing.iter().map(|row| row[line][side]).sum::<f32>() / showing.len() as f32;
            (sums[side] / count).min(0.999)
        });
        let (chance, surprise) =
            (CHANCE.max(in_troughs), |seen: f32, expected: f32| seen * (seen / expected).ln());
        share > 2.0 * chance
            && worth * count * (surprise(share, chance) + surprise(1.0 - share, 1.0 - chance)) > SIGNIFICANCE
    })
}
