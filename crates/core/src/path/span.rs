//! Decides which partitions are in use: where the path starts, and how long it is.

use std::ops::Range;

use super::{
    Benefit,
    delay_search::DelaySearch,
    framing::{Framing, MOST_LAGS, hops},
};

const FIRST_SPAN: usize = 3;
const SHORTEST_SPAN: usize = 2;
/// The significance at which a lag in or beside the span is believed.
const NEAR_SIGNIFICANCE: f32 = 4.0;
/// Beside other references, a path's tail hides in theirs, and is believed at this mean significance of so many lags.
/// Lower learns a room from music sooner, and keeps more partitions at work for nothing.
const TAIL_SIGNIFICANCE: f32 = 1.5;
const TAIL_LAGS: usize = 4;
/// The significance for any other lag, of which there are many more.
pub const FAR_SIGNIFICANCE: f32 = 10.0;
/// An arrival out of reach must be this share of the residual before a path that helps is given up for it.
const RIVAL_SHARE: f32 = 0.2;
/// The least share of the residual that is put down to a new lag, so that it can learn at all.
const LEAST_SHARE: f32 = 0.03;
/// At the start the residual is put down to every lag for this long, to the last about 12 dB less than the first.
const OPENING: u32 = hops(0.13);
const OPENING_DECAY: f32 = 2.8;
/// A partition at either end is dropped when less than this share of it has been kept for so long.
const USEFUL_SHARE: f32 = 0.02;
const PATIENCE: u32 = hops(0.84);
/// The filter goes to sleep when it has not helped for this long. A lag this significant wakes it.
const WAKEFULNESS: u32 = hops(2.52);
const WAKING_SIGNIFICANCE: f32 = 6.0;

pub struct ActiveSpan {
    framing: Framing,
    pub partitions: Range<usize>,
    /// The lags, in hops, that are learnt now, and those of the hop before.
    pub lags: Range<usize>,
    lags_before: Range<usize>,
    /// For each lag, the share of the residual that its taps may be the cause of.
    pub coherent_shares: [f32; MOST_LAGS],
    next: Range<usize>,
    /// For each partition, for how many hops nothing has spoken for it.
    idle_hops: Vec<u32>,
    opening_hops: u32,
    useless_hops: u32,
}

impl ActiveSpan {
    pub fn new(framing: Framing) -> Self {
        Self {
            framing,
            partitions: 0..0,
            lags: 0..0,
            lags_before: 0..0,
            coherent_shares: [0.0; MOST_LAGS],
            next: 0..FIRST_SPAN,
            idle_hops: vec![0; framing.partitions + 1],
            opening_hops: OPENING,
            useless_hops: 0,
        }
    }

    /// Takes up the last plan, and returns the partitions that were in use until now.
    pub fn begin_hop(&mut self) -> Range<usize> {
        let lags = self.next.start..self.next.end + usize::from(!self.next.is_empty());
        self.lags_before = std::mem::replace(&mut self.lags, lags);
        std::mem::replace(&mut self.partitions, self.next.clone())
    }

    /// With nothing to cancel, no partition is in use, and only the search for a delay goes on.
    pub fn is_asleep(&self) -> bool {
        self.partitions.is_empty()
    }

    pub fn is_new(&self, lag: usize) -> bool {
        !self.lags_before.contains(&lag)
    }

    /// Notes how much of a partition stood clear of its uncertainty.
    pub fn note_kept(&mut self, partition: usize, share: f32) {
        let idle = &mut self.idle_hops[partition];
        *idle = if share > USEFUL_SHARE { 0 } else { idle.saturating_add(1) };
    }

    /// Shares out this hop's residual among the lags, and plans the next one's span.
    pub fn plan(
        &mut self,
        delay_search: &DelaySearch,
        tone_heard: bool,
        benefit: Benefit,
        has_company: bool,
    ) {
        self.useless_hops = if benefit == Benefit::Clear || self.is_asleep() {
            0
        } else {
            self.useless_hops.saturating_add(1)
        };
        if self.is_asleep() {
            let (lag, strongest) = delay_search.strongest();
            if tone_heard || (lag > -0.5 && strongest.significance > WAKING_SIGNIFICANCE) {
                self.next = self.with_strongest(0..FIRST_SPAN, delay_search, false);
                self.reopen_all();
            }
            return;
        }
        self.apportion(delay_search);
        if self.useless_hops > WAKEFULNESS {
            self.next = 0..0;
            return;
        }
        let Range { mut start, mut end } =
            self.with_strongest(self.trimmed(), delay_search, benefit.is_heard());
        if start >= self.partitions.end {
            self.useless_hops = 0;
        }
        let heard = |lag: usize| delay_search.arrivals()[lag].significance > NEAR_SIGNIFICANCE;
        let has_tail = |lag: usize| {
            let tail = delay_search.arrivals()[lag..].iter().take(TAIL_LAGS);
            has_company
                && tail.map(|arrival| arrival.significance).sum::<f32>()
                    > TAIL_SIGNIFICANCE * TAIL_LAGS as f32
        };
        for _ in 0..2 {
            if start > 0 && end - start < self.framing.longest_span && heard(start - 1) {
                start -= 1;
            }
            if end < self.framing.partitions
                && end - start < self.framing.longest_span
                && (heard(end) || has_tail(end))
            {
                end += 1;
            }
        }
        self.next = start..end;
    }

    fn apportion(&mut self, delay_search: &DelaySearch) {
        let Self { lags, lags_before, coherent_shares, .. } = self;
        for (index, (share, lag)) in coherent_shares.iter_mut().zip(lags.clone()).enumerate() {
            let arrival = delay_search.arrivals()[lag];
            *share = 0.0;
            if arrival.significance > NEAR_SIGNIFICANCE || !lags_before.contains(&lag) {
                *share = arrival.share.max(LEAST_SHARE);
                self.idle_hops[lag.saturating_sub(1)..=lag].fill(0);
            }
            if self.opening_hops > 0 {
                *share = (-OPENING_DECAY * index as f32 / lags.len() as f32).exp();
            }
        }
        self.opening_hops = self.opening_hops.saturating_sub(1);
    }

    /// One idle partition stays in front, for a path that drifts earlier.
    fn trimmed(&self) -> Range<usize> {
        let Range { start, end } = self.partitions;
        let idle = |partition: usize| self.idle_hops[partition] > PATIENCE;
        match end - start > SHORTEST_SPAN {
            true if idle(end - 1) => start..end - 1,
            true if idle(start) && idle(start + 1) => start + 1..end,
            _ => start..end,
        }
    }

    /// Stretches or moves the span to an arrival well outside it.
    fn with_strongest(&self, span: Range<usize>, delay_search: &DelaySearch, helps: bool) -> Range<usize> {
        let (lag, arrival) = delay_search.strongest();
        let outside = lag.round() < span.start as f32 - 2.0 || lag.round() > span.end as f32 + 2.0;
        if lag < -0.5 || !outside || arrival.significance < FAR_SIGNIFICANCE {
            return span;
        }
        let lag = lag.round() as usize;
        let around = lag.saturating_sub(2)..(lag + 2).min(self.framing.partitions);
        let joined = span.start.min(around.start)..span.end.max(around.end);
        if helps && joined.len() <= self.framing.longest_span {
            joined
        } else if !helps || arrival.share > RIVAL_SHARE {
            around
        } else {
            span
        }
    }

    /// Moves at once to where the path lies when it is so many samples later.
    pub fn shift(&mut self, samples: isize) {
        if self.is_asleep() {
            return;
        }
        let hop = self.framing.hop;
        let moved = |partition: usize| (partition * hop).saturating_add_signed(samples);
        let start = (moved(self.partitions.start) / hop).min(self.framing.partitions - SHORTEST_SPAN);
        let last_end = self.framing.partitions.min(start + self.framing.longest_span);
        self.partitions =
            start..moved(self.partitions.end).div_ceil(hop).clamp(start + SHORTEST_SPAN, last_end);
        self.next = self.partitions.clone();
        self.idle_hops.fill(0);
        self.opening_hops = 0;
    }

    /// Raises the variance of every lag, as at the start.
    pub fn reopen_all(&mut self) {
        self.opening_hops = OPENING;
        self.idle_hops.fill(0);
    }

    pub fn reset(&mut self) {
        (self.partitions, self.next, self.lags) = (0..0, 0..FIRST_SPAN, 0..0);
        self.useless_hops = 0;
        self.reopen_all();
    }
}
