//! A fixture's topics, producers and transactions.

use crate::stored::site::Site;
use crate::stored::{ERAS, PAST};
use crate::support::transactions::{ABORT, COMMIT, OLD, Protocol, V2};
use crate::support::*;

/// The start of 2001.
pub const RECORD_MS: i64 = 978_307_200_000;
/// What the open transactions would commit.
pub const STAGED_OFFSET: i64 = 30;
const FOREVER: (&str, &str) = ("retention.ms", "-1");

pub fn open_protocol(era: &str) -> Protocol {
    if era == ERAS[0] { V2 } else { OLD }
}

pub fn create(site: &Site, name: &str, partitions: i32, configs: &[(&str, &str)]) -> Topic {
    site.ask(&create_topics([new_topic(name, partitions, configs)]));
    site.topic(name)
}

fn one(value: &str) -> Batch {
    Batch::new([Record::new(value).at(RECORD_MS)])
}

fn producer_id(site: &Site) -> i64 {
    site.call(5, &init_producer_id(), NONE).producer_id.0
}

/// Each replica compacts by itself, into a file of a later generation.
pub fn assert_compacted(stopped: &Site, topic: &Topic) {
    let is_copy = |name: &str| name.starts_with(&topic.id.simple().to_string()) && name.ends_with("-1.log");
    for dir in stopped.node_dirs() {
        let mut names = dir.join("segments").read_dir().unwrap().map(|file| file.unwrap().file_name());
        assert!(names.any(|name| is_copy(name.to_str().unwrap())), "{} is not compacted", topic.name);
    }
}

/// A compacted topic, and a compacted partition of `__consumer_offsets`.
pub fn compacted(site: &Site) -> [Topic; 2] {
    let table = create(site, "checkpoint-table", 1, &[("cleanup.policy", "compact")]);
    let first = [Record::keyed("a", "a1"), Record::keyed("b", "b1"), Record::keyed("c", "c1")];
    for records in [&first[..], &[Record::tombstone("c")], &[Record::keyed("a", "a2")]] {
        site.write(&table, 0, &Batch::new(records.iter().map(|record| record.clone().at(RECORD_MS))));
    }
    site.ask(&change_configs(TOPIC, &table.name, &[(SET, "max.compaction.lag.ms", "1")]));
    until(vec!["b1", "", "a2"], || site.read_committed(&table, 0));

    let mut commit = offset_commit("checkpoint-busy", &table, &[(0, 2)]);
    commit.topics[0].partitions[0].committed_metadata = Some(text("m".repeat(4000)));
    (0..270).for_each(|_| _ = site.ask(&commit));
    [table, site.topic(OFFSETS_TOPIC)]
}

/// A topic that has grown, with an idempotent producer, each codec, an index, several segments and deleted records.
pub fn events(site: &Site, era: &str) -> Topic {
    let events = create(site, &format!("{era}-events"), 2, &[FOREVER, ("internal.segment.bytes", "17600")]);
    site.ask(&create_partitions(&events.name, 4));
    let producer = producer_id(site);
    for sequence in 0..10 {
        let value = if sequence == 3 { "x".repeat(17_000) } else { format!("value {sequence}") };
        let record = Record::keyed(format!("key {sequence}"), value).at(RECORD_MS + i64::from(sequence));
        site.write(&events, 0, &Batch::new([record]).sequenced(producer, 0, sequence));
    }
    site.ask(&delete_records(&events, 0, 2));
    for codec in Codec::ALL {
        let headers = vec![("header".into(), Some("value".into())), ("null".into(), None)];
        let record = Record { headers, ..Record::new(format!("{codec:?}")).at(RECORD_MS) };
        site.write(&events, 1, &Batch::new([record.clone(), record]).compressed(codec));
    }
    events
}

fn begin(site: &Site, id: &str, protocol: Protocol, ledger: &Topic, group: &str, offset: i64) -> Transactional {
    site.ask(&find_transaction_coordinator(id));
    let reply = site.call(5, &init_transactions(id, 900_000), NONE);
    let me = Transactional { id: id.to_owned(), producer_id: reply.producer_id.0, epoch: reply.producer_epoch };
    if protocol == OLD {
        site.call(3, &me.add_partitions(ledger, &[0]), NONE);
        site.call(3, &me.add_offsets(group), NONE);
    }
    site.call(protocol.produce, &me.produce(ledger, 0, 0, one(id.split_once('-').unwrap().1)), NONE);
    site.call(protocol.commit, &me.commit_offset(group, ledger, offset), NONE);
    me
}

/// A committed, an aborted and an open transaction, each with a record and an offset.
pub fn transactions(site: &Site, era: &str) {
    let (ledger, group) = (create(site, &format!("{era}-ledger"), 1, &[FOREVER]), format!("{era}-simple"));
    for (name, protocol, offset, is_commit, state) in
        [("committed", OLD, 10, COMMIT, "CompleteCommit"), ("aborted", V2, 20, ABORT, "CompleteAbort")]
    {
        let me = begin(site, &format!("{era}-{name}"), protocol, &ledger, &group, offset);
        site.call(protocol.end, &me.end(is_commit), NONE);
        site.await_transaction(&me.id, state);
    }
    begin(site, &format!("{era}-open"), open_protocol(era), &ledger, &group, STAGED_OFFSET);
    site.write(&ledger, 0, &one("behind the open one"));
}

/// A record, a producer, an offset and an open transaction, all with Kafka's default lifetimes.
pub fn past(site: &Site) {
    let events = create(site, &format!("{PAST}events"), 1, &[]);
    site.write(&events, 0, &one("expired").sequenced(producer_id(site), 0, 0));
    site.ask(&offset_commit("past-simple", &events, &[(0, 1)]));
    let ledger = create(site, &format!("{PAST}ledger"), 1, &[FOREVER]);
    begin(site, "past-open", V2, &ledger, "journal-simple", STAGED_OFFSET);
    site.write(&ledger, 0, &one("behind the open one"));
}
