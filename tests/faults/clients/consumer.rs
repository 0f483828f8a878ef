//! A member of a group, which commits what it has read.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::error::RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure};
use rdkafka::{ClientContext, Offset, TopicPartitionList, bindings};

use super::producer::placed;
use super::{Client, LEDGER, config};
use crate::history::{Event, Group, History};

/// One for each way to rebalance.
pub const GROUPS: [Group; 3] = ["eager", "cooperative", "kip-848"];
const COMMIT_INTERVAL: Duration = Duration::from_millis(100);

pub fn consume(bootstrap: &str, group: Group, member: u32, session_ms: i32, history: History) -> Client {
    let mut config = config(bootstrap);
    config
        .set("group.id", group)
        .set("client.id", format!("member-{member}"))
        .set("enable.auto.commit", "false")
        .set("auto.offset.reset", "earliest")
        .set("fetch.wait.max.ms", "100")
        .set("fetch.error.backoff.ms", "50")
        .set("check.crcs", "true");
    if group == "kip-848" {
        config.set("group.protocol", "consumer");
    } else {
        config
            .set("partition.assignment.strategy", if group == "eager" { "range" } else { "cooperative-sticky" })
            .set("session.timeout.ms", session_ms.to_string())
            .set("max.poll.interval.ms", (2 * session_ms).to_string())
            .set("heartbeat.interval.ms", "200");
    }
    Client::start(move |goes_on| {
        let context = Member { group, id: member, history: history.clone(), uncommitted: Mutex::default() };
        let consumer: BaseConsumer<Member> = config.create_with_context(context).unwrap();
        consumer.subscribe(&[LEDGER]).unwrap();
        let mut last_commit = Instant::now();
        while goes_on() {
            match consumer.poll(COMMIT_INTERVAL) {
                Some(Ok(message)) => {
                    let placed = placed(&message);
                    history.note(Event::Consumed(placed));
                    consumer.context().uncommitted.lock().unwrap().insert(placed.partition, placed.offset + 1);
                }
                // A connection that closed is only news: the client opens another by itself.
                Some(Err(KafkaError::MessageConsumption(BrokerTransportFailure | AllBrokersDown))) | None => {}
                Some(Err(error)) => match consumer.client().fatal_error() {
                    Some((_, error)) => return history.note(Event::Failed(format!("member {member}: {error}"))),
                    None => history.note(Event::Surfaced(format!("{group}: {error}"))),
                },
            }
            if last_commit.elapsed() >= COMMIT_INTERVAL {
                consumer.context().commit(&consumer);
                last_commit = Instant::now();
            }
        }
    })
}

struct Member {
    group: Group,
    id: u32,
    history: History,
    /// The next offset in each partition that it owns and has read from since its last commit.
    uncommitted: Mutex<BTreeMap<i32, i64>>,
}

impl Member {
    fn commit(&self, consumer: &BaseConsumer<Self>) {
        let uncommitted = &mut *self.uncommitted.lock().unwrap();
        let mut list = TopicPartitionList::new();
        for (&partition, &offset) in &*uncommitted {
            list.add_partition_offset(LEDGER, partition, Offset::Offset(offset)).unwrap();
        }
        if uncommitted.is_empty() {
            return;
        }
        if let Err(error) = consumer.commit(&list, CommitMode::Sync) {
            return self.history.note(Event::Surfaced(format!("{}: {error}", self.group)));
        }
        for (partition, offset) in std::mem::take(uncommitted) {
            self.history.note(Event::Committed { group: self.group, partition, offset });
        }
    }
}

impl ClientContext for Member {}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        match rebalance {
            // The member cannot move to another generation before it has taken these.
            Rebalance::Assign(gained) => {
                let (group, generation, kept) = (self.group, generation(consumer), consumer.assignment().unwrap());
                for (_, partition) in gained.to_topic_map().into_keys().chain(kept.to_topic_map().into_keys()) {
                    self.history.note(Event::Owns { group, generation, partition, member: self.id });
                }
            }
            Rebalance::Revoke(lost) => {
                self.uncommitted.lock().unwrap().retain(|&index, _| lost.find_partition(LEDGER, index).is_none());
            }
            Rebalance::Error(error) => self.history.note(Event::Failed(format!("{}: {error}", self.group))),
        }
    }
}

#[allow(unsafe_code, reason = "the rdkafka crate has no safe way to read the generation")]
fn generation(consumer: &BaseConsumer<Member>) -> i32 {
    // SAFETY: the client outlives the call, and the metadata is a copy that is checked, read and then freed.
    unsafe {
        let metadata = bindings::rd_kafka_consumer_group_metadata(consumer.client().native_ptr());
        assert!(!metadata.is_null());
        let generation = bindings::rd_kafka_consumer_group_metadata_generation_id(metadata);
        bindings::rd_kafka_consumer_group_metadata_destroy(metadata);
        generation
    }
}
