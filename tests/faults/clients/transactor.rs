//! Transactional producers and a `read_committed` reader. They speak the bare protocol, as librdkafka lacks
//! transactions v2.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::Request;
use kohort_tests::errors::CONCURRENT_TRANSACTIONS;
use kohort_tests::records::Batch;
use kohort_tests::requests::{Topic, Transactional, find_transaction_coordinator, init_transactions, offset_fetch};
use kohort_tests::wait_for;

use super::{Client, PARTITIONS};
use crate::atomicity::{Outcome, Transaction};
use crate::bare::{Line, Refusal, unless_refused};
use crate::history::{Event, History, Value};

pub const TRANSFERS: &str = "transfers";
pub const PROTOCOLS: [Protocol; 2] = [Protocol::Old, Protocol::V2];
const RECORDS: usize = 2;
/// How long a transaction stays open, so that most faults find one.
const OPEN_TIME: Duration = Duration::from_millis(150);
const READ_INTERVAL: Duration = Duration::from_millis(40);
/// No run sees it, so a transaction that hangs is noticed.
const TIMEOUT_MS: i32 = 900_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Old,
    V2,
}

type Addresses = Arc<Mutex<Vec<String>>>;

/// A request is never given up while its connection lasts: under the old protocol, an EndTxn that arrived after its
/// retry would end the next transaction, on any broker.
struct Nodes {
    addresses: Addresses,
    lines: HashMap<String, Line>,
}

impl Nodes {
    /// Asks each node in turn until one agrees, or gives an error that clients do not retry.
    fn insist<T>(&mut self, mut ask: impl FnMut(&mut Line) -> Result<T, Refusal>) -> Result<T, i16> {
        let is_final = |&code: &i16| {
            code != CONCURRENT_TRANSACTIONS && !ResponseError::try_from_code(code).is_some_and(|it| it.is_retriable())
        };
        wait_for("an answer about a transaction", || {
            let addresses = self.addresses.lock().unwrap().clone();
            addresses.into_iter().find_map(|address| {
                match ask(self.lines.entry(address.clone()).or_insert_with(|| Line::to(address))) {
                    Ok(value) => Some(Ok(value)),
                    Err(refusal) => refusal.filter(is_final).map(Err),
                }
            })
        })
    }

    fn call<R: Request>(
        &mut self,
        version: i16,
        request: &R,
        error: fn(&R::Response) -> i16,
    ) -> Result<R::Response, i16> {
        self.insist(|line| {
            line.ask(version, request).ok_or(None).and_then(|reply| unless_refused(error(&reply), reply))
        })
    }
}

struct Transactor {
    protocol: Protocol,
    nodes: Nodes,
    topic: Topic,
    /// Its id is also the name of its group.
    me: Transactional,
    sequences: [i32; PARTITIONS as usize],
}

pub fn transact(protocol: Protocol, addresses: Addresses, history: History) -> Client {
    Client::start(move |goes_on| {
        let me = Transactional { id: format!("transactor-{protocol:?}"), producer_id: -1, epoch: -1 };
        let (nodes, topic) = (Nodes { addresses, lines: HashMap::new() }, Topic::named(TRANSFERS));
        let mut transactor = Transactor { protocol, nodes, topic, me, sequences: Default::default() };
        if let Err(error) = transactor.run(goes_on, &history) {
            history.note(Event::Failed(format!("{:?} got error {error}", transactor.me)));
        }
    })
}

impl Transactor {
    fn run(&mut self, goes_on: &dyn Fn() -> bool, history: &History) -> Result<(), i16> {
        let mut random = fastrand::Rng::with_seed(self.protocol as u64);
        self.nodes.call(4, &find_transaction_coordinator(&self.me.id), |reply| reply.coordinators[0].error_code)?;
        self.restart()?;
        for sequence in 0.. {
            let id = Value { producer: self.protocol as u32, sequence };
            self.write(id, &random.choose_multiple(0..PARTITIONS, RECORDS))?;
            sleep(OPEN_TIME);
            // The last one commits, since replicas compact an aborted offset away each in its own time.
            let is_last = !goes_on();
            let outcome = match random.u8(..10) {
                roll if is_last || roll < 6 => self.end(true).map(|()| Outcome::Committed),
                6 | 7 => self.end(false).map(|()| Outcome::Aborted),
                8 => self.restart().map(|()| Outcome::Aborted),
                _ => self.crash_in_commit().map(|()| Outcome::InDoubt),
            }?;
            history.note(Event::Ended(Transaction { id, records: RECORDS, outcome, offset_after: self.offset()? }));
            if is_last {
                break;
            }
        }
        // This write takes the record of the last completion with it, so that the replicas are at rest.
        self.restart()
    }

    /// Takes a new epoch, which aborts the open transaction.
    fn restart(&mut self) -> Result<(), i16> {
        let reply = self.nodes.call(5, &init_transactions(&self.me.id, TIMEOUT_MS), |reply| reply.error_code)?;
        self.take_epoch(reply.producer_id.0, reply.producer_epoch);
        Ok(())
    }

    fn take_epoch(&mut self, producer_id: i64, epoch: i16) {
        (self.me.producer_id, self.me.epoch, self.sequences) = (producer_id, epoch, Default::default());
    }

    fn version(&self, old: i16, v2: i16) -> i16 {
        if self.protocol == Protocol::Old { old } else { v2 }
    }

    fn write(&mut self, id: Value, partitions: &[i32]) -> Result<(), i16> {
        let (produce_version, commit_version) = (self.version(9, 12), self.version(3, 5));
        let Self { protocol, nodes, topic, me, sequences } = self;
        for &partition in partitions {
            if *protocol == Protocol::Old {
                nodes.call(3, &me.add_partitions(topic, &[partition]), |reply| {
                    reply.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code
                })?;
            }
            let batch = Batch::of([format!("{} {}", id.producer, id.sequence)]);
            let request = me.produce(topic, partition, sequences[partition as usize], batch);
            nodes.call(produce_version, &request, |reply| reply.responses[0].partition_responses[0].error_code)?;
            sequences[partition as usize] += 1;
        }
        if *protocol == Protocol::Old {
            nodes.call(3, &me.add_offsets(&me.id), |reply| reply.error_code)?;
        }
        let request = me.commit_offset(&me.id, topic, id.sequence.into());
        nodes.call(commit_version, &request, |reply| reply.topics[0].partitions[0].error_code).map(drop)
    }

    fn end(&mut self, is_commit: bool) -> Result<(), i16> {
        let reply = self.nodes.call(self.version(3, 5), &self.me.end(is_commit), |reply| reply.error_code)?;
        if self.protocol == Protocol::V2 {
            self.take_epoch(reply.producer_id.0, reply.producer_epoch);
        }
        Ok(())
    }

    /// Sends the commit to every node, and races it with a restart.
    fn crash_in_commit(&mut self) -> Result<(), i16> {
        let addresses = self.nodes.addresses.lock().unwrap().clone();
        let mut lines: Vec<_> = addresses.into_iter().map(Line::to).collect();
        lines.iter_mut().for_each(|line| _ = line.send(self.version(3, 5), &self.me.end(true)));
        self.restart()
    }

    fn offset(&mut self) -> Result<i64, i16> {
        let request = offset_fetch(&self.me.id, &self.topic, &[0]).with_require_stable(true);
        self.nodes.insist(|line| {
            let group = line.ask(9, &request).ok_or(None)?.groups.remove(0);
            unless_refused(group.error_code, ())?;
            unless_refused(group.topics[0].partitions[0].error_code, group.topics[0].partitions[0].committed_offset)
        })
    }
}

/// Follows the partitions in turn, and so sees what a new leader shows for only a moment.
pub fn read_committed(addresses: Addresses, history: History) -> Client {
    Client::start(move |goes_on| {
        let (mut nodes, topic) = (Nodes { addresses, lines: HashMap::new() }, Topic::named(TRANSFERS));
        let mut offsets = [0; PARTITIONS as usize];
        for partition in (0..PARTITIONS).cycle().take_while(|_| goes_on()) {
            let offset = &mut offsets[partition as usize];
            let visible = match nodes.insist(|line| line.fetch_committed(&topic, partition, *offset)) {
                Ok(visible) => visible,
                Err(error) => return history.note(Event::Failed(format!("{TRANSFERS}-{partition}: error {error}"))),
            };
            *offset = visible.next_offset;
            for record in visible.records {
                history.note(Event::ReadCommitted(Value::parse(&record.value.unwrap())));
            }
            sleep(READ_INTERVAL);
        }
    })
}
