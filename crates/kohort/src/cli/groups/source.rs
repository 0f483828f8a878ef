//! Where a group's view comes from: Kafka's protocol, or a Kohort's HTTP API.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use kohort_client::Client;
use kohort_views::{Cluster, Group, History};

use super::gather;
use crate::cli::remote::http::{Http, Rejected};
use crate::cli::remote::{BOOTSTRAP_VARIABLE, Brokers, Properties, URL_VARIABLE, default_url, variable};

/// How long the default URL has to say whose it is.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Source {
    #[command(flatten)]
    brokers: Brokers,
    /// A Kohort's HTTP address, which also knows the groups' history [default: KOHORT_URL, or
    /// http://127.0.0.1:9308]
    #[allow(rustdoc::bare_urls)]
    #[arg(long, global = true)]
    url: Option<String>,
}

pub enum Remote {
    Kafka(Client),
    Http(Box<Http>),
}

impl Source {
    /// For commands that need history. The default URL is not taken on trust where a variable names another broker.
    pub async fn http_by_default(&self) -> Result<Remote> {
        let names_only_a_broker = variable(URL_VARIABLE).is_none() && variable(BOOTSTRAP_VARIABLE).is_some();
        match self.brokers.bootstrap_server.is_some() || names_only_a_broker {
            true => self.fullest().await,
            false => self.over_http(),
        }
    }

    fn over_http(&self) -> Result<Remote> {
        Ok(Remote::Http(self.http(self.brokers.timeout)?.into()))
    }

    fn names_only_a_url(&self) -> Result<bool> {
        Ok(variable(URL_VARIABLE).is_some()
            && variable(BOOTSTRAP_VARIABLE).is_none()
            && self.brokers.bootstrap_server.is_none()
            && Properties::read(self.brokers.command_config.as_deref(), &[])?.get("bootstrap.servers").is_none())
    }

    /// With neither flag, the default URL is asked if it belongs to the default broker, since it knows more.
    pub async fn fullest(&self) -> Result<Remote> {
        if self.url.is_some() || self.names_only_a_url()? {
            return self.over_http();
        }
        let client = self.brokers.client()?;
        if self.brokers.bootstrap_server.is_none() && self.brokers.command_config.is_none() {
            let id = client.metadata(Some(&[])).await?.cluster_id;
            let served = self.http(PROBE_TIMEOUT)?.get::<Cluster>("cluster", &[]).await;
            if served.is_ok_and(|cluster| id.as_deref() == Some(&cluster.cluster_id)) {
                return self.over_http();
            }
        }
        Ok(Remote::Kafka(client))
    }

    fn http(&self, timeout: Duration) -> Result<Http> {
        let url = self.url.clone().unwrap_or_else(default_url);
        Http::new(&url, self.brokers.command_config.as_deref(), timeout)
    }

    pub fn client(&self) -> Result<Client> {
        let is_named = self.url.is_none() || self.brokers.bootstrap_server.is_some();
        ensure!(is_named, "the HTTP API only reads: give --bootstrap-server in place of --url");
        self.brokers.client()
    }
}

impl Remote {
    /// So that nobody takes "healthy" for more than was checked.
    pub fn caveat(&self) -> &'static str {
        match self {
            Self::Kafka(_) => "\nStalls, slow members and rebalance storms show only through a Kohort's --url.\n",
            Self::Http(_) => "",
        }
    }

    pub async fn group(&self, id: &str) -> Result<Group> {
        let found = match self {
            Self::Kafka(client) => gather::groups(client, &[id]).await?.pop(),
            Self::Http(http) => unless_missing(http.get("groups/-", &[("id", id)]).await)?,
        };
        found.ok_or_else(|| no_such_group(id))
    }

    pub async fn history(&self, id: &str) -> Result<Option<History>> {
        match self {
            Self::Kafka(_) => Ok(None),
            Self::Http(http) => unless_missing(http.get("groups/-/history", &[("id", id)]).await),
        }
    }
}

fn unless_missing<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.downcast_ref::<Rejected>().is_some_and(|rejected| rejected.status == 404) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub fn no_such_group(id: &str) -> anyhow::Error {
    anyhow!(
        "there is no group {id:?}. `kohort groups` lists them, and `kohort group history` tells of one that is gone. \
         A consumer that uses librdkafka does not join until one of its topics exists"
    )
}
