//! Copying a running cluster into a single node's data directory.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kohort_cluster::View;
use kohort_cluster::admin::{self, Order, Outcome};
use kohort_log::disk::{self, OsDisk};
use kohort_log::{PartitionId, ShardId, Store};

use crate::metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC, stored_topic};
use crate::server::default_store;
use crate::{Error, Operator};

/// Is in the directory for as long as the backup is not whole.
const UNFINISHED: &str = "backup.unfinished";
/// How long a shard may be without a leader that can be reached.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(200);

pub fn check_finished(dir: &Path) -> Result<(), Error> {
    if dir.join(UNFINISHED).exists() {
        return Err(Error::Other(format!("{} holds a backup that was not finished", dir.display())));
    }
    Ok(())
}

/// Blocks until `dir` holds all that the cluster in `view`, which is reached at `bootstrap`, had acknowledged when this
/// began. `progress` is told how many copies of shards are done, of how many.
///
/// The backup is a cluster of its own, so that no node of the old one can be mixed up with one that grew from it.
pub fn back_up(
    operator: &Operator,
    bootstrap: &str,
    view: &View,
    dir: &Path,
    mut progress: impl FnMut(usize, usize),
) -> Result<(), Error> {
    let disk = Arc::new(OsDisk { syncs: true });
    if Store::inspect(&*disk, dir)?.is_some() {
        return Err(Error::Other(format!("{} already holds data: name a new directory", dir.display())));
    }
    disk::replace(&*disk, dir, UNFINISHED, &[])?;
    let store = Store::open(default_store(disk, dir, view.shards.len() as u16 - 1)?)?;
    let copy = |shard, stays: &dyn Fn(PartitionId) -> bool| {
        copy_shard(operator, bootstrap, &view.cluster_id, shard, &store, stays)
    };
    copy(ShardId::METADATA, &|_| false)?;
    let (offsets, has_transactions) = (stored_topic(&store, OFFSETS_TOPIC)?, transactions_written(&store)?.is_some());
    let (mut done, total) = (0, (view.shards.len() - 1) * if has_transactions { 4 } else { 2 });
    let mut round = |takes_offsets: bool| {
        store.data_shards().try_for_each(|shard| {
            copy(shard, &|partition| !takes_offsets && Some(partition.topic) == offsets)?;
            done += 1;
            progress(done, total);
            Ok::<_, Error>(())
        })
    };
    // Shards are copied at different times, so a transaction that moves on meanwhile could be caught in halves. A round
    // before and one after show whether any did.
    has_transactions.then(|| round(true)).transpose()?;
    let transactions_before = transactions_written(&store)?;
    round(true)?;
    // This takes the records past every offset that was found committed, and the last copy takes the metadata past
    // every topic and producer id.
    round(false)?;
    has_transactions.then(|| round(false)).transpose()?;
    copy(ShardId::METADATA, &|_| false)?;
    if transactions_written(&store)? != transactions_before {
        return Err(Error::Other(format!(
            "transactions ran during the backup, which could hold halves of them: pause transactional producers, \
             remove {}, and try again",
            dir.display()
        )));
    }
    if !store.close(true) {
        return Err(Error::Other(format!("cannot finish the backup in {}", dir.display())));
    }
    let marker = dir.join(UNFINISHED);
    Ok(std::fs::remove_file(&marker).map_err(|cause| kohort_log::Error::Io { path: marker, cause })?)
}

/// How many records the transaction coordinators had written, if there are any coordinators.
fn transactions_written(store: &Store) -> Result<Option<i64>, Error> {
    let partitions = store.data_shards().flat_map(|shard| store.shard(shard).partitions());
    let written = |topic| partitions.filter(|it| it.id().topic == topic).map(|it| it.bounds().end).sum();
    Ok(stored_topic(store, TRANSACTIONS_TOPIC)?.map(written))
}

fn copy_shard(
    operator: &Operator,
    bootstrap: &str,
    cluster_id: &str,
    shard: ShardId,
    store: &Store,
    stays: &dyn Fn(PartitionId) -> bool,
) -> Result<(), Error> {
    let view_at = |address: &str| match operator.order(address, Order::Status) {
        Ok(Outcome::View(view)) if view.cluster_id == cluster_id => Some(view),
        _ => None,
    };
    let (mut fault, mut failing_since) = ("it has no leader that can be reached".to_owned(), None);
    loop {
        let leader = view_at(bootstrap).and_then(|view| Some(view.node(view.shard(shard).leader?)?.profile.clone()));
        let addresses = leader.iter().flat_map(|leader| {
            leader.endpoints.iter().map(|endpoint| endpoint.address()).chain([leader.address.clone()])
        });
        for address in addresses.filter(|address| view_at(address).is_some()) {
            match operator.converse(&address, |stream| admin::copy_shard(stream, shard, store, stays)) {
                Ok(()) => return Ok(()),
                Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                    return Err(Error::Other(error.to_string()));
                }
                Err(error) => fault = error.to_string(),
            }
        }
        if failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return Err(Error::Other(format!("cannot copy shard {}: {fault}", shard.0)));
        }
        std::thread::sleep(RETRY);
    }
}
