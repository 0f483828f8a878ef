//! Bounds on connections, so that callers who never read or never leave cannot keep others out.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Extension;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use kohort_security::Stream;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::AbortHandle;
use tokio::time::{Sleep, sleep};

const MAX_CONNECTIONS: usize = 512;
/// It runs only while a caller takes nothing of a reply, and not while the reply is being worked out.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// Whether a connection's reply is being worked out, as that to a control `wait` may be for minutes.
#[derive(Clone, Default)]
pub struct Busy(Arc<AtomicBool>);

pub async fn mark_busy(Extension(busy): Extension<Busy>, request: Request, next: Next) -> Response {
    busy.0.store(true, Ordering::Relaxed);
    let response = next.run(request).await;
    busy.0.store(false, Ordering::Relaxed);
    response
}

/// The tasks of the open connections, the oldest first.
#[derive(Default)]
pub struct Connections(VecDeque<(AbortHandle, Busy)>);

impl Connections {
    /// If there is no room, the oldest that is not busy goes, or else the oldest.
    pub fn add(&mut self, task: AbortHandle, busy: Busy) {
        self.0.retain(|(task, _)| !task.is_finished());
        if self.0.len() >= MAX_CONNECTIONS {
            let at = self.0.iter().position(|(_, busy)| !busy.0.load(Ordering::Relaxed)).unwrap_or(0);
            if let Some((oldest, _)) = self.0.remove(at) {
                oldest.abort();
            }
        }
        self.0.push_back((task, busy));
    }
}

/// A stream whose writes fail once they have stalled for [`WRITE_TIMEOUT`].
pub struct Impatient {
    stream: Stream,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Impatient {
    pub fn new(stream: Stream) -> Self {
        Self { stream, deadline: None }
    }

    fn watch<T>(&mut self, context: &mut Context<'_>, outcome: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if outcome.is_ready() {
            self.deadline = None;
            return outcome;
        }
        ready!(self.deadline.get_or_insert_with(|| Box::pin(sleep(WRITE_TIMEOUT))).as_mut().poll(context));
        Poll::Ready(Err(ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Impatient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watch(context, outcome)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_flush(context);
        self.watch(context, outcome)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_shutdown(context);
        self.watch(context, outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_oldest_connection_that_is_not_busy_makes_room() {
        let (mut connections, mut tasks, mut ids) = (Connections::default(), tokio::task::JoinSet::new(), Vec::new());
        for at in 0..=MAX_CONNECTIONS {
            let task = tasks.spawn(std::future::pending::<()>());
            ids.push(task.id());
            connections.add(task, Busy(Arc::new(AtomicBool::new(at == 0))));
        }
        assert_eq!(connections.0.len(), MAX_CONNECTIONS);
        assert_eq!(tasks.join_next().await.unwrap().unwrap_err().id(), ids[1]);
    }
}
