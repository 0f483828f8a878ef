//! `kohort serve`, and what the other commands that run a broker take from it.

mod logging;
pub mod ready_file;
mod setup;
mod signals;

use std::io::{self, Write};
use std::path::PathBuf;

use kohort_broker::WrapDisk;
use kohort_settings::{Settings, Sources, keys};
use tokio::task::spawn_blocking;

pub use self::logging::start_logging;
use self::ready_file::{Addresses, ReadyFile};
pub use self::setup::{Setup, inspectors};
pub use self::signals::Signals;
use super::container::Container;
use crate::Error;
use crate::nodes::Launch;

#[derive(clap::Args)]
pub struct Arguments {
    /// A server.properties file with Kafka's settings
    file: Option<PathBuf>,
    /// The port for clients; 0 takes a free one, and another for HTTP [default: 9092]
    #[arg(long)]
    port: Option<u16>,
    /// Where to keep the data [default: ./kohort-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    setup: Setup,
    /// Keep the data in a temporary directory, without fsync, and remove it at exit
    #[arg(long, conflicts_with = "data_dir")]
    ephemeral: bool,
    /// Once ready, write the addresses to this file, as JSON; it is removed at exit
    #[arg(long, value_name = "FILE", overrides_with = "ready_file")]
    ready_file: Option<PathBuf>,
}

pub fn run(arguments: Arguments, wrap_disk: WrapDisk) -> Result<(), Error> {
    block_on(serve(arguments, wrap_disk))
}

/// The command's own runtime serves signals and HTTP. Each node has another.
pub fn block_on<T>(command: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::new)?.block_on(command)
}

async fn serve(arguments: Arguments, wrap_disk: WrapDisk) -> Result<(), Error> {
    let signals = Signals::watch(arguments.ephemeral)?;
    let container = Container::enter();
    let sources = container.complete(sources(&arguments))?;
    let ready_file = arguments.ready_file.clone().map(ReadyFile::claim).transpose()?;
    let mut launch = Launch::new(sources.clone(), arguments.ephemeral, arguments.setup.nodes)?;
    launch.wrap_disk = wrap_disk;
    start_logging(&launch.settings);
    let (settings, mut interruptions) = (launch.settings.clone(), container.watch(&sources, &launch.settings)?);
    let storage = describe_storage(&launch.settings, arguments.ephemeral);
    let is_broker = !launch.settings.listeners().is_empty();
    let (broker, url) = arguments.setup.start(launch).await?;
    if arguments.setup.control {
        tracing::warn!("--control is on: callers over HTTP can inject faults and delete all data");
    }
    let nodes = broker.nodes.clone();
    let run = async move {
        // On another thread, so that a signal also stops a node that is still waiting for its cluster.
        let waiting = nodes.clone();
        let Ok(Some(addresses)) = spawn_blocking(move || waiting.ready()).await else { return Ok(()) };
        tracing::info!("Kohort {} {storage}", env!("CARGO_PKG_VERSION"));
        url.iter().for_each(|url| tracing::info!("the console is at {url}"));
        if let Some(file) = &ready_file {
            let bootstrap_servers = is_broker.then(|| addresses.clone());
            file.write(&Addresses { bootstrap_servers, url: url.clone(), pid: std::process::id() })?;
        }
        let role = if is_broker { "bootstrap.servers" } else { "controller" };
        // A broker whose output is closed is still of use.
        let _ = writeln!(io::stdout(), "Kohort is ready: {role}={addresses}");
        container.announce_ready(&settings, url.as_deref());
        spawn_blocking(move || nodes.failed()).await.map_err(Error::new)
    };
    tokio::select! {
        () = signals.stop() => broker.stop(),
        Some(interruption) = interruptions.recv() => broker.stop().and_then(|()| interruption.follow_up()),
        outcome = run => outcome.and(broker.stop()),
    }
}

fn sources(arguments: &Arguments) -> Sources {
    let mut sources = Sources::new();
    sources = arguments.file.iter().fold(sources, Sources::file);
    sources = arguments.setup.add_to(sources);
    sources = arguments.data_dir.iter().fold(sources, Sources::data_dir);
    if arguments.port == Some(0) {
        sources = sources.fallback(keys::KOHORT_HTTP_LISTENER.name(), "127.0.0.1:0");
    }
    arguments.port.into_iter().fold(sources, Sources::port)
}

fn describe_storage(settings: &Settings, is_ephemeral: bool) -> String {
    let dir = std::path::absolute(settings.data_dir()).unwrap_or_else(|_| settings.data_dir().to_owned());
    let promise = match (is_ephemeral, settings.get(keys::KOHORT_FSYNC)) {
        (true, _) => "removes it at exit",
        (false, true) => "syncs each write before it answers",
        (false, false) => "answers before a write is synced",
    };
    format!("keeps its data in {dir:?}, and {promise}")
}
