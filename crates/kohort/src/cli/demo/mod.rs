//! `kohort demo`

mod cast;
mod member;
mod traffic;

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};

use anyhow::Context;
use kohort_settings::{Sources, keys};
use tokio::task::JoinSet;

use self::cast::{GROUPS, WORST};
use self::traffic::{ORDERS, STREAMS};
use super::serve::{self, Signals};
use crate::Error;
use crate::nodes::Launch;

const USUAL_PORT: u16 = 9092;
const USUAL_HTTP_PORT: u16 = 9308;

const SETTINGS: [(&str, &str); 5] = [
    // The members of a group start together, in one rebalance.
    ("group.initial.rebalance.delay.ms", "300"),
    ("group.consumer.heartbeat.interval.ms", "500"),
    // A demo that is left running must not fill the disk.
    ("log.retention.ms", "3600000"),
    ("log.roll.ms", "600000"),
    // Each rebalance is a line of the log, which would scroll the instructions away.
    ("kohort.log.level", "error"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The port for clients; 0 takes a free one [default: 9092, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
    /// The console's address [default: 127.0.0.1:9308, or a free port if that is taken]
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<String>,
}

pub fn run(arguments: Arguments) -> Result<(), Error> {
    serve::block_on(demo(arguments))
}

async fn demo(arguments: Arguments) -> Result<(), Error> {
    let signals = Signals::watch(true)?;
    let launch = Launch::new(sources(arguments), true, 1)?;
    serve::start_logging(&launch.settings);
    let console = kohort_console::bind(&launch.settings).await.map_err(Error::new)?;
    let console = console.ok_or_else(|| Error::new("the demo needs its console: give --http a HOST:PORT"))?;
    let broker = launch.start(&STREAMS.map(|stream| (stream.topic.to_owned(), stream.partitions)), 1)?;
    let Some(bootstrap) = broker.nodes.ready() else { return broker.stop() };
    // The demo is still of use if its output is closed.
    let _ = io::stdout().write_all(welcome(&bootstrap, &console.url()).as_bytes());
    let outcome = tokio::select! {
        () = signals.stop() => Ok(()),
        () = console.serve(serve::inspectors(&broker), Vec::new()) => Ok(()),
        failure = run_clients(&bootstrap) => failure.map_err(|error| Error::new(format!("{error:#}"))),
    };
    broker.stop().and(outcome)
}

fn sources(Arguments { port, http }: Arguments) -> Sources {
    let if_free = |port| if TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() { port } else { 0 };
    // A published port does not lead to a container's loopback.
    let host = if super::container::root().is_some() { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
    let http = http.unwrap_or_else(|| format!("{host}:{}", if_free(USUAL_HTTP_PORT)));
    let sources = Sources::new().port(port.unwrap_or_else(|| if_free(USUAL_PORT)));
    let sources = sources.fallback("listeners", &format!("PLAINTEXT://{host}:0"));
    let sources = sources.fallback("advertised.listeners", "PLAINTEXT://127.0.0.1:0");
    let sources = sources.flag(keys::KOHORT_HTTP_LISTENER.name().to_owned(), http, "--http");
    SETTINGS.into_iter().fold(sources, |sources, (key, value)| sources.set(key, value))
}

/// Ends when the first of them fails.
async fn run_clients(bootstrap: &str) -> anyhow::Result<()> {
    let mut clients = JoinSet::new();
    for stream in STREAMS {
        let bootstrap = bootstrap.to_owned();
        clients.spawn(async move { stream.produce(&bootstrap).await.context("the demo's producer failed") });
    }
    for (group, index) in GROUPS.iter().flat_map(|group| (0..group.habits.len()).map(move |index| (group, index))) {
        let bootstrap = bootstrap.to_owned();
        clients.spawn(async move { member::act(&bootstrap, group, index).await.context("the demo's consumer failed") });
    }
    clients.join_next().await.context("the demo has no clients")??
}

fn welcome(bootstrap: &str, url: &str) -> String {
    let groups: String = GROUPS.iter().map(|group| format!("  {:14}{}\n", group.id, group.story)).collect();
    let topic = ORDERS.topic;
    format!(
        "Kohort is ready: bootstrap.servers={bootstrap}\n\n\
         Open the console: {url}\n\n\
         A small shop is at work. Within a minute, Kohort works out what is wrong with its groups:\n\n\
         {groups}\n\
         In another terminal, try:\n\n  \
         kohort group why {WORST} --url {url}\n  \
         kohort group history {WORST} --url {url}\n  \
         kohort consume {topic} --bootstrap-server {bootstrap}\n\n\
         Ctrl-C stops the demo and removes its data.\n"
    )
}
