//! The rows of the table. Each does one kind of work on one broker, and returns figures with their targets.
//!
//! A new row is a variant of [`Row`], an arm in `measure`, an arm in [`plan`], and a line in `docs/benchmarking.md`.

mod acls;
mod assignors;
mod cluster;
mod compaction;
mod consumer_groups;
mod coordinator;
mod cores;
mod delivery;
mod image;
mod kafka_tools;
mod kit;
mod large_log;
mod live_writes;
mod logins;
mod payloads;
mod plan;
pub mod rebalance;
mod rejoin;
mod scale;
mod soak;
mod starts;
mod throughput;
mod transactions;
mod views;

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::figure::{Figure, Target};

const CLUSTER_NODES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Row {
    Start,
    Heartbeats,
    Commits,
    WideCommits,
    SerialCommits,
    Rejoin,
    SmallProduce,
    LargeProduce,
    Fetch,
    Latency,
    Transactions,
    CommitLatency,
    SerialTransactions,
    TlsProduce,
    TlsFetch,
    ManyGroups,
    RestartAfterLoad,
    IdlePartitions,
    Compaction,
    IdleMembers,
    Assignors,
    Isolation,
    Logins,
    Views,
    Kit,
    Image,
    Rebalance,
    OtherRebalances,
    Acls,
    ManyTopics,
    ManyOffsets,
    ManyMembers,
    Payloads,
    LargeLog,
    KafkaTools,
    Soak,
    Cores,
    ClusterStart,
    ClusterCommits,
    ClusterSmallProduce,
    ClusterLargeProduce,
    ClusterFailover,
    ClusterSaturation,
    ClusterIdle,
    ClusterManyTopics,
}

impl Row {
    pub async fn run(self, bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
        bench.use_nodes(if self.is_cluster() { CLUSTER_NODES } else { 1 });
        bench.use_tls(self.has_tls());
        let kind = match self {
            _ if self.is_cluster() => format!("{CLUSTER_NODES} nodes"),
            _ if self.has_tls() => "TLS".to_owned(),
            _ => return self.measure(bench).await,
        };
        // The floors are those of one process on a core of its own, in plain text.
        let label = |figure: Figure| Figure { work: format!("{kind}: {}", figure.work), floor: None, ..figure };
        Ok(self.measure(bench).await?.into_iter().map(label).collect())
    }

    pub fn has_tls(self) -> bool {
        matches!(self, Self::TlsProduce | Self::TlsFetch | Self::Logins)
    }

    fn is_cluster(self) -> bool {
        self >= Self::ClusterStart
    }

    async fn measure(self, bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
        let one = |figure| vec![figure];
        let replicated = bench.times_kafka(2.0, 1.5);
        match self {
            Self::Start => starts::first_start(bench).await,
            Self::Heartbeats => coordinator::heartbeats(bench).await.map(one),
            Self::Commits => coordinator::commits(bench, 64, 1, bench.times_kafka(8.0, 2.0)).await.map(one),
            Self::WideCommits => coordinator::commits(bench, 64, 50, bench.times_kafka(6.0, 3.0)).await.map(one),
            Self::SerialCommits => coordinator::commits(bench, 1, 1, bench.times_kafka(2.0, 1.4)).await.map(one),
            Self::Rejoin => rejoin::run(bench).await.map(one),
            Self::SmallProduce => throughput::produce(bench, 1, 16, bench.times_kafka(10.0, 3.0)).await.map(one),
            Self::LargeProduce => throughput::produce(bench, 16, 8, bench.times_kafka(3.0, 2.0)).await.map(one),
            Self::Fetch => throughput::fetch(bench, Target::TimesKafka(1.0)).await.map(one),
            Self::TlsProduce => throughput::produce(bench, 16, 8, Target::TimesKafka(2.0)).await.map(one),
            Self::TlsFetch => throughput::fetch(bench, Target::TimesKafka(2.0)).await.map(one),
            Self::Latency => delivery::latency(bench).await.map(one),
            Self::Transactions => transactions::rate(bench, 64).await.map(one),
            Self::CommitLatency => transactions::latency(bench).await.map(one),
            Self::SerialTransactions => transactions::rate(bench, 1).await.map(one),
            Self::ManyGroups => starts::many_groups(bench).await,
            Self::RestartAfterLoad => starts::restart_after_load(bench).await,
            Self::IdlePartitions => delivery::idle_partitions(bench).await.map(one),
            Self::Compaction => compaction::run(bench).await,
            Self::IdleMembers => consumer_groups::idle_members(bench).await,
            Self::Assignors => assignors::run(bench),
            Self::Isolation => consumer_groups::isolation(bench).await,
            Self::Logins => logins::run(bench).await,
            Self::Views => views::run(bench).await,
            Self::Kit => kit::run(bench),
            Self::Image => image::run(bench),
            Self::Rebalance | Self::OtherRebalances => rebalance::run(bench, self).await,
            Self::Acls => acls::run(bench).await,
            Self::ManyTopics => scale::topics::run(bench).await,
            Self::ManyOffsets => scale::groups::run(bench).await,
            Self::ManyMembers => scale::members::run(bench).await,
            Self::ClusterManyTopics => scale::cluster::run(bench).await,
            Self::Payloads => payloads::run(bench).await,
            Self::LargeLog => large_log::run(bench).await,
            Self::KafkaTools => kafka_tools::run(bench).await,
            Self::Soak => soak::run(bench).await,
            Self::Cores => cores::run(bench).await,
            Self::ClusterStart => cluster::first_start(bench).await.map(one),
            Self::ClusterCommits => coordinator::commits(bench, 64, 1, replicated).await.map(one),
            Self::ClusterSmallProduce => throughput::produce(bench, 1, 16, replicated).await.map(one),
            Self::ClusterLargeProduce => throughput::produce(bench, 16, 8, replicated).await.map(one),
            Self::ClusterFailover => cluster::failover(bench).await,
            Self::ClusterSaturation => cluster::saturation(bench).await.map(one),
            Self::ClusterIdle => cluster::idle(bench).await,
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no row is hidden").get_name())
    }
}
