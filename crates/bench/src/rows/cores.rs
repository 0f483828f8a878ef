//! How much of a loaded broker's work is serial, and so how many cores it could use.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::{coordinator, throughput};
use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::figure::{Figure, Target, Unit};
use crate::load;
use crate::wire::records::Batch;
use crate::wire::topics;

/// The runtime's threads, among which every connection is a task of its own.
const WORKER: &str = "kohort";
const MOST_PERCENT: f64 = 40.0;

/// With fsync, since the journal then has a thread to itself. Without, it does less, and partly on the runtime's.
pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let admin = &mut bench.own_broker(Place::Anywhere, &[]).await?;
    let (bench, mut figures) = (&*bench, Vec::new());
    for partitions in [1, 50] {
        let topic = topics::create(admin, partitions).await?;
        let mut lanes = coordinator::committers(bench, 64, &topic, partitions).await?;
        let load = async || load::drive(&mut lanes, 1, bench.options.run_time).await.map(drop);
        figures.push(busiest_thread(bench, &format!("commits of {partitions}"), load).await?);
    }
    for (batch_kb, connections) in [(1, 16), (16, 8)] {
        let batch = Batch::random(batch_kb * 1000)?;
        let load = async || throughput::produce_once(bench, admin, &batch, connections).await.map(drop);
        figures.push(busiest_thread(bench, &format!("{batch_kb} kB produce"), load).await?);
    }
    Ok(figures)
}

async fn busiest_thread(bench: &Bench<'_>, work: &str, mut load: impl AsyncFnMut() -> Result<()>) -> Result<Figure> {
    let process = bench.process()?;
    load().await?;
    let before: BTreeMap<_, _> = process.threads()?.into_iter().map(|it| (it.id.as_raw_pid(), it.cpu_time)).collect();
    for _ in 0..bench.options.runs {
        load().await?;
    }
    let mut threads = process.threads()?;
    threads.iter_mut().for_each(|it| it.cpu_time -= before.get(&it.id.as_raw_pid()).copied().unwrap_or_default());
    let total = threads.iter().map(|thread| thread.cpu_time).sum::<Duration>().as_secs_f64();
    let shares = threads.iter().map(|thread| (thread.name.as_str(), 100.0 * thread.cpu_time.as_secs_f64() / total));
    eprintln!("  {work}: {:.0?}", shares.clone().filter(|(_, share)| *share >= 1.0).collect::<Vec<_>>());
    let most = shares.filter(|(name, _)| *name != WORKER).map(|(_, share)| share).fold(0.0, f64::max);
    let work = format!("The busiest single task's share of the broker's CPU, under {work}");
    Ok(Figure::new(work, most, Unit::Percent).target(Target::AtMost(MOST_PERCENT)))
}
