//! KIP-848 consumer groups: the coordinator computes a target assignment, and moves each member towards it, one
//! heartbeat at a time.
//!
//! Three epochs tell how far that has come. The group's rises with every change of members, subscriptions or topics.
//! The assignment's is the group epoch for which the target was computed. A member's is that of the last target for
//! which it has given up all it should.

mod audience;
mod causes;
mod classic_members;
mod describe;
mod heartbeat;
mod jobs;
mod matching;
mod members;
mod migration;
mod offsets;
mod pace;
mod partitions;
mod patterns;
mod reconcile;
mod subscriptions;
mod target;
mod visibility;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use audience::Audience;
pub use describe::Description;
use foldhash::HashSet;
pub use jobs::{FinishedJob, Job};
use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;
pub use pace::Load;
pub(crate) use partitions::{TopicPartition, by_topic, indices, without};
pub use patterns::CompiledRegex;
pub(crate) use reconcile::{Owned, Progress, Stage};
pub(crate) use subscriptions::Subscription;
use subscriptions::Subscriptions;

use crate::classic::{Protocols, Support};
use crate::group::{Closed, is_gone};
use crate::history::Trigger;
use crate::records::Key;
use crate::turn::{NEVER, Turn};
use crate::{Cause, Identity, Map};

#[derive(Default)]
pub(crate) struct ConsumerGroup {
    pub epoch: i32,
    pub assignment_epoch: i32,
    /// When the target was computed. For an empty group, that is when it emptied.
    pub assignment_wall_ms: i64,
    /// The subscribed topics' hash as of this epoch.
    pub topics_hash: i64,
    /// Of the topics that ACLs kept from members' regexes when the target was made. 0 if there were none.
    pub hidden_hash: i64,
    pub members: Map<Member>,
    pub subscriptions: Subscriptions,
    /// Member ids by instance id.
    instances: Map<StrBytes>,
    /// Every partition that a member holds or is still giving up.
    held: HashSet<TopicPartition>,
    /// How many members have all of their target and nothing else.
    reconciled: usize,
    /// How many members ask for each assignor.
    assignor_votes: Map<usize>,
    /// The offers of those members that speak the classic protocol.
    classic: Support,
    jobs: target::Jobs,
    /// Names the matching job that is out.
    matching_ticket: Option<u64>,
    share: pace::Share,
}

pub(crate) struct Member {
    pub identity: Identity,
    pub profile: Profile,
    pub progress: Progress,
    /// Sorted.
    pub target: Arc<[TopicPartition]>,
    session_deadline_ms: u64,
    /// When it must have given up its partitions; for a classic member, joined or synced.
    rebalance_deadline_ms: u64,
    /// Where it was last heard, or [`CUT_OFF`](crate::group::CUT_OFF).
    connection: u64,
    /// When its next heartbeat should have come.
    expected_ms: Option<u64>,
    safe_interval_ms: u64,
    /// Or when the group was loaded.
    joined_wall_ms: i64,
}

/// What a member has said about itself.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Profile {
    pub rack_id: Option<StrBytes>,
    pub subscription: Arc<Subscription>,
    pub rebalance_timeout_ms: i32,
    pub assignor: Option<StrBytes>,
    pub classic: Option<ClassicProfile>,
    /// Whose ACLs bound its regex. Empty if it has no regex, or the broker no authorizer.
    pub principal: StrBytes,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ClassicProfile {
    pub session_timeout_ms: i32,
    pub protocols: Protocols,
}

impl Member {
    pub fn new(identity: Identity, profile: Profile) -> Self {
        Self {
            identity,
            profile,
            progress: Progress::default(),
            target: Arc::default(),
            session_deadline_ms: NEVER,
            rebalance_deadline_ms: NEVER,
            connection: 0,
            expected_ms: None,
            safe_interval_ms: 0,
            joined_wall_ms: 0,
        }
    }

    /// `session_ms` is the group's; a classic member has its own.
    fn renew_session<W>(&mut self, turn: &mut Turn<W>, session_ms: i32) {
        let own_ms = self.profile.classic.as_ref().map(|classic| classic.session_timeout_ms);
        let session_ms = own_ms.unwrap_or(session_ms);
        self.session_deadline_ms = turn.deadline(session_ms);
        self.expected_ms = Some(turn.now.monotonic_ms + session_ms.max(0) as u64 / 3);
    }

    /// The error for an epoch other than its own.
    fn stale(&self) -> ResponseError {
        match self.profile.classic {
            Some(_) => ResponseError::IllegalGeneration,
            None => ResponseError::StaleMemberEpoch,
        }
    }
}

fn session_timeout_ms<W>(turn: &Turn<W>) -> i32 {
    turn.metadata.group_config(turn.group_id).session_timeout_ms.unwrap_or(turn.config.consumer.session_timeout_ms)
}

impl ConsumerGroup {
    /// Epoch 1 with an empty target, so that a member has an epoch to be given while the first target is computed.
    fn create<W>(turn: &mut Turn<W>) -> Self {
        let group = Self { epoch: 1, assignment_epoch: 1, assignment_wall_ms: turn.now.wall_ms, ..Self::default() };
        group.record_epochs(turn);
        group
    }

    pub fn is_stable(&self) -> bool {
        self.epoch == self.assignment_epoch && self.reconciled == self.members.len()
    }

    pub fn state_name(&self) -> &'static str {
        if self.members.is_empty() {
            "Empty"
        } else if self.epoch > self.assignment_epoch {
            "Assigning"
        } else if self.reconciled < self.members.len() {
            "Reconciling"
        } else {
            "Stable"
        }
    }

    /// Starts the sessions of a group that was just put together.
    pub fn resume<W>(&mut self, turn: &mut Turn<W>) {
        let session_ms = session_timeout_ms(turn);
        for member in self.members.values_mut() {
            member.joined_wall_ms = turn.now.wall_ms;
            member.renew_session(turn, session_ms);
            if member.progress.stage == Stage::Revoking {
                member.rebalance_deadline_ms = turn.deadline(member.profile.rebalance_timeout_ms);
            }
        }
        self.subscriptions.distinct.keys().for_each(|subscription| turn.audience.add(turn.group_id, subscription));
        self.match_topics(turn);
        // The log's matches may lag behind its hash, so only the job can tell whether anything has changed.
        if self.matching_ticket.is_none() {
            self.follow_topics(turn, &BTreeSet::new());
        }
        self.report_load(turn);
    }

    pub fn wake<W>(&mut self, turn: &mut Turn<W>, closed: &Closed) {
        let size = self.members.len();
        for index in (0..self.members.len()).rev() {
            let member = &mut self.members[index];
            closed.cut_off(&member.identity, &mut member.connection);
            let cause = if is_gone(turn, member.connection, member.expected_ms.unwrap_or(0)) {
                Cause::ConnectionClosed
            } else if turn.is_due(member.session_deadline_ms) {
                Cause::SessionTimeout
            } else if turn.is_due(member.rebalance_deadline_ms) {
                Cause::RebalanceTimeout
            } else {
                continue;
            };
            self.evict(turn, index, cause);
        }
        if self.members.len() < size {
            self.raise_epoch(turn);
        }
    }

    pub fn topics_changed<W>(&mut self, turn: &mut Turn<W>, names: &BTreeSet<&str>) {
        self.subscriptions.refresh(turn.metadata, names);
        self.match_topics(turn);
        self.follow_topics(turn, names);
    }

    /// `changed` names the topics that are known to have changed.
    fn follow_topics<W>(&mut self, turn: &mut Turn<W>, changed: &BTreeSet<&str>) {
        if self.subscriptions.hash != self.topics_hash {
            turn.note_cause(Trigger {
                detail: self.changed_topics(changed),
                ..Trigger::of(Cause::PartitionsChanged, None)
            });
            self.raise_epoch(turn);
        } else {
            self.follow_acls(turn);
        }
    }

    /// Makes the target out of date. The next heartbeat has a new one computed. The caller has noted why.
    pub fn raise_epoch<W>(&mut self, turn: &mut Turn<W>) {
        self.epoch += 1;
        self.topics_hash = self.subscriptions.hash;
        turn.record(|records, group_id| records.group_epoch(group_id, self));
        if self.members.is_empty() {
            self.adopt_target(turn, self.epoch);
        }
        self.report_load(turn);
    }

    fn record_epochs<W>(&self, turn: &mut Turn<W>) {
        turn.record(|records, group_id| {
            records.group_epoch(group_id, self);
            records.assignment_epoch(group_id, self);
        });
    }

    /// The caller then drops the group.
    pub fn erase<W>(&self, turn: &mut Turn<W>) {
        self.subscriptions.distinct.keys().for_each(|subscription| turn.audience.remove(turn.group_id, subscription));
        turn.record(|records, group_id| {
            self.members.keys().for_each(|member_id| records.erase_member(group_id, member_id));
            self.subscriptions.patterns.keys().for_each(|regex| records.tombstone(group_id, Key::Regex(regex)));
            records.tombstone(group_id, Key::AssignmentEpoch);
            records.tombstone(group_id, Key::GroupEpoch);
        });
    }
}
