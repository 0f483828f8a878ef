//! A classic group as DescribeGroups shows it.

use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};

use super::{ClassicGroup, Phase};
use crate::Identity;

impl<W> ClassicGroup<W> {
    pub fn describe(&self) -> DescribedGroup {
        let protocol = self.protocol.as_ref().filter(|_| self.phase == Phase::Stable);
        let members = self.members.values().map(|member| {
            let Identity { member_id, instance_id, client_id, client_host } = member.identity.clone();
            DescribedGroupMember::default()
                .with_member_id(member_id)
                .with_group_instance_id(instance_id)
                .with_client_id(client_id)
                .with_client_host(client_host)
                .with_member_metadata(
                    protocol.map(|name| member.protocols.metadata(Some(name)).clone()).unwrap_or_default(),
                )
                .with_member_assignment(member.assignment.clone())
        });
        DescribedGroup::default()
            .with_group_state(self.state_name().into())
            .with_protocol_type(self.protocol_type.clone())
            .with_protocol_data(protocol.cloned().unwrap_or_default())
            .with_members(members.collect())
    }
}
