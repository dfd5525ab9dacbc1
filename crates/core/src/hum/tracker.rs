//! Follows the hum of one grid in every channel, and plays it ahead.

use unhum_dsp::{
    fir::BLOCK,
    harmonics::{Comb, Probe},
    lanes::{LANES, Lane, Packed},
};

use super::{
    Heard,
    admission::{Admission, Candidate},
    bank::Bank,
    carry::Carry,
    oscillator::Oscillator,
    phase::{Evidence, GridPhase, SMOOTHED},
    trust::Trust,
};
use crate::{
    canceller::StreamFormat,
    mains::{
        FOLLOW_RANGE,
        policy::{Verdict, Witness},
        search::{Pace, Search},
    },
};

/// Sixteens of harmonics. These reach past 6 kHz; a reference cancels what buzzes above.
const MOST_GROUPS: usize = 8;
/// Hum is given up when its frequency is known no better than this share of it.
const LOST_FREQUENCY: f64 = 1.5e-3;
/// The primaries are not read until the first hum taken out of the reference has passed through.
const SETTLING_HOPS: u8 = 4;
/// After this many hops out of step, the reference keeps its hum. The path filter can then delay that
/// hum as it delays the rest, which one shared phase cannot.
const OUT_OF_STEP_HOPS: u32 = 10;

#[derive(Clone)]
struct ChannelHum {
    bank: Bank,
    oscillator: Oscillator,
    carry: Carry,
    admission: Admission,
}

pub struct Tracker {
    pub pace: Pace,
    latency: usize,
    phase: GridPhase,
    phase_errors: [f64; SMOOTHED],
    probe: Probe,
    /// The oscillator that is heard never jumps: it bends its frequency to meet each forecast.
    comb: Comb,
    played_radians: f64,
    reference: Option<ChannelHum>,
    primaries: Vec<ChannelHum>,
    forecast: Vec<Packed>,
    tick: usize,
    trust: Trust,
    /// Whether the reference has shown this hum.
    is_shared: bool,
    hops_stripped: u8,
    hops_out_of_step: u32,
    pub rewired: bool,
}

impl Tracker {
    pub fn new(pace: Pace, format: StreamFormat, latency: usize) -> Self {
        let audible: Vec<Lane> =
            (0..MOST_GROUPS).map(|group| pace.audible(group)).filter(|lane| *lane != [0.0; LANES]).collect();
        let groups = audible.len();
        let line = ChannelHum {
            bank: Bank::new(groups),
            oscillator: Oscillator::new(groups),
            carry: Carry::new(groups),
            admission: Admission::new(groups),
        };
        Self {
            pace,
            latency,
            phase: GridPhase::new(0.0, 0.0),
            phase_errors: [0.0; SMOOTHED],
            probe: Probe::new(audible, pace.longest_window()),
            comb: Comb::new(groups),
            played_radians: 0.0,
            reference: format.has_reference().then(|| line.clone()),
            primaries: vec![line; format.primaries],
            forecast: vec![Packed::ZERO; groups],
            tick: 0,
            trust: Trust::default(),
            is_shared: false,
            hops_stripped: 0,
            hops_out_of_step: 0,
            rewired: false,
        }
    }

    /// Starts afresh on hum of the given frequency.
    pub fn start(&mut self, radians_per_sample: f64) {
        self.phase = GridPhase::new(radians_per_sample * self.pace.hop as f64, self.pace.hop_seconds);
        self.played_radians = radians_per_sample * self.lead() + self.phase.radians_per_hop;
        for line in self.reference.iter_mut().chain(&mut self.primaries) {
            line.bank.reset();
            line.oscillator.reset();
            line.carry.reset();
        }
        self.reference.iter_mut().for_each(|line| line.admission.reset(true));
        self.primaries.iter_mut().for_each(|line| line.admission.reset(false));
        (self.tick, self.trust, self.hops_stripped, self.hops_out_of_step, self.rewired) = Default::default();
    }

    pub fn radians_per_sample(&self) -> f64 {
        self.phase.radians_per_hop / self.pace.hop as f64
    }

    pub fn is_lost(&self) -> bool {
        let near = (self.radians_per_sample() / self.pace.nominal_radians - 1.0).abs() < FOLLOW_RANGE;
        !near || self.phase.frequency_variance() > LOST_FREQUENCY.powi(2)
    }

    /// Goes on judging what is followed, from the records of the primaries and then the reference.
    pub fn review(&mut self, searches: &mut [Search], candidate: Candidate) {
        self.is_shared = candidate.witness == Witness::Shares;
        for (line, search) in self.primaries.iter_mut().chain(&mut self.reference).zip(searches) {
            line.admission.review(search, candidate);
        }
    }

    /// Whether the series has been found to be hum in any primary.
    pub fn is_admitted(&self) -> bool {
        self.verdicts().any(|verdict| verdict == Verdict::Hum)
    }

    pub fn spares_music(&self) -> bool {
        self.primaries.iter().any(|line| line.admission.spares_music())
    }

    pub fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        self.primaries.iter().map(|line| line.admission.verdict)
    }

    pub fn reference(&self) -> Option<&[f32; BLOCK]> {
        self.reference.as_ref().map(|line| &line.oscillator.samples)
    }

    pub fn primary(&self, channel: usize) -> &[f32; BLOCK] {
        &self.primaries[channel].oscillator.samples
    }

    /// The samples from the middle of a reading to the start of the hop that is played from it.
    fn lead(&self) -> f64 {
        (self.probe.span() / 2 + self.latency + 3 * BLOCK) as f64
    }

    /// Does one tick's share of the work, and plays the next tick.
    pub fn end_tick(&mut self, heard: &impl Heard, learning: bool) {
        match self.tick {
            0 => self.read_reference(heard),
            1 => self.read_primaries(heard),
            2 => self.follow_phase(learning),
            3 => self.forecast(heard, learning),
            _ => {}
        }
        self.tick = (self.tick + 1) % (self.pace.hop / BLOCK);
        if self.tick == 0 {
            self.measure_paths(heard);
        }
        for line in self.reference.iter_mut().chain(&mut self.primaries) {
            line.oscillator.play_tick(&self.comb);
        }
    }

    fn read_reference(&mut self, heard: &impl Heard) {
        self.phase.advance();
        self.probe.tune(self.radians_per_sample(), self.pace.cycles);
        if let Some(line) = &mut self.reference {
            let samples = heard.reference().before(self.latency, self.probe.span());
            self.probe.measure(samples, self.phase.radians, line.bank.readings.push());
        }
    }

    fn read_primaries(&mut self, heard: &impl Heard) {
        if self.reference.is_some() && self.hops_stripped < SETTLING_HOPS {
            return;
        }
        for (channel, line) in self.primaries.iter_mut().enumerate() {
            let reading = line.bank.readings.push();
            self.probe.measure(
                heard.filtered(channel).before(BLOCK, self.probe.span()),
                self.phase.radians,
                reading,
            );
            line.carry.take_from(reading);
            if heard.is_held(channel) {
                line.bank.readings.forget();
            }
        }
    }

    fn follow_phase(&mut self, learning: bool) {
        let mut evidence = Evidence::default();
        if let Some(reference) = &mut self.reference {
            reference.bank.advance(learning, &mut evidence);
        }
        // A loop or a note on the harmonics would draw the phase away from the grid that the reference shows.
        let has_a_say = |line: &ChannelHum| !(self.is_shared && line.admission.spares_music());
        if !self.trust.review(self.primaries.iter().all(|line| line.bank.is_steady() || !has_a_say(line))) {
            evidence = Evidence::default();
        }
        for line in &mut self.primaries {
            let mut unheard = Evidence::default();
            let evidence = if has_a_say(line) { &mut evidence } else { &mut unheard };
            line.bank.advance(learning, evidence);
        }
        self.phase_errors = self.phase.observe(&evidence);
    }

    fn forecast(&mut self, heard: &impl Heard, learning: bool) {
        let hop = self.pace.hop;
        let hops_ahead = self.lead() / hop as f64 + 1.0;
        let (start, end) =
            (self.played_radians, self.phase.radians + self.phase.radians_per_hop * hops_ahead);
        self.comb.tune((end - start) / hop as f64);
        self.played_radians = end;
        // Until it is known to be hum the reference is left as it is, so as not to upset the path filter for nothing.
        let (is_hum, spares_music) = (self.is_admitted(), self.spares_music());
        if let Some(reference) = &mut self.reference {
            reference.bank.learn(learning, &self.phase_errors);
            reference.bank.steady_part(&mut self.forecast);
            reference.admission.admit(&mut self.forecast);
            self.hops_out_of_step +=
                u32::from(heard.is_out_of_step() && self.hops_out_of_step < OUT_OF_STEP_HOPS);
            // Given the reference's hum, the path filter would cancel the spared lines with it.
            if spares_music {
                self.hops_out_of_step = 0;
            }
            if self.hops_out_of_step == OUT_OF_STEP_HOPS {
                self.forecast.fill(Packed::ZERO);
            } else if is_hum && self.primaries.iter().all(|line| line.carry.is_measured) {
                self.hops_stripped = self.hops_stripped.saturating_add(1);
                self.rewired |= self.hops_stripped == SETTLING_HOPS;
            } else {
                self.forecast.fill(Packed::ZERO);
            }
            for (channel, line) in self.primaries.iter_mut().enumerate() {
                line.carry.carry(
                    &reference.oscillator.gains,
                    &self.forecast,
                    heard.is_filtering(channel),
                    &mut line.bank.carried,
                );
            }
            reference.oscillator.aim(&self.forecast, start, hop);
        }
        for line in &mut self.primaries {
            line.bank.learn(learning, &self.phase_errors);
            line.bank.forecast(hops_ahead as f32, &mut self.forecast);
            line.admission.admit(&mut self.forecast);
            line.oscillator.aim(&self.forecast, start, hop);
        }
    }

    fn measure_paths(&mut self, heard: &impl Heard) {
        let radians = self.radians_per_sample();
        for (channel, line) in self.primaries.iter_mut().enumerate() {
            let partitions =
                heard.path(channel).map(|(lag, taps)| (radians * (lag as f64 - self.latency as f64), taps));
            line.carry.measure(self.probe.comb(), partitions);
        }
    }
}
