//! An idempotent producer for one topic.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{InitProducerIdRequest, ProduceRequest};
use tokio::time::Instant;

use super::batches::{Stamp, encode};
use super::{Codec, Record, partition_for};
use crate::errors::{NoSuchTopic, check, check_with, is_passing, refusal, refused};
use crate::routes::only_topic;
use crate::{Client, text};

const BATCH_BYTES: usize = 256 << 10;
/// How long the count of partitions is trusted.
const METADATA_AGE: Duration = Duration::from_secs(5);
/// Kafka says that it knows no such topic for a moment after it has begun to create it.
const CREATION_WAIT: Duration = Duration::from_secs(5);

pub struct Producer {
    client: Client,
    topic: String,
    pub codec: Codec,
    /// Sends every record here, whatever its key.
    pub partition: Option<i32>,
    partition_count: usize,
    counted_at: Instant,
    /// Records without a key go to one partition for each call, and the next for the next.
    turn: usize,
    /// Absent after a failure, which leaves its sequences in doubt.
    session: Option<Session>,
}

struct Session {
    id: i64,
    epoch: i16,
    sequences: HashMap<i32, i32>,
}

/// What a partition is still owed.
struct Queue {
    records: Vec<Record>,
    sent: usize,
    /// It changes only when the broker has refused a batch, so that a retry repeats the very same one.
    batch_bytes: usize,
}

impl Queue {
    fn front(&self) -> &[Record] {
        let (rest, mut bytes) = (&self.records[self.sent..], 0);
        let fits = |record: &&Record| {
            let headers = record.headers.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, |v| v.len()));
            bytes += 8 + record.key.iter().chain(&record.value).map(|part| part.len()).chain(headers).sum::<usize>();
            bytes <= self.batch_bytes
        };
        &rest[..rest.iter().take_while(fits).count().max(1)]
    }
}

impl Producer {
    /// With `may_create`, a broker that creates topics on first use is let do so.
    pub async fn new(client: &Client, topic: &str, may_create: bool) -> Result<Self> {
        let mut missing_since = None;
        let found = loop {
            match client
                .retry(|| async { only_topic(client.try_metadata(Some(&[topic]), may_create).await?, topic) })
                .await
            {
                Err(error)
                    if may_create
                        && error.is::<NoSuchTopic>()
                        && missing_since.get_or_insert_with(Instant::now).elapsed() < CREATION_WAIT =>
                {
                    tokio::time::sleep(CREATION_WAIT / 100).await
                }
                outcome => break outcome?,
            }
        };
        Ok(Self {
            client: client.clone(),
            topic: topic.to_owned(),
            codec: Codec::None,
            partition: None,
            partition_count: found.partitions.len().max(1),
            counted_at: Instant::now(),
            turn: fastrand::usize(..1 << 30),
            session: None,
        })
    }

    /// Returns once every record is acknowledged by all replicas. After an error, any of them may have been written.
    pub async fn send(&mut self, records: Vec<Record>) -> Result<()> {
        if self.counted_at.elapsed() > METADATA_AGE {
            self.partition_count = self.client.topic(&self.topic).await?.partitions.len().max(1);
            self.counted_at = Instant::now();
        }
        let count = self.partition_count;
        if let Some(partition) = self.partition {
            let last = count as i32 - 1;
            ensure!((0..=last).contains(&partition), "topic {:?} has partitions 0 to {last} only", self.topic);
        }
        self.turn += 1;
        let mut queues = BTreeMap::new();
        for record in records {
            let by_key = || record.key.as_ref().map_or((self.turn % count) as i32, |key| partition_for(key, count));
            let empty = || Queue { records: Vec::new(), sent: 0, batch_bytes: BATCH_BYTES };
            queues.entry(self.partition.unwrap_or_else(by_key)).or_insert_with(empty).records.push(record);
        }
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.begin().await?,
        };
        let at_ms = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64;
        let mut tries = self.client.tries();
        while !queues.is_empty() {
            if tries.run(self.round(&mut session, &mut queues, at_ms)).await?.is_some() {
                tries = self.client.tries();
            }
        }
        self.session = Some(session);
        Ok(())
    }

    async fn begin(&self) -> Result<Session> {
        let request =
            InitProducerIdRequest::default().with_transactional_id(None).with_transaction_timeout_ms(i32::MAX);
        self.client
            .call(&request, |reply| {
                check(reply.error_code)?;
                Ok(Session { id: *reply.producer_id, epoch: reply.producer_epoch, sequences: HashMap::new() })
            })
            .await
    }

    /// Sends each partition's next batch. A batch leaves its queue only when it is acknowledged.
    async fn round(&self, session: &mut Session, queues: &mut BTreeMap<i32, Queue>, at_ms: i64) -> Result<()> {
        let partitions: Vec<_> = queues.keys().map(|number| (self.topic.clone(), *number)).collect();
        let (shares, is_partial) = self.client.try_leaders(&partitions).await?;
        let mut requests = Vec::new();
        for (leader, share) in shares {
            let mut batches = Vec::new();
            for (_, number) in share {
                let sequence = session.sequences.get(&number).copied().unwrap_or(0);
                let (producer_id, producer_epoch) = (session.id, session.epoch);
                let stamp = Stamp { producer_id, producer_epoch, sequence, at_ms, codec: self.codec };
                let batch = encode(queues[&number].front(), stamp)?;
                batches.push(PartitionProduceData::default().with_index(number).with_records(Some(batch)));
            }
            let topic = TopicProduceData::default().with_name(text(&self.topic)).with_partition_data(batches);
            let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(self.client.timeout_ms());
            requests.push((leader.address, request.with_topic_data(vec![topic])));
        }
        let mut outcome = if is_partial { Err(refused(ResponseError::LeaderNotAvailable)) } else { Ok(()) };
        let calls: Vec<_> = requests.iter().map(|(address, request)| self.client.call_at(address, request)).collect();
        for reply in join_all(calls).await {
            let Ok(reply) = reply.map_err(|error| outcome = Err(error)) else { continue };
            for answer in reply.responses.iter().flat_map(|topic| &topic.partition_responses) {
                let Some(queue) = queues.get_mut(&answer.index) else { bail!("the reply is for another partition") };
                let count = queue.front().len();
                match check_with(answer.error_code, answer.error_message.as_deref()) {
                    Ok(()) => {
                        queue.sent += count;
                        let sequence = session.sequences.entry(answer.index).or_default();
                        *sequence = sequence.wrapping_add(count as i32) & i32::MAX;
                        if queue.sent == queue.records.len() {
                            queues.remove(&answer.index);
                        }
                    }
                    Err(error) if count > 1 && is_too_large(&error) => queue.batch_bytes /= 2,
                    Err(error) if is_passing(&error) => outcome = Err(error),
                    Err(error) => return Err(error),
                }
            }
        }
        outcome
    }
}

fn is_too_large(error: &anyhow::Error) -> bool {
    matches!(refusal(error), Some(ResponseError::MessageTooLarge | ResponseError::RecordListTooLarge))
}
