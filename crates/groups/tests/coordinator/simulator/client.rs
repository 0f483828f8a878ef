//! A consumer that behaves as real ones do, with any legal timers.

use fastrand::Rng;
use kafka_protocol::ResponseError::*;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::{ConsumerGroupHeartbeatResponse, JoinGroupResponse};
use kafka_protocol::protocol::StrBytes;
use kohort_groups::{Answer, Caller};

use super::TOPICS;
use super::checks::Checks;
use super::host::{Host, Response, Ticket};
use crate::requests::*;
use crate::world::World;

/// A leader notes the topics it saw as a partition of this made-up topic, so that members can tell when they change.
const TOPICS_VERSION: &str = "topics-version";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Eager,
    Cooperative,
    /// KIP-848.
    Modern,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Next {
    #[default]
    Down,
    Join,
    Sync(Vec<(String, Partitions)>),
    Heartbeat,
}

#[derive(Debug, Default)]
pub struct Client {
    pub slot: usize,
    pub member_id: String,
    pub topics: &'static [&'static str],
    pub owned: Partitions,
    /// The last ticket at the time of its last eviction.
    pub evicted_at: i64,
    /// The ticket of the request that last confirmed what it owns, and the generation that it was in.
    confirmed: (i64, i32),
    random: Rng,
    kind: Kind,
    instance_id: Option<StrBytes>,
    tolerates_holds: bool,
    session_ms: u64,
    interval_ms: u64,
    rebalance_ms: u64,
    connection: u64,
    generation: i32,
    next: Next,
    awaited: Option<Ticket>,
    heartbeat_ms: u64,
    answered_ms: u64,
    stalled_until_ms: u64,
    /// The version of the topics that its assignment was made for, if a member made it.
    assigned_for: Option<i32>,
    /// Partitions that a KIP-848 member is taking its time to give up.
    revoking: Partitions,
    /// It has had an assignment, and will say what it owns.
    acknowledging: bool,
    /// Its next request must say everything, or for a classic member, be a join.
    changed: bool,
}

impl Client {
    pub fn new(slot: usize, mut random: Rng) -> Self {
        let instance_id = (random.u8(..3) == 0).then(|| format!("instance-{slot}").into());
        Self { slot, instance_id, connection: random.u64(1..), random, topics: &TOPICS, ..Self::default() }
    }

    pub fn is_up(&self) -> bool {
        self.next != Next::Down
    }

    pub fn is_steady(&self) -> bool {
        self.next == Next::Heartbeat && !self.is_zombie()
    }

    pub fn is_zombie(&self) -> bool {
        self.evicted_at >= self.confirmed.0
    }

    /// A classic group goes on without a static member that misses a rebalance, yet does not evict it.
    pub fn was_passed_by(&self, other: &Self) -> bool {
        self.instance_id.is_some() && self.kind != Kind::Modern && self.confirmed.1 < other.confirmed.1
    }

    /// Real clients give up on a coordinator that answers no heartbeat for a whole session.
    pub fn doubts_coordinator(&self, now_ms: u64) -> bool {
        self.kind != Kind::Modern && self.next == Next::Heartbeat && now_ms > self.answered_ms + self.session_ms
    }

    pub fn start(&mut self, kinds: &[Kind]) {
        self.kind = kinds[self.random.usize(..kinds.len())];
        self.member_id =
            if self.kind == Kind::Modern { format!("member-{}", self.random.u64(..)) } else { String::new() };
        self.tolerates_holds = self.random.u8(..4) > 0;
        self.session_ms = self.random.u64(1_000..4_000);
        self.interval_ms = self.session_ms * self.random.u64(5..88) / 100;
        self.rebalance_ms = self.session_ms * self.random.u64(1..3);
        self.connection = self.random.u64(1..);
        (self.next, self.generation, self.heartbeat_ms, self.changed) = (Next::Join, 0, 0, true);
    }

    pub fn leave(&mut self, host: &mut Host) {
        match (self.kind, &self.instance_id) {
            _ if !self.is_up() => {}
            (Kind::Modern, instance_id) => {
                let request = beat(&self.member_id, if instance_id.is_some() { -2 } else { -1 })
                    .with_instance_id(instance_id.clone());
                _ = host.step(|coordinator, step| coordinator.consumer_heartbeat(step, &self.caller(1), &request));
            }
            (_, None) => {
                _ = host.step(|coordinator, step| {
                    coordinator.leave_group(step, &self.caller(5), &leave(&self.member_id, None))
                })
            }
            (_, Some(_)) => {}
        }
        self.crash(host);
    }

    pub fn crash(&mut self, host: &mut Host) {
        self.hang_up(host);
        self.lose_partitions();
        (self.next, self.awaited) = (Next::Down, None);
    }

    pub fn stall(&mut self, until_ms: u64) {
        self.stalled_until_ms = until_ms;
    }

    pub fn resubscribe(&mut self) {
        self.topics = &TOPICS[self.random.usize(..2)..self.random.usize(2..4)];
        self.changed = true;
    }

    pub fn forget_deleted(&mut self, world: &World) {
        self.owned.retain(|(topic, _)| world.topics.contains_key(topic));
    }

    fn hang_up(&mut self, host: &mut Host) {
        let closed = std::mem::replace(&mut self.connection, self.random.u64(1..));
        host.step(|coordinator, step| coordinator.connection_closed(step, GROUP, closed));
    }

    fn lose_partitions(&mut self) {
        self.owned.clear();
        self.revoking.clear();
    }

    fn caller(&self, version: i16) -> Caller<'static> {
        Caller {
            principal: "",
            version,
            client_id: "sim",
            client_host: "/host",
            connection: self.connection,
            tolerates_holds: self.tolerates_holds,
            is_patient: self.slot.is_multiple_of(2),
        }
    }

    pub fn act(&mut self, host: &mut Host, checks: &mut Checks) {
        if !self.is_up() || host.world.now_ms < self.stalled_until_ms {
            return;
        }
        if self.next == Next::Heartbeat && self.random.u8(..60) == 0 {
            self.use_offsets(host, checks);
        }
        if self.awaited.is_none() {
            self.awaited = if self.kind == Kind::Modern { self.send_modern(host) } else { self.send_classic(host) };
        }
    }

    fn use_offsets(&mut self, host: &mut Host, checks: &mut Checks) {
        host.step(|coordinator, step| coordinator.end_hold(step, GROUP, &self.member_id));
        let ticket = host.ticket(self.slot);
        checks.ask(ticket, self.owned.clone());
        let reply = if self.random.bool() {
            let request = commit(&self.member_id, self.generation, &self.owned, ticket.number)
                .with_group_instance_id(self.instance_id.clone());
            host.step(|coordinator, step| coordinator.commit_offsets(step, &self.caller(9), &request))
                .map(Response::Commit)
        } else {
            host.coordinator.fetch_offsets(&host.world, 9, &fetch_all()).map(Response::Fetch)
        };
        host.reply(ticket, reply);
    }

    fn send_modern(&mut self, host: &mut Host) -> Option<Ticket> {
        let revoked = !self.revoking.is_empty() && self.random.u8(..10) == 0;
        if revoked {
            self.owned = &self.owned - &std::mem::take(&mut self.revoking);
        } else if host.world.now_ms < self.heartbeat_ms {
            return None;
        }
        let mut request = match std::mem::take(&mut self.changed) {
            true if self.topics == TOPICS && self.slot % 2 == 1 => {
                enter("", &[]).with_subscribed_topic_regex(Some(text("[a-c]")))
            }
            true => enter("", self.topics).with_subscribed_topic_regex(Some(text(""))),
            false => beat("", 0),
        };
        if std::mem::take(&mut self.acknowledging) || revoked || request.topic_partitions.is_some() {
            request.topic_partitions = owned(&host.world, &self.owned);
        }
        let request = request
            .with_member_id(text(&self.member_id))
            .with_member_epoch(self.generation)
            .with_instance_id(self.instance_id.clone());
        let ticket = host.ticket(self.slot);
        let reply = host.step(|coordinator, step| coordinator.consumer_heartbeat(step, &self.caller(1), &request));
        host.reply(ticket, reply.map(Response::Modern));
        Some(ticket)
    }

    fn send_classic(&mut self, host: &mut Host) -> Option<Ticket> {
        let outdated = self.assigned_for.is_some_and(|version| version != host.topics_version);
        if self.next == Next::Heartbeat && (self.changed || outdated) {
            self.next = Next::Join;
        }
        if self.next == Next::Heartbeat && host.world.now_ms < self.heartbeat_ms {
            return None;
        }
        let (ticket, instance_id) = (host.ticket(self.slot), self.instance_id.clone());
        match &self.next {
            Next::Join => {
                if self.kind == Kind::Eager {
                    self.lose_partitions();
                }
                // Changed metadata is a follower's only way to ask for a rebalance.
                let nonce = outdated.then(|| ticket.number.to_string().into());
                let request = join(&self.member_id)
                    .with_protocols(offer(
                        &["range"],
                        embed(&subscription(self.topics, &self.owned).with_user_data(nonce)),
                    ))
                    .with_group_instance_id(instance_id)
                    .with_session_timeout_ms(self.session_ms as i32)
                    .with_rebalance_timeout_ms(self.rebalance_ms as i32);
                (self.changed, self.assigned_for) = (false, None);
                host.step(|coordinator, step| coordinator.join_group(step, &self.caller(9), &request, ticket));
            }
            Next::Sync(shares) => {
                let shares: Vec<_> =
                    shares.iter().map(|(member_id, share)| (member_id.as_str(), share.clone())).collect();
                let request = sync(&self.member_id, self.generation, &shares).with_group_instance_id(instance_id);
                host.step(|coordinator, step| coordinator.sync_group(step, &self.caller(5), &request, ticket));
            }
            _ => {
                self.heartbeat_ms = host.world.now_ms + self.interval_ms;
                let request = heartbeat(&self.member_id, self.generation).with_group_instance_id(instance_id);
                host.step(|coordinator, step| coordinator.hold_heartbeat(step, &self.caller(4), &request, ticket));
            }
        }
        Some(ticket)
    }

    /// `None` is a lost reply or NOT_COORDINATOR.
    pub fn receive(&mut self, host: &mut Host, ticket: Ticket, response: Option<Response>) {
        if self.awaited.take_if(|awaited| *awaited == ticket).is_none() {
            return;
        }
        self.answered_ms = host.world.now_ms;
        match response {
            Some(Response::Modern(response)) => self.receive_modern(&host.world, ticket, &response),
            Some(Response::Classic(answer)) => self.receive_classic(host, ticket, answer),
            _ => {
                self.hang_up(host);
                self.heartbeat_ms = 0;
                match self.next {
                    _ if self.kind == Kind::Modern => self.changed = true,
                    Next::Sync(_) => self.next = Next::Join,
                    _ => {}
                }
            }
        }
    }

    fn receive_modern(&mut self, world: &World, ticket: Ticket, response: &ConsumerGroupHeartbeatResponse) {
        self.heartbeat_ms = world.now_ms + response.heartbeat_interval_ms.max(50) as u64;
        match response.error_code.err() {
            None => {
                (self.next, self.generation) = (Next::Heartbeat, response.member_epoch);
                self.confirmed = (ticket.number, self.generation);
                if let Some(given) = given(world, response) {
                    self.revoking = &self.owned - &given;
                    self.acknowledging = true;
                    self.owned.extend(given);
                }
            }
            Some(UnknownMemberId | FencedMemberEpoch | GroupIdNotFound | UnreleasedInstanceId | FencedInstanceId) => {
                self.lose_partitions();
                (self.next, self.generation, self.changed) = (Next::Join, 0, true);
            }
            Some(error) => panic!("{error:?} for {self:#?}"),
        }
    }

    fn receive_classic(&mut self, host: &Host, ticket: Ticket, answer: Answer) {
        let error_code = match &answer {
            Answer::Join(response) => response.error_code,
            Answer::Sync(response) => response.error_code,
            Answer::Heartbeat(response) => response.error_code,
        };
        match (error_code.err(), answer) {
            (None, Answer::Join(response)) => {
                (self.member_id, self.generation) = (response.member_id.to_string(), response.generation_id);
                self.next = Next::Sync(assign(host, &response));
                // A leader that inherits the broker's assignment cannot tell which topics that was for.
                self.assigned_for = response.skip_assignment.then_some(-1);
            }
            (None, Answer::Sync(response)) => {
                let mut given = read_assignment(&response.assignment);
                let version = given.iter().find(|(topic, _)| topic == TOPICS_VERSION).map(|(_, version)| *version);
                self.assigned_for = version.or(self.assigned_for);
                given.retain(|(topic, index)| {
                    host.world.topics.get(topic).is_some_and(|topic| *index < topic.partitions)
                });
                self.next = if self.owned.is_subset(&given) { Next::Heartbeat } else { Next::Join };
                (self.owned, self.confirmed) = (given, (ticket.number, self.generation));
                // Some clients heartbeat at once, and others after an interval.
                self.heartbeat_ms = host.world.now_ms + self.interval_ms * (self.slot as u64 % 2);
            }
            (None, Answer::Heartbeat(_)) if self.confirmed.1 == self.generation => self.confirmed.0 = ticket.number,
            (Some(MemberIdRequired), Answer::Join(response)) => self.member_id = response.member_id.to_string(),
            (Some(RebalanceInProgress), _) => self.next = Next::Join,
            (Some(error @ (IllegalGeneration | UnknownMemberId)), _) => {
                self.lose_partitions();
                self.next = Next::Join;
                if error == UnknownMemberId {
                    self.member_id.clear();
                }
            }
            // FENCED_INSTANCE_ID among them: no two processes here share an instance id.
            (error, answer) => panic!("{error:?} in {answer:?} for {self:#?}"),
        }
    }
}

/// A leader's work. It deals partitions out in turn, but withholds any that another member still owns.
fn assign(host: &Host, response: &JoinGroupResponse) -> Vec<(String, Partitions)> {
    let mut members: Vec<_> =
        response.members.iter().map(|m| (m.member_id.to_string(), read_subscription(&m.metadata))).collect();
    members.sort();
    let version = partitions(TOPICS_VERSION, [host.topics_version]);
    let mut shares: Vec<_> = members.iter().map(|(member_id, _)| (member_id.clone(), version.clone())).collect();
    for (name, topic) in &host.world.topics {
        let subscribers = (0..members.len()).filter(|&at| members[at].1.0.iter().any(|topic| topic == name.as_str()));
        for (partition, at) in partitions(name, 0..topic.partitions).into_iter().zip(subscribers.cycle()) {
            if (0..members.len()).all(|other| other == at || !members[other].1.1.contains(&partition)) {
                shares[at].1.insert(partition);
            }
        }
    }
    shares
}
