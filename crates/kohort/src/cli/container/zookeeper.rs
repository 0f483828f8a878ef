//! Brokers that share a ZooKeeper may have nothing in their settings to show it. So each leaves an ephemeral node there,
//! in the background, and one that finds an earlier broker's stops.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut, Bytes};
use kohort_settings::{Settings, keys};
use tokio::sync::mpsc::Sender;

use super::Interruption;

/// The least that ZooKeeper grants by default.
const SESSION: Duration = Duration::from_secs(4);
/// Asking also keeps the session alive.
const POLL: Duration = Duration::from_secs(1);
/// The file may no longer have a ZooKeeper at all.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 1 << 20;

const CREATE: i32 = 1;
const GET_DATA: i32 = 4;
const GET_CHILDREN: i32 = 8;
const PERSISTENT: i32 = 0;
const EPHEMERAL_AND_NUMBERED: i32 = 3;
const ALL_PERMISSIONS: i32 = 31;

pub fn watch(settings: &Settings, interrupt: Sender<Interruption>) -> Option<()> {
    let connect = settings.zookeeper()?;
    let (servers, chroot) = connect.split_once('/').unwrap_or((connect, ""));
    let servers: Vec<_> = servers.split(',').map(|server| server.trim().to_owned()).collect();
    // Brokers under different roots are different clusters.
    let parent = format!("/kohort-brokers-{}", chroot.trim_matches('/').replace('/', "-"));
    let settings = settings.clone();
    spawn(move || {
        for (attempt, server) in servers.iter().cycle().enumerate() {
            match Session::open(server).and_then(|session| await_peers(session, &parent, &settings)) {
                Ok(peers) => {
                    let advice = settings.ask_for_voters("another has registered there", &peers);
                    return drop(interrupt.try_send(Interruption::HasPeers(advice)));
                }
                Err(error) => tracing::debug!("cannot look for other brokers in ZooKeeper at {server:?}: {error}"),
            }
            sleep(MAX_RETRY_WAIT.min(POLL / 4 * (attempt as u32 + 1)));
        }
    });
    Some(())
}

/// Returns the other brokers' ids and hosts once an earlier one is sure to be running.
fn await_peers(mut session: Session, parent: &str, settings: &Settings) -> io::Result<Vec<(i32, String)>> {
    let id = settings.get(keys::NODE_ID);
    session.create(parent, "", PERSISTENT)?;
    let own = session.create(
        &format!("{parent}/broker-"),
        &format!("{id}@{}", settings.host_for_peers()),
        EPHEMERAL_AND_NUMBERED,
    )?;
    let own = own.ok_or(ErrorKind::PermissionDenied)?;
    let mut first_seen = HashMap::new();
    loop {
        sleep(POLL);
        let (mut peers, mut is_second) = (Vec::new(), false);
        for path in session.children(parent)?.into_iter().filter(|path| *path != own) {
            let Some(peer) = session.data(&path)?.as_deref().and_then(parse_broker) else { continue };
            // One with this broker's id may be its own earlier run, whose session has yet to lapse.
            let has_outlived =
                first_seen.entry(path.clone()).or_insert_with(Instant::now).elapsed() > session.timeout * 2;
            is_second |= path < own && (peer.0 != id || has_outlived);
            peers.push(peer);
        }
        if is_second {
            return Ok(peers);
        }
    }
}

fn parse_broker(text: &str) -> Option<(i32, String)> {
    let (id, host) = text.split_once('@')?;
    Some((id.parse().ok()?, host.escape_debug().to_string()))
}

struct Session {
    stream: TcpStream,
    timeout: Duration,
    requests: i32,
}

impl Session {
    fn open(server: &str) -> io::Result<Self> {
        let addresses = server.to_socket_addrs().or_else(|_| (server, 2181).to_socket_addrs())?;
        let stream = { addresses }.find_map(|address| TcpStream::connect_timeout(&address, SESSION).ok());
        let stream = stream.ok_or(ErrorKind::ConnectionRefused)?;
        stream.set_read_timeout(Some(SESSION))?;
        let mut session = Self { stream, timeout: SESSION, requests: 0 };
        // The protocol's version and the last transaction seen; then no earlier session, and its empty password.
        let mut hello = vec![0; 12];
        hello.put_i32(SESSION.as_millis() as i32);
        hello.put_i64(0);
        put_bytes(&mut hello, &[0; 16]);
        let mut reply = session.exchange(&hello)?;
        let (_version, timeout_ms) = (reply.try_get_i32()?, reply.try_get_u32()?);
        session.timeout = Duration::from_millis(timeout_ms.into());
        Ok(session)
    }

    /// Gives the new node's path.
    fn create(&mut self, path: &str, data: &str, mode: i32) -> io::Result<Option<String>> {
        let mut rest = Vec::new();
        put_bytes(&mut rest, data.as_bytes());
        rest.put_i32(1);
        rest.put_i32(ALL_PERMISSIONS);
        put_bytes(&mut rest, b"world");
        put_bytes(&mut rest, b"anyone");
        rest.put_i32(mode);
        self.call(CREATE, path, &rest)?.as_mut().map(get_text).transpose()
    }

    fn children(&mut self, path: &str) -> io::Result<Vec<String>> {
        let mut reply = self.call(GET_CHILDREN, path, &[0])?.ok_or(ErrorKind::NotFound)?;
        (0..reply.try_get_i32()?).map(|_| Ok(format!("{path}/{}", get_text(&mut reply)?))).collect()
    }

    fn data(&mut self, path: &str) -> io::Result<Option<String>> {
        Ok(self.call(GET_DATA, path, &[0])?.and_then(|mut reply| get_text(&mut reply).ok()))
    }

    /// `None` if ZooKeeper refuses, as it does a node that exists or is gone.
    fn call(&mut self, operation: i32, path: &str, rest: &[u8]) -> io::Result<Option<Bytes>> {
        self.requests = self.requests % i32::MAX + 1;
        let mut request = [self.requests, operation].map(i32::to_be_bytes).concat();
        put_bytes(&mut request, path.as_bytes());
        request.put_slice(rest);
        let mut reply = self.exchange(&request)?;
        let (_request, _transaction, error) = (reply.try_get_i32()?, reply.try_get_i64()?, reply.try_get_i32()?);
        Ok((error == 0).then_some(reply))
    }

    fn exchange(&mut self, request: &[u8]) -> io::Result<Bytes> {
        let (mut frame, mut size) = (Vec::new(), [0; 4]);
        put_bytes(&mut frame, request);
        self.stream.write_all(&frame)?;
        self.stream.read_exact(&mut size)?;
        let size = Some(u32::from_be_bytes(size) as usize).filter(|size| *size <= MAX_REPLY_BYTES);
        let mut reply = vec![0; size.ok_or(ErrorKind::InvalidData)?];
        self.stream.read_exact(&mut reply)?;
        Ok(reply.into())
    }
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_i32(bytes.len() as i32);
    out.put_slice(bytes);
}

fn get_text(reply: &mut Bytes) -> io::Result<String> {
    let size = reply.try_get_u32()? as usize;
    let text = String::from_utf8_lossy(reply.get(..size).ok_or(ErrorKind::InvalidData)?).into_owned();
    reply.advance(size);
    Ok(text)
}
