//! Each API's reply when a request fails as a whole, such as with NOT_COORDINATOR.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic};
use kafka_protocol::messages::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use kafka_protocol::messages::offset_fetch_response::{OffsetFetchResponseGroup, OffsetFetchResponseTopics};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use crate::offsets::{refuse_fetch, refuse_topic};

/// A request, or one group's part of one, that can be answered with an error alone.
///
/// A [`GroupId`] stands for one group of a DescribeGroups, ConsumerGroupDescribe or DeleteGroups request.
pub trait Refuse<Response> {
    fn refuse(&self, version: i16, error: ResponseError) -> Response;
}

pub(crate) fn join_error(version: i16, member_id: StrBytes, error: ResponseError) -> JoinGroupResponse {
    JoinGroupResponse::default()
        .with_error_code(error.code())
        .with_member_id(member_id)
        .with_protocol_name((version < 7).then(StrBytes::new))
}

pub(crate) fn sync_error(error: ResponseError) -> SyncGroupResponse {
    SyncGroupResponse::default().with_error_code(error.code())
}

pub(crate) fn code(result: Result<(), ResponseError>) -> i16 {
    result.err().map_or(0, |error| error.code())
}

/// An empty group id is at fault on any broker, so there is no use in sending its client to another.
fn unless_nameless(group_id: &GroupId, error: ResponseError) -> ResponseError {
    if group_id.is_empty() && error != ResponseError::GroupAuthorizationFailed {
        ResponseError::InvalidGroupId
    } else {
        error
    }
}

impl Refuse<JoinGroupResponse> for JoinGroupRequest {
    fn refuse(&self, version: i16, error: ResponseError) -> JoinGroupResponse {
        join_error(version, self.member_id.clone(), unless_nameless(&self.group_id, error))
    }
}

impl Refuse<SyncGroupResponse> for SyncGroupRequest {
    fn refuse(&self, _: i16, error: ResponseError) -> SyncGroupResponse {
        sync_error(unless_nameless(&self.group_id, error))
    }
}

impl Refuse<HeartbeatResponse> for HeartbeatRequest {
    fn refuse(&self, _: i16, error: ResponseError) -> HeartbeatResponse {
        let error = unless_nameless(&self.group_id, error);
        // Old clients take this error for fatal in a heartbeat, so Kafka tells them that all is well.
        let loading = error == ResponseError::CoordinatorLoadInProgress;
        HeartbeatResponse::default().with_error_code(if loading { 0 } else { error.code() })
    }
}

impl Refuse<OffsetCommitResponse> for OffsetCommitRequest {
    fn refuse(&self, _: i16, error: ResponseError) -> OffsetCommitResponse {
        let refused = OffsetCommitResponsePartition::default().with_error_code(error.code());
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|p| refused.clone().with_partition_index(p.partition_index));
            OffsetCommitResponseTopic::default()
                .with_name(topic.name.clone())
                .with_topic_id(topic.topic_id)
                .with_partitions(partitions.collect())
        });
        OffsetCommitResponse::default().with_topics(topics.collect())
    }
}

impl Refuse<OffsetFetchResponseGroup> for OffsetFetchRequestGroup {
    fn refuse(&self, version: i16, error: ResponseError) -> OffsetFetchResponseGroup {
        refuse_fetch(self, version, error)
    }
}

impl Refuse<OffsetFetchResponseTopics> for OffsetFetchRequestTopics {
    fn refuse(&self, _: i16, error: ResponseError) -> OffsetFetchResponseTopics {
        refuse_topic(self, error)
    }
}

impl Refuse<LeaveGroupResponse> for LeaveGroupRequest {
    fn refuse(&self, _: i16, error: ResponseError) -> LeaveGroupResponse {
        LeaveGroupResponse::default().with_error_code(unless_nameless(&self.group_id, error).code())
    }
}

impl Refuse<OffsetDeleteResponse> for OffsetDeleteRequest {
    fn refuse(&self, _: i16, error: ResponseError) -> OffsetDeleteResponse {
        OffsetDeleteResponse::default().with_error_code(unless_nameless(&self.group_id, error).code())
    }
}

impl Refuse<ListGroupsResponse> for ListGroupsRequest {
    fn refuse(&self, _: i16, error: ResponseError) -> ListGroupsResponse {
        ListGroupsResponse::default().with_error_code(error.code())
    }
}

impl Refuse<ConsumerGroupHeartbeatResponse> for ConsumerGroupHeartbeatRequest {
    fn refuse(&self, _: i16, error: ResponseError) -> ConsumerGroupHeartbeatResponse {
        let response = ConsumerGroupHeartbeatResponse::default();
        if error == ResponseError::NotCoordinator && self.group_id.trim().is_empty() {
            let response = response.with_error_message(Some("GroupId is empty.".into()));
            return response.with_error_code(ResponseError::InvalidRequest.code());
        }
        response.with_error_code(error.code())
    }
}

impl Refuse<consumer_group_describe_response::DescribedGroup> for GroupId {
    fn refuse(&self, _: i16, error: ResponseError) -> consumer_group_describe_response::DescribedGroup {
        let group = consumer_group_describe_response::DescribedGroup::default().with_group_id(self.clone());
        group.with_error_code(unless_nameless(self, error).code())
    }
}

macro_rules! refuse_group {
    ($($response:ty),*) => {$(
        impl Refuse<$response> for GroupId {
            fn refuse(&self, _: i16, error: ResponseError) -> $response {
                <$response>::default().with_group_id(self.clone()).with_error_code(error.code())
            }
        }
    )*};
}

refuse_group!(describe_groups_response::DescribedGroup, DeletableGroupResult);
