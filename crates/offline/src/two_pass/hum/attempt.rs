//! One guess at the mains phase, carried through to the gains of its harmonics.

use std::{ops::Range, sync::OnceLock};

use rayon::prelude::*;
use unhum_core::mains::{
    line::{Examiner, Line},
    policy,
    policy::Proof,
};
use unhum_dsp::fft::Complex32;

use super::{
    harmonic::{Coverage, Harmonic},
    lock::PhaseLock,
    modulation,
    modulation::Modulation,
};
use crate::two_pass::{
    pieces::PieceBounds,
    score_test::{CELLS, ScoreTest},
    spectra::{Spectra, difference},
};

const CERTAIN: f64 = policy::CERTAIN as f64;
/// Among certain harmonics, one this significant is probably there too.
const PROBABLE: f64 = 5.0;
const FINAL_ROUNDS: usize = 3;

/// A phase, and the harmonics as they look under it.
pub struct HumAttempt {
    pub lock: PhaseLock,
    pub coverage: Coverage,
    pub harmonics: Vec<Harmonic>,
    pub spares_a_loop: bool,
    /// The answer of `likeliest_change`, until a harmonic is given up.
    change: OnceLock<Option<Range<usize>>>,
}

impl HumAttempt {
    /// Unless it `may_depart`, the phase stays the one that `lock` starts from.
    pub fn new(mut lock: PhaseLock, signal: &[f32], span: &PieceBounds, may_depart: bool) -> Option<Self> {
        let orders = Some(lock.phase.orders()).filter(|&orders| orders > 0)?;
        let coverage = Coverage::new(&lock.phase.usable(signal, &span.trusted));
        let amplitudes = lock.phase.observe(signal, orders);
        if may_depart {
            lock.acquire(&amplitudes, &coverage);
        }
        let harmonics = vec![Harmonic::new(amplitudes.bins); orders];
        let mut attempt = Self { lock, coverage, harmonics, spares_a_loop: false, change: OnceLock::new() };
        attempt.fit_steady(&amplitudes, 3);
        // Past the last certain harmonic, a few more may yet show themselves.
        let last = attempt.certain_orders().last().unwrap_or(0);
        attempt.harmonics.truncate(last + last / 4 + 8);
        Some(attempt)
    }

    fn fit_steady(&mut self, amplitudes: &Spectra, rounds: usize) {
        let phasors = self.lock.phase.phasors(self.harmonics.len());
        self.harmonics.par_iter_mut().enumerate().with_min_len(8).for_each(|(row, harmonic)| {
            harmonic.see(amplitudes.row(row), phasors.row(row));
            (0..rounds).for_each(|_| harmonic.fit_steady(&self.coverage));
        });
    }

    pub fn certain_orders(&self) -> impl Iterator<Item = usize> {
        (1..)
            .zip(&self.harmonics)
            .filter(|(_, harmonic)| harmonic.significance() > CERTAIN)
            .map(|(order, _)| order)
    }

    /// How each harmonic behaves, for the policy to judge.
    pub fn lines(&self) -> Vec<Line> {
        let examiner = || Examiner::new(self.lock.base.len(), self.lock.knot_seconds);
        let examine = |examiner: &mut Examiner, (row, harmonic): (usize, &Harmonic)| {
            let (power, significance) = (harmonic.power() as f32, harmonic.significance());
            let behaviour = if significance > PROBABLE || row < policy::LOW_LINES {
                examiner.examine(&self.coverage.heard(harmonic), row + 1)
            } else {
                Line::default()
            };
            Line { power, significance: significance as f32, ..behaviour }
        };
        self.harmonics.par_iter().enumerate().with_min_len(8).map_init(examiner, examine).collect()
    }

    /// Gives up the harmonics that the policy spares.
    pub fn spare(&mut self, lines: &[Line]) {
        let mut proof = Proof::new(lines.len());
        // From the top down, so that the fundamental is judged beside all the rest.
        lines.iter().enumerate().rev().for_each(|(index, line)| proof.add(index, line));
        let powers: Vec<f32> = lines.iter().map(|line| line.power).collect();
        for index in (0..lines.len()).filter(|&index| proof.spares(&powers, index)) {
            self.spares_a_loop |= proof.shows_a_loop() && lines[index].significance > policy::CERTAIN;
            self.silence(index);
        }
    }

    /// Gives up the harmonics that were more significant under the phase of some music.
    pub fn spare_those_of(&mut self, music: &[f64]) {
        for (index, significance) in music.iter().enumerate().take(self.harmonics.len()) {
            if *significance > CERTAIN.max(self.harmonics[index].significance()) {
                self.silence(index);
                self.spares_a_loop = true;
            }
        }
    }

    /// Grows with the number of harmonics that the phase holds still, and with how still.
    pub fn merit(&self) -> f64 {
        self.harmonics.iter().map(|harmonic| (harmonic.significance() / CERTAIN).max(1.0).ln()).sum()
    }

    /// Observes what the hum found so far leaves, in which the harmonics no longer leak into each other.
    pub fn look_again(&mut self, signal: &[f32]) {
        let (phase, orders) = (&self.lock.phase, self.harmonics.len());
        let cells = self.harmonics.iter().flat_map(|harmonic| &harmonic.gains).copied().collect();
        let gains = Spectra { bins: phase.angles.len(), cells };
        let mut amplitudes = phase.observe(&difference(signal, &phase.render(&gains, signal.len())), orders);
        for ((amplitude, gain), phasor) in
            amplitudes.cells.iter_mut().zip(gains.cells).zip(phase.phasors(orders).cells)
        {
            *amplitude += gain * phasor;
        }
        if self.lock.freedom > 0.0 {
            for _ in 0..3 {
                self.lock.follow(&amplitudes, &mut self.harmonics, &self.coverage);
            }
        }
        self.fit_steady(&amplitudes, 1);
        self.harmonics.par_iter_mut().with_min_len(8).for_each(|harmonic| {
            harmonic.choose_resolution(&self.coverage);
            (0..FINAL_ROUNDS).for_each(|_| harmonic.fit_steady(&self.coverage));
        });
    }

    pub fn silence(&mut self, index: usize) {
        self.harmonics[index].silence(&self.coverage);
        self.change.take();
    }

    /// The part of `frames` frames in which the hum seems to differ from the rest.
    pub fn likeliest_change(&self, frames: usize) -> Option<Range<usize>> {
        self.change.get_or_init(|| self.score_test().likeliest_change(frames)).clone()
    }

    fn score_test(&self) -> ScoreTest {
        let mut score_test = ScoreTest::new(self.harmonics.len(), self.coverage.observations());
        for (row, harmonic) in self.harmonics.iter().enumerate() {
            for (knot, (error, information)) in
                harmonic.residual.iter().zip(&harmonic.information).enumerate()
            {
                let cell = knot * CELLS / harmonic.residual.len();
                score_test.cross.row_mut(cell)[row] += error * information;
                score_test.information.row_mut(cell)[row] += information;
            }
            // All that are there count alike, as a change in one alone is a note. With none, the low ones count.
            score_test.importance[row] =
                f32::from(harmonic.significance() > CERTAIN) + 1e-6 / (row + 1) as f32;
        }
        score_test
    }

    /// The gains to subtract.
    pub fn finish(&mut self, may_modulate: bool) -> (Spectra, Modulation) {
        let knots = self.lock.base.len();
        let is_there = |harmonic: &Harmonic| harmonic.significance() > PROBABLE;
        let rows: Vec<usize> =
            (0..self.harmonics.len()).filter(|&row| is_there(&self.harmonics[row])).collect();
        let present = self.harmonics.iter_mut().filter(|harmonic| is_there(harmonic)).collect();
        let modulation = if may_modulate {
            modulation::fit(present, &self.coverage, self.lock.knot_seconds)
        } else {
            Modulation { freedom: 2.0 * rows.len() as f64, is_shared: false }
        };
        let mut gains = Spectra::new(rows.last().map_or(0, |last| last + 1), knots);
        for row in rows {
            let harmonic = &self.harmonics[row];
            let belief = (1.0 - 2.0 / harmonic.significance()).max(0.0) as f32;
            gains
                .row_mut(row)
                .iter_mut()
                .zip(&harmonic.gains)
                .for_each(|(gain, own): (&mut Complex32, _)| *gain = own * belief);
        }
        (gains, modulation)
    }
}

#[cfg(test)]
mod tests {
    use signals::Take;

    use super::*;
    use crate::two_pass::hum::PhaseTrack;

    const GAINS: [f64; 5] = [0.02, 0.0, 0.01, 0.004, 0.006];

    /// An attempt from a steady 50 Hz at a voice over hum whose phase leaves that by `wander`.
    fn attempt(wander: fn(f64) -> f64) -> HumAttempt {
        let angle = |frame: f64| std::f64::consts::TAU * 50.0 * frame / 8e3;
        let mut signal = Take::new(1, 8000, 8.0).voice();
        for (frame, sample) in signal.iter_mut().enumerate() {
            let phase = angle(frame as f64) + wander(frame as f64 / 8e3);
            *sample +=
                (1..).zip(GAINS).map(|(order, gain)| gain * (f64::from(order) * phase).cos()).sum::<f64>()
                    as f32;
        }
        let phase = PhaseTrack::new(8e3, 50.0, signal.len(), angle);
        let lock = PhaseLock {
            base: phase.angles.clone(),
            knot_seconds: phase.hop as f64 / 8e3,
            phase,
            freedom: 0.0,
        };
        let mut attempt = HumAttempt::new(lock, &signal, &PieceBounds::whole(signal.len()), true).unwrap();
        attempt.look_again(&signal);
        attempt
    }

    #[test]
    fn measures_each_harmonic_under_a_voice() {
        let attempt = attempt(|_| 0.0);
        for (harmonic, gain) in attempt.harmonics.iter().zip(GAINS) {
            assert!((harmonic.power().sqrt() - gain).abs() < 1e-4, "{} for {gain}", harmonic.power().sqrt());
        }
        assert_eq!(attempt.certain_orders().collect::<Vec<_>>(), [1, 3, 4, 5]);
    }

    #[test]
    fn follows_a_phase_that_wanders() {
        let wander = |seconds: f64| 0.3 * seconds.sin();
        let lock = attempt(wander).lock;
        let error =
            |knot: usize| lock.phase.angles[knot] - lock.base[knot] - wander(knot as f64 * lock.knot_seconds);
        let worst = (10..190).map(|knot| (error(knot) - error(100)).abs()).fold(0.0, f64::max);
        assert!(worst < 0.01, "{worst} radians");
    }
}
