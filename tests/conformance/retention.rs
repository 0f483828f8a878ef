//! Moving the log start: by DeleteRecords, by time and by size.

use crate::support::*;

fn aged(ages_ms: &[i64]) -> Batch {
    Batch::new(ages_ms.iter().map(|age_ms| Record::keyed("k", "v").at(now_ms() - age_ms)))
}

#[test]
fn every_version_of_delete_records_can_cut_inside_a_batch() {
    let client = Client::start();
    let topic = client.topic(1);
    client.write(&topic, 0, &Batch::of(["a"; 5]));
    for (version, start) in versions::<DeleteRecordsRequest>().zip(1..) {
        let reply = only(only(client.call(version, &delete_records(&topic, 0, start)).topics).partitions);
        assert_eq!((reply.error_code, reply.low_watermark), (NONE, start));
        assert_eq!(client.bounds(&topic), (start, 5));
        assert_eq!(client.fetch(&topic, 0, start - 1).error_code, OFFSET_OUT_OF_RANGE);
        let rest = client.fetch(&topic, 0, start);
        assert_eq!((rest.log_start_offset, only(batches(&rest)).next_offset()), (start, 5));
    }
}

#[test]
fn the_log_start_moves_only_forward_and_up_to_the_high_watermark() {
    let client = Client::start();
    let topic = client.topic(1);
    assert_eq!(client.trim(&topic, -1), (NONE, 0));
    client.write(&topic, 0, &Batch::of(["a"; 5]));
    assert_eq!(client.trim(&topic, 3), (NONE, 3));
    assert_eq!(client.trim(&topic, 1), (NONE, 3));
    assert_eq!(client.trim(&topic, 6), (OFFSET_OUT_OF_RANGE, -1));
    assert_eq!(client.trim(&topic, -2), (OFFSET_OUT_OF_RANGE, -1));
    assert_eq!(client.trim(&topic, -1), (NONE, 5));
    let next = client.offer(&topic, Batch::of(["b"]).encode());
    assert_eq!((next.base_offset, next.log_start_offset), (5, 5));
    assert_eq!(values(&client.fetch(&topic, 0, 5)), ["b"]);
}

#[test]
fn delete_records_needs_a_topic_whose_policy_deletes() {
    let client = Client::start();
    for (policy, expected) in [("compact", (POLICY_VIOLATION, -1)), ("compact,delete", (NONE, 1))] {
        let topic = client.topic_with(&[("cleanup.policy", policy)]);
        client.write(&topic, 0, &aged(&[0]));
        assert_eq!(client.trim(&topic, 1), expected);
    }
    assert_eq!(client.trim(&Topic::named(unique("topic")), 0), (UNKNOWN_TOPIC_OR_PARTITION, -1));
}

#[test]
fn a_segment_goes_once_its_newest_record_is_too_old() {
    let client = Client::start();
    let (old, hour) = (2 * HOUR_MS, ("retention.ms", "3600000"));
    let spared = [
        (client.topic_with(&[hour]), aged(&[old, 0, old])),
        (client.topic_with(&[hour, ("cleanup.policy", "compact")]), aged(&[old])),
        (client.topic_with(&[("retention.ms", "-1")]), aged(&[1000 * HOUR_MS])),
    ];
    for (topic, batch) in &spared {
        client.write(topic, 0, batch);
    }
    // The second round shows that a whole check has passed since the writes above.
    for policy in ["delete", "compact,delete"] {
        let topic = client.topic_with(&[hour, ("cleanup.policy", policy)]);
        client.write(&topic, 0, &aged(&[old, old]));
        until((2, 2), || client.bounds(&topic));
        assert_eq!(client.fetch(&topic, 0, 1).error_code, OFFSET_OUT_OF_RANGE);
        assert_eq!(client.write(&topic, 0, &aged(&[0])), 2);
    }
    assert_eq!(spared.each_ref().map(|(topic, _)| client.bounds(topic).0), [0; 3]);
}

#[test]
fn a_shorter_retention_applies_to_what_is_already_there() {
    let client = Client::start();
    let topic = client.topic(1);
    client.write(&topic, 0, &aged(&[HOUR_MS]));
    assert_eq!(client.change(TOPIC, &topic.name, &[(SET, "retention.ms", "1000")]), NONE);
    until((1, 1), || client.bounds(&topic));
}

#[test]
fn whole_segments_go_while_the_rest_still_reach_retention_bytes() {
    let client = Client::start();
    let topic = client.topic_with(&[("segment.bytes", "1048576"), ("retention.bytes", "1500000")]);
    // Two of these do not fit in one segment.
    let batch = Batch::of([vec![0; 600_000]]);
    for _ in 0..6 {
        client.write(&topic, 0, &batch);
    }
    until((3, 6), || client.bounds(&topic));
    assert_eq!(client.read(&topic, 0, 3).len(), 3);
}
