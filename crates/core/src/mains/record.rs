//! The last few seconds of a signal's lowest harmonics, kept so that the policy can look back.

use num_complex::Complex64;
use unhum_dsp::{fft::Complex32, lanes::Packed, spectrum_history::SpectrumHistory};

use super::{
    line::{Examiner, Line},
    search::Pace,
};

/// Enough for a loop to come round twice. More makes hum that starts late wait longer.
const READINGS: usize = 128;
/// Hops that come faster than this are skipped, so that the readings span seconds on any grid.
const SHORTEST_STEP_SECONDS: f64 = 0.016;

#[derive(Clone)]
pub struct Record {
    nominal_radians: f64,
    hops_a_step: usize,
    step_frames: usize,
    step_seconds: f64,
    readings: SpectrumHistory,
    hops: usize,
    /// Whether no reading has been dropped or missed since the signal began.
    is_whole: bool,
    line: Vec<Complex32>,
    examiner: Examiner,
}

impl Record {
    pub fn new(pace: Pace) -> Self {
        let hops_a_step = (SHORTEST_STEP_SECONDS / pace.hop_seconds).ceil();
        let step_seconds = hops_a_step * pace.hop_seconds;
        Self {
            nominal_radians: pace.nominal_radians,
            hops_a_step: hops_a_step as usize,
            step_frames: hops_a_step as usize * pace.hop,
            step_seconds,
            readings: SpectrumHistory::new(READINGS, 1),
            hops: 0,
            is_whole: true,
            line: vec![Complex32::ZERO; READINGS],
            examiner: Examiner::new(READINGS, step_seconds),
        }
    }

    /// Call once in each hop, with the gains as measured against the nominal frequency.
    pub fn push(&mut self, gains: Packed) {
        self.hops += 1;
        if self.hops.is_multiple_of(self.hops_a_step) {
            self.readings.push()[0] = gains;
        }
        self.is_whole &= self.steps() <= READINGS;
    }

    /// The first two readings do not count, as their windows reach back before the signal.
    fn steps(&self) -> usize {
        (self.hops / self.hops_a_step).saturating_sub(2)
    }

    pub fn seconds(&self) -> f64 {
        self.steps().min(READINGS) as f64 * self.step_seconds
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Examines the line at this index of a fundamental near the nominal one.
    pub fn examine(&mut self, index: usize, radians_per_sample: f64) -> Line {
        let slip = (radians_per_sample - self.nominal_radians) * self.step_frames as f64;
        let (step, mut turn) = (Complex64::cis(slip * (index + 1) as f64), Complex64::ONE);
        let count = self.steps().min(READINGS);
        for (age, reading) in self.line[..count].iter_mut().rev().enumerate() {
            let gains = &self.readings.aged(age)[0];
            *reading = Complex32::new(gains.re[index], gains.im[index])
                * Complex32::new(turn.re as f32, turn.im as f32);
            turn *= step;
        }
        self.examiner.examine(&self.line[..count], index + 1)
    }

    /// Starts again after a break in the readings, or else at the beginning of a signal.
    pub fn restart(&mut self, is_beginning: bool) {
        (self.hops, self.is_whole) = (0, is_beginning);
    }
}
