//! Fetch without a session: what it returns, how much, and when.

use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn every_version_returns_whole_batches_from_the_one_that_holds_the_offset() {
    let client = Client::start();
    let topic = client.topic(1);
    for batch in [["a", "b"], ["c", "d"], ["e", "f"]] {
        client.write(&topic, 0, &Batch::of(batch));
    }
    for version in versions::<FetchRequest>() {
        for read_committed in [false, true] {
            let reply = client.call(version, &fetch(&topic, &[(0, 3)]).with_isolation_level(read_committed.into()));
            let named = &reply.responses[0];
            assert!(if version < 13 { named.topic.as_str() == topic.name } else { named.topic_id == topic.id });
            assert_eq!(reply.session_id, 0);
            let partition = fetched(reply);
            assert_eq!(values(&partition), ["c", "d", "e", "f"]);
            assert_eq!((partition.error_code, partition.high_watermark, partition.last_stable_offset), (NONE, 6, 6));
            assert_eq!(partition.log_start_offset, if version >= 5 { 0 } else { -1 });
            assert_eq!(partition.aborted_transactions, read_committed.then(Vec::new));
            assert_eq!(partition.preferred_read_replica, -1);
        }
    }
}

#[test]
fn an_empty_partition_gives_empty_records_not_null() {
    let client = Client::start();
    let topic = client.topic(1);
    for version in versions::<FetchRequest>() {
        let partition = fetched(client.call(version, &fetch(&topic, &[(0, 0)])));
        assert_eq!((partition.error_code, partition.high_watermark, partition.records), (NONE, 0, Some(Bytes::new())));
    }
}

#[test]
fn an_error_is_answered_at_once_with_empty_records() {
    let client = Client::start();
    let (topic, unknown) = (client.topic(1), Topic { name: unique("topic"), id: Uuid::new_v4() });
    for version in versions::<FetchRequest>() {
        for (topic, position, error) in [
            (&topic, (0, 1), OFFSET_OUT_OF_RANGE),
            (&topic, (0, -1), OFFSET_OUT_OF_RANGE),
            (&topic, (1, 0), UNKNOWN_TOPIC_OR_PARTITION),
            (&topic, (-1, 0), UNKNOWN_TOPIC_OR_PARTITION),
            (&unknown, (0, 0), if version < 13 { UNKNOWN_TOPIC_OR_PARTITION } else { UNKNOWN_TOPIC_ID }),
        ] {
            let reply = fetched(client.call(version, &patient(fetch(topic, &[position]))));
            assert_eq!((reply.error_code, reply.records), (error, Some(Bytes::new())), "{position:?} at v{version}");
            assert_eq!([reply.high_watermark, reply.last_stable_offset, reply.log_start_offset], [-1; 3]);
        }
    }
}

#[test]
fn one_error_no_partitions_or_no_minimum_ends_the_wait() {
    let client = Client::start();
    let topic = client.topic(2);
    let errors = |request: FetchRequest| {
        let partitions = client.ask(&request).responses.into_iter().flat_map(|topic| topic.partitions);
        sorted(partitions.map(|partition| partition.error_code))
    };
    assert_eq!(errors(patient(fetch(&topic, &[(0, 0), (1, 5)]))), [NONE, OFFSET_OUT_OF_RANGE]);
    assert_eq!(errors(patient(fetch(&topic, &[(0, 0)])).with_min_bytes(0)), [NONE]);
    assert_eq!(errors(patient(fetch(&topic, &[(0, 0)])).with_max_wait_ms(-1)), [NONE]);
    assert!(errors(patient(FetchRequest::default())).is_empty());
}

#[test]
fn a_write_to_any_of_its_partitions_wakes_every_waiter() {
    let client = Client::start();
    let topic = client.topic(2);
    let waiters = [(); 3].map(|()| client.another());
    waiters.iter().for_each(|waiter| waiter.send(18, &patient(fetch(&topic, &[(0, 0), (1, 0)]))));
    waiters[2].assert_waiting();
    client.write(&topic, 1, &Batch::of(["a"]));
    for waiter in waiters {
        let partitions = only(waiter.receive::<FetchRequest>().responses).partitions;
        assert_eq!(partitions.iter().map(values).collect::<Vec<_>>(), [vec![], vec!["a"]]);
    }
}

#[test]
fn min_bytes_is_summed_over_partitions() {
    let client = Client::start();
    let (topic, waiter, batch) = (client.topic(2), client.another(), Batch::of(["a"]));
    client.write(&topic, 0, &batch);
    waiter.send(18, &patient(fetch(&topic, &[(0, 0), (1, 0)])).with_min_bytes(3 * batch.encode().len() as i32));
    for _ in 0..2 {
        waiter.assert_waiting();
        client.write(&topic, 1, &batch);
    }
    let partitions = only(waiter.receive::<FetchRequest>().responses).partitions;
    assert_eq!(partitions.iter().map(values).collect::<Vec<_>>(), [vec!["a"], vec!["a", "a"]]);
}

#[test]
fn the_wait_ends_at_max_wait_with_what_there_is() {
    let client = Client::start();
    let topic = client.topic(1);
    client.write(&topic, 0, &Batch::of(["a"]));
    let start = Instant::now();
    let reply = client.ask(&fetch(&topic, &[(0, 0)]).with_min_bytes(10_000).with_max_wait_ms(200));
    assert!(start.elapsed() >= Duration::from_millis(190));
    assert_eq!(values(&fetched(reply)), ["a"]);
}

#[test]
fn deleting_the_topic_wakes_its_waiters() {
    let client = Client::start();
    let (topic, waiter) = (client.topic(1), client.another());
    waiter.send(18, &patient(fetch(&topic, &[(0, 0)])));
    waiter.assert_waiting();
    client.delete(&topic);
    let error = fetched(waiter.receive::<FetchRequest>()).error_code;
    assert!([UNKNOWN_TOPIC_OR_PARTITION, NOT_LEADER_OR_FOLLOWER, UNKNOWN_TOPIC_ID].contains(&error), "{error}");
}

#[test]
fn byte_limits_bind_all_but_the_first_batch_of_the_reply() {
    let client = Client::start();
    let (topic, batch) = (client.topic(3), Batch::of([[0; 100]]));
    let size = batch.encode().len() as i32;
    // Partition 0 stays empty, so the first batch is not in the first partition asked for.
    for partition in [1, 1, 1, 2, 2, 2] {
        client.write(&topic, partition, &batch);
    }
    let counts = |max_bytes, partition_max_bytes| -> Vec<_> {
        let mut request = fetch(&topic, &[(0, 0), (2, 0), (1, 0)]).with_max_bytes(max_bytes);
        request.topics[0].partitions.iter_mut().for_each(|asked| asked.partition_max_bytes = partition_max_bytes);
        let partitions = only(client.ask(&request).responses).partitions;
        let bytes: usize = partitions.iter().map(|partition| partition.records.as_ref().unwrap().len()).sum();
        assert!(bytes as i32 <= max_bytes.max(size));
        partitions.iter().map(|partition| (partition.partition_index, batches(partition).len())).collect()
    };
    assert_eq!(counts(i32::MAX, i32::MAX), [(0, 0), (2, 3), (1, 3)]);
    assert_eq!(counts(i32::MAX, 2 * size), [(0, 0), (2, 2), (1, 2)]);
    assert_eq!(counts(i32::MAX, 2 * size - 1), [(0, 0), (2, 1), (1, 1)]);
    assert_eq!(counts(i32::MAX, 1), [(0, 0), (2, 1), (1, 0)]);
    assert_eq!(counts(4 * size, i32::MAX), [(0, 0), (2, 3), (1, 1)]);
    assert_eq!(counts(4 * size - 1, i32::MAX), [(0, 0), (2, 3), (1, 0)]);
    assert_eq!(counts(1, i32::MAX), [(0, 0), (2, 1), (1, 0)]);
    assert_eq!(counts(0, 0), [(0, 0), (2, 1), (1, 0)]);
}

#[test]
fn every_offset_is_found_across_segments() {
    let client = Client::start();
    let topic = client.topic_with(&[("segment.bytes", "1048576")]);
    for _ in 0..100 {
        client.write(&topic, 0, &Batch::of([[0; 12_000]; 2]));
    }
    for offset in 0..200 {
        let reply = fetched(client.ask(&fetch(&topic, &[(0, offset)]).with_max_bytes(1)));
        assert_eq!(only(batches(&reply)).base_offset, offset / 2 * 2);
    }
    assert_eq!(client.read(&topic, 0, 0).len(), 100);
}

#[test]
fn zstd_is_served_even_to_versions_older_than_the_codec() {
    let client = Client::start();
    let topic = client.topic_with(&[("compression.type", "zstd")]);
    client.write(&topic, 0, &Batch::of(["a"]));
    assert_eq!(only(batches(&fetched(client.call(4, &fetch(&topic, &[(0, 0)]))))).codec, Codec::Zstd);
}
