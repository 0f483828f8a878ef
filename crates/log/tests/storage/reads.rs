//! Reads by offset and by timestamp, retention, producers and watchers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use kohort_log::batch::Codec;
use kohort_log::disk::Wait;
use kohort_log::{
    AppendError, Bounds, Command, Found, Partition, PartitionId, ReadError, ReadLimit, Retention, Rolling, Watcher,
};

use crate::batches::*;
use crate::fixture::{EAGER, Log, id, seeds};

/// Compares every offset, at limits around its batch's size, with `log`: the batches in wire format.
fn check_offsets(partition: &Partition, log: &[u8], random: &mut Rng) {
    let Bounds { start, end } = partition.bounds();
    let mut rest = log;
    for offset in start..end {
        let is_behind = |batch: &kohort_log::batch::Batch| batch.header.end_offset() <= offset;
        rest = &rest[whole_batches(rest).take_while(is_behind).map(|batch| batch.bytes.len()).sum()..];
        let first_bytes = whole_batches(rest).next().unwrap().bytes.len();
        for max_bytes in [0, 1, first_bytes - 1, first_bytes, first_bytes + 1, random.usize(..100_000)] {
            for at_least_one in [false, true] {
                let read = partition.read(offset, ReadLimit { max_bytes, at_least_one, wait: Wait::No }).unwrap();
                let bytes = bytes_of(&read);
                let allowed = if at_least_one || max_bytes >= first_bytes {
                    first_bytes..=max_bytes.max(first_bytes)
                } else {
                    0..=0
                };
                assert!(allowed.contains(&bytes.len()) && rest.starts_with(&bytes), "{offset}, {max_bytes} bytes");
                assert_eq!((read.bytes(), read.has_more), (bytes.len(), bytes.len() < rest.len()));
            }
        }
    }
    let at_end = partition.read(end, limit(1000)).unwrap();
    assert_eq!((at_end.bytes(), at_end.has_more, at_end.bounds), (0, false, Bounds { start, end }));
    for outside in [start - 1, end + 1, i64::MIN, i64::MAX] {
        assert!(matches!(partition.read(outside, limit(1000)), Err(ReadError::OutOfRange)));
    }
}

fn check_timestamps(partition: &Partition) {
    let records = consume(partition);
    let first_from = |wanted: i64| {
        let Stored { offset, leader_epoch, ref message } = *records.iter().find(|r| r.message.timestamp >= wanted)?;
        Some(Found { offset, timestamp: message.timestamp, leader_epoch })
    };
    let greatest = records.iter().map(|record| record.message.timestamp).max();
    for timestamp in (0..greatest.unwrap_or(0) + 10).step_by(3) {
        assert_eq!(partition.find_timestamp(timestamp).unwrap(), first_from(timestamp), "timestamp {timestamp}");
    }
    assert_eq!(partition.find_max_timestamp().unwrap(), greatest.and_then(first_from));
}

#[test]
fn every_offset_limit_and_timestamp_reads_as_written() {
    for seed in seeds(3) {
        let random = &mut Rng::with_seed(seed);
        let mut log = Log::new([2000, 100_000, 1 << 30][seed as usize % 3]);
        let (mut written, mut term) = (Vec::new(), 0i32);
        for step in 0..120 {
            let mut random_message = |_| {
                let value = "x".repeat([10, 300, 9000][random.usize(..3)]);
                message(random.u8(..60), value).at(3 * step + random.i64(0..40))
            };
            let mut batch = plain(&(0..1 + step % 3).map(&mut random_message).collect::<Vec<_>>());
            let base_offset = log.append(&batch).unwrap().base_offset;
            batch[..8].copy_from_slice(&base_offset.to_be_bytes());
            batch[12..16].copy_from_slice(&term.to_be_bytes());
            written.extend_from_slice(&batch);
            if step % 50 == 49 {
                log.reopen(random.bool());
                term += 1;
            }
        }
        check_offsets(&log.partition(), &written, random);
        check_timestamps(&log.partition());

        log.advance_start(random.i64(1..100));
        log.compact(EAGER);
        check_offsets(&log.partition(), &fetch_batches(&log.partition()), random);
        check_timestamps(&log.partition());
    }
}

#[test]
fn an_index_of_many_blocks_finds_every_batch() {
    let mut log = Log::new(1 << 30);
    let value = "x".repeat(17_000);
    let count = 600;
    (0..count).for_each(|offset| assert_eq!(log.write(&[message("", &value).at(offset)]), offset));
    log.reopen(true);
    let partition = log.partition();
    for offset in 0..count {
        let bytes = bytes_of(&partition.read(offset, limit(1)).unwrap());
        assert_eq!(whole_batches(&bytes).next().unwrap().header.base_offset(), offset);
        assert_eq!(partition.find_timestamp(offset).unwrap().unwrap().offset, offset);
    }
}

#[test]
fn the_greatest_timestamp_is_among_the_records_that_are_left() {
    let log = Log::new(1 << 30);
    for timestamp in [90, 20, 50, 50, 30] {
        log.write(&[message("", "").at(timestamp)]);
    }
    log.advance_start(1);
    assert_eq!(
        log.partition().find_max_timestamp().unwrap(),
        Some(Found { offset: 2, timestamp: 50, leader_epoch: 0 })
    );
}

#[test]
fn a_read_that_may_not_wait_says_when_it_would_have_to() {
    let mut log = Log::new(1 << 30);
    log.write(&[message("", "on disk")]);
    log.reopen(true);
    log.write(&[message("", "in memory")]);
    log.disk.state().is_cold = true;
    let read = |offset, wait| log.partition().read(offset, ReadLimit { wait, ..limit(1000) });
    assert!(matches!(read(0, Wait::No), Err(ReadError::Cold)));
    assert!(read(0, Wait::Yes).is_ok() && read(1, Wait::No).is_ok());
}

#[test]
fn a_reader_is_told_once_of_each_cold_stretch_ahead() {
    const MIB: u64 = 1 << 20;
    let mut log = Log::new(1 << 30);
    let value = "v".repeat(MIB as usize);
    (0..13).for_each(|_| _ = log.write(&[message("", &value)]));
    log.reopen(true);
    let ahead = |offset| log.partition().read(offset, limit(1000)).unwrap().cold_ahead.map(|ahead| ahead.range);
    assert_eq!((0..13).find_map(ahead), None);
    log.disk.state().is_cold = true;
    let end = log.partition().size_bytes();
    assert_eq!(Vec::from_iter((0..13).filter_map(ahead)), [8 * MIB..12 * MIB, 12 * MIB..end]);
}

#[test]
fn retention_takes_whole_segments_by_age_and_by_size() {
    let log = Log::new(1);
    for timestamp in [100, 200, 300, 400] {
        log.write(&[message("a", "b").at(timestamp), message("a", "b").at(timestamp - 50)]);
    }
    let segment_bytes = log.partition().size_bytes() / 4;
    let start = |ms, bytes, now_ms| log.partition().start_under(Retention { ms, bytes }, now_ms);
    assert_eq!(start(None, None, i64::MAX), None);
    assert_eq!([110, 111, 311, 411].map(|now_ms| start(Some(10), None, now_ms)), [None, Some(2), Some(6), Some(8)]);
    let sizes = [3 * segment_bytes + 1, 3 * segment_bytes, 1, 0];
    assert_eq!(sizes.map(|bytes| start(None, Some(bytes), 0)), [None, Some(2), Some(6), Some(8)]);

    log.advance_start(99);
    assert_eq!((log.partition().bounds(), log.partition().size_bytes()), (Bounds { start: 8, end: 8 }, 0));
    assert_eq!(log.write(&[message("a", "b")]), 8);
    log.advance_start(3);
    assert_eq!(offsets(&log.partition()), [8]);
}

#[test]
fn records_without_timestamps_age_from_their_arrival_and_segments_roll_by_time() {
    let mut log = Log::new(1 << 30);
    log.run(Command::Open { partition: id(0), rolling: Rolling { segment_bytes: 1 << 30, segment_ms: 100 } });
    for now_ms in [1000, 1100, 1101] {
        log.now_ms = now_ms;
        log.write(&[message("", "").at(-1)]);
    }
    let start = |now_ms| log.partition().start_under(Retention { ms: Some(10), bytes: None }, now_ms);
    assert_eq!([1110, 1111, 1112].map(start), [None, Some(2), Some(3)]);
}

#[test]
fn a_producer_is_held_to_its_sequence_across_restarts() {
    for checkpoint in [false, true] {
        let mut log = Log::new(1 << 30);
        let send = |log: &Log, epoch, sequence| {
            let batch = encode(&[message("", 1), message("", 2)], Producer { id: 7, epoch, sequence }, Codec::None);
            log.append(&batch).map(|appended| appended.base_offset)
        };
        let sequences = [i32::MAX - 2, i32::MAX, 1, 3, 5, 7];
        assert_eq!(sequences.map(|sequence| send(&log, 1, sequence)), [0, 2, 4, 6, 8, 10].map(Ok));
        log.reopen(checkpoint);
        assert_eq!([i32::MAX, 1, 3, 5, 7].map(|sequence| send(&log, 1, sequence)), [2, 4, 6, 8, 10].map(Ok));
        for (epoch, sequence, expected) in [(1, i32::MAX - 2, 9), (1, 10, 9), (2, 9, 0)] {
            assert_eq!(send(&log, epoch, sequence), Err(AppendError::OutOfOrderSequence { sequence, expected }));
        }
        assert_eq!(send(&log, 2, 0), Ok(12));
        assert_eq!(send(&log, 1, 7), Err(AppendError::StaleProducerEpoch { epoch: 1, current: 2 }));

        assert!(!log.partition().has_producers_idle_since(0) && log.partition().has_producers_idle_since(1));
        log.run(Command::ExpireProducers { partition: id(0), before_ms: 1 });
        log.reopen(checkpoint);
        assert_eq!(send(&log, 0, 40), Ok(14));
    }
}

#[test]
fn a_watcher_is_told_once_of_each_kind_of_change() {
    struct Count(AtomicUsize);
    impl Watcher for Count {
        fn changed(&self, _: PartitionId) {
            self.0.fetch_add(1, Relaxed);
        }
    }
    let (log, count) = (Log::new(1 << 30), Arc::new(Count(AtomicUsize::new(0))));
    let (partition, watcher) = (log.partition(), count.clone() as Arc<dyn Watcher>);
    let batch = plain(&[message("", "")]);
    let changes = [
        Command::Append { partition: id(0), batch: &batch },
        Command::AdvanceStart { partition: id(0), offset: 1 },
        Command::Drop { partition: id(0) },
    ];
    for change in changes {
        partition.watch(partition.bounds(), &watcher);
        assert_eq!(count.0.load(Relaxed), 0);
        log.run(change);
        log.run(change);
        assert_eq!(count.0.swap(0, Relaxed), 1);
    }
    assert!(matches!(partition.read(1, limit(1)), Err(ReadError::Dropped)));
    assert_eq!(log.append(&batch), Err(AppendError::UnknownPartition));
}
