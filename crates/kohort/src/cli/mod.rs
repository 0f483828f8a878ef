//! The `kohort` command. Each module is a command, but for three that they share: `flags` reads values, `remote`
//! reaches a running broker, and `output` prints.

mod access;
mod assign;
mod cluster;
mod container;
mod demo;
mod exec;
mod flags;
mod groups;
mod kafka;
mod output;
mod records;
mod remote;
mod serve;
mod topics;
mod wait;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// A Kafka-compatible broker.
#[derive(Parser)]
// Building the flags of every command would be a tenth of a broker's start.
#[command(name = "kohort", version, defer = true)]
enum Command {
    /// Run a broker. Flags override KAFKA_* variables, which override the file.
    Serve(serve::Arguments),
    /// Run a throwaway broker with live traffic and some misbehaving groups, to look at in the console.
    Demo(demo::Arguments),
    /// Run a command, such as a test suite, beside a broker that is thrown away when it ends
    Exec(exec::Arguments),
    /// Wait until a broker is ready, or until a group is stable, has committed an offset or has caught up
    Wait(wait::Arguments),
    /// List the groups, the least healthy first.
    Groups(groups::ListArguments),
    /// Look into one group, or change it.
    Group(groups::Arguments),
    /// List the topics, with their sizes.
    Topics(topics::ListArguments),
    /// Create, describe or delete a topic.
    Topic(topics::Arguments),
    /// Write each line of stdin to a topic, as a record.
    Produce(records::produce::Arguments),
    /// Print a topic's records, a line each.
    Consume(records::consume::Arguments),
    /// List, add or delete the users who log in with SCRAM, or change a password.
    User(access::users::Arguments),
    /// List, add or remove ACLs.
    Acl(access::acls::Arguments),
    /// Show what each assignor would do with a group. It needs no broker.
    Assign(assign::Arguments),
    /// Look at a cluster, change its nodes, or back it up.
    Cluster(cluster::Arguments),
    /// Stand in for one of Kafka's tools. A link to this program under the tool's name does the same.
    Kafka(kafka::Arguments),
    /// Print a script that completes commands and flags in a shell.
    Completions { shell: clap_complete::Shell },
    /// Helpers for the container image.
    #[command(hide = true)]
    Container(container::Arguments),
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    main_on(|disk| disk)
}

/// For tests that put a faulty disk around the real one.
pub fn main_on(wrap_disk: kohort_broker::WrapDisk) -> ExitCode {
    if let Some(code) = kafka::run_as_linked() {
        return code;
    }
    let outcome = match Command::try_parse().unwrap_or_else(|error| flags::hide_secrets(error).exit()) {
        Command::Serve(arguments) => serve::run(arguments, wrap_disk),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Exec(arguments) => match exec::run(arguments) {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        Command::Wait(arguments) => wait::run(arguments),
        Command::Cluster(arguments) => cluster::run(arguments),
        Command::Container(arguments) => container::run(arguments),
        Command::Assign(arguments) => assign::run(arguments).or_else(remote::report),
        Command::Groups(arguments) => remote::run(groups::list(arguments)),
        Command::Group(arguments) => remote::run(groups::run(arguments)),
        Command::Topics(arguments) => remote::run(topics::list(arguments)),
        Command::Topic(arguments) => remote::run(topics::run(arguments)),
        Command::Produce(arguments) => remote::run(records::produce::run(arguments)),
        Command::Consume(arguments) => remote::run(records::consume::run(arguments)),
        Command::User(arguments) => remote::run(access::users::run(arguments)),
        Command::Acl(arguments) => remote::run(access::acls::run(arguments)),
        Command::Kafka(arguments) => return kafka::run(arguments),
        Command::Completions { shell } => output::print(&completions(shell)).or_else(remote::report),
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
