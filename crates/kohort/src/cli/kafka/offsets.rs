//! `kafka-get-offsets`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use kohort_client::{Position, TopicPartition, topic_name};

use super::topics::include_list;
use super::{Admin, PATIENCE};
use crate::cli::output::{escape, print};

/// Show an offset of each partition.
#[derive(clap::Args)]
#[command(mut_arg("bootstrap_server", |flag| flag.alias("broker-list")))]
pub struct Arguments {
    #[command(flatten)]
    admin: Admin,
    /// A name or a regular expression
    #[arg(long, default_value = ".*")]
    topic: String,
    /// Only these partitions, with commas between them
    #[arg(long, value_delimiter = ',')]
    partitions: Vec<i32>,
    /// latest or -1, earliest or -2, or milliseconds since the Unix epoch
    #[arg(long, default_value = "latest", allow_negative_numbers = true, value_parser = parse_time)]
    time: Position,
    /// Leave out internal topics
    #[arg(long)]
    exclude_internal_topics: bool,
}

fn parse_time(text: &str) -> Result<Position, &'static str> {
    match (text, text.parse::<i64>()) {
        ("latest" | "-1", _) => Ok(Position::End),
        ("earliest" | "-2", _) => Ok(Position::Start),
        (_, Ok(at_ms @ 0..)) => Ok(Position::Time(at_ms)),
        _ => Err("Kohort's tool takes latest or -1, earliest or -2, or milliseconds since the Unix epoch"),
    }
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let (client, pattern) = (arguments.admin.client(PATIENCE)?, include_list(&arguments.topic)?);
    let mut topics = client.metadata(None).await?.topics;
    topics.retain(|topic| pattern.is_match(topic_name(topic)));
    topics.retain(|topic| !(arguments.exclude_internal_topics && topic.is_internal));
    let partitions: Vec<TopicPartition> = topics
        .iter()
        .flat_map(|topic| topic.partitions.iter().map(move |it| (topic_name(topic).to_owned(), it.partition_index)))
        .filter(|(_, number)| arguments.partitions.is_empty() || arguments.partitions.contains(number))
        .collect();
    ensure!(!partitions.is_empty(), "Could not match any topic-partitions with the specified filters");
    let mut offsets: Vec<_> = client.offsets(&partitions, arguments.time).await?.into_iter().collect();
    // Kafka's tool sorts them as text, so 10 comes before 2.
    offsets.sort_by_cached_key(|((topic, number), _)| format!("{topic}-{number}"));
    let lines = offsets.iter().map(|((topic, number), offset)| format!("{}:{number}:{offset}\n", escape(topic)));
    print(&lines.collect::<Vec<_>>().concat())?;
    Ok(ExitCode::SUCCESS)
}
