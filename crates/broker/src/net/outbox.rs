//! Reply frames to bytes on a socket.

use std::collections::VecDeque;
use std::io;
use std::task::{Context, Poll, ready};

use kohort_log::FileRange;
use kohort_security::Stream;
use tokio::io::Interest;
use tokio::net::TcpStream;

use super::encrypter::Encrypter;
use crate::wire::{Chunk, Frame};

/// With this much unsent, a connection starts no more requests. A client that stops reading stops being served.
const FULL_BYTES: usize = 256 << 10;
/// Replies up to this size are copied together, so that one write sends them all.
const JOINED_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Outbox {
    chunks: VecDeque<Chunk>,
    /// Of the first chunk.
    sent_bytes: usize,
    unsent_bytes: usize,
    encrypter: Encrypter,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty() && !self.encrypter.has_unsent
    }

    /// The connection's task has been woken.
    pub fn begin_turn(&mut self) {
        self.encrypter.begin_turn();
    }

    pub fn is_full(&self) -> bool {
        self.unsent_bytes >= FULL_BYTES
    }

    pub fn push(&mut self, frame: Frame) {
        for chunk in frame.finish() {
            self.unsent_bytes += chunk.bytes();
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
            encrypted => self.encrypter.poll_send(context, encrypted, &self.chunks, self.sent_bytes),
        })?;
        self.sent_bytes += sent;
        self.unsent_bytes -= sent;
        while let Some(bytes) = self.chunks.front().map(Chunk::bytes).filter(|bytes| *bytes <= self.sent_bytes) {
            self.chunks.pop_front();
            self.sent_bytes -= bytes;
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
