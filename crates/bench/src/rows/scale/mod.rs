//! Every API, command and page, in a world of a tenth of the size and then in one of the whole size.
//!
//! What concerns one item should take as long in both, and what concerns all should take ten times as long. The rows
//! give their worst growth and a few times. The table of every probe goes to stderr.

mod bystander;
pub mod cluster;
mod group_apis;
pub mod groups;
pub mod members;
mod singles;
mod surfaces;
mod topic_apis;
pub mod topics;
mod world;

use anyhow::Result;

use self::world::{Extent, Form, Timing, World};
use crate::bench::Bench;
use crate::figure::{Figure, Unit, commas, rounded};

const GROWTH: usize = 10;
/// Below this, a probe's growth says more of the scheduler and the processor's caches than of the broker.
const NOISE_MS: f64 = 0.5;

/// What a row builds, and which of its probes are figures.
struct Plan {
    size: usize,
    /// Such as "topics of 10 partitions".
    items: &'static str,
    settings: &'static [(&'static str, &'static str)],
    /// At the whole size.
    shown: &'static [&'static str],
    /// In a third world, of a size that Kafka builds in reasonable time.
    compared: &'static [&'static str],
    compared_size: usize,
}

async fn run(
    bench: &mut Bench<'_>,
    plan: Plan,
    explore: impl AsyncFn(&mut World, usize) -> Result<()>,
) -> Result<Vec<Figure>> {
    let is_kafka = bench.peer.is_kafka();
    let tenth = bench.options.scaled(plan.size / GROWTH);
    let label = |size: usize, work: &str| format!("{} {}: {work}", commas(size), plan.items);
    let pick = |size, timings: &[Timing], names: &[&str]| {
        let picked = timings.iter().filter(|timing| names.contains(&timing.name.as_str()));
        Vec::from_iter(picked.map(|timing| Figure::new(label(size, &timing.name), timing.ms, Unit::Milliseconds)))
    };
    let mut figures = Vec::new();
    if !plan.compared.is_empty() {
        let size = bench.options.scaled(plan.compared_size);
        let mut world = World::start(bench, plan.settings, Extent::Compared).await?;
        explore(&mut world, size).await?;
        figures = pick(size, &world.timings, plan.compared);
    }
    if is_kafka {
        return Ok(figures);
    }

    let mut world = World::start(bench, plan.settings, Extent::Tenth).await?;
    explore(&mut world, tenth).await?;
    let (small, small_mb) = (std::mem::take(&mut world.timings), world.memory_mb);
    drop(world);
    let size = tenth * GROWTH;
    let mut world = World::start(bench, plan.settings, Extent::Whole).await?;
    explore(&mut world, size).await?;
    let growths = growths(&small, &world.timings);
    print_table(&growths);
    figures.extend(pick(size, &world.timings, plan.shown));
    let mut add = |work: &str, value, unit| figures.push(Figure::new(label(size, work), value, unit));
    add("memory once it is built", world.memory_mb, Unit::Megabytes);
    add("its growth for each item, from a tenth of the size", world.memory_mb / small_mb / GROWTH as f64, Unit::Times);
    add("idle", world.idle_percent, Unit::PercentOfCore);
    for (form, work) in
        [(Form::One, "slowed most, of what concerns one item"), (Form::All, "slowed most for each item")]
    {
        if let Some(worst) = growths.iter().find(|it| it.whole.form == form && it.whole.ms > NOISE_MS) {
            add(&format!("{work} ({})", worst.whole.name), worst.times, Unit::Times);
        }
    }
    if let Some(worst) = world.timings.iter().max_by(|a, b| a.others_ms.total_cmp(&b.others_ms)) {
        add(&format!("another client's longest wait (during {})", worst.name), worst.others_ms, Unit::Milliseconds);
    }
    Ok(figures)
}

struct Growth<'a> {
    small: &'a Timing,
    whole: &'a Timing,
    /// For each item. 1 is as it should be.
    times: f64,
}

/// The worst first.
fn growths<'a>(small: &'a [Timing], whole: &'a [Timing]) -> Vec<Growth<'a>> {
    let growth = |whole: &'a Timing| {
        let small = small.iter().find(|small| small.name == whole.name)?;
        let items = if whole.form == Form::All { GROWTH } else { 1 };
        Some(Growth { small, whole, times: whole.ms / small.ms / items as f64 })
    };
    let mut growths: Vec<_> = whole.iter().filter_map(growth).collect();
    growths.sort_by(|a, b| b.times.total_cmp(&a.times));
    growths
}

fn print_table(growths: &[Growth]) {
    let line = |cells: [String; 6], name: &str| eprintln!("{}  {name}", cells.map(|it| format!("{it:>10}")).concat());
    line(["growth", "small ms", "whole ms", "small CPU", "whole CPU", "others ms"].map(str::to_owned), "");
    for Growth { small, whole, times } in growths {
        line([*times, small.ms, whole.ms, small.cpu_ms, whole.cpu_ms, whole.others_ms].map(rounded), &whole.name);
    }
}

#[test]
fn growth_is_counted_for_each_item_and_the_worst_comes_first() {
    let timing = |name: &str, form, ms| Timing { name: name.to_owned(), form, ms, cpu_ms: 0.0, others_ms: 0.0 };
    let timings = |ms: [f64; 2]| [timing("linear", Form::All, ms[0]), timing("scans", Form::One, ms[1])];
    let (small, whole) = (timings([3.0, 1.0]), timings([30.0, 8.0]));
    let found: Vec<_> = growths(&small, &whole).iter().map(|it| (it.whole.name.as_str(), it.times)).collect();
    assert_eq!(found, [("scans", 8.0), ("linear", 1.0)]);
}
