//! A connection to another node, on which any number of requests wait for their replies.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kohort_security::Stream;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::frames::{Incoming, Outgoing};
use super::{Guard, Purpose, Reply, Request};
use crate::Unreachable;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
/// A large request gets this much longer than others to arrive.
const SLOWEST_BYTES_PER_MS: u64 = 1_000;

/// Resolves the name each time, since a node that comes back may have another address.
pub(super) async fn dial(guard: &dyn Guard, address: &str, purpose: Purpose) -> io::Result<Stream> {
    let socket = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    socket.set_nodelay(true)?;
    let mut stream = timeout(LOGIN_TIMEOUT, guard.dial(socket, address)).await??;
    stream.write_all(&purpose.greeting()).await?;
    stream.flush().await?;
    Ok(stream)
}

/// Once it has failed it stays failed, and the next call makes another.
pub(super) struct Link {
    outgoing: Arc<Outgoing>,
    waiting: Arc<Mutex<Waiting>>,
    task: AbortHandle,
}

#[derive(Default)]
struct Waiting {
    replies: HashMap<u64, oneshot::Sender<Reply>>,
    last_number: u64,
    has_failed: bool,
}

impl Link {
    /// Requests may be queued at once.
    pub fn open(runtime: &Handle, guard: Arc<dyn Guard>, address: String) -> Arc<Self> {
        let (outgoing, waiting) = (Arc::<Outgoing>::default(), Arc::<Mutex<Waiting>>::default());
        let (to_write, to_answer) = (outgoing.clone(), FailOnDrop(waiting.clone()));
        let run = async move {
            let Ok(stream) = dial(&*guard, &address, Purpose::Peer).await else { return };
            let (reader, writer) = tokio::io::split(stream);
            let read = async {
                let mut incoming = Incoming::new(reader);
                while let Ok((number, reply)) = incoming.next().await {
                    // A caller that has given up no longer listens.
                    to_answer.0.lock().replies.remove(&number).map(|waiter| waiter.send(reply));
                }
            };
            tokio::select! {
                () = read => {}
                _ = to_write.write_to(writer) => {}
            }
            drop(to_answer);
        };
        Arc::new(Self { outgoing, waiting, task: runtime.spawn(run).abort_handle() })
    }

    pub fn has_failed(&self) -> bool {
        self.waiting.lock().has_failed
    }

    pub fn close(&self) {
        self.task.abort();
    }

    /// A reply that does not come within `patience` fails the whole link: after a cut, TCP itself would take long
    /// to try again.
    pub async fn call(&self, request: &Request, patience: Duration) -> Result<Reply, Unreachable> {
        let (waiter, reply) = oneshot::channel();
        let number = {
            let waiting = &mut *self.waiting.lock();
            if waiting.has_failed {
                return Err(Unreachable);
            }
            waiting.last_number += 1;
            waiting.replies.insert(waiting.last_number, waiter);
            waiting.last_number
        };
        let bytes = crate::copying(request.entry_bytes(), || self.outgoing.push(number, request)) as u64;
        let reply = timeout(patience + Duration::from_millis(bytes / SLOWEST_BYTES_PER_MS), reply).await;
        reply.inspect_err(|_| self.close()).ok().and_then(Result::ok).ok_or(Unreachable)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}

struct FailOnDrop(Arc<Mutex<Waiting>>);

impl Drop for FailOnDrop {
    fn drop(&mut self) {
        *self.0.lock() = Waiting { has_failed: true, ..Waiting::default() };
    }
}
