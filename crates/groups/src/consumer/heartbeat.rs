//! ConsumerGroupHeartbeat, with which a member joins, stays, reports its partitions and leaves.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest as Request, ConsumerGroupHeartbeatResponse as Response};
use kafka_protocol::protocol::StrBytes;

use super::members::Update;
use super::patterns::CompiledRegex;
use super::reconcile::{Reported, find};
use super::{ConsumerGroup, Progress, Stage, TopicPartition};
use crate::classic::identify;
use crate::config::MAX_STRING_BYTES;
use crate::coordinator::Wait;
use crate::group::{Group, Membership};
use crate::history::Seat;
use crate::turn::{NEVER, Turn, keep};
use crate::{Caller, Cause, Config, Coordinator, Reply, Step};

const JOIN: i32 = 0;
const LEAVE: i32 = -1;
/// A static member leaves, and its partitions wait for its return.
const STEP_AWAY: i32 = -2;

/// An error, with the message that this API carries.
pub(super) struct Refusal(pub ResponseError, pub String);

impl From<ResponseError> for Refusal {
    fn from(error: ResponseError) -> Self {
        let message = match error {
            ResponseError::UnknownMemberId => "The group has no such member. Join again with epoch 0.",
            ResponseError::FencedInstanceId => "Another member has taken over this instance id.",
            ResponseError::UnreleasedInstanceId => "Another member is still using this instance id.",
            ResponseError::FencedMemberEpoch => "The member epoch is not the current one. Join again with epoch 0.",
            ResponseError::GroupMaxSizeReached => "The group is at its limit of members, regexes or subscribed bytes.",
            ResponseError::PolicyViolation => "The coordinator is at its limit of groups.",
            ResponseError::InvalidGroupId => "The group id is too long.",
            _ => "There is no consumer group with this id.",
        };
        Self(error, message.to_owned())
    }
}

impl<W> Coordinator<W> {
    /// Compiles the request's regex, if any, within the step.
    pub fn consumer_heartbeat(&mut self, step: &mut Step<W>, caller: &Caller, request: &Request) -> Reply<Response> {
        self.compiled_consumer_heartbeat(step, caller, request, CompiledRegex::of(request))
    }

    /// `compiled` is [`CompiledRegex::of`] this request.
    pub fn compiled_consumer_heartbeat(
        &mut self,
        step: &mut Step<W>,
        caller: &Caller,
        request: &Request,
        compiled: Option<CompiledRegex>,
    ) -> Reply<Response> {
        let prepared = check(&self.config, caller, request).and_then(|()| {
            let update = read_update(request, compiled)?;
            let index = match request.member_epoch {
                JOIN => self.find_or_create(&request.group_id)?,
                _ => self.find(&request.group_id).ok_or(ResponseError::GroupIdNotFound)?,
            };
            Ok((index, update))
        });
        let outcome = match prepared {
            Err(refusal) => self.absent(Err(refusal)),
            Ok((index, update)) => self.visit(step, index, Wait::Membership, |group, turn| {
                group.consumer_heartbeat(turn, caller, request, update)
            }),
        };
        if let (JOIN, Err(Refusal(error, message))) = (request.member_epoch, &outcome.response) {
            self.note_refused_join(step, &request.group_id, caller, *error, || message.clone());
        }
        outcome.map(|outcome| {
            outcome.unwrap_or_else(|Refusal(error, message)| {
                Response::default().with_error_code(error.code()).with_error_message(Some(message.into()))
            })
        })
    }
}

fn read_update(request: &Request, compiled: Option<CompiledRegex>) -> Result<Update<'_>, Refusal> {
    let pattern = compiled.map(|compiled| compiled.0).transpose().map_err(|reason| {
        Refusal(ResponseError::InvalidRegularExpression, format!("SubscribedTopicRegex cannot be used: {reason}."))
    })?;
    let names = request.subscribed_topic_names.as_ref().map(|names| {
        let mut names: Vec<_> = names.iter().map(|name| name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        names
    });
    Ok(Update {
        instance_id: request.instance_id.as_deref(),
        rack_id: request.rack_id.as_deref(),
        rebalance_timeout_ms: Some(request.rebalance_timeout_ms).filter(|&ms| ms != -1),
        names,
        regex: request.subscribed_topic_regex.as_deref(),
        pattern,
        assignor: request.server_assignor.as_deref(),
        classic: None,
    })
}

fn check(config: &Config, caller: &Caller, request: &Request) -> Result<(), Refusal> {
    let blank = |text: &StrBytes| text.trim().is_empty();
    let joins = request.member_epoch == JOIN;
    let names = || request.subscribed_topic_names.iter().flatten().map(|name| &name.0);
    let ids = [&request.member_id].into_iter().chain(&request.instance_id).chain(&request.rack_id);
    let fault = if blank(&request.member_id) && (caller.version >= 1 || !joins) {
        "MemberId is empty."
    } else if blank(&request.group_id) {
        "GroupId is empty."
    } else if request.instance_id.iter().chain(&request.rack_id).any(blank) {
        "InstanceId and RackId may be null, but not empty."
    } else if joins && request.rebalance_timeout_ms == -1 {
        "A joining member must give RebalanceTimeoutMs."
    } else if joins && !request.topic_partitions.as_ref().is_some_and(Vec::is_empty) {
        "A joining member must give an empty list as TopicPartitions."
    } else if joins && request.subscribed_topic_names.is_none() && request.subscribed_topic_regex.is_none() {
        "A joining member must give SubscribedTopicNames or SubscribedTopicRegex."
    } else if request.member_epoch == STEP_AWAY && request.instance_id.is_none() {
        "Only a member with an InstanceId may leave with epoch -2."
    } else if request.member_epoch < STEP_AWAY {
        "MemberEpoch is below -2."
    } else if ids.chain(names()).any(|text| text.len() > MAX_STRING_BYTES) {
        "An id or a name is longer than 32767 bytes."
    } else if names().map(|name| name.len() + size_of::<StrBytes>()).sum::<usize>()
        > config.limits.member_metadata_bytes
    {
        "SubscribedTopicNames is too long."
    } else {
        let offered = &config.consumer.assignors;
        return match &request.server_assignor {
            Some(name) if !offered.iter().any(|offered| name == offered.as_str()) => {
                let name: String = name.chars().take(100).collect();
                let message = format!("There is no assignor {name:?}. This broker has: {}.", offered.join(", "));
                Err(Refusal(ResponseError::UnsupportedAssignor, message))
            }
            _ => Ok(()),
        };
    };
    Err(Refusal(ResponseError::InvalidRequest, fault.to_owned()))
}

impl<W> Group<W> {
    fn consumer_heartbeat(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &Request,
        update: Update,
    ) -> Result<Response, Refusal> {
        if request.member_epoch == JOIN {
            self.upgrade(turn, request)?;
        }
        let Membership::Consumer(group) = &mut self.membership else {
            return Err(ResponseError::GroupIdNotFound.into());
        };
        let outcome = match request.member_epoch {
            LEAVE | STEP_AWAY => group.leave(turn, request),
            _ => group.heartbeat(turn, caller, request, update),
        };
        match outcome {
            Err(ResponseError::UnreleasedInstanceId) => group.note_unreleased(turn, caller, request),
            Err(_) if request.member_epoch < JOIN => turn.note_late_leave(caller),
            Err(_) => self.note_if_fenced(turn, caller, &request.member_id, request.instance_id.as_deref()),
            Ok(_) => {}
        }
        self.downgrade_if_all_classic(turn);
        Ok(outcome?)
    }
}

impl ConsumerGroup {
    fn heartbeat<W>(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &Request,
        update: Update,
    ) -> Result<Response, ResponseError> {
        let reported: Option<Vec<_>> = request.topic_partitions.as_ref().map(|topics| {
            let topics = topics.iter();
            topics
                .flat_map(|t| t.partitions.iter().map(|&partition| TopicPartition { topic: t.topic_id, partition }))
                .collect()
        });
        let member_id = match request.member_id.is_empty() {
            true => keep(&turn.random_uuid().to_string()),
            false => request.member_id.clone(),
        };
        let is_full = update.rebalance_timeout_ms.is_some()
            && (update.names.is_some() || update.regex.is_some())
            && reported.is_some();
        // librdkafka hangs up on a reply that takes longer than the interval, and sends the same request again.
        let gave_up_at = self.members.get(&request.member_id).filter(|member| {
            !caller.is_patient && request.member_epoch != JOIN && ![0, caller.connection].contains(&member.connection)
        });
        let gave_up_at = gave_up_at.map(|member| member.progress.epoch);
        let gave_up = gave_up_at.is_some();
        let known = self.check_member(request, reported.as_deref(), gave_up)?;
        let index = self.admit(turn, caller, known, &member_id, update)?;
        if request.member_epoch == JOIN {
            turn.note_return(caller, || Seat::hash(&self.members[index].profile.subscription));
        }
        self.update_target(turn);
        // It catches up first, or another lost reply would leave it two epochs behind.
        let is_behind = gave_up_at.is_some_and(|epoch| epoch != request.member_epoch);
        let changed = !is_behind && self.reconcile(turn, index, reported.as_deref());
        self.report_load(turn);

        let (own, defaults) = (turn.metadata.group_config(turn.group_id), &turn.config.consumer);
        let session_ms = own.session_timeout_ms.unwrap_or(defaults.session_timeout_ms);
        let interval_ms = own.heartbeat_interval_ms.or(defaults.heartbeat_interval_ms);
        let least_ms = if caller.is_patient { 0 } else { self.members[index].safe_interval_ms(turn.now.monotonic_ms) };
        let interval_ms = interval_ms.unwrap_or_else(|| self.budgeted_interval_ms(turn, least_ms, session_ms));
        let member = &mut self.members[index];
        member.connection = caller.connection;
        member.renew_session(turn, session_ms);
        member.expected_ms = Some(turn.now.monotonic_ms + interval_ms.max(0) as u64);
        if member.progress.stage != Stage::Revoking {
            // It may have had a classic member's deadline until now.
            member.rebalance_deadline_ms = NEVER;
        }
        Ok(Response::default()
            .with_member_id(Some(member_id))
            .with_member_epoch(member.progress.epoch)
            .with_heartbeat_interval_ms(interval_ms)
            .with_assignment((is_full || changed || gave_up).then(|| assignment(&member.progress))))
    }

    /// Finds the member that this request continues, if any.
    fn check_member(
        &self,
        request: &Request,
        reported: Reported,
        gave_up: bool,
    ) -> Result<Option<usize>, ResponseError> {
        if request.member_epoch == JOIN {
            let known = self.find_joiner(&request.member_id, request.instance_id.as_deref())?;
            // A classic static member does not leave when it stops, so it may be replaced at any time.
            let in_use = known.map(|index| &self.members[index]).is_some_and(|member| {
                member.identity.member_id != request.member_id
                    && member.progress.epoch != STEP_AWAY
                    && member.profile.classic.is_none()
            });
            return if in_use { Err(ResponseError::UnreleasedInstanceId) } else { Ok(known) };
        }
        let index = identify(&self.members, &self.instances, &request.member_id, request.instance_id.as_deref())?;
        let progress = &self.members[index].progress;
        // The reply that raised its epoch may have been lost. That is harmless if it has nothing it should not have.
        let missed_a_reply = || {
            request.member_epoch == progress.previous_epoch
                && request.member_epoch < progress.epoch
                && reported.map_or(gave_up, |reported| reported.iter().all(|p| find(&progress.assigned, *p).is_some()))
        };
        if request.member_epoch == progress.epoch || missed_a_reply() {
            Ok(Some(index))
        } else {
            Err(ResponseError::FencedMemberEpoch)
        }
    }

    fn leave<W>(&mut self, turn: &mut Turn<W>, request: &Request) -> Result<Response, ResponseError> {
        let index = identify(&self.members, &self.instances, &request.member_id, request.instance_id.as_deref())?;
        if request.member_epoch == STEP_AWAY {
            let member = &mut self.members[index];
            turn.note_absence(&member.seat(turn), Cause::MemberLeft);
            member.rebalance_deadline_ms = NEVER;
            let away =
                Progress { epoch: STEP_AWAY, stage: Stage::Stable, revoking: Vec::new(), ..member.progress.clone() };
            self.set_progress(turn, index, away);
        } else {
            self.evict(turn, index, Cause::MemberLeft);
            self.raise_epoch(turn);
        }
        Ok(Response::default().with_member_id(Some(request.member_id.clone())).with_member_epoch(request.member_epoch))
    }
}

fn assignment(progress: &Progress) -> Assignment {
    let topics = super::by_topic(&progress.assigned).map(|(topic_id, partitions)| {
        TopicPartitions::default().with_topic_id(topic_id).with_partitions(super::indices(partitions).collect())
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
