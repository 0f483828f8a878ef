//! `kohort consume`

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use kohort_client::{Consumed, GroupProtocol, Membership, Position, Record};
use kohort_views::{Header, Payload};

use super::follow::{self, Start, Topics, Wanted};
use super::{parse_protocol, parse_separator};
use crate::cli::flags::parse_seconds;
use crate::cli::output::{escape, escape_bytes, note, time};
use crate::cli::remote::{Brokers, or_needs};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kohort consume orders                  # what comes from now on
  kohort consume orders --until-end      # what is there
  kohort consume orders --group billing --from-beginning --json")]
pub struct Arguments {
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

pub async fn run(arguments: Arguments) -> Result<()> {
    let client = arguments.brokers.client()?;
    let group = arguments.group.as_ref().map(|group| format!(" and on group {group:?}")).unwrap_or_default();
    let denied = |error| or_needs(error, &format!("Read on topic {:?}{group}", arguments.topic));
    let found = client.topic(&arguments.topic).await.map_err(denied)?;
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
    follow::run(&client, wanted, |record, out| arguments.write(record, out)).await.outcome.map_err(denied)
}

impl Arguments {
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
