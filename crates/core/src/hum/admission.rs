//! Applies the mains policy to one channel as the sound arrives: which of the tracked lines may be played.

use unhum_dsp::lanes::{LANES, Packed};

use crate::mains::{
    line::Line,
    policy::{Proof, Series, Verdict, Witness, is_a_note},
    search::Search,
};

/// The most lines examined in one hop. More starts sooner, and makes that callback longer.
const LINES_A_HOP: usize = 4;

/// The series being tracked, as far as the policy asks.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub radians_per_sample: f64,
    pub hertz: f64,
    pub seconds: f64,
    pub witness: Witness,
}

#[derive(Clone)]
pub struct Admission {
    lines: [Line; LANES],
    next_line: usize,
    proof: Proof,
    pub verdict: Verdict,
    was_always_there: bool,
    spares_a_note: bool,
    /// The power of each harmonic in the last forecast.
    powers: Vec<f32>,
}

impl Admission {
    pub fn new(groups: usize) -> Self {
        Self {
            lines: Default::default(),
            next_line: 0,
            proof: Proof::new(LANES),
            verdict: Verdict::NotHum,
            was_always_there: false,
            spares_a_note: false,
            powers: vec![0.0; groups * LANES],
        }
    }

    /// Examines the next few lines that are in question. A series that is found to be hum stays so.
    pub fn review(&mut self, search: &mut Search, candidate: Candidate) {
        let is_open = self.verdict != Verdict::Hum && candidate.witness != Witness::Shares;
        for index in self.next_line..self.next_line + LINES_A_HOP {
            let power = self.powers[index];
            if is_open || self.proof.is_in_question(index, power) || !self.proof.covers(index, power) {
                self.lines[index] = search.record.examine(index, candidate.radians_per_sample);
                if candidate.witness == Witness::Shares {
                    self.lines[index].hold_against_the_grid(candidate.hertz);
                }
                self.proof.add(index, &self.lines[index]);
            }
        }
        self.next_line = (self.next_line + LINES_A_HOP) % LANES;
        if self.verdict != Verdict::Hum && (self.next_line == 0 || !is_open) {
            let [signal_power, quietest_power] = search.signal_powers();
            let series = Series {
                lines: &self.lines,
                hertz: candidate.hertz,
                seconds: candidate.seconds.max(search.record.seconds()),
                was_always_there: self.was_always_there || search.record.is_whole(),
                is_part_of_hum: false,
                signal_power,
                quietest_power,
                witness: candidate.witness,
            };
            self.was_always_there = series.was_always_there && series.certain().next().is_some();
            self.verdict = series.verdict();
        }
    }

    /// Whether a loop or a note is known to sound on the harmonics.
    pub fn spares_music(&self) -> bool {
        self.proof.shows_a_loop() || self.spares_a_note
    }

    /// Silences the lines of a forecast that are to be left alone.
    pub fn admit(&mut self, forecast: &mut [Packed]) {
        for (powers, gains) in self.powers.chunks_exact_mut(LANES).zip(&*forecast) {
            for ((power, re), im) in powers.iter_mut().zip(gains.re).zip(gains.im) {
                *power = re * re + im * im;
            }
        }
        self.spares_a_note = false;
        for index in 0..self.powers.len() {
            if self.verdict != Verdict::Hum || self.proof.spares(&self.powers, index) {
                self.spares_a_note |= is_a_note(&self.powers, index);
                let gains = &mut forecast[index / LANES];
                (gains.re[index % LANES], gains.im[index % LANES]) = (0.0, 0.0);
            }
        }
    }

    pub fn reset(&mut self, is_reference: bool) {
        (self.next_line, self.verdict) = (0, if is_reference { Verdict::Hum } else { Verdict::NotHum });
        (self.was_always_there, self.spares_a_note) = (false, false);
        self.proof.restart(is_reference);
        self.powers.fill(0.0);
    }
}
