//! What the machine can do with no broker in the way. Each floor is measured once, and only if a row refers to it.

mod disk;
mod echo;

use std::collections::BTreeMap;
use std::fs::File;

use anyhow::Result;

use crate::brokers::machine::{Cores, Place};
use crate::brokers::scratch_dir;
use crate::figure::Figure;
use crate::options::{Mode, Options};

/// Kohort writes each batch to its journal and to a segment.
const COPIES_WRITTEN: f64 = 2.0;
const PRODUCE_MB: usize = 256;

/// The best that a row could show.
#[derive(Clone, Copy, Debug)]
pub enum Floor {
    /// Requests a second over 64 connections.
    ManyRequests,
    /// Requests a second, one at a time, each with an fsync in synced mode.
    SerialRequests,
    /// The milliseconds that one of those takes.
    RoundTrip,
    /// The milliseconds for two requests on each of so many connections, the first answered only once all have come.
    Rebalance { members: usize },
    /// Megabytes a second.
    Produce,
    /// Megabytes a second for one copy of a whole log, which is far more than the page cache takes at full speed.
    Fill { megabytes: usize },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Probe {
    Echo { connections: usize },
    EchoTwice { connections: usize },
    Fsync,
    Write { synced: bool, megabytes: usize },
}

pub struct Floors<'a> {
    options: &'a Options,
    cores: &'a Cores,
    measured: BTreeMap<Probe, f64>,
}

impl<'a> Floors<'a> {
    pub fn new(options: &'a Options, cores: &'a Cores) -> Self {
        Self { options, cores, measured: BTreeMap::new() }
    }

    pub async fn value(&mut self, floor: Floor, mode: Mode) -> Result<f64> {
        let synced = mode == Mode::Synced;
        Ok(match floor {
            Floor::ManyRequests => self.probe(Probe::Echo { connections: 64 }).await?,
            Floor::SerialRequests => 1e3 / self.round_trip_ms(synced).await?,
            Floor::RoundTrip => self.round_trip_ms(synced).await?,
            Floor::Rebalance { members } => self.probe(Probe::EchoTwice { connections: members }).await?,
            Floor::Produce => self.probe(Probe::Write { synced, megabytes: PRODUCE_MB }).await? / COPIES_WRITTEN,
            Floor::Fill { megabytes } => self.probe(Probe::Write { synced, megabytes }).await?,
        })
    }

    async fn round_trip_ms(&mut self, synced: bool) -> Result<f64> {
        let fsync_ms = if synced { self.probe(Probe::Fsync).await? } else { 0.0 };
        Ok(1e3 / self.probe(Probe::Echo { connections: 1 }).await? + fsync_ms)
    }

    async fn probe(&mut self, probe: Probe) -> Result<f64> {
        if !self.measured.contains_key(&probe) {
            let mut best = self.run(probe).await?;
            for _ in 1..self.options.runs {
                best = best.or_better(self.run(probe).await?);
            }
            eprintln!("  {}: {}", best.work, best.unit.show(best.value));
            self.measured.insert(probe, best.value);
        }
        Ok(self.measured[&probe])
    }

    async fn run(&self, probe: Probe) -> Result<Figure> {
        self.cores.move_to(Place::Generator)?;
        let dir = scratch_dir(self.options)?;
        let file = || File::create(dir.path().join("floor"));
        let time = self.options.run_time / 2;
        match probe {
            Probe::Echo { connections } => echo::rate(self.cores, connections, time).await,
            Probe::EchoTwice { connections } => echo::twice(self.cores, connections, time).await,
            Probe::Fsync => disk::fsync(file()?),
            Probe::Write { synced, megabytes } => disk::write(file()?, synced, megabytes),
        }
    }
}
