//! Topics and partitions, under kafka_exporter's names.

use kohort_views::{Measures, Partition};

use super::text::{Labels, Text};

type Figure = (&'static str, &'static str, fn(&Partition) -> Option<i64>);

const FIGURES: [Figure; 9] = [
    ("kafka_topic_partition_current_offset", "The offset of the next record.", |it| it.end_offset),
    ("kafka_topic_partition_oldest_offset", "The offset at which the log starts.", |it| it.start_offset),
    ("kafka_topic_partition_leader", "The id of the leader, or -1.", |it| Some(it.leader.unwrap_or(-1).into())),
    ("kafka_topic_partition_leader_is_preferred", "1 if the preferred replica leads.", |it| {
        Some((it.leader.is_some() && it.leader.as_ref() == it.replicas.first()).into())
    }),
    ("kafka_topic_partition_replicas", "The replicas.", |it| Some(it.replicas.len() as i64)),
    ("kafka_topic_partition_in_sync_replica", "The replicas that are in sync.", |it| Some(it.in_sync.len() as i64)),
    ("kafka_topic_partition_under_replicated_partition", "1 if a replica is out of sync.", |it| {
        Some((it.in_sync.len() < it.replicas.len()).into())
    }),
    // Strimzi's dashboard has these two. A write needs a majority here.
    ("kafka_cluster_partition_atminisr", "1 if just a majority is in sync.", |it| {
        Some((it.in_sync.len() == it.replicas.len() / 2 + 1).into())
    }),
    ("kafka_cluster_partition_underminisr", "1 if less than a majority is in sync.", |it| {
        Some((it.in_sync.len() <= it.replicas.len() / 2).into())
    }),
];

pub fn write(text: &mut Text, shares: &[Measures]) {
    let topics: Vec<_> =
        shares.iter().flat_map(|share| &share.topics).map(|it| (Labels::of("topic", &it.name), it)).collect();
    text.gauge("kafka_topic_partitions", "The partitions of a topic.");
    for (labels, topic) in &topics {
        topic.partition_count.inspect(|&count| text.sample(labels, i64::from(count)));
    }
    for (name, help, figure) in FIGURES {
        text.gauge(name, help);
        for (labels, topic) in &topics {
            for partition in &topic.partitions {
                figure(partition).inspect(|&value| text.of_partition(labels, partition.partition, value));
            }
        }
    }
}
