//! A coordinator's task during one reign: it wakes the machine at its deadlines, and loads it again after a failure.

use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::Reign;
use kohort_log::Command;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Host, Next, Tenant};
use crate::shards::writes::Proposal;

/// An alarm this late means that the process was stalled. Heartbeats may be waiting unread, and get as long again.
const STALL: Duration = Duration::from_millis(100);
const RELOAD_BACKOFF: Duration = Duration::from_millis(100);

pub(super) async fn keep_time<T: Tenant>(host: Arc<Host<T>>, reign: Arc<Reign>) {
    loop {
        let changed = host.changed.notified();
        match host.next(&reign) {
            Next::WakeAt(None) => changed.await,
            Next::WakeAt(Some(at_ms)) => {
                let due = (host.started + Duration::from_millis(at_ms)).max(Instant::now());
                tokio::select! {
                    biased;
                    () = sleep_until(due) => wake(&host, &reign, due).await,
                    () = changed => {}
                }
            }
            Next::Reload => reload(&host, &reign).await,
            Next::Stop => return,
        }
    }
}

async fn wake<T: Tenant>(host: &Arc<Host<T>>, reign: &Reign, due: Instant) {
    // A leader that may have been deposed evicts nobody: the members may be heartbeating to another.
    let is_leader = reign.confirm().await;
    if !is_leader || due.elapsed() >= STALL {
        sleep(STALL).await;
    }
    // The first yield has the runtime poll its sockets, and the second lets their tasks run.
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
    if is_leader {
        host.tell(T::wake);
    }
}

async fn reload<T: Tenant>(host: &Arc<Host<T>>, reign: &Arc<Reign>) {
    // The barrier waits for all that the last load proposed.
    if Proposal::new(reign, &[Command::Barrier]).applied().await.is_ok() {
        host.load(reign).await.unwrap_or_else(|error| tracing::error!("cannot load {}: {error}", T::TOPIC));
    }
    sleep(RELOAD_BACKOFF).await;
}
