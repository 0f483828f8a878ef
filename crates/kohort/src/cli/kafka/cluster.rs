//! `kafka-cluster` and `kafka-broker-api-versions`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use kafka_protocol::messages::ApiKey;
use kafka_protocol::messages::api_versions_response::ApiVersion;

use super::{Admin, PATIENCE, padded};
use crate::cli::output::{escape, print, say};

/// Kafka's own tool soon gives up too, and health checks count on that.
const API_VERSIONS_PATIENCE: Duration = Duration::from_secs(5);

/// Show a cluster's id, brokers or API versions.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the cluster's id
    ClusterId(Flags),
    /// List the brokers
    ListEndpoints(Flags),
    /// Show the versions of each API that each broker serves
    ApiVersions(Flags),
}

#[derive(clap::Args)]
#[command(mut_arg("command_config", |flag| flag.short('c').visible_alias("config")))]
struct Flags {
    #[command(flatten)]
    admin: Admin,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.action {
        Action::ApiVersions(Flags { admin }) => return api_versions(&admin).await,
        Action::ClusterId(Flags { admin }) => match admin.client(PATIENCE)?.metadata(Some(&[])).await?.cluster_id {
            Some(id) => say(&format!("Cluster ID: {id}"))?,
            None => say("No cluster ID found. The Kafka version is probably too old.")?,
        },
        Action::ListEndpoints(Flags { admin }) => {
            let rows = admin.client(PATIENCE)?.metadata(Some(&[])).await?.brokers.into_iter().map(|broker| {
                let (id, port, rack) = (broker.node_id.to_string(), broker.port.to_string(), broker.rack.as_deref());
                [&*id, &broker.host, &port, rack.unwrap_or("null"), "unfenced", "broker"].map(String::from).into()
            });
            let columns = [("ID", 10), ("HOST", 9), ("PORT", 10), ("RACK", 10), ("STATE", 10), ("ENDPOINT_TYPE", 15)];
            print(&padded(&columns, rows))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// As in Kafka, a broker that is listed and does not answer is shown, and is no failure.
pub async fn api_versions(admin: &Admin) -> Result<ExitCode> {
    let client = admin.client(API_VERSIONS_PATIENCE)?;
    for broker in client.brokers().await? {
        let rack = broker.rack.as_deref().unwrap_or("null");
        let name = escape(&format!("{} (id: {} rack: {rack} isFenced: false)", broker.address, broker.id));
        match client.api_versions(&broker.address).await {
            Ok(versions) => print(&format!("{name} -> (\n{}\n)\n", lines(&versions).join(",\n")))?,
            Err(error) => say(&format!("{name} -> ERROR: {error:#}"))?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn lines(versions: &[ApiVersion]) -> Vec<String> {
    let mut versions: Vec<_> = versions.iter().collect();
    versions.sort_by_key(|served| served.api_key);
    let line = |&ApiVersion { api_key, min_version, max_version, .. }: &ApiVersion| {
        let range = if min_version == max_version { String::new() } else { format!("{min_version} to ") };
        match ApiKey::try_from(api_key) {
            Ok(key) => {
                let usable = max_version.min(key.valid_versions().max);
                format!("\t{key:?}({api_key}): {range}{max_version} [usable: {usable}]")
            }
            Err(()) => format!("\tUNKNOWN({api_key}): {range}{max_version}"),
        }
    };
    versions.into_iter().map(line).collect()
}
