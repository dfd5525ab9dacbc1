//! Cuts the steering of one hop into small tasks, so that no callback gets more than its share.

use super::framing::{Framing, OVERLAP};

/// Groups of bins learnt in one task, which then takes about as long as an FFT at the longest span.
pub const GROUPS_PER_TASK: usize = 2;

/// In the order in which they are done. Most come once for each partition, lag or run of bins.
#[derive(Clone, Copy)]
pub enum Task {
    Predict,
    Weigh,
    FollowDrift,
    DelaySearch,
    Learn,
    Revise,
    Slide,
    Publish,
    Measurement,
    Conclude,
}

pub struct Schedule {
    counts: [(Task, usize); 10],
    total: usize,
    done: usize,
    /// The next task: its place in `counts`, and which of its kind it is.
    kind: usize,
    index: usize,
}

impl Schedule {
    pub const EMPTY: Self = Self { counts: [(Task::Predict, 0); 10], total: 0, done: 0, kind: 0, index: 0 };

    pub fn new(framing: Framing, partitions: usize, learning: bool, surveying: bool) -> Self {
        let (listen, learn) = (usize::from(learning), usize::from(learning && partitions > 0));
        let counts = [
            (Task::Predict, learn * OVERLAP),
            (Task::Weigh, listen),
            (Task::FollowDrift, learn),
            (Task::DelaySearch, listen),
            (Task::Learn, learn * framing.frame_groups() / GROUPS_PER_TASK),
            (Task::Revise, learn * (partitions + 1)),
            (Task::Slide, partitions),
            (Task::Publish, partitions),
            (Task::Measurement, usize::from(surveying) * partitions),
            (Task::Conclude, usize::from(surveying)),
        ];
        Self { counts, total: counts.iter().map(|(_, count)| count).sum(), ..Self::EMPTY }
    }

    /// The next task and its index, if one is due by the end of `part` of so many `parts` of the hop.
    pub fn due(&mut self, part: usize, parts: usize) -> Option<(Task, usize)> {
        if (self.done + 1) * parts > self.total * part {
            return None;
        }
        while self.index == self.counts[self.kind].1 {
            (self.kind, self.index) = (self.kind + 1, 0);
        }
        self.done += 1;
        self.index += 1;
        Some((self.counts[self.kind].0, self.index - 1))
    }
}
