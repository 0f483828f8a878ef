//! OffsetCommit.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use kafka_protocol::protocol::StrBytes;

use super::{Offset, Offsets};
use crate::config::MAX_STRING_BYTES;
use crate::consumer::TopicPartition;
use crate::coordinator::Wait;
use crate::group::{Claim, Membership};
use crate::history::Reset;
use crate::refusals::code;
use crate::turn::Turn;
use crate::{Caller, Coordinator, Metadata, Reply, Step, Topic};

/// A request's topic, looked up.
struct Resolved<'a> {
    request: &'a OffsetCommitRequestTopic,
    name: StrBytes,
    topic: Result<Topic, ResponseError>,
}

impl<'a> Resolved<'a> {
    fn new(metadata: &dyn Metadata, version: i16, request: &'a OffsetCommitRequestTopic) -> Self {
        let (name, unknown) = match version {
            ..10 => (request.name.0.clone(), ResponseError::UnknownTopicOrPartition),
            _ => (metadata.topic_name(request.topic_id).unwrap_or_default(), ResponseError::UnknownTopicId),
        };
        Self { request, topic: metadata.topic(&name).ok_or(unknown), name }
    }

    fn check(&self, partition: &OffsetCommitRequestPartition) -> Result<Topic, ResponseError> {
        Some(self.topic?)
            .filter(|topic| topic.has(partition.partition_index))
            .ok_or(ResponseError::UnknownTopicOrPartition)
    }

    /// About the size of its records, each of which repeats the group's id and the topic's name.
    fn records_bytes(&self, group_id: &str) -> usize {
        const FIXED_BYTES: usize = 64;
        let metadata = self.request.partitions.iter().filter_map(|partition| partition.committed_metadata.as_ref());
        self.request.partitions.len() * (FIXED_BYTES + group_id.len() + self.name.len())
            + metadata.map(|text| text.len()).sum::<usize>()
    }

    /// Those that exist.
    fn partitions(&self) -> impl Iterator<Item = TopicPartition> {
        self.request
            .partitions
            .iter()
            .filter_map(|p| Some(TopicPartition { topic: self.check(p).ok()?.id, partition: p.partition_index }))
    }

    /// Asks `outcome` about each partition that exists.
    fn respond(
        &self,
        mut outcome: impl FnMut(Topic, &OffsetCommitRequestPartition) -> Result<(), ResponseError>,
    ) -> OffsetCommitResponseTopic {
        let partitions = self.request.partitions.iter().map(|partition| {
            OffsetCommitResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(code(self.check(partition).and_then(|topic| outcome(topic, partition))))
        });
        OffsetCommitResponseTopic::default()
            .with_name(self.request.name.clone())
            .with_topic_id(self.request.topic_id)
            .with_partitions(partitions.collect())
    }
}

impl<W> Coordinator<W> {
    pub fn commit_offsets(
        &mut self,
        step: &mut Step<W>,
        caller: &Caller,
        request: &OffsetCommitRequest,
    ) -> Reply<OffsetCommitResponse> {
        self.commit_or_stage(step, caller, request, None)
    }

    /// With a `stager`, the offsets wait for that producer's [marker](Self::mark), and the host must write the step's
    /// records in its transaction.
    pub fn commit_or_stage(
        &mut self,
        step: &mut Step<W>,
        caller: &Caller,
        request: &OffsetCommitRequest,
        stager: Option<i64>,
    ) -> Reply<OffsetCommitResponse> {
        let topics: Vec<_> = request.topics.iter().map(|t| Resolved::new(step.metadata, caller.version, t)).collect();
        let claim = Claim::new(&request.member_id, &request.group_instance_id, request.generation_id_or_member_epoch);
        let claim = Claim { stager, ..claim };
        let refuse = |error| topics.iter().map(|topic| topic.respond(|_, _| Err(error))).collect();
        let size_bytes: usize = topics.iter().map(|topic| topic.records_bytes(&request.group_id)).sum();
        let index = match (claim.generation, caller.version) {
            _ if size_bytes > self.config.limits.commit_bytes => Err(ResponseError::InvalidCommitOffsetSize),
            (..0, _) => self.find_or_create(&request.group_id),
            (_, ..9) => self.find(&request.group_id).ok_or(ResponseError::IllegalGeneration),
            _ => self.find(&request.group_id).ok_or(ResponseError::GroupIdNotFound),
        };
        let reply = match index {
            Err(error) => self.absent(refuse(error)),
            Ok(index) => self.visit(step, index, Wait::Everything, |group, turn| {
                let admitted = match &mut group.membership {
                    Membership::Classic(group) => group.admit_commit(turn, caller, &claim),
                    Membership::Consumer(group) => {
                        group.admit_commit(caller, &claim, topics.iter().flat_map(Resolved::partitions))
                    }
                };
                if let Err(error) = admitted {
                    turn.note_refused_commit(caller, &claim, error);
                    group.note_if_fenced(turn, caller, claim.member_id, claim.instance_id);
                    return refuse(error);
                }
                let expire_wall_ms = Some(request.retention_time_ms).filter(|&ms| ms != -1);
                let expire_wall_ms = expire_wall_ms.map(|ms| turn.now.wall_ms.saturating_add(ms));
                let mut reset = Reset::of(group, turn, caller, &claim);
                let responses =
                    topics.iter().map(|topic| group.offsets.commit(turn, topic, expire_wall_ms, stager, &mut reset));
                let responses = responses.collect();
                reset.note(turn, caller);
                responses
            }),
        };
        if let Some(producer_id) = stager.filter(|_| !step.output.records.is_empty()) {
            let places =
                topics.iter().flat_map(|topic| topic.partitions().map(|it| (topic.name.as_str(), it.partition)));
            self.stagers.note(producer_id, &request.group_id, places);
        }
        reply.map(|topics| OffsetCommitResponse::default().with_topics(topics))
    }
}

impl Offsets {
    fn commit<W>(
        &mut self,
        turn: &mut Turn<W>,
        resolved: &Resolved,
        expire_wall_ms: Option<i64>,
        stager: Option<i64>,
        reset: &mut Reset,
    ) -> OffsetCommitResponseTopic {
        let name = &resolved.name;
        let Ok(topic) = resolved.topic else { return resolved.respond(|_, _| Ok(())) };
        let known = self.topics.get_mut(name);
        let is_new = known.is_none();
        // A transaction writes no tombstones. The records that it leaves name a deleted topic, and read as absent.
        if let Some(stale) = known.filter(|stored| stager.is_none() && !stored.belong_to(Some(topic))) {
            stale.erase(turn, name);
        }
        let stored = self.topic_mut(name, topic.id);
        let response = resolved.respond(|topic, partition| {
            let metadata = partition.committed_metadata.as_deref().unwrap_or("");
            // Kafka counts Java characters, whatever the setting's name says.
            let limit = turn.config.offset_metadata_max_bytes;
            if metadata.len() > MAX_STRING_BYTES || (metadata.len() > limit && metadata.encode_utf16().count() > limit)
            {
                return Err(ResponseError::OffsetMetadataTooLarge);
            }
            let offset = Offset {
                partition: partition.partition_index,
                leader_epoch: partition.committed_leader_epoch,
                offset: partition.committed_offset,
                commit_wall_ms: turn.now.wall_ms,
                moved_wall_ms: turn.now.wall_ms,
                extras: Offset::extras(metadata, expire_wall_ms),
            };
            turn.output.records.offset(turn.group_id, name, topic.id, &offset);
            reset.see(name, offset.partition, || Some(stored.get(offset.partition)?.offset), offset.offset);
            stored.put(offset, stager);
            Ok(())
        });
        if !stored.trim() {
            self.topics.swap_remove(name);
        } else if is_new {
            // Most groups commit all their partitions at once, and never add one.
            stored.shrink_to_fit();
            turn.holders.note(name, turn.group_id);
        }
        response
    }
}
