//! A full disk, a failed fsync, and callers that misbehave.

use std::sync::mpsc::{self, RecvTimeoutError};

use fastrand::Rng;
use kohort_log::{Command, Error, Refused, Store};

use crate::batches::{message, offsets, plain};
use crate::fixture::{EAGER, Log, PATIENCE, SHARD, id, options, propose, wait_until};
use crate::sim::{Fault, SimDisk};

#[test]
fn the_reserve_refuses_records_but_serves_reads_and_the_deletion_that_frees_space() {
    for fsync in [true, false] {
        let disk = SimDisk::new(4 << 20);
        let log = Log::with(disk, 100_000, |options| (options.fsync, options.reserve_bytes) = (fsync, Some(1 << 20)));
        let batch = plain(&[message("", "x".repeat(20_000))]);
        let mut count = 0;
        // Checkpoints turn the journal's share of the disk into room for more.
        while count < 120 {
            wait_until("there is room", || log.store.has_room_for(batch.len()));
            log.append(&batch).unwrap();
            count += 1;
        }
        log.disk.state().filler_bytes = 800_000;
        wait_until("records are refused", || !log.store.has_room_for(batch.len()));
        assert_eq!(offsets(&log.partition()).len(), count);

        log.advance_start(count as i64);
        wait_until("there is room again", || log.store.has_room_for(500_000));
        assert_eq!(log.append(&batch).unwrap().base_offset, count as i64);
    }
}

#[test]
fn an_entry_that_a_full_disk_refused_is_written_once_there_is_room() {
    for fsync in [true, false] {
        let mut log = Log::with(SimDisk::new(4 << 20), 1, |options| options.fsync = fsync);
        for value in [1, 2] {
            log.write(&[message("key", value)]);
        }
        log.disk.state().filler_bytes = 4 << 20;
        let batch = plain(&[message("key", "x".repeat(500_000))]);
        let append = [Command::Append { partition: id(0), batch: &batch }];
        let replies = [(); 2].map(|()| propose(&log.store, SHARD, 0, &append));
        wait_until("records are refused", || !log.store.has_room_for(1));
        assert!(matches!(log.partition().compact(&EAGER, 0, &|| true), Err(Error::Io { .. })));
        assert_eq!(offsets(&log.partition()), [0, 1]);

        log.disk.state().filler_bytes = 0;
        assert_eq!(replies.map(|reply| reply.recv_timeout(PATIENCE).unwrap()[0].unwrap().base_offset), [2, 3]);
        wait_until("records are taken", || log.store.has_room_for(1));
        log.reopen(false);
        assert_eq!(offsets(&log.partition()), [0, 1, 2, 3]);
    }
}

#[test]
fn a_start_on_a_full_disk_fails_by_name_and_piles_nothing_up() {
    let mut log = Log::with(SimDisk::new(4 << 20), 1, |_| {});
    log.write(&[message("", "kept")]);
    log.store.close(false);
    log.disk.state().filler_bytes = 4 << 20;
    for _ in 0..5 {
        let Err(Error::Io { cause, .. }) = Store::open(options(log.disk.clone())) else { panic!("it did not fail") };
        assert_eq!((cause.kind(), log.disk.paths_ending(".journal").len()), (std::io::ErrorKind::StorageFull, 2));
    }
    log.reopen(false);
    assert_eq!(offsets(&log.partition()), [0]);
}

#[test]
fn a_failed_fsync_stops_the_store_and_a_restart_does_not_trust_the_page_cache() {
    let (failures, failed) = mpsc::channel();
    let on_failure = Box::new(move |error| failures.send(error).unwrap());
    let mut log = Log::with(SimDisk::new(1 << 30), 1 << 30, |options| options.on_failure = on_failure);
    log.write(&[message("", "acknowledged")]);
    log.disk.state().fuse = Some((0, Fault::FailSync));
    let batch = plain(&[message("", "in doubt")]);
    let reply = propose(&log.store, SHARD, 0, &[Command::Append { partition: id(0), batch: &batch }]);
    assert_eq!(reply.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
    let error = failed.recv_timeout(PATIENCE).unwrap().to_string();
    assert!(error.contains("cannot sync") && error.contains(".journal"), "{error}");
    assert_eq!(log.store.propose(SHARD, 0, 0, &[Command::Barrier], Box::new(|_| {})), Err(Refused));
    assert_eq!(offsets(&log.partition()), [0]);

    // The entry in doubt is still in the page cache. Once a restart has shown it, it has to stay.
    log.reopen(true);
    assert_eq!(offsets(&log.partition()), [0, 1]);
    log.store.close(false);
    log.disk.cut_power(&mut Rng::with_seed(0));
    log.reopen(false);
    assert_eq!(offsets(&log.partition()), [0, 1]);
    assert!(failed.try_recv().is_err(), "a failure is told once");
}

#[test]
fn an_entry_of_another_term_is_refused() {
    let mut log = Log::new(1);
    log.reopen(false);
    let barrier = |term| log.store.propose(SHARD, term, 0, &[Command::Barrier], Box::new(|_| {}));
    assert_eq!([0, 1, 2].map(barrier), [Err(Refused), Ok(()), Err(Refused)]);
}

#[test]
fn a_waiter_that_panics_harms_no_other_entry() {
    for fsync in [true, false] {
        let mut log = Log::with(SimDisk::new(1 << 30), 1, |options| options.fsync = fsync);
        log.store.propose(SHARD, 0, 0, &[Command::Barrier], Box::new(|_| panic!("on purpose"))).unwrap();
        assert_eq!([1, 2, 3].map(|value| log.write(&[message("", value)])), [0, 1, 2]);
        log.reopen(false);
        assert_eq!(offsets(&log.partition()), [0, 1, 2]);
    }
}
