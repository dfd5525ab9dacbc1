//! Cuts the learning of one hop into small tasks, so that no callback gets more than its share.

use super::{
    branch::Branch,
    framing::{Framing, OVERLAP},
};

/// Groups of bins learnt in one task, which then takes about as long as an FFT for each block of the covariance.
pub const GROUPS_PER_TASK: usize = 2;

/// In the order in which they are done.
#[derive(Clone, Copy)]
pub enum Task {
    /// Predicts one hop of the frame again, with the present taps.
    Predict {
        reference: usize,
        age: usize,
    },
    Weigh,
    FollowDrift {
        reference: usize,
    },
    SearchDelay {
        reference: usize,
    },
    /// Only where there are several references.
    FindPrecedence {
        reference: usize,
    },
    Learn {
        first_group: usize,
    },
    Revise {
        reference: usize,
        lag: usize,
    },
    Slide {
        reference: usize,
        partition: usize,
    },
    Publish {
        reference: usize,
        partition: usize,
    },
    Measure {
        reference: usize,
        partition: usize,
    },
    Conclude {
        reference: usize,
    },
}

pub struct Schedule {
    framing: Framing,
    tasks: Vec<Task>,
    /// What a `Learn` costs, where every other task costs one.
    learning_cost: usize,
    total_cost: usize,
    next: usize,
    spent: usize,
}

impl Schedule {
    pub fn new(framing: Framing, references: usize) -> Self {
        let most = references * (OVERLAP + 1 + 4 * (framing.longest_span + 1)) + framing.frame_groups();
        Self { framing, tasks: Vec::with_capacity(most), learning_cost: 1, total_cost: 0, next: 0, spent: 0 }
    }

    /// `blocks` is the size of the covariance, or `None` in a hop in which nothing is learnt.
    pub fn plan(&mut self, branches: &[Branch], blocks: Option<usize>, measuring: bool) {
        self.clear();
        let (tasks, all) = (&mut self.tasks, || branches.iter().enumerate());
        let partitions = || {
            all()
                .flat_map(|(reference, branch)| branch.span.partitions.clone().map(move |at| (reference, at)))
        };
        if let Some(blocks) = blocks {
            let listening = || all().filter(|(_, branch)| !branch.is_paused);
            let learning =
                || listening().filter(|(_, branch)| !branch.span.is_asleep()).map(|(index, _)| index);
            tasks.extend(
                learning()
                    .flat_map(|reference| (0..OVERLAP).map(move |age| Task::Predict { reference, age })),
            );
            tasks.push(Task::Weigh);
            tasks.extend(learning().map(|reference| Task::FollowDrift { reference }));
            tasks.extend(listening().map(|(reference, _)| Task::SearchDelay { reference }));
            tasks.extend(
                all().filter(|_| branches.len() > 1).map(|(reference, _)| Task::FindPrecedence { reference }),
            );
            let groups = if blocks > 0 { self.framing.frame_groups() } else { 0 };
            tasks.extend((0..groups).step_by(GROUPS_PER_TASK).map(|first_group| Task::Learn { first_group }));
            for (reference, branch) in all() {
                tasks.extend(branch.span.lags.clone().map(|lag| Task::Revise { reference, lag }));
            }
            self.learning_cost = blocks;
        }
        tasks.extend(partitions().map(|(reference, partition)| Task::Slide { reference, partition }));
        tasks.extend(partitions().map(|(reference, partition)| Task::Publish { reference, partition }));
        if measuring {
            tasks.extend(partitions().map(|(reference, partition)| Task::Measure { reference, partition }));
            tasks.extend(all().map(|(reference, _)| Task::Conclude { reference }));
        }
        self.total_cost = self.tasks.iter().map(|&task| self.cost(task)).sum();
    }

    fn cost(&self, task: Task) -> usize {
        if let Task::Learn { .. } = task { self.learning_cost } else { 1 }
    }

    /// The next task, if one is due by the end of `part` of so many `parts` of the hop.
    pub fn due(&mut self, part: usize, parts: usize) -> Option<Task> {
        let task = *self.tasks.get(self.next)?;
        let spent = self.spent + self.cost(task);
        (spent * parts <= self.total_cost * part).then(|| {
            (self.next, self.spent) = (self.next + 1, spent);
            task
        })
    }

    pub fn clear(&mut self) {
        self.tasks.clear();
        (self.next, self.spent) = (0, 0);
    }
}
