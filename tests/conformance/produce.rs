//! Produce: what is stored, what the broker rewrites, and what it refuses.

use crate::support::*;

/// Records with every kind of field, none of which a broker may alter.
fn varied() -> Batch {
    let now = now_ms();
    let headers = vec![("h".into(), Some("1".into())), ("h".into(), None), ("".into(), Some("".into()))];
    Batch::new([
        Record { headers, ..Record::keyed("k", "v").at(now - 5) },
        Record::new([0xff; 40_000]).at(now),
        Record::tombstone("").at(now - 9),
        Record::new("").at(now - 9),
    ])
}

fn patched(batch: &Batch, at: usize, patch: &[u8]) -> Bytes {
    let mut bytes = batch.encode().to_vec();
    bytes[at..at + patch.len()].copy_from_slice(patch);
    bytes.into()
}

#[test]
fn every_version_and_acks_appends_in_order() {
    let client = Client::start();
    let topic = client.topic(1);
    let mut expected = Vec::new();
    for version in versions::<ProduceRequest>() {
        for acks in [1, -1] {
            let pair = [format!("v{version}"), format!("acks {acks}")];
            let reply = client.call(version, &produce(&topic, [(0, Batch::of(&pair).encode())]).with_acks(acks));
            let named = &reply.responses[0];
            assert!(if version < 13 { named.name.as_str() == topic.name } else { named.topic_id == topic.id });
            let reply = produced(reply);
            assert_eq!((reply.error_code, reply.base_offset), (NONE, expected.len() as i64));
            assert_eq!((reply.log_append_time_ms, reply.log_start_offset), (-1, if version >= 5 { 0 } else { -1 }));
            expected.extend(pair);
        }
    }
    let stored = client.fetch(&topic, 0, 0);
    assert_eq!(values(&stored), expected);
    assert!(records(&stored).iter().map(|record| record.offset).eq(0..44));
}

#[test]
fn every_codec_comes_back_as_it_was_sent() {
    let client = Client::start();
    let topic = client.topic(Codec::ALL.len() as i32);
    for (partition, codec) in (0..).zip(Codec::ALL) {
        let sent = varied().compressed(codec);
        client.write(&topic, partition, &sent);
        let stored = client.fetch(&topic, partition, 0).records.unwrap();
        assert_eq!(stored[MAGIC_AT..], sent.encode()[MAGIC_AT..], "{codec:?}");
        assert_eq!(only(Batch::decode_all(stored)).records, sent.records);
    }
}

#[test]
fn a_topics_compression_type_overrides_the_producers() {
    let client = Client::start();
    for (name, expected) in [
        ("uncompressed", Codec::None),
        ("gzip", Codec::Gzip),
        ("snappy", Codec::Snappy),
        ("lz4", Codec::Lz4),
        ("zstd", Codec::Zstd),
    ] {
        let (topic, producer) = (client.topic_with(&[("compression.type", name)]), client.producer_id());
        for (sequence, codec) in (0..).step_by(4).zip(Codec::ALL) {
            let mut sent = varied().compressed(codec).sequenced(producer, 0, sequence);
            let offset = client.write(&topic, 0, &sent);
            sent.records.iter_mut().for_each(|record| record.offset += offset);
            let stored = only(client.read(&topic, 0, offset));
            assert_eq!((stored.codec, stored.producer_id, stored.base_sequence), (expected, producer, sequence));
            assert_eq!((stored.max_timestamp_ms, stored.records), (sent.max_timestamp_ms, sent.records));
        }
    }
}

#[test]
fn the_broker_sets_the_max_timestamp_and_the_leader_epoch() {
    let client = Client::start();
    let topic = client.topic(1);
    let epoch = client.metadata(&topic.name).partitions[0].leader_epoch;
    for codec in Codec::ALL {
        let true_batch = varied().compressed(codec);
        for max_timestamp_ms in [-1, true_batch.max_timestamp_ms + 1000] {
            let offset = client.write(&topic, 0, &Batch { max_timestamp_ms, leader_epoch: 77, ..true_batch.clone() });
            let stored = only(client.read(&topic, 0, offset));
            assert_eq!((stored.max_timestamp_ms, stored.leader_epoch), (true_batch.max_timestamp_ms, epoch));
            assert_eq!(stored.codec.id(), codec.id());
        }
    }
}

#[test]
fn timestamp_deltas_may_exceed_32_bits_either_way() {
    let client = Client::start();
    let topic = client.topic(1);
    let now = now_ms();
    let sent = Batch::new([now - (1 << 35), now, now - (1 << 36)].map(|time| Record::new("a").at(time)));
    client.write(&topic, 0, &sent);
    let stored = only(client.read(&topic, 0, 0));
    assert_eq!((stored.max_timestamp_ms, stored.records), (now, sent.records));
}

#[test]
fn log_append_time_is_the_brokers_clock() {
    let client = Client::start();
    let topic = client.topic_with(&[("message.timestamp.type", "LogAppendTime")]);
    for codec in Codec::ALL {
        let before = now_ms();
        let reply =
            client.offer(&topic, Batch::new([Record::new("a").at(before + 9 * HOUR_MS)]).compressed(codec).encode());
        assert!((before..=now_ms()).contains(&reply.log_append_time_ms), "{reply:?}");
        let stored = only(client.read(&topic, 0, reply.base_offset));
        assert_eq!((stored.flags, stored.max_timestamp_ms), (LOG_APPEND_TIME, reply.log_append_time_ms));
    }
}

#[test]
fn a_producer_cannot_claim_log_append_time() {
    let client = Client::start();
    let topic = client.topic(1);
    let reply = client.offer(&topic, Batch { flags: LOG_APPEND_TIME, ..Batch::of(["a"]) }.encode());
    assert_eq!((reply.error_code, reply.log_append_time_ms), (NONE, -1));
    assert_eq!(only(client.read(&topic, 0, 0)).flags, 0);
}

#[test]
fn a_broken_batch_is_refused_under_every_codec() {
    let client = Client::start();
    let topic = client.topic(1);
    for codec in Codec::ALL {
        let good = Batch::of(["a", "b"]).compressed(codec);
        let (whole, payload) = (good.encode(), good.payload());
        let changed = |change: fn(&mut Batch)| {
            let mut batch = good.clone();
            change(&mut batch);
            batch.encode()
        };
        // The last byte of the payload is the last record's count of headers.
        let ending = |end: &[u8]| good.encode_around(&codec.compress(&[&payload[..payload.len() - 1], end].concat()));
        for (what, bytes, error) in [
            ("a bad CRC", patched(&good, CRC_AT, &[!whole[CRC_AT]]), CORRUPT_MESSAGE),
            ("a negative length", patched(&good, 8, &[0xff; 4]), CORRUPT_MESSAGE),
            ("magic 3", patched(&good, MAGIC_AT, &[3]), CORRUPT_MESSAGE),
            ("magic 1", patched(&good, MAGIC_AT, &[1]), INVALID_RECORD),
            ("no bytes", Bytes::new(), INVALID_RECORD),
            ("half a header", whole.slice(..30), INVALID_RECORD),
            ("a batch cut short", whole.slice(..whole.len() - 1), INVALID_RECORD),
            ("two batches", whole.repeat(2).into(), INVALID_RECORD),
            ("no records", Batch::new([]).compressed(codec).encode(), INVALID_RECORD),
            ("a control batch", changed(|batch| batch.flags = CONTROL), INVALID_RECORD),
            ("a base offset", patched(&good, 7, &[4]), INVALID_RECORD),
            ("a false last offset", changed(|batch| batch.last_offset_delta = 5), INVALID_RECORD),
            ("a count too high", changed(|batch| (batch.count, batch.last_offset_delta) = (3, 2)), INVALID_RECORD),
            ("a count too low", changed(|batch| (batch.count, batch.last_offset_delta) = (1, 0)), INVALID_RECORD),
            ("a huge count", changed(|b| (b.count, b.last_offset_delta) = (i32::MAX, i32::MAX - 1)), INVALID_RECORD),
            ("a producer without a sequence", good.clone().sequenced(7, 0, -1).encode(), INVALID_RECORD),
            ("a record cut short", ending(&[]), INVALID_RECORD),
            ("a negative count of headers", ending(&[1]), INVALID_RECORD),
            ("a header that is not there", ending(&[2]), INVALID_RECORD),
            ("a byte after the records", ending(&[0, 0]), INVALID_RECORD),
        ] {
            let reply = client.offer(&topic, bytes);
            assert_eq!((reply.error_code, reply.base_offset), (error, -1), "{what} under {codec:?}");
        }
    }
    assert_eq!(client.bounds(&topic), (0, 0));
}

/// Kafka's code for these is UNKNOWN_SERVER_ERROR, which no client relies on.
#[test]
fn a_batch_that_cannot_be_decompressed_is_refused() {
    let client = Client::start();
    let topic = client.topic(1);
    let good = varied();
    let mut broken = vec![Batch { flags: 5, ..good.clone() }.encode()];
    for &codec in &Codec::ALL[1..] {
        let (batch, packed) = (good.clone().compressed(codec), codec.compress(&good.payload()));
        broken.extend([batch.encode_around(b"\x10not compressed"), batch.encode_around(&packed[..packed.len() / 2])]);
    }
    // A sound LZ4 frame of one stored block, which says that its blocks are linked.
    let length = (good.payload().len() as u32 | 1 << 31).to_le_bytes();
    let linked = [&b"\x04\x22\x4d\x18\x40\x40\xc0"[..], &length, &good.payload(), &[0; 4]].concat();
    broken.push(good.compressed(Codec::Lz4).encode_around(&linked));
    for (case, bytes) in broken.into_iter().enumerate() {
        assert_ne!(client.offer(&topic, bytes).error_code, NONE, "case {case}");
    }
    assert_eq!(client.bounds(&topic), (0, 0));
}

#[test]
fn max_message_bytes_counts_the_batch_as_compressed() {
    let client = Client::start();
    let fits = Batch::of([[0; 1000]]);
    let topic = client.topic_with(&[("max.message.bytes", &fits.encode().len().to_string())]);
    let over = client.offer(&topic, Batch::of([[0; 1001]]).encode());
    assert_eq!((over.error_code, over.base_offset), (MESSAGE_TOO_LARGE, -1));
    assert_eq!(client.write(&topic, 0, &fits), 0);
    assert_eq!(client.write(&topic, 0, &Batch::of([[0; 100_000]]).compressed(Codec::Gzip)), 1);

    let inflating = client.topic_with(&[("max.message.bytes", "1000"), ("compression.type", "uncompressed")]);
    assert_eq!(client.offer(&inflating, fits.compressed(Codec::Gzip).encode()).error_code, MESSAGE_TOO_LARGE);
}

#[test]
fn a_raised_limit_admits_a_batch_of_many_megabytes() {
    let client = Client::start();
    let batch = Batch::of([vec![7; 5 << 20]]);
    assert_eq!(client.offer(&client.topic(1), batch.encode()).error_code, MESSAGE_TOO_LARGE);
    let topic = client.topic_with(&[("max.message.bytes", "6000000")]);
    client.write(&topic, 0, &batch);
    assert!(only(client.read(&topic, 0, 0)).records == batch.records);
}

#[test]
fn records_at_fault_are_named_by_index() {
    let client = Client::start();
    let topic = client.topic_with(&[("cleanup.policy", "compact"), ("message.timestamp.before.max.ms", "3600000")]);
    let good = Record::keyed("", "an empty key is a key");
    for codec in Codec::ALL {
        for (bad, error) in [
            (Record::new("no key"), INVALID_RECORD),
            (good.clone().at(now_ms() + 2 * HOUR_MS), INVALID_TIMESTAMP),
            (good.clone().at(now_ms() - 2 * HOUR_MS), INVALID_TIMESTAMP),
        ] {
            let batch = Batch::new([good.clone(), bad.clone(), good.clone(), bad]).compressed(codec);
            let reply = client.offer(&topic, batch.encode());
            let indexes: Vec<_> = reply.record_errors.iter().map(|error| error.batch_index).collect();
            assert_eq!((reply.error_code, reply.base_offset, indexes), (error, -1, vec![1, 3]), "{codec:?}");
        }
    }
    assert_eq!(client.write(&topic, 0, &Batch::new([good])), 0);
}

#[test]
fn bad_acks_an_old_version_or_an_unknown_topic_write_nothing() {
    let client = Client::start();
    let topic = client.topic(1);
    let unknown = Topic { name: unique("topic"), id: Uuid::new_v4() };
    let request = |topic, partition| produce(topic, [(partition, Batch::of(["a"]).compressed(Codec::Zstd).encode())]);
    for (version, request, error) in [
        (13, request(&topic, 0).with_acks(2), INVALID_REQUIRED_ACKS),
        (13, request(&topic, 0).with_acks(-2), INVALID_REQUIRED_ACKS),
        (6, request(&topic, 0), UNSUPPORTED_COMPRESSION_TYPE),
        (13, request(&topic, 1), UNKNOWN_TOPIC_OR_PARTITION),
        (13, request(&topic, -1), UNKNOWN_TOPIC_OR_PARTITION),
        (12, request(&unknown, 0), UNKNOWN_TOPIC_OR_PARTITION),
        (13, request(&unknown, 0), UNKNOWN_TOPIC_ID),
    ] {
        let reply = produced(client.call(version, &request));
        assert_eq!((reply.error_code, reply.base_offset), (error, -1));
    }
    client.catch_up();
    assert_eq!(client.metadata(&unknown.name).error_code, UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(client.bounds(&topic), (0, 0));
}

#[test]
fn a_refused_partition_does_not_stop_the_others() {
    let client = Client::start();
    let (first, second) = (client.topic(3), client.topic(1));
    let good = Batch::of(["a"]).encode();
    let mut request = produce(&first, [(0, good.clone()), (1, good.slice(..30)), (2, good.clone()), (3, good.clone())]);
    request.topic_data.extend(produce(&second, [(0, good)]).topic_data);
    let reply = client.ask(&request);
    let results = |topic: &Topic| {
        let partitions = reply.responses.iter().filter(|t| t.topic_id == topic.id).flat_map(|t| &t.partition_responses);
        sorted(partitions.map(|partition| (partition.index, partition.error_code)))
    };
    assert_eq!(results(&first), [(0, NONE), (1, INVALID_RECORD), (2, NONE), (3, UNKNOWN_TOPIC_OR_PARTITION)]);
    assert_eq!(results(&second), [(0, NONE)]);
    assert_eq!([0, 1, 2].map(|partition| client.fetch(&first, partition, 0).high_watermark), [1, 0, 1]);
    assert_eq!(client.ask(&request.with_topic_data(vec![])).responses, []);
}
