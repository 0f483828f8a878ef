//! The signals that stop a broker.

use std::io::{self, IsTerminal};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::Error;

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Option<Signal>,
}

impl Signals {
    /// Call it before anything is made, so that a signal during the start still cleans up.
    pub fn watch(is_ephemeral: bool) -> Result<Self, Error> {
        let watch = |kind| signal(kind).map_err(Error::new);
        // A terminal that closes should not leave the directory behind. `nohup` takes stderr off the terminal, and its
        // choice to ignore the signal must stand.
        let ends_with_terminal = is_ephemeral && io::stderr().is_terminal();
        Ok(Self {
            terminate: watch(SignalKind::terminate())?,
            interrupt: watch(SignalKind::interrupt())?,
            hangup: ends_with_terminal.then(|| watch(SignalKind::hangup())).transpose()?,
        })
    }

    /// Waits for the first of them.
    pub async fn stop(mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
            Some(()) = async { self.hangup.as_mut()?.recv().await } => {}
        }
    }
}
