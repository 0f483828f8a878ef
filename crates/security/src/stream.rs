//! A socket with or without TLS.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;

/// Six records, and small enough to stay in the processor's cache until they are decrypted.
const READ_AHEAD_BYTES: usize = 100 << 10;
const MIN_READ_AHEAD_BYTES: usize = 4 << 10;

/// What is written over TLS may stay in the stream until it is flushed.
pub enum Stream {
    Plain(TcpStream),
    Tls(Box<Encrypted>),
}

pub struct Encrypted(TlsStream<ReadAhead>);

impl Stream {
    pub(crate) fn encrypted(stream: impl Into<TlsStream<ReadAhead>>) -> Self {
        Self::Tls(Box::new(Encrypted(stream.into())))
    }

    /// Waits for the next byte, and leaves it to be read.
    pub async fn peek(&mut self) -> io::Result<u8> {
        let mut byte = [0];
        let next = match self {
            Self::Plain(socket) => socket.peek(&mut byte).await.map(|read| &byte[..read])?,
            Self::Tls(encrypted) => encrypted.0.fill_buf().await?,
        };
        next.first().copied().ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    fn writer(&mut self) -> Pin<&mut (dyn AsyncWrite + Unpin)> {
        Pin::new(match self {
            Self::Plain(socket) => socket,
            Self::Tls(encrypted) => &mut encrypted.0,
        })
    }
}

impl Drop for Encrypted {
    /// OpenSSL reports a close without notice as an error.
    fn drop(&mut self) {
        let _ = Pin::new(&mut self.0).poll_shutdown(&mut Context::from_waker(Waker::noop()));
    }
}

impl AsyncRead for Stream {
    #[inline]
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let stream = match self.get_mut() {
            Self::Plain(socket) => return Pin::new(socket).poll_read(context, buffer),
            Self::Tls(encrypted) => &mut encrypted.0,
        };
        // A caller that reads little may stop at any time, and leave the rest to lie here.
        stream.get_mut().0.ahead_bytes = buffer.remaining().clamp(MIN_READ_AHEAD_BYTES, READ_AHEAD_BYTES);
        let mut filled = buffer.filled().len();
        ready!(Pin::new(&mut *stream).poll_read(context, buffer))?;
        // A read gives one record, so go on with those that have already come. The next read meets any error again.
        while buffer.filled().len() > filled && buffer.remaining() > 0 && !stream.get_ref().0.bytes.is_empty() {
            filled = buffer.filled().len();
            let _ = Pin::new(&mut *stream).poll_read(context, buffer);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().writer().poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().writer().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().writer().poll_shutdown(context)
    }
}

/// rustls reads 4 KiB at a time, which would be 256 system calls for each megabyte. An idle socket holds no buffer.
pub(crate) struct ReadAhead {
    socket: TcpStream,
    bytes: Vec<u8>,
    taken: usize,
    ahead_bytes: usize,
}

impl ReadAhead {
    pub fn new(socket: TcpStream) -> Self {
        Self { socket, bytes: Vec::new(), taken: 0, ahead_bytes: MIN_READ_AHEAD_BYTES }
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Self { socket, bytes, taken, ahead_bytes } = self.get_mut();
        if bytes.is_empty() {
            ready!(socket.poll_read_ready(context))?;
            let mut fresh = Vec::with_capacity(*ahead_bytes);
            ready!(std::pin::pin!(socket.read_buf(&mut fresh)).poll(context))?;
            *bytes = fresh;
        }
        let end = bytes.len().min(*taken + buffer.remaining());
        buffer.put_slice(&bytes[*taken..end]);
        *taken = end;
        if end == bytes.len() {
            (*bytes, *taken) = (Vec::new(), 0);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        all: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(context, all)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
