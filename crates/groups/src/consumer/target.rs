//! Computing the target assignment: at once for a small group, and away from the host's lock for a large one.

use std::sync::Arc;

use foldhash::HashMap;
use kafka_protocol::protocol::StrBytes;

use super::visibility::Visible;
use super::{ConsumerGroup, Subscription, TopicPartition};
use crate::assignors::{self, Assignor, GroupSpec, MemberSpec, Partition};
use crate::turn::Turn;
use crate::{Config, Topic};

/// After a job, the next one waits a millisecond for this many members and partitions. A wave of joins then costs a
/// few jobs and not one each.
const WORK_PER_REST_MS: usize = 1_000;
/// A job that has not come back by then is taken for lost.
const JOB_TIMEOUT_MS: u64 = 60_000;

#[derive(Default)]
pub(super) struct Jobs {
    /// Names the job that is out, even across a deletion of the group.
    ticket: Option<u64>,
    next_ms: u64,
}

pub(crate) struct AssignmentJob {
    group_id: StrBytes,
    ticket: u64,
    epoch: i32,
    assignor: &'static dyn Assignor,
    topics: Vec<(StrBytes, Topic)>,
    /// Each with the topics that its regex matches.
    subscriptions: Vec<(Arc<Subscription>, Arc<Vec<StrBytes>>)>,
    members: Vec<Share>,
}

/// One member's part in a job.
struct Share {
    member_id: StrBytes,
    instance_id: Option<StrBytes>,
    subscription: u32,
    target: Arc<[TopicPartition]>,
}

pub(crate) struct FinishedAssignment {
    pub group_id: StrBytes,
    ticket: u64,
    epoch: i32,
    /// Only the members whose target differs.
    changes: Vec<Share>,
}

impl AssignmentJob {
    pub fn run(mut self) -> FinishedAssignment {
        self.topics.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        // Static members go by instance id, so that they keep their ranges across restarts.
        fn rank(share: &Share) -> (bool, &StrBytes) {
            (share.instance_id.is_none(), share.instance_id.as_ref().unwrap_or(&share.member_id))
        }
        self.members.sort_unstable_by(|one, other| rank(one).cmp(&rank(other)));

        let assignment = self.assignor.assign(&self.spec());
        let changes = self.members.into_iter().zip(assignment).filter_map(|(share, partitions)| {
            let named =
                |p: Partition| TopicPartition { topic: self.topics[p.topic as usize].1.id, partition: p.index as i32 };
            let mut target: Vec<_> = partitions.into_iter().map(named).collect();
            target.sort_unstable();
            (*target != *share.target).then(|| Share { target: target.into(), ..share })
        });
        FinishedAssignment {
            changes: changes.collect(),
            group_id: self.group_id,
            ticket: self.ticket,
            epoch: self.epoch,
        }
    }

    fn spec(&self) -> GroupSpec {
        let by_name: HashMap<_, u32> = self.topics.iter().map(|(name, _)| name).zip(0..).collect();
        let by_id: HashMap<_, u32> = self.topics.iter().map(|(_, topic)| topic.id).zip(0..).collect();
        let subscriptions = self.subscriptions.iter().map(|(subscription, matched)| {
            subscription.names.iter().chain(matched.iter()).filter_map(|name| by_name.get(name).copied()).collect()
        });
        let members = self.members.iter().map(|share| {
            let indexed =
                |p: &TopicPartition| Some(Partition { topic: *by_id.get(&p.topic)?, index: p.partition as u32 });
            MemberSpec { subscription: share.subscription, current: share.target.iter().filter_map(indexed).collect() }
        });
        GroupSpec {
            partition_counts: self.topics.iter().map(|(_, topic)| topic.partitions as u32).collect(),
            subscriptions: subscriptions.collect(),
            members: members.collect(),
        }
    }
}

impl ConsumerGroup {
    pub(super) fn finish_assignment<W>(&mut self, turn: &mut Turn<W>, finished: FinishedAssignment) {
        if self.jobs.ticket == Some(finished.ticket) {
            self.apply(turn, finished);
            self.jobs.next_ms = turn.now.monotonic_ms + (self.work() / WORK_PER_REST_MS) as u64;
        }
    }

    /// The one that most members ask for. A tie goes to the first that is configured.
    pub fn assignor(&self, config: &Config) -> &'static dyn Assignor {
        let votes = |name: &&String| self.assignor_votes.get(name.as_bytes());
        let chosen = config.consumer.assignors.iter().rev().max_by_key(votes);
        chosen.and_then(|name| assignors::by_name(name)).unwrap_or(assignors::ALL[0])
    }

    /// Sees to a new target if the present one is out of date.
    pub(super) fn update_target<W>(&mut self, turn: &mut Turn<W>) {
        if self.epoch <= self.assignment_epoch || turn.now.monotonic_ms < self.jobs.next_ms {
            return;
        }
        let job = self.job(turn);
        if self.work() <= turn.config.consumer.inline_assignment_max_work {
            self.apply(turn, job.run());
        } else {
            self.jobs = Jobs { ticket: Some(job.ticket), next_ms: turn.now.monotonic_ms + JOB_TIMEOUT_MS };
            turn.output.jobs.push(job.into());
        }
    }

    fn work(&self) -> usize {
        let subscriptions = &self.subscriptions;
        let matched: usize = subscriptions.patterns.values().map(|matches| matches.names.len()).sum();
        let named = subscriptions.size_bytes / size_of::<StrBytes>();
        self.members.len() + subscriptions.partitions + named + matched * subscriptions.distinct.len()
    }

    /// Shares the group's lists and copies none.
    fn job<W>(&mut self, turn: &mut Turn<W>) -> AssignmentJob {
        let Visible { subscriptions, places, hidden_hash } = self.visible(turn.metadata);
        self.hidden_hash = hidden_hash;
        let all = &self.subscriptions;
        let members = self.members.values().zip(places).map(|(member, subscription)| Share {
            member_id: member.identity.member_id.clone(),
            instance_id: member.identity.instance_id.clone(),
            subscription,
            target: member.target.clone(),
        });
        AssignmentJob {
            group_id: turn.group_id.clone(),
            ticket: turn.random.u64(..),
            epoch: self.epoch,
            assignor: self.assignor(turn.config),
            topics: all.topics.iter().filter_map(|(name, wanted)| Some((name.clone(), wanted.topic?))).collect(),
            subscriptions,
            members: members.collect(),
        }
    }

    fn apply<W>(&mut self, turn: &mut Turn<W>, finished: FinishedAssignment) {
        // Once for each target, and not for each new topic, since a record lists all that its regex matches.
        self.subscriptions.record_patterns(turn);
        for Share { member_id, instance_id, target, .. } in finished.changes {
            // A static member may have been replaced meanwhile, which raises no epoch.
            let member_id = instance_id.and_then(|id| self.instances.get(&id)).unwrap_or(&member_id);
            if let Some(member) = self.members.get_mut(member_id) {
                turn.note_holding(&member.identity, || member.holding());
                member.target = target;
                turn.record(|records, group_id| records.target(group_id, member));
            }
        }
        self.adopt_target(turn, finished.epoch);
        turn.note_assignment(None);
    }

    /// Declares the members' targets to be those of this epoch.
    pub(super) fn adopt_target<W>(&mut self, turn: &mut Turn<W>, epoch: i32) {
        (self.assignment_epoch, self.assignment_wall_ms) = (epoch, turn.now.wall_ms);
        (self.reconciled, self.jobs) = (0, Jobs::default());
        turn.record(|records, group_id| records.assignment_epoch(group_id, self));
    }
}
