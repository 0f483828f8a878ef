//! The checker, on histories whose faults are known.

use crate::atomicity::{self, Outcome, Transaction};
use crate::history::Event::*;
use crate::history::Violation::*;
use crate::history::{Event, Log, Placed, Value, check};

fn placed(offset: i64, sequence: u32) -> Placed {
    Placed { partition: 0, offset, value: Value { producer: 1, sequence } }
}

fn log(sequences: &[u32]) -> Log {
    vec![sequences.iter().map(|&sequence| Value { producer: 1, sequence }).collect()]
}

fn committed(offset: i64) -> Event {
    Committed { group: "g", partition: 0, offset }
}

fn fetched(offset: i64, asked_at: usize) -> Event {
    Fetched { group: "g", partition: 0, offset, asked_at }
}

fn owns(member: u32, generation: i32, partition: i32) -> Event {
    Owns { group: "g", generation, partition, member }
}

#[test]
fn records_that_were_never_acknowledged_may_be_kept_or_not() {
    assert_eq!(check(&[Acknowledged(placed(0, 0)), Acknowledged(placed(2, 3))], &log(&[0, 1, 3])), []);
}

#[test]
fn producers_may_interleave() {
    let values = [(1, 5), (2, 0), (1, 6), (2, 1)].map(|(producer, sequence)| Value { producer, sequence });
    assert_eq!(check(&[], &vec![values.to_vec()]), []);
}

#[test]
fn a_record_that_was_acknowledged_or_consumed_must_stay_at_its_offset() {
    for event in [Acknowledged, Consumed] {
        for kept in [&[0][..], &[0, 2], &[1]] {
            assert_eq!(check(&[event(placed(1, 1))], &log(kept)), [Lost(placed(1, 1))]);
        }
    }
}

#[test]
fn a_record_may_not_be_stored_twice() {
    assert_eq!(check(&[], &log(&[0, 1, 0])), [Duplicated(placed(2, 0))]);
}

#[test]
fn a_producers_records_may_not_change_places() {
    assert_eq!(check(&[], &log(&[0, 2, 1, 3])), [Reordered(placed(2, 1))]);
}

#[test]
fn an_offset_may_not_fall_below_one_that_was_committed_or_fetched() {
    for (later, to) in [(fetched(4, 1), 4), (fetched(-1, 1), -1), (committed(4), 4)] {
        for earlier in [committed(5), fetched(5, 0)] {
            let violation = OffsetWentBack { group: "g", partition: 0, from: 5, to };
            assert_eq!(check(&[earlier, later.clone()], &log(&[])), [violation]);
        }
    }
}

#[test]
fn a_fetch_may_miss_a_commit_that_it_overlaps() {
    assert_eq!(check(&[committed(4), committed(5), fetched(4, 1), fetched(5, 3)], &log(&[])), []);
}

#[test]
fn a_partition_has_one_owner_in_a_generation() {
    let fine = [owns(1, 7, 0), owns(1, 7, 0), owns(2, 7, 1), owns(2, 8, 0)];
    assert_eq!(check(&fine, &log(&[])), []);
    let violation = TwoOwners { group: "g", generation: 7, partition: 0, members: [1, 3] };
    assert_eq!(check(&[&fine[..], &[owns(3, 7, 0)]].concat(), &log(&[])), [violation]);
}

#[test]
fn a_clients_error_is_a_violation() {
    assert_eq!(check(&[Failed("fenced".to_owned())], &log(&[])), [ClientFailed("fenced".to_owned())]);
}

fn id(sequence: u32) -> Value {
    Value { producer: 1, sequence }
}

/// A transaction of two records.
fn ended(sequence: u32, outcome: Outcome, offset_after: i64) -> Event {
    Ended(Transaction { id: id(sequence), records: 2, outcome, offset_after })
}

#[test]
fn a_transaction_in_doubt_may_go_either_way_and_an_open_one_is_not_judged() {
    let events = [
        ended(0, Outcome::Aborted, -1),
        ReadCommitted(id(1)),
        ended(1, Outcome::Committed, 1),
        ended(2, Outcome::InDoubt, 1),
        ended(3, Outcome::InDoubt, 3),
    ];
    assert_eq!(atomicity::check(&events, &[1, 3, 1, 3, 4].map(id)), []);
}

#[test]
fn nothing_of_an_aborted_transaction_may_be_read() {
    let violations = [AbortedRead(id(5))];
    assert_eq!(atomicity::check(&[ended(5, Outcome::Aborted, -1)], &[id(5)]), violations);
    assert_eq!(atomicity::check(&[ended(5, Outcome::Aborted, 5)], &[]), violations);
    for outcome in [Outcome::Aborted, Outcome::InDoubt] {
        assert_eq!(atomicity::check(&[ReadCommitted(id(5)), ended(5, outcome, -1)], &[]), violations);
    }
}

#[test]
fn a_commit_may_not_be_lost_at_once_or_later() {
    assert_eq!(atomicity::check(&[ended(5, Outcome::Committed, -1)], &[]), [LostCommit(id(5))]);
    let events = [ended(5, Outcome::Committed, 5), ended(6, Outcome::Aborted, 4)];
    assert_eq!(atomicity::check(&events, &[id(5); 2]), [LostCommit(id(5))]);
}

#[test]
fn a_transaction_has_all_its_records_once_and_its_offset() {
    for outcome in [Outcome::Committed, Outcome::InDoubt] {
        for (records, offset_after) in [(1, 5), (0, 5), (2, -1), (1, -1)] {
            let violations = atomicity::check(&[ended(5, outcome, offset_after)], &vec![id(5); records]);
            assert_eq!(violations, [HalfTransaction(id(5))]);
        }
        assert_eq!(atomicity::check(&[ended(5, outcome, 5)], &[id(5); 3]), [RepeatedTransaction(id(5))]);
    }
}
