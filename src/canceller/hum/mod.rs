//! Mains hum as one wandering phase, shared by all channels, and a gain for each harmonic of each.

mod bank;
mod carry;
mod gains;
mod phase;
mod readings;
mod tracker;
mod trust;
mod voice;

use std::f64::consts::TAU;

use self::tracker::Tracker;
use super::Format;
use crate::{
    dsp::{fir::BLOCK, history::History},
    estimate::mains::{Pace, Search, Sighting, USUAL_MAINS_HZ},
};

/// Hum that the reference does not share must be this share of a primary's power. Anything fainter is
/// more likely part of the wanted recording than the noise that the user set out to cancel.
const UNVOUCHED_PROMINENCE: f32 = 0.01;
/// Hum that has not paid after this long gives way to any whose frequency differs by this share.
const TRIAL_SECONDS: u64 = 2;
const OTHER_FREQUENCY: f64 = 2e-3;
const SILENCE: [f32; BLOCK] = [0.0; BLOCK];

/// The signals that hum is learnt from.
pub trait Heard {
    fn reference(&self) -> &History;
    fn primary(&self, channel: usize) -> &History;
    /// A primary, later by the latency, less what the path filter takes off.
    fn filtered(&self, channel: usize) -> &History;
    /// The partitions of the path filter, each with the lag of its first tap.
    fn path(&self, channel: usize) -> impl Iterator<Item = (usize, &[f32])>;
    fn is_filtering(&self, channel: usize) -> bool;
    /// Whether a path filter has found the reference to be well ahead, or on another clock.
    fn is_out_of_step(&self) -> bool;
    /// Whether taking off the hum helps any primary.
    fn hum_pays(&self) -> bool;
}

/// All that belongs to one nominal frequency.
struct Grid {
    tracker: Tracker,
    /// One for each primary, and a last one for the reference.
    searches: Vec<Search>,
    tick: usize,
}

pub struct Hum {
    format: Format,
    grids: Vec<Grid>,
    /// The grid being followed, and for how many ticks.
    followed: Option<usize>,
    ticks_followed: u64,
    searching: bool,
}

impl Hum {
    pub fn new(format: Format, mains_hz: Option<f64>, latency: usize) -> Self {
        let nominals = if mains_hz.is_some() { mains_hz.as_slice() } else { &USUAL_MAINS_HZ };
        let grid = |pace| Grid {
            tracker: Tracker::new(pace, format, latency),
            searches: vec![Search::new(pace); format.primaries + usize::from(format.has_reference)],
            tick: 0,
        };
        let paces = nominals.iter().map(|&hertz| Pace::new(hertz, format.rate_hz));
        let grids = paces.filter(|pace| pace.audible(0)[0] > 0.0).map(grid).collect();
        Self { format, grids, followed: None, ticks_followed: 0, searching: false }
    }

    /// How much of each signal's past must be kept, besides the latency.
    pub fn memory(&self) -> usize {
        self.grids.iter().map(|grid| grid.tracker.pace.longest_window()).max().unwrap_or(0) + 2 * BLOCK
    }

    fn tracker(&self) -> Option<&Tracker> {
        self.followed.map(|grid| &self.grids[grid].tracker)
    }

    /// The hum in the reference during the tick under way.
    pub fn in_reference(&self) -> &[f32; BLOCK] {
        self.tracker().and_then(Tracker::reference).unwrap_or(&SILENCE)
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

    pub fn end_tick(&mut self, heard: &impl Heard, learning: bool) {
        if let Some(grid) = self.followed {
            let tracker = &mut self.grids[grid].tracker;
            tracker.end_tick(heard, learning);
            self.ticks_followed += 1;
            self.followed = self.followed.filter(|_| !tracker.is_lost());
        }
        if learning && !(self.followed.is_some() && heard.hum_pays()) {
            self.search(heard);
        } else if self.searching {
            self.forget_searches();
        }
    }

    fn search(&mut self, heard: &impl Heard) {
        self.searching = true;
        for index in 0..self.grids.len() {
            let grid = &mut self.grids[index];
            grid.tick = (grid.tick + 1) % (grid.tracker.pace.hop / BLOCK);
            if grid.tick != index {
                continue;
            }
            for (channel, search) in grid.searches.iter_mut().enumerate() {
                search.listen(if channel < self.format.primaries {
                    heard.primary(channel)
                } else {
                    heard.reference()
                });
            }
            let (primaries, reference) = grid.searches.split_at(self.format.primaries);
            let in_reference = reference.first().and_then(|search| search.sighting);
            let in_primary = primaries
                .iter()
                .flat_map(|search| search.sighting)
                .max_by(|a, b| a.prominence.total_cmp(&b.prominence));
            let vouched = in_reference.filter(|_| self.followed.is_none());
            if let Some(sighting) =
                vouched.or(in_primary.filter(|sighting| self.is_worth_following(sighting)))
            {
                self.grids[index].tracker.start(sighting.radians_per_sample);
                (self.followed, self.ticks_followed) = (Some(index), 0);
            }
        }
    }

    /// For hum that only a primary has shown.
    fn is_worth_following(&self, sighting: &Sighting) -> bool {
        let tried = self.ticks_followed * BLOCK as u64 > TRIAL_SECONDS * u64::from(self.format.rate_hz);
        let is_other = |tracker: &Tracker| {
            (sighting.radians_per_sample / tracker.radians_per_sample() - 1.0).abs() > OTHER_FREQUENCY
        };
        (!self.format.has_reference || sighting.prominence > UNVOUCHED_PROMINENCE)
            && self.tracker().is_none_or(|tracker| tried && is_other(tracker))
    }

    fn forget_searches(&mut self) {
        self.searching = false;
        for grid in &mut self.grids {
            grid.searches.iter_mut().for_each(Search::reset);
            grid.tick = 0;
        }
    }

    pub fn reset(&mut self) {
        self.followed = None;
        self.forget_searches();
    }
}
