//! Heartbeats and commits, flat out: a connection for each group, one request in flight on each.

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::messages::{HeartbeatRequest, OffsetCommitRequest};

use crate::bench::Bench;
use crate::figure::{Figure, Target};
use crate::floors::Floor;
use crate::load::{self, KnownGood, Lane, Script, Template};
use crate::wire::groups::Member;
use crate::wire::offsets::{self, Committed};
use crate::wire::{self, topics};

pub async fn heartbeats(bench: &mut Bench<'_>) -> Result<Figure> {
    let admin = &mut bench.shared_broker().await?;
    let topic = topics::create(admin, 1).await?;
    let mut lanes = groups(bench, 64, &topic, 1, Heartbeats::new).await?;
    let figure = best_rate(bench, "Heartbeats, 64 groups", &mut lanes).await?;
    topics::delete(admin, &topic).await?;
    Ok(figure.target(Target::TimesKafka(2.0)).floor(Floor::ManyRequests))
}

pub async fn commits(bench: &mut Bench<'_>, group_count: usize, partitions: usize, target: Target) -> Result<Figure> {
    let (work, floor) = match (group_count, partitions) {
        (1, _) => ("Commits, one at a time".to_owned(), Floor::SerialRequests),
        (_, 1) => (format!("Commits of 1 partition, {group_count} groups"), Floor::ManyRequests),
        _ => (format!("Commits of {partitions} partitions, {group_count} groups"), Floor::ManyRequests),
    };
    let admin = &mut bench.shared_broker().await?;
    let topic = bench.routes().create_topic(admin, partitions).await?;
    let mut lanes = committers(bench, group_count, &topic, partitions).await?;
    let figure = best_rate(bench, &work, &mut lanes).await?;
    for lane in &mut lanes {
        lane.script.committed.read_back(&mut lane.connection).await?;
    }
    topics::delete(admin, &topic).await?;
    Ok(figure.target(target).floor(floor))
}

async fn best_rate(bench: &Bench<'_>, work: &str, lanes: &mut [Lane<impl Script>]) -> Result<Figure> {
    let run = async |bench: &Bench<'_>| {
        let meter = bench.meter()?;
        let requests = load::drive(lanes, 1, bench.options.run_time).await?;
        Ok(Figure::request_rate(work, meter.stop(requests)?))
    };
    bench.best_run(run).await
}

/// Groups of one member, each on a connection of its own.
pub async fn groups<S>(
    bench: &Bench<'_>,
    count: usize,
    topic: &str,
    partitions: usize,
    script: impl Fn(Member) -> Result<S>,
) -> Result<Vec<Lane<S>>> {
    let name = wire::unique_name();
    load::all((0..count).map(async |number| {
        let group = format!("{name}-{number}");
        let mut connection = bench.routes().to_coordinator(&group).await?;
        let member = Member::found_group(&mut connection, group, topic, partitions).await?;
        Ok(Lane { connection, script: script(member)? })
    }))
    .await
}

pub async fn committers(bench: &Bench<'_>, count: usize, topic: &str, partitions: usize) -> Result<Vec<Lane<Commits>>> {
    let script = |member: Member| {
        let template = Template::new(&offsets::commit(&member, topic, partitions, Template::OFFSET))?;
        let committed = Committed { group: member.group, partitions, offset: 0 };
        Ok(Commits { template, committed, known: KnownGood::default() })
    };
    groups(bench, count, topic, partitions, script).await
}

pub struct Heartbeats {
    frame: Bytes,
    known: KnownGood,
}

impl Heartbeats {
    pub fn new(member: Member) -> Result<Self> {
        Ok(Self { frame: wire::encode(&member.heartbeat())?, known: KnownGood::default() })
    }
}

impl Script for Heartbeats {
    fn next_request(&mut self) -> &[u8] {
        &self.frame
    }

    fn check(&mut self, reply: Bytes) -> Result<()> {
        self.known.check::<HeartbeatRequest>(reply)
    }
}

/// Every commit moves the offsets on, so that no broker can skip it as a repeat.
pub struct Commits {
    template: Template,
    pub committed: Committed,
    known: KnownGood,
}

impl Script for Commits {
    fn next_request(&mut self) -> &[u8] {
        self.committed.offset += 1;
        self.template.at(self.committed.offset)
    }

    fn check(&mut self, reply: Bytes) -> Result<()> {
        self.known.check::<OffsetCommitRequest>(reply)
    }
}
