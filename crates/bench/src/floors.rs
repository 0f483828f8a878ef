//! What the machine can do with no broker in the way. Each floor is measured once, and only if a row refers to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Barrier, oneshot};

use crate::brokers::machine::{Cores, Place};
use crate::brokers::scratch_dir;
use crate::figure::{Figure, Unit, elapsed_ms, median};
use crate::load::{self, Lane, Script};
use crate::options::{Mode, Options};
use crate::wire;

/// Kohort writes each batch to its journal and to a segment.
const COPIES_WRITTEN: f64 = 2.0;
const DISK_TEST_MB: usize = 256;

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
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Probe {
    Echo { connections: usize },
    EchoTwice { connections: usize },
    Fsync,
    Write { synced: bool },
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
            Floor::Produce => self.probe(Probe::Write { synced }).await? / COPIES_WRITTEN,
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
        match probe {
            Probe::Echo { connections } => self.echo(connections).await,
            Probe::EchoTwice { connections } => self.echo_twice(connections).await,
            Probe::Fsync => fsync(file()?),
            Probe::Write { synced } => write(file()?, synced),
        }
    }

    /// Connections to an echo server, which stops when the first value is dropped.
    async fn echo_lanes(&self, count: usize, gathers: bool) -> Result<(oneshot::Sender<()>, Vec<Lane<Echo>>)> {
        let listener = TcpSocket::new_v4()?;
        listener.bind(([127, 0, 0, 1], 0).into())?;
        // The default backlog would drop some of a thousand connections, which then wait a second.
        let listener = listener.listen(count as u32)?.into_std()?;
        let (address, cores) = (listener.local_addr()?.to_string(), self.cores.clone());
        let (stop_on_drop, stop) = oneshot::channel();
        let barrier = gathers.then(|| Arc::new(Barrier::new(count)));
        std::thread::spawn(move || serve_echo(listener, barrier, &cores, stop));
        let mut lanes = Vec::new();
        for _ in 0..count {
            lanes.push(Lane { connection: wire::connect(&address).await?, script: Echo });
        }
        Ok((stop_on_drop, lanes))
    }

    async fn echo_twice(&self, connections: usize) -> Result<Figure> {
        let (_server, mut lanes) = self.echo_lanes(connections, true).await?;
        let (mut times, first) = (Vec::new(), Instant::now());
        while times.is_empty() || first.elapsed() < self.options.run_time / 2 {
            let started = Instant::now();
            for (receives, sends) in [(false, true), (true, true), (true, false)] {
                for Lane { connection, script } in &mut lanes {
                    if receives {
                        script.check(connection.receive_frame().await?)?;
                    }
                    if sends {
                        connection.send_bytes(script.next_request()).await?;
                    }
                }
            }
            times.push(elapsed_ms(started));
        }
        let work = format!("Echo server, two requests on each of {} connections", crate::figure::commas(connections));
        Ok(Figure::new(work, median(times), Unit::Milliseconds))
    }

    async fn echo(&self, connections: usize) -> Result<Figure> {
        let (_server, mut lanes) = self.echo_lanes(connections, false).await?;
        let started = Instant::now();
        let requests = load::drive(&mut lanes, 1, self.options.run_time / 2).await?;
        let work = format!("Echo server, {connections} at a time");
        Ok(Figure::new(work, requests as f64 / started.elapsed().as_secs_f64(), Unit::PerSecond))
    }
}

fn fsync(mut file: File) -> Result<Figure> {
    const BLOCK_BYTES: usize = 4096;
    const BLOCKS: usize = 500;
    (0..BLOCKS).try_for_each(|_| file.write_all(&[0; BLOCK_BYTES]))?;
    file.sync_all()?;
    let times = (0..BLOCKS).map(|block| {
        let started = Instant::now();
        file.write_all_at(&[1; BLOCK_BYTES], (block * BLOCK_BYTES) as u64)?;
        file.sync_data()?;
        Ok(elapsed_ms(started))
    });
    let work = "4 KiB over zero-filled space, and fdatasync";
    Ok(Figure::new(work, median(times.collect::<Result<_>>()?), Unit::Milliseconds))
}

fn write(mut file: File, synced: bool) -> Result<Figure> {
    let mut megabyte = vec![0; 1_000_000];
    fastrand::Rng::with_seed(0).fill(&mut megabyte);
    let started = Instant::now();
    (0..DISK_TEST_MB).try_for_each(|_| file.write_all(&megabyte))?;
    if synced {
        file.sync_data()?;
    }
    let work = if synced { "Sequential writes, synced at the end" } else { "Sequential writes to the page cache" };
    Ok(Figure::new(work, DISK_TEST_MB as f64 / started.elapsed().as_secs_f64(), Unit::MegabytesPerSecond))
}

/// With a barrier, every other reply waits for all connections, as a JoinGroup does.
fn serve_echo(
    listener: std::net::TcpListener,
    barrier: Option<Arc<Barrier>>,
    cores: &Cores,
    stop: oneshot::Receiver<()>,
) -> Result<()> {
    async fn echo(mut stream: TcpStream, barrier: Option<Arc<Barrier>>) -> Result<()> {
        stream.set_nodelay(true)?;
        let (mut buffer, mut is_join) = ([0; 1024], true);
        while let length @ 1.. = stream.read(&mut buffer).await? {
            if let Some(barrier) = barrier.as_ref().filter(|_| is_join) {
                barrier.wait().await;
            }
            is_join = !is_join;
            stream.write_all(&buffer[..length]).await?;
        }
        Ok(())
    }
    cores.move_to(Place::Broker)?;
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let listener = TcpListener::from_std(listener)?;
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(echo(stream, barrier.clone()));
            }
        });
        let _ = stop.await;
        Ok(())
    })
}

struct Echo;

/// About the size of a heartbeat.
const ECHO_FRAME: [u8; 100] = {
    let mut frame = [0; 100];
    frame[3] = 96;
    frame
};

impl Script for Echo {
    fn next_request(&mut self) -> &[u8] {
        &ECHO_FRAME
    }

    fn check(&mut self, reply: Bytes) -> Result<()> {
        ensure!(reply == ECHO_FRAME[4..], "the echo differs");
        Ok(())
    }
}
