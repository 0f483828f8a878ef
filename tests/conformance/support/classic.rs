//! Members of a classic group, each on a socket of its own.

use bytes::{BufMut, BytesMut};
use join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::protocol::Encodable;
use leave_group_request::MemberIdentity;
use sync_group_request::SyncGroupRequestAssignment;

use super::*;

/// Encodes a consumer's subscription or assignment, which starts with its own version.
pub fn embedded(message: &impl Encodable) -> Bytes {
    let mut bytes = BytesMut::new();
    bytes.put_i16(3);
    message.encode(&mut bytes, 3).unwrap();
    bytes.freeze()
}

pub fn subscription(topics: &[&str]) -> Bytes {
    embedded(&ConsumerProtocolSubscription::default().with_topics(topics.iter().copied().map(text).collect()))
}

/// The member ids in a JoinGroup reply, sorted.
pub fn roster(reply: &JoinGroupResponse) -> Vec<String> {
    sorted(reply.members.iter().map(|member| member.member_id.to_string()))
}

pub fn ids<'a>(members: impl IntoIterator<Item = &'a Member>) -> Vec<String> {
    sorted(members.into_iter().map(Member::id))
}

pub struct Member {
    pub client: Client,
    /// What it joins with, its ids included.
    pub request: JoinGroupRequest,
    pub join_version: i16,
    pub generation: i32,
}

impl Group {
    /// A dynamic consumer that has not joined yet, and that no timeout will remove.
    pub fn member(&self) -> Member {
        let request = JoinGroupRequest::default().with_group_id(text(&self.id)).with_protocol_type(text("consumer"));
        let member = Member { client: self.client.another(), request, join_version: 9, generation: -1 };
        member.offering(&["range"]).session(LONG_MS).rebalance(LONG_MS)
    }

    pub fn instance(&self, instance_id: &str) -> Member {
        let mut member = self.member();
        member.request.group_instance_id = Some(text(instance_id));
        member
    }

    /// Brings a new group to CompletingRebalance. The first member leads; the generation is 1 for it alone, else 2.
    pub fn completing<const N: usize>(&self, mut members: [Member; N]) -> [Member; N] {
        let (leader, followers) = members.split_first_mut().unwrap();
        // In one step, as Kafka's expiry sweep may take a group that has only a pending member.
        let one_step = if leader.request.group_instance_id.is_some() { 9 } else { leader.join_version.min(3) };
        leader.client.send(one_step, &leader.request);
        assert_eq!(leader.joined().error_code, NONE);
        if N > 1 {
            followers.iter_mut().for_each(Member::send_join);
            until(N, || self.member_ids().len());
            assert_eq!(leader.join().error_code, NONE);
            followers.iter_mut().for_each(|follower| assert_eq!(follower.joined().error_code, NONE));
        }
        members
    }

    /// Goes on to Stable. Each member's assignment is its member id.
    pub fn stable<const N: usize>(&self, members: [Member; N]) -> [Member; N] {
        let members = self.completing(members);
        let assignments = members.each_ref().map(|member| (member.id(), Bytes::from(member.id())));
        for member in &members {
            let reply = member.sync_with(&assignments);
            assert_eq!((reply.error_code, reply.assignment), (NONE, member.id().into()));
        }
        members
    }

    /// Has `member` start a rebalance, and leaves its join waiting for the others.
    pub fn disturb(&self, mut member: Member) -> Member {
        member.send_join();
        until("PreparingRebalance", || self.state());
        member
    }
}

impl Member {
    pub fn offering(mut self, protocols: &[&str]) -> Self {
        let protocol = |&name| JoinGroupRequestProtocol::default().with_name(text(name));
        self.request.protocols = protocols.iter().map(protocol).collect();
        self.metadata(subscription(&[]))
    }

    pub fn metadata(mut self, metadata: impl Into<Bytes>) -> Self {
        let metadata = metadata.into();
        self.request.protocols.iter_mut().for_each(|protocol| protocol.metadata = metadata.clone());
        self
    }

    pub fn subscribed(self, topic: &Topic) -> Self {
        self.metadata(subscription(&[&topic.name]))
    }

    pub fn protocol_type(self, name: &str) -> Self {
        Self { request: self.request.with_protocol_type(text(name)), ..self }
    }

    pub fn session(self, timeout_ms: i32) -> Self {
        Self { request: self.request.with_session_timeout_ms(timeout_ms), ..self }
    }

    pub fn rebalance(self, timeout_ms: i32) -> Self {
        Self { request: self.request.with_rebalance_timeout_ms(timeout_ms), ..self }
    }

    pub fn version(self, join_version: i16) -> Self {
        Self { join_version, ..self }
    }

    pub fn claiming(self, member_id: &str, generation: i32) -> Self {
        Self { request: self.request.with_member_id(text(member_id)), generation, ..self }
    }

    /// The same member on another socket, for asking while a request waits on this one.
    pub fn twin(&self) -> Self {
        Self { client: self.client.another(), request: self.request.clone(), ..*self }
    }

    pub fn id(&self) -> String {
        self.request.member_id.to_string()
    }

    /// Sends one JoinGroup, and learns nothing from the reply.
    pub fn try_join(&self) -> JoinGroupResponse {
        self.client.call(self.join_version, &self.request)
    }

    pub fn take_id(&mut self) {
        let reply = self.try_join();
        assert_eq!(reply.error_code, MEMBER_ID_REQUIRED);
        self.request.member_id = reply.member_id;
    }

    pub fn send_join(&mut self) {
        if self.join_version >= 4 && self.request.member_id.is_empty() && self.request.group_instance_id.is_none() {
            self.take_id();
        }
        self.client.send(self.join_version, &self.request);
    }

    #[track_caller]
    pub fn joined(&mut self) -> JoinGroupResponse {
        let reply = self.client.receive::<JoinGroupRequest>();
        if reply.error_code == NONE {
            (self.request.member_id, self.generation) = (reply.member_id.clone(), reply.generation_id);
        }
        reply
    }

    #[track_caller]
    pub fn join(&mut self) -> JoinGroupResponse {
        self.send_join();
        self.joined()
    }

    /// Serves up to v4.
    pub fn sync_request(&self, assignments: &[(String, Bytes)]) -> SyncGroupRequest {
        let assignment = |(member_id, bytes): &(String, Bytes)| {
            SyncGroupRequestAssignment::default().with_member_id(text(member_id)).with_assignment(bytes.clone())
        };
        SyncGroupRequest::default()
            .with_group_id(self.request.group_id.clone())
            .with_generation_id(self.generation)
            .with_member_id(text(self.id()))
            .with_group_instance_id(self.request.group_instance_id.clone())
            .with_assignments(assignments.iter().map(assignment).collect())
    }

    pub fn sync_with(&self, assignments: &[(String, Bytes)]) -> SyncGroupResponse {
        self.client.call(4, &self.sync_request(assignments))
    }

    pub fn sync(&self) -> SyncGroupResponse {
        self.sync_with(&[])
    }

    /// Sends a follower's SyncGroup, which must wait for the leader's.
    #[track_caller]
    pub fn park_sync(&self) {
        self.client.send(4, &self.sync_request(&[]));
        self.client.assert_waiting();
    }

    pub fn synced(&self) -> SyncGroupResponse {
        self.client.receive::<SyncGroupRequest>()
    }

    /// Names its software, as a client does when it connects.
    pub fn software(self, name: &str) -> Self {
        let request = ApiVersionsRequest::default().with_client_software_name(text(name));
        assert_eq!(self.client.call(3, &request.with_client_software_version(text("1.0"))).error_code, NONE);
        self
    }

    pub fn heartbeat_request(&self) -> HeartbeatRequest {
        HeartbeatRequest::default()
            .with_group_id(self.request.group_id.clone())
            .with_generation_id(self.generation)
            .with_member_id(text(self.id()))
            .with_group_instance_id(self.request.group_instance_id.clone())
    }

    pub fn heartbeat_at(&self, version: i16) -> i16 {
        self.client.call(version, &self.heartbeat_request()).error_code
    }

    pub fn heartbeat(&self) -> i16 {
        self.heartbeat_at(4)
    }

    pub fn identity(&self) -> MemberIdentity {
        MemberIdentity::default()
            .with_member_id(text(self.id()))
            .with_group_instance_id(self.request.group_instance_id.clone())
    }

    /// Returns the error of the request or else of the member.
    pub fn leave_at(&self, version: i16) -> i16 {
        let request = LeaveGroupRequest::default().with_group_id(self.request.group_id.clone());
        if version < 3 {
            return self.client.call(version, &request.with_member_id(text(self.id()))).error_code;
        }
        let reply = self.client.call(version, &request.with_members(vec![self.identity()]));
        if reply.error_code == NONE { only(reply.members).error_code } else { reply.error_code }
    }

    pub fn leave(&self) -> i16 {
        self.leave_at(5)
    }

    pub fn commit_request(&self, topic: &Topic, offset: i64) -> OffsetCommitRequest {
        offset_commit(&self.request.group_id, topic, &[(0, offset)])
            .with_generation_id_or_member_epoch(self.generation)
            .with_member_id(text(self.id()))
            .with_group_instance_id(self.request.group_instance_id.clone())
    }

    pub fn commit(&self, topic: &Topic, offset: i64) -> i16 {
        self.client.commit(&self.commit_request(topic, offset))
    }
}
