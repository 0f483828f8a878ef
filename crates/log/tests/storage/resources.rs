//! Files, descriptors and disk space stay bounded.

use kohort_log::{Command, Rolling};

use crate::batches::{bytes_of, fetch_batches, limit, message, offsets, plain};
use crate::fixture::{Log, SHARD, id, wait_until};
use crate::sim::SimDisk;

const ROLLING: Rolling = Rolling { segment_bytes: 1 << 30, segment_ms: i64::MAX };

#[test]
fn journal_files_are_used_again_and_their_old_frames_never_replay() {
    for fsync in [true, false] {
        let mut log = Log::with(SimDisk::new(4 << 20), 50_000, |options| {
            (options.fsync, options.checkpoint_bytes) = (fsync, 100_000);
        });
        let mut last = 0;
        wait_until("files were used again", || {
            last = log.write(&[message("", "x".repeat(10_000))]);
            log.advance_start(last);
            log.disk.state().reused_journal_files >= 5
        });
        log.reopen(false);
        assert_eq!(offsets(&log.partition()), [last]);
        log.reopen(true);
        assert!(log.disk.state().used_bytes() < 60_000, "a clean stop leaves no journal to speak of");
    }
}

#[test]
fn starts_that_never_last_until_a_checkpoint_do_not_pile_up_journal_files() {
    let mut log = Log::new(1 << 30);
    for _ in 0..100 {
        log.write(&[message("", "")]);
        log.reopen(false);
        assert!(log.disk.paths_ending(".journal").len() < 40);
    }
    assert_eq!(offsets(&log.partition()).len(), 100);
}

#[test]
fn only_partitions_with_data_have_files_and_few_of_those_are_open() {
    let mut log = Log::new(1 << 30);
    let batch = plain(&[message("", "")]);
    for index in 0..400 {
        log.run(Command::Open { partition: id(index), rolling: ROLLING });
        if index < 200 {
            log.run(Command::Append { partition: id(index), batch: &batch });
        }
    }
    log.reopen(true);
    assert_eq!((log.disk.paths_ending(".log").len(), log.disk.paths_ending(".index").len()), (200, 0));
    let partitions = log.store.shard(SHARD).partitions();
    assert_eq!(partitions.iter().map(|partition| offsets(partition).len()).sum::<usize>(), 200);
    assert_eq!(log.disk.open_files(), 64 + 1, "the segments' limit, and the journal");
}

#[test]
fn a_dropped_partitions_files_go_once_no_reply_is_sent_from_them() {
    let mut log = Log::new(1);
    for _ in 0..2 {
        log.write(&[message("", "x".repeat(100_000))]);
    }
    log.reopen(true);
    let (all, read) = (fetch_batches(&log.partition()), log.partition().read(0, limit(usize::MAX)).unwrap());
    assert!(read.file.is_some());
    log.run(Command::Drop { partition: id(0) });
    wait_until("the unread segment is gone", || log.disk.paths_ending(".log").len() == 1);
    assert!(bytes_of(&read) == all[..all.len() / 2]);
    drop(read);
    wait_until("both are gone", || log.disk.paths_ending(".log").is_empty());
}
