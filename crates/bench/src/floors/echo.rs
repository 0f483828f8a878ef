//! An echo server on the broker's core: the least that a request can cost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Barrier, oneshot};

use crate::brokers::machine::{Cores, Place};
use crate::figure::{Figure, Unit, commas, elapsed_ms, median};
use crate::load::{self, Lane, Script};
use crate::wire;

/// Connections to an echo server, which stops when the first value is dropped.
async fn lanes(cores: &Cores, count: usize, gathers: bool) -> Result<(oneshot::Sender<()>, Vec<Lane<Echo>>)> {
    let listener = TcpSocket::new_v4()?;
    listener.bind(([127, 0, 0, 1], 0).into())?;
    // The default backlog would drop some of a thousand connections, which then wait a second.
    let listener = listener.listen(count as u32)?.into_std()?;
    let (address, cores) = (listener.local_addr()?.to_string(), cores.clone());
    let (stop_on_drop, stop) = oneshot::channel();
    let barrier = gathers.then(|| Arc::new(Barrier::new(count)));
    std::thread::spawn(move || serve_echo(listener, barrier, &cores, stop));
    let mut lanes = Vec::new();
    for _ in 0..count {
        lanes.push(Lane { connection: wire::connect(&address).await?, script: Echo });
    }
    Ok((stop_on_drop, lanes))
}

pub async fn twice(cores: &Cores, connections: usize, time: Duration) -> Result<Figure> {
    let (_server, mut lanes) = lanes(cores, connections, true).await?;
    let (mut times, first) = (Vec::new(), Instant::now());
    while times.is_empty() || first.elapsed() < time {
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
    let work = format!("Echo server, two requests on each of {} connections", commas(connections));
    Ok(Figure::new(work, median(times), Unit::Milliseconds))
}

pub async fn rate(cores: &Cores, connections: usize, time: Duration) -> Result<Figure> {
    let (_server, mut lanes) = lanes(cores, connections, false).await?;
    let started = Instant::now();
    let requests = load::drive(&mut lanes, 1, time).await?;
    let work = format!("Echo server, {connections} at a time");
    Ok(Figure::new(work, requests as f64 / started.elapsed().as_secs_f64(), Unit::PerSecond))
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
        // As Kohort does on loopback.
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_congestion(&stream, "reno");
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
