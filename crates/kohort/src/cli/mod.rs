//! The `kohort` command.

mod assign;
mod cluster;
mod columns;
mod container;
mod demo;
mod exec;
mod groups;
mod http;
mod kafka;
mod output;
mod ready_file;
mod records;
mod remote;
mod secrets;
mod serve;
mod signals;
mod topics;
mod wait;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// A Kafka-compatible broker.
#[derive(Parser)]
#[command(name = "kohort", version)]
enum Command {
    Serve(serve::Arguments),
    Demo(demo::Arguments),
    Exec(exec::Arguments),
    Wait(wait::Arguments),
    Groups(groups::ListArguments),
    Group(groups::Arguments),
    Topics(topics::ListArguments),
    Topic(topics::Arguments),
    Produce(records::ProduceArguments),
    Consume(records::ConsumeArguments),
    Assign(assign::Arguments),
    Cluster(cluster::Arguments),
    Kafka(kafka::Arguments),
    /// Print a script that completes commands and flags in a shell.
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Container(container::Arguments),
}

pub fn main() -> ExitCode {
    main_on(|disk| disk)
}

/// For tests that put a faulty disk around the real one.
pub fn main_on(wrap_disk: kohort_broker::WrapDisk) -> ExitCode {
    if let Some(code) = kafka::run_as_linked() {
        return code;
    }
    let outcome = match Command::try_parse().unwrap_or_else(|error| secrets::hide(error).exit()) {
        Command::Serve(arguments) => serve::run(arguments, wrap_disk),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Exec(arguments) => match exec::run(arguments) {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        Command::Wait(arguments) => wait::run(arguments),
        Command::Cluster(arguments) => cluster::run(arguments),
        Command::Container(arguments) => container::run(arguments),
        Command::Assign(arguments) => assign::run(arguments),
        Command::Groups(arguments) => remote::run(groups::list(arguments)),
        Command::Group(arguments) => remote::run(groups::run(arguments)),
        Command::Topics(arguments) => remote::run(topics::list(arguments)),
        Command::Topic(arguments) => remote::run(topics::run(arguments)),
        Command::Produce(arguments) => remote::run(records::produce(arguments)),
        Command::Consume(arguments) => remote::run(records::consume(arguments)),
        Command::Kafka(arguments) => return kafka::run(arguments),
        Command::Completions { shell } => remote::run(async { output::print(&completions(shell)) }),
    };
    outcome.map_or_else(
        |error| {
            // There is nowhere left to report that this failed.
            let _ = writeln!(std::io::stderr(), "error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "kohort", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// Reads `NAME:PARTITIONS`.
fn parse_topic(text: &str) -> Result<(String, i32), String> {
    let (name, partitions) = text.rsplit_once(':').ok_or("write it as NAME:PARTITIONS, such as orders:6")?;
    match partitions.trim().parse() {
        Ok(partitions @ 1..) => Ok((name.trim().to_owned(), partitions)),
        _ => Err("the number of partitions must be a whole number from 1 to 1000000".to_owned()),
    }
}
