//! The `kohort` command.

mod assign;
mod cluster;
mod columns;
mod container;
mod demo;
mod exec;
mod ready_file;
mod serve;
mod signals;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

/// A Kafka-compatible broker.
#[derive(Parser)]
#[command(name = "kohort", version)]
enum Command {
    Serve(serve::Arguments),
    Demo(demo::Arguments),
    Exec(exec::Arguments),
    Assign(assign::Arguments),
    Cluster(cluster::Arguments),
    #[command(hide = true)]
    Container(container::Arguments),
}

pub fn main() -> ExitCode {
    main_on(|disk| disk)
}

/// For tests that put a faulty disk around the real one.
pub fn main_on(wrap_disk: kohort_broker::WrapDisk) -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(arguments) => serve::run(arguments, wrap_disk),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Exec(arguments) => match exec::run(arguments) {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        Command::Cluster(arguments) => cluster::run(arguments),
        Command::Container(arguments) => container::run(arguments),
        Command::Assign(arguments) => assign::run(arguments),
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

/// Reads `NAME:PARTITIONS`.
fn parse_topic(text: &str) -> Result<(String, i32), String> {
    let (name, partitions) = text.rsplit_once(':').ok_or("write it as NAME:PARTITIONS, such as orders:6")?;
    match partitions.trim().parse() {
        Ok(partitions @ 1..) => Ok((name.trim().to_owned(), partitions)),
        _ => Err("the number of partitions must be a whole number from 1 to 1000000".to_owned()),
    }
}
