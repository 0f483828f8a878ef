//! Topics, configs, producers and leader epochs across restarts.

use std::collections::HashSet;

use offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};

use crate::server::{RESTARTS, Server};
use crate::support::*;

#[test]
fn topics_configs_and_ids_are_kept_and_deletions_stay_done() {
    for restart in RESTARTS {
        let mut server = Server::start(&[]);
        let client = server.client();
        let cluster_id = client.ask(&metadata(&[])).cluster_id;
        let kept = client.create("kept", 2, &[("retention.ms", "-1"), ("segment.ms", "99999")]);
        client.grow(&kept, 5);
        assert_eq!(client.change(TOPIC, "kept", &[(DELETE, "segment.ms", ""), (SET, "retention.bytes", "9999")]), NONE);
        assert_eq!(client.change(BROKER, "", &[(SET, "message.max.bytes", "5000")]), NONE);
        client.write(&kept, 0, &Batch::of(["a", "b", "c"]));
        assert_eq!(client.trim(&kept, 2), (NONE, 2));
        let [deleted, replaced] = ["deleted", "recreated"].map(|name| client.create(name, 1, &[]));
        for topic in [&deleted, &replaced] {
            client.write(topic, 0, &Batch::of(["old", "old"]));
            client.delete(topic);
        }
        let recreated = client.create("recreated", 1, &[]);
        client.write(&recreated, 0, &Batch::of(["new"]));

        let client = restart(&mut server).client();
        assert_eq!(client.ask(&metadata(&[])).cluster_id, cluster_id);
        let described = client.metadata("kept");
        assert_eq!((described.topic_id, described.partitions.len()), (kept.id, 5));
        assert_eq!(client.overrides("kept"), ["retention.bytes=9999", "retention.ms=-1"]);
        assert_eq!(client.offer(&kept, Batch::of([[0; 6000]]).encode()).error_code, MESSAGE_TOO_LARGE);
        assert_eq!((client.bounds(&kept), client.write(&kept, 4, &Batch::of(["d"]))), ((2, 3), 0));
        assert_eq!(client.metadata("deleted").error_code, UNKNOWN_TOPIC_OR_PARTITION);
        assert_eq!(client.fetch(&replaced, 0, 0).error_code, UNKNOWN_TOPIC_ID);
        assert_eq!(values(&client.fetch(&recreated, 0, 0)), ["new"]);
    }
}

#[test]
fn a_retry_of_any_of_the_last_five_batches_is_still_known() {
    for restart in RESTARTS {
        let mut server = Server::start(&[]);
        let client = server.client();
        let (topic, id) = (client.topic(1), client.producer_id());
        let batch = |epoch, sequence| Batch::of(["a"]).sequenced(id, epoch, sequence);
        (0..6).for_each(|sequence| assert_eq!(client.write(&topic, 0, &batch(1, sequence)), i64::from(sequence)));

        let client = restart(&mut server).client();
        (1..6).for_each(|sequence| assert_eq!(client.write(&topic, 0, &batch(1, sequence)), i64::from(sequence)));
        let errors = [(1, 0), (1, 7), (0, 6)].map(|(e, s)| client.offer(&topic, batch(e, s).encode()).error_code);
        assert_eq!(errors, [OUT_OF_ORDER_SEQUENCE_NUMBER, OUT_OF_ORDER_SEQUENCE_NUMBER, INVALID_PRODUCER_EPOCH]);
        assert_eq!(client.write(&topic, 0, &batch(1, 6)), 6);
    }
}

#[test]
fn producer_ids_are_never_reused() {
    let (mut server, mut seen) = (Server::start(&["kohort.fsync=false"]), HashSet::new());
    // The long run uses up a block of ids.
    for (count, restart) in [1, 1001, 2, 1].into_iter().zip(RESTARTS.iter().cycle()) {
        let client = restart(&mut server).client();
        (0..count).for_each(|_| assert!(seen.insert(client.producer_id())));
    }
}

#[test]
fn each_start_is_a_new_leader_epoch() {
    let mut server = Server::start(&[]);
    let topic = server.client().topic(1);
    server.client().write(&topic, 0, &Batch::of(["a"; 5]));
    server.crash();
    server.restart().client().write(&topic, 0, &Batch::of(["b"; 5]));
    let end_of = |client: &Client, epoch, current| {
        let asked = OffsetForLeaderPartition::default().with_leader_epoch(epoch).with_current_leader_epoch(current);
        let topic = OffsetForLeaderTopic::default().with_topic(text(&topic.name)).with_partitions(vec![asked]);
        let request = OffsetForLeaderEpochRequest::default().with_replica_id(BrokerId(-1)).with_topics(vec![topic]);
        let end = only(only(client.ask(&request).topics).partitions);
        (end.error_code, end.leader_epoch, end.end_offset)
    };

    let client = server.client();
    assert_eq!(client.metadata(&topic.name).partitions[0].leader_epoch, 2);
    let ends = [0, 1, 2, 3].map(|epoch| end_of(&client, epoch, 2));
    assert_eq!(ends, [(NONE, 0, 5), (NONE, 0, 5), (NONE, 2, 10), (NONE, -1, -1)]);
    assert_eq!([1, 3].map(|current| end_of(&client, 0, current).0), [FENCED_LEADER_EPOCH, UNKNOWN_LEADER_EPOCH]);
    assert_eq!([EARLIEST, LATEST].map(|time| listed(client.ask(&list_offsets(&topic, 0, time))).leader_epoch), [0, 2]);
    assert_eq!(client.read(&topic, 0, 0).iter().map(|batch| batch.leader_epoch).collect::<Vec<_>>(), [0, 2]);
    for (current, error) in [(1, FENCED_LEADER_EPOCH), (2, NONE), (3, UNKNOWN_LEADER_EPOCH)] {
        let mut request = fetch(&topic, &[(0, 0)]);
        request.topics[0].partitions[0].current_leader_epoch = current;
        assert_eq!(fetched(client.ask(&request)).error_code, error);
    }

    // A consumer that asks about what it last read must not be told to truncate.
    let client = server.crash().client();
    assert_eq!([2, 3].map(|epoch| end_of(&client, epoch, 3)), [(NONE, 2, 10), (NONE, 3, 10)]);
}

#[test]
fn the_offsets_partitions_and_the_shards_are_fixed_at_the_first_start() {
    let mut server = Server::start(&["offsets.topic.num.partitions=3", "kohort.shards=2"]);
    let (topic, names) = (server.client().topic(1), ["a", "b", "c", "d", "e"].map(String::from));
    names.iter().for_each(|name| assert_eq!(server.client().group_named(name.clone()).commit(&topic, 7), NONE));

    server.settings = vec!["offsets.topic.num.partitions=8".into(), "kohort.shards=5".into()];
    let client = server.crash().client();
    assert_eq!(client.metadata(OFFSETS_TOPIC).partitions.len(), 3);
    assert_eq!(names.map(|name| client.group_named(name).offset(&topic)), [7; 5]);
    let log = server.log();
    assert!(log.contains("keeps its 3 partitions") && log.contains("keeps its 2"), "{log}");
}
