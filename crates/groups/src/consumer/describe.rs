//! ConsumerGroupDescribe.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::consumer_group_describe_response::{Assignment, DescribedGroup, Member, TopicPartitions};
use kafka_protocol::messages::{GroupId, TopicName};

use super::{ConsumerGroup, Owned, Subscription, TopicPartition, by_topic, indices};
use crate::group::Membership;
use crate::{Config, Coordinator, Identity, Metadata, Refuse, Reply};

/// A group's description as a step leaves it. Most of the work is in its members' lists, which need no lock.
pub struct Description {
    group: DescribedGroup,
    lists: Vec<Lists>,
}

struct Lists {
    subscription: Arc<Subscription>,
    assigned: Vec<Owned>,
    target: Arc<[TopicPartition]>,
}

impl Description {
    fn of(group: DescribedGroup) -> Self {
        Self { group, lists: Vec::new() }
    }

    /// How many entries its members' lists have.
    pub fn entries(&self) -> usize {
        self.lists.iter().map(|it| it.subscription.names.len() + it.assigned.len() + it.target.len()).sum()
    }

    pub fn complete(mut self, metadata: &dyn Metadata) -> DescribedGroup {
        for (member, Lists { subscription, assigned, target }) in self.group.members.iter_mut().zip(self.lists) {
            member.subscribed_topic_names = subscription.names.iter().cloned().map(TopicName).collect();
            member.assignment = assignment(metadata, &assigned);
            member.target_assignment = assignment(metadata, &target);
        }
        self.group
    }
}

impl<W> Coordinator<W> {
    /// One group of a ConsumerGroupDescribe request. Authorized operations are the host's to add.
    pub fn describe_consumer_group(&self, group_id: &GroupId) -> Reply<Description> {
        if group_id.is_empty() {
            return Reply::at_once(Description::of(group_id.refuse(0, ResponseError::InvalidGroupId)));
        }
        self.read(group_id, |group| {
            let fault = match group.map(|group| &group.membership) {
                Some(Membership::Consumer(group)) => {
                    return group.describe(&self.config, group_id);
                }
                Some(Membership::Classic(_)) => "is not a consumer group",
                None => "not found",
            };
            let refused: DescribedGroup = group_id.refuse(0, ResponseError::GroupIdNotFound);
            Description::of(refused.with_error_message(Some(crate::admin::about_group(group_id, fault))))
        })
    }
}

impl ConsumerGroup {
    fn describe(&self, config: &Config, group_id: &GroupId) -> Description {
        let members = self.members.values().map(|member| {
            let Identity { member_id, instance_id, client_id, client_host } = member.identity.clone();
            let subscription = &member.profile.subscription;
            Member::default()
                .with_member_id(member_id)
                .with_instance_id(instance_id)
                .with_rack_id(member.profile.rack_id.clone())
                .with_member_epoch(member.progress.epoch)
                .with_client_id(client_id)
                .with_client_host(client_host)
                .with_subscribed_topic_regex(Some(subscription.regex.clone()))
                .with_member_type(member.profile.classic.is_none().into())
        });
        let lists = self.members.values().map(|member| Lists {
            subscription: member.profile.subscription.clone(),
            assigned: member.progress.assigned.clone(),
            target: member.target.clone(),
        });
        let group = DescribedGroup::default()
            .with_group_id(group_id.clone())
            .with_group_state(self.state_name().into())
            .with_group_epoch(self.epoch)
            .with_assignment_epoch(self.assignment_epoch)
            .with_assignor_name(self.assignor(config).name().into())
            .with_members(members.collect());
        Description { group, lists: lists.collect() }
    }
}

/// Deleted topics are left out.
fn assignment<P: Copy + Into<TopicPartition>>(metadata: &dyn Metadata, partitions: &[P]) -> Assignment {
    let topics = by_topic(partitions).filter_map(|(id, run)| {
        let topic = TopicPartitions::default().with_topic_id(id).with_topic_name(TopicName(metadata.topic_name(id)?));
        Some(topic.with_partitions(indices(run).collect()))
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
