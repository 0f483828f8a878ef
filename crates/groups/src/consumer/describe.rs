//! ConsumerGroupDescribe.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::consumer_group_describe_response::{Assignment, DescribedGroup, Member, TopicPartitions};
use kafka_protocol::messages::{GroupId, TopicName};

use super::{ConsumerGroup, TopicPartition, by_topic, indices};
use crate::group::Membership;
use crate::{Config, Coordinator, Identity, Metadata, Refuse, Reply};

impl<W> Coordinator<W> {
    /// One group of a ConsumerGroupDescribe request. Authorized operations are the host's to add.
    pub fn describe_consumer_group(&self, metadata: &dyn Metadata, group_id: &GroupId) -> Reply<DescribedGroup> {
        if group_id.is_empty() {
            return Reply::at_once(group_id.refuse(0, ResponseError::InvalidGroupId));
        }
        self.read(group_id, |group| {
            let fault = match group.map(|group| &group.membership) {
                Some(Membership::Consumer(group)) => {
                    return group.describe(&self.config, metadata).with_group_id(group_id.clone());
                }
                Some(Membership::Classic(_)) => "is not a consumer group",
                None => "not found",
            };
            let refused: DescribedGroup = group_id.refuse(0, ResponseError::GroupIdNotFound);
            refused.with_error_message(Some(crate::admin::about_group(group_id, fault)))
        })
    }
}

impl ConsumerGroup {
    fn describe(&self, config: &Config, metadata: &dyn Metadata) -> DescribedGroup {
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
                .with_subscribed_topic_names(subscription.names.iter().cloned().map(TopicName).collect())
                .with_subscribed_topic_regex(Some(subscription.regex.clone()))
                .with_assignment(assignment(metadata, &member.progress.assigned))
                .with_target_assignment(assignment(metadata, &member.target))
                .with_member_type(member.profile.classic.is_none().into())
        });
        DescribedGroup::default()
            .with_group_state(self.state_name().into())
            .with_group_epoch(self.epoch)
            .with_assignment_epoch(self.assignment_epoch)
            .with_assignor_name(self.assignor(config).name().into())
            .with_members(members.collect())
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
