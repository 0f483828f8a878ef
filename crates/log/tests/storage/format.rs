//! Every kind of file, spelled out byte by byte from docs/reference/storage-format.md. A change that fails here breaks existing
//! directories, and needs a new format version.

use std::path::Path;

use bytes::Bytes;
use crc_fast::crc32_iscsi as crc32c;
use kohort_log::batch::Codec;
use kohort_log::{Command, Compaction, LogEntry, LogId, Options, Payload, Rolling, Store, encode_proposal};

use crate::batches::{Producer, encode, message, plain, put_varint, tombstone};
use crate::fixture::{DIR, EAGER, PATIENCE, SHARD, id, options, propose};
use crate::sim::SimDisk;

const TOPIC: [u8; 17] = [16, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x0a, 0xbc];
const NOW_MS: i64 = 5000;

fn ints(values: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|&value| put_varint(&mut bytes, value));
    bytes
}

fn uint(value: usize) -> Vec<u8> {
    // The int whose zigzag form is `value`.
    ints(&[(value as i64 >> 1) ^ -(value as i64 & 1)])
}

fn with_checksum(bytes: Vec<u8>) -> Vec<u8> {
    [&bytes[..], &crc32c(&bytes).to_be_bytes()].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [uint(bytes.len()), bytes.to_vec()].concat()
}

fn command(kind: usize, index: i64, rest: &[Vec<u8>]) -> Vec<u8> {
    [uint(kind), TOPIC.to_vec(), ints(&[index]), rest.concat()].concat()
}

/// Offsets 0 and 1, from a producer; then offset 2, far enough in to be indexed.
fn batches() -> [Vec<u8>; 2] {
    let messages = [message('a', "").at(100), message('b', "x".repeat(17_000)).at(200)];
    [encode(&messages, Producer { id: 7, epoch: 3, sequence: 40 }, Codec::None), plain(&[tombstone('c').at(300)])]
}

/// A store with one entry, which has every kind of command but the conditional appends.
fn written(disk: &SimDisk) -> Store {
    let (store, [first, second]) = (Store::open(options(disk.clone())).unwrap(), batches());
    let commands = [
        Command::Open { partition: id(4), rolling: Rolling { segment_bytes: 1 << 20, segment_ms: 60_000 } },
        Command::Append { partition: id(4), batch: &first },
        Command::Append { partition: id(4), batch: &second },
        Command::AdvanceStart { partition: id(4), offset: 1 },
        Command::Drop { partition: id(5) },
        Command::ExpireProducers { partition: id(4), before_ms: 9 },
        Command::Barrier,
    ];
    propose(&store, SHARD, NOW_MS, &commands).recv_timeout(PATIENCE).unwrap();
    store
}

#[test]
fn the_format_file_and_the_journal() {
    let disk = SimDisk::new(1 << 30);
    written(&disk).close(false);
    let files = disk.files();
    let lines = "format.version=1\ncluster.id=test-cluster\nshards=2\n";
    let format = format!("{lines}checksum={}\n", crc32c(lines.as_bytes()));
    assert_eq!(files[&Path::new(DIR).join("kohort.format")], format.as_bytes());

    let path = disk.paths_ending(".journal").remove(0);
    let name = path.to_str().unwrap().strip_prefix("/var/data/journal/000000000001-").unwrap();
    let salt = u64::from_str_radix(&name[..16], 16).unwrap();
    let frame = |sequence: u64, synced_sequence: u64, payload: &[u8]| {
        let fields = [salt, sequence, synced_sequence, payload.len() as u64].map(u64::to_be_bytes).concat();
        [with_checksum([&fields[..], &crc32c(payload).to_be_bytes()].concat()), payload.to_vec()].concat()
    };
    let [first, second] = batches();
    let entry = [
        // Kind, shard, term, index, time and the number of commands.
        [uint(0), uint(1), ints(&[0]), uint(1), ints(&[NOW_MS]), uint(7)].concat(),
        command(2, 4, &[uint(1 << 20), ints(&[60_000])]),
        command(0, 4, &[uint(first.len()), first]),
        command(0, 4, &[uint(second.len()), second]),
        command(1, 4, &[ints(&[1])]),
        command(3, 5, &[]),
        command(4, 4, &[ints(&[9])]),
        uint(5),
    ];
    assert!(files[&path] == [frame(1, 0, &entry.concat()), frame(2, 1, &[])].concat());
}

#[test]
fn the_checkpoint_a_segment_and_its_index() {
    let disk = SimDisk::new(1 << 30);
    let store = written(&disk);
    let partition = store.shard(SHARD).partition(id(4)).unwrap();
    assert!(partition.compact(&Compaction { max_lag_ms: 0, ..EAGER }, 6000, &|| true).unwrap());
    store.close(true);
    let files = disk.files();
    let file = |name: &str| &files[&Path::new(DIR).join(name)];

    let [first, mut second] = batches();
    second[..8].copy_from_slice(&2i64.to_be_bytes());
    let stem = "segments/00000000000000000000000000000abc-4-00000000000000000000-1";
    assert!(*file(&format!("{stem}.log")) == [&first[..], &second].concat());
    let index = with_checksum([2, first.len() as i64, 200, 0].map(i64::to_be_bytes).concat());
    assert_eq!(*file(&format!("{stem}.index")), index);

    // The background thread may or may not have made a spare file, which takes a number.
    let [journal] = &disk.paths_ending(".journal")[..] else { panic!("a clean stop leaves one journal file") };
    let journal_number = journal.file_name().unwrap().to_str().unwrap()[..12].parse().unwrap();
    let no_replica = vec![0; 7];
    let empty_shard = [ints(&[0]), uint(0), uint(0), no_replica.clone()].concat();
    let mark = [ints(&[2]), uint(first.len()), ints(&[200]), uint(0)].concat();
    #[rustfmt::skip]
    let checkpoint = [
        uint(journal_number), uint(0), uint(3),                       // where replay starts
        uint(3), empty_shard.clone(),
        ints(&[0]), uint(1), uint(1),                                 // term, applied index, one partition
        TOPIC.to_vec(), ints(&[4]),
        ints(&[1, 3]), uint(1 << 20), ints(&[60_000]),                // bounds and rolling
        uint(1), ints(&[0, 1]),                                       // epochs
        uint(1), ints(&[7, 3]), vec![0, 0], ints(&[-1, -1]), uint(0), // one producer, and its fence
        ints(&[NOW_MS]), uint(1), ints(&[40, 41, 0, 200]), vec![0],   // its batches, and no transaction
        uint(0), uint(0),                                             // none open, none aborted
        ints(&[3]), uint(1), ints(&[3, 6000]),                        // compaction's progress
        uint(1), ints(&[0]), uint(1), ints(&[3, 200, 300, NOW_MS, NOW_MS]), vec![1, 0], // one segment
        mark.clone(), mark, uint(first.len() + second.len()), uint(index.len()),
        no_replica,
        empty_shard,
    ];
    assert_eq!(*file("checkpoint"), with_checksum(checkpoint.concat()));
    assert_eq!(files.len(), 5);
}

#[test]
fn the_conditional_appends() {
    let commands = [
        Command::AppendAt { partition: id(4), offset: 9, batch: b"one" },
        Command::AppendInSequence { partition: id(4), batch: b"two" },
    ];
    let mut proposal = Vec::new();
    encode_proposal(NOW_MS, &commands, &mut proposal);
    let expected =
        [ints(&[NOW_MS]), uint(2), command(6, 4, &[ints(&[9]), sized(b"one")]), command(7, 4, &[sized(b"two")])];
    assert_eq!(proposal, expected.concat());
}

/// A cluster's store, whose replica has had every kind of change and has every field set.
fn replicated(disk: &SimDisk) -> Store {
    let store = Store::open(Options { is_replicated: true, ..options(disk.clone()) }).unwrap();
    let append = |term, index, payload, bytes: &'static [u8]| {
        let entry = LogEntry { id: LogId { term, index }, payload, bytes: Bytes::from_static(bytes) };
        store.append(SHARD, entry.clone(), Box::new(|_| {})).unwrap();
        entry
    };
    store.save_vote(SHARD, Bytes::from_static(b"vote"), Box::new(|_| {})).unwrap();
    append(2, 0, Payload::Blank, b"");
    store.erase(SHARD);
    let membership = append(3, 0, Payload::Membership, b"members");
    append(3, 1, Payload::Proposals, b"proposals");
    append(3, 2, Payload::Blank, b"");
    store.truncate(SHARD, 2).unwrap();
    store.apply(SHARD, &membership, |_| {}).unwrap();
    store.commit();
    store
}

fn log_entry(term: usize, index: usize, kind: usize, contents: &[u8]) -> Vec<u8> {
    [uint(term), uint(index), uint(kind), sized(contents)].concat()
}

#[test]
fn a_replica_in_the_journal() {
    let disk = SimDisk::new(1 << 30);
    replicated(&disk).close(false);
    // Kind, shard, serial and the kind of change.
    let record = |serial, kind, rest: Vec<u8>| [uint(1), uint(1), uint(serial), uint(kind), rest].concat();
    let records = [
        record(1, 0, sized(b"vote")),
        record(2, 1, log_entry(2, 0, 0, b"")),
        record(3, 1, log_entry(3, 0, 2, b"members")),
        record(4, 1, log_entry(3, 1, 1, b"proposals")),
        record(5, 1, log_entry(3, 2, 0, b"")),
        record(6, 2, uint(2)),
    ];
    // The journal's thread may have taken them in several frames.
    let files = disk.files();
    let (mut rest, mut payloads) = (&files[&disk.paths_ending(".journal").remove(0)][..], Vec::new());
    while let Some((header, after)) = rest.split_at_checked(40) {
        let (payload, after) = after.split_at(u64::from_be_bytes(header[24..32].try_into().unwrap()) as usize);
        payloads.extend_from_slice(payload);
        rest = after;
    }
    assert_eq!(payloads, records.concat());
}

#[test]
fn a_replica_in_the_checkpoint() {
    let disk = SimDisk::new(1 << 30);
    replicated(&disk).close(true);
    let applied = [uint(3), uint(0)].concat();
    #[rustfmt::skip]
    let last_shards = [
        ints(&[3]), uint(0), uint(0),                  // term, applied index, no partition
        uint(6), vec![1], sized(b"vote"),              // serial and vote
        vec![1], applied.clone(),
        vec![1], applied.clone(), sized(b"members"),
        vec![1], applied,                              // purged
        vec![1], uint(2), uint(0),                     // erased
        uint(1), log_entry(3, 1, 1, b"proposals"),
        vec![0; 10],                                   // an unused shard
    ].concat();
    let files = disk.files();
    let body = files[&Path::new(DIR).join("checkpoint")].split_last_chunk::<4>().unwrap().0;
    assert_eq!(body[body.len() - last_shards.len()..], last_shards[..]);
}

#[test]
fn the_commands_and_the_state_of_transactions() {
    use kohort_log::{Marker, Origin, Sequencing};
    let origin = Origin::Coordinator { serial: 9, is_resent: true };
    let marker = Marker { producer_id: 7, producer_epoch: 3, is_commit: false, coordinator_epoch: 2, origin };
    let commands = [
        Command::AppendInTransaction { partition: id(4), markers: 5, sequencing: Sequencing::Unchecked, batch: b"one" },
        Command::Mark { partition: id(4), marker },
        Command::Mark {
            partition: id(4),
            marker: Marker { origin: Origin::Operator { raises_epoch: true }, ..marker },
        },
    ];
    let mut proposal = Vec::new();
    encode_proposal(NOW_MS, &commands, &mut proposal);
    let mark = |origin: &[u8]| command(9, 4, &[ints(&[7, 3]), vec![0], ints(&[2]), origin.to_vec()]);
    let expected =
        [ints(&[NOW_MS]), uint(3), command(8, 4, &[uint(5), uint(2), sized(b"one")]), mark(&[0, 9, 1]), mark(&[1, 1])];
    assert_eq!(proposal, expected.concat());

    let log = crate::fixture::Log::new(1 << 20);
    let mut builder = kohort_log::batch::Builder::default();
    builder.push(b"", None);
    let (partition, batch) = (id(0), builder.finish_in_transaction(7, 3, 0));
    let append =
        |markers| Command::AppendInTransaction { partition, markers, sequencing: Sequencing::Unchecked, batch };
    [append(0), Command::Mark { partition, marker }, append(1)].into_iter().for_each(|command| drop(log.run(command)));
    log.store.close(true);
    #[rustfmt::skip]
    let state = [
        uint(1), ints(&[7, 3]), vec![1], uint(1), ints(&[2, 2]), uint(9), // one producer, and its fence
        ints(&[0]), uint(0), vec![1], ints(&[2]),                         // no batches, and its transaction's start
        uint(1), ints(&[2, 7, 2, 0]), uint(1),                            // one open
        uint(1), ints(&[7, 0, 1, 2]), uint(1),                            // one aborted
    ].concat();
    assert!(log.disk.files()[&Path::new(DIR).join("checkpoint")].windows(state.len()).any(|bytes| bytes == state));
}
