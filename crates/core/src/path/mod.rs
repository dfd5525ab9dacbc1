//! The path from the references to one primary: a long FIR filter for each, with no delay, and one
//! frequency-domain Kalman filter that corrects them all.
//!
//! The bins see only the filter's own error, so their approximations cannot limit its depth. What is
//! heard in one hop is learnt from during the next, and played in the one after.

mod branch;
mod delay_search;
mod drift;
mod framing;
mod kalman;
mod measurement;
mod misalignment;
mod playback;
mod precedence;
mod reference;
mod residual;
mod schedule;
mod shrinkage;
mod span;
mod states;
mod taps;
#[cfg(test)]
pub mod testing;
mod tones;

pub use self::{
    branch::Branch,
    framing::{Framing, OVERLAP, hops, memory, pace},
    precedence::Arrivals,
    reference::ReferenceSpectra,
};
use self::{
    branch::Workspace,
    kalman::Kalman,
    precedence::Precedence,
    residual::Residual,
    schedule::{GROUPS_PER_TASK, Schedule, Task},
};

/// How often the delay and the length of each path are read off its taps.
const MEASURING_INTERVAL: u32 = hops(0.17);

/// What subtracting a prediction does, on audio that it has not learnt from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Benefit {
    Clear,
    /// It does no harm, but no clear good either.
    Harmless,
    Absent,
    /// It helped until just now, and suddenly does harm.
    Reversed,
}

impl Benefit {
    pub fn is_heard(self) -> bool {
        matches!(self, Self::Clear | Self::Harmless)
    }
}

pub struct PathFilter {
    /// One for each reference.
    pub branches: Vec<Branch>,
    residual: Residual,
    kalman: Kalman,
    schedule: Schedule,
    hops_since_measured: u32,
    /// The frame of the primary that is being learnt from.
    frame: Vec<f32>,
    work: Workspace,
}

impl PathFilter {
    /// There is none without a reference. The primary is learnt from `latency` frames late.
    pub fn new(references: &[ReferenceSpectra], rate_hz: u32, latency: usize) -> Option<Self> {
        let framing = references.first()?.framing;
        Some(Self {
            branches: references
                .iter()
                .map(|_| Branch::new(framing, Precedence::new(framing, rate_hz, latency)))
                .collect(),
            residual: Residual::new(framing.frame_groups()),
            kalman: Kalman::new(framing, references.len()),
            schedule: Schedule::new(framing, references.len()),
            hops_since_measured: 0,
            frame: vec![0.0; framing.frame()],
            work: Workspace::new(&references[0]),
        })
    }

    /// Call once the references have ended a hop. To learn, give the frame of the primary that ended with
    /// it, and any hum that was taken off that.
    pub fn begin_hop(&mut self, references: &[ReferenceSpectra], lesson: Option<(&[f32], &[f32])>) {
        let mut any_fell_asleep = false;
        for (branch, reference) in self.branches.iter_mut().zip(references) {
            any_fell_asleep |= branch.begin_hop(reference, lesson.is_some(), &mut self.work);
        }
        if let Some((primary, hum)) = lesson {
            self.frame.copy_from_slice(primary);
            subtract(&mut self.frame, hum);
            self.kalman.states.arrange(self.branches.iter().map(|branch| branch.span.lags.clone()));
            if any_fell_asleep && self.branches.iter().all(Branch::is_asleep)
                || self.branches.iter().any(|branch| branch.benefit == Benefit::Reversed)
            {
                self.forget_residual();
            }
        }
        self.hops_since_measured = (self.hops_since_measured + 1) % MEASURING_INTERVAL;
        let blocks = lesson.map(|_| self.kalman.states.blocks());
        self.schedule.plan(&self.branches, blocks, self.hops_since_measured == 0);
    }

    /// Moves every path later by so many samples. Call just before a hop in which nothing is learnt.
    pub fn shift(&mut self, samples: isize) {
        self.branches.iter_mut().for_each(|branch| branch.shift(samples));
        self.forget_residual();
    }

    /// Does the tasks that are due by the end of `part` of so many `parts` of the hop.
    pub fn work(&mut self, references: &[ReferenceSpectra], part: usize, parts: usize) {
        let Self { branches, residual, kalman, schedule, frame, work, .. } = self;
        while let Some(task) = schedule.due(part, parts) {
            match task {
                Task::Predict { reference, age } => {
                    branches[reference].predict_again(age, &references[reference], work)
                }
                Task::Weigh => {
                    for branch in branches.iter().filter(|branch| branch.is_learning()) {
                        subtract(frame, &branch.predicted);
                    }
                    work.frame_fft.forward_windowed(frame, &references[0].window, &mut residual.error);
                    residual.weigh();
                }
                Task::FollowDrift { reference } => {
                    branches[reference].follow_drift(&references[reference], residual, work)
                }
                Task::SearchDelay { reference } => {
                    let has_company = branches.iter().filter(|branch| branch.is_learning()).count() > 1;
                    branches[reference].search_delay(&references[reference], residual, has_company);
                }
                Task::FindPrecedence { reference } => {
                    branches[reference].precedence.observe(
                        &references[reference],
                        residual,
                        &mut work.frame_fft,
                    );
                }
                Task::Learn { first_group } => {
                    kalman.learn(first_group..first_group + GROUPS_PER_TASK, branches, references, residual);
                }
                Task::Revise { reference, lag } => {
                    let branch = &mut branches[reference];
                    branch.revise(lag, kalman.change(reference, lag - branch.span.lags.start), work);
                }
                Task::Slide { reference, partition } => branches[reference].slide(partition),
                Task::Publish { reference, partition } => {
                    branches[reference].publish(partition, &references[reference], work)
                }
                Task::Measure { reference, partition } => branches[reference].measure(partition),
                Task::Conclude { reference } => branches[reference].conclude(),
            }
        }
    }

    /// What was left under the old path would outweigh what is left now.
    fn forget_residual(&mut self) {
        self.residual.reset();
        self.branches.iter_mut().for_each(Branch::forget_residual);
    }

    pub fn reset(&mut self) {
        self.branches.iter_mut().for_each(Branch::reset);
        self.residual.reset();
        self.kalman.states.clear();
        self.schedule.clear();
        self.hops_since_measured = 0;
    }
}

fn subtract(samples: &mut [f32], other: &[f32]) {
    samples.iter_mut().zip(other).for_each(|(sample, other)| *sample -= other);
}

#[cfg(test)]
mod tests {
    use signals::{Take, decibels, difference, scaled, sum, through};

    use super::*;

    #[test]
    fn learns_the_taps_of_two_references_that_are_much_alike() {
        let (take, framing) = (Take::new(1, testing::RATE_HZ, 4.0), testing::framing());
        let shared = take.hiss(0.1);
        let heard = [2, 3].map(|seed| sum(&shared, &take.with_seed(seed).hiss(0.03)));
        let paths = [take.short_path(200), scaled(&take.with_seed(4).short_path(60), -0.5)];
        let primary =
            sum(&sum(&through(&heard[0], &paths[0]), &through(&heard[1], &paths[1])), &take.voice());
        let mut references = [(); 2].map(|()| ReferenceSpectra::new(framing));
        let mut filter = PathFilter::new(&references, testing::RATE_HZ, 0).unwrap();
        filter.branches.iter_mut().for_each(|branch| branch.benefit = Benefit::Clear);
        for end in (framing.hop..take.frames).step_by(framing.hop) {
            for (reference, heard) in references.iter_mut().zip(&heard) {
                testing::feed(reference, &heard[end - framing.hop..end]);
            }
            let start = end.checked_sub(framing.frame());
            filter.begin_hop(&references, start.map(|start| (&primary[start..end], &[][..])));
            filter.work(&references, 1, 1);
        }
        for (branch, path) in filter.branches.iter().zip(&paths) {
            let (lag, taps) = branch.partitions().next().unwrap();
            let misalignment_db = decibels(&difference(&taps[..path.len()], path), path);
            assert!(lag == 0 && misalignment_db < -35.0, "{misalignment_db:.0} dB");
        }
    }
}
