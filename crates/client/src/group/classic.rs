//! The classic protocol, with eager rebalances.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::{BufMut, BytesMut};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Encodable;
use kohort_groups::assignors::{self, GroupSpec, MemberSpec};
use kohort_groups::embedded;
use tokio::time::Instant;

use super::{Member, was_dropped};
use crate::errors::{check, refusal};
use crate::{Client, by_topic, text, topic_name};

const PROTOCOL_TYPE: &str = "consumer";
/// How often a leader looks for new partitions.
const METADATA_AGE: Duration = Duration::from_secs(2);

impl Member {
    pub(super) async fn classic_heartbeat(&mut self) -> Result<()> {
        let request = HeartbeatRequest::default()
            .with_group_id(text(&self.membership.group))
            .with_member_id(text(&self.id))
            .with_generation_id(self.generation)
            .with_group_instance_id(self.membership.instance_id.as_ref().map(text));
        let beat =
            self.client.call_coordinator(&self.membership.group, &request, |reply| check(reply.error_code)).await;
        self.next_heartbeat = Instant::now() + self.membership.heartbeat_interval;
        beat.or_else(|error| self.recover(error))?;
        if let Some((counts, counted_at)) = self.dealt.as_mut().filter(|(_, at)| at.elapsed() > METADATA_AGE) {
            let topics: Vec<_> = counts.keys().map(String::as_str).collect();
            self.must_rebalance |= count_partitions(&self.client, &topics).await? != *counts;
            *counted_at = Instant::now();
        }
        Ok(())
    }

    /// Passes on an error that joining again cannot mend.
    fn recover(&mut self, error: anyhow::Error) -> Result<()> {
        match refusal(&error) {
            Some(ResponseError::RebalanceInProgress) => self.must_rebalance = true,
            Some(ResponseError::IllegalGeneration) => self.lose_partitions(),
            _ if was_dropped(&error) => {
                self.id.clear();
                self.lose_partitions();
            }
            _ => return Err(error),
        }
        Ok(())
    }

    pub(super) async fn join_and_sync(&mut self) -> Result<()> {
        self.assignment.clear();
        self.must_rebalance = true;
        // The slowest member sets how long a join takes, and others commonly ask for five minutes.
        let longest = self.membership.rebalance_timeout.max(Duration::from_secs(300));
        let client = self.client.with_patience(self.client.patience() + longest);
        while self.must_rebalance {
            self.try_round(&client).await.or_else(|error| self.recover(error))?;
        }
        self.next_heartbeat = Instant::now() + self.membership.heartbeat_interval;
        Ok(())
    }

    async fn try_round(&mut self, client: &Client) -> Result<()> {
        let group = self.membership.group.clone();
        self.client.coordinator(&group).await?;
        let request = self.join_request()?;
        let joined = client.call_coordinator(&group, &request, |reply| match reply.error_code {
            code if code == ResponseError::MemberIdRequired.code() => Ok(reply),
            code => check(code).map(|()| reply),
        });
        let joined = joined.await?;
        self.id = joined.member_id.to_string();
        if joined.error_code != 0 {
            return Ok(());
        }
        (self.generation, self.dealt) = (joined.generation_id, None);
        let shares = if joined.leader == joined.member_id { self.assign(&joined).await? } else { Vec::new() };
        let request = SyncGroupRequest::default()
            .with_group_id(text(&group))
            .with_member_id(joined.member_id)
            .with_generation_id(self.generation)
            .with_group_instance_id(self.membership.instance_id.as_ref().map(text))
            .with_protocol_type(Some(text(PROTOCOL_TYPE)))
            .with_protocol_name(joined.protocol_name)
            .with_assignments(if joined.skip_assignment { Vec::new() } else { shares });
        let synced = client.call_coordinator(&group, &request, |reply| check(reply.error_code).map(|()| reply)).await?;
        let share = embedded::assignment(&synced.assignment).context("the leader's assignment cannot be decoded")?;
        for (topic, numbers) in share.partitions {
            self.assignment.extend(numbers.into_iter().map(|number| (topic.to_owned(), number)));
        }
        self.must_rebalance = false;
        Ok(())
    }

    fn join_request(&self) -> Result<JoinGroupRequest> {
        let membership = &self.membership;
        let mut metadata = BytesMut::new();
        metadata.put_i16(0);
        let topics = membership.topics.iter().map(text).collect();
        ConsumerProtocolSubscription::default().with_topics(topics).encode(&mut metadata, 0)?;
        let metadata = metadata.freeze();
        let names = membership.assignor.as_deref().map_or(vec!["range", "roundrobin"], |name| vec![name]);
        let offer = |name| JoinGroupRequestProtocol::default().with_name(text(name)).with_metadata(metadata.clone());
        Ok(JoinGroupRequest::default()
            .with_group_id(text(&membership.group))
            .with_member_id(text(&self.id))
            .with_group_instance_id(membership.instance_id.as_ref().map(text))
            .with_session_timeout_ms(membership.session_timeout.as_millis() as i32)
            .with_rebalance_timeout_ms(membership.rebalance_timeout.as_millis() as i32)
            .with_protocol_type(text(PROTOCOL_TYPE))
            .with_protocols(names.into_iter().map(offer).collect()))
    }

    async fn assign(&mut self, joined: &JoinGroupResponse) -> Result<Vec<SyncGroupRequestAssignment>> {
        let name = joined.protocol_name.as_deref().unwrap_or_default();
        let assignor = assignors::by_name(name).with_context(|| format!("there is no assignor {name:?}"))?;
        let mut members: Vec<_> = joined.members.iter().collect();
        members
            .sort_by_key(|member| (member.group_instance_id.is_none(), &member.group_instance_id, &member.member_id));
        let wanted: Vec<_> = members.iter().map(|one| embedded::topics(&one.metadata).unwrap_or_default()).collect();
        let topics = Vec::from_iter(wanted.iter().flatten().copied().collect::<BTreeSet<_>>());
        let counts = count_partitions(&self.client, &topics).await?;
        let index = |topic: &&str| topics.partition_point(|other| other < topic) as u32;
        let assignment = assignor.assign(&GroupSpec {
            partition_counts: counts.values().copied().collect(),
            subscriptions: wanted.iter().map(|topics| topics.iter().map(index).collect()).collect(),
            members: (0..members.len() as u32).map(|at| MemberSpec { subscription: at, current: Vec::new() }).collect(),
        });
        let shares = members.iter().zip(assignment).map(|(member, share)| {
            let named = share.iter().map(|one| (topics[one.topic as usize].to_owned(), one.index as i32));
            let named: Vec<_> = named.filter(|one| !self.membership.withheld.contains(one)).collect();
            let each = named.iter().map(|one| (one, ()));
            let nested = by_topic(each, |number, ()| number, |topic, numbers| (text(topic), numbers.into_iter()));
            SyncGroupRequestAssignment::default()
                .with_member_id(member.member_id.clone())
                .with_assignment(embedded::write_assignment(&member.metadata, &nested))
        });
        let shares = shares.collect();
        self.dealt = Some((counts, Instant::now()));
        Ok(shares)
    }

    pub(super) async fn classic_leave(&self, reason: &str) -> Result<()> {
        let membership = &self.membership;
        match self.id.as_str() {
            "" => Ok(()),
            id => {
                self.client.remove_members(&membership.group, &[(id, membership.instance_id.as_deref())], reason).await
            }
        }
    }
}

/// A topic that does not exist has none.
async fn count_partitions(client: &Client, topics: &[&str]) -> Result<BTreeMap<String, u32>> {
    let mut counts: BTreeMap<_, _> = topics.iter().map(|topic| ((*topic).to_owned(), 0)).collect();
    for topic in client.metadata(Some(topics)).await?.topics {
        counts.entry(topic_name(&topic).to_owned()).and_modify(|count| *count = topic.partitions.len() as u32);
    }
    Ok(counts)
}
