//! The records of offsets, groups, history and transactions, and the consumer protocol inside a classic group's.
#![no_main]
#![allow(dead_code, reason = "the coordinator's test helpers are included whole")]

#[path = "../../crates/groups/tests/coordinator/requests.rs"]
mod requests;
#[path = "../../crates/groups/tests/coordinator/world.rs"]
mod world;

use std::sync::Arc;

use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, OffsetCommitRequest};
use kohort_fuzz::{join, sow, split};
use kohort_groups::{Answer, Caller, Line, Loader, Output, Record, diagnosis, embedded};
use kohort_transactions as transactions;
use requests::{GROUP, embed, partitions, text};
use world::{Stored, World, take_records};

const GROUPS: u8 = 0;
const HISTORY: u8 = 1;
const TRANSACTIONS: u8 = 2;
const EMBEDDED: u8 = 3;

libfuzzer_sys::fuzz_target!(init: sow("records", seeds()), |input: &[u8]| run(input));

fn world() -> World {
    World::with_topics(&[("a", 3), ("b", 2)])
}

fn seed(mode: u8, log: &[Stored]) -> Vec<u8> {
    join(
        mode,
        &log.iter().flat_map(|(key, value)| [key.clone(), value.clone().unwrap_or_default()]).collect::<Vec<_>>(),
    )
}

/// What a coordinator writes for a commit, a classic member, and then two members of the new protocol.
fn seeds() -> Vec<Vec<u8>> {
    let (mut world, mut output, mut seeds) = (world(), Output::<()>::default(), Vec::new());
    let mut groups = world.load(&Arc::default(), 1, &[], &mut output);
    let (mut log, mut history) = (Vec::new(), Vec::new());
    let mut keep = |output: &mut Output<()>| {
        log.extend(take_records(&mut output.records));
        history.extend(take_records(&mut output.history));
        seeds.extend([seed(GROUPS, &log), seed(HISTORY, &history)]);
    };
    let caller = |version| Caller { version, client_id: "c", connection: 1, ..Caller::default() };
    let offset = OffsetCommitRequestPartition::default().with_committed_offset(5);
    let topic = OffsetCommitRequestTopic::default().with_name(text("a")).with_partitions(vec![offset]);
    let commit = OffsetCommitRequest::default().with_group_id(text(GROUP)).with_topics(vec![topic]);
    _ = groups.commit_offsets(&mut world.step(&mut output), &caller(8), &commit);
    keep(&mut output);
    groups.join_group(&mut world.step(&mut output), &caller(3), &requests::join(""), ());
    world.now_ms += 5_000;
    groups.wake(&mut world.step(&mut output));
    let Answer::Join(joined) = output.released.remove(0).1.response else { panic!("a join has no other answer") };
    let sync = requests::sync(&joined.member_id, joined.generation_id, &[(&joined.member_id, partitions("a", 0..3))]);
    groups.sync_group(&mut world.step(&mut output), &caller(5), &sync, ());
    keep(&mut output);
    for (id, regex) in [("m", None), ("n", Some(text("b.*")))] {
        let heartbeat = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(text(GROUP))
            .with_member_id(text(id))
            .with_rebalance_timeout_ms(1_000)
            .with_subscribed_topic_names(Some(vec![text("a")]))
            .with_subscribed_topic_regex(regex)
            .with_topic_partitions(Some(Vec::new()));
        let reply = groups.consumer_heartbeat(&mut world.step(&mut output), &caller(1), &heartbeat);
        assert_eq!(reply.response.error_code, 0);
        keep(&mut output);
    }
    world.now_ms += 100_000;
    groups.wake(&mut world.step(&mut output));
    keep(&mut output);

    for state in 0..8 {
        let mut records = kohort_machine::Records::default();
        records.push(
            |key| _ = key.i16(0).string("t"),
            |value| {
                value.flexible = true;
                value.i16(1).i64(7).i16(2).i32(1_000).raw(&[state]);
                value.array(["a"].iter(), |out, topic| {
                    out.string(topic).array([0, 1].iter(), |out, &index| _ = out.i32(index)).no_tags();
                });
                value.i64(1_000).i64(1_000).raw(&[2, 0, 8]).i64(6).raw(&[2, 2]).i16(2);
            },
        );
        let record = records.iter().next().unwrap();
        seeds.push(seed(TRANSACTIONS, &[(record.key.into(), record.value.map(Into::into))]));
    }
    let owned = partitions("a", 0..2);
    let messages = [embed(&requests::subscription(&["a", "b"], &owned)), embed(&requests::assignment(&owned))];
    seeds.extend(messages.map(|bytes| join(EMBEDDED, &[bytes.into()])));
    seeds
}

fn run(input: &[u8]) {
    let (mode, pieces) = split(input);
    let records =
        pieces.as_chunks().0.iter().map(|&[key, value]| Record { key, value: (!value.is_empty()).then_some(value) });
    match mode % 4 {
        TRANSACTIONS => _ = load_transactions(records),
        EMBEDDED => _ = (embedded::subscription(pieces[0]), embedded::assignment(pieces[0])),
        mode => _ = load_groups(records, mode == HISTORY),
    }
}

fn load_groups<'a>(records: impl Iterator<Item = Record<'a>>, is_history: bool) -> Option<()> {
    let (mut world, mut output, mut loader) = (world(), Output::<()>::default(), Loader::new(Arc::default(), 1));
    for record in records {
        if is_history { loader.replay_history(record) } else { loader.replay(record).ok()? }
    }
    let mut groups = loader.loaded(&mut world.step(&mut output)).ok()?;
    let events = groups.history(GROUP, 0).response;
    events.iter().for_each(|event| assert!(!Line(&event.kind).to_string().is_empty()));
    for id in groups.group_ids(4) {
        if let Some(snapshot) = groups.snapshot(&world.step(&mut output), &id).response {
            diagnosis::complete(&mut snapshot.view(&world), &events);
        }
        _ = groups.describe_group(5, &id.clone().into());
        _ = groups.describe_consumer_group(&id.into()).response.complete(&world);
    }
    world.now_ms += 100_000;
    groups.wake(&mut world.step(&mut output));
    Some(())
}

fn load_transactions<'a>(mut records: impl Iterator<Item = Record<'a>>) -> Option<()> {
    let (mut loader, mut output) = (transactions::Loader::default(), transactions::Output::default());
    records.try_for_each(|record| loader.replay(record)).ok()?;
    let config = transactions::Config { max_timeout_ms: 10_000, id_expiration_ms: 1_000_000, max_ids: 100 };
    let at = |monotonic_ms| kohort_machine::Time { monotonic_ms, wall_ms: 1_000 + monotonic_ms as i64 };
    let mut machine = loader.loaded(config, &mut transactions::Step { now: at(0), output: &mut output }).ok()?;
    machine.wake(&mut transactions::Step { now: at(100_000), output: &mut output });
    Some(())
}
