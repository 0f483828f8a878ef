//! The clients of a fixture come back, and go on where they were.

use consumer_group_heartbeat_request::TopicPartitions;
use kohort_client::Security;
use kohort_tests::TestBroker;

use super::site::Site;
use super::write::{GENERATION, STAGED_OFFSET, open_protocol};
use super::{ERAS, PAST};
use crate::support::transactions::COMMIT;
use crate::support::*;

fn stable_offset(group: &str, topic: &Topic) -> OffsetFetchRequest {
    offset_fetch(group, topic, &[0]).with_require_stable(true)
}

fn offset_in(reply: OffsetFetchResponse) -> i64 {
    only(only(only(reply.groups).topics).partitions).committed_offset
}

/// Stored times count: what was written long ago times out or expires as soon as it is loaded.
pub fn await_expiry(site: &Site) {
    let [ledger, events] = ["ledger", "events"].map(|name| site.topic(&format!("{PAST}{name}")));
    site.await_transaction("past-open", "CompleteAbort");
    assert_eq!(site.read_committed(&ledger, 0), ["behind the open one"]);
    assert_eq!(offset_in(site.call(9, &stable_offset("journal-simple", &ledger), NONE)), -1);

    until(1, || listed(site.ask(&list_offsets(&events, 0, EARLIEST))).offset);
    until(0, || site.producers(&events, 0).len());
    until(-1, || offset_in(site.call(9, &stable_offset("past-simple", &events), NONE)));
    let history =
        || kohort_tests::http::get(&format!("{}/api/v1/groups/past-simple/history", site.process().url()), &[]);
    until(true, || history().1.contains("offsets-expired"));
}

pub fn go_on(site: &Site, era: &str) {
    let events = site.topic(&format!("{era}-events"));
    produce_in_sequence(site, &events);
    commit_the_open_transaction(site, era);
    heartbeat_and_commit(site, &format!("{era}-classic"), &events);
    // The stable group must not rebalance, and the other must finish doing so.
    for id in ["consumer", "moving"].map(|name| format!("{era}-{name}")) {
        reconcile(site, &id);
    }
}

fn produce_in_sequence(site: &Site, events: &Topic) {
    let (producer, end) = (only(site.producers(events, 0)), listed(site.ask(&list_offsets(events, 0, LATEST))).offset);
    let (id, epoch) = (producer.producer_id.0, producer.producer_epoch as i16);
    let ahead = |steps| Batch::of(["more"]).sequenced(id, epoch, producer.last_sequence + steps);
    assert_eq!(site.write(events, 0, &ahead(0)), end - 1, "a retry gets its first offset");
    site.call(12, &produce(events, [(0, ahead(2).encode())]), OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_eq!(site.write(events, 0, &ahead(1)), end);
    let latest = site.transaction("past-open").producer_id;
    assert!(site.call(5, &init_producer_id(), NONE).producer_id > latest, "a producer id is given out again");
}

fn commit_the_open_transaction(site: &Site, era: &str) {
    let (ledger, group, id) = (site.topic(&format!("{era}-ledger")), format!("{era}-simple"), format!("{era}-open"));
    let (found, protocol) = (site.transaction(&id), open_protocol(era));
    let me = Transactional { id, producer_id: found.producer_id.0, epoch: found.producer_epoch };
    assert_eq!(site.read_committed(&ledger, 0), ["committed"]);
    site.call(9, &stable_offset(&group, &ledger), UNSTABLE_OFFSET_COMMIT);

    site.call(protocol.produce, &me.produce(&ledger, 0, 1, Batch::of(["more"])), NONE);
    site.call(protocol.end, &me.end(COMMIT), NONE);
    site.await_transaction(&me.id, "CompleteCommit");
    assert_eq!(site.read_committed(&ledger, 0), ["committed", "open", "behind the open one", "more"]);
    assert_eq!(offset_in(site.call(9, &stable_offset(&group, &ledger), NONE)), STAGED_OFFSET);
}

fn heartbeat_and_commit(site: &Site, id: &str, events: &Topic) {
    for (partition, member) in (0..).zip(only(site.ask(&describe_groups(&[id])).groups).members) {
        let heartbeat = HeartbeatRequest::default().with_group_id(text(id)).with_generation_id(GENERATION);
        site.ask(&heartbeat.with_member_id(member.member_id.clone()).with_group_instance_id(member.group_instance_id));
        let commit = offset_commit(id, events, &[(partition, 100)]).with_member_id(member.member_id);
        site.ask(&commit.with_generation_id_or_member_epoch(GENERATION));
        assert_eq!(offset_in(site.call(9, &offset_fetch(id, events, &[partition]), NONE)), 100);
    }
}

/// Has each member report that it owns just what it is assigned, until the group is stable at the epoch that it had.
fn reconcile(site: &Site, id: &str) {
    let describe = || only(site.ask(&describe_consumer_groups(&[id])).groups);
    until(("Stable".to_owned(), describe().group_epoch), || {
        for member in describe().members {
            let owned = member.assignment.topic_partitions.into_iter();
            let owned =
                owned.map(|it| TopicPartitions::default().with_topic_id(it.topic_id).with_partitions(it.partitions));
            let heartbeat = ConsumerGroupHeartbeatRequest::default().with_group_id(text(id));
            let heartbeat = heartbeat.with_member_id(member.member_id).with_member_epoch(member.member_epoch);
            site.ask(&heartbeat.with_instance_id(member.instance_id).with_topic_partitions(Some(owned.collect())));
        }
        let group = describe();
        (group.group_state.to_string(), group.group_epoch)
    });
}

pub fn compact_again(site: &Site) {
    let table = site.topic("checkpoint-table");
    site.write(&table, 0, &Batch::new([Record::keyed("a", "a3").at(super::write::RECORD_MS)]));
    // The empty one is a tombstone.
    until(["b1", "", "a3"], || site.read_committed(&table, 0));
}

/// Starts the site with SASL, so that the stored passwords and ACLs are put to use.
pub fn log_in(site: &mut Site) {
    let mut settings: Vec<_> = acl_settings().iter().map(|(key, value)| format!("{key}={value}")).collect();
    settings.push("sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512".into());
    site.start(&settings.iter().map(String::as_str).collect::<Vec<_>>());
    for (era, mechanism) in ERAS.into_iter().zip(["SCRAM-SHA-256", "SCRAM-SHA-512"]) {
        let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
        let jaas = format!(r#"{module} required username="{era}-user" password="{PASSWORD}";"#);
        let login =
            [("security.protocol", "SASL_PLAINTEXT"), ("sasl.mechanism", mechanism), ("sasl.jaas.config", &jaas)];
        let user =
            Client::secured(TestBroker::at(site.process().bootstrap()), Security::from_properties(login).unwrap());
        let topics = [&format!("{era}-events"), &format!("{era}-ledger"), "past-events"];
        let errors = topics.map(|name| user.metadata(name).error_code);
        assert_eq!(errors, [NONE, TOPIC_AUTHORIZATION_FAILED, TOPIC_AUTHORIZATION_FAILED]);
    }
}
