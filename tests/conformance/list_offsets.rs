//! ListOffsets, by timestamp and by its special values.

use crate::support::*;

/// The offset and the timestamp found.
fn look_up(client: &Client, version: i16, topic: &Topic, timestamp_ms: i64) -> (i64, i64) {
    let found = listed(client.call(version, &list_offsets(topic, 0, timestamp_ms)));
    assert_eq!(found.error_code, NONE);
    (found.offset, found.timestamp)
}

/// A topic whose timestamps are out of order, within batches and between them. Returns the time they count from.
fn disordered(client: &Client, codec: Codec) -> (Topic, i64) {
    let (topic, start) = (client.topic(1), now_ms() - 1000);
    for times in [[10, 30, 20], [15, 5, 15], [40, 50, 50], [50, 45, 45]] {
        client.write(&topic, 0, &Batch::new(times.map(|time| Record::new("a").at(start + time))).compressed(codec));
    }
    (topic, start)
}

#[test]
fn every_version_finds_both_ends_and_a_time() {
    let client = Client::start();
    let (topic, start) = disordered(&client, Codec::None);
    for version in versions::<ListOffsetsRequest>() {
        let found = [EARLIEST, LATEST, start + 11].map(|time| look_up(&client, version, &topic, time));
        assert_eq!(found, [(0, -1), (12, -1), (1, start + 30)], "v{version}");
    }
    assert_eq!(listed(client.ask(&list_offsets(&topic, 0, LATEST).with_isolation_level(1))).offset, 12);
}

#[test]
fn a_time_finds_the_first_record_at_or_after_it() {
    let client = Client::start();
    for codec in Codec::ALL {
        let (topic, start) = disordered(&client, codec);
        for (asked, offset, time) in [(-start, 0, 10), (10, 0, 10), (20, 1, 30), (31, 6, 40), (45, 7, 50), (50, 7, 50)]
        {
            assert_eq!(look_up(&client, 11, &topic, start + asked), (offset, start + time), "{asked} under {codec:?}");
        }
        assert_eq!(look_up(&client, 11, &topic, start + 51), (-1, -1));
        assert_eq!(look_up(&client, 11, &topic, MAX_TIMESTAMP), (7, start + 50), "{codec:?}");
    }
}

#[test]
fn nothing_below_the_log_start_is_found() {
    let client = Client::start();
    let (topic, start) = disordered(&client, Codec::None);
    client.trim(&topic, 2);
    let found = [EARLIEST, EARLIEST_LOCAL, 0].map(|time| look_up(&client, 11, &topic, time));
    assert_eq!(found, [(2, -1), (2, -1), (2, start + 20)]);
}

#[test]
fn under_log_append_time_the_brokers_clock_counts() {
    let client = Client::start();
    let topic = client.topic_with(&[("message.timestamp.type", "LogAppendTime")]);
    let time =
        client.offer(&topic, Batch::new([5, 9].map(|time| Record::new("a").at(time))).encode()).log_append_time_ms;
    let found = [7, time, MAX_TIMESTAMP, time + 1].map(|time| look_up(&client, 11, &topic, time));
    assert_eq!(found, [(0, time), (0, time), (0, time), (-1, -1)]);
}

#[test]
fn an_empty_partition_has_ends_but_no_times() {
    let client = Client::start();
    let topic = client.topic(1);
    for (time, offset) in [(EARLIEST, 0), (LATEST, 0), (MAX_TIMESTAMP, -1), (0, -1)] {
        assert_eq!(look_up(&client, 11, &topic, time), (offset, -1), "{time}");
    }
}

#[test]
fn each_special_value_needs_the_version_that_brought_it() {
    let client = Client::start();
    let (topic, _) = disordered(&client, Codec::None);
    let error = |version, time| listed(client.call(version, &list_offsets(&topic, 0, time))).error_code;
    for (time, since, offset) in
        [(MAX_TIMESTAMP, 7, 7), (EARLIEST_LOCAL, 8, 0), (LATEST_TIERED, 9, -1), (EARLIEST_PENDING_UPLOAD, 11, -1)]
    {
        assert_eq!(error(since - 1, time), UNSUPPORTED_VERSION, "{time}");
        assert_eq!(look_up(&client, since, &topic, time).0, offset, "{time}");
    }
    assert_eq!(error(11, -7), UNSUPPORTED_VERSION);
}

#[test]
fn an_unknown_or_repeated_partition_is_refused() {
    let client = Client::start();
    let topic = client.topic(1);
    let mut twice = list_offsets(&topic, 0, LATEST);
    twice.topics[0].partitions.extend_from_within(..);
    for (request, error) in [
        (list_offsets(&topic, 1, LATEST), UNKNOWN_TOPIC_OR_PARTITION),
        (list_offsets(&Topic::named(unique("topic")), 0, LATEST), UNKNOWN_TOPIC_OR_PARTITION),
        (twice, INVALID_REQUEST),
    ] {
        let found = listed(client.ask(&request));
        assert_eq!((found.error_code, found.offset, found.timestamp, found.leader_epoch), (error, -1, -1, -1));
    }
}
