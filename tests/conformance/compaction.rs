//! Compaction, and reading the holes that it leaves.

use crate::support::*;

fn compacted(client: &Client, configs: &[(&str, &str)]) -> Topic {
    let eager = [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    client.topic_with(&[&eager, configs].concat())
}

/// A batch with a record for each letter of `keys`.
fn keyed(keys: &str) -> Batch {
    Batch::new(keys.bytes().map(|key| Record::keyed([key], [key])))
}

/// The offsets that hold a record, other than a filler.
fn offsets(client: &Client, topic: &Topic) -> Vec<i64> {
    let records = client.read(topic, 0, 0).into_iter().flat_map(|batch| batch.records);
    records.filter(|record| record.text() != "~").map(|record| record.offset).collect()
}

/// Writes fillers until only `kept` are left: a segment is closed by a later write, and cleaned only once closed.
#[track_caller]
fn compact_to(client: &Client, topic: &Topic, kept: &[i64]) {
    until(kept, || {
        client.write(topic, 0, &keyed("~"));
        offsets(client, topic)
    });
}

#[test]
fn a_thinned_batch_keeps_its_offset_range_codec_and_other_records() {
    let client = Client::start();
    let topic = compacted(&client, &[]);
    let mut sent = Vec::new();
    for (n, codec) in (0..).zip(Codec::ALL) {
        let kept = Record { headers: vec![("h".into(), None)], ..Record::keyed([n], "kept").at(now_ms() + 1) };
        let batch = Batch::new([Record::keyed("a", "gone"), kept.clone(), Record::keyed("a", "gone")]);
        let base = client.write(&topic, 0, &batch.compressed(codec));
        sent.push((base, codec, Record { offset: base + 1, ..kept }));
    }
    client.write(&topic, 0, &keyed("a"));
    compact_to(&client, &topic, &[1, 4, 7, 10, 13, 16, 18]);
    for ((base, codec, kept), batch) in sent.into_iter().zip(client.read(&topic, 0, 0)) {
        assert_eq!((batch.base_offset, batch.next_offset(), batch.codec.id()), (base, base + 3, codec.id()));
        assert_eq!(batch.records, [kept]);
    }
}

#[test]
fn a_fetch_inside_a_hole_moves_the_consumer_on() {
    let client = Client::start();
    let topic = compacted(&client, &[]);
    for keys in ["a", "a", "b", "aa", "a", "ca", "a"] {
        client.write(&topic, 0, &keyed(keys));
    }
    compact_to(&client, &topic, &[2, 6, 8]);
    assert_eq!(client.bounds(&topic).0, 0);
    for offset in 0..9 {
        let batch = only(batches(&fetched(client.ask(&patient(fetch(&topic, &[(0, offset)])).with_max_bytes(1)))));
        let next_kept = [2, 6, 8].into_iter().find(|&kept| kept >= offset).unwrap();
        assert!(batch.next_offset() > offset && batch.base_offset <= next_kept, "{batch:?} at {offset}");
    }
    assert_eq!(listed(client.ask(&list_offsets(&topic, 0, 0))).offset, 2);
}

#[test]
fn a_producers_last_batch_stays_as_a_shell_and_can_be_retried() {
    let client = Client::start();
    let (topic, producer) = (compacted(&client, &[]), client.producer_id());
    let last = keyed("ab").sequenced(producer, 0, 1);
    for batch in [&keyed("a").sequenced(producer, 0, 0), &last, &keyed("ab")] {
        client.write(&topic, 0, batch);
    }
    compact_to(&client, &topic, &[3, 4]);
    let shell = client.read(&topic, 0, 1).remove(0);
    assert_eq!((shell.base_offset, shell.next_offset(), shell.count), (1, 3, 0));
    assert_eq!((shell.producer_id, shell.base_sequence), (producer, 1));
    assert_eq!(client.write(&topic, 0, &last), 1);
}

#[test]
fn a_tombstone_removes_its_key_and_stays_for_delete_retention_ms() {
    let client = Client::start();
    for (retention_ms, kept) in [("86400000", &[1, 2][..]), ("0", &[1])] {
        let topic = compacted(&client, &[("delete.retention.ms", retention_ms)]);
        let tombstone = Record::tombstone("a");
        client.write(&topic, 0, &keyed("ab"));
        client.write(&topic, 0, &Batch::new([tombstone.clone()]));
        compact_to(&client, &topic, kept);
        // A later pass of the cleaner leaves the same.
        let later = client.write(&topic, 0, &keyed("cc"));
        compact_to(&client, &topic, &[kept, &[later + 1]].concat());
        let found = client.read(&topic, 0, 2).into_iter().flat_map(|batch| batch.records).next().unwrap();
        assert_eq!(found == Record { offset: 2, ..tombstone }, kept.len() == 2);
    }
}

#[test]
fn young_records_and_other_policies_are_left_alone_until_the_config_changes() {
    let client = Client::start();
    let young = compacted(&client, &[("min.compaction.lag.ms", "3600000")]);
    let plain = client.topic_with(&[("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")]);
    let witness = compacted(&client, &[]);
    let all = [&young, &plain, &witness];
    for topic in all {
        client.write(topic, 0, &keyed("aa"));
    }
    until([1], || {
        for topic in all {
            client.write(topic, 0, &keyed("~"));
        }
        offsets(&client, &witness)
    });
    for (topic, key, value) in [(&young, "min.compaction.lag.ms", "0"), (&plain, "cleanup.policy", "compact")] {
        assert_eq!(offsets(&client, topic), [0, 1]);
        assert_eq!(client.change(TOPIC, &topic.name, &[(SET, key, value)]), NONE);
        compact_to(&client, topic, &[1]);
    }
}
