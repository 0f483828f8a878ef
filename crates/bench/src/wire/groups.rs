//! Members of classic groups.

use anyhow::{Result, ensure};
use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::consumer_protocol_assignment::TopicPartition;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Encodable;
use kohort_client::{Connection, text};

use super::{Api, call, checked, offsets};

/// Long enough that no member expires during a row.
const TIMEOUT_MS: i32 = 300_000;
/// Names that differ by a number hash to neighbouring partitions of `__consumer_offsets`. This many reach all 50.
pub const GROUPS_ON_EVERY_PARTITION: usize = 200;

#[derive(Clone)]
pub struct Member {
    pub group: String,
    pub id: String,
    pub generation: i32,
}

impl Member {
    /// Does what a lone consumer does to get all of `topic`.
    pub async fn found_group(
        connection: &mut Connection,
        group: String,
        topic: &str,
        partitions: usize,
    ) -> Result<Self> {
        find_coordinator(connection, &group).await?;
        let mut member = Self::take_id(connection, group, topic).await?;
        member.generation = call(connection, &member.join(topic, 0)?).await?.generation_id;
        let share = assignment(topic, 0..partitions as i32)?;
        let reply = call(connection, &member.sync([(&member, share.clone())])).await?;
        ensure!(reply.assignment == share, "the assignment came back changed");
        Ok(member)
    }

    /// The first step of a join, in which the broker names the member.
    pub async fn take_id(connection: &mut Connection, group: String, topic: &str) -> Result<Self> {
        let nameless = Self { group, id: String::new(), generation: -1 };
        let mut reply = connection.call(JoinGroupRequest::VERSION, &nameless.join(topic, 0)?).await?;
        if reply.error_code != ResponseError::MemberIdRequired.code() {
            reply = checked::<JoinGroupRequest>(reply)?;
        }
        Ok(Self { id: reply.member_id.to_string(), ..nameless })
    }

    /// A new `round` changes the member's metadata, which forces a rebalance.
    pub fn join(&self, topic: &str, round: i32) -> Result<JoinGroupRequest> {
        let subscription = ConsumerProtocolSubscription::default()
            .with_topics(vec![text(topic)])
            .with_user_data(Some(round.to_be_bytes().to_vec().into()));
        let protocol =
            JoinGroupRequestProtocol::default().with_name(text("range")).with_metadata(embed(&subscription)?);
        Ok(JoinGroupRequest::default()
            .with_group_id(text(&self.group))
            .with_member_id(text(&self.id))
            .with_session_timeout_ms(TIMEOUT_MS)
            .with_rebalance_timeout_ms(TIMEOUT_MS)
            .with_protocol_type(text("consumer"))
            .with_protocols(vec![protocol]))
    }

    pub fn sync<'a>(&self, shares: impl IntoIterator<Item = (&'a Self, Bytes)>) -> SyncGroupRequest {
        let entry = |(member, share): (&Self, _)| {
            SyncGroupRequestAssignment::default().with_member_id(text(&member.id)).with_assignment(share)
        };
        SyncGroupRequest::default()
            .with_group_id(text(&self.group))
            .with_member_id(text(&self.id))
            .with_generation_id(self.generation)
            .with_protocol_type(Some(text("consumer")))
            .with_protocol_name(Some(text("range")))
            .with_assignments(shares.into_iter().map(entry).collect())
    }

    pub fn heartbeat(&self) -> HeartbeatRequest {
        HeartbeatRequest::default()
            .with_group_id(text(&self.group))
            .with_member_id(text(&self.id))
            .with_generation_id(self.generation)
    }
}

pub fn assignment(topic: &str, partitions: impl IntoIterator<Item = i32>) -> Result<Bytes> {
    assignment_of([(topic, partitions.into_iter().collect())])
}

pub fn assignment_of<'a>(topics: impl IntoIterator<Item = (&'a str, Vec<i32>)>) -> Result<Bytes> {
    let topic = |(name, partitions)| TopicPartition::default().with_topic(text(name)).with_partitions(partitions);
    embed(&ConsumerProtocolAssignment::default().with_assigned_partitions(topics.into_iter().map(topic).collect()))
}

/// The consumer protocol's messages travel as bytes, behind their version.
fn embed(message: &impl Encodable) -> Result<Bytes> {
    let mut bytes = BytesMut::new();
    bytes.put_i16(0);
    message.encode(&mut bytes, 0)?;
    Ok(bytes.freeze())
}

pub async fn find_coordinator(connection: &mut Connection, group: &str) -> Result<BrokerId> {
    Ok(call(connection, &FindCoordinatorRequest::default().with_key(text(group))).await?.node_id)
}

/// Succeeds if this node has loaded the partition of `__consumer_offsets` that `group` falls in.
pub async fn probe(connection: &mut Connection, group: &str) -> Result<()> {
    match call(connection, &offsets::fetch_all(group)).await {
        Err(error) if error.downcast_ref() == Some(&ResponseError::GroupIdNotFound) => Ok(()),
        outcome => outcome.map(drop),
    }
}
