//! A data directory: its format file, checkpoint, journal, segments and indexes. It is refused, or it can be read.
#![no_main]

use std::path::Path;
use std::sync::{Arc, mpsc};

use kohort_fuzz::disk::Memory;
use kohort_fuzz::{batch, checksum, join, seal_batches, sow, split};
use kohort_log::batch::Builder;
use kohort_log::disk::{Disk, Wait};
use kohort_log::{
    Command, Identity, Marker, Options, Origin, PartitionId, ReadLimit, Rolling, Sequencing, ShardId, Store,
};

const SHARD: ShardId = ShardId(1);
const FRAME_HEADER_BYTES: usize = 40;
/// A seed leaves out the zeros that a journal file ends in.
const ZEROS: [u8; 64] = [0; 64];

libfuzzer_sys::fuzz_target!(init: sow("recovery", (0..4).map(seed)), |input: &[u8]| run(input));

fn open(disk: &Arc<Memory>) -> kohort_log::Result<Store> {
    Store::open(Options {
        disk: disk.clone(),
        dir: "/d".into(),
        identity: Identity { cluster_id: "c".to_owned(), data_shards: 1 },
        fsync: false,
        is_replicated: false,
        checkpoint_bytes: u64::MAX,
        reserve_bytes: Some(0),
        max_open_files: 16,
        on_failure: Box::new(drop),
    })
}

/// The two bits of `checkpoints` say which of two runs end with one.
fn seed(checkpoints: u8) -> Vec<u8> {
    let (disk, partition) = (Arc::default(), PartitionId { topic: uuid::Uuid::from_u128(1), index: 0 });
    for run in 0..2 {
        let store = open(&disk).unwrap();
        let (idempotent, staged) = (batch(Some(2 * run)), &mut Builder::default());
        staged.push(b"k", Some(b"v"));
        let (producer_id, origin) = (i64::from(run), Origin::Coordinator { serial: 1, is_resent: false });
        let staged = staged.finish_in_transaction(producer_id, 0, 1_000);
        let marker = Marker { producer_id, producer_epoch: 0, is_commit: run == 1, coordinator_epoch: 0, origin };
        let commands = [
            Command::Open { partition, rolling: Rolling { segment_bytes: 400, segment_ms: 1_000_000 } },
            Command::Append { partition, batch: &idempotent },
            Command::AppendInTransaction { partition, markers: 0, sequencing: Sequencing::Unchecked, batch: staged },
            Command::Mark { partition, marker },
            Command::AdvanceStart { partition, offset: 1 },
        ];
        let (done, applied) = mpsc::channel();
        let done = Box::new(move |results: &[_]| done.send(results.iter().all(Result::is_ok)).unwrap());
        store.propose(SHARD, store.shard(SHARD).term(), 1_000, &commands, done).unwrap();
        store.commit();
        assert!(applied.recv().unwrap());
        store.close(checkpoints >> run & 1 == 1);
    }
    let mut pieces = Vec::new();
    for (path, contents) in disk.0.lock().iter() {
        let mut bytes = contents.0.lock().clone();
        if path.extension().is_some_and(|extension| extension == "journal") {
            bytes.truncate(bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1));
        }
        pieces.extend([path.to_str().unwrap().into(), bytes]);
    }
    let seed = join(0, &pieces);
    assert!(open(&restore(&seed)).unwrap().shard(SHARD).partition(partition).is_some());
    seed
}

fn restore(input: &[u8]) -> Arc<Memory> {
    let (disk, (mode, pieces)) = (Arc::<Memory>::default(), split(input));
    for [name, bytes] in pieces.as_chunks().0 {
        let (name, mut bytes) = (String::from_utf8_lossy(name), bytes.to_vec());
        if name.ends_with(".journal") {
            bytes.extend(ZEROS);
        }
        if mode & 1 == 0 {
            seal(&name, &mut bytes);
        }
        disk.open(Path::new(&*name), true).unwrap().write_all_at(&bytes, 0).unwrap();
    }
    disk
}

fn seal(name: &str, mut bytes: &mut [u8]) {
    if name.ends_with("checkpoint") {
        bytes.split_last_chunk_mut().into_iter().for_each(|(body, sum)| *sum = checksum(body));
        return;
    }
    seal_batches(bytes);
    while name.ends_with(".journal")
        && let Some((header, rest)) = bytes.split_first_chunk_mut::<FRAME_HEADER_BYTES>()
        && let length @ 1.. = u64::from_be_bytes(header[24..32].try_into().unwrap())
        && let Some((payload, rest)) = rest.split_at_mut_checked(length as usize)
    {
        header[32..36].copy_from_slice(&checksum(payload));
        let sum = checksum(&header[..36]);
        header[36..].copy_from_slice(&sum);
        bytes = rest;
    }
}

fn run(input: &[u8]) {
    let Ok(store) = open(&restore(input)) else { return };
    for partition in store.data_shards().flat_map(|shard| store.shard(shard).partitions()) {
        let bounds = partition.bounds();
        for offset in (bounds.start..bounds.end).take(8) {
            partition.read_committed(offset, ReadLimit { max_bytes: 200, at_least_one: true, wait: Wait::Yes }).ok();
        }
        partition.find_timestamp(1_000).ok();
        partition.scan(|_, _| Ok::<_, String>(())).ok();
    }
}
