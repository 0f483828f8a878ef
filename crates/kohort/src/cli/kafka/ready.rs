//! `cub` and `ub`, the helpers in Confluent's images.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::connect;
use crate::cli::flags::{parse_addresses, parse_seconds};
use crate::cli::output::say;
use crate::cli::remote::Properties;

const POLL: Duration = Duration::from_millis(100);

/// Wait for a cluster.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Wait until the cluster has this many brokers
    KafkaReady {
        brokers: usize,
        #[arg(value_parser = parse_seconds)]
        seconds: Duration,
        /// Any broker. By default, bootstrap.servers in the properties file
        #[arg(short, long, alias = "bootstrap_broker_list", value_name = "HOST:PORT", value_parser = parse_addresses)]
        bootstrap_servers: Option<String>,
        /// A client properties file
        #[arg(short, long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// The security.protocol
        #[arg(short, long, alias = "security-protocol", value_name = "PROTOCOL")]
        security: Option<String>,
        #[arg(short, long, aliases = ["zookeeper_connect", "zookeeper-connect"], hide = true)]
        zookeeper: Option<String>,
    },
    /// Succeed at once, since Kohort never waits for ZooKeeper
    ZkReady { address: String, seconds: String },
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let Action::KafkaReady { brokers, seconds, bootstrap_servers, config, security, zookeeper } = arguments.action
    else {
        say("Kohort does not use ZooKeeper, so there is nothing to wait for.")?;
        return Ok(ExitCode::SUCCESS);
    };
    let protocol = Vec::from_iter(security.map(|protocol| ("security.protocol".to_owned(), protocol)));
    let properties = Properties::read(config.as_deref(), &protocol)?;
    let bootstrap = bootstrap_servers.as_deref().or(properties.get("bootstrap.servers")).context(match zookeeper {
        Some(_) => "Kohort does not register in ZooKeeper: name a broker with -b HOST:PORT",
        None => "name a broker with -b HOST:PORT",
    })?;
    let (client, deadline) = (connect(&properties, bootstrap, seconds)?, Instant::now() + seconds);
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        let expected = || format!("Expected {brokers} brokers but found only 0");
        let found = client.with_patience(left).brokers().await.with_context(expected)?.len();
        if found >= brokers {
            return Ok(ExitCode::SUCCESS);
        }
        ensure!(Instant::now() + 2 * POLL < deadline, "Expected {brokers} brokers but found only {found}");
        tokio::time::sleep(POLL).await;
    }
}
