//! A transactional producer, and a reader of what it commits.

use describe_transactions_response::TransactionState;
use fetch_response::PartitionData;

use super::*;

pub const COMMIT: bool = true;
pub const ABORT: bool = false;

/// The versions of Produce, TxnOffsetCommit and EndTxn that a client sends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Protocol {
    pub produce: i16,
    pub commit: i16,
    pub end: i16,
}

pub const OLD: Protocol = Protocol { produce: 9, commit: 3, end: 3 };
pub const V2: Protocol = Protocol { produce: 13, commit: 6, end: 5 };

pub struct Producer {
    /// The leader of the test's topics.
    pub client: Client,
    pub coordinator: Client,
    pub me: Transactional,
    pub protocol: Protocol,
    /// The next for partition 0 of the one topic that it writes to.
    pub sequence: i32,
}

/// Asks again while the answer is one that only means "not yet".
#[track_caller]
pub fn settled<T>(mut ask: impl FnMut() -> T, error: impl Fn(&T) -> i16) -> T {
    let passing = [
        CONCURRENT_TRANSACTIONS,
        COORDINATOR_LOAD_IN_PROGRESS,
        COORDINATOR_NOT_AVAILABLE,
        NOT_COORDINATOR,
        NOT_ENOUGH_REPLICAS,
    ];
    kohort_tests::wait_for("a final answer", || Some(ask()).filter(|answer| !passing.contains(&error(answer))))
}

pub fn committed(request: FetchRequest) -> FetchRequest {
    request.with_isolation_level(1)
}

pub fn aborted(partition: &PartitionData) -> Vec<(i64, i64)> {
    partition.aborted_transactions.iter().flatten().map(|each| (each.producer_id.0, each.first_offset)).collect()
}

impl Client {
    pub fn transactional(&self, protocol: Protocol) -> Producer {
        self.transactional_as(&unique("producer"), protocol, LONG_MS)
    }

    pub fn transaction_coordinator(&self, id: &str) -> Client {
        let found =
            settled(|| only(self.ask(&find_transaction_coordinator(id)).coordinators), |found| found.error_code);
        let coordinator = self.on(found.node_id);
        if coordinator.address() != self.address() {
            coordinator.catch_up();
        }
        coordinator
    }

    pub fn transactional_as(&self, id: &str, protocol: Protocol, timeout_ms: i32) -> Producer {
        let coordinator = self.transaction_coordinator(id);
        let reply = settled(|| coordinator.call(5, &init_transactions(id, timeout_ms)), |reply| reply.error_code);
        assert_eq!(reply.error_code, NONE);
        let me = Transactional { id: id.to_owned(), producer_id: reply.producer_id.0, epoch: reply.producer_epoch };
        Producer { client: self.another(), coordinator, me, protocol, sequence: 0 }
    }

    pub fn fetch_committed(&self, topic: &Topic, offset: i64) -> PartitionData {
        fetched(self.ask(&committed(fetch(topic, &[(0, offset)]))))
    }

    /// What a `read_committed` consumer gets from partition 0.
    pub fn read_committed(&self, topic: &Topic) -> Vec<String> {
        let (mut offset, mut values) = (self.bounds(topic).0, Vec::new());
        loop {
            let reply = self.fetch_committed(topic, offset);
            let Some(last) = batches(&reply).pop() else { return values };
            values.extend(committed_records(&reply).iter().map(Record::text));
            offset = last.next_offset();
        }
    }
}

impl Producer {
    /// The same producer, as it is now, on sockets of its own.
    pub fn twin(&self) -> Self {
        Self { client: self.client.another(), coordinator: self.coordinator.another(), me: self.me.clone(), ..*self }
    }

    pub fn describe(&self) -> TransactionState {
        let ask = || only(self.coordinator.ask(&describe_transaction(&self.me.id)).transaction_states);
        settled(ask, |described| described.error_code)
    }

    pub fn await_state(&self, state: &str) {
        until(state, || self.describe().transaction_state.to_string());
    }

    /// Asks for the next epoch, and returns it or the error.
    pub fn bump(&self, version: i16) -> Result<i16, i16> {
        let request = init_transactions(&self.me.id, LONG_MS).with_producer_id(self.me.producer_id.into());
        let reply = settled(
            || self.coordinator.call(version, &request.clone().with_producer_epoch(self.me.epoch)),
            |it| it.error_code,
        );
        if reply.error_code == NONE { Ok(reply.producer_epoch) } else { Err(reply.error_code) }
    }

    pub fn add_at(&self, version: i16, topic: &Topic, partitions: &[i32]) -> Vec<i16> {
        let ask = || {
            let reply = self.coordinator.call(version, &self.me.add_partitions(topic, partitions));
            let rows = only(reply.results_by_topic_v3_and_below).results_by_partition;
            sorted(rows.iter().map(|row| (row.partition_index, row.partition_error_code)))
        };
        settled(ask, |rows| rows[0].1).into_iter().map(|(_, error)| error).collect()
    }

    pub fn add_offsets_at(&self, version: i16, group: &str) -> i16 {
        settled(|| self.coordinator.call(version, &self.me.add_offsets(group)).error_code, |error| *error)
    }

    /// Sends a batch to partition 0, and nothing else.
    pub fn offer_at(&mut self, version: i16, topic: &Topic, batch: Batch) -> i16 {
        let (count, request) = (batch.count, self.me.produce(topic, 0, self.sequence, batch));
        let error = settled(|| produced(self.client.call(version, &request)).error_code, |error| *error);
        self.sequence += if error == NONE { count } else { 0 };
        error
    }

    #[track_caller]
    pub fn write_batch(&mut self, topic: &Topic, batch: Batch) {
        if self.protocol == OLD {
            assert_eq!(self.add_at(3, topic, &[0]), [NONE]);
        }
        assert_eq!(self.offer_at(self.protocol.produce, topic, batch), NONE);
    }

    #[track_caller]
    pub fn write(&mut self, topic: &Topic, value: &str) {
        self.write_batch(topic, Batch::of([value]));
    }

    pub fn offer_offset(&self, version: i16, group: &Group, request: &TxnOffsetCommitRequest) -> i16 {
        settled(|| only(only(group.client.call(version, request).topics).partitions).error_code, |error| *error)
    }

    #[track_caller]
    pub fn stage(&self, group: &Group, topic: &Topic, offset: i64) {
        if self.protocol == OLD {
            assert_eq!(self.add_offsets_at(3, &group.id), NONE);
        }
        assert_eq!(
            self.offer_offset(self.protocol.commit, group, &self.me.commit_offset(&group.id, topic, offset)),
            NONE
        );
    }

    pub fn end_at(&self, version: i16, is_commit: bool) -> EndTxnResponse {
        settled(|| self.coordinator.call(version, &self.me.end(is_commit)), |reply| reply.error_code)
    }

    /// Returns once the markers are in.
    #[track_caller]
    pub fn end(&mut self, is_commit: bool) {
        let reply = self.end_at(self.protocol.end, is_commit);
        assert_eq!(reply.error_code, NONE);
        if self.protocol == V2 {
            (self.me.producer_id, self.me.epoch, self.sequence) = (reply.producer_id.0, reply.producer_epoch, 0);
        }
        self.await_state(if is_commit { "CompleteCommit" } else { "CompleteAbort" });
    }
}

impl Group {
    /// The error and the offset of a partition, for a consumer that wants no unstable one.
    pub fn stable_offset(&self, topic: &Topic, partition: i32) -> (i16, i64) {
        let request = offset_fetch(&self.id, topic, &[partition]).with_require_stable(true);
        let row = only(only(only(self.client.call(9, &request).groups).topics).partitions);
        (row.error_code, row.committed_offset)
    }
}
