//! Listens for a series of lines that could be mains hum, and says at what frequency.
//!
//! Near each nominal frequency it tests, for a fan of offsets, how steadily each of the first sixteen
//! harmonics keeps its phase. Frames count by the inverse of their power, so the gaps in a voice decide.

use std::f64::consts::TAU;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use unhum_dsp::{
    fir::BLOCK,
    harmonics::{Probe, Turns},
    history::History,
    lanes::{LANES, Lane, Packed, TINY, load},
    level::energy,
    simd,
};

use super::{FOLLOW_RANGE, SEARCH_RANGE, policy::beyond_notes, record::Record};

/// Close enough that the sixteenth harmonic keeps its phase for as long as it is remembered.
const OFFSETS: usize = 61;
/// The share of the sums kept in each hop. Longer hears fainter hum, if its frequency holds still.
const MEMORY: f32 = 0.98;
/// What noise scores in a harmonic at the best of the offsets.
const CHANCE_SCORE: f32 = 6.0;
/// Lower finds hum sooner, and takes more steady notes for it.
const SURE_EVIDENCE: f32 = 25.0;
/// Hops over which a signal's power is taken: enough to bridge the pauses of a voice.
const POWER_HOPS: f32 = 500.0;
/// A signal that grows by this factor was only padding or a closed fader before, and begins now.
const SILENCE_ENDS: f32 = 3000.0;
/// A hop is one cycle, or as many as fill the ticks that tracking spreads its work over.
const FEWEST_TICKS: usize = 4;

/// The pace at which hum near one nominal frequency is measured.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub nominal_radians: f64,
    /// The cycles in a window, which is about two hops long.
    pub cycles: usize,
    pub hop: usize,
    pub hop_seconds: f64,
}

impl Pace {
    pub fn new(nominal_hz: f64, rate_hz: u32) -> Self {
        let cycle = f64::from(rate_hz) / nominal_hz;
        let cycles = ((FEWEST_TICKS * BLOCK) as f64 / cycle).ceil();
        let ticks = (cycles * cycle / BLOCK as f64).round() as usize;
        let hop = ticks * BLOCK;
        Self {
            nominal_radians: TAU / cycle,
            cycles: 2 * cycles as usize,
            hop,
            hop_seconds: hop as f64 / f64::from(rate_hz),
        }
    }

    pub fn longest_window(self) -> usize {
        (self.cycles as f64 * TAU / self.nominal_radians / (1.0 - FOLLOW_RANGE)).ceil() as usize + 2
    }

    /// One for each harmonic of a group that lies safely below the Nyquist frequency, else zero.
    pub fn audible(self, group: usize) -> Lane {
        let highest = TAU / 2.0 / self.nominal_radians / (1.0 + SEARCH_RANGE) - 0.4;
        std::array::from_fn(|lane| f32::from((group * LANES + lane + 1) as f64 <= highest))
    }
}

/// The search near one nominal frequency, in one signal.
#[derive(Clone)]
pub struct Search {
    level: Level,
    pace: Pace,
    probe: Probe,
    phase: f64,
    /// For each offset, the turn of each harmonic in a hop, and the weighted sum of its gains.
    turns: Vec<Packed>,
    sums: Vec<Packed>,
    power: Lane,
    floor: Lane,
    /// `Σ λᵃw`, `Σ λᵃw|z|²` and `Σ λ²ᵃw²|z|²`.
    weight: Lane,
    energy: Lane,
    variance: Lane,
    /// The mean power of the whole signal, and the hops that it is taken over.
    signal_power: f32,
    quietest_power: f32,
    hops: f32,
    pub record: Record,
    /// The fundamental of what was heard, in radians a sample.
    pub sighting: Option<f64>,
}

fn offset(index: usize) -> f64 {
    SEARCH_RANGE * (2.0 * index as f64 / (OFFSETS - 1) as f64 - 1.0)
}

impl Search {
    pub fn new(pace: Pace) -> Self {
        let level = simd::level();
        let mut probe = Probe::new(vec![pace.audible(0)], pace.longest_window());
        probe.tune(pace.nominal_radians, pace.cycles);
        let angle = |index| offset(index) * pace.nominal_radians * pace.hop as f64;
        let turn = |index| dispatch!(level, simd => Turns::new(simd, angle(index)).take().pack());
        Self {
            level,
            pace,
            probe,
            phase: 0.0,
            turns: (0..OFFSETS).map(turn).collect(),
            sums: vec![Packed::ZERO; OFFSETS],
            power: [0.0; LANES],
            floor: [0.0; LANES],
            weight: [0.0; LANES],
            energy: [0.0; LANES],
            variance: [0.0; LANES],
            signal_power: 0.0,
            quietest_power: 0.0,
            hops: 0.0,
            record: Record::new(pace),
            sighting: None,
        }
    }

    /// Call once in each hop of the pace. Unless `searching`, it only keeps the record.
    pub fn listen(&mut self, signal: &History, searching: bool) {
        self.phase = (self.phase + self.pace.nominal_radians * self.pace.hop as f64) % TAU;
        let mut gains = [Packed::ZERO];
        self.probe.measure(signal.latest(self.probe.span()), self.phase, &mut gains);
        self.record.push(gains[0]);
        if !searching {
            return;
        }
        let (best, mut evidence) = dispatch!(self.level, simd => self.weigh(simd, &gains[0]));
        self.hops = POWER_HOPS.min(self.hops + 1.0);
        let power = energy(signal.latest(self.pace.hop)) as f32 / self.pace.hop as f32;
        if power > SILENCE_ENDS * self.signal_power {
            self.record.restart(true);
        }
        self.signal_power += (power - self.signal_power) / self.hops;
        self.quietest_power = power.min(self.quietest_power + power / POWER_HOPS);
        let inside = (1..OFFSETS - 1).contains(&best);
        self.sighting = (inside && beyond_notes(&mut evidence) > SURE_EVIDENCE)
            .then(|| self.pace.nominal_radians * (1.0 + offset(best)));
    }

    /// The mean square of the signal, and of its quietest moment lately.
    pub fn signal_powers(&self) -> [f64; 2] {
        [self.signal_power.into(), self.quietest_power.into()]
    }

    /// The best offset, and the evidence of each harmonic there.
    #[simd]
    fn weigh<S: Simd>(&mut self, simd: S, gains: &Packed) -> (usize, Lane) {
        let gains = gains.load(simd);
        let power = gains.power().max((load(simd, &self.power) + gains.power()) * 0.5) + TINY;
        // Without a floor, one moment of silence would outweigh all that follows.
        let floor = (load(simd, &self.floor) * 1.1).max(power * 1e-3).min(power);
        let (weight, gains) = (floor / power, gains.scaled(floor.sqrt().recip()));
        let weights = load(simd, &self.weight).mul_add(MEMORY, weight);
        let energy = load(simd, &self.energy).mul_add(MEMORY, weight * gains.power());
        let variance = load(simd, &self.variance).mul_add(MEMORY * MEMORY, weight * weight * gains.power());
        (self.power, self.floor) = (power.to_array(), floor.to_array());
        (self.weight, self.energy, self.variance) =
            (weights.to_array(), energy.to_array(), variance.to_array());

        let (to_steadiness, to_score) = ((weights * energy + TINY).recip(), (variance + TINY).recip());
        let (mut best, mut best_total) = ((0, [0.0; LANES]), 0.0);
        for (index, (sum, turn)) in self.sums.iter_mut().zip(&self.turns).enumerate() {
            let now = gains.scaled(weight).plus_product(sum.load(simd), turn.load(simd).scaled(MEMORY));
            *sum = now.pack();
            let steadiness = now.power() * to_steadiness;
            let evidence = (now.power() * to_score - CHANCE_SCORE).max(0.0) * steadiness;
            let total = evidence.reduce_sum();
            if total > best_total {
                (best, best_total) = ((index, evidence.to_array()), total);
            }
        }
        best
    }

    /// Forgets what the search has heard, but not the record.
    pub fn reset(&mut self) {
        self.sums.fill(Packed::ZERO);
        [self.power, self.floor, self.weight, self.energy, self.variance] = [[0.0; LANES]; 5];
        (self.hops, self.sighting) = (0.0, None);
    }
}

#[cfg(test)]
mod tests {
    use signals::{Take, at_rms, sum};

    use super::*;

    fn sighted_hz(signal: &[f32]) -> Option<f64> {
        let pace = Pace::new(50.0, 16_000);
        let (mut search, mut history) = (Search::new(pace), History::new(pace.longest_window() + 2 * BLOCK));
        for hop in signal.chunks_exact(pace.hop) {
            history.push(hop);
            search.listen(&history, true);
        }
        search.sighting.map(|radians| radians / TAU * 16_000.0)
    }

    #[test]
    fn finds_the_frequency_of_quiet_hum_under_a_voice_and_none_in_the_voice() {
        let take = Take::new(1, 16_000, 3.0);
        for hertz in [49.6, 50.0, 50.3] {
            let found = sighted_hz(&sum(&take.voice(), &at_rms(&take.inverter(hertz), 2e-3)));
            assert!(found.is_some_and(|found| (found - hertz).abs() < 0.02), "{found:?} for {hertz}");
        }
        assert_eq!(sighted_hz(&take.voice()), None);
    }
}
