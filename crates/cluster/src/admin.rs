//! What an operator can ask of a cluster, through any listener of any of its nodes. Every call blocks, and
//! takes a new connection on which the operator has logged in.

use std::io::{self, ErrorKind, Read, Write};

use kohort_log::{PartitionId, ShardId, Store, read_message, write_message};
use serde::{Deserialize, Serialize};

use crate::View;
use crate::peers::Purpose;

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

pub fn order(mut stream: impl Read + Write, order: Order) -> io::Result<Outcome> {
    stream.write_all(&Purpose::Admin.greeting())?;
    write_message(&mut stream, &order)?;
    read_message(&mut stream)
}

/// Brings `shard` in a single node's `store` up to date from its leader. A partition for which `stays`
/// holds is left as it is, if the store has it.
pub fn copy_shard(
    mut stream: impl Read + Write,
    shard: ShardId,
    store: &Store,
    stays: impl Fn(PartitionId) -> bool,
) -> io::Result<()> {
    stream.write_all(&Purpose::Backup.greeting())?;
    write_message(&mut stream, &shard)?;
    read_message::<Result<(), String>>(&mut stream)?.map_err(|why| io::Error::new(ErrorKind::PermissionDenied, why))?;
    store.install(shard, store.receive_snapshot(shard, stream, crate::wall_ms(), stays)?);
    Ok(())
}
