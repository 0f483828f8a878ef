//! What the commands that talk to a broker share: where it is, how to log in, and what to say when that fails.

mod advice;
pub mod http;
mod properties;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use kohort_client::{Client, Options};

pub use self::advice::{explain, or_needs};
pub use self::properties::Properties;
use super::container::{own_bootstrap, own_url};
use super::flags::{parse_addresses, parse_seconds};
use super::output::{is_closed_pipe, note};
use crate::Error;

/// `kohort exec` sets these two for its command.
pub const BOOTSTRAP_VARIABLE: &str = "KOHORT_BOOTSTRAP";
pub const URL_VARIABLE: &str = "KOHORT_URL";
const DEFAULT_BOOTSTRAP: &str = "localhost:9092";
const DEFAULT_URL: &str = "http://127.0.0.1:9308";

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
        let options = properties.options(bootstrap.unwrap_or(&default_bootstrap()))?;
        let on_delay = |error: &anyhow::Error| note(&format!("warning: still trying: {}", explain(error)));
        Ok(Client::new(Options { patience: self.timeout, on_delay, ..options }))
    }
}

pub fn default_bootstrap() -> String {
    variable(BOOTSTRAP_VARIABLE).or_else(own_bootstrap).unwrap_or_else(|| DEFAULT_BOOTSTRAP.to_owned())
}

pub fn default_url() -> String {
    variable(URL_VARIABLE).or_else(own_url).unwrap_or_else(|| DEFAULT_URL.to_owned())
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A thread may still be blocked on stdin, stdout or a name to resolve.
    runtime.shutdown_background();
    outcome
}

pub fn run(command: impl Future<Output = Result<()>>) -> Result<(), Error> {
    block_on(command).or_else(report)
}

/// What a command ends with, after this error.
pub fn report(error: anyhow::Error) -> Result<(), Error> {
    if is_closed_pipe(&error) { Ok(()) } else { Err(Error::new(explain(&error))) }
}
