//! `kafka-metadata-quorum describe --status`, which files with KRaft use as a health check.

use std::process::ExitCode;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use kafka_protocol::messages::describe_quorum_response::{Node, ReplicaState};
use kafka_protocol::messages::{DescribeQuorumRequest, describe_quorum_request};
use kohort_client::{address, check, text};

use super::{Admin, PATIENCE};
use crate::cli::output::{escape, say};

/// Show the state of the controllers' quorum.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    admin: Admin,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Describe the quorum
    Describe {
        /// Its leader, voters and observers
        #[arg(long, required = true)]
        status: bool,
    },
}

pub async fn run(Arguments { admin, action: Action::Describe { .. } }: Arguments) -> Result<ExitCode> {
    let client = admin.client(PATIENCE)?;
    let cluster_id = client.metadata(Some(&[])).await?.cluster_id;
    let topic = describe_quorum_request::TopicData::default()
        .with_topic_name(text("__cluster_metadata"))
        .with_partitions(vec![Default::default()]);
    let request = DescribeQuorumRequest::default().with_topics(vec![topic]);
    let (quorum, nodes) = client
        .call(&request, |reply| {
            check(reply.error_code)?;
            let quorum = reply.topics.into_iter().flat_map(|topic| topic.partitions).next();
            let quorum = quorum.context("the broker described no quorum")?;
            check(quorum.error_code)?;
            Ok((quorum, reply.nodes))
        })
        .await?;
    let voters = &quorum.current_voters;
    let leader = voters.iter().find(|voter| voter.replica_id == quorum.leader_id).context("no voter is the leader")?;
    let slowest = voters.iter().min_by_key(|voter| voter.log_end_offset).unwrap_or(leader);
    let lag_ms = match (leader.last_caught_up_timestamp, slowest.last_caught_up_timestamp) {
        _ if slowest.replica_id == leader.replica_id => 0,
        (-1, _) | (_, -1) => -1,
        (leaders_ms, slowests_ms) => leaders_ms - slowests_ms,
    };
    for (name, value) in [
        ("ClusterId:", cluster_id.as_deref().unwrap_or("null").to_owned()),
        ("LeaderId:", quorum.leader_id.0.to_string()),
        ("LeaderEpoch:", quorum.leader_epoch.to_string()),
        ("HighWatermark:", quorum.high_watermark.to_string()),
        ("MaxFollowerLag:", (leader.log_end_offset - slowest.log_end_offset).to_string()),
        ("MaxFollowerLagTimeMs:", lag_ms.to_string()),
        ("CurrentVoters:", list(voters, &nodes)),
        ("CurrentObservers:", list(&quorum.observers, &nodes)),
    ] {
        say(&format!("{name:24}{}", escape(&value)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn list(replicas: &[ReplicaState], nodes: &[Node]) -> String {
    let describe = |replica: &ReplicaState| {
        let mut fields = vec![format!("\"id\": {}", replica.replica_id.0)];
        if !replica.replica_directory_id.is_nil() {
            fields.push(format!("\"directoryId\": {:?}", BASE64_URL_SAFE_NO_PAD.encode(replica.replica_directory_id)));
        }
        let listeners = nodes.iter().filter(|node| node.node_id == replica.replica_id).flat_map(|node| &node.listeners);
        let endpoints: Vec<_> =
            listeners.map(|it| format!("{}://{}", it.name, address(&it.host, it.port.into()))).collect();
        if !endpoints.is_empty() {
            fields.push(format!("\"endpoints\": {endpoints:?}"));
        }
        format!("{{{}}}", fields.join(", "))
    };
    format!("[{}]", replicas.iter().map(describe).collect::<Vec<_>>().join(", "))
}
