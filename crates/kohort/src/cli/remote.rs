//! What the commands that talk to a broker share: where it is, how to log in, and what to say when that fails.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use kafka_protocol::ResponseError::*;
use kohort_client::{Client, Denied, NoSuchTopic, Options, Security, Unreachable, refusal};

use super::exec::BOOTSTRAP_VARIABLE;
use super::output::{escape, is_closed_pipe, note, parse_seconds};
use crate::Error;

const DEFAULT_BOOTSTRAP: &str = "localhost:9092";

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Brokers {
    /// Any broker, of Kohort or Apache Kafka; several may be given with commas between them [default:
    /// KOHORT_BOOTSTRAP, or localhost:9092]
    #[arg(short, long, global = true, value_name = "HOST:PORT", value_parser = parse_addresses)]
    pub bootstrap_server: Option<String>,
    /// A client properties file, for TLS and logging in
    #[arg(long, global = true, value_name = "FILE")]
    pub command_config: Option<PathBuf>,
    /// How long to keep trying a request once a broker has answered
    #[arg(long, global = true, value_name = "SECONDS", default_value = "30", value_parser = parse_seconds)]
    pub timeout: Duration,
}

impl Brokers {
    pub fn client(&self) -> Result<Client> {
        let properties = Properties::read(self.command_config.as_deref(), &[])?;
        let bootstrap = self.bootstrap_server.as_deref().or(properties.get("bootstrap.servers"));
        let options = properties.options(bootstrap.unwrap_or(&variable_or(BOOTSTRAP_VARIABLE, DEFAULT_BOOTSTRAP)))?;
        let on_delay = |error: &anyhow::Error| note(&format!("warning: still trying: {}", explain(error)));
        Ok(Client::new(Options { patience: self.timeout, on_delay, ..options }))
    }
}

/// `kohort exec` sets these for its command.
pub fn variable_or(name: &str, default: &str) -> String {
    std::env::var(name).ok().filter(|value| !value.is_empty()).unwrap_or_else(|| default.to_owned())
}

pub fn parse_addresses(text: &str) -> Result<String, &'static str> {
    let has_port = |address: &str| address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let mut addresses = text.split(',').map(str::trim).filter(|address| !address.is_empty()).peekable();
    if text.starts_with("http") && text.contains("://") {
        Err("that is a URL, and a broker's address is HOST:PORT")
    } else if addresses.peek().is_some() && addresses.all(has_port) {
        Ok(text.to_owned())
    } else {
        Err("write it as HOST:PORT, such as localhost:9092")
    }
}

/// Reads `KEY=VALUE`.
pub fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// A client's settings, under Kafka's names. Not `Debug`, since it holds secrets.
#[derive(Default)]
pub struct Properties(pub BTreeMap<String, String>);

impl Properties {
    pub fn read(file: Option<&Path>, overrides: &[(String, String)]) -> Result<Self> {
        let mut all = BTreeMap::from_iter(file.map(kohort_settings::read_properties).transpose()?.unwrap_or_default());
        all.extend(overrides.iter().cloned());
        Ok(Self(all))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name).map(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn duration(&self, name: &str) -> Result<Option<Duration>> {
        let parse =
            |text: &str| text.parse::<u32>().map_err(|_| anyhow::anyhow!("{name} is not a number of milliseconds"));
        Ok(self.get(name).map(parse).transpose()?.map(|ms| Duration::from_millis(ms.into())))
    }

    pub fn options(&self, bootstrap: &str) -> Result<Options> {
        let security = Security::from_properties(&self.0)?;
        Ok(Options { security, ..Options::new(bootstrap, self.get("client.id").unwrap_or("kohort")) })
    }
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A thread may still be blocked on stdin, stdout or a name to resolve.
    runtime.shutdown_background();
    outcome
}

pub fn run(command: impl Future<Output = Result<()>>) -> Result<(), Error> {
    block_on(command).or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(Error::new(explain(&error))) })
}

/// The error on one line, with what to do next.
pub fn explain(error: &anyhow::Error) -> String {
    let advice = match (error.downcast_ref::<Unreachable>(), refusal(error)) {
        (Some(Unreachable { is_advertised: true, .. }), _) => {
            "The cluster gives that address for one of its brokers: see that it is running, and that its \
             advertised.listeners can be reached from here"
        }
        (Some(Unreachable { cause, .. }), _) if cause.contains("closed") || cause.contains("reset") => {
            "If that listener wants TLS or a login, give --command-config; see too that it is Kafka's port"
        }
        (Some(_), _) => "Start a broker with `kohort serve`, or name another with --bootstrap-server",
        (_, Some(TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed)) => {
            "Log in with --command-config as a user whose ACLs allow it"
        }
        (_, Some(NonEmptyGroup | GroupSubscribedToTopic)) => {
            "Stop its consumers first: `kohort group describe` shows where they run"
        }
        (_, Some(TopicAlreadyExists)) => "--if-not-exists takes that for success",
        (_, Some(MessageTooLarge)) => "Raise the topic's max.message.bytes, or compress the records",
        _ if error.is::<Denied>() => "--command-config names a file with the security.protocol, login and trust to use",
        _ if error.is::<NoSuchTopic>() => "`kohort topics` lists the topics, and `kohort topic create` makes one",
        _ => return escape(&format!("{error:#}")),
    };
    escape(&format!("{error:#}. {advice}"))
}
