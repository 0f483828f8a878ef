//! What an operator can ask of a cluster, through any listener of any of its nodes. Every call blocks.

use std::io::{self, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use kohort_log::{PartitionId, ShardId, Store, read_message, write_message};
use serde::{Deserialize, Serialize};

use crate::View;
use crate::peers::Purpose;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Order {
    Status,
    AddNode(i32),
    RemoveNode(i32),
    /// Lets each shard that has lost a majority of its replicas for good go on from the best that is left.
    AcceptLoss,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    View(View),
    /// The list of nodes has changed. Shards follow by themselves.
    Accepted,
    Refounded(Vec<u16>),
    /// It may work when asked again.
    Later(String),
    Refused(String),
}

fn connect(address: &str, purpose: Purpose) -> io::Result<TcpStream> {
    let mut connected = Err(ErrorKind::AddrNotAvailable.into());
    for address in address.to_socket_addrs()? {
        connected = connected.or_else(|_: io::Error| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let mut stream = connected?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
    stream.write_all(&purpose.greeting())?;
    Ok(stream)
}

pub fn order(address: &str, order: Order) -> io::Result<Outcome> {
    let mut stream = connect(address, Purpose::Admin)?;
    write_message(&mut stream, &order)?;
    read_message(&mut stream)
}

/// Brings `shard` in a single node's `store` up to date from its leader at `address`. A partition for which `stays`
/// holds is left as it is, if the store has it.
pub fn copy_shard(address: &str, shard: ShardId, store: &Store, stays: impl Fn(PartitionId) -> bool) -> io::Result<()> {
    let mut stream = connect(address, Purpose::Backup)?;
    write_message(&mut stream, &shard)?;
    store.install(shard, store.receive_snapshot(shard, stream, crate::wall_ms(), stays)?);
    Ok(())
}
