//! Kafka's own `producer-perf-test`, `consumer-perf-test` and `e2e-latency`, at their defaults.
//!
//! The tool's JVM is what limits a rate, so the target is on the CPU time that the broker spends on the same work.

use anyhow::{Context, Result, ensure};

use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::brokers::{kafka, output_of};
use crate::figure::{Figure, Target, Unit, commas};
use crate::wire::topics;

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let admin = &mut bench.own_broker(Place::Anywhere, &[]).await?;
    let (records, round_trips) = (bench.options.scaled(5_000_000), bench.options.scaled(10_000));
    let mut figures = Vec::new();
    // The first round warms a broker that compiles as it runs.
    for _ in 0..if bench.peer.is_kafka() { 2 } else { 1 } {
        let topic = topics::create(admin, 1).await?;
        let produce = ["--record-size", "100", "--throughput", "-1"];
        let (output, producer_cpu) = run_tool(bench, "ProducerPerformance", &topic, records, &produce)?;
        let produced = number_before(&output, " records/sec")?;
        let end = topics::offset_at(admin, &topic, topics::LATEST).await?;
        ensure!(end == records as i64, "{end} of {records} records were written");

        let (output, consumer_cpu) = run_tool(bench, "ConsumerPerformance", &topic, records, &[])?;
        ensure!(column(&output, "data.consumed.in.nMsg")? == records as f64, "not every record was read: {output}");
        let consumed = column(&output, "nMsg.sec")?;

        let (topic, one_by_one) = (topics::create(admin, 1).await?, ["--record-size", "100", "--producer-acks", "all"]);
        let (output, latency_cpu) = run_tool(bench, "EndToEndLatency", &topic, round_trips, &one_by_one)?;
        let mean_ms = number_before(output.split_once("Avg latency:").context("no latency was printed")?.1, " ms")?;

        let title = |tool: &str, count| format!("`{tool}`, {} records of 100 bytes", commas(count));
        let results = [
            (title("producer-perf-test", records), produced, Unit::PerSecond, producer_cpu),
            (title("consumer-perf-test", records), consumed, Unit::PerSecond, consumer_cpu),
            (title("e2e-latency", round_trips), mean_ms, Unit::Milliseconds, latency_cpu),
        ];
        figures.clear();
        for (work, value, unit, cpu_ms) in results {
            let cpu = Figure::new(format!("{work}: the broker's CPU time"), cpu_ms, Unit::Milliseconds);
            figures.extend([Figure::new(work, value, unit), cpu.target(Target::TimesKafka(2.0))]);
        }
    }
    Ok(figures)
}

/// Returns what it printed, and the milliseconds of CPU that the broker took meanwhile.
fn run_tool(bench: &Bench<'_>, class: &str, topic: &str, records: usize, more: &[&str]) -> Result<(String, f64)> {
    let mut command = kafka::java(bench.options.kafka.as_deref().context("the tools come with --kafka")?);
    command.arg(format!("org.apache.kafka.tools.{class}")).args(["--bootstrap-server", bench.address()]);
    command.args(["--topic", topic, "--num-records", &records.to_string()]).args(more);
    // The locale decides how it prints numbers.
    command.env("LC_ALL", "C");
    let meter = bench.meter()?;
    let output = output_of(&mut command)?;
    Ok((output, meter.stop(1)?.broker_cpu_seconds.context("no process")? * 1e3))
}

/// On the last line that has `unit`, as earlier ones report progress.
fn number_before(output: &str, unit: &str) -> Result<f64> {
    let word = output.lines().rev().find_map(|line| line.split_once(unit)?.0.rsplit(' ').next()?.parse().ok());
    word.with_context(|| format!("no figure in{unit} was printed: {output}"))
}

/// From a line of names and the line of values under it.
fn column(output: &str, name: &str) -> Result<f64> {
    let mut lines = output.lines().skip_while(|line| !line.contains(name)).map(|line| line.split(", "));
    let mut columns = lines.next().into_iter().flatten().zip(lines.next().into_iter().flatten());
    Ok(columns.find(|(title, _)| *title == name).with_context(|| format!("no {name} in: {output}"))?.1.parse()?)
}
