//! GroupMetadataValue.
//!
//! Kafka writes it only for a group that is stable or empty. One with members and no leader is ours: it says that
//! they are in the middle of a rebalance.

use bytes::Bytes;

use super::{BadRecord, Key, Records, Version};
use crate::Identity;
use crate::classic::{ClassicGroup, Member, Phase, Protocols, Timeouts};
use crate::turn::keep;

impl Records {
    pub(crate) fn classic_group<W>(&mut self, group_id: &str, group: &ClassicGroup<W>) {
        let protocol = group.protocol.as_deref();
        let leader = group.leader.as_deref().filter(|_| group.phase == Phase::Stable);
        self.put(group_id, Key::ClassicGroup, Version::classic(3), |out| {
            out.string(&group.protocol_type).i32(group.generation).nullable_string(protocol).nullable_string(leader);
            out.i64(group.phase_wall_ms).array(group.members.values(), |out, member| {
                let Identity { member_id, instance_id, client_id, client_host } = &member.identity;
                out.string(member_id).nullable_string(instance_id.as_deref()).string(client_id).string(client_host);
                out.i32(member.timeouts.rebalance_ms).i32(member.timeouts.session_ms);
                out.bytes(member.protocols.metadata(protocol)).bytes(&member.assignment);
            });
        });
    }
}

pub(crate) fn read<W>(value: &[u8]) -> Result<ClassicGroup<W>, BadRecord> {
    let (version, mut value) = Version::open_classic(value)?;
    let mut group = ClassicGroup::default();
    group.recorded = true;
    group.protocol_type = keep(value.string()?);
    group.generation = value.i32()?;
    group.protocol = value.nullable_string()?.map(keep);
    group.leader = value.nullable_string()?.map(keep);
    group.phase_wall_ms = if version >= 2 { value.i64()? } else { -1 };
    value.array(|value| {
        let identity = Identity {
            member_id: keep(value.string()?),
            instance_id: if version >= 3 { value.nullable_string()?.map(keep) } else { None },
            client_id: keep(value.string()?),
            client_host: keep(value.string()?),
        };
        let rebalance_ms = if version >= 1 { value.i32()? } else { -1 };
        let timeouts = Timeouts::new(value.i32()?, rebalance_ms);
        let protocols = Protocols::new([(group.protocol.as_deref().unwrap_or(""), value.bytes()?)]);
        let mut member = Member::new(identity, timeouts, protocols);
        member.assignment = Bytes::copy_from_slice(value.bytes()?);
        if group.members.contains_key(&member.identity.member_id) {
            return Err(BadRecord("names a member twice"));
        }
        group.insert(member);
        value.tag_zero().map(drop)
    })?;
    // The members then rebalance, and choose one.
    group.leader.take_if(|leader| !group.members.contains_key(leader));
    if !group.members.is_empty() {
        group.phase = Phase::Stable;
    }
    Ok(group)
}
