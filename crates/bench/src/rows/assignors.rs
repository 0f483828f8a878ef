//! Times the assignors alone, after one member joins a large settled group. Kohort's are the ones built into this
//! program; Kafka's are called by a Java program, which reads the same groups from a file.

use std::fs;
use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kohort_groups::assignors::{self, GroupSpec, MemberSpec};

use super::consumer_groups::{LARGE_GROUP_MEMBERS, LARGE_GROUP_PARTITIONS};
use crate::bench::Bench;
use crate::brokers::{Kind, kafka, output_of, scratch_dir};
use crate::figure::{Figure, Target, Unit, commas, elapsed_ms};
use crate::options::Options;

const JAVA_SOURCE: &str = include_str!("../../java/AssignorTiming.java");
const ASSIGNORS: [&str; 2] = ["uniform", "range"];
const TOPICS: u32 = 100;

/// Member `m` has subscription `m` modulo their number.
struct Case {
    assignor: &'static str,
    shape: &'static str,
    members: usize,
    partitions_each: usize,
    subscriptions: Vec<Vec<u32>>,
}

pub fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    bench.stop_broker()?;
    let options = bench.options;
    let cases = cases(options);
    let times_ms = match &bench.peer.kind {
        Kind::Kafka { class_path } => time_kafka(class_path, &cases, options)?,
        _ => cases.iter().map(|case| time_kohort(case, options.run_time / 4)).collect::<Result<_>>()?,
    };
    ensure!(times_ms.len() == cases.len(), "{} of {} cases were timed", times_ms.len(), cases.len());
    let figures = cases.iter().zip(times_ms).map(|(case, time_ms)| {
        let (partitions, members) = (commas(case.partitions_each * TOPICS as usize), commas(case.members));
        let work = format!("`{}`, {partitions} partitions to {members} members, {}", case.assignor, case.shape);
        Figure::new(work, time_ms, Unit::Milliseconds).target(Target::TimesKafka(2.0))
    });
    Ok(figures.collect())
}

fn cases(options: &Options) -> Vec<Case> {
    let windows = |count: u32, width: u32| {
        let window = |number| (0..width).map(|step| (number * TOPICS / count + step) % TOPICS).collect();
        (0..count).map(window).collect::<Vec<_>>()
    };
    let members = options.scaled(LARGE_GROUP_MEMBERS);
    let mut rng = fastrand::Rng::with_seed(0);
    let shapes = [
        ("equal subscriptions", windows(1, TOPICS)),
        ("5 separate subscriptions", windows(5, TOPICS / 5)),
        ("10 overlapping subscriptions", windows(10, TOPICS / 2)),
        ("10 random topics each", (0..members).map(|_| rng.choose_multiple(0..TOPICS, 10)).collect()),
    ];
    let partitions_each = options.scaled(LARGE_GROUP_PARTITIONS).div_ceil(TOPICS as usize);
    let cases = ASSIGNORS.into_iter().flat_map(|assignor| {
        shapes.clone().map(|(shape, subscriptions)| Case { assignor, shape, members, partitions_each, subscriptions })
    });
    cases.collect()
}

fn time_kohort(case: &Case, time: Duration) -> Result<f64> {
    let assignor = assignors::by_name(case.assignor).context("no such assignor")?;
    let member = |number| MemberSpec { subscription: (number % case.subscriptions.len()) as u32, current: Vec::new() };
    let mut group = GroupSpec {
        partition_counts: vec![case.partitions_each as u32; TOPICS as usize],
        subscriptions: case.subscriptions.clone(),
        members: (0..case.members - 1).map(member).collect(),
    };
    let settled = assignor.assign(&group);
    group.members.iter_mut().zip(settled).for_each(|(member, share)| member.current = share);
    group.members.push(member(case.members - 1));

    // Kafka's range assignor sorts the members itself. Kohort's leaves that to its caller, so the sort is added here.
    let ids_to_sort = if case.assignor == "range" { case.members } else { 0 };
    let ids: Vec<_> = (0..ids_to_sort).map(|_| format!("{:022x}", fastrand::u128(..1 << 88))).collect();
    let (started, mut best_ms) = (Instant::now(), f64::MAX);
    while best_ms == f64::MAX || started.elapsed() < time {
        let call_started = Instant::now();
        black_box(&mut Vec::from_iter(ids.iter().map(String::as_str))).sort_unstable();
        let _assignment = black_box(assignor.assign(&group));
        best_ms = best_ms.min(elapsed_ms(call_started));
    }
    Ok(best_ms)
}

fn time_kafka(class_path: &str, cases: &[Case], options: &Options) -> Result<Vec<f64>> {
    let describe = |Case { assignor, members, partitions_each, subscriptions, .. }: &Case| {
        let list = |topics: &Vec<u32>| topics.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let subscriptions: Vec<_> = subscriptions.iter().map(list).collect();
        format!("{assignor} {members} {partitions_each} {}\n", subscriptions.join(" "))
    };
    let dir = scratch_dir(options)?;
    let (source, input) = (dir.path().join("AssignorTiming.java"), dir.path().join("cases"));
    fs::write(&source, JAVA_SOURCE)?;
    fs::write(&input, cases.iter().map(describe).collect::<String>())?;
    let time_ms = (options.run_time * options.runs).as_millis().to_string();
    let output = output_of(kafka::java(class_path).arg(source).arg(input).arg(time_ms))?;
    Ok(output.lines().filter_map(|line| line.strip_prefix("best_ms=")).map(str::parse).collect::<Result<_, _>>()?)
}
