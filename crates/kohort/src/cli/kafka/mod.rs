//! Fronts with the names, common flags, output and exit codes of Kafka's tools, for health checks and init scripts.

mod acls;
mod cluster;
mod configs;
mod console;
mod formats;
mod groups;
mod offsets;
mod quorum;
mod ready;
mod topics;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, FromArgMatches};
use kafka_protocol::ResponseError;
use kohort_client::{Client, NoSuchTopic, Options, Refused};

use super::flags::parse_addresses;
use super::output::{escape, is_closed_pipe, note, say};
use super::remote::{Properties, block_on, explain};

/// The release whose tools these follow.
const KAFKA_VERSION: &str = "4.4.0";
/// The admin client's `default.api.timeout.ms`, and the producer's `max.block.ms`.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(arg_required_else_help = true, after_help = format!("Tools: {}", names().join(", ")))]
pub struct Arguments {
    /// Print the tools' names
    #[arg(long, exclusive = true)]
    list: bool,
    /// Such as: kafka-topics --bootstrap-server localhost:9092 --list
    #[arg(value_name = "TOOL", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

#[derive(clap::Parser)]
#[command(multicall = true, disable_help_subcommand = true)]
enum Tool {
    KafkaTopics(topics::Arguments),
    /// Show the versions of each API that each broker serves.
    KafkaBrokerApiVersions(Admin),
    KafkaAcls(acls::Arguments),
    KafkaCluster(cluster::Arguments),
    KafkaConfigs(configs::Arguments),
    KafkaConsumerGroups(groups::Arguments),
    KafkaConsoleProducer(console::ProducerArguments),
    KafkaConsoleConsumer(console::ConsumerArguments),
    KafkaGetOffsets(offsets::Arguments),
    KafkaMetadataQuorum(quorum::Arguments),
    Cub(ready::Arguments),
    Ub(ready::Arguments),
}

#[derive(clap::Args)]
struct Admin {
    /// Any broker; several may be given with commas between them
    #[arg(short, long, value_name = "HOST:PORT", value_parser = parse_addresses)]
    bootstrap_server: String,
    /// A client properties file
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
}

impl Admin {
    fn client(&self, patience: Duration) -> Result<Client> {
        let properties = Properties::read(self.command_config.as_deref(), &[])?;
        connect(&properties, &self.bootstrap_server, properties.duration("default.api.timeout.ms")?.unwrap_or(patience))
    }
}

/// Kafka's clients wait for a broker that is still starting.
fn connect(properties: &Properties, bootstrap: &str, patience: Duration) -> Result<Client> {
    let on_delay = |error: &anyhow::Error| note(&escape(&format!("WARN {error:#}. Broker may not be available.")));
    Ok(Client::new(Options { patience, waits_for_start: true, on_delay, ..properties.options(bootstrap)? }))
}

fn names() -> Vec<String> {
    Tool::command().get_subcommands().map(|tool| tool.get_name().to_owned()).collect()
}

/// The tool that a program's path names, with or without `.sh`.
fn tool_name(path: &OsString) -> Option<&str> {
    Path::new(path).file_name()?.to_str().map(|name| name.trim_end_matches(".sh"))
}

/// Absent unless this program was started under a tool's name.
pub fn run_as_linked() -> Option<ExitCode> {
    let words: Vec<_> = std::env::args_os().collect();
    // `kohort serve` must not pay for building every tool's flags.
    let name = tool_name(words.first()?).filter(|name| name.starts_with("kafka-") || ["cub", "ub"].contains(name))?;
    Some(run_tool(name, &words[1..]))
}

pub fn run(Arguments { list, words }: Arguments) -> ExitCode {
    match words.split_first().filter(|_| !list) {
        Some((tool, flags)) => run_tool(tool_name(tool).unwrap_or_default(), flags),
        None => u8::from(names().iter().try_for_each(|name| say(name)).is_err()).into(),
    }
}

fn run_tool(name: &str, flags: &[OsString]) -> ExitCode {
    let outcome = parse(name, flags).map(|tool| {
        block_on(async {
            match tool {
                Tool::KafkaTopics(arguments) => topics::run(arguments).await,
                Tool::KafkaBrokerApiVersions(admin) => cluster::api_versions(&admin).await,
                Tool::KafkaAcls(arguments) => acls::run(arguments).await,
                Tool::KafkaCluster(arguments) => cluster::run(arguments).await,
                Tool::KafkaConfigs(arguments) => configs::run(arguments).await,
                Tool::KafkaConsumerGroups(arguments) => groups::run(arguments).await,
                Tool::KafkaConsoleProducer(arguments) => console::produce(arguments).await,
                Tool::KafkaConsoleConsumer(arguments) => console::consume(arguments).await,
                Tool::KafkaGetOffsets(arguments) => offsets::run(arguments).await,
                Tool::KafkaMetadataQuorum(arguments) => quorum::run(arguments).await,
                Tool::Cub(arguments) | Tool::Ub(arguments) => ready::run(arguments).await,
            }
        })
    });
    match outcome {
        Ok(Ok(code)) => code,
        Ok(Err(error)) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            note(&format!("ERROR {}{}", exception(&error).unwrap_or_default(), explain(&error)));
            ExitCode::FAILURE
        }
        Err(error) => {
            _ = error.print();
            if error.get(ContextKind::InvalidArg).is_some_and(|flag| flag.to_string() == "--zookeeper") {
                note(
                    "Kohort keeps nothing in ZooKeeper. Give --bootstrap-server and the broker's address in its place.",
                );
            } else if error.kind() == ErrorKind::UnknownArgument {
                note(&format!("This is Kohort's {}, which has only the common flags of the original.", escape(name)));
            }
            // Kafka's tools do not keep 2 for bad flags.
            u8::from(error.use_stderr()).into()
        }
    }
}

fn parse(name: &str, flags: &[OsString]) -> Result<Tool, clap::Error> {
    let version = concat!("(Kohort ", env!("CARGO_PKG_VERSION"), ")");
    let tools = Tool::command().mut_subcommands(|tool| tool.args_override_self(true));
    let full_name = if tools.find_subcommand(name).is_some() { name.to_owned() } else { format!("kafka-{name}") };
    let Some(tool) = tools.find_subcommand(&full_name) else {
        let message = format!("Kohort has no tool {name:?}. It has {}\n", names().join(", "));
        return Err(clap::Error::raw(ErrorKind::InvalidSubcommand, message));
    };
    if flags.first().is_some_and(|flag| flag == "--version") {
        _ = say(&format!("{KAFKA_VERSION} {version}"));
        std::process::exit(0);
    }
    // Kafka's tools take a long flag after one dash too.
    let is_long = |word: &str| tool.get_arguments().any(|flag| flag.get_long() == word.split('=').next());
    let mended = flags.iter().map(|flag| match flag.to_str().and_then(|flag| flag.strip_prefix('-')) {
        Some(word) if is_long(word) => format!("--{word}").into(),
        _ => flag.clone(),
    });
    let words: Vec<_> = std::iter::once(full_name.into()).chain(mended).collect();
    Tool::from_arg_matches(&tools.try_get_matches_from(words)?)
}

/// The Java exception that scripts look for, and a colon.
fn exception(error: &anyhow::Error) -> Option<String> {
    let name = match error.downcast_ref::<Refused>().map(|refused| refused.error.to_string()) {
        Some(name) => match name.as_str() {
            "TopicAlreadyExists" => "TopicExists".to_owned(),
            "InvalidConfig" => "InvalidConfiguration".to_owned(),
            "NonEmptyGroup" => "GroupNotEmpty".to_owned(),
            "MessageTooLarge" => "RecordTooLarge".to_owned(),
            name => name.trim_end_matches("Exception").replace("AuthorizationFailed", "Authorization"),
        },
        None if error.is::<NoSuchTopic>() => "UnknownTopicOrPartition".to_owned(),
        None if error.is::<kohort_client::Unreachable>() => "Timeout".to_owned(),
        None => return None,
    };
    Some(format!("org.apache.kafka.common.errors.{name}Exception: "))
}

/// The broker's own words, if it had any.
fn reason(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(Refused { message: Some(message), .. }) => message.clone(),
        Some(Refused { error: ResponseError::GroupIdNotFound, .. }) => "The group id does not exist.".to_owned(),
        Some(Refused { error: ResponseError::NonEmptyGroup, .. }) => "The group is not empty.".to_owned(),
        _ => format!("{error:#}"),
    }
}

/// Columns as Kafka's tools pad them: each at least as wide as given, with one space between.
fn padded(columns: &[(&str, usize)], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let headings = columns.iter().map(|(heading, _)| (*heading).to_owned()).collect();
    let rows: Vec<Vec<_>> = std::iter::once(headings)
        .chain(rows)
        .map(|row: Vec<_>| row.iter().map(|cell| escape(cell)).collect())
        .collect();
    let width = |(at, (_, least)): (usize, &(&str, usize))| match least {
        0 => 0,
        // More would be past what `format!` takes.
        _ => rows.iter().map(|row| row[at].chars().count()).fold(*least, usize::max).min(u16::MAX.into()),
    };
    let widths: Vec<_> = columns.iter().enumerate().map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect::<Vec<_>>().join(" ") + "\n"
    };
    rows.iter().map(line).collect()
}
