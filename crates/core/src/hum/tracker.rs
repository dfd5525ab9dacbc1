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
        policy::Verdict,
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

/// The work of a hop, which takes one tick for each stage.
enum TrackerStage {
    ReadReferences,
    ReadPrimaries,
    FollowPhase,
    Forecast,
}

const STAGES: [TrackerStage; 4] = [
    TrackerStage::ReadReferences,
    TrackerStage::ReadPrimaries,
    TrackerStage::FollowPhase,
    TrackerStage::Forecast,
];

#[derive(Clone)]
struct ChannelHum {
    bank: Bank,
    oscillator: Oscillator,
    admission: Admission,
}

impl ChannelHum {
    fn reset(&mut self, is_reference: bool) {
        self.bank.reset();
        self.oscillator.reset();
        self.admission.reset(is_reference);
    }
}

#[derive(Clone)]
struct StrippedHum {
    hum: ChannelHum,
    hops_out_of_step: u32,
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
    references: Vec<StrippedHum>,
    primaries: Vec<ChannelHum>,
    /// One for each primary.
    carries: Vec<Carry>,
    forecast: Vec<Packed>,
    tick: usize,
    trust: Trust,
    /// Whether a reference has shown this hum.
    pub is_shared: bool,
    hops_stripped: u8,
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
            references: vec![StrippedHum { hum: line.clone(), hops_out_of_step: 0 }; format.references],
            carries: vec![Carry::new(groups, format.references); format.primaries],
            primaries: vec![line; format.primaries],
            forecast: vec![Packed::ZERO; groups],
            tick: 0,
            trust: Trust::default(),
            is_shared: false,
            hops_stripped: 0,
            rewired: false,
        }
    }

    /// Starts afresh on hum of the given frequency.
    pub fn start(&mut self, radians_per_sample: f64) {
        self.phase = GridPhase::new(radians_per_sample * self.pace.hop as f64, self.pace.hop_seconds);
        self.played_radians = radians_per_sample * self.lead() + self.phase.radians_per_hop;
        for reference in &mut self.references {
            reference.hum.reset(true);
            reference.hops_out_of_step = 0;
        }
        self.primaries.iter_mut().for_each(|line| line.reset(false));
        self.carries.iter_mut().for_each(Carry::reset);
        (self.tick, self.trust, self.is_shared, self.hops_stripped, self.rewired) = Default::default();
    }

    pub fn radians_per_sample(&self) -> f64 {
        self.phase.radians_per_hop / self.pace.hop as f64
    }

    pub fn is_lost(&self) -> bool {
        let near = (self.radians_per_sample() / self.pace.nominal_radians - 1.0).abs() < FOLLOW_RANGE;
        !near || self.phase.frequency_variance() > LOST_FREQUENCY.powi(2)
    }

    /// Goes on judging what is followed, from the records of the primaries and then the references.
    pub fn review(&mut self, searches: &mut [Search], candidate: Candidate) {
        for (line, search) in self.channels().zip(searches) {
            line.admission.review(search, candidate);
        }
    }

    fn channels(&mut self) -> impl Iterator<Item = &mut ChannelHum> {
        self.primaries.iter_mut().chain(self.references.iter_mut().map(|reference| &mut reference.hum))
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

    pub fn reference(&self, reference: usize) -> &[f32; BLOCK] {
        &self.references[reference].hum.oscillator.samples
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
        match STAGES.get(self.tick) {
            Some(TrackerStage::ReadReferences) => self.read_references(heard),
            Some(TrackerStage::ReadPrimaries) => self.read_primaries(heard),
            Some(TrackerStage::FollowPhase) => self.follow_phase(learning),
            Some(TrackerStage::Forecast) => self.forecast(heard, learning),
            None => {}
        }
        self.tick = (self.tick + 1) % (self.pace.hop / BLOCK);
        if self.tick == 0 {
            self.measure_paths(heard);
        }
        let references = self.references.iter_mut().map(|reference| &mut reference.hum);
        for line in references.chain(&mut self.primaries) {
            line.oscillator.play_tick(&self.comb);
        }
    }

    fn read_references(&mut self, heard: &impl Heard) {
        self.phase.advance();
        self.probe.tune(self.radians_per_sample(), self.pace.cycles);
        for (index, StrippedHum { hum: line, .. }) in self.references.iter_mut().enumerate() {
            let samples = heard.reference(index).before(self.latency, self.probe.span());
            self.probe.measure(samples, self.phase.radians, line.bank.readings.push());
        }
    }

    fn read_primaries(&mut self, heard: &impl Heard) {
        if !self.references.is_empty() && self.hops_stripped < SETTLING_HOPS {
            return;
        }
        for (channel, line) in self.primaries.iter_mut().enumerate() {
            let reading = line.bank.readings.push();
            self.probe.measure(
                heard.filtered(channel).before(BLOCK, self.probe.span()),
                self.phase.radians,
                reading,
            );
            self.carries[channel].take_from(reading);
            if heard.is_held(channel) {
                line.bank.readings.forget();
            }
        }
    }

    fn follow_phase(&mut self, learning: bool) {
        let mut evidence = Evidence::default();
        for reference in &mut self.references {
            reference.hum.bank.advance(learning, &mut evidence);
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
        self.strip_references(heard, learning, start);
        for line in &mut self.primaries {
            line.bank.learn(learning, &self.phase_errors);
            line.bank.forecast(hops_ahead as f32, &mut self.forecast);
            line.admission.admit(&mut self.forecast);
            line.oscillator.aim(&self.forecast, start, hop);
        }
    }

    /// Takes the steady hum out of each reference from the `start` phase on, and hands it over to the primaries.
    fn strip_references(&mut self, heard: &impl Heard, learning: bool, start: f64) {
        // Until it is known to be hum a reference is left as it is, so as not to upset the path filter for nothing.
        let is_ready = self.is_admitted() && self.carries.iter().all(Carry::is_measured);
        let (spares_music, mut is_any_stripped) = (self.spares_music(), false);
        for (carry, line) in self.carries.iter_mut().zip(&self.primaries) {
            carry.begin_hop(&line.bank.carried);
        }
        for (index, StrippedHum { hum, hops_out_of_step }) in self.references.iter_mut().enumerate() {
            hum.bank.learn(learning, &self.phase_errors);
            hum.bank.steady_part(&mut self.forecast);
            hum.admission.admit(&mut self.forecast);
            *hops_out_of_step +=
                u32::from(heard.is_out_of_step(index) && *hops_out_of_step < OUT_OF_STEP_HOPS);
            // Given the reference's hum, the path filter would cancel the spared lines with it.
            if spares_music {
                *hops_out_of_step = 0;
            }
            if is_ready && *hops_out_of_step < OUT_OF_STEP_HOPS {
                is_any_stripped = true;
            } else {
                self.forecast.fill(Packed::ZERO);
            }
            for (channel, (carry, line)) in self.carries.iter().zip(&mut self.primaries).enumerate() {
                if heard.is_filtering(channel, index) {
                    carry.carry(index, [&hum.oscillator.gains, &self.forecast], &mut line.bank.carried);
                }
            }
            hum.oscillator.aim(&self.forecast, start, self.pace.hop);
        }
        if is_any_stripped {
            self.hops_stripped = self.hops_stripped.saturating_add(1);
            self.rewired |= self.hops_stripped == SETTLING_HOPS;
        }
    }

    fn measure_paths(&mut self, heard: &impl Heard) {
        let radians = self.radians_per_sample();
        for (channel, carry) in self.carries.iter_mut().enumerate() {
            for reference in 0..self.references.len() {
                let with_phase = |(lag, taps)| (radians * (lag as f64 - self.latency as f64), taps);
                carry.measure(reference, self.probe.comb(), heard.path(channel, reference).map(with_phase));
            }
        }
    }
}
