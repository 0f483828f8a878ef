//! Turning a classic group into a consumer group and back, with its members and offsets.

use foldhash::HashSet;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, JoinGroupResponse};
use kafka_protocol::protocol::StrBytes;
use kohort_views::{EventKind, Protocol};

use super::classic_members::resolve;
use super::heartbeat::Refusal;
use super::members::{Update, max_size};
use super::{ConsumerGroup, Member, Owned, Profile, Progress};
use crate::classic::{self, ClassicGroup, Phase, Timeouts, embedded};
use crate::group::{Group, Membership};
use crate::history::Trigger;
use crate::turn::{Turn, keep};
use crate::{Cause, Metadata, MigrationPolicy};

impl<W> Group<W> {
    /// Makes this a consumer group, if it is not one, for a member that is about to join.
    pub(super) fn upgrade(
        &mut self,
        turn: &mut Turn<W>,
        request: &ConsumerGroupHeartbeatRequest,
    ) -> Result<(), Refusal> {
        let Membership::Classic(old) = &mut self.membership else { return Ok(()) };
        if old.members.is_empty() {
            old.erase(turn);
            self.membership = Membership::Consumer(Box::new(ConsumerGroup::create(turn)));
            return Ok(());
        }
        let refuse =
            |why| Refusal(ResponseError::GroupIdNotFound, format!("This classic group cannot be upgraded: {why}."));
        if !matches!(turn.config.consumer.migration_policy, MigrationPolicy::Bidirectional | MigrationPolicy::Upgrade) {
            return Err(refuse("group.consumer.migration.policy forbids it"));
        } else if !old.has_consumers() {
            return Err(refuse("its members are not consumers"));
        } else if old.members.len() > max_size(turn.config) {
            return Err(refuse("it is larger than group.consumer.max.size"));
        }
        let replaces = request.instance_id.as_ref().is_some_and(|id| old.instances.contains_key(id));
        if old.members.len() == max_size(turn.config) && !replaces {
            return Err(ResponseError::GroupMaxSizeReached.into());
        }
        let members = convert_members(turn.metadata, old).map_err(refuse)?;

        (0..old.members.len()).for_each(|index| old.dismiss_waiters(turn, index, ResponseError::RebalanceInProgress));
        old.erase(turn);
        turn.note_event(EventKind::ProtocolChanged { protocol: Protocol::Consumer });
        let epoch = old.generation.max(1);
        let mut group = ConsumerGroup {
            epoch,
            assignment_epoch: epoch,
            assignment_wall_ms: turn.now.wall_ms,
            ..Default::default()
        };
        for member in members {
            turn.record(|records, group_id| records.whole_member(group_id, &member));
            group.restore(turn.metadata, member);
        }
        group.topics_hash = group.subscriptions.hash;
        group.record_epochs(turn);
        group.resume(turn);
        // An unfinished rebalance leaves no sound target. A newcomer with topics raises the epoch by itself.
        let sound = old.phase == Phase::Stable && group.held.len() == group.subscriptions.partitions;
        let subscribes = request.subscribed_topic_names.as_ref().is_some_and(|names| !names.is_empty());
        if !sound && (replaces || !subscribes) {
            turn.note_cause(Trigger::of(Cause::Upgraded, None));
            group.raise_epoch(turn);
        }
        self.membership = Membership::Consumer(Box::new(group));
        Ok(())
    }

    /// Makes this a classic group again once its last KIP-848 member has gone.
    pub fn downgrade_if_all_classic(&mut self, turn: &mut Turn<W>) {
        self.downgrade(turn, None);
    }

    /// The same, after a classic member has joined, perhaps in that last member's place. Returns its response.
    pub fn downgrade_for_joiner(
        &mut self,
        turn: &mut Turn<W>,
        version: i16,
        response: JoinGroupResponse,
    ) -> JoinGroupResponse {
        self.downgrade(turn, Some(&response.member_id).filter(|_| response.error_code == 0));
        if let Membership::Classic(group) = &self.membership
            && group.phase == Phase::Stable
            && let Some(index) = group.members.get_index_of(&response.member_id)
        {
            return group.takeover_response(index, version, StrBytes::new());
        }
        response
    }

    fn downgrade(&mut self, turn: &mut Turn<W>, joiner: Option<&StrBytes>) {
        let Membership::Consumer(old) = &self.membership else { return };
        let allowed = matches!(
            turn.config.consumer.migration_policy,
            MigrationPolicy::Bidirectional | MigrationPolicy::Downgrade
        );
        let size = old.members.len();
        if size == 0 || old.classic.members < size || !allowed || size > turn.config.max_size {
            return;
        }
        old.erase(turn);
        turn.note_event(EventKind::ProtocolChanged { protocol: Protocol::Classic });
        let mut group = ClassicGroup::default();
        // Members that are up to date keep their generation, and so can still commit.
        (group.phase, group.generation) = (Phase::Stable, old.assignment_epoch);
        group.protocol_type = embedded::PROTOCOL_TYPE.into();
        for member in old.members.values() {
            let profile = member.profile.classic.as_ref().expect("all were counted as classic");
            let timeouts = Timeouts::new(profile.session_timeout_ms, member.profile.rebalance_timeout_ms);
            let mut converted = classic::Member::new(member.identity.clone(), timeouts, profile.protocols.clone());
            converted.assignment = member.classic_assignment(turn.metadata, &profile.protocols);
            group.insert(converted);
        }
        group.protocol = group.elect_protocol();
        // Some member must learn that it leads. Only one that is joining can be told without a rebalance.
        let unanimous = group.members.values().all(|member| member.protocols.names().next() == group.protocol.as_ref());
        match joiner.filter(|_| unanimous && old.is_stable()) {
            Some(member_id) => group.leader = Some(keep(member_id)),
            None => {
                turn.note_cause(Trigger::of(Cause::Downgraded, None));
                group.rebalance(turn);
            }
        }
        group.record(turn);
        group.resume(turn);
        self.membership = Membership::Classic(Box::new(group));
    }
}

fn convert_members<W>(metadata: &dyn Metadata, group: &ClassicGroup<W>) -> Result<Vec<Member>, &'static str> {
    const UNREADABLE: &str = "a member's subscription or assignment cannot be read";
    let (mut members, mut assigned, mut owned) = (Vec::new(), Vec::new(), Vec::new());
    for member in group.members.values() {
        let subscription =
            embedded::subscription(member.protocols.metadata(group.protocol.as_deref())).ok_or(UNREADABLE)?;
        let assignment = embedded::assignment(&member.assignment).ok_or(UNREADABLE)?;
        // librdkafka's leader gives each member its own user data back, which tells it nothing.
        if !assignment.user_data.is_empty() && assignment.user_data != subscription.user_data {
            return Err("its assignor keeps user data, which would be lost");
        }
        assigned.push(resolve(metadata, &assignment.partitions));
        owned.push(resolve(metadata, &subscription.owned));
        let profile =
            Update::classic(&subscription, member.timeouts, member.protocols.clone()).apply(&Profile::default());
        members.push(Member::new(member.identity.clone(), profile));
    }
    // In the middle of a cooperative rebalance, a member may still be reading partitions that no assignment shows.
    let (mut taken, epoch) = (HashSet::default(), group.generation);
    let mut holdings = vec![Vec::new(); members.len()];
    for claims in [assigned, owned] {
        for (holding, claim) in holdings.iter_mut().zip(claims) {
            holding.extend(claim.into_iter().filter(|partition| taken.insert(*partition)));
        }
    }
    for (member, mut holding) in members.iter_mut().zip(holdings) {
        holding.sort_unstable();
        let assigned = holding.iter().map(|&partition| Owned { partition, since_epoch: epoch }).collect();
        member.progress = Progress { epoch, previous_epoch: epoch, assigned, ..Progress::default() };
        member.target = holding.into();
    }
    Ok(members)
}
