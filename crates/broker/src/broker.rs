//! What every request can reach.

use std::sync::Arc;

use kafka_protocol::messages::BrokerId;
use kafka_protocol::protocol::StrBytes;
use kohort_log::Partition;

use crate::fetch::Sessions;
use crate::groups::Coordinators;
use crate::metadata::{Catalog, ProducerIds, Topic};
use crate::shards::Shards;
use crate::wire::{ErrorCode, ResponseError};

pub struct Broker {
    pub node_id: BrokerId,
    pub cluster_id: StrBytes,
    pub rack: Option<StrBytes>,
    pub shards: Arc<Shards>,
    pub catalog: Arc<Catalog>,
    pub coordinators: Coordinators,
    pub producer_ids: ProducerIds,
    pub fetch_sessions: Sessions,
}

/// A partition that this broker leads.
#[derive(Clone)]
pub struct Leader {
    pub partition: Arc<Partition>,
    pub epoch: i32,
}

impl Leader {
    /// The last leader epoch up to `epoch`, and the offset at which it ended. `None` if `epoch` has not begun.
    pub fn end_of_epoch(&self, epoch: i32) -> Option<(i32, i64)> {
        match epoch {
            current if current == self.epoch => Some((current, self.partition.bounds().end)),
            past => (0..self.epoch).contains(&past).then(|| self.partition.end_of_epoch(past)),
        }
    }
}

impl Broker {
    /// `client_epoch` is the leader epoch that the client believes in, or -1.
    pub fn leader(&self, topic: Option<&Topic>, index: i32, client_epoch: i32) -> Result<Leader, ErrorCode> {
        let (shard, id) = topic.and_then(|topic| topic.place(index)).ok_or(ResponseError::UnknownTopicOrPartition)?;
        let shard = self.shards.get(shard);
        let partition = shard.partition(id).ok_or(ResponseError::UnknownTopicOrPartition)?;
        let epoch = shard.term();
        match client_epoch {
            ..0 => {}
            older if older < epoch => return Err(ResponseError::FencedLeaderEpoch.into()),
            newer if newer > epoch => return Err(ResponseError::UnknownLeaderEpoch.into()),
            _ => {}
        }
        Ok(Leader { partition, epoch })
    }
}
