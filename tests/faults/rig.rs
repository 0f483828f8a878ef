//! A cluster whose links and disks can fail.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use kohort_tests::cluster::{Cluster, NodeId, Roles, Status};
use kohort_tests::faulty_disk::{ORDERS_VARIABLE, Orders};
use kohort_tests::requests::{Topic, create_topics, new_topic};
use kohort_tests::wait_for;

use crate::bare::{Line, Lines};

pub struct Rig {
    cluster: Cluster,
    /// The nodes that belong to the cluster, running or not. All are brokers.
    pub members: Vec<NodeId>,
}

impl Deref for Rig {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.cluster
    }
}

impl Rig {
    /// Three nodes, not yet started.
    pub fn new(settings: &[(&str, &str)]) -> Self {
        let mut cluster = Cluster::new(env!("CARGO_BIN_EXE_kohort-under-test"), &[Roles::Both; 3]).with_links();
        cluster.set("group.min.session.timeout.ms", "100").set("auto.create.topics.enable", "false");
        if let Ok(level) = std::env::var("KOHORT_TEST_LOG_LEVEL") {
            cluster.set("kohort.log.level", &level);
        }
        settings.iter().for_each(|(key, value)| _ = cluster.set(key, value));
        Self { members: cluster.ids(), cluster }
    }

    /// Three nodes, ready and with their leaders spread.
    pub fn start(settings: &[(&str, &str)]) -> Self {
        let mut rig = Self::new(settings);
        rig.boot(&rig.members.clone());
        rig.await_ready_members();
        rig.await_balance();
        rig
    }

    fn orders_path(&self, id: NodeId) -> PathBuf {
        self.data_dir(id).with_extension("disk")
    }

    pub fn order(&self, id: NodeId, orders: Orders) {
        orders.give(&self.orders_path(id));
    }

    /// Starts nodes on healthy disks, without waiting for them.
    pub fn boot(&mut self, ids: &[NodeId]) {
        ids.iter().for_each(|&id| self.boot_with(id, Orders::default()));
    }

    pub fn boot_with(&mut self, id: NodeId, orders: Orders) {
        self.order(id, orders);
        let mut command = self.serve_command(id);
        command.env(ORDERS_VARIABLE, self.orders_path(id));
        self.spawn_as(id, command);
    }

    /// Each node loses unsynced writes as its seed says, and dies.
    pub fn cut_power(&mut self, ids: &[NodeId], mut seed: impl FnMut() -> u64) {
        ids.iter().for_each(|&id| self.order(id, Orders { power_cut_seed: Some(seed()), ..Orders::default() }));
        for &id in ids {
            assert_eq!(self.await_exit(id).code(), None, "node {id} ended by itself:\n{}", self.log(id));
        }
    }

    pub fn await_ready_members(&mut self) {
        self.members.clone().into_iter().for_each(|id| self.await_ready(id));
    }

    pub fn await_whole(&self) -> Status {
        self.await_status(self.members[0], "every replica to be in sync", Status::is_whole)
    }

    pub fn await_balance(&self) -> Status {
        self.await_status(self.members[0], "the leaders to spread", Status::is_balanced)
    }

    pub fn others(&self, id: NodeId) -> Vec<NodeId> {
        self.members.iter().copied().filter(|&other| other != id).collect()
    }

    pub fn isolate(&self, id: NodeId) {
        self.links().isolate(id, &self.others(id));
    }

    pub fn bootstrap_members(&self) -> String {
        self.members.iter().map(|&id| self.address(id)).collect::<Vec<_>>().join(",")
    }

    pub fn line(&self, id: NodeId) -> Line {
        Line::to(self.address(id))
    }

    pub fn lines_to(&self, ids: &[NodeId]) -> Lines {
        Lines(ids.iter().map(|&id| self.line(id)).collect())
    }

    /// To the members that are running.
    pub fn lines(&self) -> Lines {
        self.lines_to(&self.running().into_iter().filter(|id| self.members.contains(id)).collect::<Vec<_>>())
    }

    /// The leader of the topic's first partition.
    pub fn leader(&self, topic: &Topic) -> NodeId {
        self.lines().insist("a leader", |line| line.leaders(topic).map(|all| all[0]).filter(|&id| id > 0).ok_or(None))
    }

    pub fn coordinator(&self, group: &str) -> NodeId {
        self.lines().insist("a coordinator", |line| line.coordinator(group).ok_or(None))
    }

    pub fn group_led_by(&self, id: NodeId) -> String {
        (0..1_000).map(|number| format!("group-{number}")).find(|group| self.coordinator(group) == id).unwrap()
    }

    /// For several elections' time, no node serves the topic's first partition. Load can hide a fault from this
    /// check, but cannot make it fail.
    pub fn assert_unavailable(&self, topic: &Topic) {
        let (mut lines, started) = (self.lines(), Instant::now());
        wait_for("elections", || {
            for line in &mut lines.0 {
                assert_eq!(line.fetch(topic, 0, 0).ok().map(|(_, end)| end), None, "the partition is served");
            }
            (started.elapsed() > Duration::from_secs(3)).then_some(())
        });
    }

    pub fn create_topic(&self, name: &str, partitions: i32) -> Topic {
        let request = create_topics([new_topic(name, partitions, &[])]);
        self.lines().insist("a topic's creation", |line| line.create_topics(&request));
        Topic::named(name)
    }
}
