//! Hold-out validation: whether subtracting a prediction helps, on audio that it has not learnt from.
//!
//! Total power would be ruled by the wanted signal. Instead every cell votes between −1 and 1, with
//! `(before − after) / (before + after)`, so the gaps in the wanted signal decide.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    fft::hann,
    history::History,
    lanes::{Packed, TINY, splat},
    packed_fft::PackedFft,
    simd,
};

use crate::path::{Benefit, memory, pace};

/// How long the votes are remembered, for sudden harm and for lasting gain.
const RECENT_MEMORY: f32 = memory(0.042);
const LASTING_MEMORY: f32 = memory(0.7);
/// Standard deviations of lasting gain that win approval. Lower starts sooner, and touches clean audio.
const APPROVAL: f32 = 7.0;
/// The same, of the plain votes alone, while wary.
const WARY_APPROVAL: f32 = 16.0;
/// Standard deviations of lasting harm that lose it.
const DISAPPROVAL: f32 = 2.0;
/// Sudden harm must show in the plain votes and in the weighted ones, or faint cells alone would do.
const REVERSAL: [f32; 2] = [4.0, 1.5];
/// How quickly power is followed, for bursts and for the level.
const POWER_PACES: [f32; 2] = [pace(0.042), pace(0.7)];
/// How much louder each may be after than before. Noise that beats with a note is briefly quieter
/// than the note alone, so a burst is also held against the level.
const LOUDEST: [f32; 2] = [2.0, 1.15];

/// Takes the spectra that are compared, which are two hops long.
pub struct VoteSpectra {
    window: Vec<f32>,
    fft: PackedFft,
}

impl VoteSpectra {
    pub fn new(hop: usize) -> Self {
        Self { window: hann(2 * hop), fft: PackedFft::new(2 * hop) }
    }

    pub fn groups(&self) -> usize {
        self.fft.groups()
    }

    /// Of the samples that ended `age` samples ago.
    pub fn transform(&mut self, signal: &History, age: usize, spectrum: &mut [Packed]) {
        self.fft.forward_windowed(signal.before(age, self.window.len()), &self.window, spectrum);
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    votes: f32,
    variance: f32,
}

impl Tally {
    fn add(&mut self, frame: Self, memory: f32) {
        self.votes = memory * self.votes + frame.votes;
        self.variance = memory * memory * self.variance + frame.variance;
    }

    fn significance(self) -> f32 {
        self.votes / (self.variance + TINY).sqrt()
    }
}

#[derive(Clone, Copy, Default)]
struct Power {
    before: f32,
    after: f32,
}

#[derive(Clone)]
pub struct Validation {
    level: Level,
    /// Each with one vote for a cell, and with the cells weighted by the prediction's size.
    recent: [Tally; 2],
    lasting: [Tally; 2],
    powers: [Power; 2],
    /// A few loud cells are then not enough to win approval.
    pub wary: bool,
    pub benefit: Benefit,
}

impl Validation {
    pub fn new(approves: bool) -> Self {
        Self {
            level: simd::level(),
            recent: Default::default(),
            lasting: Default::default(),
            powers: Default::default(),
            wary: false,
            benefit: if approves { Benefit::Harmless } else { Benefit::Absent },
        }
    }

    pub fn approves(&self) -> bool {
        self.benefit.is_heard()
    }

    /// Hears a frame of the primary and of the `prediction`, with `other` taken off both sides if given.
    pub fn hear(&mut self, primary: &[Packed], prediction: &[Packed], other: Option<&[Packed]>) {
        let (tallies, power) = dispatch!(self.level, simd => vote(simd, primary, prediction, other));
        for ((recent, lasting), frame) in self.recent.iter_mut().zip(&mut self.lasting).zip(tallies) {
            recent.add(frame, RECENT_MEMORY);
            lasting.add(frame, LASTING_MEMORY);
        }
        let louder = self.is_louder(power);
        let [plain, weighted] = self.lasting.map(Tally::significance);
        let convinced = if self.wary { plain > WARY_APPROVAL } else { plain.max(weighted) > APPROVAL };
        self.benefit = if self.recent.iter().zip(REVERSAL).all(|(tally, limit)| tally.significance() < -limit)
        {
            self.lasting = Default::default();
            if self.approves() { Benefit::Reversed } else { Benefit::Absent }
        } else if louder || weighted < -DISAPPROVAL {
            Benefit::Absent
        } else if convinced {
            Benefit::Clear
        } else if self.approves() {
            Benefit::Harmless
        } else {
            Benefit::Absent
        };
    }

    fn is_louder(&mut self, frame: Power) -> bool {
        for (power, pace) in self.powers.iter_mut().zip(POWER_PACES) {
            power.before += pace * (frame.before - power.before);
            power.after += pace * (frame.after - power.after);
        }
        let [burst, level] = &mut self.powers;
        let louder = burst.after > LOUDEST[0] * burst.before.max(level.before)
            || level.after > LOUDEST[1] * level.before;
        // A burst that is over must not count against the prediction for long.
        level.after = level.after.min(LOUDEST[1] * level.before);
        louder
    }
}

#[simd]
fn vote<S: Simd>(
    simd: S,
    primary: &[Packed],
    prediction: &[Packed],
    other: Option<&[Packed]>,
) -> ([Tally; 2], Power) {
    let [mut votes, mut variance, mut weighted, mut weighted_variance, mut all_before, mut all_after] =
        [splat(simd, 0.0); 6];
    for (group, (primary, prediction)) in primary.iter().zip(prediction).enumerate() {
        let (mut without, prediction) = (primary.load(simd), prediction.load(simd));
        if let Some(other) = other {
            without = without - other[group].load(simd);
        }
        let (before, after) = (without.power(), (without - prediction).power());
        let vote = (before - after) / (before + after + TINY);
        let weighted_vote = vote * prediction.power().sqrt();
        (votes, variance) = (votes + vote, vote.mul_add(vote, variance));
        (weighted, weighted_variance) =
            (weighted + weighted_vote, weighted_vote.mul_add(weighted_vote, weighted_variance));
        (all_before, all_after) = (all_before + before, all_after + after);
    }
    let plain = Tally { votes: votes.reduce_sum(), variance: variance.reduce_sum() };
    let weighted = Tally { votes: weighted.reduce_sum(), variance: weighted_variance.reduce_sum() };
    ([plain, weighted], Power { before: all_before.reduce_sum(), after: all_after.reduce_sum() })
}

#[cfg(test)]
mod tests {
    use crate::path::testing::{RATE_HZ, framing};
    use signals::{Take, scaled, sum};

    use super::*;

    fn benefits(primary: &[f32], prediction: &[f32]) -> Vec<Benefit> {
        let (hop, mut validation) = (framing().hop, Validation::new(false));
        let mut spectra = VoteSpectra::new(hop);
        let mut signals = [(); 2].map(|()| (History::new(2 * hop), vec![Packed::ZERO; spectra.groups()]));
        let hear = |(primary, prediction)| {
            for ((history, spectrum), samples) in signals.iter_mut().zip([primary, prediction]) {
                history.push(samples);
                spectra.transform(history, 0, spectrum);
            }
            validation.hear(&signals[0].1, &signals[1].1, None);
            validation.benefit
        };
        primary.chunks_exact(hop).zip(prediction.chunks_exact(hop)).map(hear).collect()
    }

    #[test]
    fn approves_of_quiet_noise_under_a_voice_until_the_moment_that_it_is_inverted() {
        let take = Take::new(1, RATE_HZ, 3.0);
        let (noise, turn) = (scaled(&take.fan(), 0.05), 100);
        let mut prediction = noise.clone();
        prediction[turn * framing().hop..].iter_mut().for_each(|sample| *sample *= -1.0);
        let benefits = benefits(&sum(&take.voice(), &noise), &prediction);
        assert!(benefits[10..turn].iter().all(|&benefit| benefit == Benefit::Clear));
        assert!(benefits[turn..turn + 4].contains(&Benefit::Reversed));
        assert!(!benefits[turn + 4..].iter().any(|benefit| benefit.is_heard()));
    }

    #[test]
    fn never_approves_of_an_unrelated_prediction() {
        let take = Take::new(2, RATE_HZ, 5.0);
        assert!(
            !benefits(&take.music(), &scaled(&take.fan(), 0.01)).iter().any(|benefit| benefit.is_heard())
        );
    }
}
