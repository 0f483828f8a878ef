//! Bytes from a socket to whole request frames.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use kohort_security::Stream;
use kohort_settings::{Settings, keys};
use tokio::io::AsyncReadExt;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

use crate::clock::millis;
use crate::wire::Hangup;

/// A read asks for twice as much after one that filled the buffer, so only busy connections hold a large one.
const MIN_READ_BYTES: usize = 1 << 10;
const MAX_READ_BYTES: usize = 256 << 10;
/// A larger frame needs a share of `queued.max.request.bytes`. It asks only once this much has really arrived, so
/// a claim alone holds nobody up.
const UNCOUNTED_BYTES: usize = 2 << 20;
const KIB: usize = 1 << 10;

pub struct Limits {
    frame_bytes: usize,
    memory_kib: Arc<Semaphore>,
    pub idle: Duration,
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        let idle_ms = settings.get(keys::CONNECTIONS_MAX_IDLE_MS);
        Self {
            frame_bytes: settings.get(keys::SOCKET_REQUEST_MAX_BYTES) as usize,
            memory_kib: Arc::new(Semaphore::new(settings.request_memory_bytes().div_ceil(KIB) + 1)),
            idle: millis(if idle_ms > 0 { idle_ms } else { i64::MAX }),
        }
    }
}

type Grant = Pin<Box<dyn Future<Output = Result<OwnedSemaphorePermit, AcquireError>> + Send>>;

enum Share {
    None,
    Awaited(Grant),
    Held(OwnedSemaphorePermit),
}

pub struct Inbox {
    limits: Arc<Limits>,
    buffer: BytesMut,
    read_bytes: usize,
    share: Share,
    /// The client has closed its side, or the socket has failed.
    pub is_closed: bool,
}

impl Inbox {
    pub fn new(limits: Arc<Limits>) -> Self {
        Self { limits, buffer: BytesMut::new(), read_bytes: MIN_READ_BYTES, share: Share::None, is_closed: false }
    }

    /// The size of the first frame with its prefix, once that has come.
    fn frame_bytes(&self) -> Option<usize> {
        self.buffer.first_chunk().map(|size| 4 + u32::from_be_bytes(*size) as usize)
    }

    /// The first frame without its prefix, if it is whole.
    pub fn peek(&self) -> Result<Option<&[u8]>, Hangup> {
        match self.frame_bytes() {
            Some(bytes) if bytes - 4 > self.limits.frame_bytes => Err(Hangup::because(match &self.buffer[..4] {
                [0x16, 0x03, ..] => "it speaks TLS, and the listener does not".to_owned(),
                b"GET " | b"HEAD" | b"POST" => "it speaks HTTP, and the listener speaks Kafka's protocol".to_owned(),
                _ => format!("it announced a request of {} bytes, more than socket.request.max.bytes", bytes - 4),
            })),
            bytes => Ok(bytes.and_then(|bytes| self.buffer.get(4..bytes))),
        }
    }

    /// Takes the frame that `peek` has shown, with the share of memory to keep until it is answered.
    pub fn take(&mut self) -> (Bytes, Option<OwnedSemaphorePermit>) {
        let bytes = self.buffer.get_u32() as usize;
        let frame = self.buffer.split_to(bytes).freeze();
        let Share::Held(permit) = std::mem::replace(&mut self.share, Share::None) else { return (frame, None) };
        // The large allocation should go with its frame.
        self.buffer = BytesMut::from(&self.buffer[..]);
        (frame, Some(permit))
    }

    /// Whether others may be waiting for memory that this connection holds.
    pub fn holds_memory(&self) -> bool {
        matches!(self.share, Share::Held(_))
    }

    /// Whether it is the broker, and not the client, that keeps the frame from coming.
    pub fn awaits_memory(&self) -> bool {
        matches!(self.share, Share::Awaited(_))
    }

    /// Reads once, unless a whole frame is waiting: that is as far as a connection reads ahead.
    pub fn poll_fill(&mut self, context: &mut Context, stream: &mut Stream) -> Poll<()> {
        if self.is_closed || !matches!(self.peek(), Ok(None)) {
            return Poll::Pending;
        }
        let mut wanted = self.frame_bytes().unwrap_or(0);
        if wanted > UNCOUNTED_BYTES && self.buffer.len() < UNCOUNTED_BYTES {
            wanted = UNCOUNTED_BYTES;
        } else if wanted > UNCOUNTED_BYTES {
            ready!(self.poll_share(context, wanted));
        }
        let missing = wanted.saturating_sub(self.buffer.len());
        // A buffer that earlier frames still share cannot be reused, so its rest is used up before a new one is made.
        let room = self.buffer.capacity() - self.buffer.len();
        if room < missing.max(self.read_bytes / 4) {
            self.buffer.reserve(missing.max(self.read_bytes));
        } else if self.buffer.is_empty() {
            let _ = self.buffer.try_reclaim(self.read_bytes);
        }
        match ready!(pin!(stream.read_buf(&mut self.buffer)).poll(context)) {
            Ok(0) | Err(_) => self.is_closed = true,
            Ok(bytes) if bytes * 2 > self.read_bytes => self.read_bytes = (2 * self.read_bytes).min(MAX_READ_BYTES),
            Ok(_) => {}
        }
        Poll::Ready(())
    }

    fn poll_share(&mut self, context: &mut Context, bytes: usize) -> Poll<()> {
        if let Share::None = self.share {
            let grant = self.limits.memory_kib.clone().acquire_many_owned(bytes.div_ceil(KIB) as u32);
            self.share = Share::Awaited(Box::pin(grant));
        }
        if let Share::Awaited(grant) = &mut self.share {
            self.share = Share::Held(ready!(grant.as_mut().poll(context)).expect("the semaphore is never closed"));
        }
        Poll::Ready(())
    }
}
