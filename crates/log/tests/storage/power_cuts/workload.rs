//! Random entries that make sense for a shard as it will be.

use fastrand::Rng;
use kohort_log::PartitionId;
use kohort_log::batch::Codec;
use uuid::Uuid;

use super::model::{Append, PartitionModel, ShardModel, Step};
use crate::batches::{Message, NO_PRODUCER, Producer, encode, message, tombstone};

/// Every entry of a shard adds one record here, so its end offset tells how many entries survived.
pub fn counter(shard: usize) -> PartitionId {
    PartitionId { topic: Uuid::nil(), index: 2 * shard as i32 }
}

pub fn is_compacted(id: PartitionId) -> bool {
    id.index % 2 == 1
}

fn append(messages: Vec<Message>, producer: Producer, codec: Codec) -> Append {
    Append { bytes: encode(&messages, producer, codec), messages, producer }
}

fn counted(shard: usize, mut steps: Vec<Step>) -> Vec<Step> {
    steps.push(Step::Open(counter(shard)));
    steps.push(Step::Append(counter(shard), append(vec![message("", "")], NO_PRODUCER, Codec::None)));
    steps
}

/// Sends again every batch that its producer may still retry.
pub fn retries(shard: usize, model: &ShardModel) -> Vec<Step> {
    let retries = model.0.iter().flat_map(|(&id, partition)| {
        partition.producers.values().flatten().map(move |(append, _)| Step::Append(id, append.clone()))
    });
    counted(shard, retries.collect())
}

pub fn entry(random: &mut Rng, shard: usize, model: &ShardModel, now_ms: i64) -> Vec<Step> {
    let mut steps = Vec::new();
    if model.0.len() < 3 || model.0.len() < 5 && random.u8(..8) == 0 {
        steps.push(Step::Open(PartitionId { topic: Uuid::from_u128(random.u128(1..)), index: random.i32(0..2) }));
    }
    for (&id, partition) in model.0.iter().filter(|(id, _)| **id != counter(shard)) {
        steps.push(match random.u8(..80) {
            0 => Step::Drop(id),
            1..4 => Step::AdvanceStart(id, random.i64(partition.bounds.start..=partition.bounds.end)),
            4..45 => Step::Append(id, batch(random, partition, now_ms)),
            _ => continue,
        });
    }
    counted(shard, steps)
}

fn batch(random: &mut Rng, partition: &PartitionModel, now_ms: i64) -> Append {
    let id = random.i64(-2..2);
    let recent = partition.producers.get(&id).map_or(&[][..], Vec::as_slice);
    if !recent.is_empty() && random.u8(..5) == 0 {
        return recent[random.usize(..recent.len())].0.clone();
    }
    let sequence = recent.last().map_or(0, |(last, _)| last.producer.sequence + last.messages.len() as i32);
    let producer = if id < 0 { NO_PRODUCER } else { Producer { id, epoch: 0, sequence } };
    let messages = (0..random.usize(1..4)).map(|_| match (random.u8(..6), random.u8(..20)) {
        (key, 0..5) => tombstone(key).at(now_ms),
        // Large enough to be torn, to be indexed and to fill journal files.
        (key, 5..7) => message(key, format!("{now_ms:8}").repeat(random.usize(..1500))).at(now_ms),
        (key, _) => message(key, now_ms).at(now_ms),
    });
    let messages = messages.collect();
    append(messages, producer, if random.u8(..8) == 0 { Codec::Zstd } else { Codec::None })
}
