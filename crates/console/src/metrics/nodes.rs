//! The brokers, and each node's own figures.

use kohort_views::Measures;

use super::text::{Labels, Text};

pub fn write(text: &mut Text, shares: &[Measures]) {
    let brokers = shares.iter().find_map(|share| share.brokers.as_ref());
    text.gauge("kafka_brokers", "The brokers that are serving.");
    brokers.inspect(|brokers| text.sample(&Labels::default(), brokers.len() as i64));
    text.gauge("kafka_broker_info", "A broker that is serving.");
    for (id, address) in brokers.into_iter().flatten() {
        text.sample(&Labels::of("address", address).and("id", id), 1);
    }

    let nodes = shares.iter().filter_map(|share| Some((Labels::of("node", share.node), share.own.as_ref()?)));
    text.family("kohort_rebalances_total", "counter", "Rebalances that have ended, by their cause.");
    for (node, own) in nodes.clone() {
        own.rebalances.iter().for_each(|(cause, count)| text.sample(&node.and("cause", cause.name()), *count as i64));
    }
    text.family("kohort_evictions_total", "counter", "Members that lost their places, by the cause.");
    for (node, own) in nodes.clone() {
        own.evictions.iter().for_each(|(cause, count)| text.sample(&node.and("cause", cause.name()), *count as i64));
    }
    text.family("kohort_request_duration_seconds", "histogram", "From a request's start until its reply is ready.");
    for (node, own) in nodes.clone() {
        own.requests.iter().for_each(|(api, histogram)| text.histogram(&node.and("api", api), histogram));
    }
    text.family("kohort_fsync_duration_seconds", "histogram", "How long each sync of the journal takes.");
    nodes.clone().for_each(|(node, own)| text.histogram(&node, &own.fsyncs));
    text.gauge("kohort_disk_free_bytes", "The free space on the data directory's disk.");
    nodes.clone().for_each(|(node, own)| _ = own.disk_free_bytes.map(|bytes| text.sample(&node, bytes as i64)));
    text.gauge("kohort_disk_size_bytes", "The size of that disk.");
    nodes.clone().for_each(|(node, own)| _ = own.disk_total_bytes.map(|bytes| text.sample(&node, bytes as i64)));
    text.gauge("kohort_replica_lag_entries", "The committed entries of a shard that one of its replicas lacks.");
    for (node, own) in nodes {
        for lag in &own.replicas {
            text.sample(&node.and("shard", lag.shard).and("replica", lag.replica), lag.entries as i64);
        }
    }
}
