//! Periodic work on partitions: retention, compaction and the expiry of producers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kohort_log::{Command, Compaction, Partition, Retention, ShardId, Trigger};
use kohort_settings::{TopicConfig, keys};
use tokio::time::sleep;

use crate::broker::Broker;
use crate::clock::{millis, wall_ms};
use crate::metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Topic};
use crate::shards::writes::Proposal;

/// An internal partition is compacted once this much of it, and more than its live size, is dirty.
const INTERNAL_DIRTY_BYTES: u64 = 1 << 20;
/// Internal partitions do not wait for the cleaner's turn, since what is dirty at a crash must be loaded after it.
const INTERNAL_INTERVAL: Duration = Duration::from_millis(500);

pub fn start(broker: &Arc<Broker>) {
    let settings = broker.catalog.settings();
    let first_ms = settings.get(keys::LOG_INITIAL_TASK_DELAY_MS);
    let retention_ms = settings.get(keys::LOG_RETENTION_CHECK_INTERVAL_MS);
    let producers_ms = settings.get(keys::PRODUCER_ID_EXPIRATION_CHECK_INTERVAL_MS);
    let cleaner = |broker: &Broker| millis(broker.catalog.settings().get(keys::LOG_CLEANER_BACKOFF_MS));
    repeat(broker, millis(first_ms), move |_| millis(retention_ms), |broker| drop(propose_retention(broker)));
    repeat(broker, millis(producers_ms), move |_| millis(producers_ms), expire_producers);
    repeat(broker, cleaner(broker), cleaner, compact_topics);
    repeat(broker, INTERNAL_INTERVAL, |_| INTERNAL_INTERVAL, compact_internal);
}

fn repeat(
    broker: &Arc<Broker>,
    first: Duration,
    then: impl Fn(&Broker) -> Duration + Send + 'static,
    chore: fn(&Broker),
) {
    let broker = broker.clone();
    tokio::spawn(async move {
        sleep(first).await;
        loop {
            let borrowed = broker.clone();
            // A panic has been reported where it happened, and should not end the chore for good.
            let _ = tokio::task::spawn_blocking(move || chore(&borrowed)).await;
            sleep(then(&broker).max(Duration::from_millis(1))).await;
        }
    });
}

fn partitions<'a>(broker: &'a Broker, topic: &'a Topic) -> impl Iterator<Item = (ShardId, Arc<Partition>)> + 'a {
    topic.places().filter_map(|(shard, id)| Some((shard, broker.shards.store.shard(shard).partition(id)?)))
}

/// Proposes the command that each partition that this node leads needs, if any. What is not applied is found again the next time.
fn propose_needed(broker: &Broker, needed: impl Fn(&Topic, &Partition) -> Option<Command<'static>>) -> Vec<Proposal> {
    let mut entries = BTreeMap::<_, Vec<_>>::new();
    for topic in broker.catalog.topics() {
        for (shard, partition) in
            partitions(broker, &topic).filter(|(shard, _)| broker.leadership.reign(*shard).is_some())
        {
            needed(&topic, &partition).into_iter().for_each(|command| entries.entry(shard).or_default().push(command));
        }
    }
    let propose = |(shard, commands): (_, Vec<_>)| Some(Proposal::new(&*broker.leadership.reign(shard)?, &commands));
    entries.into_iter().filter_map(propose).collect()
}

pub fn propose_retention(broker: &Broker) -> Vec<Proposal> {
    let now_ms = wall_ms();
    propose_needed(broker, |topic, partition| {
        let retention = Retention { ms: topic.config.retention_ms, bytes: topic.config.retention_bytes };
        let offset = topic.config.delete.then(|| partition.start_under(retention, now_ms))??;
        Some(Command::AdvanceStart { partition: partition.id(), offset })
    })
}

fn expire_producers(broker: &Broker) {
    let before_ms = wall_ms() - i64::from(broker.catalog.settings().get(keys::PRODUCER_ID_EXPIRATION_MS));
    propose_needed(broker, |_, partition| {
        let command = Command::ExpireProducers { partition: partition.id(), before_ms };
        partition.has_producers_idle_since(before_ms).then_some(command)
    });
}

fn compact_topics(broker: &Broker) {
    if broker.catalog.settings().get(keys::LOG_CLEANER_ENABLE) {
        compact_each(broker, |config| Trigger::DirtyRatio(config.min_cleanable_dirty_ratio));
    }
}

pub fn compact_now(broker: &Broker) {
    compact_each(broker, |_| Trigger::Forced);
}

fn compact_each(broker: &Broker, trigger: fn(&TopicConfig) -> Trigger) {
    for topic in broker.catalog.topics().iter().filter(|topic| topic.config.compact) {
        let policy = policy(broker, &topic.config, trigger(&topic.config));
        for (_, partition) in partitions(broker, topic) {
            // One pass follows another only while the keys did not fit, so a busy partition cannot keep the others waiting.
            while compact(broker, &partition, &policy) && partition.has_unfinished_compaction() {}
        }
    }
}

fn compact_internal(broker: &Broker) {
    let Some(offsets) = broker.catalog.topic(OFFSETS_TOPIC) else { return };
    let policy = policy(broker, &offsets.config, Trigger::Outgrown(INTERNAL_DIRTY_BYTES));
    partitions(broker, &offsets).for_each(|(_, partition)| _ = compact(broker, &partition, &policy));
    if let Some(transactions) = broker.catalog.topic(TRANSACTIONS_TOPIC) {
        partitions(broker, &transactions).for_each(|(_, partition)| _ = compact(broker, &partition, &policy));
    }
    // No consumer reads the history or the metadata, so their tombstones need not linger once the catalog has seen them.
    let policy = Compaction { min_lag_ms: 0, delete_retention_ms: 0, ..policy };
    let histories = broker.coordinators.all().iter().filter_map(|host| host.history());
    histories.for_each(|partition| _ = compact(broker, &partition, &policy));
    let seen = broker.catalog.partition().filter(|partition| partition.bounds().end == broker.catalog.offset());
    seen.into_iter().for_each(|partition| _ = compact(broker, &partition, &policy));
}

fn policy(broker: &Broker, config: &TopicConfig, trigger: Trigger) -> Compaction {
    Compaction {
        trigger,
        min_lag_ms: config.min_compaction_lag_ms,
        max_lag_ms: config.max_compaction_lag_ms,
        delete_retention_ms: config.delete_retention_ms,
        map_bytes: broker.catalog.settings().get(keys::LOG_CLEANER_DEDUPE_BUFFER_SIZE).unsigned_abs() as usize,
    }
}

fn compact(broker: &Broker, partition: &Partition, policy: &Compaction) -> bool {
    let store = &broker.shards.store;
    // The full disk has been reported, and a pass would only add to it.
    store.has_room_for(0)
        && partition.compact(policy, wall_ms(), &|| !store.is_closed()).unwrap_or_else(|error| {
            tracing::error!("cannot compact: {error}");
            false
        })
}
