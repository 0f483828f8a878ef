//! Bare-protocol questions to every shard.

pub use kohort_tests::bare::*;
use kohort_tests::records::{Batch, now_ms};
use kohort_tests::requests::Topic;

/// Writes to all shards at once, so that one's delay does not add to another's. `topic` has a partition in each data
/// shard.
pub fn write_to_every_shard(topic: &Topic, lines: impl Fn() -> Lines + Sync) {
    std::thread::scope(|scope| {
        for partition in 0..crate::clients::PARTITIONS {
            let (what, lines) = (format!("a write to partition {partition}"), &lines);
            scope.spawn(move || {
                lines().insist(&what, |line| line.produce(topic, partition, Batch::of(["probe"]).encode()))
            });
        }
        // A value that the topic has already might not be written again.
        lines().insist("a metadata write", |line| line.configure(topic, "retention.ms", &now_ms().to_string()));
    });
}
