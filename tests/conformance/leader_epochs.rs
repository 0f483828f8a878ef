//! Leader epochs, as far as they show while a partition keeps its first leader.

use offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};

use crate::support::*;

/// A topic of five records, and its leader epoch.
fn written(client: &Client) -> (Topic, i32) {
    let topic = client.topic(1);
    client.write(&topic, 0, &Batch::of(["a"; 5]));
    let epoch = client.metadata(&topic.name).partitions[0].leader_epoch;
    (topic, epoch)
}

/// The error, epoch and end offset that OffsetForLeaderEpoch gives.
fn epoch_end(client: &Client, version: i16, topic: &str, epoch: i32, current: i32) -> (i16, i32, i64) {
    let partition = OffsetForLeaderPartition::default().with_leader_epoch(epoch).with_current_leader_epoch(current);
    let topic = OffsetForLeaderTopic::default().with_topic(text(topic)).with_partitions(vec![partition]);
    let request = OffsetForLeaderEpochRequest::default().with_replica_id(BrokerId(-1)).with_topics(vec![topic]);
    let end = only(only(client.call(version, &request).topics).partitions);
    (end.error_code, end.leader_epoch, end.end_offset)
}

#[test]
fn every_version_ends_the_current_epoch_at_the_log_end() {
    let client = Client::start();
    let (topic, epoch) = written(&client);
    for version in versions::<OffsetForLeaderEpochRequest>() {
        assert_eq!(epoch_end(&client, version, &topic.name, epoch, epoch), (NONE, epoch, 5));
        assert_eq!(epoch_end(&client, version, &topic.name, epoch + 1, -1), (NONE, -1, -1));
        assert_eq!(epoch_end(&client, version, &topic.name, -1, -1), (NONE, -1, -1));
        assert_eq!(epoch_end(&client, version, &unique("topic"), 0, -1), (UNKNOWN_TOPIC_OR_PARTITION, -1, -1));
    }
}

#[test]
fn an_empty_partition_has_an_epoch_too() {
    let client = Client::start();
    let topic = client.topic(1);
    let epoch = client.metadata(&topic.name).partitions[0].leader_epoch;
    assert_eq!(epoch_end(&client, 4, &topic.name, epoch, -1), (NONE, epoch, 0));
    assert_eq!(listed(client.ask(&list_offsets(&topic, 0, LATEST))).leader_epoch, epoch);
}

#[test]
fn list_offsets_gives_the_epoch_of_the_offset_found() {
    let client = Client::start();
    let (topic, epoch) = written(&client);
    for (time, expected) in [(EARLIEST, epoch), (LATEST, epoch), (MAX_TIMESTAMP, epoch), (0, epoch), (i64::MAX, -1)] {
        assert_eq!(listed(client.ask(&list_offsets(&topic, 0, time))).leader_epoch, expected, "{time}");
    }
}

#[test]
fn the_clients_current_epoch_is_checked() {
    let client = Client::start();
    let (topic, epoch) = written(&client);
    // A broker whose epochs start at 0 has no older one to be fenced by.
    let older = (epoch > 0).then_some((epoch - 1, FENCED_LEADER_EPOCH));
    for (current, error) in [(-1, NONE), (epoch, NONE), (epoch + 1, UNKNOWN_LEADER_EPOCH)].into_iter().chain(older) {
        let mut request = patient(fetch(&topic, &[(0, 0)]));
        request.topics[0].partitions[0].current_leader_epoch = current;
        assert_eq!(fetched(client.ask(&request)).error_code, error);
        let mut request = list_offsets(&topic, 0, LATEST);
        request.topics[0].partitions[0].current_leader_epoch = current;
        assert_eq!(listed(client.ask(&request)).error_code, error);
        assert_eq!(epoch_end(&client, 4, &topic.name, epoch, current).0, error);
    }
}

#[test]
fn a_fetch_past_the_end_of_its_last_epoch_learns_where_the_logs_diverge() {
    let client = Client::start();
    let (topic, epoch) = written(&client);
    let divergence = |offset, last_fetched_epoch| {
        let mut request = patient(fetch(&topic, &[(0, offset)]));
        request.topics[0].partitions[0].last_fetched_epoch = last_fetched_epoch;
        let reply = fetched(client.ask(&request));
        (reply.error_code, reply.diverging_epoch.epoch, reply.diverging_epoch.end_offset)
    };
    assert_eq!(divergence(3, epoch), (NONE, -1, -1));
    assert_eq!(divergence(9, epoch), (NONE, epoch, 5));
    assert_eq!(divergence(3, epoch + 1), (OFFSET_OUT_OF_RANGE, -1, -1));
}
