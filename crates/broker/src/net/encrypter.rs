//! Reply frames to TLS records. What `sendfile` would send has to pass through memory here.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use kohort_log::FileRange;
use kohort_log::disk::Wait;
use kohort_security::Stream;
use tokio::io::AsyncWrite;
use tokio::task::JoinHandle;

use super::limits::OWN_BYTES;
use crate::wire::Chunk;

/// Eight full records. They are still in the processor's cache when they are encrypted, and again when they are sent.
const PIECE_BYTES: usize = 128 << 10;
/// After this much, which takes about half a millisecond, other connections get their turn.
const TURN_BYTES: usize = 1 << 20;

thread_local! {
    /// It is encrypted as soon as it is filled, so no connection needs one of its own.
    static PIECE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub(super) struct Encrypter {
    /// How much the stream has encrypted that the socket may have yet to take.
    pub unsent_bytes: usize,
    turn_bytes: usize,
    /// The start of the first chunk, which is being read from the disk.
    cold: Option<JoinHandle<io::Result<Vec<u8>>>>,
}

impl Encrypter {
    /// Writes once, from `offset` in the first chunk. Gives how many of the chunks' bytes are done with.
    pub fn poll_send(
        &mut self,
        context: &mut Context,
        stream: &mut Stream,
        chunks: &VecDeque<Chunk>,
        offset: usize,
        is_short_of_memory: bool,
    ) -> Poll<io::Result<usize>> {
        let mut stream = Pin::new(stream);
        let piece_bytes = if is_short_of_memory { OWN_BYTES } else { PIECE_BYTES };
        if self.unsent_bytes > 0 {
            ready!(stream.poll_flush(context))?;
            self.unsent_bytes = 0;
            return Poll::Ready(Ok(0));
        }
        let Some(first) = chunks.front() else { return Poll::Pending };
        if self.turn_bytes >= TURN_BYTES {
            return pin!(tokio::task::yield_now()).poll(context).map(|()| Ok(0));
        }
        let written = match (&mut self.cold, first) {
            (Some(reading), _) => {
                let piece = ready!(Pin::new(reading).poll(context))??;
                self.cold = None;
                stream.poll_write(context, &piece)
            }
            (None, Chunk::Memory(bytes)) if chunks.len() == 1 || bytes.len() - offset >= piece_bytes => {
                stream.poll_write(context, &bytes[offset..bytes.len().min(offset + piece_bytes)])
            }
            (None, _) => PIECE.with_borrow_mut(|piece| {
                piece.resize(PIECE_BYTES, 0);
                match (gather(&mut piece[..piece_bytes], chunks, offset), first) {
                    (0, Chunk::File(range)) => self.read_cold(range, offset, piece_bytes).map(|()| 0).into(),
                    (filled, _) => stream.as_mut().poll_write(context, &piece[..filled]),
                }
            }),
        };
        let written = ready!(written)?;
        (self.unsent_bytes, self.turn_bytes) = (written, self.turn_bytes + written);
        Poll::Ready(Ok(written))
    }

    pub fn begin_turn(&mut self) {
        self.turn_bytes = 0;
    }

    fn read_cold(&mut self, range: &FileRange, offset: usize, piece_bytes: usize) -> io::Result<()> {
        let (file, position) = (range.open().map_err(io::Error::other)?, range.range.start + offset as u64);
        let mut piece = vec![0; piece_bytes.min(range.bytes() - offset)];
        let read = move || file.read_exact_at(&mut piece, position, Wait::Yes).map(|()| piece);
        self.cold = Some(tokio::task::spawn_blocking(read));
        Ok(())
    }
}

/// Fills `piece` as far as it can be filled without waiting for the disk, so that small chunks share a record.
fn gather(piece: &mut [u8], chunks: &VecDeque<Chunk>, mut offset: usize) -> usize {
    let mut filled = 0;
    for chunk in chunks {
        let end = piece.len().min(filled + chunk.bytes() - offset);
        let part = &mut piece[filled..end];
        match chunk {
            _ if part.is_empty() => break,
            Chunk::Memory(bytes) => part.copy_from_slice(&bytes[offset..][..part.len()]),
            Chunk::File(range) => {
                let position = range.range.start + offset as u64;
                if !range.open().is_ok_and(|file| file.read_exact_at(part, position, Wait::No).is_ok()) {
                    break;
                }
            }
        }
        (filled, offset) = (end, 0);
    }
    filled
}
