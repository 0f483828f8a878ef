//! `kohort topics` and `kohort topic`

use anyhow::Result;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kohort_client::{
    Client, NewTopic, NoSuchTopic, Position, Resource, ResourceKind, TopicPartition, Unsupported, refusal, topic_name,
};
use kohort_groups::diagnosis::words::count;
use kohort_views::{Partition, Topic, TopicList, TopicSummary};

use super::flags::parse_pair;
use super::output::{BOLD, Cell, Show, commas, print_json, say, table};
use super::remote::Brokers;

/// The source of a config that is set on the topic itself.
const TOPIC_CONFIG: i8 = 1;

#[derive(clap::Args)]
pub struct ListArguments {
    /// Only those whose name holds this text
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    #[command(flatten)]
    show: Show,
    #[command(flatten)]
    brokers: Brokers,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    brokers: Brokers,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a topic
    Create {
        /// The topic's name
        topic: String,
        /// By default, the broker's num.partitions
        #[arg(short, long, value_name = "COUNT", value_parser = clap::value_parser!(i32).range(1..))]
        partitions: Option<i32>,
        /// By default, the broker's default.replication.factor
        #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i16).range(1..))]
        replication_factor: Option<i16>,
        /// Such as cleanup.policy=compact; may be repeated
        #[arg(long = "config", value_name = "KEY=VALUE", value_parser = parse_pair)]
        configs: Vec<(String, String)>,
        /// Leave a topic that exists as it is, and succeed
        #[arg(long)]
        if_not_exists: bool,
        /// Print the topic as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a topic's configs and partitions
    Describe {
        /// The topic's name
        topic: String,
        #[command(flatten)]
        show: Show,
    },
    /// Delete a topic, with its records and the offsets that groups have for it
    Delete {
        /// The topic's name
        topic: String,
        /// Succeed if there is no such topic
        #[arg(long)]
        if_exists: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub async fn list(ListArguments { search, show, brokers }: ListArguments) -> Result<()> {
    let (client, search) = (brokers.client()?, kohort_views::matcher(search.as_deref()));
    let look = async || {
        let mut found = client.metadata(None).await?.topics;
        found.retain(|topic| search(topic_name(topic)));
        let topics: Vec<_> = views(&client, &found).await?.iter().map(summary).collect();
        Ok(TopicList { total: topics.len(), topics })
    };
    show.run(look, list_text).await
}

pub async fn run(Arguments { action, brokers }: Arguments) -> Result<()> {
    let client = brokers.client()?;
    match action {
        Action::Create { topic: name, partitions, replication_factor, configs, if_not_exists, json } => {
            let topic = NewTopic { name, partitions, replication_factor, configs };
            let done = match client.create_topic(&topic).await {
                Err(error) if if_not_exists && refusal(&error) == Some(ResponseError::TopicAlreadyExists) => {
                    format!("Topic {} exists already.", topic.name)
                }
                outcome => format!("Created topic {} with {}.", topic.name, count(outcome?, "partition")),
            };
            if json { print_json(&describe(&client, &topic.name).await?) } else { say(&done) }
        }
        Action::Describe { topic, show } => show.run(async || describe(&client, &topic).await, topic_text).await,
        Action::Delete { topic, if_exists, json } => {
            let is_deleted = match client.delete_topic(&topic).await {
                Err(error) if if_exists && error.is::<NoSuchTopic>() => false,
                outcome => outcome.map(|()| true)?,
            };
            match is_deleted {
                _ if json => print_json(&serde_json::json!({"topic": topic, "is_deleted": is_deleted})),
                true => say(&format!("Deleted topic {topic}.")),
                false => say(&format!("There is no topic {topic}.")),
            }
        }
    }
}

pub fn partitions_of(topic: &MetadataResponseTopic) -> impl Iterator<Item = TopicPartition> {
    topic.partitions.iter().map(|partition| (topic_name(topic).to_owned(), partition.partition_index))
}

/// Those that can be asked for their offsets.
pub fn led_partitions<'a>(topics: impl IntoIterator<Item = &'a MetadataResponseTopic>) -> Vec<TopicPartition> {
    let each = topics.into_iter().flat_map(|topic| partitions_of(topic).zip(&topic.partitions));
    each.filter(|(_, found)| *found.leader_id >= 0).map(|(partition, _)| partition).collect()
}

async fn describe(client: &Client, name: &str) -> Result<Topic> {
    let mut topic = views(client, &[client.topic(name).await?]).await?.remove(0);
    let configs = unless_denied(client.configs(Resource(ResourceKind::Topic, name)).await)?;
    let own = configs.iter().filter(|config| config.config_source == TOPIC_CONFIG);
    topic.configs =
        own.filter_map(|config| Some((config.name.to_string(), config.value.as_ref()?.to_string()))).collect();
    Ok(topic)
}

/// A user who may see a topic need not be let see all about it, and not every broker tells sizes.
fn unless_denied<T: Default>(outcome: Result<T>) -> Result<T> {
    use ResponseError::{ClusterAuthorizationFailed, TopicAuthorizationFailed};
    outcome.or_else(|error| match refusal(&error) {
        Some(ClusterAuthorizationFailed | TopicAuthorizationFailed) => Ok(T::default()),
        _ if error.is::<Unsupported>() => Ok(T::default()),
        _ => Err(error),
    })
}

/// Without their configs.
async fn views(client: &Client, topics: &[MetadataResponseTopic]) -> Result<Vec<Topic>> {
    let led = led_partitions(topics);
    let (starts, ends) = (client.offsets(&led, Position::Start).await?, client.offsets(&led, Position::End).await?);
    let sizes = unless_denied(client.sizes(&led).await)?;
    let view = |topic: &MetadataResponseTopic| {
        let partitions = partitions_of(topic).zip(&topic.partitions).map(|(key, found)| Partition {
            partition: found.partition_index,
            leader: Some(*found.leader_id).filter(|id| *id >= 0),
            replicas: found.replica_nodes.iter().map(|id| **id).collect(),
            in_sync: found.isr_nodes.iter().map(|id| **id).collect(),
            start_offset: starts.get(&key).copied(),
            end_offset: ends.get(&key).copied(),
            size_bytes: sizes.get(&key).copied(),
        });
        let (name, is_internal) = (topic_name(topic).to_owned(), topic.is_internal);
        Topic { name, is_internal, partitions: partitions.collect(), ..Default::default() }
    };
    Ok(topics.iter().map(view).collect())
}

fn records(partition: &Partition) -> Option<i64> {
    Some(partition.end_offset? - partition.start_offset?)
}

fn summary(topic: &Topic) -> TopicSummary {
    TopicSummary {
        name: topic.name.clone(),
        is_internal: topic.is_internal,
        partitions: topic.partitions.len(),
        records: topic.partitions.iter().filter_map(records).sum(),
        size_bytes: topic.partitions.iter().filter_map(|partition| partition.size_bytes).sum(),
    }
}

fn size(bytes: u64) -> String {
    match bytes.max(1).ilog2() / 10 {
        0 => format!("{bytes} B"),
        power => format!("{:.1} {}iB", bytes as f64 / 1024f64.powi(power as i32), b" KMGTPE"[power as usize] as char),
    }
}

fn list_text(list: &TopicList) -> String {
    if list.topics.is_empty() {
        return "No topics. `kohort topic create NAME` makes one.\n".to_owned();
    }
    let row = |topic: &TopicSummary| {
        [(&topic.name).into(), Cell::of(topic.partitions), Cell::of(topic.records), size(topic.size_bytes).into()]
    };
    table(["TOPIC", "PARTITIONS", "RECORDS", "SIZE"], list.topics.iter().map(row))
}

fn topic_text(topic: &Topic) -> String {
    let total = summary(topic);
    let (partitions, records_held) = (count(total.partitions, "partition"), count(total.records as usize, "record"));
    let name = Cell::from(&topic.name).styled(BOLD);
    let mut text = format!("Topic {name}: {partitions}, {records_held}, {}\n\n", size(total.size_bytes));
    if !topic.configs.is_empty() {
        text += &table(["CONFIG", "VALUE"], topic.configs.iter().map(|(name, value)| [name.into(), value.into()]));
        text += "\n";
    }
    let row = |partition: &Partition| {
        [
            Cell::of(partition.partition),
            Cell::or_dash(partition.leader),
            commas(&partition.replicas).into(),
            commas(&partition.in_sync).into(),
            Cell::or_dash(partition.start_offset),
            Cell::or_dash(partition.end_offset),
            Cell::or_dash(records(partition)),
            Cell::or_dash(partition.size_bytes.map(size)),
        ]
    };
    let headings = ["PARTITION", "LEADER", "REPLICAS", "IN SYNC", "START", "END", "RECORDS", "SIZE"];
    text + &table(headings, topic.partitions.iter().map(row))
}
