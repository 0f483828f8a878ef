//! Measures Kafka-compatible brokers side by side. `docs/benchmarking.md` gives the method.
//!
//! [`schedule`] runs each of the [`rows`] on each broker. That gives [`results`], which [`report`] judges against the
//! targets, and from which [`page`] writes `docs/benchmarks.md`.
//!
//! It must know no more of a broker than how to start it: all load goes over the Kafka protocol, alike for each. The
//! one exception is the `assignors` row, which calls each broker's assignors directly.

mod bench;
mod brokers;
mod figure;
mod floors;
mod load;
mod options;
mod page;
mod report;
mod results;
mod rows;
mod schedule;
mod wire;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::brokers::machine::raise_open_file_limit;
use crate::options::Options;
use crate::report::Report;
use crate::results::Results;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let (options, repository) = (Options::parse(), Path::new("."));
    if options.list {
        options.rows().iter().for_each(|row| println!("{row}"));
    } else if options.only_writes_page() {
        let runs = options.merge.iter().map(|path| Results::read(path)).collect::<Result<Vec<_>>>()?;
        page::update(repository, &Vec::from_iter(runs.iter().flat_map(Results::all).cloned()))?;
    } else {
        return measure(&options, options.record.then_some(repository)).await;
    }
    Ok(ExitCode::SUCCESS)
}

async fn measure(options: &Options, repository: Option<&Path>) -> Result<ExitCode> {
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, so it measures itself. Build with --release.");
    }
    let peers = options.peers()?;
    let record = |new: &[_]| repository.map_or(Ok(()), |repository| page::update(repository, new));
    // A page that cannot be written should not cost a row to find out.
    record(&[])?;
    raise_open_file_limit();

    let mut results = Results::default();
    let run = schedule::run(options, &peers, |measurement| {
        let new = [measurement];
        results.merge(&new);
        record(&new)
    });
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping the run stops its brokers and removes their data.
    let outcome = tokio::select! {
        outcome = run => outcome.map(|()| None),
        _ = interrupt.recv() => Ok(Some("interrupted")),
        _ = terminate.recv() => Ok(Some("terminated")),
    };
    let report = Report::new(&results, &peers[0].name);
    print!("{}", if options.json { results.json()? } else { report.markdown() });
    if let Some(cause) = outcome? {
        bail!(cause);
    }
    Ok(if report.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
