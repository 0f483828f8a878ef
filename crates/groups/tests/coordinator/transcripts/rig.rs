//! A host whose writes commit at once. It encodes every response, which fails on a field that the version lacks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Encodable;
use kohort_groups::{Answer, Caller, Config, Coordinator, Output, Reply, Step};

use crate::requests::*;
use crate::world::{Stored, World, compact, take_records};

/// A request that may be waiting: its number and version.
pub type Ticket = (usize, i16);

pub struct Rig {
    pub world: World,
    pub coordinator: Coordinator<Ticket>,
    pub output: Output<Ticket>,
    pub config: Arc<Config>,
    pub log: Vec<Stored>,
    pub history_log: Vec<Stored>,
    pub caller: Caller<'static>,
    pub answers: HashMap<Ticket, Reply<Answer>>,
    requests: usize,
}

pub fn encodes<T: Encodable>(response: T, version: i16) -> T {
    response.encode(&mut Vec::new(), version).unwrap();
    response
}

/// Partitions of the topic `a`.
pub fn a(indices: impl IntoIterator<Item = i32>) -> Partitions {
    partitions("a", indices)
}

pub fn error(code: i16) -> Option<ResponseError> {
    code.err()
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|_| ())
    }

    pub fn with(configure: impl FnOnce(&mut Config)) -> Self {
        let (mut config, mut output) = (Config::default(), Output::default());
        configure(&mut config);
        let (config, world) = (Arc::new(config), World::with_topics(&[("a", 4), ("b", 2)]));
        let caller = Caller { client_id: "client", client_host: "/host", connection: 1, ..Caller::default() };
        let coordinator = world.load(&config, 0, &[], &mut output);
        Self {
            world,
            coordinator,
            output,
            config,
            log: Vec::new(),
            history_log: Vec::new(),
            caller,
            answers: HashMap::new(),
            requests: 0,
        }
    }

    pub fn step<T>(
        &mut self,
        version: i16,
        act: impl FnOnce(&mut Coordinator<Ticket>, &mut Step<Ticket>, &Caller) -> T,
    ) -> T {
        let result =
            act(&mut self.coordinator, &mut self.world.step(&mut self.output), &Caller { version, ..self.caller });
        self.log.extend(take_records(&mut self.output.records));
        self.history_log.extend(take_records(&mut self.output.history));
        self.answers.extend(self.output.released.drain(..));
        result
    }

    pub fn pass(&mut self, ms: u64) {
        let end_ms = self.world.now_ms + ms;
        while let Some(at_ms) = self.coordinator.next_alarm().filter(|at_ms| *at_ms <= end_ms) {
            self.world.now_ms = self.world.now_ms.max(at_ms);
            self.step(0, |coordinator, step, _| coordinator.wake(step));
        }
        self.world.now_ms = end_ms;
    }

    /// Lets time pass in stretches shorter than a session, with `keep_alive` before each.
    pub fn pass_while(&mut self, ms: u64, mut keep_alive: impl FnMut(&mut Self)) {
        for _ in 0..ms / 1_000 {
            keep_alive(self);
            self.pass(1_000);
        }
    }

    /// Compacts the whole log and loads it.
    pub fn restart(&mut self) {
        let end = self.log.len();
        compact(&mut self.log, end, false);
        let end = self.history_log.len();
        compact(&mut self.history_log, end, false);
        self.output = Output::default();
        self.coordinator = self.world.load_with_history(
            &self.config,
            self.requests as u64 + 1,
            &self.log,
            &self.history_log,
            &mut self.output,
        );
        self.step(0, |_, _, _| ());
    }

    /// It may have been created, grown, deleted or made anew.
    pub fn topic_changed(&mut self, name: &str) {
        self.step(0, |coordinator, step, _| coordinator.topics_changed(step, &[name], &[name]));
    }

    pub fn create_topic(&mut self, name: &str) {
        self.world.create_topic(name, 1);
        self.step(0, |coordinator, step, _| coordinator.topics_changed(step, &[name], &[]));
    }

    /// Runs the oldest job and hands it back.
    pub fn finish_job(&mut self) {
        let finished = self.output.jobs.remove(0).run();
        self.step(0, |coordinator, step, _| coordinator.finish_job(step, finished));
    }

    fn ticket(&mut self, version: i16) -> Ticket {
        self.requests += 1;
        (self.requests, version)
    }

    pub fn send_join(&mut self, version: i16, request: JoinGroupRequest) -> Ticket {
        let ticket = self.ticket(version);
        self.step(version, |coordinator, step, caller| coordinator.join_group(step, caller, &request, ticket));
        ticket
    }

    pub fn send_sync(&mut self, request: SyncGroupRequest) -> Ticket {
        let ticket = self.ticket(5);
        self.step(5, |coordinator, step, caller| coordinator.sync_group(step, caller, &request, ticket));
        ticket
    }

    pub fn send_heartbeat(&mut self, request: HeartbeatRequest) -> Ticket {
        let ticket = self.ticket(4);
        self.step(4, |coordinator, step, caller| coordinator.hold_heartbeat(step, caller, &request, ticket));
        ticket
    }

    pub fn is_waiting(&self, ticket: Ticket) -> bool {
        !self.answers.contains_key(&ticket)
    }

    #[track_caller]
    pub fn joined(&self, ticket: Ticket) -> JoinGroupResponse {
        let Some(Reply { response: Answer::Join(response), .. }) = self.answers.get(&ticket) else {
            panic!("no answer")
        };
        encodes(response.clone(), ticket.1)
    }

    #[track_caller]
    pub fn synced(&self, ticket: Ticket) -> Result<Partitions, ResponseError> {
        let Some(Reply { response: Answer::Sync(response), .. }) = self.answers.get(&ticket) else {
            panic!("no answer")
        };
        error(encodes(response.clone(), ticket.1).error_code)
            .map_or_else(|| Ok(read_assignment(&response.assignment)), Err)
    }

    #[track_caller]
    pub fn heard(&self, ticket: Ticket) -> Option<ResponseError> {
        let Some(Reply { response: Answer::Heartbeat(response), .. }) = self.answers.get(&ticket) else {
            panic!("no answer")
        };
        error(response.error_code)
    }

    #[track_caller]
    pub fn join(&mut self, version: i16, request: JoinGroupRequest) -> JoinGroupResponse {
        let ticket = self.send_join(version, request);
        self.joined(ticket)
    }

    #[track_caller]
    pub fn join_error(&mut self, request: JoinGroupRequest) -> Option<ResponseError> {
        error(self.join(5, request).error_code)
    }

    #[track_caller]
    pub fn sync(&mut self, request: SyncGroupRequest) -> Result<Partitions, ResponseError> {
        let ticket = self.send_sync(request);
        self.synced(ticket)
    }

    pub fn heartbeat_with(&mut self, request: HeartbeatRequest) -> Option<ResponseError> {
        error(
            self.step(4, |coordinator, step, caller| coordinator.heartbeat(step, caller, &request)).response.error_code,
        )
    }

    pub fn heartbeat(&mut self, member_id: &str, generation: i32) -> Option<ResponseError> {
        self.heartbeat_with(heartbeat(member_id, generation))
    }

    /// The member's own error, wherever the version puts it.
    pub fn leave(&mut self, version: i16, request: LeaveGroupRequest) -> Option<ResponseError> {
        let reply = self.step(version, |coordinator, step, caller| coordinator.leave_group(step, caller, &request));
        let response = encodes(reply.response, version);
        error(response.members.first().map_or(response.error_code, |member| member.error_code))
    }

    pub fn commit_each(&mut self, version: i16, request: OffsetCommitRequest) -> Vec<Option<ResponseError>> {
        let reply = self.step(version, |coordinator, step, caller| coordinator.commit_offsets(step, caller, &request));
        encodes(reply.response, version)
            .topics
            .iter()
            .flat_map(|t| &t.partitions)
            .map(|p| error(p.error_code))
            .collect()
    }

    /// The outcome, which must be the same for all partitions.
    #[track_caller]
    pub fn commit(&mut self, member_id: &str, generation: i32, partitions: &Partitions) -> Option<ResponseError> {
        let mut outcomes = self.commit_each(9, commit(member_id, generation, partitions, 7));
        outcomes.dedup();
        assert_eq!(outcomes.len(), 1, "{outcomes:?}");
        outcomes[0]
    }

    pub fn offsets(&self) -> BTreeMap<Partition, i64> {
        read_offsets(&self.coordinator.fetch_offsets(&self.world, 9, &fetch_all()).response)
    }

    pub fn committed(&self) -> Partitions {
        self.offsets().into_keys().collect()
    }

    pub fn describe(&self) -> describe_groups_response::DescribedGroup {
        encodes(self.coordinator.describe_group(5, &text(GROUP)).response, 5)
    }

    /// A classic group's state and size.
    pub fn state(&self) -> String {
        format!("{} {}", self.describe().group_state, self.describe().members.len())
    }

    pub fn describe_consumer(&self) -> consumer_group_describe_response::DescribedGroup {
        encodes(self.coordinator.describe_consumer_group(&text(GROUP)).response.complete(&self.world), 1)
    }

    pub fn delete_group(&mut self) -> Option<ResponseError> {
        error(
            self.step(2, |coordinator, step, caller| coordinator.delete_group(step, caller, &text(GROUP)))
                .response
                .error_code,
        )
    }

    pub fn beat_fully(
        &mut self,
        version: i16,
        request: ConsumerGroupHeartbeatRequest,
    ) -> ConsumerGroupHeartbeatResponse {
        encodes(
            self.step(version, |coordinator, step, caller| coordinator.consumer_heartbeat(step, caller, &request))
                .response,
            version,
        )
    }

    /// The member's epoch, and its assignment if one was sent.
    pub fn beat(&mut self, request: ConsumerGroupHeartbeatRequest) -> Result<(i32, Option<Partitions>), ResponseError> {
        let response = self.beat_fully(1, request);
        error(response.error_code).map_or_else(|| Ok((response.member_epoch, given(&self.world, &response))), Err)
    }

    pub fn report(
        &mut self,
        member_id: &str,
        epoch: i32,
        has: &Partitions,
    ) -> Result<(i32, Option<Partitions>), ResponseError> {
        self.beat(beat(member_id, epoch).with_topic_partitions(owned(&self.world, has)))
    }

    /// A classic group at generation 1, whose one member owns all of `a`.
    pub fn single(&mut self) -> String {
        let id = self.join(3, join("")).member_id.to_string();
        assert_eq!(self.sync(sync(&id, 1, &[(&id, a(0..4))])), Ok(a(0..4)));
        id
    }

    /// The leader and follower of a classic group that awaits its assignment for generation 2.
    pub fn pair_syncing(&mut self, instance_ids: [Option<&str>; 2]) -> (String, String) {
        let [first, second] = instance_ids.map(|id| join("").with_group_instance_id(id.map(text)));
        let version = |request: &JoinGroupRequest| if request.group_instance_id.is_some() { 5 } else { 3 };
        let leader = self.join(version(&first), first.clone()).member_id;
        let follower = self.send_join(version(&second), second);
        self.send_join(5, first.with_member_id(leader.clone()));
        let leader_again = self.join(5, join(&leader));
        assert_eq!((leader_again.generation_id, &leader_again.leader), (2, &leader));
        (leader.to_string(), self.joined(follower).member_id.to_string())
    }

    /// The same group, stable, with half of `a` for each.
    pub fn pair(&mut self, instance_ids: [Option<&str>; 2]) -> (String, String) {
        let (leader, follower) = self.pair_syncing(instance_ids);
        assert_eq!(self.sync(sync(&leader, 2, &[(&leader, a(0..2)), (&follower, a(2..4))])), Ok(a(0..2)));
        assert_eq!(self.sync(sync(&follower, 2, &[])), Ok(a(2..4)));
        (leader, follower)
    }
}

pub const DYNAMIC: [Option<&str>; 2] = [None, None];
pub const STATIC: [Option<&str>; 2] = [Some("one"), Some("two")];
