//! Which references take part, by forward selection: each in turn joins the fit, and stays if it pays.
//!
//! What a reference adds is then seen by itself. That matters, as two microphones that hear one machine can cancel it
//! between them, which leaves the wanted signal's leak for the fit to cancel the wanted signal with.

use std::collections::{BTreeMap, VecDeque};

use super::{
    FitTarget, PathFitter, PathModel,
    joint::{BranchStart, JointFit},
};
use crate::two_pass::{
    accidents::{mutes::remainder, stopped},
    align::DelayPeak,
    pieces::{PieceFit, likelihood},
    spectra::difference,
    warp::Alignment,
};

/// More references in one fit could cancel more sources, but their pairs would take most of the time and memory.
pub const MOST_BRANCHES: usize = 16;
/// The likelihood that a reference must gain, beyond what its free numbers would gain by chance.
const BRANCH_COST: f64 = 50.0;
/// Delays this close lie within the first lags that a fit opens, so either will do.
const SAME_ARRIVAL_SECONDS: f64 = 0.005;
/// References whose drifts part them by less than this over a fit are taken to start from one clock.
const SAME_CLOCK_SECONDS: f64 = 0.00025;

/// A reference that may join a fit.
#[derive(Clone, Copy)]
pub struct Applicant {
    pub reference: usize,
    pub alignment: Alignment,
    /// The height of the delay search's peak, if it found one.
    pub sigmas: Option<f32>,
}

/// The applicants that are still to be tried, each with its delay in what is left of the primary, if it has one.
type Queue = VecDeque<(Applicant, Option<DelayPeak>)>;

impl PathFitter {
    /// The noise in `target`, from those of the `applicants` that are of use, or else from those of `earlier`.
    pub(super) fn select(
        &mut self,
        target: FitTarget,
        mut applicants: Vec<Applicant>,
        earlier: Option<&PathModel>,
    ) -> PieceFit<PathModel> {
        // Where there may be noise, if no reference is of use throughout.
        let mut change = None;
        if let Some(model) = earlier {
            match self.fit_jointly(
                target,
                model.branches.iter().map(BranchStart::from).collect(),
                model.is_long,
                None,
            ) {
                Ok(fit) => return self.finish(target, fit),
                Err(rejection) => {
                    applicants.retain(|applicant| applicant.reference != rejection.reference);
                    change = rejection.change;
                }
            }
        }
        let (mut chosen, mut queue): (Option<JointFit>, _) = (None, self.first_queue(target, &applicants));
        while chosen.as_ref().is_none_or(|fit| fit.model.branches.len() < MOST_BRANCHES)
            && let Some((applicant, peak)) = queue.pop_front()
        {
            let Some(starts) = self.starts(target, chosen.as_ref(), applicant, peak) else { continue };
            let is_long = chosen.as_ref().is_some_and(|fit| fit.model.is_long);
            match self.fit_jointly(target, starts, is_long, chosen.as_ref().map(|fit| &fit.fitted.noise[..]))
            {
                Ok(fit) if chosen.as_ref().is_none_or(|without| self.pays(target, &fit, without)) => {
                    queue = self.next_queue(target, &fit, queue);
                    chosen = Some(fit);
                }
                Ok(_) => {}
                Err(rejection) => {
                    change = change.or(rejection.change);
                    // One that was chosen before has turned out to be a leak, which all that followed has built on.
                    if rejection.reference != applicant.reference {
                        applicants.retain(|applicant| applicant.reference != rejection.reference);
                        (chosen, queue) = (None, self.first_queue(target, &applicants));
                    }
                }
            }
        }
        chosen.map_or_else(|| PieceFit::nothing(target.primary.len(), change), |fit| self.finish(target, fit))
    }

    fn first_queue(&self, target: FitTarget, applicants: &[Applicant]) -> Queue {
        let peak =
            |&Applicant { alignment, sigmas, .. }| sigmas.map(|sigmas| DelayPeak { alignment, sigmas });
        self.ranked(target, applicants.iter().map(|applicant| (*applicant, peak(applicant))).collect())
    }

    /// The same applicants, looked for again in what `chosen` leaves. The noise that has gone may have hidden one, or
    /// have been what it was found by.
    fn next_queue(&self, target: FitTarget, chosen: &JointFit, mut queue: Queue) -> Queue {
        if queue.is_empty() {
            return queue;
        }
        let (rest, mut spectra) = (remainder(target.primary, &chosen.fitted.noise), BTreeMap::new());
        for (applicant, peak) in &mut queue {
            *peak = self.search(applicant.reference, &rest, target.bounds, &mut spectra);
        }
        self.ranked(target, queue)
    }

    /// The clearest go first. One that may be a leak waits, as a leak is plainest once the noise is gone.
    fn ranked(&self, target: FitTarget, mut queue: Queue) -> Queue {
        let rank = |peak: &Option<DelayPeak>| {
            peak.map_or((false, 0.0), |DelayPeak { alignment, sigmas }| {
                (
                    stopped::is_later(self.rate_hz, alignment.delay_at(target.bounds.frames.start as f64)),
                    -sigmas,
                )
            })
        };
        queue.make_contiguous().sort_by(|(_, one), (_, other)| {
            rank(one).partial_cmp(&rank(other)).expect("heights are numbers")
        });
        queue
    }

    /// The branches of `chosen` and one for `applicant`, unless that plainly has nothing to add.
    fn starts(
        &mut self,
        target: FitTarget,
        chosen: Option<&JointFit>,
        applicant: Applicant,
        peak: Option<DelayPeak>,
    ) -> Option<Vec<BranchStart>> {
        let mut new =
            BranchStart { reference: applicant.reference, alignment: applicant.alignment, path: None };
        let Some(chosen) = chosen else { return Some(vec![new]) };
        let rest = || remainder(target.primary, &chosen.fitted.noise);
        let middle = (target.bounds.frames.start + target.bounds.frames.end) as f64 / 2.0;
        let is_elsewhere = |found: Alignment| {
            (found.delay_at(middle) - applicant.alignment.delay_at(middle)).abs()
                > SAME_ARRIVAL_SECONDS * self.rate_hz
        };
        match peak {
            Some(peak) if applicant.sigmas.is_none() || is_elsewhere(peak.alignment) => {
                new.alignment = peak.alignment
            }
            // Tones have no delay, but a path all the same.
            None if applicant.sigmas.is_none()
                && !self.predicts_alone(FitTarget { primary: &rest(), ..target }, &new) =>
            {
                return None;
            }
            _ => {}
        }
        let (frames, branches) = (&target.bounds.frames, &chosen.model.branches);
        let is_near = |drift: &f64| {
            (drift - new.alignment.drift).abs() * (frames.len() as f64) < SAME_CLOCK_SECONDS * self.rate_hz
        };
        if let Some(drift) = branches.iter().map(|branch| branch.alignment.drift).find(is_near) {
            new.alignment = new.alignment.turned(middle, drift);
        }
        Some(branches.iter().map(BranchStart::from).chain([new]).collect())
    }

    /// What a free number gains on the audio that it was fitted to, it loses again on the true noise.
    fn pays(&self, target: FitTarget, with: &JointFit, without: &JointFit) -> bool {
        let trusted = || target.bounds.trusted.clone();
        let primary = &target.primary[trusted()];
        let [after, before] = [with, without]
            .map(|fit| likelihood(self.rate_hz, primary, &difference(primary, &fit.fitted.noise[trusted()])));
        after - before > 2.0 * (with.fitted.freedom() - without.fitted.freedom()).max(0.0) + BRANCH_COST
    }
}
