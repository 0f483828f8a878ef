//! `kohort wait`. It looks at the ordinary views, so the broker needs no `--control`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use kohort_views::control::{Failure, Filter, Offset, Until};
use kohort_views::{Group, History, NoView, Topic};
use serde::de::DeserializeOwned;

use super::flags::parse_seconds;
use super::remote::http::{Http, Rejected};
use super::remote::{self, default_url};
use super::serve::ready_file;
use crate::Error;
use crate::control::wait::{self, LAST_LOOK, Source};

const PAUSE: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("condition").multiple(true).requires("group"))]
pub struct Arguments {
    /// Without it, only the broker is waited for
    #[arg(requires = "condition")]
    group: Option<String>,
    /// The group is stable with this many members
    #[arg(long, value_name = "N", group = "condition")]
    members: Option<usize>,
    /// The group has committed this offset or a later one, such as orders:0:100
    #[arg(long, value_name = "TOPIC:PARTITION:OFFSET", value_parser = parse_offset, group = "condition")]
    committed: Option<Offset>,
    /// The group has committed past every record of the topics that it reads
    #[arg(long, group = "condition")]
    caught_up: bool,
    /// Fail after this long, and say what the group was waiting for
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = parse_seconds)]
    timeout: Duration,
    /// The broker's HTTP address [default: $KOHORT_URL, or http://127.0.0.1:9308]
    #[arg(long)]
    url: Option<String>,
    /// Wait for this file of `kohort serve --ready-file`, and take the address from it
    #[arg(long, value_name = "FILE", conflicts_with = "url")]
    ready_file: Option<PathBuf>,
    /// A client properties file, for TLS and logging in
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
}

fn parse_offset(text: &str) -> Result<Offset, &'static str> {
    let parse = || {
        let [topic, partition, offset] = text.split(':').map(str::trim).collect::<Vec<_>>()[..] else { return None };
        let (partition, offset) = (partition.parse().ok()?, offset.parse().ok()?);
        (partition >= 0 && offset >= 0).then(|| Offset { topic: topic.to_owned(), partition, offset })
    };
    parse().ok_or("write it as TOPIC:PARTITION:OFFSET, such as orders:0:100")
}

pub fn run(arguments: Arguments) -> Result<(), Error> {
    let Arguments { group, members, committed, caught_up, timeout, url, ready_file, command_config } = arguments;
    let started = Instant::now();
    remote::run(async {
        let url = match &ready_file {
            None => url.unwrap_or_else(default_url),
            Some(path) => {
                let written =
                    async || ready_file::read(path).with_context(|| format!("no broker has written {path:?}"));
                let addresses = retry(started, timeout, written).await?;
                if group.is_none() {
                    return Ok(());
                }
                addresses.url.context("that broker has no HTTP listener; set kohort.http.listener")?
            }
        };
        let http = Http::new(&url, command_config.as_deref(), LAST_LOOK)?;
        if group.is_none() {
            return retry(started, timeout, async || http.check_ready().await).await;
        }
        let mut until = Until::default();
        (until.group, until.members, until.committed, until.caught_up) = (group, members, committed, caught_up);
        let left = if ready_file.is_some() { timeout.saturating_sub(started.elapsed()) } else { timeout };
        wait::until(&http, &until.timeout(left)).await.map(drop).map_err(|failure| anyhow!("{failure}"))
    })
}

async fn retry<T>(started: Instant, timeout: Duration, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    loop {
        match attempt().await {
            Err(_) if started.elapsed() < timeout => tokio::time::sleep(PAUSE).await,
            outcome => return outcome.map_err(|error| anyhow!("waited {timeout:?} for the broker, but {error:#}")),
        }
    }
}

impl Http {
    async fn view<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T, NoView> {
        self.get(path, query).await.map_err(|error| match error.downcast_ref() {
            Some(Rejected { status: 404, .. }) => NoView::NotFound(error.to_string()),
            Some(Rejected { status: 400..500, .. }) => NoView::Denied(error.to_string()),
            _ => NoView::Unavailable(format!("{error:#}")),
        })
    }
}

impl Source for Http {
    async fn group(&self, id: &str) -> Result<Group, NoView> {
        self.view("groups/-", &[("id", id)]).await
    }

    async fn history(&self, id: &str) -> Result<History, NoView> {
        self.view("groups/-/history", &[("id", id)]).await
    }

    async fn topic(&self, name: &str) -> Result<Topic, NoView> {
        self.view(&format!("topics/{name}"), &[]).await
    }

    fn count_requests(&self, _: &Filter) -> Result<usize, Failure> {
        Err(Failure::Invalid("requests are counted only within the broker's process".to_owned()))
    }
}
