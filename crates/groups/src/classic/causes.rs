//! What a classic group tells its history. A JoinGroup seldom says why it was sent, so that is worked out here.

use std::collections::BTreeMap;

use kafka_protocol::protocol::StrBytes;
use kohort_views::Cause;

use super::{ClassicGroup, Member, Phase, Protocols, embedded};
use crate::group::Subscribed;
use crate::history::{Holding, Seat, Trigger, changes_of_partitions, changes_of_topics};
use crate::turn::Turn;
use crate::{Caller, Identity};

/// Clients see a new topic at their next refresh of metadata, by default within a third of this.
const NEW_TOPIC_MS: i64 = 15 * 60 * 1000;
/// The Java client's reason when its topics' partitions differ from those that it assigned.
const METADATA_CHANGED: &str = "cached metadata has changed";

/// The last change of partitions that a member found. Each librdkafka member finds it for itself, and joins again.
pub(super) struct Discovery {
    at_ms: i64,
    member_id: StrBytes,
    detail: Option<String>,
}

impl<W> ClassicGroup<W> {
    pub fn holding(&self, member: &Member<W>) -> Holding {
        if self.has_consumers() { Holding::Assignment(member.assignment.clone()) } else { Holding::Unknown }
    }

    pub(super) fn seat<'a>(&self, member: &'a Member<W>) -> Seat<'a> {
        Seat {
            identity: &member.identity,
            holding: self.holding(member),
            subscription_hash: subscription_hash(&member.protocols),
            connection: member.connection,
            joined_wall_ms: member.joined_wall_ms,
            session_deadline_ms: member.session_deadline_ms,
            session_timeout_ms: member.timeouts.session_ms,
            rebalance_timeout_ms: member.timeouts.rebalance_ms,
            is_classic: true,
        }
    }

    /// The member that has this instance id, and its connection.
    pub fn holder(&self, instance_id: &str) -> Option<(&Identity, u64)> {
        let member = self.members.get(self.instances.get(instance_id.as_bytes())?)?;
        Some((&member.identity, member.connection))
    }

    pub(super) fn waits_for(&self, index: usize) -> bool {
        match self.phase {
            Phase::Joining => self.members[index].join.is_none(),
            Phase::Syncing => self.is_leader(index),
            Phase::Stable | Phase::Empty => self.members[index].holds.revokes,
        }
    }

    /// A member that the rebalance is waiting for.
    pub fn awaited(&self) -> Option<&Identity> {
        (0..self.members.len()).find(|&index| self.waits_for(index)).map(|index| &self.members[index].identity)
    }

    /// Says why the member at `index` joins again, with `offer` in the place of what it has.
    pub(super) fn note_rejoin(&mut self, turn: &mut Turn<W>, index: usize, offer: &Protocols, reason: Option<&str>) {
        let member = &self.members[index];
        let trigger = self.new_topics(turn, member, offer).or_else(|| {
            // Every member joins for each round of a rebalance, which is no further cause.
            (!turn.is_rebalancing()).then(|| self.same_topics(turn, reason.filter(|reason| !reason.is_empty())))
        });
        let Some(mut trigger) = trigger else { return };
        let (at_ms, member_id) = (turn.now.wall_ms, &member.identity.member_id);
        if trigger.cause == Cause::PartitionsChanged {
            let found = Discovery { at_ms, member_id: member_id.clone(), detail: trigger.detail.clone() };
            self.discovery = Some(Box::new(found));
        } else if let Some(found) = &self.discovery
            && trigger.cause == Cause::MemberRejoined
            && reason.is_none_or(str::is_empty)
            && found.member_id != *member_id
            && at_ms - found.at_ms < NEW_TOPIC_MS
        {
            let detail = found.detail.clone();
            trigger = Trigger { is_inferred: true, detail, ..Trigger::of(Cause::PartitionsChanged, None) };
        }
        turn.note_cause(Trigger { member: Some(&member.identity), reason, ..trigger });
    }

    /// The cause, if `offer` names other topics than the member did. A pattern arrives as the topics that it matches.
    pub(super) fn new_topics(&self, turn: &Turn<W>, member: &Member<W>, offer: &Protocols) -> Option<Trigger<'static>> {
        let [before, after] = [&member.protocols, offer].map(|offer| offer.metadata(self.protocol.as_deref()));
        if !self.has_consumers() || before == after {
            return None;
        }
        let (before, after) = match (embedded::topics(before), embedded::topics(after)) {
            (Some(before), Some(after)) => (before, after),
            (None, None) => return None,
            _ => return Some(Trigger::of(Cause::SubscriptionChanged, None)),
        };
        let detail = Some(changes_of_topics(&before, &after)?);
        let gained = after.iter().filter(|name| before.binary_search(name).is_err());
        let lost = before.iter().filter(|name| after.binary_search(name).is_err());
        let new_since_ms = member.joined_wall_ms.max(turn.now.wall_ms - NEW_TOPIC_MS);
        if gained.clone().all(|name| turn.metadata.topic_created_at_ms(name).is_some_and(|ms| ms > new_since_ms))
            && lost.clone().all(|name| turn.metadata.topic(name).is_none())
        {
            let detail = changes_of_partitions(gained.chain(lost).map(|name| (*name, partition_count(turn, name))));
            return Some(Trigger { is_inferred: true, detail, ..Trigger::of(Cause::PartitionsChanged, None) });
        }
        Some(Trigger { detail, ..Trigger::of(Cause::SubscriptionChanged, None) })
    }

    fn same_topics(&self, turn: &Turn<W>, reason: Option<&str>) -> Trigger<'static> {
        if reason.is_none() && self.was_assigned_blindly(turn) {
            let detail = Some("The leader had assigned nothing, as it may before it knows its topics.".to_owned());
            return Trigger { is_inferred: true, detail, ..Trigger::of(Cause::MemberRejoined, None) };
        }
        let is_stated = reason.is_some_and(|reason| reason.starts_with(METADATA_CHANGED));
        let detail = (is_stated || reason.is_none()).then(|| self.outgrown_topics(turn)).flatten();
        match is_stated || detail.is_some() {
            true => Trigger { is_inferred: !is_stated, detail, ..Trigger::of(Cause::PartitionsChanged, None) },
            false => Trigger::of(Cause::MemberRejoined, None),
        }
    }

    /// Whether nobody got a partition of topics that were there before the members. kafka-python starts so.
    fn was_assigned_blindly(&self, turn: &Turn<W>) -> bool {
        let has_nothing = |member: &Member<W>| {
            embedded::assignment(&member.assignment)
                .is_some_and(|it| it.partitions.iter().all(|(_, all)| all.is_empty()))
        };
        if !self.members.values().all(has_nothing) {
            return false;
        }
        let Subscribed::Topics(topics) = self.subscribed() else { return false };
        let joined_ms = self.members.values().map(|member| member.joined_wall_ms).min();
        topics
            .into_iter()
            .any(|name| partition_count(turn, name) > 0 && turn.metadata.topic_created_at_ms(name) <= joined_ms)
    }

    /// Names the subscribed topics whose partitions are not those of the assignment.
    fn outgrown_topics(&self, turn: &Turn<W>) -> Option<String> {
        let Subscribed::Topics(topics) = self.subscribed() else { return None };
        let mut assigned: BTreeMap<_, i32> = topics.into_iter().map(|name| (name, 0)).collect();
        for member in self.members.values() {
            for (topic, partitions) in embedded::assignment(&member.assignment)?.partitions {
                if let (Some(count), Some(last)) = (assigned.get_mut(topic), partitions.iter().max()) {
                    *count = last.saturating_add(1).max(*count);
                }
            }
        }
        let now = assigned.into_iter().map(|(name, assigned)| (name, assigned, partition_count(turn, name)));
        changes_of_partitions(now.filter(|(_, assigned, now)| assigned != now).map(|(name, _, now)| (name, now)))
    }

    /// The static member at `index` is about to be replaced by `successor`.
    pub(super) fn note_succession(&self, turn: &mut Turn<W>, caller: &Caller, index: usize, successor: &Identity) {
        let old = &self.members[index];
        turn.note_replacement(successor, &old.identity);
        if old.connection == caller.connection {
            // The same process, which had fallen silent.
            turn.note_absence(&self.seat(old), Cause::SessionTimeout);
        } else if (old.join.is_some() || old.sync.is_some() || old.holds.is_holding())
            && turn.config.connections.is_open(old.connection)
        {
            // The answer to its waiting request stops it for good, so no later one will show that it was running.
            let Identity { member_id, client_id, client_host, .. } = &old.identity;
            let fenced = Caller { client_id, client_host, connection: old.connection, ..*caller };
            turn.note_fenced(&fenced, member_id, successor);
        }
    }
}

pub(super) fn subscription_hash(offer: &Protocols) -> u64 {
    Seat::hash(embedded::topics(offer.metadata(None)))
}

fn partition_count<W>(turn: &Turn<W>, topic: &str) -> i32 {
    turn.metadata.topic(topic).map_or(0, |topic| topic.partitions)
}
