//! A proxy that answers a leader in its follower's place, so that the leader acknowledges what only it holds.
//!
//! It follows the layout of the nodes' messages. If that changes, the planted bug is no longer planted, and its test
//! fails.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use kohort_log::{LogEntry, LogId};

/// A node's id and its directory's.
type Node = (i32, u64);
/// The request's number, its kind, the cluster and node that it is for, the shard, and the kind of Raft request.
type Head = (u64, u32, (u32, Node), u16, u32);
/// The leader's vote, the entry before these, and the entries.
type Append = ((u64, Node, bool), Option<LogId>, Vec<LogEntry>);

const PEER_CONNECTION: u8 = 0;
const RAFT: u32 = 1;
const APPEND: u32 = 0;

#[derive(Clone, Default)]
pub struct Forger {
    has_begun: Arc<AtomicBool>,
}

impl Forger {
    /// Gives an address that leads to `follower`, until [`Self::begin`].
    pub fn stand_before(&self, follower: String) -> SocketAddr {
        let (listener, forger) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let address = listener.local_addr().unwrap();
        thread::spawn(move || {
            for leader in listener.incoming().flatten() {
                let (forger, Ok(follower)) = (forger.clone(), TcpStream::connect(&follower)) else { continue };
                thread::spawn(move || {
                    let _ = forger.relay(&leader, &follower);
                    [leader, follower].map(|stream| stream.shutdown(Shutdown::Both).is_ok())
                });
            }
        });
        address
    }

    /// From now on appends are swallowed, and answered as if they were on the follower's disk.
    pub fn begin(&self) {
        self.has_begun.store(true, SeqCst);
    }

    fn relay(&self, mut leader: &TcpStream, mut follower: &TcpStream) -> io::Result<()> {
        [leader, follower].iter().try_for_each(|stream| stream.set_nodelay(true))?;
        let mut greeting = [0; 4];
        leader.read_exact(&mut greeting)?;
        follower.write_all(&greeting)?;
        let (mut replies, to_leader) = (follower.try_clone()?, Arc::new(Mutex::new(leader.try_clone()?)));
        if greeting[3] != PEER_CONNECTION {
            thread::spawn(move || io::copy(&mut replies, &mut *to_leader.lock().unwrap()));
            return io::copy(&mut leader, &mut follower).map(drop);
        }
        let relayed = to_leader.clone();
        thread::spawn(move || -> io::Result<()> {
            loop {
                let reply = read_frame(&replies)?;
                write_frame(&relayed.lock().unwrap(), &reply)?;
            }
        });
        loop {
            let request = read_frame(leader)?;
            match forge(&request).filter(|_| self.has_begun.load(SeqCst)) {
                Some(reply) => write_frame(&to_leader.lock().unwrap(), &reply)?,
                None => write_frame(follower, &request)?,
            }
        }
    }
}

fn forge(request: &[u8]) -> Option<Vec<u8>> {
    let ((number, RAFT, _, _, APPEND), rest) = postcard::take_from_bytes::<Head>(request).ok()? else { return None };
    let (_, previous, entries) = postcard::from_bytes::<Append>(rest).ok()?;
    postcard::to_stdvec(&(number, RAFT, APPEND, entries.last().map(|entry| entry.id).or(previous))).ok()
}

fn read_frame(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame).map(|()| frame)
}

fn write_frame(mut stream: &TcpStream, frame: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}
