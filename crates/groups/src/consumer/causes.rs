//! What a KIP-848 group tells its history.

use std::collections::BTreeSet;

use kafka_protocol::messages::ConsumerGroupHeartbeatRequest;
use kohort_views::Cause;

use super::{ConsumerGroup, Member, Stage, Subscription, session_timeout_ms};
use crate::history::{Holding, Seat, Trigger, changes_of_partitions, changes_of_topics, clip};
use crate::turn::Turn;
use crate::{Caller, Identity};

/// A member whose heartbeat is later than this may be dead, whatever its connection says.
const OVERDUE_MS: u64 = 5_000;

impl Member {
    pub fn holding(&self) -> Holding {
        Holding::Target(self.target.clone())
    }

    pub(super) fn seat<W>(&self, turn: &Turn<W>) -> Seat<'_> {
        let classic = self.profile.classic.as_ref();
        Seat {
            identity: &self.identity,
            holding: self.holding(),
            subscription_hash: Seat::hash(&self.profile.subscription),
            connection: self.connection,
            joined_wall_ms: self.joined_wall_ms,
            session_deadline_ms: self.session_deadline_ms,
            session_timeout_ms: classic.map_or_else(|| session_timeout_ms(turn), |classic| classic.session_timeout_ms),
            rebalance_timeout_ms: self.profile.rebalance_timeout_ms,
            is_classic: classic.is_some(),
        }
    }
}

impl ConsumerGroup {
    /// The member that has this instance id, and its connection.
    pub fn holder(&self, instance_id: &str) -> Option<(&Identity, u64)> {
        self.instance(instance_id).map(|member| (&member.identity, member.connection))
    }

    fn instance(&self, instance_id: &str) -> Option<&Member> {
        self.members.get(self.instances.get(instance_id.as_bytes())?)
    }

    /// A member that the rebalance is waiting for. One that has partitions to give up keeps others waiting too.
    pub fn awaited(&self) -> Option<&Identity> {
        let members = || self.members.values().filter(|_| self.epoch == self.assignment_epoch);
        let revoker = members().find(|member| member.progress.stage == Stage::Revoking);
        let member = revoker.or_else(|| members().find(|member| member.progress.epoch != self.assignment_epoch));
        member.map(|member| &member.identity)
    }

    /// A join was refused because its instance id is taken. A holder that was killed is no second process.
    pub(super) fn note_unreleased<W>(
        &self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &ConsumerGroupHeartbeatRequest,
    ) {
        if let Some(holder) = request.instance_id.as_deref().and_then(|id| self.instance(id))
            && holder.connection != caller.connection
            && turn.config.connections.is_open(holder.connection)
            && holder.expected_ms.is_some_and(|expected_ms| turn.now.monotonic_ms < expected_ms + OVERDUE_MS)
        {
            turn.note_fenced(caller, &request.member_id, &holder.identity);
        }
    }

    /// Describes those of these topics that the group reads.
    pub(super) fn changed_topics(&self, names: &BTreeSet<&str>) -> Option<String> {
        let topics = &self.subscriptions.topics;
        let read: BTreeSet<&str> = match topics.len() <= names.len() {
            true => self.subscriptions.topic_names().filter(|name| names.contains(name)).collect(),
            false => names.iter().copied().filter(|name| topics.contains_key(name.as_bytes())).collect(),
        };
        let count = |name: &str| topics[name.as_bytes()].topic.map_or(0, |topic| topic.partitions);
        changes_of_partitions(read.into_iter().map(|name| (name, count(name))))
    }
}

pub(super) fn resubscription<'a>(member: &'a Identity, before: &Subscription, after: &Subscription) -> Trigger<'a> {
    let pattern = (before.regex != after.regex).then(|| match after.regex.is_empty() {
        true => "The subscription lost its pattern.".to_owned(),
        false => format!("The subscription's pattern is now {}.", clip(&after.regex)),
    });
    let detail = pattern.or_else(|| changes_of_topics(&before.names, &after.names));
    Trigger { detail, ..Trigger::of(Cause::SubscriptionChanged, Some(member)) }
}
