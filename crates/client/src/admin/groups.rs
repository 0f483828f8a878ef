//! Listing, describing and deleting groups, and removing their members.

use anyhow::{Context, Result};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::*;

use crate::errors::{Unsupported, check, check_with, refusal};
use crate::{Client, text};

pub struct Listing {
    /// In order of id.
    pub groups: Vec<ListedGroup>,
    /// Why some broker's groups are missing.
    pub failure: Option<anyhow::Error>,
}

pub enum Description {
    Classic(describe_groups_response::DescribedGroup),
    Consumer(consumer_group_describe_response::DescribedGroup),
}

impl Client {
    pub async fn groups(&self) -> Result<Listing> {
        let mut listing = Listing { groups: Vec::new(), failure: None };
        let (brokers, mut failures) = (self.brokers().await?, 0);
        for broker in &brokers {
            let listed = self.retry(|| async {
                // A broker that has left since has handed its groups on.
                if !self.try_brokers().await?.contains(broker) {
                    return Ok(None);
                }
                let reply = self.call_at(&broker.address, &ListGroupsRequest::default()).await?;
                check(reply.error_code).map(|()| Some(reply.groups))
            });
            match listed.await.and_then(|groups| groups.context("a broker stopped while the groups were listed")) {
                Ok(groups) => {
                    groups.iter().for_each(|group| self.note_coordinator(&group.group_id, broker));
                    listing.groups.extend(groups);
                }
                Err(error) if failures + 1 == brokers.len() => return Err(error),
                Err(error) => (listing.failure, failures) = (Some(error), failures + 1),
            }
        }
        listing.groups.sort_by(|one, other| one.group_id.cmp(&other.group_id));
        listing.groups.dedup_by(|one, other| one.group_id == other.group_id);
        Ok(listing)
    }

    /// Absent if there is no such group.
    pub async fn describe_group(&self, group: &str) -> Result<Option<Description>> {
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![text(group)]);
        let described = self.call_coordinator(group, &request, |mut reply| {
            let found = reply.groups.pop().context("the reply is empty")?;
            check_with(found.error_code, found.error_message.as_deref()).map(|()| found)
        });
        let is_another_kind = |error: &anyhow::Error| {
            error.is::<Unsupported>()
                || matches!(refusal(error), Some(ResponseError::GroupIdNotFound | ResponseError::UnsupportedVersion))
        };
        match described.await {
            Err(error) if is_another_kind(&error) => {}
            outcome => return outcome.map(|found| Some(Description::Consumer(found))),
        }
        self.call_coordinator(group, &DescribeGroupsRequest::default().with_groups(vec![text(group)]), |mut reply| {
            let found = reply.groups.pop().context("the reply is empty")?;
            check(found.error_code)?;
            Ok((found.group_state.as_str() != "Dead").then_some(Description::Classic(found)))
        })
        .await
    }

    pub async fn delete_group(&self, group: &str) -> Result<()> {
        let request = DeleteGroupsRequest::default().with_groups_names(vec![text(group)]);
        self.call_coordinator(group, &request, |reply| reply.results.iter().try_for_each(|one| check(one.error_code)))
            .await
    }

    /// Makes members of either protocol leave, in one rebalance. Each is a member id and, if static, an instance id.
    pub async fn remove_members(&self, group: &str, members: &[(&str, Option<&str>)], reason: &str) -> Result<()> {
        let member = |&(id, instance_id): &(&str, Option<&str>)| {
            MemberIdentity::default()
                .with_member_id(text(id))
                .with_group_instance_id(instance_id.map(text))
                .with_reason(Some(text(reason)).filter(|_| !reason.is_empty()))
        };
        let request = LeaveGroupRequest::default().with_group_id(text(group));
        let request = request.with_members(members.iter().map(member).collect());
        self.call_coordinator(group, &request, |reply| {
            check(reply.error_code)?;
            reply.members.iter().try_for_each(|member| check(member.error_code))
        })
        .await
    }
}
