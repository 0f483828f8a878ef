//! Clusters at rest, and data by which to tell that one has lost nothing.

use std::path::Path;
use std::process::Command;

use kohort_tests::TestBroker;
pub use kohort_tests::assert_mentions;
pub use kohort_tests::cluster::Roles::{Both, Broker, Controller};
pub use kohort_tests::cluster::{Cluster, NodeId, Roles, Status};
use kohort_tests::process::BrokerProcess;
use metadata_response::MetadataResponsePartition;

pub use crate::support::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_kohort-under-test");
/// One for each shard.
pub const PARTITIONS: i32 = 12;

pub fn started(roles: &[Roles]) -> Cluster {
    let mut cluster = Cluster::new(BINARY, roles);
    cluster.start_all();
    settle(&cluster, 1);
    cluster
}

/// Waits until every running broker shows every shard in sync and on its preferred leader.
pub fn settle(cluster: &Cluster, via: NodeId) -> Status {
    let status = cluster.await_status(via, "the shards to be in place", |status| {
        status.is_whole() && status.shards[1..].iter().all(|shard| shard.leader == shard.replicas.first().copied())
    });
    let is_in_place = |found: &MetadataResponsePartition| {
        found.leader_id == found.replica_nodes[0] && found.isr_nodes.len() == found.replica_nodes.len()
    };
    for node in status.nodes.iter().filter(|node| node.broker) {
        let client = client(cluster, node.id);
        until(true, || client.metadata(OFFSETS_TOPIC).partitions.iter().all(is_in_place));
    }
    status
}

pub fn client(cluster: &Cluster, id: NodeId) -> Client {
    Client::of(TestBroker::at(&cluster.address(id)))
}

/// `kohort serve` with no cluster settings, on a free port.
pub fn serve(data_dir: &Path, arguments: &[&str]) -> BrokerProcess {
    let mut command = Command::new(BINARY);
    command.env_clear().args(["serve", "--port=0", "--override=kohort.log.level=warn", "--data-dir"]).arg(data_dir);
    BrokerProcess::start(command.args(arguments))
}

pub fn client_of(process: &BrokerProcess) -> Client {
    Client::of(TestBroker::at(process.bootstrap()))
}

pub fn numbers(ids: &[BrokerId]) -> Vec<NodeId> {
    ids.iter().map(|id| id.0).collect()
}

/// How often each of `nodes` is among `ids`.
pub fn counts(nodes: &[NodeId], ids: impl IntoIterator<Item = BrokerId>) -> Vec<usize> {
    let ids: Vec<_> = ids.into_iter().collect();
    nodes.iter().map(|node| ids.iter().filter(|id| id.0 == *node).count()).collect()
}

#[track_caller]
pub fn assert_even(counts: &[usize], slack: usize) {
    assert!(counts.iter().max().unwrap() - counts.iter().min().unwrap() <= slack, "{counts:?}");
}

/// A topic whose partitions the cluster places.
pub fn placed_topic(client: &Client, partitions: i32, configs: &[(&str, &str)]) -> Topic {
    let created = only(client.ask(&create_topics([new_topic(&unique("topic"), partitions, configs)])).topics);
    assert_eq!(created.error_code, NONE, "{created:?}");
    Topic { name: created.name.to_string(), id: created.topic_id }
}

/// Asks the broker that `find` names until it gives no error, as a client does: a busy machine can move a leader.
#[track_caller]
fn insist<T>(client: &Client, find: impl Fn() -> BrokerId, ask: impl Fn(&Client) -> (i16, T)) -> T {
    let mut answer = None;
    until(NONE, || {
        let id = find();
        let Some(broker) = client.brokers().into_iter().find(|broker| broker.node_id == id) else {
            return LEADER_NOT_AVAILABLE;
        };
        answer.insert(ask(&client.at(&address_of(&broker)))).0
    });
    answer.unwrap().1
}

fn leader(client: &Client, topic: &Topic, partition: i32) -> BrokerId {
    client.metadata(&topic.name).partitions[partition as usize].leader_id
}

/// Writes a batch that has a sequence, and so may be sent twice. Returns its offset.
pub fn store(client: &Client, topic: &Topic, partition: i32, batch: &Batch) -> i64 {
    insist(
        client,
        || leader(client, topic, partition),
        |leader| {
            let reply = produced(leader.ask(&produce(topic, [(partition, batch.encode())])));
            (reply.error_code, reply.base_offset)
        },
    )
}

pub fn stored_values(client: &Client, topic: &Topic, partition: i32) -> Vec<String> {
    let mut all = Vec::new();
    loop {
        let more = insist(
            client,
            || leader(client, topic, partition),
            |leader| {
                let reply = leader.fetch(topic, partition, all.len() as i64);
                (reply.error_code, values(&reply))
            },
        );
        if more.is_empty() {
            return all;
        }
        all.extend(more);
    }
}

pub fn commit(client: &Client, group: &str, topic: &Topic, offset: i64) {
    let request = offset_commit(group, topic, &[(0, offset)]);
    insist(client, || client.coordinator(group), |coordinator| (coordinator.commit(&request), ()));
}

pub fn committed(client: &Client, group: &str, topic: &Topic) -> i64 {
    let ask = |coordinator: &Client| {
        let reply = only(coordinator.ask(&offset_fetch(group, topic, &[0])).groups);
        (reply.error_code, reply.topics)
    };
    only(only(insist(client, || client.coordinator(group), ask)).partitions).committed_offset
}

/// Records on every shard, committed offsets, a config and producer ids.
pub struct Data {
    topic: Topic,
    groups: Vec<String>,
    cluster_id: String,
    producer_ids: Vec<i64>,
    rounds: i64,
}

impl Data {
    pub fn write(client: &Client) -> Self {
        let topic = placed_topic(client, PARTITIONS, &[("retention.ms", "-1")]);
        let groups = (0..PARTITIONS).map(|index| format!("group-{index}")).collect();
        let mut data = Self { topic, groups, cluster_id: cluster_id(client), producer_ids: Vec::new(), rounds: 0 };
        data.check_and_extend(client);
        data
    }

    /// Checks that all of it is there and that it can be added to.
    pub fn check_and_extend(&mut self, client: &Client) {
        let Self { topic, rounds, .. } = self;
        assert_eq!((cluster_id(client), client.metadata(&topic.name).topic_id), (self.cluster_id.clone(), topic.id));
        assert_eq!(client.overrides(&topic.name), ["retention.ms=-1"]);
        let producer = client.producer_id();
        assert!(!self.producer_ids.contains(&producer), "producer id {producer} was given out before");
        self.producer_ids.push(producer);
        for (partition, group) in (0..).zip(&self.groups) {
            let value = |round| format!("{partition}/{round}");
            assert_eq!(stored_values(client, topic, partition), (0..*rounds).map(value).collect::<Vec<_>>());
            let batch = Batch::of([value(*rounds)]).sequenced(self.producer_ids[0], 0, *rounds as i32);
            assert_eq!(
                (store(client, topic, partition, &batch), committed(client, group, topic)),
                (*rounds, *rounds - 1)
            );
            commit(client, group, topic, *rounds);
        }
        *rounds += 1;
    }

    /// For a cluster that was made from a backup.
    pub fn expect_cluster_of(&mut self, client: &Client) {
        self.cluster_id = cluster_id(client);
    }
}

pub fn cluster_id(client: &Client) -> String {
    client.ask(&metadata(&[])).cluster_id.unwrap().to_string()
}

/// Runs a `kohort cluster` command that must fail, and returns what it said.
#[track_caller]
pub fn refusal(cluster: &Cluster, via: NodeId, arguments: &[&str]) -> String {
    let output = cluster.try_command(via, arguments);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}
