//! `kafka-topics`

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::BrokerId;
use kafka_protocol::messages::metadata_response::{MetadataResponsePartition, MetadataResponseTopic};
use kohort_client::{Client, NewTopic, Resource, ResourceKind, refusal, topic_name};

use super::{Admin, PATIENCE, reason};
use crate::cli::flags::parse_pair;
use crate::cli::output::{commas, escape, print, say};
use crate::cli::records::whole_name;

/// The source of a config that nobody has set.
const DEFAULT_CONFIG: i8 = 5;

/// Create, delete, describe or change a topic.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub struct Arguments {
    #[command(flatten)]
    admin: Admin,
    /// List the topics
    #[arg(long, group = "action")]
    list: bool,
    /// Create a topic
    #[arg(long, group = "action", requires = "topic")]
    create: bool,
    /// Show topics' configs and partitions
    #[arg(long, group = "action")]
    describe: bool,
    /// Give topics more partitions
    #[arg(long, group = "action", requires_all = ["topic", "partitions"], conflicts_with = "config")]
    alter: bool,
    /// Delete topics
    #[arg(long, group = "action", requires = "topic")]
    delete: bool,
    /// A name, or except with --create, a regular expression
    #[arg(long)]
    topic: Option<String>,
    /// The number of partitions
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..), conflicts_with_all = ["list", "describe", "delete"])]
    partitions: Option<i32>,
    /// The number of replicas
    #[arg(long, value_parser = clap::value_parser!(i16).range(1..), conflicts_with_all = ["list", "describe", "delete", "alter"])]
    replication_factor: Option<i16>,
    /// A config of the new topic; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair, conflicts_with_all = ["list", "describe", "delete"])]
    config: Vec<(String, String)>,
    /// Do not fail if the topic to create exists
    #[arg(long)]
    if_not_exists: bool,
    /// Do not fail if no topic matches
    #[arg(long)]
    if_exists: bool,
    /// Leave out internal topics
    #[arg(long)]
    exclude_internal: bool,
    /// Describe only topics with configs of their own, without their partitions
    #[arg(long)]
    topics_with_overrides: bool,
    /// Describe only partitions with a replica that is not in sync
    #[arg(long)]
    under_replicated_partitions: bool,
    /// Describe only partitions without a leader
    #[arg(long)]
    unavailable_partitions: bool,
    /// Describe only partitions with fewer than min.insync.replicas in sync
    #[arg(long)]
    under_min_isr_partitions: bool,
    /// Describe only partitions with exactly min.insync.replicas in sync
    #[arg(long)]
    at_min_isr_partitions: bool,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let client = arguments.admin.client(PATIENCE)?;
    let outcome = if arguments.create { create(&client, &arguments).await } else { visit(&client, &arguments).await };
    if let Err(error) = &outcome {
        let why = match refusal(error) {
            Some(ResponseError::TopicAlreadyExists) => {
                format!("Topic '{}' already exists.", arguments.topic.unwrap_or_default())
            }
            _ => reason(error),
        };
        say(&format!("Error while executing topic command : {why}"))?;
    }
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn create(client: &Client, arguments: &Arguments) -> Result<()> {
    let topic = NewTopic {
        name: arguments.topic.clone().unwrap_or_default(),
        partitions: arguments.partitions,
        replication_factor: arguments.replication_factor,
        configs: arguments.config.iter().map(|(key, value)| (key.clone(), value.trim().to_owned())).collect(),
    };
    match client.create_topic(&topic).await {
        Err(error) if arguments.if_not_exists && refusal(&error) == Some(ResponseError::TopicAlreadyExists) => Ok(()),
        outcome => outcome.and_then(|_| say(&format!("Created topic {}.", topic.name))),
    }
}

/// As Kafka reads a list of topics: commas separate alternatives, and spaces and outer quotes mean nothing.
pub fn include_list(text: &str) -> Result<regex::Regex> {
    whole_name(text.trim().replace(',', "|").replace(' ', "").trim_matches(['"', '\'']))
}

async fn visit(client: &Client, arguments: &Arguments) -> Result<()> {
    let pattern = arguments.topic.as_deref().map(include_list).transpose()?;
    // A pattern of plain letters matches one topic, so the others need not be listed.
    let is_plain = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let only = arguments.topic.as_deref().filter(is_plain).map(|name| [name]);
    let mut topics = client.metadata(only.as_ref().map(|only| &only[..])).await?.topics;
    topics.retain(|topic| only.is_none() || !topic.partitions.is_empty());
    topics.retain(|topic| pattern.as_ref().is_none_or(|pattern| pattern.is_match(topic_name(topic))));
    topics.retain(|topic| !(arguments.exclude_internal && topic.is_internal));
    if arguments.list {
        return print(&(topics.iter().map(|topic| escape(topic_name(topic))).collect::<Vec<_>>().join("\n") + "\n"));
    }
    if let Some(name) = arguments.topic.as_ref().filter(|_| !arguments.if_exists) {
        ensure!(!topics.is_empty(), "Topic '{name}' does not exist as expected");
    }
    for topic in &topics {
        match arguments.partitions {
            Some(count) => client.grow_topic(topic_name(topic), count).await?,
            None if arguments.delete => client.delete_topic(topic_name(topic)).await?,
            None => print(&describe(client, topic, arguments).await?)?,
        }
    }
    Ok(())
}

async fn describe(client: &Client, topic: &MetadataResponseTopic, only: &Arguments) -> Result<String> {
    let configs = client.configs(Resource(ResourceKind::Topic, topic_name(topic))).await?;
    let least = configs.iter().find(|config| config.name.as_str() == "min.insync.replicas");
    let least = least.and_then(|config| config.value.as_ref()?.parse().ok()).unwrap_or(1);
    let asked = [
        only.under_replicated_partitions,
        only.unavailable_partitions,
        only.under_min_isr_partitions,
        only.at_min_isr_partitions,
    ];
    let is_filtered = asked.contains(&true);
    let is_shown = |partition: &&MetadataResponsePartition| {
        let (in_sync, is_led) = (partition.isr_nodes.len(), *partition.leader_id >= 0);
        let fits = [in_sync < partition.replica_nodes.len(), !is_led, !is_led || in_sync < least, in_sync == least];
        !only.topics_with_overrides && (!is_filtered || asked.into_iter().zip(fits).any(|both| both == (true, true)))
    };
    let set = configs.iter().filter(|config| config.config_source != DEFAULT_CONFIG);
    let set = commas(set.map(|config| format!("{}={}", config.name, config.value.as_deref().unwrap_or("null"))));
    let (name, mut text) = (escape(topic_name(topic)), String::new());
    if !(is_filtered || only.topics_with_overrides && set.is_empty()) {
        let (id, count) = (BASE64_URL_SAFE_NO_PAD.encode(topic.topic_id), topic.partitions.len());
        let factor = topic.partitions.first().map_or(0, |partition| partition.replica_nodes.len());
        write!(text, "Topic: {name}\tTopicId: {id}\tPartitionCount: {count}\tReplicationFactor: {factor}")?;
        writeln!(text, "\tConfigs: {}", escape(&set))?;
    }
    let ids = |ids: &[BrokerId]| commas(ids.iter().map(|id| **id));
    for partition in topic.partitions.iter().filter(is_shown) {
        let leader = if *partition.leader_id < 0 { "none".to_owned() } else { partition.leader_id.to_string() };
        let (replicas, in_sync) = (ids(&partition.replica_nodes), ids(&partition.isr_nodes));
        write!(text, "\tTopic: {name}\tPartition: {}\tLeader: {leader}", partition.partition_index)?;
        writeln!(text, "\tReplicas: {replicas}\tIsr: {in_sync}\tElr: \tLastKnownElr: ")?;
    }
    Ok(text)
}
