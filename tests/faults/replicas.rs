//! Compares the replicas of every partition, in the data directories of a stopped cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use kohort_log::disk::{OsDisk, Wait};
use kohort_log::{Identity, Options, Partition, ReadLimit, ShardId, Store};
use kohort_tests::records::Batch;
use uuid::Uuid;

use crate::rig::Rig;

/// What must be the same on each replica, however far each has compacted.
#[derive(Debug, PartialEq)]
struct Contents {
    offsets: std::ops::Range<i64>,
    /// Each record without a key, and the last value of each key: its offset, leader epoch and checksum.
    live: Vec<(i64, i32, u64)>,
}

/// Stops the cluster, which must have no clients left.
pub fn compare(rig: &mut Rig) {
    rig.await_balance();
    let status = rig.await_whole();
    let members = rig.members.clone();
    rig.stop(&members);
    let stores: BTreeMap<_, _> = members.iter().map(|&id| (id, open(rig.data_dir(id)))).collect();
    for shard in &status.shards {
        // Every node follows the metadata.
        let holders = if shard.id == 0 { &members } else { &shard.replicas };
        assert!(holders.len() >= 3, "{shard:?}");
        let copy = |id| -> BTreeMap<(Uuid, i32), Contents> {
            let partitions = stores[id].shard(ShardId(shard.id)).partitions();
            partitions.iter().map(|it| ((it.id().topic, it.id().index), contents(it))).collect()
        };
        let first = copy(&holders[0]);
        assert!(!first.is_empty(), "shard {} has no partitions", shard.id);
        for id in &holders[1..] {
            let (other, place) = (copy(id), format!("shard {} on nodes {} and {id}", shard.id, holders[0]));
            assert_eq!(Vec::from_iter(first.keys()), Vec::from_iter(other.keys()), "the partitions of {place}");
            for ((partition, first), other) in first.iter().zip(other.values()) {
                assert_eq!(first.offsets, other.offsets, "the offsets of {partition:?} in {place}");
                let difference = first.live.iter().zip(&other.live).find(|(first, other)| first != other);
                assert!(first == other, "{partition:?} differs in {place}: {difference:?}");
            }
        }
    }
}

fn open(dir: PathBuf) -> Store {
    let options = Options {
        disk: Arc::new(OsDisk { syncs: false }),
        dir,
        identity: Identity { cluster_id: String::new(), data_shards: 1 },
        fsync: false,
        is_replicated: true,
        checkpoint_bytes: u64::MAX,
        reserve_bytes: None,
        max_open_files: 64,
        on_failure: Box::new(|error| panic!("{error}")),
    };
    Store::open(options).unwrap()
}

fn contents(partition: &Partition) -> Contents {
    let checksum = |value: &Bytes| crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, value);
    let (bounds, mut keyed, mut live) = (partition.bounds(), BTreeMap::new(), Vec::new());
    let mut offset = bounds.start;
    while offset < bounds.end {
        let batches = Batch::decode_all(read(partition, offset));
        offset = batches.last().map_or(bounds.end, Batch::next_offset);
        for Batch { leader_epoch, records, .. } in batches {
            for record in records.into_iter().filter(|record| record.offset >= bounds.start) {
                let summary = record.value.as_ref().map(|value| (record.offset, leader_epoch, checksum(value)));
                match record.key {
                    Some(key) => _ = keyed.insert(key, summary),
                    None => live.extend(summary),
                }
            }
        }
    }
    live.extend(keyed.into_values().flatten());
    Contents { offsets: bounds.start..bounds.end, live }
}

fn read(partition: &Partition, offset: i64) -> Bytes {
    let read = partition.read(offset, ReadLimit { max_bytes: 4 << 20, at_least_one: true, wait: Wait::Yes }).unwrap();
    let mut bytes = Vec::new();
    if let Some(part) = &read.file {
        bytes = vec![0; part.bytes()];
        part.open().unwrap().read_exact_at(&mut bytes, part.range.start, Wait::Yes).unwrap();
    }
    bytes.extend_from_slice(&read.memory);
    bytes.into()
}
