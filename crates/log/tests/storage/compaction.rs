//! A segment size of 1 gives each batch a segment of its own, and the last segment is never sealed.

use std::cell::Cell;
use std::collections::HashSet;

use fastrand::Rng;
use kohort_log::batch::Codec;
use kohort_log::{Bounds, Compaction, Trigger};

use crate::batches::*;
use crate::fixture::{EAGER, Log, seeds};
use crate::power_cuts::model::check_compacted;

/// Also compacts the active segment, unless its records are from the future.
const ALL: Compaction = Compaction { max_lag_ms: -1, ..EAGER };

fn log_of(keys: &str) -> Log {
    let log = Log::new(1);
    for (timestamp, key) in (0..).zip(keys.chars()) {
        log.write(&[message(key, "value").at(timestamp)]);
    }
    log
}

/// The offset range and record count of each batch.
fn shapes(log: &Log) -> Vec<(i64, i64, i32)> {
    let bytes = fetch_batches(&log.partition());
    let headers = whole_batches(&bytes).map(|batch| batch.header);
    headers.map(|header| (header.base_offset(), header.end_offset(), header.record_count())).collect()
}

#[test]
fn a_small_map_takes_several_passes_to_the_same_result() {
    for seed in seeds(3) {
        let mut random = Rng::with_seed(seed);
        let mut log = Log::new([3000, 20_000, 1 << 30][seed as usize % 3]);
        for _ in 0..60 {
            let messages = (0..random.usize(1..150)).map(|value| match (random.u16(..2500), random.u8(..5)) {
                (key, 0) => tombstone(key),
                (key, _) => message(key, value),
            });
            log.write(&messages.collect::<Vec<_>>());
        }
        let written = consume(&log.partition());
        let policy = Compaction { map_bytes: 0, delete_retention_ms: random.i64(0..3), ..ALL };
        let mut passes = 0;
        while log.partition().compact(&policy, log.now_ms, &|| true).unwrap() {
            check_compacted(&written, &consume(&log.partition())).unwrap();
            passes += 1;
            log.now_ms += 1;
            if random.bool() {
                log.reopen(true);
            }
        }
        assert!(passes > 3, "{passes} passes");
        log.now_ms += 3;
        log.compact(policy);
        let mut seen = HashSet::new();
        let mut live: Vec<_> =
            written.iter().rev().filter(|record| seen.insert(&record.message.key)).cloned().collect();
        live.retain(|record| record.message.value.is_some());
        live.reverse();
        assert!(consume(&log.partition()) == live, "seed {seed}");
    }
}

#[test]
fn a_tombstone_stays_for_its_retention_counted_from_its_first_compaction() {
    let mut log = log_of("ab");
    log.write(&[tombstone('a')]);
    let policy = Compaction { delete_retention_ms: 100, ..ALL };
    for (now_ms, left) in [(5000, &[1, 2][..]), (5099, &[1, 2]), (5100, &[1])] {
        log.now_ms = now_ms;
        log.compact(policy);
        log.reopen(true);
        assert_eq!(offsets(&log.partition()), left, "at {now_ms}");
    }
    assert_eq!(shapes(&log), [(1, 2, 1), (2, 3, 0)], "an empty batch takes consumers to the end");
    assert_eq!(log.partition().bounds(), Bounds { start: 0, end: 3 });
}

#[test]
fn many_generations_of_tombstones_all_go_and_none_early() {
    let mut log = Log::new(1 << 30);
    let policy = Compaction { delete_retention_ms: 50, ..ALL };
    for now_ms in 0..150 {
        log.now_ms = now_ms;
        if now_ms < 60 {
            log.write(&[tombstone(now_ms)]);
        }
        log.compact(policy);
        let left = offsets(&log.partition());
        assert!(((now_ms - 49).max(0)..=now_ms.min(59)).all(|offset| left.contains(&offset)), "at {now_ms}: {left:?}");
    }
    assert_eq!(offsets(&log.partition()), []);
}

#[test]
fn the_active_segment_and_records_within_the_minimum_lag_displace_nothing() {
    let mut log = log_of("aaaaa");
    log.now_ms = 102;
    log.compact(Compaction { min_lag_ms: 100, ..EAGER });
    assert_eq!(offsets(&log.partition()), [2, 3, 4]);
    log.compact(EAGER);
    assert_eq!(offsets(&log.partition()), [3, 4]);
}

#[test]
fn the_dirty_ratio_waits_and_the_maximum_lag_overrules_it() {
    let mut log = log_of("abcde");
    let policy = Compaction { trigger: Trigger::DirtyRatio(0.5), max_lag_ms: 100, ..EAGER };
    assert_eq!(log.compact(policy), 1);
    log.write(&[message('a', "value").at(5)]);
    log.now_ms = 104;
    assert_eq!(log.compact(policy), 0);
    log.now_ms = 106;
    assert_eq!(log.compact(policy), 1);
    assert_eq!(offsets(&log.partition()), [1, 2, 3, 4, 5]);
}

#[test]
fn an_internal_partition_stays_near_the_size_of_its_live_records() {
    let log = Log::new(1 << 30);
    let batch_bytes = plain(&[message(1, "value")]).len() as u64;
    let mut passes = 0;
    for step in 0..300 {
        log.write(&[message(step % 10, "value")]);
        passes += log.compact(Compaction { trigger: Trigger::Outgrown(5 * batch_bytes), ..EAGER });
        assert!(log.partition().size_bytes() <= 20 * batch_bytes);
    }
    assert!(passes <= 30, "{passes} passes");
}

#[test]
fn a_thinned_batch_keeps_its_range_codec_and_timestamps_and_loses_keyless_records() {
    for codec in Codec::ALL {
        let log = Log::new(1);
        let keyless = Message { key: None, ..message("", "") };
        let messages = [message('a', 1).at(70), message('b', 2).at(50), keyless, message('c', 3).at(90)];
        log.append(&encode(&messages, NO_PRODUCER, codec)).unwrap();
        log.write(&[message('a', 4), message('c', 5)]);
        log.compact(ALL);
        assert_eq!(shapes(&log), [(0, 4, 1), (4, 6, 2)]);
        assert_eq!(consume(&log.partition())[0], Stored { offset: 1, leader_epoch: 0, message: messages[1].clone() });
        let bytes = fetch_batches(&log.partition());
        let header = whole_batches(&bytes).next().unwrap().header;
        assert_eq!((header.codec(), header.max_timestamp()), (Some(codec), 50));
    }
}

#[test]
fn a_producers_last_batch_stays_as_a_shell_and_its_retry_is_known() {
    let mut log = Log::new(1);
    let batch = |sequence| encode(&[message('a', 1).at(99)], Producer { id: 7, epoch: 0, sequence }, Codec::Gzip);
    for sequence in [0, 1] {
        log.append(&batch(sequence)).unwrap();
    }
    log.write(&[message('a', 2).at(5)]);
    log.now_ms = 100;
    log.compact(ALL);
    log.reopen(true);
    assert_eq!(shapes(&log), [(1, 2, 0), (2, 3, 1)]);
    assert_eq!([0, 1].map(|sequence| log.append(&batch(sequence)).unwrap().base_offset), [0, 1]);
    assert_eq!(log.partition().find_max_timestamp().unwrap().unwrap().offset, 2);

    log.append(&batch(2)).unwrap();
    log.compact(ALL);
    assert_eq!(shapes(&log), [(3, 4, 1)]);
}

#[test]
fn a_pass_may_be_stopped_or_overtaken_by_retention_at_any_batch() {
    for (is_stopped, turn) in [true, false].into_iter().flat_map(|stop| (0..12).map(move |turn| (stop, turn))) {
        let mut log = log_of("abacbd");
        let calls = Cell::new(0);
        let go_on = || {
            let is_now = calls.replace(calls.get() + 1) == turn;
            if is_now && !is_stopped {
                log.advance_start(3);
            }
            !(is_now && is_stopped)
        };
        let finished = log.partition().compact(&ALL, 9, &go_on).unwrap();
        assert!(!(finished && is_stopped));
        log.now_ms = 9;
        log.compact(ALL);
        log.reopen(true);
        assert_eq!(offsets(&log.partition()), if is_stopped { &[2, 3, 4, 5][..] } else { &[3, 4, 5] });
        assert_eq!(log.disk.paths_ending(".log").len(), offsets(&log.partition()).len());
    }
}
