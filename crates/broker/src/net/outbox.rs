//! Reply frames to bytes on a socket.

use std::collections::VecDeque;
use std::io;
use std::task::{Context, Poll, ready};

use kohort_log::FileRange;
use kohort_security::Stream;
use tokio::io::Interest;
use tokio::net::TcpStream;

use super::encrypter::Encrypter;
use super::limits::{Limits, OWN_BYTES, Part};
use super::progress::Progress;
use crate::wire::{Chunk, Frame};

/// With this much unsent, a connection starts no more requests. A client that stops reading stops being served.
const FULL_BYTES: usize = 256 << 10;
/// Replies up to this size are copied together, so that one write sends them all.
const JOINED_BYTES: usize = 16 << 10;
const KEPT_CHUNKS: usize = 16;

pub struct Outbox<'a> {
    limits: &'a Limits,
    chunks: VecDeque<Chunk>,
    /// Of the first chunk.
    sent_bytes: usize,
    unsent_bytes: usize,
    memory_bytes: usize,
    /// What was left in memory when the socket last took no more, if that was over [`OWN_BYTES`].
    counted: Part<'a>,
    pub progress: Progress,
    encrypter: Encrypter,
}

impl<'a> Outbox<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        let (chunks, sent_bytes, unsent_bytes, memory_bytes, progress, encrypter) = Default::default();
        Self {
            limits,
            chunks,
            sent_bytes,
            unsent_bytes,
            memory_bytes,
            counted: limits.unsent.part(),
            progress,
            encrypter,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty() && self.encrypter.unsent_bytes == 0
    }

    pub fn holds_memory(&self) -> bool {
        self.counted.bytes() > 0
    }

    /// Counts what the socket has not taken. Returns whether the broker has the memory to keep it.
    pub fn end_turn(&mut self) -> bool {
        if self.chunks.is_empty() {
            self.chunks.shrink_to(KEPT_CHUNKS);
        }
        let bytes = self.memory_bytes + self.encrypter.unsent_bytes;
        let has_grown = bytes > self.counted.bytes().max(OWN_BYTES);
        self.counted.set(if bytes > OWN_BYTES { bytes } else { 0 });
        !has_grown || self.limits.may_keep_unsent(bytes)
    }

    /// The connection's task has been woken.
    pub fn begin_turn(&mut self) {
        self.encrypter.begin_turn();
    }

    pub fn is_full(&self) -> bool {
        self.unsent_bytes >= FULL_BYTES || self.memory_bytes > OWN_BYTES && self.limits.is_short_of_reply_memory()
    }

    pub fn push(&mut self, frame: Frame) {
        for chunk in frame.finish() {
            self.unsent_bytes += chunk.bytes();
            self.memory_bytes += chunk.memory_bytes();
            match (self.chunks.back_mut(), chunk) {
                (Some(Chunk::Memory(last)), Chunk::Memory(next)) if last.len() + next.len() <= JOINED_BYTES => {
                    last.extend_from_slice(&next);
                }
                (_, chunk) => self.chunks.push_back(chunk),
            }
        }
    }

    /// Writes once, if there is anything to write.
    pub fn poll_send(&mut self, context: &mut Context, stream: &mut Stream) -> Poll<io::Result<()>> {
        let sent = ready!(match stream {
            Stream::Plain(socket) => self.poll_send_plain(context, socket),
            encrypted => {
                let is_short = self.limits.is_short_of_reply_memory();
                self.encrypter.poll_send(context, encrypted, &self.chunks, self.sent_bytes, is_short)
            }
        })?;
        self.sent_bytes += sent;
        self.unsent_bytes -= sent;
        self.progress.note(sent);
        while let Some(chunk) = self.chunks.front().filter(|chunk| chunk.bytes() <= self.sent_bytes) {
            self.sent_bytes -= chunk.bytes();
            self.memory_bytes -= chunk.memory_bytes();
            self.chunks.pop_front();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_send_plain(&self, context: &mut Context, stream: &TcpStream) -> Poll<io::Result<usize>> {
        let Some(chunk) = self.chunks.front() else { return Poll::Pending };
        loop {
            ready!(stream.poll_write_ready(context))?;
            let write = || match chunk {
                Chunk::Memory(bytes) => send(stream, &bytes[self.sent_bytes..], self.chunks.len() > 1),
                Chunk::File(range) => send_file(stream, range, self.sent_bytes),
            };
            match stream.try_io(Interest::WRITABLE, write) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // A file that is shorter than it should be.
                Ok(0) => return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into())),
                sent => return Poll::Ready(sent),
            }
        }
    }
}

/// With `more`, the kernel holds a small piece back for what follows.
#[cfg(target_os = "linux")]
fn send(stream: &TcpStream, bytes: &[u8], more: bool) -> io::Result<usize> {
    use rustix::net::SendFlags;
    Ok(rustix::net::send(
        stream,
        bytes,
        if more { SendFlags::NOSIGNAL | SendFlags::MORE } else { SendFlags::NOSIGNAL },
    )?)
}

#[cfg(not(target_os = "linux"))]
fn send(stream: &TcpStream, bytes: &[u8], _more: bool) -> io::Result<usize> {
    Ok(rustix::io::write(stream, bytes)?)
}

fn send_file(stream: &TcpStream, range: &FileRange, sent_bytes: usize) -> io::Result<usize> {
    let file = range.open().map_err(io::Error::other)?;
    let (position, bytes) = (range.range.start + sent_bytes as u64, range.bytes() - sent_bytes);
    #[cfg(target_os = "linux")]
    if let Some(file) = file.os_file() {
        return Ok(rustix::fs::sendfile(stream, file, Some(&mut { position }), bytes)?);
    }
    let mut buffer = vec![0; bytes.min(FULL_BYTES)];
    file.read_exact_at(&mut buffer, position, kohort_log::disk::Wait::Yes)?;
    send(stream, &buffer, false)
}
