//! Requests and replies on a connection: a length, a number that pairs them, and the message.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::{Buf, BufMut, BytesMut};
use kohort_security::Stream;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::Notify;

/// Above the largest entry: a group's record, or a Produce request of the largest size that can be configured.
const MAX_FRAME_BYTES: usize = 2 << 30;
/// Room is made in steps of at most this, so a length alone takes little memory.
const MAX_READ_BYTES: usize = 4 << 20;
const MIN_READ_BYTES: usize = 16 << 10;
const KEPT_BYTES: usize = 4 << 20;

/// Frames waiting to be written. All that are there go out in one write.
#[derive(Default)]
pub(super) struct Outgoing {
    bytes: Mutex<Vec<u8>>,
    queued: Notify,
}

impl Outgoing {
    /// Returns the frame's size.
    pub fn push(&self, number: u64, message: &impl Serialize) -> usize {
        let bytes = &mut *self.bytes.lock();
        let start = bytes.len();
        bytes.put_u32(0);
        postcard::to_io(&(number, message), &mut *bytes).expect("writing to memory cannot fail");
        let length = bytes.len() - start - 4;
        bytes[start..start + 4].copy_from_slice(&(length as u32).to_be_bytes());
        if start == 0 {
            self.queued.notify_one();
        }
        length
    }

    pub fn queued_bytes(&self) -> usize {
        self.bytes.lock().len()
    }

    pub async fn write_to(self: Arc<Self>, mut stream: WriteHalf<Stream>) -> io::Error {
        let mut writing = Vec::new();
        loop {
            self.queued.notified().await;
            // The other shards get their turn first, so that their messages share the write.
            tokio::task::yield_now().await;
            std::mem::swap(&mut *self.bytes.lock(), &mut writing);
            if let Err(error) = async {
                stream.write_all(&writing).await?;
                stream.flush().await
            }
            .await
            {
                return error;
            }
            writing.clear();
            writing.shrink_to(KEPT_BYTES);
        }
    }
}

pub(super) struct Incoming {
    stream: ReadHalf<Stream>,
    buffer: BytesMut,
}

impl Incoming {
    pub fn new(stream: ReadHalf<Stream>) -> Self {
        Self { stream, buffer: BytesMut::new() }
    }

    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<(u64, T)> {
        loop {
            let frame_bytes = self.buffer.first_chunk().map_or(4, |length| 4 + u32::from_be_bytes(*length) as usize);
            if frame_bytes > MAX_FRAME_BYTES {
                return Err(io::Error::new(ErrorKind::InvalidData, "the message is too long"));
            }
            if let Some(frame) = self.buffer.get(4..frame_bytes) {
                let message = crate::copying(frame.len(), || crate::raft::decode(frame))?;
                self.buffer.advance(frame_bytes);
                if frame_bytes > KEPT_BYTES {
                    self.buffer = BytesMut::from(&self.buffer[..]);
                }
                return Ok(message);
            }
            self.buffer.reserve((frame_bytes - self.buffer.len()).clamp(MIN_READ_BYTES, MAX_READ_BYTES));
            if self.stream.read_buf(&mut self.buffer).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
    }
}
