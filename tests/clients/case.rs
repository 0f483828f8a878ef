//! One client in one mode, with a topic and a group of its own, and the broker's view of that group.

use std::collections::BTreeMap;
use std::thread;

use kafka_protocol::messages::describe_groups_response::DescribedGroup;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, DescribeGroupsRequest, ListGroupsRequest};
use kohort_client::{Connection, text};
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
    connection: Connection,
}

/// Runs `test` on one broker for every mode of `clients` and each of `commits`, side by side. A failure's thread name
/// tells its case.
pub fn run_cases(clients: &[Client], commits: &[Commit], test: impl AsyncFn(Case) + Sync) {
    let broker = TestBroker::start();
    let run = async |client, mode, commit| {
        if let Some(case) = Case::prepare(broker.bootstrap(), client, mode, commit).await {
            test(case).await;
        }
    };
    thread::scope(|scope| {
        for &client in clients {
            for (&mode, &commit) in client.modes.iter().flat_map(|mode| commits.iter().map(move |each| (mode, each))) {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
                let run = &run;
                let thread = thread::Builder::new().name(format!("{} {mode:?} {commit:?}", client.name));
                thread.spawn_scoped(scope, move || runtime.block_on(run(client, mode, commit))).unwrap();
            }
        }
    });
}

impl Case {
    /// Gives `None` if the broker does not serve the mode's protocol.
    async fn prepare(bootstrap: &str, client: Client, mode: Mode, commit: Commit) -> Option<Self> {
        let name = unique(client.name);
        let mut connection = routes::to_coordinator(bootstrap, &name).await;
        let apis = connection.call(0, &ApiVersionsRequest::default()).await.unwrap().api_keys;
        if mode == Mode::Consumer && !apis.iter().any(|api| api.api_key == ApiKey::ConsumerGroupHeartbeat as i16) {
            eprintln!("{} {mode:?} is skipped: the broker has no ConsumerGroupHeartbeat", client.name);
            return None;
        }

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
            session_timeout: None,
            heartbeat_interval: None,
        };
        Some(Self { options, connection })
    }

    pub async fn await_commits(&mut self, expected: &BTreeMap<i32, i64>) {
        let request = offset_fetch_all(&self.options.group);
        eventually(&format!("commits of {expected:?}"), async || {
            let topics = self.connection.call(8, &request).await.unwrap().groups.remove(0).topics;
            let partitions = topics.iter().flat_map(|topic| &topic.partitions);
            let committed: BTreeMap<_, _> = partitions.map(|it| (it.partition_index, it.committed_offset)).collect();
            (committed == *expected).then_some(())
        })
        .await;
    }

    /// A KIP-848 group shows here as `Dead`, with no members.
    pub async fn describe_classic(&mut self) -> DescribedGroup {
        let request = DescribeGroupsRequest::default().with_groups(vec![text(&self.options.group)]);
        self.connection.call(5, &request).await.unwrap().groups.remove(0)
    }

    /// The group's type and state.
    pub async fn listing(&mut self) -> (String, String) {
        let groups = self.connection.call(5, &ListGroupsRequest::default()).await.unwrap().groups;
        let group = groups.iter().find(|it| it.group_id.as_str() == self.options.group).expect("the group is listed");
        (group.group_type.to_string(), group.group_state.to_string())
    }
}
