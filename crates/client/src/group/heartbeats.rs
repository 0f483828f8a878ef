//! The consumer protocol of KIP-848, in which everything is a heartbeat.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use kafka_protocol::messages::ConsumerGroupHeartbeatRequest;
use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use tokio::time::Instant;

use super::{Member, was_dropped};
use crate::errors::check_with;
use crate::{text, topic_name};

const LEAVING: i32 = -1;

impl Member {
    /// Every heartbeat is a full one, so that none depends on the last having arrived.
    pub(super) async fn consumer_heartbeat(&mut self) -> Result<()> {
        let membership = &self.membership;
        let owned = self.owned.iter().cloned();
        let owned = owned.map(|(id, numbers)| TopicPartitions::default().with_topic_id(id).with_partitions(numbers));
        let request = (self.identified(self.generation))
            .with_rebalance_timeout_ms(membership.rebalance_timeout.as_millis() as i32)
            .with_subscribed_topic_names(Some(membership.topics.iter().map(text).collect()))
            .with_server_assignor(membership.assignor.as_ref().map(text))
            .with_topic_partitions(Some(owned.collect()));
        let reply = self.client.call_coordinator(&membership.group, &request, |reply| {
            check_with(reply.error_code, reply.error_message.as_deref()).map(|()| reply)
        });
        match reply.await {
            Ok(reply) => {
                self.generation = reply.member_epoch;
                self.next_heartbeat = Instant::now() + Duration::from_millis(reply.heartbeat_interval_ms.max(0) as u64);
                if let Some(assignment) = reply.assignment {
                    let topics = assignment.topic_partitions.into_iter();
                    self.target = topics.map(|topic| (topic.topic_id, topic.partitions)).collect();
                    self.target.iter_mut().for_each(|(_, numbers)| numbers.sort_unstable());
                    self.target.sort_unstable();
                }
                self.must_rebalance = self.target != self.owned;
            }
            Err(error) if self.generation != 0 && was_dropped(&error) => self.lose_partitions(),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Takes on the target, and tells the broker so at once.
    pub(super) async fn reconcile(&mut self) -> Result<()> {
        if self.generation == 0 {
            self.consumer_heartbeat().await?;
        }
        let topics: Vec<_> = self.membership.topics.iter().map(String::as_str).collect();
        let known = self.client.metadata(Some(&topics)).await?.topics;
        let names: HashMap<_, _> = known.iter().map(|topic| (topic.topic_id, topic_name(topic))).collect();
        // A topic that this broker cannot name yet is taken on at a later call.
        let owned: Vec<_> = self.target.iter().filter(|(id, _)| names.contains_key(id)).cloned().collect();
        let each = owned.iter().flat_map(|(id, numbers)| numbers.iter().map(|number| (names[id].to_owned(), *number)));
        (self.assignment, self.owned) = (BTreeSet::from_iter(each), owned);
        self.consumer_heartbeat().await
    }

    pub(super) async fn consumer_leave(&self) -> Result<()> {
        let read = |reply: kafka_protocol::messages::ConsumerGroupHeartbeatResponse| {
            check_with(reply.error_code, reply.error_message.as_deref())
        };
        self.client.call_coordinator(&self.membership.group, &self.identified(LEAVING), read).await
    }

    fn identified(&self, epoch: i32) -> ConsumerGroupHeartbeatRequest {
        ConsumerGroupHeartbeatRequest::default()
            .with_group_id(text(&self.membership.group))
            .with_member_id(text(&self.id))
            .with_member_epoch(epoch)
            .with_instance_id(self.membership.instance_id.as_ref().map(text))
    }
}
