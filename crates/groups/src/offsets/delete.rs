//! OffsetDelete.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_delete_response::{OffsetDeleteResponsePartition, OffsetDeleteResponseTopic};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use crate::coordinator::Wait;
use crate::group::{Group, Membership};
use crate::history::Lost;
use crate::records::Key;
use crate::refusals::code;
use crate::turn::Turn;
use crate::{Caller, Coordinator, Refuse, Reply, Step};

impl<W> Coordinator<W> {
    pub fn delete_offsets(
        &mut self,
        step: &mut Step<W>,
        caller: &Caller,
        request: &OffsetDeleteRequest,
    ) -> Reply<OffsetDeleteResponse> {
        if request.group_id.is_empty() {
            return Reply::at_once(request.refuse(0, ResponseError::InvalidGroupId));
        }
        match self.find(&request.group_id) {
            None => self.absent(request.refuse(0, ResponseError::GroupIdNotFound)),
            Some(index) => {
                self.visit(step, index, Wait::Everything, |group, turn| group.delete_offsets(turn, caller, request))
            }
        }
    }
}

impl<W> Group<W> {
    fn delete_offsets(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &OffsetDeleteRequest,
    ) -> OffsetDeleteResponse {
        if matches!(&self.membership, Membership::Classic(group) if !group.members.is_empty() && !group.has_consumers())
        {
            return request.refuse(0, ResponseError::NonEmptyGroup);
        }
        let subscribed = self.subscribed();
        let in_use: Vec<_> = request.topics.iter().map(|topic| subscribed.contains(&topic.name)).collect();
        let mut lost = Lost::default();
        let topics = request.topics.iter().zip(in_use).map(|(topic, in_use)| {
            let known = turn.metadata.topic(&topic.name);
            let partitions = topic.partitions.iter().map(|partition| {
                let partition = partition.partition_index;
                let outcome = if !known.is_some_and(|known| known.has(partition)) {
                    Err(ResponseError::UnknownTopicOrPartition)
                } else if in_use {
                    Err(ResponseError::GroupSubscribedToTopic)
                } else {
                    Ok(())
                };
                if outcome.is_ok() && self.offsets.remove(&topic.name, partition) {
                    turn.output.records.tombstone(turn.group_id, Key::Offset { topic: &topic.name, partition });
                    lost.add(&topic.name, partition);
                }
                OffsetDeleteResponsePartition::default().with_partition_index(partition).with_error_code(code(outcome))
            });
            OffsetDeleteResponseTopic::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
        });
        let response = OffsetDeleteResponse::default().with_topics(topics.collect());
        lost.note_deleted(turn, Some(caller));
        response
    }
}
