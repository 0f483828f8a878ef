//! `kohort group reset`

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use kohort_client::{Client, Offsets, Position, TopicPartition};
use kohort_groups::diagnosis::words::count;
use kohort_views::{OffsetChange, Protocol};

use super::gather;
use super::source::no_such_group;
use crate::cli::output::{Cell, print, print_json, table};
use crate::cli::topics::partitions_of;

#[derive(clap::Args)]
#[command(mut_group("Target", |group| group.required(true)))]
pub struct Arguments {
    /// The group's id
    group: String,
    /// By default, every partition for which the group has an offset; may be repeated
    #[arg(long = "topic", value_name = "TOPIC[:PARTITION,...]")]
    topics: Vec<String>,
    #[command(flatten)]
    target: Target,
    /// Make the change
    #[arg(long)]
    execute: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The flags are those of Kafka's own tool.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Target {
    /// To the first record that each partition still has
    #[arg(long)]
    to_earliest: bool,
    /// Past the last record
    #[arg(long)]
    to_latest: bool,
    /// Where it is, or past the last record if it has no offset
    #[arg(long)]
    to_current: bool,
    /// To this offset, or the nearest that exists
    #[arg(long, value_name = "OFFSET", allow_negative_numbers = true)]
    to_offset: Option<i64>,
    /// Forwards by this many records, or back if it is negative
    #[arg(long, value_name = "RECORDS", allow_negative_numbers = true)]
    shift_by: Option<i64>,
    /// To the first record from this time on, such as 2026-01-31T14:00:00; in UTC unless it says otherwise
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to_datetime: Option<i64>,
    /// To the first record from this long ago on, such as 90m or PT1H30M
    #[arg(long, value_name = "DURATION", value_parser = parse_time_ago)]
    by_duration: Option<i64>,
}

fn parse_time(text: &str) -> Result<i64, &'static str> {
    let in_utc =
        || Ok::<_, jiff::Error>(text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::UTC)?.timestamp());
    let time = text.parse::<Timestamp>().or_else(|_| in_utc());
    time.map(Timestamp::as_millisecond).map_err(|_| "write it as 2026-01-31T14:00:00, with Z or +01:00 if you like")
}

fn parse_time_ago(text: &str) -> Result<i64, &'static str> {
    let time =
        text.parse::<Span>().and_then(|span| Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(span.abs()));
    time.map(|time| time.timestamp().as_millisecond()).map_err(|_| "write it as 90m, 2d or PT1H30M")
}

/// The partitions that each `TOPIC` or `TOPIC:0,1` names.
pub async fn partitions(client: &Client, scopes: &[String]) -> Result<Vec<TopicPartition>> {
    let mut partitions = BTreeSet::new();
    for scope in scopes {
        let (name, numbers) = scope.split_once(':').map_or((&**scope, None), |(name, numbers)| (name, Some(numbers)));
        let topic = client.topic(name).await?;
        partitions.extend(partitions_of(&topic).filter(|_| numbers.is_none()));
        for number in numbers.iter().flat_map(|numbers| numbers.split(',')) {
            let count = topic.partitions.len() as i32;
            let found = number.trim().parse().ok().filter(|number| (0..count).contains(number));
            let missing = || format!("topic {name:?} has no partition {number:?}: they go from 0 to {}", count - 1);
            partitions.insert((name.to_owned(), found.with_context(missing)?));
        }
    }
    Ok(partitions.into_iter().collect())
}

/// With no `scopes`, it is for every partition that has an offset.
pub async fn plan(client: &Client, group: &str, scopes: &[String], target: &Target) -> Result<Vec<OffsetChange>> {
    let committed = client.committed(group).await?;
    let chosen =
        if scopes.is_empty() { committed.keys().cloned().collect() } else { partitions(client, scopes).await? };
    let (starts, ends) =
        (client.offsets(&chosen, Position::Start).await?, client.offsets(&chosen, Position::End).await?);
    let timed = match target.to_datetime.or(target.by_duration) {
        Some(at_ms) => client.offsets(&chosen, Position::Time(at_ms)).await?,
        None => Offsets::new(),
    };
    let change = |key: TopicPartition| {
        let name = || format!("{}-{}", key.0, key.1);
        let (&start, &end) =
            starts.get(&key).zip(ends.get(&key)).with_context(|| format!("{} has no offsets", name()))?;
        let from = committed.get(&key).copied();
        let to = match (target.to_offset, target.shift_by) {
            (Some(offset), _) => offset,
            (_, Some(records)) => from
                .with_context(|| format!("the group has no offset to shift for {}", name()))?
                .saturating_add(records),
            _ if target.to_earliest => start,
            _ if target.to_current => from.unwrap_or(end),
            _ => timed.get(&key).copied().unwrap_or(end),
        };
        Ok(OffsetChange { from, to: to.min(end).max(start), topic: key.0, partition: key.1 })
    };
    chosen.into_iter().map(change).collect()
}

pub async fn execute(client: &Client, group: &str, changes: &[OffsetChange]) -> Result<()> {
    let offsets = changes.iter().map(|change| ((change.topic.clone(), change.partition), change.to));
    client.commit(group, &offsets.collect()).await
}

pub async fn run(client: &Client, arguments: Arguments) -> Result<()> {
    let Arguments { group, topics, target, execute: is_executed, json } = arguments;
    let view = gather::membership(client, &group).await?;
    let members = view.as_ref().map(|view| view.members.len());
    ensure!(members.is_some() || !topics.is_empty(), no_such_group(&group));
    let changes = plan(client, &group, &topics, &target).await?;
    ensure!(!changes.is_empty(), "group {group:?} has no offsets. Say with --topic which to set");
    let obstacle = members.filter(|members| *members > 0).map(|members| {
        format!("The group has {}, which would commit over a reset. Stop its consumers first", count(members, "member"))
    });
    if is_executed {
        ensure!(obstacle.is_none(), "nothing was changed. {}", obstacle.unwrap_or_default());
        execute(client, &group, &changes).await?;
    }
    if json {
        return print_json(&serde_json::json!({"group": group, "is_executed": is_executed, "offsets": changes}));
    }
    let row = |change: &OffsetChange| {
        let effect = change.from.map(|from| match change.to - from {
            0 => "none".to_owned(),
            skipped @ 1.. => format!("skips {}", count(skipped as usize, "record")),
            back => format!("repeats {}", count(back.unsigned_abs() as usize, "record")),
        });
        let (from, to) = (Cell::or_dash(change.from), Cell::of(change.to));
        [(&change.topic).into(), Cell::of(change.partition), from, to, Cell::or_dash(effect)]
    };
    let ending = match (is_executed, obstacle, members) {
        (true, ..) => format!("Reset {}.", count(changes.len(), "offset")),
        (_, Some(obstacle), _) => format!("This is a preview. {obstacle}, then add --execute."),
        (.., None) => "This is a preview. There is no such group yet: --execute creates it.".to_owned(),
        _ => "This is a preview. Add --execute to make the change.".to_owned(),
    };
    let caution = match view.map(|view| view.protocol) {
        Some(Protocol::SelfAssigned) => {
            "The group is self-assigned, so its consumers cannot be seen. One that still runs commits over a reset.\n"
        }
        _ => "",
    };
    print(&format!(
        "{}\n{ending}\n{caution}",
        table(["TOPIC", "PARTITION", "FROM", "TO", "EFFECT"], changes.iter().map(row))
    ))
}
