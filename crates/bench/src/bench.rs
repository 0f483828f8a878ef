//! What a row has to work with: one broker in one mode, and the rules of measuring.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kohort_client::Connection;
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard};

use crate::brokers::machine::{Cores, Place, Process};
use crate::brokers::{Broker, Peer};
use crate::figure::{Figure, Target, Usage};
use crate::options::{Mode, Options};
use crate::wire;
use crate::wire::routes::Routes;

/// A JVM is warm when its compilers take no more than this share of its CPU time.
const QUIET_COMPILER_SHARE: f64 = 0.05;

pub struct Bench<'a> {
    pub options: &'a Options,
    pub cores: &'a Cores,
    pub peer: &'a Peer,
    pub mode: Mode,
    broker: Option<Broker>,
    /// How many nodes the next broker will have.
    nodes: usize,
    /// Whether it will have a listener with TLS, and whether this row uses it.
    has_tls: bool,
    uses_tls: bool,
    /// The mode of `broker`, if it is the one that the steady rows share.
    shared: Option<Mode>,
    /// Held while rows that run beside this one must wait to be [`alone`](Self::alone).
    overlap: Option<OwnedRwLockReadGuard<()>>,
    still_compiling: Cell<bool>,
}

impl<'a> Bench<'a> {
    pub fn new(options: &'a Options, cores: &'a Cores, peer: &'a Peer, mode: Mode) -> Self {
        let (broker, shared, overlap, still_compiling) = Default::default();
        Self {
            options,
            cores,
            peer,
            mode,
            broker,
            nodes: 1,
            has_tls: false,
            uses_tls: false,
            shared,
            overlap,
            still_compiling,
        }
    }

    pub fn use_nodes(&mut self, nodes: usize) {
        self.shared.take_if(|_| nodes != self.nodes);
        self.nodes = nodes;
    }

    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// Before the first row, so that rows with TLS and without can share a broker.
    pub fn listen_for_tls(&mut self, has_tls: bool) {
        self.has_tls = has_tls;
    }

    pub fn use_tls(&mut self, uses_tls: bool) {
        self.uses_tls = uses_tls;
    }

    pub fn overlap(&mut self, share: OwnedRwLockReadGuard<()>) {
        self.overlap = Some(share);
    }

    /// Waits until each row that runs beside this one has also come here, or ended. They wait while the result is kept.
    pub async fn alone(&mut self) -> Option<OwnedRwLockWriteGuard<()>> {
        let gate = Arc::clone(OwnedRwLockReadGuard::rwlock(&self.overlap.take()?));
        Some(gate.write_owned().await)
    }

    /// Tells whether one of the row's warm-ups ran out of time.
    pub fn end_row(&mut self) -> bool {
        self.overlap = None;
        self.still_compiling.take()
    }

    /// For a partition's records, which go over TLS if the row uses it.
    pub async fn connect_for_records(&self, topic: &str, partition: i32) -> Result<Connection> {
        match self.broker.as_ref().and_then(|broker| broker.secured.as_ref()).filter(|_| self.uses_tls) {
            Some(secured) => secured.connect().await,
            None => self.routes().to_leader(topic, partition).await,
        }
    }

    /// Connects to the broker that the steady rows share, as a JVM stays warm from one to the next. A single node is
    /// pinned.
    pub async fn shared_broker(&mut self) -> Result<Connection> {
        self.shared_broker_with(&[]).await
    }

    /// The same, where every row that shares it gives these settings.
    pub async fn shared_broker_with(&mut self, settings: &[(&str, &str)]) -> Result<Connection> {
        if self.peer.is_kafka() && (self.shared, self.mode) == (Some(Mode::Unsynced), Mode::Synced) {
            wire::configs::sync_every_write(self.routes().addresses).await?;
            self.shared = Some(Mode::Synced);
        }
        if self.shared == Some(self.mode) { self.connect().await } else { self.share_broker(settings).await }
    }

    /// Replaces the shared broker with one that has these settings.
    pub async fn share_broker(&mut self, settings: &[(&str, &str)]) -> Result<Connection> {
        let place = if self.nodes == 1 { Place::Broker } else { Place::Anywhere };
        let connection = self.own_broker(place, settings).await?;
        self.shared = Some(self.mode);
        Ok(connection)
    }

    /// Replaces the broker with an empty one, and waits until it serves every group.
    pub async fn own_broker(&mut self, place: Place, settings: &[(&str, &str)]) -> Result<Connection> {
        self.prepare_broker(settings)?;
        self.cores.move_to(place)?;
        self.broker().spawn()?;
        if place == Place::Broker {
            self.cores.move_to(Place::Generator)?;
        }
        let connection = self.broker().await_listener().await?;
        self.routes().await_coordinators().await?;
        Ok(connection)
    }

    /// Replaces the broker with one that has yet to be spawned.
    pub fn prepare_broker(&mut self, settings: &[(&str, &str)]) -> Result<()> {
        self.stop_broker()?;
        self.broker = Some(Broker::prepare(self.peer, self.mode, self.nodes, self.has_tls, settings, self.options)?);
        Ok(())
    }

    pub fn stop_broker(&mut self) -> Result<()> {
        (self.broker, self.shared) = (None, None);
        self.cores.move_to(Place::Anywhere)
    }

    /// Keeps later rows off a broker that failed one, and returns its last words.
    pub fn abandon_broker(&mut self) -> String {
        self.shared = None;
        self.broker.take().map(|broker| broker.last_output()).unwrap_or_default()
    }

    pub fn broker(&mut self) -> &mut Broker {
        self.broker.as_mut().expect("a row starts by asking for a broker")
    }

    pub fn routes(&self) -> Routes<'_> {
        Routes { addresses: &self.broker.as_ref().expect("a row starts by asking for a broker").addresses, guide: 0 }
    }

    pub fn address(&self) -> &str {
        &self.routes().addresses[0]
    }

    pub async fn connect(&self) -> Result<Connection> {
        wire::connect(self.address()).await
    }

    pub fn process(&self) -> Result<Process> {
        self.processes().pop().context("the benchmark did not start this broker")
    }

    pub fn processes(&self) -> Vec<Process> {
        self.broker.as_ref().map(Broker::processes).unwrap_or_default()
    }

    /// The target that goes with this mode.
    pub fn times_kafka(&self, synced: f64, unsynced: f64) -> Target {
        Target::TimesKafka(if self.mode == Mode::Synced { synced } else { unsynced })
    }

    pub fn meter(&self) -> Result<Meter> {
        let nodes = self.processes();
        Ok(Meter {
            nodes_cpu: total_cpu_time(&nodes)?,
            nodes,
            generator_cpu: Process::generator().cpu_time()?,
            started: Instant::now(),
        })
    }

    /// Repeats `load` on the broker until its compilers have gone quiet. One that has none is loaded once.
    pub async fn warm_up(&self, mut load: impl AsyncFnMut() -> Result<()>) -> Result<()> {
        let nodes = self.processes();
        let compilers = || anyhow::Ok(nodes.iter().map(|node| node.compilers()).collect::<Result<Vec<_>>>()?.concat());
        let compiler_time = || anyhow::Ok(compilers()?.iter().map(|(_, time)| time).sum::<Duration>());
        let move_compilers = |place| match self.nodes {
            1 => compilers()?.into_iter().try_for_each(|(thread, _)| self.cores.move_thread(Some(thread), place)),
            _ => Ok(()),
        };
        // With a core to themselves they finish in half the time.
        move_compilers(Place::Generator)?;
        let started = Instant::now();
        loop {
            let (compiler_before, all_before) = (compiler_time()?, total_cpu_time(&nodes)?);
            load().await?;
            let compiling = compiler_time()?.saturating_sub(compiler_before);
            if compiling <= (total_cpu_time(&nodes)? - all_before).mul_f64(QUIET_COMPILER_SHARE) {
                break;
            }
            if started.elapsed() >= self.options.warm_time {
                eprintln!("  {} is still compiling; a longer --warm-seconds may improve its figure", self.peer.name);
                self.still_compiling.set(true);
                break;
            }
        }
        move_compilers(Place::Broker)
    }

    /// Warms the broker by repeating `run`, then keeps the best of the timed runs.
    pub async fn best_run(&self, mut run: impl AsyncFnMut(&Self) -> Result<Figure>) -> Result<Figure> {
        self.warm_up(async || run(self).await.map(drop)).await?;
        let mut best = run(self).await?;
        for _ in 1..self.options.runs {
            best = best.or_better(run(self).await?);
        }
        Ok(best)
    }
}

fn total_cpu_time(nodes: &[Process]) -> Result<Duration> {
    nodes.iter().map(|node| node.cpu_time()).sum()
}

/// Time and CPU time since a run began. A cluster's nodes are added up.
pub struct Meter {
    /// Empty if the benchmark did not start the broker.
    nodes: Vec<Process>,
    nodes_cpu: Duration,
    generator_cpu: Duration,
    started: Instant,
}

impl Meter {
    pub fn stop(self, requests: u64) -> Result<Usage> {
        let seconds = self.started.elapsed().as_secs_f64();
        let broker_cpu = total_cpu_time(&self.nodes)? - self.nodes_cpu;
        let rss_mb = self.nodes.iter().map(|node| node.rss_mb()).sum::<Result<f64>>()?;
        let known = !self.nodes.is_empty();
        Ok(Usage {
            seconds,
            requests,
            broker_cpu_seconds: known.then_some(broker_cpu.as_secs_f64()),
            generator_cpu_seconds: (Process::generator().cpu_time()? - self.generator_cpu).as_secs_f64(),
            rss_mb: known.then_some(rss_mb),
        })
    }
}
