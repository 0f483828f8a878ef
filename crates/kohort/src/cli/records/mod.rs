//! `kohort produce` and `kohort consume`

pub mod feed;
pub mod follow;

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use follow::{Start, Topics, Wanted};
use kohort_client::{Codec, Consumed, GroupProtocol, Membership, Position, Producer, Record};
use kohort_groups::diagnosis::words::count;
use kohort_views::{Header, Payload};
use regex::Regex;

use super::flags::{parse_pair, parse_seconds};
use super::output::{escape, escape_bytes, note, print_json, time};
use super::remote::Brokers;

/// Write each line of stdin to a topic, as a record.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo hello | kohort produce orders
  kohort produce orders --key-separator : <orders.txt")]
pub struct ProduceArguments {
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

/// Print a topic's records, a line each.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kohort consume orders                  # what comes from now on
  kohort consume orders --until-end      # what is there
  kohort consume orders --group billing --from-beginning --json")]
pub struct ConsumeArguments {
    /// The topic's name
    topic: String,
    /// Start at the first record, unless the group has an offset
    #[arg(long)]
    from_beginning: bool,
    /// Start each partition at this offset, at `earliest` or `latest`, or with -N that far before its end
    #[arg(short, long, allow_negative_numbers = true, conflicts_with_all = ["from_beginning", "group"])]
    offset: Option<Start>,
    /// Read only this partition
    #[arg(short, long, conflicts_with = "group")]
    partition: Option<i32>,
    /// Read as a member of this group, and commit what has been printed
    #[arg(short, long)]
    group: Option<String>,
    /// classic, or consumer for KIP-848
    #[arg(long, value_name = "PROTOCOL", requires = "group", value_parser = parse_protocol)]
    group_protocol: Option<GroupProtocol>,
    /// Also print the records of open and aborted transactions
    #[arg(long)]
    read_uncommitted: bool,
    /// Stop after this many records
    #[arg(short = 'n', long, value_name = "COUNT")]
    max_messages: Option<usize>,
    /// Stop at what was the end when it began. It then starts at the first record by default
    #[arg(short = 'e', long)]
    until_end: bool,
    /// Stop when no record has come for this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    until_idle: Option<Duration>,
    /// Print each record's key and this text before its value
    #[arg(short = 'K', long, value_name = "TEXT", value_parser = parse_separator)]
    key_separator: Option<String>,
    /// Print each record's time, partition, offset, headers and key too
    #[arg(short, long, conflicts_with = "key_separator")]
    verbose: bool,
    /// Print the bytes as they are, control characters too
    #[arg(long)]
    raw: bool,
    /// Print each record as a line of JSON
    #[arg(long, conflicts_with_all = ["raw", "verbose", "key_separator"])]
    json: bool,
    #[command(flatten)]
    brokers: Brokers,
}

/// A shell makes a tab hard to type.
fn parse_separator(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("it cannot be empty") } else { Ok(text.replace("\\t", "\t")) }
}

pub fn parse_codec(name: &str) -> Result<Codec, &'static str> {
    let found = Codec::ALL.into_iter().find(|codec| format!("{codec:?}").eq_ignore_ascii_case(name.trim()));
    found.ok_or("the codecs are none, gzip, snappy, lz4 and zstd")
}

pub fn parse_protocol(name: &str) -> Result<GroupProtocol, &'static str> {
    match &*name.to_lowercase() {
        "classic" => Ok(GroupProtocol::Classic),
        "consumer" => Ok(GroupProtocol::Consumer),
        _ => Err("the group protocols are classic and consumer"),
    }
}

/// Kafka matches a topic's whole name.
pub fn whole_name(pattern: &str) -> Result<Regex> {
    Regex::new(&format!("^(?:{pattern})$")).ok().with_context(|| format!("{pattern:?} is not a regular expression"))
}

pub async fn produce(arguments: ProduceArguments) -> Result<()> {
    let ProduceArguments { topic, key, key_separator, null, headers, partition, compression, json, brokers } =
        arguments;
    let mut producer = Producer::new(&brokers.client()?, &topic, true).await?;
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
    let records = feed::lines(&mut producer, parse, || ()).await?;
    if json {
        return print_json(&serde_json::json!({"topic": topic, "records": records}));
    }
    if std::io::stderr().is_terminal() {
        note(&format!("Wrote {} to {}.", count(records, "record"), escape(&topic)));
    }
    Ok(())
}

pub async fn consume(arguments: ConsumeArguments) -> Result<()> {
    let client = arguments.brokers.client()?;
    let found = client.topic(&arguments.topic).await?;
    let last = found.partitions.len() as i32 - 1;
    if let Some(missing) = arguments.partition.filter(|partition| !(0..=last).contains(partition)) {
        anyhow::bail!("topic {:?} has no partition {missing}: they go from 0 to {last}", arguments.topic);
    }
    let is_from_start = arguments.from_beginning || arguments.until_end;
    let start = arguments.offset.unwrap_or(Start::At(if is_from_start { Position::Start } else { Position::End }));
    if start == Start::At(Position::End) && arguments.group.is_none() && std::io::stdout().is_terminal() {
        note("Waiting for new records. --from-beginning shows the earlier ones too.");
    }
    let protocol = arguments.group_protocol.unwrap_or_default();
    let wanted = Wanted {
        topics: Topics::Named(arguments.topic.clone()),
        partition: arguments.partition,
        start,
        membership: arguments.group.as_ref().map(|group| Membership { protocol, ..Membership::new(group, &[]) }),
        commits: true,
        is_read_committed: !arguments.read_uncommitted,
        max_records: arguments.max_messages,
        idle_timeout: arguments.until_idle,
        stops_at_end: arguments.until_end,
    };
    follow::run(&client, wanted, |record, out| arguments.write(record, out)).await.outcome
}

impl ConsumeArguments {
    fn write(&self, consumed: &Consumed, out: &mut Vec<u8>) -> Result<()> {
        let Record { key, value, headers } = &consumed.record;
        let field = |bytes: &Option<Bytes>, out: &mut Vec<u8>| match bytes {
            None => out.extend_from_slice(b"null"),
            Some(bytes) if self.raw => out.extend_from_slice(bytes),
            Some(bytes) => escape_bytes(bytes, out),
        };
        if self.json {
            return Ok(writeln!(out, "{}", escape(&serde_json::to_string(&view(consumed))?))?);
        }
        if self.verbose {
            write!(out, "{}  {}@{}  ", time(consumed.at_ms), consumed.partition, consumed.offset)?;
            for (name, value) in headers {
                write!(out, "[{}=", escape(name))?;
                field(value, out);
                out.extend_from_slice(b"]  ");
            }
        }
        if let Some(separator) = self.key_separator.as_deref().or(self.verbose.then_some("  ")) {
            field(key, out);
            out.extend_from_slice(separator.as_bytes());
        }
        field(value, out);
        Ok(writeln!(out)?)
    }
}

fn view(consumed: &Consumed) -> kohort_views::Record {
    let payload = |bytes: &Option<Bytes>| {
        bytes.as_ref().map(|bytes| Payload {
            text: String::from_utf8_lossy(bytes).into(),
            size_bytes: bytes.len(),
            is_cut: false,
        })
    };
    let Consumed { partition, offset, at_ms, record, .. } = consumed;
    kohort_views::Record {
        partition: *partition,
        offset: *offset,
        at_ms: *at_ms,
        key: payload(&record.key),
        value: payload(&record.value),
        headers: record.headers.iter().map(|(key, value)| Header { key: key.clone(), value: payload(value) }).collect(),
    }
}
