//! A broker on its own runtime. The caller's would not do: clients such as rdkafka block the thread that they are on.

use std::io;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use kohort_broker::{Options, Server};
use kohort_settings::{Settings, Sources};
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};
use tokio::sync::oneshot;

use crate::{Builder, Error};

/// Cold reads and housekeeping wait for the disk on these. More would only queue at the disk.
const BLOCKING_THREADS: usize = 32;

/// A running broker. Dropping it stops it, as [`stop`](Self::stop) does.
pub struct Broker {
    bootstrap_servers: String,
    /// Dropping this end stops the broker, which in turn drops the other end when it stops by itself.
    stopper: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

impl Broker {
    /// Starts a broker with the [`Builder`]'s defaults.
    pub fn start() -> Result<Self, Error> {
        Self::builder().start()
    }

    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Where to point clients: `host:port`.
    pub fn bootstrap_servers(&self) -> &str {
        &self.bootstrap_servers
    }

    /// Answers the requests that are waiting, and frees the port and the data directory. Fails if the broker had
    /// already stopped because of its disk.
    pub fn stop(mut self) -> Result<(), Error> {
        self.join()
    }

    /// Waits until the broker has stopped by itself.
    #[cfg(feature = "cli")]
    pub(crate) async fn failed(&mut self) {
        if let Some(stopper) = &mut self.stopper {
            stopper.closed().await;
        }
    }

    fn join(&mut self) -> Result<(), Error> {
        self.stopper = None;
        self.thread
            .take()
            .map_or(Ok(()), |thread| thread.join().unwrap_or_else(|_| Err(Error::new("the broker panicked"))))
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Err(error) = self.join() {
            tracing::error!("{error}");
        }
    }
}

/// Checked settings, with the directory that they name if it is ephemeral.
pub(crate) struct Launch {
    pub settings: Settings,
    ephemeral_dir: Option<TempDir>,
}

impl Launch {
    pub fn new(mut sources: Sources, is_ephemeral: bool) -> Result<Self, Error> {
        let ephemeral_dir = is_ephemeral.then(|| TempDir::with_prefix("kohort-")).transpose();
        let ephemeral_dir =
            ephemeral_dir.map_err(|error| Error::new(format!("cannot make a temporary directory: {error}")))?;
        if let Some(dir) = &ephemeral_dir {
            sources = sources.data_dir(dir.path()).override_flag("kohort.fsync", "false");
        }
        Ok(Self { settings: sources.load().map_err(Error::new)?, ephemeral_dir })
    }

    pub fn start(self, topics: Vec<(String, i32)>, threads: usize) -> Result<Broker, Error> {
        let Self { settings, ephemeral_dir } = self;
        settings.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        let options = Options { settings, topics, throwaway: ephemeral_dir.is_some() };
        let (stopper, stop) = oneshot::channel();
        let (announce, announced) = mpsc::channel();
        let run = move || {
            // Declared first, so that it is removed after the runtime has stopped.
            let _ephemeral_dir = ephemeral_dir;
            build_runtime(threads).map_err(Error::new)?.block_on(run(options, announce, stop))
        };
        let thread = thread::Builder::new().name("kohort".to_owned()).spawn(run).map_err(Error::new)?;
        let mut broker = Broker { bootstrap_servers: String::new(), stopper: Some(stopper), thread: Some(thread) };
        match announced.recv() {
            Ok(address) => broker.bootstrap_servers = address,
            Err(_) => broker.join()?,
        }
        Ok(broker)
    }
}

fn build_runtime(threads: usize) -> io::Result<Runtime> {
    let mut builder =
        if threads == 1 { runtime::Builder::new_current_thread() } else { runtime::Builder::new_multi_thread() };
    builder.worker_threads(threads).max_blocking_threads(BLOCKING_THREADS).thread_name("kohort").enable_all().build()
}

async fn run(options: Options, announce: mpsc::Sender<String>, stop: oneshot::Receiver<()>) -> Result<(), Error> {
    let mut server = Server::start(options).await.map_err(Error::new)?;
    // The caller is blocked on this, so it cannot be gone.
    let _ = announce.send(server.bootstrap_servers().to_owned());
    let outcome = tokio::select! {
        _ = stop => Ok(()),
        failure = server.failure() => Err(Error::new(format!("stopped, so as to lose nothing: {failure}"))),
    };
    server.stop().await;
    outcome
}
