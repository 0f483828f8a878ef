//! Compaction beside open and aborted transactions.

use crate::support::transactions::*;
use crate::support::*;

const EAGER: [(&str, &str); 4] = [
    ("cleanup.policy", "compact"),
    ("segment.ms", "100"),
    ("min.cleanable.dirty.ratio", "0"),
    ("delete.retention.ms", "0"),
];

fn keyed(key: &str, value: &str) -> Batch {
    Batch::new([Record::keyed(key, value)])
}

/// Writes fillers until the log holds only `kept` besides them, with `|` for a marker. All the while, a consumer
/// sees no value that begins with "aborted".
#[track_caller]
fn compact_to(client: &Client, topic: &Topic, kept: &[&str]) {
    until(kept, || {
        client.write(topic, 0, &keyed("~", "~"));
        assert!(!client.read_committed(topic).iter().any(|value| value.starts_with("aborted")));
        let shown = client.read(topic, 0, 0).into_iter().flat_map(|batch| {
            batch
                .records
                .into_iter()
                .map(move |record| if batch.flags & CONTROL == 0 { record.text() } else { "|".into() })
        });
        shown.filter(|value| value != "~").collect::<Vec<_>>()
    });
}

#[test]
fn neither_an_aborted_nor_an_open_write_displaces_a_committed_one() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic_with(&EAGER[..3]), client.transactional(OLD));
    client.write(&topic, 0, &keyed("a", "old"));
    producer.write_batch(&topic, keyed("a", "committed"));
    producer.end(COMMIT);
    producer.write_batch(&topic, keyed("a", "aborted"));
    producer.end(ABORT);
    // It starts a new segment, which leaves those before it to the cleaner.
    producer.write_batch(&topic, Batch::new([Record::keyed("a", "open").at(now_ms() + 1_000)]));
    compact_to(&client, &topic, &["committed", "|", "|", "open"]);
    assert_eq!(client.read_committed(&topic), ["committed"]);
    producer.end(COMMIT);
    compact_to(&client, &topic, &["|", "|", "open", "|"]);
}

#[test]
fn a_marker_goes_only_after_its_records() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic_with(&EAGER), client.transactional(V2));
    for (key, value, is_commit) in [("a", "superseded", COMMIT), ("b", "aborted", ABORT), ("a", "kept", COMMIT)] {
        producer.write_batch(&topic, keyed(key, value));
        producer.end(is_commit);
    }
    compact_to(&client, &topic, &["kept", "|"]);
    assert_eq!(client.read_committed(&topic)[0], "kept");
}
