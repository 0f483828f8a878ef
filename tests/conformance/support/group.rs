//! A group as an operator sees it: its description and its offsets.

use describe_groups_response::DescribedGroup;
use offset_fetch_response::OffsetFetchResponsePartitions;

use super::*;

/// As in `broker.properties`.
pub const MAX_GROUP_SIZE: usize = 20;

pub fn describe_groups(ids: &[&str]) -> DescribeGroupsRequest {
    DescribeGroupsRequest::default().with_groups(ids.iter().copied().map(text).collect())
}

pub fn delete_groups(ids: &[&str]) -> DeleteGroupsRequest {
    DeleteGroupsRequest::default().with_groups_names(ids.iter().copied().map(text).collect())
}

pub struct Group {
    pub client: Client,
    pub id: String,
}

impl Client {
    /// An unused group id whose coordinator is this client's broker, and is ready.
    pub fn group(&self) -> Group {
        let (node, mut ids) = (self.node_id(), std::iter::repeat_with(|| unique("group")).take(1000));
        self.group_named(ids.find(|id| self.coordinator(id) == node).expect("the broker coordinates no group"))
    }

    /// A group that holds an offset. The expiry sweep takes any other the moment that it has no members.
    pub fn lasting_group(&self) -> Group {
        let group = self.group();
        assert_eq!(group.commit(&self.topic(1), 0), NONE);
        group
    }

    /// The group's client talks to its coordinator, whichever broker that is.
    pub fn group_named(&self, id: String) -> Group {
        let node = self.coordinator(&id);
        let client = if node == self.node_id() { self.another() } else { self.on(node) };
        if client.address() != self.address() {
            client.catch_up();
        }
        until(NONE, || only(client.ask(&offset_fetch_all(&id)).groups).error_code);
        Group { client, id }
    }

    pub fn coordinator(&self, group: &str) -> BrokerId {
        let mut node = BrokerId(-1);
        until(NONE, || {
            let found = only(self.ask(&find_coordinators(&[group])).coordinators);
            node = found.node_id;
            found.error_code
        });
        node
    }

    /// Commits to one partition at the newest version, and returns its error.
    pub fn commit(&self, request: &OffsetCommitRequest) -> i16 {
        self.commit_at(10, request)
    }

    pub fn commit_at(&self, version: i16, request: &OffsetCommitRequest) -> i16 {
        only(commit_errors(&self.call(version, request)))
    }
}

impl Group {
    /// Another unused group in the same partition of `__consumer_offsets`.
    pub fn neighbour(&self) -> Self {
        let mut ids = std::iter::repeat_with(|| unique("group"));
        self.client.group_named(ids.find(|id| offsets_partition(id) == offsets_partition(&self.id)).unwrap())
    }

    pub fn describe(&self) -> DescribedGroup {
        only(self.client.ask(&describe_groups(&[&self.id])).groups)
    }

    pub fn state(&self) -> String {
        self.describe().group_state.to_string()
    }

    pub fn member_ids(&self) -> Vec<String> {
        sorted(self.describe().members.iter().map(|member| member.member_id.to_string()))
    }

    /// The state, type and protocol type that ListGroups gives.
    pub fn listing(&self, request: &ListGroupsRequest) -> Option<String> {
        // Kafka fails the whole list while any of its coordinators loads.
        let mut reply = ListGroupsResponse::default();
        until(NONE, || {
            reply = self.client.ask(request);
            reply.error_code
        });
        let found = reply.groups.iter().find(|group| group.group_id.as_str() == self.id)?;
        Some(format!("{}/{}/{}", found.group_state, found.group_type, found.protocol_type))
    }

    pub fn delete(&self) -> i16 {
        only(self.client.ask(&delete_groups(&[&self.id])).results).error_code
    }

    /// Commits to partition 0 from outside the group.
    pub fn commit(&self, topic: &Topic, offset: i64) -> i16 {
        self.client.commit(&offset_commit(&self.id, topic, &[(0, offset)]))
    }

    pub fn committed(&self, topic: &Topic, partition: i32) -> OffsetFetchResponsePartitions {
        let group = only(self.client.call(9, &offset_fetch(&self.id, topic, &[partition])).groups);
        assert_eq!(group.error_code, NONE);
        only(only(group.topics).partitions)
    }

    /// The offset committed for partition 0.
    pub fn offset(&self, topic: &Topic) -> i64 {
        self.committed(topic, 0).committed_offset
    }

    /// Deletes the offset of one partition, and returns the error of the request or else of the partition.
    pub fn delete_offset(&self, topic: &Topic, partition: i32) -> i16 {
        let reply = self.client.ask(&offset_delete(&self.id, topic, &[partition]));
        if reply.error_code == NONE { only(only(reply.topics).partitions).error_code } else { reply.error_code }
    }
}
