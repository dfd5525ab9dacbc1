//! Mains hum as one wandering phase, shared by all channels, and a gain for each harmonic of each.

mod admission;
mod bank;
mod carry;
mod gains;
mod oscillator;
mod phase;
mod readings;
mod tracker;
mod trust;

use std::f64::consts::TAU;

use unhum_dsp::{fir::BLOCK, history::History};

use self::{admission::Candidate, tracker::Tracker};
use crate::{
    canceller::StreamFormat,
    mains::{
        USUAL_MAINS_HZ,
        policy::{Verdict, Witness},
        search::{Pace, Search},
    },
};

/// Hum that has not helped after this long gives way to any whose frequency differs by this share.
const TRIAL_SECONDS: f64 = 2.0;
const OTHER_FREQUENCY: f64 = 2e-3;
const SILENCE: [f32; BLOCK] = [0.0; BLOCK];

/// The signals that hum is learnt from.
pub trait Heard {
    fn reference(&self, reference: usize) -> &History;
    fn primary(&self, channel: usize) -> &History;
    /// A primary, later by the latency, less what the path filter takes off.
    fn filtered(&self, channel: usize) -> &History;
    /// The partitions of the path filter, each with the lag of its first tap.
    fn path(&self, channel: usize, reference: usize) -> impl Iterator<Item = (usize, &[f32])>;
    fn is_filtering(&self, channel: usize, reference: usize) -> bool;
    /// Whether a primary has just had a mute or another accident, so that what it holds says nothing of its hum.
    fn is_held(&self, channel: usize) -> bool;
    /// Whether a path filter has found a reference to be well ahead, or on another clock.
    fn is_out_of_step(&self, reference: usize) -> bool;
    /// Whether taking off the hum helps any primary.
    fn hum_helps(&self) -> bool;
}

/// All that belongs to one nominal frequency.
struct Grid {
    tracker: Tracker,
    /// One for each primary, and then one for each reference.
    searches: Vec<Search>,
    tick: usize,
}

pub struct Hum {
    format: StreamFormat,
    grids: Vec<Grid>,
    /// The grid being followed, and for how many ticks.
    followed: Option<usize>,
    ticks_followed: u64,
    searching: bool,
    /// What is known of any series before it is heard.
    witness: Witness,
}

impl Hum {
    pub fn new(format: StreamFormat, mains_hz: Option<f64>, latency: usize) -> Self {
        let nominals = if mains_hz.is_some() { mains_hz.as_slice() } else { &USUAL_MAINS_HZ };
        let grid = |pace| Grid {
            tracker: Tracker::new(pace, format, latency),
            searches: vec![Search::new(pace); format.primaries + format.references],
            tick: 0,
        };
        let paces = nominals.iter().map(|&hertz| Pace::new(hertz, format.rate_hz));
        let grids = paces.filter(|pace| pace.audible(0)[0] > 0.0).map(grid).collect();
        let witness = Witness::unless_shared(mains_hz.is_some(), format.has_reference());
        Self { format, grids, followed: None, ticks_followed: 0, searching: false, witness }
    }

    /// How much of each signal's past must be kept, besides the latency.
    pub fn memory(&self) -> usize {
        self.grids.iter().map(|grid| grid.tracker.pace.longest_window()).max().unwrap_or(0) + 2 * BLOCK
    }

    fn tracker(&self) -> Option<&Tracker> {
        self.followed.map(|grid| &self.grids[grid].tracker)
    }

    /// The hum in a reference during the tick under way.
    pub fn in_reference(&self, reference: usize) -> &[f32; BLOCK] {
        self.tracker().map_or(&SILENCE, |tracker| tracker.reference(reference))
    }

    pub fn in_primary(&self, channel: usize) -> &[f32; BLOCK] {
        self.tracker().map_or(&SILENCE, |tracker| tracker.primary(channel))
    }

    /// True once, when hum that has been found is first gone from the reference.
    pub fn take_rewired(&mut self) -> bool {
        self.followed.is_some_and(|grid| std::mem::take(&mut self.grids[grid].tracker.rewired))
    }

    /// Whether a primary is known to have no more than could be notes at the harmonics being followed.
    pub fn may_be_notes(&self, channel: usize) -> bool {
        self.searching
            && self.followed.is_some_and(|grid| self.grids[grid].searches[channel].sighting.is_none())
    }

    pub fn mains_hz(&self) -> Option<f64> {
        self.tracker().map(|tracker| tracker.radians_per_sample() / TAU * f64::from(self.format.rate_hz))
    }

    /// The frequency of what is being followed but left alone, once it has had its trial.
    pub fn spared_hz(&self) -> Option<f64> {
        self.tracker()
            .filter(|_| self.seconds_followed() > TRIAL_SECONDS)?
            .verdicts()
            .find_map(Verdict::doubted_hz)
    }

    pub fn end_tick(&mut self, heard: &impl Heard, learning: bool) {
        if let Some(grid) = self.followed {
            let tracker = &mut self.grids[grid].tracker;
            tracker.end_tick(heard, learning);
            self.ticks_followed += 1;
            self.followed = self.followed.filter(|_| !tracker.is_lost());
        }
        let searching = learning && !(self.is_admitted() && heard.hum_helps());
        if self.searching && !searching {
            self.grids.iter_mut().flat_map(|grid| &mut grid.searches).for_each(Search::reset);
        }
        self.searching = searching;
        for index in 0..self.grids.len() {
            let grid = &mut self.grids[index];
            grid.tick = (grid.tick + 1) % (grid.tracker.pace.hop / BLOCK);
            if grid.tick != index {
                continue;
            }
            if searching || learning && self.followed == Some(index) {
                self.listen(index, heard);
            } else {
                grid.searches.iter_mut().for_each(|search| search.record.restart(false));
            }
        }
    }

    fn listen(&mut self, index: usize, heard: &impl Heard) {
        for (channel, search) in self.grids[index].searches.iter_mut().enumerate() {
            let reference = channel.checked_sub(self.format.primaries);
            let signal =
                reference.map_or_else(|| heard.primary(channel), |reference| heard.reference(reference));
            search.listen(signal, self.searching);
        }
        let (primaries, references) = self.grids[index].searches.split_at(self.format.primaries);
        let sightings = || references.iter().filter_map(|search| search.sighting);
        let in_reference = sightings().find(|&sighting| self.follows(sighting)).or(sightings().next());
        let in_primary = primaries.iter().find_map(|search| search.sighting);
        // The reference's hum comes first. What else a primary shows is music, unless it is of the other grid.
        let hears_music = self.followed == Some(index) || self.tracker().is_some_and(Tracker::spares_music);
        let is_vouched_for = self.tracker().is_some_and(|tracker| tracker.is_shared) && hears_music;
        let sighting =
            in_reference.filter(|_| !self.is_admitted()).or(in_primary.filter(|_| !is_vouched_for));
        let is_tried = self.followed.is_none() || self.seconds_followed() > TRIAL_SECONDS;
        if let Some(sighting) = sighting.filter(|&sighting| is_tried && !self.follows(sighting)) {
            self.grids[index].tracker.start(sighting);
            (self.followed, self.ticks_followed) = (Some(index), 0);
        }
        let is_shown = in_reference.is_some_and(|sighting| self.follows(sighting));
        if let Some(hertz) = self.mains_hz().filter(|_| self.followed == Some(index)) {
            let seconds = self.seconds_followed();
            let Grid { tracker, searches, .. } = &mut self.grids[index];
            tracker.is_shared |= is_shown;
            let witness = if tracker.is_shared { Witness::Shares } else { self.witness };
            let radians_per_sample = tracker.radians_per_sample();
            tracker.review(searches, Candidate { radians_per_sample, hertz, seconds, witness });
        }
    }

    pub fn is_admitted(&self) -> bool {
        self.tracker().is_some_and(Tracker::is_admitted)
    }

    fn seconds_followed(&self) -> f64 {
        (self.ticks_followed * BLOCK as u64) as f64 / f64::from(self.format.rate_hz)
    }

    fn follows(&self, radians_per_sample: f64) -> bool {
        self.tracker().is_some_and(|tracker| {
            (radians_per_sample / tracker.radians_per_sample() - 1.0).abs() < OTHER_FREQUENCY
        })
    }

    pub fn reset(&mut self) {
        (self.followed, self.searching) = (None, false);
        for grid in &mut self.grids {
            grid.tick = 0;
            for search in &mut grid.searches {
                search.reset();
                search.record.restart(true);
            }
        }
    }
}
