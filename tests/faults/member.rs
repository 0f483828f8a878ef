//! The only member of a group, in the bare protocol, so that a test sees each answer that it gets.

use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, HeartbeatRequest, JoinGroupRequest, SyncGroupRequest};
use kohort_client::text;
use kohort_tests::errors::*;
use kohort_tests::requests::{self, Topic};

use crate::bare::{Line, Lines, Refusal, unless_refused};

#[derive(Clone, Copy)]
pub enum Protocol {
    Classic,
    Consumer,
}

pub struct Member {
    pub group: &'static str,
    protocol: Protocol,
    id: String,
    generation: i32,
}

impl Member {
    /// Under KIP-848 the session's length is the broker's setting.
    pub fn join(lines: &mut Lines, protocol: Protocol, topic: &Topic, session_ms: i32) -> Self {
        match protocol {
            Protocol::Classic => {
                let group = "classic";
                let join = JoinGroupRequest::default()
                    .with_group_id(text(group))
                    .with_session_timeout_ms(session_ms)
                    .with_rebalance_timeout_ms(session_ms)
                    .with_protocol_type(text("bare"))
                    .with_protocols(vec![JoinGroupRequestProtocol::default().with_name(text("any"))]);
                lines.insist("a join", |line| {
                    let joined = line.ask(3, &join).ok_or(None)?;
                    unless_refused(joined.error_code, ())?;
                    let (id, generation) = (joined.member_id.to_string(), joined.generation_id);
                    let sync = SyncGroupRequest::default()
                        .with_group_id(text(group))
                        .with_member_id(joined.member_id)
                        .with_generation_id(generation);
                    unless_refused(line.ask(3, &sync).ok_or(None)?.error_code, Self { group, protocol, id, generation })
                })
            }
            Protocol::Consumer => {
                let member = Self { group: "consumer", protocol, id: "member".to_owned(), generation: 0 };
                let join = member
                    .consumer_heartbeat()
                    .with_rebalance_timeout_ms(session_ms)
                    .with_subscribed_topic_names(Some(vec![text(&topic.name)]))
                    .with_topic_partitions(Some(Vec::new()));
                let generation = lines.insist("a join", |line| {
                    let joined = line.ask(1, &join).ok_or(None)?;
                    let is_assigned = joined.assignment.is_some_and(|it| !it.topic_partitions.is_empty());
                    is_assigned.then_some(joined.member_epoch).ok_or(Some(joined.error_code))
                });
                Self { generation, ..member }
            }
        }
    }

    fn consumer_heartbeat(&self) -> ConsumerGroupHeartbeatRequest {
        ConsumerGroupHeartbeatRequest::default()
            .with_group_id(text(self.group))
            .with_member_id(text(&self.id))
            .with_member_epoch(self.generation)
    }

    /// Panics if the node says that the member is gone, or that its generation is over.
    pub fn heartbeat(&self, line: &mut Line) -> Result<(), Refusal> {
        let error_code = match self.protocol {
            Protocol::Classic => {
                let request = HeartbeatRequest::default()
                    .with_group_id(text(self.group))
                    .with_member_id(text(&self.id))
                    .with_generation_id(self.generation);
                line.ask(4, &request).ok_or(None)?.error_code
            }
            Protocol::Consumer => {
                let reply = line.ask(1, &self.consumer_heartbeat()).ok_or(None)?;
                assert!(reply.error_code != NONE || reply.member_epoch == self.generation, "{reply:?}");
                reply.error_code
            }
        };
        self.unless_sent_elsewhere(error_code)
    }

    /// Commits to partition 0, and panics as [`Self::heartbeat`] does.
    pub fn commit(&self, line: &mut Line, topic: &Topic, offset: i64) -> Result<(), Refusal> {
        let request = requests::offset_commit(self.group, topic, &[(0, offset)])
            .with_member_id(text(&self.id))
            .with_generation_id_or_member_epoch(self.generation);
        self.unless_sent_elsewhere(requests::commit_errors(&line.ask(9, &request).ok_or(None)?)[0])
    }

    fn unless_sent_elsewhere(&self, error_code: i16) -> Result<(), Refusal> {
        let harmless = [NONE, NOT_COORDINATOR, COORDINATOR_NOT_AVAILABLE, COORDINATOR_LOAD_IN_PROGRESS];
        assert!(harmless.contains(&error_code), "the member of {:?} got error {error_code}", self.group);
        unless_refused(error_code, ())
    }
}
