//! OffsetCommitValue.

use uuid::Uuid;

use super::{BadRecord, Key, Records, Version};
use crate::offsets::Offset;

impl Records {
    pub(crate) fn offset(&mut self, group_id: &str, topic: &str, topic_id: Uuid, offset: &Offset) {
        let key = Key::Offset { topic, partition: offset.partition };
        match offset.expire_wall_ms() {
            // Only version 1 has room for a commit's own expiry.
            Some(expire_ms) => self.put(group_id, key, Version::classic(1), |out| {
                out.i64(offset.offset).string(offset.metadata()).i64(offset.commit_wall_ms).i64(expire_ms);
            }),
            None => self.put(group_id, key, Version::classic(4), |out| {
                out.i64(offset.offset).i32(offset.leader_epoch).string(offset.metadata());
                out.i64(offset.commit_wall_ms).tag_zero(|out| out.raw(topic_id.as_bytes()));
            }),
        }
    }
}

/// The topic's id, nil if the record has none, and the offset.
pub(crate) fn read(partition: i32, value: &[u8]) -> Result<(Uuid, Offset), BadRecord> {
    if partition < 0 {
        return Err(BadRecord("has a negative partition"));
    }
    let (version, mut value) = Version::open_classic(value)?;
    let offset = value.i64()?;
    let leader_epoch = if version >= 3 { value.i32()? } else { -1 };
    let (metadata, commit_wall_ms) = (value.string()?, value.i64()?);
    let expire_wall_ms = if version == 1 { Some(value.i64()?).filter(|&ms| ms != -1) } else { None };
    let topic_id = value.tag_zero()?.map_or(Ok(Uuid::nil()), |mut field| field.uuid())?;
    let extras = Offset::extras(metadata, expire_wall_ms);
    Ok((topic_id, Offset { partition, leader_epoch, offset, commit_wall_ms, moved_wall_ms: commit_wall_ms, extras }))
}
