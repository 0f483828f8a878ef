//! One client in one mode, with a topic and a group of its own, and the broker's view of that group.

use std::collections::{BTreeMap, HashSet};
use std::thread;

use kafka_protocol::messages::describe_groups_response::DescribedGroup;
use kafka_protocol::messages::{ConsumerGroupDescribeRequest, DescribeGroupsRequest, ListGroupsRequest};
use kafka_protocol::protocol::Request;
use kohort_client::text;
use kohort_tests::requests::{create_topics, metadata, new_topic, offset_fetch_all};
use kohort_tests::{TestBroker, eventually, routes, unique};
use kohort_workers::{Client, Commit, Mode, Options};

pub const PARTITIONS: i32 = 6;

/// Where a worker's producer puts `value`, when all smaller values went before it: partition and offset.
pub fn place_of(value: u64) -> (i32, i64) {
    ((value % PARTITIONS as u64) as i32, (value / PARTITIONS as u64) as i64)
}

pub struct Case {
    pub options: Options,
}

/// Every mode of each of `clients`.
pub fn all_modes(clients: &[Client]) -> Vec<(Client, Mode)> {
    clients.iter().flat_map(|&client| client.modes.iter().map(move |&mode| (client, mode))).collect()
}

/// Runs `test` for each of `kinds` with each of `commits`, side by side. A failure's thread name tells its case.
pub fn run_cases(broker: &TestBroker, kinds: &[(Client, Mode)], commits: &[Commit], test: impl AsyncFn(Case) + Sync) {
    let run = async |client, mode, commit| test(Case::prepare(broker.bootstrap(), client, mode, commit).await).await;
    thread::scope(|scope| {
        for &(client, mode) in kinds {
            for &commit in commits {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
                let run = &run;
                let thread = thread::Builder::new().name(format!("{} {mode:?} {commit:?}", client.name));
                thread.spawn_scoped(scope, move || runtime.block_on(run(client, mode, commit))).unwrap();
            }
        }
    });
}

impl Case {
    async fn prepare(bootstrap: &str, client: Client, mode: Mode, commit: Commit) -> Self {
        let name = unique(client.name);
        let mut connection = routes::to_coordinator(bootstrap, &name).await;
        let created = connection.call(7, &create_topics([new_topic(&name, PARTITIONS, &[])])).await.unwrap();
        assert_eq!(created.topics[0].error_code, 0);
        // Kafka's metadata trails its answer, and kafka-go's producer does not ask twice.
        eventually("the topic", async || {
            (connection.call(12, &metadata(&[&name])).await.unwrap().topics[0].error_code == 0).then_some(())
        })
        .await;
        let options = Options {
            client,
            mode,
            commit,
            bootstrap: bootstrap.to_owned(),
            group: name.clone(),
            topic: name,
            timers_ms: Vec::new(),
        };
        Self { options }
    }

    /// On a connection of its own, since some tests have the broker close idle ones.
    async fn ask<R: Request>(&self, version: i16, request: &R) -> R::Response {
        routes::to_coordinator(&self.options.bootstrap, &self.options.group).await.call(version, request).await.unwrap()
    }

    pub async fn await_commits(&self, expected: &BTreeMap<i32, i64>) {
        let request = offset_fetch_all(&self.options.group);
        eventually(&format!("commits of {expected:?}"), async || {
            let topics = self.ask(8, &request).await.groups.remove(0).topics;
            let partitions = topics.iter().flat_map(|topic| &topic.partitions);
            let committed: BTreeMap<_, _> = partitions.map(|it| (it.partition_index, it.committed_offset)).collect();
            (committed == *expected).then_some(())
        })
        .await;
    }

    /// A KIP-848 group shows here as `Dead`, with no members.
    pub async fn describe_classic(&self) -> DescribedGroup {
        let request = DescribeGroupsRequest::default().with_groups(vec![text(&self.options.group)]);
        self.ask(5, &request).await.groups.remove(0)
    }

    /// Each member's name and member id, under either protocol. `None` if the group changed protocol meanwhile.
    pub async fn member_ids(&self) -> Option<HashSet<(String, String)>> {
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![text(&self.options.group)]);
        let group = self.ask(1, &request).await.groups.remove(0);
        if group.error_code == 0 {
            return Some(group.members.iter().map(|it| (it.client_id.to_string(), it.member_id.to_string())).collect());
        }
        let group = self.describe_classic().await;
        let ids = group.members.iter().map(|it| (it.client_id.to_string(), it.member_id.to_string()));
        (group.group_state.as_str() != "Dead").then(|| ids.collect())
    }

    /// The group's type and state.
    pub async fn listing(&self) -> (String, String) {
        let groups = self.ask(5, &ListGroupsRequest::default()).await.groups;
        let group = groups.iter().find(|it| it.group_id.as_str() == self.options.group).expect("the group is listed");
        (group.group_type.to_string(), group.group_state.to_string())
    }
}
