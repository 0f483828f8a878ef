//! Transactions in a partition: what fences late writes and markers, and what readers get through cleaning, restarts
//! and snapshots.

use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;

use kohort_log::batch::{Batch, Builder, COMMIT_KEY};
use kohort_log::disk::Wait;
use kohort_log::{AppendError, AppendResult, Command, Compaction, Marker, Origin, ReadLimit, Retention, Sequencing};

use crate::fixture::*;

impl Log {
    fn put_guarded(&self, producer_id: i64, epoch: i16, markers: u32, key: u8, value: u8) -> AppendResult {
        let mut builder = Builder::default();
        builder.push(&[key], Some(&[value]));
        let (partition, batch) = (id(0), builder.finish_in_transaction(producer_id, epoch, self.now_ms));
        self.run(Command::AppendInTransaction { partition, markers, sequencing: Sequencing::Unchecked, batch })[0]
    }

    fn put(&self, producer_id: i64, key: u8, value: u8) -> i64 {
        self.put_guarded(producer_id, 0, self.partition().fence(producer_id).markers, key, value).unwrap().base_offset
    }

    /// Returns the marker's offset, or -1.
    fn mark(&self, marker: Marker) -> i64 {
        self.run(Command::Mark { partition: id(0), marker })[0].unwrap().base_offset
    }

    fn end(&self, producer_id: i64, is_commit: bool) -> i64 {
        self.mark(marker(producer_id, is_commit, self.partition().bounds().end as u64))
    }

    /// Each key's value, as a consumer of committed records finds it.
    fn table(&self, max_bytes: usize) -> BTreeMap<u8, u8> {
        let (mut table, mut offset) = (BTreeMap::new(), self.partition().bounds().start);
        loop {
            let read =
                self.partition().read_committed(offset, ReadLimit { max_bytes, at_least_one: true, wait: Wait::Yes });
            let (mut read, mut skipped, mut at) = (read.unwrap(), Vec::new(), 0);
            if read.memory.is_empty() {
                return table;
            }
            while let Some(batch) = Batch::parse(&read.memory[at..]) {
                (at, offset) = (at + batch.bytes.len(), batch.header.end_offset());
                skipped.extend(
                    read.aborted.extract_if(.., |each| each.first_offset < offset).map(|each| each.producer_id),
                );
                for record in batch.records(&mut Vec::new(), 1 << 20).unwrap().map(Result::unwrap) {
                    let (key, producer_id) = (record.key.unwrap(), batch.header.producer_id());
                    if batch.header.is_control() {
                        skipped.retain(|&id| id != producer_id || key == COMMIT_KEY);
                    } else if !skipped.contains(&producer_id) {
                        table.insert(key[0], record.value.unwrap()[0]);
                    }
                }
            }
        }
    }

    fn catch_up_with(&self, leader: &Log) {
        let (near, far) = UnixStream::pair().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| leader.store.send_snapshot(SHARD, far).unwrap());
            self.store.install(SHARD, self.store.receive_snapshot(SHARD, near, 0, |_| false).unwrap());
        });
    }
}

fn marker(producer_id: i64, is_commit: bool, serial: u64) -> Marker {
    let origin = Origin::Coordinator { serial, is_resent: false };
    Marker { producer_id, producer_epoch: 0, is_commit, coordinator_epoch: 1, origin }
}

#[test]
fn a_write_that_a_marker_has_overtaken_is_refused() {
    let log = Log::new(1 << 20);
    assert_eq!(log.end(7, false), 0);
    assert_eq!(log.put_guarded(7, 0, 0, 1, 1), Err(AppendError::TransactionEnded));
    log.mark(Marker { producer_epoch: 1, ..marker(7, false, 5) });
    assert_eq!(log.put_guarded(7, 0, 2, 1, 1), Err(AppendError::StaleProducerEpoch { epoch: 0, current: 1 }));
    assert_eq!((log.partition().stable_offset(), log.partition().bounds().end), (2, 2));
}

#[test]
fn a_write_that_its_producers_expiry_has_overtaken_may_be_sent_again() {
    let log = Log::new(1 << 20);
    log.put(7, 1, 1);
    log.end(7, true);
    let markers = log.partition().fence(7).markers;
    log.run(Command::ExpireProducers { partition: id(0), before_ms: i64::MAX });
    assert_eq!(log.put_guarded(7, 0, markers, 1, 2), Err(AppendError::ProducerExpired));
    assert_eq!(log.partition().stable_offset(), 2);
    assert_eq!((log.put(7, 1, 2), log.end(7, true)), (2, 3));
    assert_eq!(log.table(1 << 20), [(1, 2)].into());
}

#[test]
fn a_late_marker_does_not_end_the_next_transaction() {
    let mut log = Log::new(1 << 20);
    let first = marker(7, false, 5);
    log.put(7, 1, 1);
    assert_eq!(log.mark(first), 1);
    let resent = Marker { coordinator_epoch: 2, origin: Origin::Coordinator { serial: 5, is_resent: true }, ..first };
    log.now_ms += 1_000;
    assert_eq!(log.mark(resent), -1, "nothing is open, so nothing is written");
    assert!(log.partition().has_producers_idle_since(log.now_ms), "nor does the producer seem to have written");
    log.put(7, 1, 2);
    for checkpoint in [false, true] {
        log.reopen(checkpoint);
        assert_eq!([first, resent, marker(7, true, 9)].map(|late| log.mark(late)), [-1; 3]);
        assert_eq!(log.partition().stable_offset(), 2);
    }
}

#[test]
fn an_open_transaction_outlasts_retention_and_the_expiry_of_its_producer() {
    let log = Log::new(1);
    log.end(6, true);
    log.put(7, 1, 1);
    log.put(7, 2, 2);
    let start = || log.partition().start_under(Retention { ms: Some(0), bytes: None }, 1_000);
    log.run(Command::ExpireProducers { partition: id(0), before_ms: 1_000 });
    assert_eq!((start(), log.partition().producers().len()), (Some(1), 1));
    log.end(7, true);
    assert_eq!((start(), log.table(1).len()), (Some(4), 2));
}

#[test]
fn a_backlog_counts_neither_markers_nor_aborted_records() {
    let log = Log::new(40 << 10);
    for round in 0..600 {
        log.put(7, 1, 1);
        log.end(7, round % 3 == 0);
    }
    let backlog = |offset| log.partition().backlog(offset).unwrap();
    for offset in 0..=1200 {
        assert_eq!(backlog(offset).records, (1200 - offset) / 6, "from {offset}");
    }
    let open = log.put(8, 1, 1);
    log.put(9, 1, 1);
    log.end(9, true);
    let waits = [1194, 1195, open, open + 1].map(|offset| backlog(offset).waits_for.map(|open| open.producer_id));
    assert_eq!((waits, backlog(open).records), ([None, Some(8), Some(8), None], 2));
}

#[test]
fn readers_get_just_what_was_committed_through_compaction_restarts_and_snapshots() {
    for seed in seeds(20) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut log, follower) = (Log::new(300), Log::new(300));
        let policy = Compaction { delete_retention_ms: 0, ..EAGER };
        // By offset: the producer, key and value, and the verdict.
        let mut written = BTreeMap::<i64, (i64, u8, u8, Option<bool>)>::new();
        for value in 0..200 {
            let (producer, key, is_commit) = (random.i64(0..3), random.u8(..4), random.bool());
            let action = random.u8(..20);
            match action {
                ..8 => _ = written.insert(log.put(producer, key, value), (producer, key, value, None)),
                8..15 => {
                    log.end(producer, is_commit);
                    written
                        .values_mut()
                        .filter(|write| write.0 == producer)
                        .for_each(|write| _ = write.3.get_or_insert(is_commit));
                }
                15 => log.reopen(is_commit),
                16 => _ = follower.compact(policy),
                17 => _ = log.partition().compact(&policy, 0, &|| true).unwrap(),
                _ => follower.catch_up_with(&log),
            }
            let stable = written.values().take_while(|write| write.3.is_some());
            let expected: BTreeMap<_, _> =
                stable.filter(|write| write.3 == Some(true)).map(|write| (write.1, write.2)).collect();
            for replica in [&log, &follower].into_iter().take(if action > 17 { 2 } else { 1 }) {
                assert_eq!(replica.table(random.usize(1..400)), expected, "seed {seed}, step {value}");
            }
        }
        for producer in (0..3).cycle().take(9) {
            log.end(producer, false);
        }
        log.compact(policy);
        assert!(log.partition().size_bytes() < 1_500, "seed {seed}: markers or aborted records stay for ever");
    }
}
