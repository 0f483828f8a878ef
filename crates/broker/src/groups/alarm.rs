//! A coordinator's task: it wakes the machine at its deadlines, and loads it again after a failure.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::Host;
use super::host::Next;

/// An alarm this late means that the process was stalled. Heartbeats may be waiting unread, and get as long again.
const STALL: Duration = Duration::from_millis(100);
const RELOAD_BACKOFF: Duration = Duration::from_secs(1);

pub(super) async fn keep_time(host: Arc<Host>) {
    // Any step passes on the jobs and events that loading has left.
    host.tell(|_, _| {});
    loop {
        match host.next() {
            Next::WakeAt(None) => host.changed.notified().await,
            Next::WakeAt(Some(at_ms)) => {
                let due = (host.started + Duration::from_millis(at_ms)).max(Instant::now());
                tokio::select! {
                    biased;
                    () = sleep_until(due) => wake(&host, due).await,
                    () = host.changed.notified() => {}
                }
            }
            Next::Reload => reload(&host).await,
            Next::Stop => return,
        }
    }
}

async fn wake(host: &Arc<Host>, due: Instant) {
    if due.elapsed() >= STALL {
        sleep(STALL).await;
    }
    // The first yield has the runtime poll its sockets, and the second lets their tasks run.
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
    host.tell(|machine, turn| machine.wake(turn));
}

async fn reload(host: &Arc<Host>) {
    if host.barrier().await {
        let loading = host.clone();
        match tokio::task::spawn_blocking(move || loading.load()).await {
            Ok(Ok(())) => return host.tell(|_, _| {}),
            Ok(Err(error)) => tracing::error!("cannot load a group coordinator: {error}"),
            Err(_) => {}
        }
    }
    sleep(RELOAD_BACKOFF).await;
}
