//! Work that would hold the host's lock for too long.

use super::matching::{FinishedMatching, MatchingJob};
use super::target::{AssignmentJob, FinishedAssignment};
use crate::group::Membership;
use crate::{Coordinator, Step};

/// A large assignment or costly regex matching, to be run on any thread and handed to [`Coordinator::finish_job`].
/// A group has at most one of each kind out, so that its slow regex does not hold up its assignments.
pub struct Job(Kind<AssignmentJob, MatchingJob>);

pub struct FinishedJob(Kind<FinishedAssignment, FinishedMatching>);

enum Kind<A, M> {
    Assignment(A),
    Matching(M),
}

impl From<AssignmentJob> for Job {
    fn from(job: AssignmentJob) -> Self {
        Self(Kind::Assignment(job))
    }
}

impl From<MatchingJob> for Job {
    fn from(job: MatchingJob) -> Self {
        Self(Kind::Matching(job))
    }
}

impl Job {
    pub fn run(self) -> FinishedJob {
        FinishedJob(match self.0 {
            Kind::Assignment(job) => Kind::Assignment(job.run()),
            Kind::Matching(job) => Kind::Matching(job.run()),
        })
    }
}

impl<W> Coordinator<W> {
    /// Takes back one of [`Output::jobs`](crate::Output::jobs). One that is no longer wanted is ignored.
    pub fn finish_job(&mut self, step: &mut Step<W>, FinishedJob(finished): FinishedJob) {
        let group_id = match &finished {
            Kind::Assignment(finished) => finished.group_id.as_str(),
            Kind::Matching(finished) => finished.group_id(),
        };
        let Some(index) = self.find(group_id) else { return };
        self.run(step, index, |group, turn| match (&mut group.membership, finished) {
            (Membership::Consumer(group), Kind::Assignment(finished)) => group.finish_assignment(turn, finished),
            (Membership::Consumer(group), Kind::Matching(finished)) => group.finish_matching(turn, finished),
            (Membership::Classic(_), _) => {}
        });
    }
}
