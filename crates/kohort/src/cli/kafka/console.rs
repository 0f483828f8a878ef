//! `kafka-console-producer` and `kafka-console-consumer`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use kohort_client::{Codec, Membership, Position, Producer};

use super::formats::{Formatter, LineReader};
use super::topics::include_list;
use super::{PATIENCE, connect};
use crate::cli::flags::{parse_addresses, parse_pair};
use crate::cli::output::{note, print};
use crate::cli::records::follow::{self, Start, Topics, Wanted};
use crate::cli::records::{feed, parse_codec, parse_protocol};
use crate::cli::remote::Properties;

/// A console consumer waits for its broker for as long as it runs.
const FOREVER: Duration = Duration::from_secs(10 * 365 * 86_400);

#[derive(clap::Args)]
struct Connection {
    /// Any broker; several may be given with commas between them
    #[arg(long, alias = "broker-list", value_name = "HOST:PORT", value_parser = parse_addresses)]
    bootstrap_server: String,
    /// A client properties file
    #[arg(long, aliases = ["producer.config", "consumer.config"], value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// A client's setting; may be repeated
    #[arg(long, aliases = ["producer-property", "consumer-property"], value_name = "KEY=VALUE", value_parser = parse_pair)]
    command_property: Vec<(String, String)>,
}

/// Write each line of stdin to a topic.
#[derive(clap::Args)]
pub struct ProducerArguments {
    #[command(flatten)]
    connection: Connection,
    /// The topic to write to
    #[arg(long)]
    topic: String,
    /// parse.key, key.separator, parse.headers, headers.delimiter, headers.separator, headers.key.separator,
    /// null.marker or ignore.error; may be repeated
    #[arg(long, alias = "property", value_name = "KEY=VALUE", value_parser = parse_pair)]
    reader_property: Vec<(String, String)>,
    /// A file of those
    #[arg(long, value_name = "FILE")]
    reader_config: Option<PathBuf>,
    /// none, gzip, snappy, lz4 or zstd
    #[arg(long, value_name = "CODEC", num_args = 0..=1, default_missing_value = "gzip", value_parser = parse_codec)]
    compression_codec: Option<Codec>,
    /// How long to wait for a broker
    #[arg(long, value_name = "MS")]
    max_block_ms: Option<u32>,
    /// Without effect: every record waits for all replicas
    #[arg(long)]
    sync: bool,
    /// Tuning, without effect, as are --request-timeout-ms, --timeout, --batch-size, --message-send-max-retries and
    /// --retry-backoff-ms
    #[arg(long = "request-required-acks", value_name = "ACKS", allow_negative_numbers = true)]
    #[arg(aliases = ["request-timeout-ms", "timeout", "batch-size", "message-send-max-retries", "retry-backoff-ms"])]
    tuning: Vec<String>,
}

/// Print a topic's records.
#[derive(clap::Args)]
pub struct ConsumerArguments {
    #[command(flatten)]
    connection: Connection,
    /// The topic to read
    #[arg(long, required_unless_present = "include")]
    topic: Option<String>,
    /// A regular expression for the topics to read
    #[arg(long, alias = "whitelist", conflicts_with_all = ["topic", "partition"])]
    include: Option<String>,
    /// Start at the first record, unless the group has an offset
    #[arg(long)]
    from_beginning: bool,
    /// Read only this partition
    #[arg(long, conflicts_with = "group")]
    partition: Option<i32>,
    /// A number, earliest or latest
    #[arg(long, requires = "partition", conflicts_with = "from_beginning")]
    offset: Option<Start>,
    /// Read as a member of this group, and commit
    #[arg(long)]
    group: Option<String>,
    /// Stop after this many records
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    max_messages: Option<i64>,
    /// Stop when no record has come for this long
    #[arg(long, value_name = "MS", allow_negative_numbers = true)]
    timeout_ms: Option<i32>,
    /// By default, read_uncommitted
    #[arg(long, value_parser = ["read_committed", "read_uncommitted"])]
    isolation_level: Option<String>,
    /// print.timestamp, print.partition, print.offset, print.headers, print.key, print.value, key.separator,
    /// line.separator, headers.separator, null.literal, key.deserializer or value.deserializer; may be repeated
    #[arg(long, alias = "property", value_name = "KEY=VALUE", value_parser = parse_pair)]
    formatter_property: Vec<(String, String)>,
    /// A file of those
    #[arg(long, value_name = "FILE")]
    formatter_config: Option<PathBuf>,
    /// Only DefaultMessageFormatter
    #[arg(long, value_name = "CLASS")]
    formatter: Option<String>,
    /// Kafka's String, ByteArray, Integer or Long deserializer
    #[arg(long, value_name = "CLASS")]
    key_deserializer: Option<String>,
    /// The same, for values
    #[arg(long, value_name = "CLASS")]
    value_deserializer: Option<String>,
    /// Pass over a record that cannot be deserialized
    #[arg(long)]
    skip_message_on_error: bool,
}

impl Connection {
    fn properties(&self) -> Result<Properties> {
        Properties::read(self.command_config.as_deref(), &self.command_property)
    }
}

pub async fn produce(arguments: ProducerArguments) -> Result<ExitCode> {
    let properties = arguments.connection.properties()?;
    let reader = LineReader::new(&Properties::read(arguments.reader_config.as_deref(), &arguments.reader_property)?)?;
    let configured = properties.get("compression.type").map(parse_codec).transpose().map_err(|why| anyhow!(why))?;
    let patience = arguments.max_block_ms.map(|ms| Duration::from_millis(ms.into()));
    let patience = patience.or(properties.duration("max.block.ms")?).unwrap_or(PATIENCE);
    let client = connect(&properties, &arguments.connection.bootstrap_server, patience)?;
    let mut producer = Producer::new(&client, &arguments.topic, true).await?;
    producer.codec = arguments.compression_codec.or(configured).unwrap_or(Codec::None);
    let is_typed = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    feed::lines(&mut producer, move |line| reader.parse(line), || _ = is_typed.then(|| print(">"))).await?;
    Ok(ExitCode::SUCCESS)
}

pub async fn consume(mut arguments: ConsumerArguments) -> Result<ExitCode> {
    let properties = arguments.connection.properties()?;
    let is_default = arguments.formatter.as_ref().is_none_or(|class| class.ends_with(".DefaultMessageFormatter"));
    ensure!(is_default, "Kohort's console consumer runs no Java, and has only DefaultMessageFormatter");
    for (name, class) in [("key", &arguments.key_deserializer), ("value", &arguments.value_deserializer)] {
        arguments.formatter_property.extend(class.clone().map(|class| (format!("{name}.deserializer"), class)));
    }
    let formatter =
        Formatter::new(Properties::read(arguments.formatter_config.as_deref(), &arguments.formatter_property)?)?;
    let wanted = wanted(&arguments, &properties)?;
    let client = connect(&properties, &arguments.connection.bootstrap_server, FOREVER)?;
    let write = |record: &_, out: &mut Vec<u8>| match formatter.write(record, out) {
        Err(error) if arguments.skip_message_on_error => {
            note(&format!("ERROR Skipping a message: {error:#}"));
            Ok(())
        }
        outcome => outcome,
    };
    let ending = follow::run(&client, wanted, write).await;
    note(&format!("Processed a total of {} messages", ending.records));
    // As a JVM that a signal has ended.
    ending.outcome.map(|()| ending.signal.map_or(0, |signal| 128 + signal.as_raw_value() as u8).into())
}

fn wanted(arguments: &ConsumerArguments, properties: &Properties) -> Result<Wanted> {
    let is_from_start = arguments.from_beginning || properties.get("auto.offset.reset") == Some("earliest");
    let isolation = arguments.isolation_level.as_deref().or(properties.get("isolation.level"));
    let group = arguments.group.as_deref().or(properties.get("group.id")).filter(|_| arguments.partition.is_none());
    let membership = group.map(|group| {
        let usual = Membership::new(group, &[]);
        let protocol = properties.get("group.protocol").map(parse_protocol).transpose().map_err(|why| anyhow!(why))?;
        anyhow::Ok(Membership {
            protocol: protocol.unwrap_or_default(),
            instance_id: properties.get("group.instance.id").map(str::to_owned),
            assignor: properties.get("group.remote.assignor").map(str::to_owned),
            session_timeout: properties.duration("session.timeout.ms")?.unwrap_or(usual.session_timeout),
            rebalance_timeout: properties.duration("max.poll.interval.ms")?.unwrap_or(usual.rebalance_timeout),
            ..usual
        })
    });
    Ok(Wanted {
        topics: match &arguments.include {
            Some(pattern) => Topics::Matching(include_list(pattern)?),
            None => Topics::Awaited(arguments.topic.clone().context("give --topic or --include")?),
        },
        partition: arguments.partition,
        start: arguments.offset.unwrap_or(Start::At(if is_from_start { Position::Start } else { Position::End })),
        membership: membership.transpose()?,
        commits: properties.flag("enable.auto.commit").unwrap_or(true),
        is_read_committed: isolation.is_some_and(|level| level.eq_ignore_ascii_case("read_committed")),
        max_records: arguments.max_messages.and_then(|count| count.try_into().ok()),
        idle_timeout: arguments.timeout_ms.and_then(|ms| ms.try_into().ok()).map(Duration::from_millis),
        stops_at_end: false,
    })
}
