//! A host whose writes take time and may be lost.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use fastrand::Rng;
use kafka_protocol::messages::offset_fetch_response::OffsetFetchResponseGroup;
use kafka_protocol::messages::{ConsumerGroupHeartbeatResponse, OffsetCommitResponse};
use kohort_groups::{Answer, Config, Coordinator, Output, Reply, Step};

use crate::world::{Stored, World, compact, take_records};

/// Faults of the host's own, planted to show that the checks notice.
#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    EarlyReply,
    DroppedTombstone,
}

/// Names a request. Numbers rise with time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    pub number: i64,
    pub slot: usize,
}

pub enum Response {
    Classic(Answer),
    Modern(ConsumerGroupHeartbeatResponse),
    Commit(OffsetCommitResponse),
    Fetch(OffsetFetchResponseGroup),
}

pub struct Host {
    pub world: World,
    pub topics_version: i32,
    pub coordinator: Coordinator<Ticket>,
    pub output: Output<Ticket>,
    pub last_ticket: i64,
    /// Until then, no write commits.
    pub disk_stalled_until_ms: u64,
    pub config: Arc<Config>,
    random: Rng,
    bug: Option<Bug>,
    durable: Vec<Stored>,
    durable_history: Vec<Stored>,
    /// Numbered writes on their way to the disk: records, and history.
    in_flight: VecDeque<(u64, Vec<Stored>, Vec<Stored>)>,
    committed: u64,
    unanswered: BTreeSet<Ticket>,
    /// `None` stands for NOT_COORDINATOR.
    replies: Vec<(Ticket, Reply<Option<Response>>)>,
}

impl Host {
    pub fn new(config: Arc<Config>, world: World, mut random: Rng, bug: Option<Bug>) -> Self {
        let mut output = Output::default();
        Self {
            coordinator: world.load(&config, random.u64(..), &[], &mut output),
            world,
            topics_version: 0,
            output,
            last_ticket: 0,
            disk_stalled_until_ms: 0,
            config,
            random,
            bug,
            durable: Vec::new(),
            durable_history: Vec::new(),
            in_flight: VecDeque::new(),
            committed: 0,
            unanswered: BTreeSet::new(),
            replies: Vec::new(),
        }
    }

    pub fn ticket(&mut self, slot: usize) -> Ticket {
        self.last_ticket += 1;
        let ticket = Ticket { number: self.last_ticket, slot };
        self.unanswered.insert(ticket);
        ticket
    }

    pub fn step<T>(&mut self, act: impl FnOnce(&mut Coordinator<Ticket>, &mut Step<Ticket>) -> T) -> T {
        let result = act(&mut self.coordinator, &mut self.world.step(&mut self.output));
        if self.output.has_write() {
            let mut batch = take_records(&mut self.output.records);
            batch.retain(|(_, value)| {
                value.is_some() || self.bug != Some(Bug::DroppedTombstone) || self.random.u8(..10) > 0
            });
            assert_eq!(
                self.output.write,
                self.committed + self.in_flight.len() as u64 + 1,
                "writes are numbered in order"
            );
            self.in_flight.push_back((self.output.write, batch, take_records(&mut self.output.history)));
        }
        for (ticket, reply) in std::mem::take(&mut self.output.released) {
            self.reply(ticket, reply.map(Response::Classic));
        }
        result
    }

    pub fn reply(&mut self, ticket: Ticket, reply: Reply<Response>) {
        self.replies.push((ticket, reply.map(Some)));
    }

    /// Moves time on, and returns the replies that may now leave.
    pub fn tick(&mut self, ms: u64) -> Vec<(Ticket, Option<Response>)> {
        self.world.now_ms += ms;
        if !self.disk_is_stalled() && (self.random.bool() || self.world.now_ms.is_multiple_of(4 * ms)) {
            self.commit(self.in_flight.len());
        }
        if !self.output.jobs.is_empty() && self.random.u8(..4) == 0 {
            let finished = self.output.jobs.remove(0).run();
            self.step(|coordinator, step| coordinator.finish_job(step, finished));
        }
        while self.coordinator.next_alarm().is_some_and(|at_ms| at_ms <= self.world.now_ms) {
            self.step(Coordinator::wake);
        }
        let watermark = if self.bug == Some(Bug::EarlyReply) { u64::MAX } else { self.committed };
        let ready = self.replies.extract_if(.., |(_, reply)| reply.after_write <= watermark);
        let ready =
            ready.inspect(|(ticket, _)| assert!(self.unanswered.remove(ticket), "{ticket:?} was answered twice"));
        ready.map(|(ticket, reply)| (ticket, reply.response)).collect()
    }

    pub fn disk_is_stalled(&self) -> bool {
        self.world.now_ms < self.disk_stalled_until_ms
    }

    fn commit(&mut self, batches: usize) {
        for (number, batch, history) in self.in_flight.drain(..batches) {
            self.durable.extend(batch);
            self.durable_history.extend(history);
            self.committed = number;
        }
    }

    /// Drops the coordinator. Of the writes in doubt, some first few have landed.
    pub fn crash(&mut self) {
        let landed = self.random.usize(..=self.in_flight.len());
        self.commit(landed);
        self.in_flight.clear();
        self.replies =
            self.unanswered.iter().map(|&ticket| (ticket, Reply { after_write: 0, response: None })).collect();
        (self.committed, self.output) = (0, Output::default());
        self.compact();
        let seed = self.random.u64(..);
        self.coordinator =
            self.world.load_with_history(&self.config, seed, &self.durable, &self.durable_history, &mut self.output);
        self.step(|_, _| ());
    }

    fn compact(&mut self) {
        let end = self.random.usize(..=self.durable.len());
        compact(&mut self.durable, end, self.random.bool());
        let end = self.random.usize(..=self.durable_history.len());
        compact(&mut self.durable_history, end, false);
    }

    /// All the history that the coordinator has written.
    pub fn history_log(&self) -> Vec<Stored> {
        self.durable_history.iter().chain(self.in_flight.iter().flat_map(|(.., history)| history)).cloned().collect()
    }

    /// Another coordinator, loaded from all that this one has written.
    pub fn twin(&mut self) -> Coordinator<Ticket> {
        self.compact();
        let log: Vec<_> =
            self.durable.iter().chain(self.in_flight.iter().flat_map(|(_, batch, _)| batch)).cloned().collect();
        self.world.load_with_history(&self.config, 0, &log, &self.history_log(), &mut Output::default())
    }
}
