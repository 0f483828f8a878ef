//! Bytes from a socket to whole request frames.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use kohort_security::Stream;
use tokio::io::AsyncReadExt;

use super::limits::{Limits, OWN_BYTES, Pool, Share};
use super::progress::Progress;
use crate::wire::Hangup;

/// A read asks for twice as much after one that filled the buffer, so only busy connections hold a large one.
const MIN_READ_BYTES: usize = 1 << 10;
const MAX_READ_BYTES: usize = 256 << 10;

/// The memory for a frame that is larger than the connection's reads.
enum Room<'a> {
    None,
    Awaited(Pin<Box<dyn Future<Output = Share<'a>> + Send + 'a>>),
    Held(Share<'a>, &'a Pool),
}

pub struct Inbox<'a> {
    limits: &'a Limits,
    buffer: BytesMut,
    read_bytes: usize,
    /// For `read_bytes`, while that is over [`OWN_BYTES`].
    loan: Option<Share<'a>>,
    room: Room<'a>,
    pub progress: Progress,
    /// The client has closed its side, or the socket has failed.
    pub is_closed: bool,
}

impl<'a> Inbox<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        let (buffer, progress) = Default::default();
        Self { limits, buffer, read_bytes: MIN_READ_BYTES, loan: None, room: Room::None, progress, is_closed: false }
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
    pub fn take(&mut self) -> (Bytes, Option<Share<'a>>) {
        let bytes = self.buffer.get_u32() as usize;
        let frame = self.buffer.split_to(bytes).freeze();
        let Room::Held(share, _) = std::mem::replace(&mut self.room, Room::None) else { return (frame, None) };
        // The large allocation should go with its frame.
        self.buffer = BytesMut::from(&self.buffer[..]);
        self.progress.reset();
        (frame, Some(share))
    }

    /// Where the first frame's memory is from, if it has a share.
    pub fn pool(&self) -> Option<&'a Pool> {
        if let Room::Held(_, pool) = self.room { Some(pool) } else { None }
    }

    /// Whether it is the broker, and not the client, that keeps the frame from coming.
    pub fn awaits_memory(&self) -> bool {
        matches!(self.room, Room::Awaited(_))
    }

    pub fn has_loan(&self) -> bool {
        self.loan.is_some()
    }

    /// Gives back the large buffer of a connection that is no longer busy.
    pub fn rest(&mut self) {
        match self.room {
            Room::Held(..) => {}
            _ if self.buffer.len() > OWN_BYTES => return,
            _ => self.buffer = BytesMut::from(&self.buffer[..]),
        }
        (self.read_bytes, self.loan) = (MIN_READ_BYTES, None);
    }

    /// Reads once, unless a whole frame is waiting: that is as far as a connection reads ahead.
    pub fn poll_fill(&mut self, context: &mut Context, stream: &mut Stream) -> Poll<()> {
        if self.is_closed || !matches!(self.peek(), Ok(None)) {
            return Poll::Pending;
        }
        let mut wanted = self.frame_bytes().unwrap_or(0);
        if wanted > self.read_bytes.max(OWN_BYTES) {
            // It asks only once some has really come, so a claim alone holds nobody up.
            if self.buffer.len() < OWN_BYTES && matches!(self.room, Room::None) {
                wanted = OWN_BYTES;
            } else {
                ready!(self.poll_room(context, wanted));
            }
        }
        let missing = wanted.saturating_sub(self.buffer.len());
        let most = if self.pool().is_some() { missing + MIN_READ_BYTES } else { missing.max(self.read_bytes) };
        // A buffer that earlier frames still share cannot be reused, so its rest is used up before a new one is made.
        if self.buffer.capacity() - self.buffer.len() < missing.max(most.min(self.read_bytes) / 4) {
            self.make_room(most);
        } else if self.buffer.is_empty() {
            let _ = self.buffer.try_reclaim(most);
        }
        match ready!(pin!(stream.read_buf(&mut (&mut self.buffer).limit(most))).poll(context)) {
            Ok(0) | Err(_) => self.is_closed = true,
            Ok(bytes) => {
                self.progress.note(bytes);
                // A frame with memory of its own gains nothing from a larger buffer, which would be copied.
                if bytes * 2 > self.read_bytes && wanted <= MAX_READ_BYTES {
                    self.read_more();
                }
            }
        }
        Poll::Ready(())
    }

    /// Unlike `reserve`, it takes no more than is asked for.
    fn make_room(&mut self, bytes: usize) {
        if !self.buffer.try_reclaim(bytes) {
            let mut larger = BytesMut::with_capacity(self.buffer.len() + bytes);
            larger.extend_from_slice(&self.buffer);
            self.buffer = larger;
        }
    }

    fn read_more(&mut self) {
        if self.read_bytes < OWN_BYTES {
            self.read_bytes *= 2;
        } else if self.read_bytes < MAX_READ_BYTES
            && let Some(loan) = self.limits.read_ahead.try_take(2 * self.read_bytes)
        {
            (self.read_bytes, self.loan) = (2 * self.read_bytes, Some(loan));
        }
    }

    fn poll_room(&mut self, context: &mut Context, bytes: usize) -> Poll<()> {
        let pool = self.limits.pool_for(bytes);
        if let Room::None = self.room {
            let held = pool.try_take(bytes).map(|share| Room::Held(share, pool));
            self.room = held.unwrap_or_else(|| Room::Awaited(Box::pin(pool.take(bytes))));
        }
        if let Room::Awaited(share) = &mut self.room {
            self.room = Room::Held(ready!(share.as_mut().poll(context)), pool);
        }
        Poll::Ready(())
    }
}
