//! What a real `kohort serve` shows over HTTP of real consumers.

mod findings;
mod http;
mod metrics;

use std::process::Command;

use kohort_tests::http::{get, view};
use kohort_tests::process::BrokerProcess;
use kohort_tests::{BROKER_PROPERTIES, TestBroker, eventually};
use kohort_views::{Finding, FindingKind, Group};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use serde::de::DeserializeOwned;

use crate::fixture::Fixture;

fn serve(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kohort-under-test"));
    command.args(["serve", BROKER_PROPERTIES, "--ephemeral", "--port", "0"]).args(arguments);
    command
}

struct Served {
    fixture: Fixture,
    /// Last, so that it outlives the clients.
    process: BrokerProcess,
}

impl std::ops::Deref for Served {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

fn escaped(id: &str) -> String {
    id.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

impl Served {
    fn start(arguments: &[&str]) -> Self {
        let process = BrokerProcess::start(&mut serve(arguments));
        Self { fixture: Fixture::of(TestBroker::at(process.bootstrap())), process }
    }

    fn get(&self, path: &str) -> (u16, String) {
        get(&format!("{}{path}", self.process.url()), &[])
    }

    fn json<T: DeserializeOwned>(&self, path: &str) -> Option<T> {
        view(self.process.url(), path)
    }

    async fn await_view(&self, what: &str, holds: impl Fn(&Group) -> bool) -> Group {
        eventually(what, async || self.json(&format!("groups/{}", escaped(&self.group))).filter(&holds)).await
    }

    /// Waits until the group has this many members, and just these findings.
    async fn await_findings<const N: usize>(&self, members: usize, kinds: [FindingKind; N]) -> [Finding; N] {
        let has_them = |group: &Group| group.findings.iter().map(|finding| finding.kind).eq(kinds);
        let holds = |group: &Group| group.members.len() == members && !group.is_rebalancing && has_them(group);
        self.await_view(&format!("{kinds:?}"), holds).await.findings.try_into().unwrap()
    }

    /// As a client that is no member.
    fn commit(&self, topic: &str, offsets: &[(i32, i64)]) {
        self.observer.commit(&offset_list(topic, offsets), CommitMode::Sync).unwrap();
    }
}

fn offset_list(topic: &str, offsets: &[(i32, i64)]) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    offsets
        .iter()
        .for_each(|&(index, offset)| list.add_partition_offset(topic, index, Offset::Offset(offset)).unwrap());
    list
}
