//! The command line.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use serde::{Deserialize, Serialize};

use crate::brokers::{Kind, Peer};
use crate::report::KAFKA;
use crate::rows::{Row, rebalance};

/// Measures Kafka-compatible brokers side by side, and prints a Markdown table.
#[derive(Parser)]
#[command(name = "kohort-bench", args_override_self = true)]
pub struct Options {
    /// Kohort, by the path of its binary
    #[arg(long, value_name = "BINARY", help_heading = "Brokers")]
    kohort: Option<PathBuf>,
    /// Apache Kafka, by a class path of its jars such as 'kafka/libs/*'
    #[arg(long, value_name = "CLASS_PATH", help_heading = "Brokers")]
    pub kafka: Option<String>,
    /// The binary of tests/benches/kit.rs, for the kit row
    #[arg(long, value_name = "BINARY", help_heading = "Brokers")]
    pub kit: Option<PathBuf>,
    /// Any other broker, by a command with {port}, and with {dir} and {fsync} if it has a use for them
    #[arg(long, value_name = "NAME=COMMAND", value_parser = pair, help_heading = "Brokers")]
    peer: Vec<(String, String)>,
    /// A single node that is already running
    #[arg(long, value_name = "NAME=HOST:PORT", value_parser = pair, help_heading = "Brokers")]
    running: Vec<(String, String)>,
    /// A setting for both Kohort and Kafka
    #[arg(long = "override", value_name = "KEY=VALUE", value_parser = pair, help_heading = "Brokers")]
    pub overrides: Vec<(String, String)>,
    /// Brokers listen on this port, and controllers and further nodes on the next five [default: free ports]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=65530), help_heading = "Brokers")]
    pub port: Option<u16>,
    /// Data goes in temporary directories under this one, so it chooses the disk
    #[arg(long, default_value = ".", help_heading = "Brokers")]
    pub dir: PathBuf,

    /// The rows to run [default: all up to compaction]
    #[arg(long, value_delimiter = ',')]
    rows: Vec<Row>,
    /// Run every row, unless --rows names some
    #[arg(long)]
    all: bool,
    /// Rows to leave out
    #[arg(long, value_delimiter = ',', value_name = "ROWS", hide_possible_values = true)]
    skip: Vec<Row>,
    /// Only print the names of the rows that would run
    #[arg(long)]
    pub list: bool,
    #[arg(long, value_delimiter = ',', default_value = "synced,unsynced")]
    pub modes: Vec<Mode>,
    /// How many timed runs to take the best of
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// The length of each timed run
    #[arg(long = "seconds", value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    pub run_time: Duration,
    /// The longest warm-up for one row; it ends sooner once the broker has no more code to compile
    #[arg(long = "warm-seconds", value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub warm_time: Duration,
    /// How long a broker is watched in rows such as idle-members and cluster-idle
    #[arg(long = "load-seconds", value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub load_time: Duration,
    /// How long the soak lasts
    #[arg(long = "soak-seconds", value_name = "SECONDS", default_value = "1800", value_parser = seconds)]
    pub soak_time: Duration,
    /// How long the load lasts in restart-after-load and cluster-saturation [default: as --load-seconds]
    #[arg(long = "long-seconds", value_name = "SECONDS", value_parser = seconds)]
    long_time: Option<Duration>,
    /// A produce run ends early once it has written this much
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    pub produce_mb: u64,
    /// The size of the log in the compaction row
    #[arg(long, default_value_t = 2000)]
    pub compaction_mb: u32,
    /// The number of keys in that log, each written twice
    #[arg(long, default_value_t = 10_000_000)]
    pub compaction_keys: u32,
    /// Multiplies the large counts of groups, members, partitions and keys, for a quick trial
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Print JSON in place of Markdown
    #[arg(long)]
    pub json: bool,

    /// After each row, save its figures in docs/benchmarks/results.json and write docs/benchmarks.md
    #[arg(long, help_heading = "The page, from the repository's root")]
    pub record: bool,
    /// Measure nothing, and record what --json printed
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "The page, from the repository's root")]
    pub merge: Vec<PathBuf>,
    /// Measure nothing, and write the page again
    #[arg(long, help_heading = "The page, from the repository's root")]
    render: bool,

    #[command(flatten)]
    pub rebalance: rebalance::Choices,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Every write is on disk before it is acknowledged
    Synced,
    /// Writes are left to the page cache
    Unsynced,
    /// Each broker as it comes
    #[value(skip)]
    Defaults,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Options {
    /// The first is the one that is held to the targets.
    pub fn peers(&self) -> Result<Vec<Peer>> {
        let peer = |name: &str, kind| Peer { name: name.to_owned(), kind };
        let mut peers = Vec::from_iter(self.kohort.clone().map(|binary| peer("Kohort", Kind::Kohort { binary })));
        for (name, command) in &self.peer {
            let words = shlex::split(command).with_context(|| format!("the command of {name} has an open quote"))?;
            ensure!(command.contains("{port}"), "the command of {name} must have {{port}} in it");
            peers.push(peer(name, Kind::Command { words }));
        }
        peers.extend(self.running.iter().cloned().map(|(name, address)| peer(&name, Kind::Running { address })));
        peers.extend(self.kafka.clone().map(|class_path| peer(KAFKA, Kind::Kafka { class_path })));
        ensure!(!peers.is_empty(), "name a broker with --kohort, --kafka, --peer or --running");
        for (place, peer) in peers.iter().enumerate() {
            ensure!(peers[..place].iter().all(|other| other.name != peer.name), "two brokers are named {}", peer.name);
        }
        Ok(peers)
    }

    pub fn only_writes_page(&self) -> bool {
        self.render || !self.merge.is_empty()
    }

    pub fn rows(&self) -> Vec<Row> {
        let chosen = |row: &Row| match self.rows.is_empty() {
            true => self.all || *row <= Row::Compaction,
            false => self.rows.contains(row),
        };
        let left_out = |row: &Row| self.skip.contains(row) || self.only_writes_page();
        Row::value_variants().iter().copied().filter(|row| chosen(row) && !left_out(row)).collect()
    }

    pub fn long_time(&self) -> Duration {
        self.long_time.unwrap_or(self.load_time)
    }

    pub fn scaled(&self, count: usize) -> usize {
        ((count as f64 * self.scale).round() as usize).max(2)
    }

    /// Only a broker that has hung takes this long.
    pub fn row_timeout(&self, row: Row) -> Duration {
        let own = match row {
            Row::Rebalance | Row::OtherRebalances => self.rebalance.time_limit(row),
            Row::RestartAfterLoad | Row::ClusterSaturation => self.long_time(),
            Row::Soak => self.soak_time,
            _ => Duration::ZERO,
        };
        own + Duration::from_secs(600) + 20 * (self.warm_time + self.run_time * self.runs) + 2 * self.load_time
    }
}

fn pair(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("there is no '='")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!((0.001..=86_400.0).contains(&seconds), "it must be between 0.001 and 86400");
    Ok(Duration::from_secs_f64(seconds))
}
