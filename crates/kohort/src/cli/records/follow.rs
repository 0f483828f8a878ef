//! From a consumer to stdout.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use kohort_client::{
    Client, Consumed, Consumer, Membership, Offsets, Position, Reader, TopicPartition, check, topic_name,
};
use regex::Regex;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::cli::output::is_closed_pipe;
use crate::cli::topics::partitions_of;

const POLL_WAIT: Duration = Duration::from_millis(500);
/// How often it commits, and looks for new topics and partitions.
const CHORES: Duration = Duration::from_secs(1);
const CLOSE_PATIENCE: Duration = Duration::from_secs(10);

pub enum Topics {
    Named(String),
    /// A broker that creates topics on first use is let do so.
    Awaited(String),
    Matching(Regex),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    At(Position),
    /// A negative one counts back from the end.
    Offset(i64),
}

impl std::str::FromStr for Start {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_lowercase() {
            "earliest" => Ok(Self::At(Position::Start)),
            "latest" => Ok(Self::At(Position::End)),
            number => number.parse().map(Self::Offset).map_err(|_| "give a number, earliest or latest"),
        }
    }
}

pub struct Wanted {
    pub topics: Topics,
    pub partition: Option<i32>,
    pub start: Start,
    /// Its topics are filled in.
    pub membership: Option<Membership>,
    pub commits: bool,
    pub is_read_committed: bool,
    pub max_records: Option<usize>,
    pub idle_timeout: Option<Duration>,
    pub stops_at_end: bool,
}

pub struct Ending {
    pub records: usize,
    pub signal: Option<SignalKind>,
    pub outcome: Result<()>,
}

enum Source {
    Alone(Reader),
    InGroup(Box<Consumer>),
}

struct Follower<'a> {
    client: &'a Client,
    wanted: Wanted,
    source: Source,
    records: usize,
    /// When it last looked at the topics.
    looked_at: Option<Instant>,
    /// Where to stop. A partition that had nothing to read is left out.
    ends: Offsets,
}

/// However it ends, a group's offsets cover what reached stdout and no more.
pub async fn run(client: &Client, wanted: Wanted, write: impl Fn(&Consumed, &mut Vec<u8>) -> Result<()>) -> Ending {
    let source = match wanted.membership.clone() {
        Some(membership) => {
            let start = if let Start::At(position) = wanted.start { position } else { Position::End };
            let mut consumer = Consumer::new(client, membership, start);
            consumer.commits = wanted.commits;
            Source::InGroup(consumer.into())
        }
        None => Source::Alone(Reader::new(client)),
    };
    let mut follower = Follower { client, wanted, source, records: 0, looked_at: None, ends: Offsets::new() };
    follower.reader().is_read_committed = follower.wanted.is_read_committed;
    let caught = async |kind| signal(kind)?.recv().await.map(|()| kind).context("signals can no longer be caught");
    let stopped = tokio::select! {
        biased;
        kind = caught(SignalKind::interrupt()) => kind.map(Some),
        kind = caught(SignalKind::terminate()) => kind.map(Some),
        outcome = follower.follow(write) => outcome.map(|()| None),
    };
    let signal = stopped.as_ref().ok().copied().flatten();
    let mut outcome = stopped.map(drop).or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) });
    if let Source::InGroup(consumer) = &mut follower.source
        && follower.looked_at.is_some()
    {
        let closed = timeout(CLOSE_PATIENCE, consumer.close("the consumer is being closed")).await;
        outcome = outcome.and(closed.context("the group's coordinator did not answer").flatten());
    }
    Ending { records: follower.records, signal, outcome }
}

impl Follower<'_> {
    fn reader(&mut self) -> &mut Reader {
        match &mut self.source {
            Source::Alone(reader) => reader,
            Source::InGroup(consumer) => &mut consumer.reader,
        }
    }

    async fn follow(&mut self, write: impl Fn(&Consumed, &mut Vec<u8>) -> Result<()>) -> Result<()> {
        let mut idle_since = Instant::now();
        while self.wanted.max_records != Some(self.records) {
            let polled = match self.wanted.idle_timeout {
                Some(idle) => timeout_at(idle_since + idle, self.poll()).await.unwrap_or(Ok(None)),
                None => self.poll().await,
            };
            let Some(records) = polled? else { break };
            let room = self.wanted.max_records.map_or(usize::MAX, |most| most - self.records);
            let (taken, left) = records.split_at(room.min(records.len()));
            if taken.is_empty() {
                continue;
            }
            self.rewind(left);
            let after = self.reader().positions.clone();
            self.rewind(taken);
            let mut bytes = Vec::new();
            taken.iter().try_for_each(|record| write(record, &mut bytes))?;
            self.print(bytes).await?;
            self.reader().positions = after;
            self.records += taken.len();
            idle_since = Instant::now();
        }
        Ok(())
    }

    fn rewind(&mut self, records: &[Consumed]) {
        for run in records.chunk_by(|one, next| (&one.topic, one.partition) == (&next.topic, next.partition)) {
            self.reader().positions.insert((run[0].topic.to_string(), run[0].partition), run[0].offset);
        }
    }

    /// A reader such as `less` may take its time, and the member must stay in its group meanwhile.
    async fn print(&mut self, bytes: Vec<u8>) -> Result<()> {
        let mut writing = tokio::task::spawn_blocking(move || {
            let mut out = std::io::stdout().lock();
            out.write_all(&bytes).and_then(|()| out.flush()).context("cannot write the output")
        });
        let Source::InGroup(consumer) = &mut self.source else { return writing.await? };
        loop {
            tokio::select! {
                biased;
                written = &mut writing => return written?,
                () = sleep(consumer.member.until_heartbeat()) => consumer.member.heartbeat().await?,
            }
        }
    }

    /// Absent at the end.
    async fn poll(&mut self) -> Result<Option<Vec<Consumed>>> {
        let is_idle = self.reader().positions.is_empty();
        if self.looked_at.is_none_or(|at| at.elapsed() > CHORES || is_idle && at.elapsed() > CHORES / 10) {
            self.look_at_topics().await?;
            self.looked_at = Some(Instant::now());
            if let Source::InGroup(consumer) = &mut self.source
                && consumer.commits
            {
                consumer.commit().await?;
            }
        }
        if self.wanted.stops_at_end && self.is_at_end().await? {
            return Ok(None);
        }
        let wait = if is_idle || self.wanted.stops_at_end { CHORES / 10 } else { POLL_WAIT };
        match &mut self.source {
            Source::Alone(reader) => reader.poll(wait).await.map(Some),
            Source::InGroup(consumer) => consumer.poll(wait).await.map(Some),
        }
    }

    /// A member is at the end when its own partitions are, or without any, when its group is.
    async fn is_at_end(&mut self) -> Result<bool> {
        let mut positions = self.reader().positions.clone();
        if let Some(membership) = self.wanted.membership.as_ref().filter(|_| positions.is_empty()) {
            let committed = self.client.committed(&membership.group).await?;
            positions = self.ends.keys().map(|key| (key.clone(), committed.get(key).copied().unwrap_or(0))).collect();
        }
        Ok(positions.iter().all(|(partition, offset)| self.ends.get(partition).is_none_or(|end| offset >= end)))
    }

    async fn look_at_topics(&mut self) -> Result<()> {
        let client = self.client;
        let topics = match &self.wanted.topics {
            Topics::Named(name) => vec![client.topic(name).await?],
            Topics::Awaited(name) => {
                client.retry(|| async { client.try_metadata(Some(&[name]), true).await }).await?.topics
            }
            Topics::Matching(regex) => {
                let all = client.metadata(None).await?.topics.into_iter();
                all.filter(|topic| !topic.is_internal && regex.is_match(topic_name(topic))).collect()
            }
        };
        for topic in &topics {
            let is_final = |error: &anyhow::Error| kohort_client::refusal(error).is_some_and(|it| !it.is_retriable());
            let fault = check(topic.error_code).err().filter(is_final);
            fault.map_or(Ok(()), Err).with_context(|| format!("topic {:?}", topic_name(topic)))?;
        }
        let is_wanted = |(_, number): &TopicPartition| self.wanted.partition.is_none_or(|wanted| wanted == *number);
        let mut partitions: Vec<_> = topics.iter().flat_map(partitions_of).filter(is_wanted).collect();
        if self.wanted.stops_at_end && self.looked_at.is_none() {
            let end = if self.wanted.is_read_committed { Position::StableEnd } else { Position::End };
            let starts = client.offsets(&partitions, Position::Start).await?;
            self.ends = client.offsets(&partitions, end).await?;
            self.ends.retain(|partition, end| starts.get(partition) != Some(end));
        }
        let reader = match &mut self.source {
            Source::Alone(reader) => reader,
            Source::InGroup(consumer) => {
                consumer.member.subscribe(topics.iter().map(|topic| topic_name(topic).to_owned()).collect());
                return Ok(());
            }
        };
        let names: Vec<_> = topics.iter().filter(|topic| topic.error_code == 0).map(topic_name).collect();
        reader.positions.retain(|(topic, _), _| names.binary_search(&topic.as_str()).is_ok());
        partitions.retain(|partition| !reader.positions.contains_key(partition));
        // All of a partition that has appeared since the start is new.
        match if self.looked_at.is_some() { Start::At(Position::Start) } else { self.wanted.start } {
            Start::At(position) => reader.seek(&partitions, position).await?,
            Start::Offset(offset @ 0..) => reader.positions.extend(partitions.into_iter().map(|key| (key, offset))),
            Start::Offset(back) => {
                reader.seek(&partitions, Position::End).await?;
                reader.positions.values_mut().for_each(|offset| *offset = offset.saturating_add(back).max(0));
            }
        }
        Ok(())
    }
}
