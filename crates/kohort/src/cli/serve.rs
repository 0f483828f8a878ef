//! `kohort serve`

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use kohort_broker::{Viewer, WrapDisk};
use kohort_console::Console;
use kohort_settings::{Settings, Sources, keys};
use kohort_views::control::Failure;
use tokio::task::spawn_blocking;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::container::{Container, KafkasWords};
use super::ready_file::{Addresses, ReadyFile};
use super::signals::Signals;
use crate::launch::Launch;
use crate::{Broker, Error, descriptors};

/// Run a broker. Flags override KAFKA_* variables, which override the file.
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

/// The flags that `kohort exec` has too.
#[derive(clap::Args)]
pub struct Setup {
    /// A topic to create if it is missing, such as orders:6; may be repeated
    #[arg(long = "topic", value_name = "NAME:PARTITIONS", value_parser = super::parse_topic)]
    topics: Vec<(String, i32)>,
    /// A setting, such as num.partitions=3; may be repeated
    #[arg(long = "override", value_name = "KEY=VALUE", value_parser = parse_override)]
    overrides: Vec<(String, String)>,
    /// Run a cluster of this many nodes in this process, on the ports from --port up
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub nodes: usize,
    /// For tests: let any caller over HTTP inject faults, stop nodes and delete all data
    #[arg(long)]
    control: bool,
}

impl Setup {
    pub fn add_to(&self, sources: Sources) -> Sources {
        self.overrides.iter().fold(sources, |sources, (key, value)| sources.override_flag(key, value))
    }

    /// Sets off the nodes, and serves HTTP on the caller's runtime. Also gives the URL of that.
    pub async fn start(&self, mut launch: Launch) -> Result<(Broker, Option<String>), Error> {
        descriptors::raise_limit();
        launch.has_control = self.control;
        let settings = Arc::new(launch.settings.clone());
        let console = kohort_console::bind(&launch.settings).await.map_err(Error::new)?;
        if self.control && console.is_none() {
            return Err(Error::new(
                "--control needs HTTP: set kohort.http.listener to a free address, or use --port 0",
            ));
        }
        let broker = launch.start(&self.topics, std::thread::available_parallelism().map_or(1, usize::from))?;
        let (nodes, url) = (broker.nodes.clone(), console.as_ref().map(Console::url));
        let carry_out = move |viewer: Viewer, command| {
            let (nodes, is_allowed) = (nodes.clone(), viewer.may_control(&settings));
            async move {
                match is_allowed {
                    true => nodes.carry_out(command).await,
                    false => Err(Failure::Denied("with an authorizer, control is only for super.users".to_owned())),
                }
            }
        };
        if let Some(console) = console {
            let routes = if self.control { kohort_console::control_routes(carry_out) } else { Vec::new() };
            tokio::spawn(console.serve(inspectors(&broker), routes));
        }
        Ok((broker, url))
    }
}

fn parse_override(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub fn run(arguments: Arguments, wrap_disk: WrapDisk) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::new)?;
    runtime.block_on(serve(arguments, wrap_disk))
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

pub(super) fn inspectors(broker: &Broker) -> kohort_console::Nodes {
    let nodes = broker.nodes.clone();
    Arc::new(move || nodes.running())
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

pub(super) fn start_logging(settings: &Settings) {
    let level = settings.get(keys::KOHORT_LOG_LEVEL).parse().unwrap_or(LevelFilter::INFO);
    // openraft reports each step of an election, and each lost message as an error. The node says what matters.
    let raft_level = if level == LevelFilter::TRACE { LevelFilter::INFO } else { LevelFilter::OFF };
    let targets = Targets::new().with_default(level).with_target("openraft", raft_level);
    let targets = targets.with_target(kohort_broker::ADVERTISED_LOG_TARGET, LevelFilter::INFO);
    let logger = tracing_subscriber::registry().with(targets).with(KafkasWords);
    // A closed stderr must not take the broker down with it.
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(io::stderr).log_internal_errors(false);
    if settings.get(keys::KOHORT_LOG_FORMAT) == "json" {
        logger.with(lines.json().flatten_event(true)).init();
    } else {
        logger.with(lines.with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())).init();
    }
}
