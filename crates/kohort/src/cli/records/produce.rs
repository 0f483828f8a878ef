//! `kohort produce`

use std::io::IsTerminal;

use anyhow::{Context, Result};
use bytes::Bytes;
use kohort_client::{Codec, Producer, Record};
use kohort_groups::diagnosis::words::count;

use super::{feed, parse_codec, parse_separator};
use crate::cli::flags::parse_pair;
use crate::cli::output::{escape, note, print_json};
use crate::cli::remote::{Brokers, or_needs};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo hello | kohort produce orders
  kohort produce orders --key-separator : <orders.txt")]
pub struct Arguments {
    /// The topic's name
    topic: String,
    /// The key of every record
    #[arg(short, long)]
    key: Option<String>,
    /// Each line is a key, this text, and a value. Keys are placed as by Kafka's Java client
    #[arg(short = 'K', long, value_name = "TEXT", conflicts_with = "key", value_parser = parse_separator)]
    key_separator: Option<String>,
    /// A key or value that is this text is null, as for a tombstone
    #[arg(long, value_name = "TEXT")]
    null: Option<String>,
    /// A header for every record; may be repeated
    #[arg(short = 'H', long = "header", value_name = "KEY=VALUE", value_parser = parse_pair)]
    headers: Vec<(String, String)>,
    /// Write to this partition, whatever the key
    #[arg(short, long)]
    partition: Option<i32>,
    /// none, gzip, snappy, lz4 or zstd
    #[arg(long, value_name = "CODEC", default_value = "none", value_parser = parse_codec)]
    compression: Codec,
    /// Print the number of records as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    brokers: Brokers,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { topic, key, key_separator, null, headers, partition, compression, json, brokers } = arguments;
    let needs = format!("Write on topic {topic:?}");
    let producer = Producer::new(&brokers.client()?, &topic, true).await;
    let mut producer = producer.map_err(|error| or_needs(error, &format!("{needs}, and Create if it is new")))?;
    (producer.codec, producer.partition) = (compression, partition);
    let (key, headers) = (key.map(Bytes::from), headers.into_iter().map(|(key, value)| (key, Some(value.into()))));
    let headers: Vec<_> = headers.collect();
    let parse = move |mut line: Bytes| {
        let key = match &key_separator {
            Some(separator) => feed::unless_null(
                feed::take_field(&mut line, separator)
                    .with_context(|| format!("it has no {separator:?} after a key"))?,
                null.as_deref(),
            ),
            None => key.clone(),
        };
        Ok(Record { key, value: feed::unless_null(line, null.as_deref()), headers: headers.clone() })
    };
    if std::io::stdin().is_terminal() {
        note("Each line is a record. Ctrl-D ends.");
    }
    let records = feed::lines(&mut producer, parse, || ()).await.map_err(|error| or_needs(error, &needs))?;
    if json {
        return print_json(&serde_json::json!({"topic": topic, "records": records}));
    }
    if std::io::stderr().is_terminal() {
        note(&format!("Wrote {} to {}.", count(records, "record"), escape(&topic)));
    }
    Ok(())
}
