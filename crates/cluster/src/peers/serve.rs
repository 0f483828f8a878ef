//! A connection from another node: its requests are answered side by side, each as soon as it can be.

use std::io;
use std::sync::Arc;

use kohort_security::Stream;
use tokio::sync::Semaphore;

use super::frames::{Incoming, Outgoing};
use super::{Reply, Request};

/// The most requests of one connection that are being answered.
const MAX_REQUESTS: usize = 4096;
/// A node that leaves this much unread is not listening.
const MAX_UNSENT_BYTES: usize = 16 << 20;

/// Returns why the connection ended.
pub(crate) async fn serve<Answer>(stream: Stream, answer: impl Fn(Request) -> Answer) -> io::Error
where
    Answer: Future<Output = Reply> + Send + 'static,
{
    let (reader, writer) = tokio::io::split(stream);
    let (outgoing, slots) = (Arc::<Outgoing>::default(), Arc::new(Semaphore::new(MAX_REQUESTS)));
    let read = async {
        let mut incoming = Incoming::new(reader);
        while outgoing.queued_bytes() <= MAX_UNSENT_BYTES {
            let (number, request) = match incoming.next().await {
                Ok(next) => next,
                Err(error) => return error,
            };
            let slot = slots.clone().acquire_owned().await;
            let (reply, outgoing) = (answer(request), outgoing.clone());
            tokio::spawn(async move {
                outgoing.push(number, &reply.await);
                drop(slot);
            });
        }
        io::ErrorKind::TimedOut.into()
    };
    tokio::select! {
        error = read => error,
        error = outgoing.clone().write_to(writer) => error,
    }
}
