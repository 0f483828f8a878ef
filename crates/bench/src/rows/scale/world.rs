//! A broker that is being filled, and the times of what is asked of it.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kohort_client::Connection;

use super::bystander::Bystander;
use crate::bench::Bench;
use crate::brokers::free_ports;
use crate::brokers::machine::Place;
use crate::figure::elapsed_ms;
use crate::wire::{self, Api, when_ready};

/// A read is repeated, up to `--runs` times, while it has taken less than this in all.
const REPEAT_WITHIN: Duration = Duration::from_millis(200);
/// As long as the longest period of the broker's own work on groups.
const IDLE_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Its work does not depend on the size of the world.
    One,
    All,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// It gets only the probes that Kafka gets too.
    Compared,
    Tenth,
    Whole,
}

/// The quickest run of a probe.
pub struct Timing {
    pub name: String,
    pub form: Form,
    pub ms: f64,
    pub cpu_ms: f64,
    /// The bystander's longest wait meanwhile.
    pub others_ms: f64,
}

/// When a probe began.
pub struct Start {
    at: Instant,
    thread_times: HashMap<u32, Duration>,
}

pub struct World<'a, 'b> {
    pub bench: &'a mut Bench<'b>,
    pub admin: Connection,
    pub http_address: String,
    /// Of the probes that follow.
    pub form: Form,
    extent: Extent,
    pub timings: Vec<Timing>,
    /// The keys of the APIs that have been timed.
    pub asked: BTreeSet<i16>,
    pub memory_mb: f64,
    pub idle_percent: f64,
    bystander: Option<Bystander>,
}

impl<'a, 'b> World<'a, 'b> {
    pub async fn start(bench: &'a mut Bench<'b>, settings: &[(&str, &str)], extent: Extent) -> Result<Self> {
        let http_address = format!("127.0.0.1:{}", free_ports(None, 1)?[0][0]);
        let http = ("kohort.http.listener", http_address.as_str());
        // Nodes cannot share the address.
        let http = Some(http).filter(|_| bench.nodes() == 1);
        let admin = bench.own_broker(Place::Anywhere, &[settings, http.as_slice()].concat()).await?;
        let (timings, asked, memory_mb, idle_percent) = Default::default();
        let (bystander, form) = (Some(Bystander::start(bench.address())?), Form::All);
        Ok(Self { bench, admin, http_address, form, extent, timings, asked, memory_mb, idle_percent, bystander })
    }

    /// With an empty one, which serves no HTTP.
    pub async fn replace_broker(&mut self, settings: &[(&str, &str)]) -> Result<()> {
        self.admin = self.bench.own_broker(Place::Anywhere, settings).await?;
        self.bystander = Some(Bystander::start(self.bench.address())?);
        Ok(())
    }

    pub fn is_compared(&self) -> bool {
        self.extent == Extent::Compared
    }

    pub fn begin(&self) -> Start {
        self.bystander.as_ref().map(Bystander::longest_wait_ms);
        Start { thread_times: self.thread_times(), at: Instant::now() }
    }

    pub fn end(&mut self, start: Start, name: &str) {
        let ms = elapsed_ms(start.at);
        let spent = |(thread, now): (u32, Duration)| {
            now.saturating_sub(start.thread_times.get(&thread).copied().unwrap_or_default())
        };
        let cpu_ms = self.thread_times().into_iter().map(spent).sum::<Duration>().as_secs_f64() * 1e3;
        let others_ms = self.bystander.as_ref().map_or(0.0, Bystander::longest_wait_ms);
        let timing = Timing { name: name.to_owned(), form: self.form, ms, cpu_ms, others_ms };
        match self.timings.iter_mut().find(|known| known.name == name) {
            Some(known) if known.ms > ms => *known = timing,
            Some(_) => {}
            None => self.timings.push(timing),
        }
    }

    fn thread_times(&self) -> HashMap<u32, Duration> {
        self.bench.processes().into_iter().flat_map(|node| node.thread_times()).collect()
    }

    /// Times a request from its first byte to its reply's last. One that the broker was not ready for does not count.
    pub async fn call<R: Api>(&mut self, scope: &str, request: &R) -> Result<R::Response> {
        let name = format!("{} {scope}", wire::name::<R>());
        let frame = wire::encode(request)?;
        self.asked.insert(R::KEY);
        let attempt = async || {
            let start = self.begin();
            self.admin.send_bytes(&frame).await?;
            let reply = self.admin.receive_frame().await?;
            self.end(start, &name);
            wire::decode::<R>(reply).inspect_err(|_| self.timings.retain(|timing| timing.name != name))
        };
        when_ready(attempt).await.with_context(|| name.clone())
    }

    /// As [`call`](Self::call), for a request that can be repeated.
    pub async fn read<R: Api>(&mut self, scope: &str, request: &R) -> Result<R::Response> {
        let (mut runs, started) = (1, Instant::now());
        loop {
            let reply = self.call(scope, request).await?;
            if !self.may_repeat(runs, started) {
                return Ok(reply);
            }
            runs += 1;
        }
    }

    pub fn may_repeat(&self, runs: u32, started: Instant) -> bool {
        runs < self.bench.options.runs && started.elapsed() < REPEAT_WITHIN
    }

    /// Of the largest node.
    pub fn note_memory(&mut self) -> Result<()> {
        for node in self.bench.processes() {
            self.memory_mb = self.memory_mb.max(node.rss_mb()?);
        }
        Ok(())
    }

    /// Times `kill -9` until `is_back` succeeds.
    pub async fn restart(&mut self, is_back: impl AsyncFn(&Bench) -> Result<()>) -> Result<()> {
        self.bench.broker().kill();
        let start = self.begin();
        self.bench.broker().spawn()?;
        self.admin = self.bench.broker().await_listener().await?;
        when_ready(async || is_back(self.bench).await).await?;
        self.end(start, "a restart");
        self.bystander = Some(Bystander::start(self.bench.address())?);
        Ok(())
    }

    /// A cluster's nodes are added up.
    pub async fn note_idling(&mut self) -> Result<()> {
        if self.extent == Extent::Whole {
            self.bystander = None;
            let meter = self.bench.meter()?;
            tokio::time::sleep(IDLE_TIME.min(self.bench.options.load_time)).await;
            let usage = meter.stop(0)?;
            self.idle_percent = 100.0 * usage.broker_cpu_seconds.context("no process")? / usage.seconds;
            self.bystander = Some(Bystander::start(self.bench.address())?);
        }
        Ok(())
    }
}
