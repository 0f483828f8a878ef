//! Measures Kafka-compatible brokers side by side. `docs/benchmarks.md` gives the method.
//!
//! It must know no more of a broker than how to start it: all load goes over the Kafka protocol, alike for each. The
//! one exception is the `assignors` row, which calls each broker's assignors directly.

mod bench;
mod brokers;
mod figure;
mod floors;
mod load;
mod options;
mod report;
mod rows;
mod wire;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::bench::Bench;
use crate::brokers::machine::{Cores, raise_open_file_limit};
use crate::floors::Floors;
use crate::options::{Mode, Options};
use crate::report::Report;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, so it measures itself. Build with --release.");
    }
    raise_open_file_limit();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping the comparison stops its brokers and removes their data.
    let report = tokio::select! {
        report = compare(&options) => report?,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    };
    if options.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print!("{}", report.markdown());
    }
    Ok(if report.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn compare(options: &Options) -> Result<Report> {
    let peers = options.peers()?;
    let cores = Cores::find()?;
    let mut report = Report::new(&peers);
    for mode in [Mode::Synced, Mode::Unsynced, Mode::Defaults] {
        for peer in peers.iter().filter(|peer| peer.runs_in(mode, &options.modes)) {
            let mut bench = Bench::new(options, &cores, peer, mode);
            for row in options.rows().into_iter().filter(|row| row.runs_in(mode, &options.modes)) {
                let title = format!("{row}, {mode}, {}", peer.name);
                if let Some(reason) = row.obstacle(peer, options) {
                    eprintln!("{title}: skipped, as {reason}");
                    continue;
                }
                let started = Instant::now();
                let outcome = tokio::time::timeout(options.row_timeout(row), row.run(&mut bench)).await;
                match outcome.unwrap_or_else(|_| Err(anyhow!("timed out"))) {
                    Ok(figures) => {
                        let values: Vec<_> = figures.iter().map(|figure| figure.unit.show(figure.value)).collect();
                        eprintln!("{title}: {} (took {:.0?})", values.join("; "), started.elapsed());
                        report.add(row, mode, &peer.name, figures);
                    }
                    Err(error) => {
                        eprintln!("{title}: FAILED: {error:#}\n{}", bench.abandon_broker());
                        report.fail(row, mode, &peer.name, &error);
                    }
                }
            }
        }
    }
    let mut floors = Floors::new(options, &cores);
    report.judge(&mut floors).await?;
    Ok(report)
}
