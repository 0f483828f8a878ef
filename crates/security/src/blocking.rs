//! A [`Stream`] for a thread that may block.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::Stream;

pub struct Blocking {
    stream: Stream,
    waiter: Waiter,
}

struct Waiter {
    runtime: Handle,
    stall: Duration,
    hung_up: watch::Receiver<()>,
}

impl Blocking {
    /// A read or write fails once it has waited for `stall`, or when the second result is dropped. That must happen
    /// before the current runtime stops, which has to have threads of its own.
    pub fn new(stream: Stream, stall: Duration) -> (Self, watch::Sender<()>) {
        let (hang_up, hung_up) = watch::channel(());
        (Self { stream, waiter: Waiter { runtime: Handle::current(), stall, hung_up } }, hang_up)
    }
}

impl Waiter {
    fn wait<T>(&mut self, io: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = self.hung_up.changed() => Err(ErrorKind::ConnectionAborted.into()),
                done = io => done,
                () = tokio::time::sleep(self.stall) => Err(ErrorKind::TimedOut.into()),
            }
        })
    }
}

impl Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.waiter.wait(self.stream.read(buffer))
    }
}

impl Write for Blocking {
    /// Like a socket, it holds nothing back.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.waiter.wait(self.stream.write(bytes))?;
        self.flush().map(|()| written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.waiter.wait(self.stream.flush())
    }
}
