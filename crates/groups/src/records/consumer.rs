//! The records of a KIP-848 group: three for each member, and the rest for the group.

use std::sync::Arc;

use kafka_protocol::protocol::StrBytes;

use super::codec::{Reader, Writer};
use super::{BadRecord, Key, Records, Version};
use crate::classic::Protocols;
use crate::consumer::{
    ClassicProfile, ConsumerGroup, Member, Owned, Profile, Progress, Stage, Subscription, TopicPartition, by_topic,
    indices,
};
use crate::turn::keep;
use crate::{Identity, Map, Metadata};

const VERSION: Version = Version { number: 0, flexible: true };

impl Records {
    /// ConsumerGroupMetadataValue.
    pub(crate) fn group_epoch(&mut self, group_id: &str, group: &ConsumerGroup) {
        self.put(group_id, Key::GroupEpoch, VERSION, |out| {
            out.i32(group.epoch).tag_zero(|out| out.i64(group.topics_hash));
        });
    }

    /// ConsumerGroupTargetAssignmentMetadataValue.
    pub(crate) fn assignment_epoch(&mut self, group_id: &str, group: &ConsumerGroup) {
        self.put(group_id, Key::AssignmentEpoch, VERSION, |out| {
            let hidden_hash = group.hidden_hash.to_be_bytes();
            let own = if group.hidden_hash == 0 { &[][..] } else { &hidden_hash };
            out.i32(group.assignment_epoch).tag_zero_and_own(|out| out.i64(group.assignment_wall_ms), own);
        });
    }

    /// ConsumerGroupRegularExpressionValue. Loading starts from it, and matches the topics anew.
    pub(crate) fn regex(&mut self, group_id: &str, regex: &str, topics: &[StrBytes], wall_ms: i64) {
        self.put(group_id, Key::Regex(regex), VERSION, |out| {
            out.array(topics.iter(), |out, name| _ = out.string(name)).i64(0).i64(wall_ms).no_tags();
        });
    }

    /// ConsumerGroupMemberMetadataValue.
    pub(crate) fn profile(&mut self, group_id: &str, Member { identity, profile, .. }: &Member) {
        self.put(group_id, Key::Profile(&identity.member_id), VERSION, |out| {
            out.nullable_string(identity.instance_id.as_deref()).nullable_string(profile.rack_id.as_deref());
            out.string(&identity.client_id).string(&identity.client_host);
            out.array(profile.subscription.names.iter(), |out, name| _ = out.string(name))
                .string(&profile.subscription.regex);
            out.i32(profile.rebalance_timeout_ms).nullable_string(profile.assignor.as_deref());
            // Kafka reads an absent tag as an empty structure, so null has to be spelled out.
            out.tag_zero_and_own(
                |out| match &profile.classic {
                    None => out.varint(0),
                    Some(ClassicProfile { session_timeout_ms, protocols }) => {
                        out.varint(1).i32(*session_timeout_ms);
                        out.array(protocols.iter(), |out, (name, metadata)| {
                            _ = out.string(name).bytes(metadata).no_tags()
                        })
                        .no_tags()
                    }
                },
                profile.principal.as_bytes(),
            );
        });
    }

    /// ConsumerGroupTargetAssignmentMemberValue.
    pub(crate) fn target(&mut self, group_id: &str, member: &Member) {
        self.put(group_id, Key::Target(&member.identity.member_id), VERSION, |out| {
            write_partitions(out, &member.target, |out, _| _ = out.no_tags()).no_tags();
        });
    }

    /// ConsumerGroupCurrentMemberAssignmentValue.
    pub(crate) fn progress(&mut self, group_id: &str, Member { identity, progress, .. }: &Member) {
        self.put(group_id, Key::Progress(&identity.member_id), VERSION, |out| {
            out.i32(progress.epoch).i32(progress.previous_epoch).raw(&[progress.stage as u8]);
            for list in [&progress.assigned, &progress.revoking] {
                write_partitions(out, list, |out, run| {
                    out.tag_zero(|out| out.array(run.iter(), |out, owned| _ = out.i32(owned.since_epoch)));
                });
            }
            out.no_tags();
        });
    }

    pub(crate) fn whole_member(&mut self, group_id: &str, member: &Member) {
        self.profile(group_id, member);
        self.target(group_id, member);
        self.progress(group_id, member);
    }

    pub(crate) fn erase_member(&mut self, group_id: &str, member_id: &str) {
        for key in [Key::Progress(member_id), Key::Target(member_id), Key::Profile(member_id)] {
            self.tombstone(group_id, key);
        }
    }
}

fn write_partitions<'a, 'b, P: Copy + Into<TopicPartition>>(
    out: &'a mut Writer<'b>,
    partitions: &[P],
    tags: impl Fn(&mut Writer, &[P]),
) -> &'a mut Writer<'b> {
    out.array(by_topic(partitions), |out, (id, run)| {
        tags(out.raw(id.as_bytes()).array(indices(run), |out, index| _ = out.i32(index)), run);
    })
}

/// Puts a group together from the last value of each of its keys, with profiles before members' other records.
pub(crate) fn read<'a>(
    metadata: &dyn Metadata,
    records: impl Iterator<Item = (Key<'a>, &'a [u8])>,
) -> Result<ConsumerGroup, BadRecord> {
    let (mut group, mut members) = (ConsumerGroup::default(), Map::<Member>::default());
    let mut regexes = Vec::new();
    for (key, value) in records {
        let value = &mut Reader::new(value, true);
        value.version(VERSION.number)?;
        let tagged_i64 = |value: &mut Reader| value.tag_zero()?.map_or(Ok(0), |mut field| field.i64());
        match key {
            Key::GroupEpoch => (group.epoch, group.topics_hash) = (value.i32()?, tagged_i64(value)?),
            Key::AssignmentEpoch => {
                group.assignment_epoch = value.i32()?;
                let (wall_ms, hidden_hash) = value.tag_zero_and_own()?;
                group.assignment_wall_ms = wall_ms.map_or(Ok(0), |mut field| field.i64())?;
                group.hidden_hash = hidden_hash.try_into().map_or(0, i64::from_be_bytes);
            }
            Key::Profile(member_id) => {
                let member = read_profile(member_id, value)?;
                members.insert(member.identity.member_id.clone(), member);
            }
            Key::Target(member_id) => {
                if let Some(member) = members.get_mut(member_id.as_bytes()) {
                    member.target = read_partitions(value, 0)?.into_iter().map(TopicPartition::from).collect();
                }
            }
            Key::Progress(member_id) => {
                if let Some(member) = members.get_mut(member_id.as_bytes()) {
                    member.progress = read_progress(value)?;
                }
            }
            Key::Regex(regex) => regexes.push((regex, value.array(|value| value.string().map(keep))?)),
            Key::ClassicGroup | Key::Offset { .. } => {}
        }
    }
    members.into_values().for_each(|member| group.restore(metadata, member));
    regexes.into_iter().for_each(|(regex, names)| group.restore_matches(metadata, regex, names));
    Ok(group)
}

fn read_profile(member_id: &str, value: &mut Reader) -> Result<Member, BadRecord> {
    let (instance_id, rack_id) = (value.nullable_string()?.map(keep), value.nullable_string()?.map(keep));
    let (client_id, client_host) = (keep(value.string()?), keep(value.string()?));
    let mut names = value.array(|value| value.string().map(keep))?;
    names.sort_unstable();
    let subscription = Arc::new(Subscription { names, regex: keep(value.nullable_string()?.unwrap_or("")) });
    let (rebalance_timeout_ms, assignor) = (value.i32()?, value.nullable_string()?.map(keep));
    let (mut classic, (tagged, principal)) = (None, value.tag_zero_and_own()?);
    let principal = keep(str::from_utf8(principal).map_err(|_| BadRecord("has a principal that is not UTF-8"))?);
    if let Some(mut field) = tagged
        && field.fixed()? != [0]
    {
        let session_timeout_ms = field.i32()?;
        let offered = field.array(|field| Ok(((field.string()?, field.bytes()?), field.tag_zero()?).0))?;
        classic = Some(ClassicProfile { session_timeout_ms, protocols: Protocols::new(offered) });
    }
    let identity = Identity { member_id: keep(member_id), instance_id, client_id, client_host };
    Ok(Member::new(identity, Profile { rack_id, subscription, rebalance_timeout_ms, assignor, classic, principal }))
}

fn read_progress(value: &mut Reader) -> Result<Progress, BadRecord> {
    let (epoch, previous_epoch) = (value.i32()?, value.i32()?);
    let stage = match value.fixed()? {
        [0] => Stage::Stable,
        [1] => Stage::Revoking,
        [2] => Stage::Waiting,
        _ => return Err(BadRecord("has an unknown member state")),
    };
    Ok(Progress {
        epoch,
        previous_epoch,
        stage,
        assigned: read_partitions(value, epoch)?,
        revoking: read_partitions(value, epoch)?,
    })
}

/// `epoch` stands in where the record does not say since when a partition is held.
fn read_partitions(value: &mut Reader, epoch: i32) -> Result<Vec<Owned>, BadRecord> {
    let mut all = Vec::new();
    value.array(|value| {
        let (topic, partitions) = (value.uuid()?, value.array(Reader::i32)?);
        let epochs = value.tag_zero()?.map_or(Ok(Vec::new()), |mut field| field.array(Reader::i32))?;
        let pairs = partitions.into_iter().zip(epochs.into_iter().chain(std::iter::repeat(epoch)));
        all.extend(
            pairs.map(|(partition, since_epoch)| Owned { partition: TopicPartition { topic, partition }, since_epoch }),
        );
        Ok(())
    })?;
    all.sort_unstable();
    Ok(all)
}
