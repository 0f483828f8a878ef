//! KIP-848 groups across restarts.

use consumer_group_heartbeat_request::TopicPartitions;

use crate::server::{RESTARTS, Server, outlast_a_compaction};
use crate::support::*;

/// A member that subscribes to one topic.
struct Consumer {
    request: ConsumerGroupHeartbeatRequest,
    topic: Topic,
    /// What it was last told to own.
    assigned: Vec<i32>,
}

impl Consumer {
    fn join(client: &Client, group: &str, topic: &Topic) -> Self {
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(text(group))
            .with_member_id(text(unique("member")))
            .with_rebalance_timeout_ms(LONG_MS)
            .with_subscribed_topic_names(Some(vec![text(&topic.name)]))
            .with_topic_partitions(Some(Vec::new()));
        let mut consumer = Self { request, topic: topic.clone(), assigned: Vec::new() };
        consumer.heartbeat(client);
        consumer
    }

    /// Says what it said the last time, and returns what it is told to own.
    #[track_caller]
    fn heartbeat(&mut self, client: &Client) -> Vec<i32> {
        let reply = client.ask(&self.request);
        assert_eq!(reply.error_code, NONE, "{reply:?}");
        self.request.member_epoch = reply.member_epoch;
        if let Some(assignment) = reply.assignment {
            self.assigned = sorted(assignment.topic_partitions.into_iter().flat_map(|topic| topic.partitions));
        }
        self.assigned.clone()
    }

    /// Says that it owns just what it was told to.
    #[track_caller]
    fn comply(&mut self, client: &Client) -> Vec<i32> {
        let owned = TopicPartitions::default().with_topic_id(self.topic.id).with_partitions(self.assigned.clone());
        self.request.topic_partitions = Some(vec![owned]);
        self.heartbeat(client)
    }
}

fn describe(client: &Client, group: &str) -> consumer_group_describe_response::DescribedGroup {
    let mut group = only(client.ask(&ConsumerGroupDescribeRequest::default().with_group_ids(vec![text(group)])).groups);
    assert_eq!(group.error_code, NONE);
    group.members.sort_by(|a, b| a.member_id.cmp(&b.member_id));
    group
}

#[test]
fn moved_partitions_and_a_revocation_under_way_survive_compaction_and_restarts() {
    let mut server = Server::start(&["offsets.topic.num.partitions=1", "group.consumer.session.timeout.ms=60000"]);
    let client = server.client();
    let topic = client.topic(6);
    let mut first = Consumer::join(&client, "group", &topic);
    until(6, || first.comply(&client).len());
    let mut second = Consumer::join(&client, "group", &topic);
    until([3, 3], || [first.comply(&client).len(), second.comply(&client).len()]);
    second.comply(&client);
    let mut third = Consumer::join(&client, "group", &topic);
    until([2, 1], || [second.comply(&client).len(), third.comply(&client).len()]);
    // The first is told to give one up, and takes its time.
    until(2, || first.heartbeat(&client).len());
    outlast_a_compaction(&server);
    let before = describe(&client, "group");

    for restart in RESTARTS {
        let client = restart(&mut server).client();
        assert_eq!(describe(&client, "group"), before);
        let epoch = second.request.member_epoch;
        assert_eq!([&mut first, &mut second, &mut third].map(|member| member.heartbeat(&client).len()), [2, 2, 1]);
        assert_eq!(second.request.member_epoch, epoch);
    }
    let client = server.client();
    until(sorted(0..6), || sorted([&mut first, &mut second, &mut third].map(|member| member.comply(&client)).concat()));
    assert_eq!(describe(&client, "group").group_epoch, before.group_epoch);
}

#[test]
fn sessions_are_armed_again() {
    let timers = ["min.session.timeout.ms=1", "min.heartbeat.interval.ms=1", "heartbeat.interval.ms=100"];
    let timers = timers.map(|timer| format!("group.consumer.{timer}"));
    let mut server = Server::start(&timers.each_ref().map(String::as_str));
    let client = server.client();
    Consumer::join(&client, "group", &client.topic(1));
    let group = client.group_named("group".to_owned());
    let member = only(describe(&client, &group.id).members);
    // An offset keeps the group once it is empty.
    let commit = offset_commit(&group.id, &client.topic(1), &[(0, 1)]).with_member_id(member.member_id);
    assert_eq!(client.commit(&commit.with_generation_id_or_member_epoch(member.member_epoch)), NONE);

    server.settings.push("group.consumer.session.timeout.ms=200".to_owned());
    let client = server.crash().client();
    until("Empty", || describe(&client, &group.id).group_state.to_string());
}
