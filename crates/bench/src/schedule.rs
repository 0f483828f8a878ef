//! The order of a run: which rows share a broker, and which run at once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use futures_util::future::join_all;
use tokio::sync::RwLock;

use crate::bench::Bench;
use crate::brokers::Peer;
use crate::brokers::machine::{self, Cores};
use crate::figure::Figure;
use crate::floors::Floors;
use crate::options::{Mode, Options};
use crate::results::Measurement;
use crate::rows::Row;

/// Unsynced comes first, because a JVM warms by the number of requests that it serves.
const MODES: [Mode; 3] = [Mode::Unsynced, Mode::Synced, Mode::Defaults];

/// Runs the chosen rows, and gives `keep` each measurement as soon as it is made.
pub async fn run(options: &Options, peers: &[Peer], mut keep: impl FnMut(Measurement) -> Result<()>) -> Result<()> {
    let (cores, machine) = (Cores::find()?, machine::description()?);
    let mut floors = Floors::new(options, &cores);
    let mut finish = async |row, mode, peer: &Peer, mut figures: Option<Vec<Figure>>| {
        for figure in figures.iter_mut().flatten().filter(|_| peer.name == peers[0].name) {
            if let Some(floor) = figure.floor {
                figure.floor_value = Some(floors.value(floor, mode).await?);
            }
        }
        keep(Measurement { row, mode, broker: peer.name.clone(), machine: machine.clone(), figures })
    };

    let mut stages = BTreeMap::<Row, Vec<Row>>::new();
    options.rows().into_iter().for_each(|row| stages.entry(row.stage()).or_default().push(row));
    for (stage, rows) in stages {
        let turns = |peer| turns(options, peer, &peers[0], &rows);
        // Two brokers cannot share the one port.
        if stage.overlaps() && options.port.is_none() {
            let gate = Arc::new(RwLock::new(()));
            let mut benches = Vec::new();
            for (peer, (mode, _)) in peers.iter().flat_map(|peer| turns(peer).into_iter().map(move |turn| (peer, turn)))
            {
                let mut bench = Bench::new(options, &cores, peer, mode);
                bench.overlap(gate.clone().read_owned().await);
                benches.push(bench);
            }
            // Saving and stopping brokers block this thread, so they wait until nothing is being timed.
            let outcomes = join_all(benches.iter_mut().map(|bench| measure(bench, stage))).await;
            for (bench, figures) in benches.into_iter().zip(outcomes) {
                finish(stage, bench.mode, bench.peer, figures).await?;
            }
        } else {
            for peer in peers {
                let turns = turns(peer);
                let mut bench = Bench::new(options, &cores, peer, MODES[0]);
                bench.listen_for_tls(turns.iter().any(|(_, row)| row.has_tls()));
                for (mode, row) in turns {
                    bench.mode = mode;
                    finish(row, mode, peer, measure(&mut bench, row).await).await?;
                }
                bench.stop_broker()?;
            }
        }
    }
    Ok(())
}

/// What `peer` is to run of `rows`, in order. `subject` is the broker that is held to the targets.
fn turns(options: &Options, peer: &Peer, subject: &Peer, rows: &[Row]) -> Vec<(Mode, Row)> {
    let mut turns = Vec::new();
    for mode in MODES.into_iter().filter(|&mode| peer.runs_in(mode, &options.modes)) {
        for &row in rows.iter().filter(|row| row.runs_in(mode, &options.modes)) {
            let is_needed = peer.name == subject.name || row.is_compared_with(peer);
            match row.obstacle(peer, options) {
                _ if !is_needed => {}
                Some(reason) => eprintln!("{row}, {mode}, {}: skipped, as {reason}", peer.name),
                None => turns.push((mode, row)),
            }
        }
    }
    turns
}

/// `None` if the row failed.
async fn measure(bench: &mut Bench<'_>, row: Row) -> Option<Vec<Figure>> {
    let (title, started) = (format!("{row}, {}, {}", bench.mode, bench.peer.name), Instant::now());
    let outcome = tokio::time::timeout(bench.options.row_timeout(row), row.run(bench)).await;
    let still_compiling = bench.end_row();
    match outcome.unwrap_or_else(|_| Err(anyhow!("timed out"))).and_then(all_finite) {
        Ok(figures) => {
            let values: Vec<_> = figures.iter().map(|figure| figure.unit.show(figure.value)).collect();
            eprintln!("{title}: {} (took {:.0?})", values.join("; "), started.elapsed());
            Some(figures.into_iter().map(|figure| Figure { still_compiling, ..figure }).collect())
        }
        Err(error) => {
            eprintln!("{title}: FAILED: {error:#}\n{}", bench.abandon_broker());
            None
        }
    }
}

/// JSON has no other numbers.
fn all_finite(figures: Vec<Figure>) -> Result<Vec<Figure>> {
    for Figure { work, value, series, .. } in &figures {
        ensure!(value.is_finite() && series.iter().all(|point| point.1.is_finite()), "{work} has no finite value");
    }
    Ok(figures)
}
