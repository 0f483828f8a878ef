//! Members that speak the classic protocol inside a consumer group, during a migration.
//!
//! Each one rebalances alone. Its generation is its member epoch; it joins as a follower, which reports what it owns,
//! and its SyncGroup gets what the coordinator assigned.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::{
    HeartbeatRequest, JoinGroupRequest, JoinGroupResponse, SyncGroupRequest, SyncGroupResponse,
};
use kafka_protocol::protocol::StrBytes;

use super::members::{Update, max_size};
use super::{ClassicProfile, ConsumerGroup, Member, Stage, TopicPartition, by_topic, indices};
use crate::classic::embedded::{self, PROTOCOL_TYPE};
use crate::classic::{Protocols, Timeouts, identify, identify_leaver, new_member_id};
use crate::group::Claim;
use crate::history::{Departure, Seat};
use crate::refusals::join_error;
use crate::turn::{NEVER, Turn};
use crate::{Caller, Metadata, MigrationPolicy};

/// Looks the topics up, and leaves out partitions that do not exist.
pub(super) fn resolve(metadata: &dyn Metadata, partitions: &embedded::Partitions) -> Vec<TopicPartition> {
    let topics = partitions.iter().filter_map(|(name, partitions)| Some((metadata.topic(name)?, partitions)));
    let resolved = topics.flat_map(|(topic, partitions)| {
        let existing = partitions.iter().filter(move |partition| topic.has(**partition));
        existing.map(move |&partition| TopicPartition { topic: topic.id, partition })
    });
    resolved.collect()
}

impl<'a> Update<'a> {
    pub(super) fn classic(subscription: &embedded::Subscription<'a>, timeouts: Timeouts, protocols: Protocols) -> Self {
        Self {
            instance_id: None,
            rack_id: subscription.rack_id.filter(|rack_id| !rack_id.is_empty()),
            rebalance_timeout_ms: Some(timeouts.rebalance_ms),
            names: Some(subscription.topics.clone()),
            regex: Some(""),
            pattern: None,
            assignor: None,
            classic: Some(ClassicProfile { session_timeout_ms: timeouts.session_ms, protocols }),
        }
    }
}

impl Member {
    /// Its assigned partitions, in the consumer protocol at the version of its subscription.
    pub(super) fn classic_assignment(&self, metadata: &dyn Metadata, protocols: &Protocols) -> Bytes {
        let topics =
            by_topic(&self.progress.assigned).filter_map(|(id, run)| Some((metadata.topic_name(id)?, indices(run))));
        embedded::write_assignment(protocols.metadata(None), &topics.collect::<Vec<_>>())
    }

    fn heard_classic<W>(&mut self, turn: &mut Turn<W>, caller: &Caller) {
        self.connection = caller.connection;
        self.renew_session(turn, 0);
    }

    fn ask_to_rejoin<W>(&mut self, turn: &mut Turn<W>) -> ResponseError {
        self.rebalance_deadline_ms = self.rebalance_deadline_ms.min(turn.deadline(self.profile.rebalance_timeout_ms));
        ResponseError::RebalanceInProgress
    }
}

impl ConsumerGroup {
    pub fn classic_join<W>(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &JoinGroupRequest,
    ) -> JoinGroupResponse {
        self.try_classic_join(turn, caller, request).unwrap_or_else(|error| {
            turn.note_refused_join(caller, error, || self.classic.misfit(PROTOCOL_TYPE, request));
            join_error(caller.version, StrBytes::new(), error)
        })
    }

    fn try_classic_join<W>(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &JoinGroupRequest,
    ) -> Result<JoinGroupResponse, ResponseError> {
        let instance_id = request.group_instance_id.as_deref();
        let is_new = request.member_id.is_empty();
        let known = match instance_id {
            Some(_) if !is_new => Some(identify(&self.members, &self.instances, &request.member_id, instance_id)?),
            _ => self.find_joiner(&request.member_id, instance_id)?,
        };
        if known.is_none() && self.members.len() >= max_size(turn.config) {
            return Err(ResponseError::GroupMaxSizeReached);
        }
        let protocols = Protocols::of(request);
        let welcome = turn.config.consumer.migration_policy != MigrationPolicy::Disabled
            || known.is_some_and(|index| self.members[index].profile.classic.is_some());
        let fits = welcome
            && request.protocol_type.as_str() == PROTOCOL_TYPE
            && self.classic.first_shared(&protocols).is_some();
        let first = request.protocols.first().filter(|_| fits).ok_or(ResponseError::InconsistentGroupProtocol)?;
        let subscription = embedded::subscription(&first.metadata).ok_or(ResponseError::InconsistentGroupProtocol)?;

        let member_id = if is_new { new_member_id(turn, caller, instance_id) } else { request.member_id.clone() };
        if is_new && instance_id.is_none() && caller.version >= 4 {
            return Ok(join_error(caller.version, member_id, ResponseError::MemberIdRequired));
        }
        let timeouts = Timeouts::new(request.session_timeout_ms, request.rebalance_timeout_ms);
        let update = Update { instance_id, ..Update::classic(&subscription, timeouts, protocols) };
        let index = self.admit(turn, caller, known, &member_id, update)?;
        turn.note_return(caller, || Seat::hash(&self.members[index].profile.subscription));
        self.update_target(turn);
        self.reconcile(turn, index, Some(&resolve(turn.metadata, &subscription.owned)));
        self.report_load(turn);

        let member = &mut self.members[index];
        member.heard_classic(turn, caller);
        member.rebalance_deadline_ms = turn.deadline(timeouts.rebalance_ms);
        Ok(JoinGroupResponse::default()
            .with_member_id(member_id)
            .with_generation_id(member.progress.epoch)
            .with_protocol_type(Some(PROTOCOL_TYPE.into()))
            .with_protocol_name(Some(first.name.clone())))
    }

    pub fn classic_sync<W>(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &SyncGroupRequest,
    ) -> Result<SyncGroupResponse, ResponseError> {
        let index =
            self.classic_member(&Claim::new(&request.member_id, &request.group_instance_id, request.generation_id))?;
        self.update_target(turn);
        let member = &mut self.members[index];
        let protocols = &member.profile.classic.as_ref().expect("it was just checked").protocols;
        // If it joined just before the upgrade, it names the protocol that won the vote, which need not be its first.
        if request.protocol_type.as_deref().is_some_and(|named| named != PROTOCOL_TYPE)
            || request.protocol_name.as_ref().is_some_and(|named| !protocols.names().any(|name| name == named))
        {
            return Err(ResponseError::InconsistentGroupProtocol);
        }
        // A member that has partitions to give up stays behind until it has, so it must get its assignment.
        if member.progress.epoch < self.assignment_epoch && member.progress.stage != Stage::Revoking {
            return Err(member.ask_to_rejoin(turn));
        }
        let assignment = member.classic_assignment(turn.metadata, protocols);
        member.heard_classic(turn, caller);
        member.rebalance_deadline_ms = NEVER;
        Ok(SyncGroupResponse::default()
            .with_protocol_type(request.protocol_type.clone())
            .with_protocol_name(request.protocol_name.clone())
            .with_assignment(assignment))
    }

    pub fn classic_heartbeat<W>(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &HeartbeatRequest,
    ) -> Result<(), ResponseError> {
        let index =
            self.classic_member(&Claim::new(&request.member_id, &request.group_instance_id, request.generation_id))?;
        self.update_target(turn);
        let progress = &self.members[index].progress;
        let has_news = match progress.stage {
            _ if progress.epoch < self.assignment_epoch => true,
            Stage::Stable => false,
            Stage::Revoking => true,
            Stage::Waiting => !self.is_blocked(index),
        };
        let member = &mut self.members[index];
        member.heard_classic(turn, caller);
        if has_news { Err(member.ask_to_rejoin(turn)) } else { Ok(()) }
    }

    /// Administrators remove members of both kinds this way.
    pub fn classic_leave<W>(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        leavers: &[MemberIdentity],
    ) -> Vec<Result<(), ResponseError>> {
        let size = self.members.len();
        let outcomes = leavers.iter().map(|leaver| {
            let index = identify_leaver(&self.members, &self.instances, leaver)?;
            self.evict(turn, index, Departure::asked(caller, leaver, &self.members[index].identity));
            Ok(())
        });
        let outcomes = outcomes.collect();
        if self.members.len() < size {
            self.raise_epoch(turn);
        }
        outcomes
    }

    fn classic_member(&self, claim: &Claim) -> Result<usize, ResponseError> {
        let index = identify(&self.members, &self.instances, claim.member_id, claim.instance_id)?;
        let member = &self.members[index];
        member.profile.classic.as_ref().ok_or(ResponseError::UnknownMemberId)?;
        if member.progress.epoch == claim.generation { Ok(index) } else { Err(ResponseError::IllegalGeneration) }
    }
}
