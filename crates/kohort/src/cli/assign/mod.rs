//! `kohort assign`: the broker's own assignors, run on a group that exists only on the command line.

mod group;
mod json;
mod plan;
mod table;

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Error, Result};
use clap::builder::PossibleValuesParser;
use kohort_groups::assignors;

use group::Group;
use plan::Plan;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kohort assign --topic a:10 --topic b:10 --members 3 --leave member-2
  kohort assign --topic a:4 --topic b:2 --member ann:a --member bob:a,b --join cy:b")]
pub struct Arguments {
    /// A topic, such as orders:6; may be repeated
    #[arg(long = "topic", value_name = "NAME:PARTITIONS", required = true)]
    topics: Vec<String>,
    /// This many members, from member-1 on, that subscribe to every topic
    #[arg(long = "members", value_name = "COUNT", required_unless_present = "named_members")]
    member_count: Option<usize>,
    /// A member that subscribes to the topics listed, or else to all; may be repeated
    #[arg(long = "member", value_name = "NAME[:TOPIC,...]")]
    named_members: Vec<String>,
    /// Also show what moves when this member joins; may be repeated
    #[arg(long = "join", value_name = "NAME[:TOPIC,...]")]
    joiners: Vec<String>,
    /// Also show what moves when this member leaves; may be repeated
    #[arg(long = "leave", value_name = "NAME")]
    leavers: Vec<String>,
    /// Show only this assignor; may be repeated
    #[arg(long = "assignor", value_name = "NAME", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(assignors::ALL.map(|assignor| assignor.name())))]
    assignors: Vec<String>,
    /// Leave nothing out of a large table
    #[arg(long)]
    full: bool,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let group = Group::read(&arguments).map_err(Error::msg)?;
    let wanted = &arguments.assignors;
    let chosen = assignors::ALL
        .into_iter()
        .filter(|assignor| wanted.is_empty() || wanted.iter().any(|name| name.eq_ignore_ascii_case(assignor.name())));
    let plans: Vec<_> = chosen.map(|assignor| Plan::new(assignor, &group)).collect();

    let mut out = BufWriter::new(io::stdout().lock());
    let written = match arguments.json {
        true => json::write(&mut out, &group, &plans),
        false => table::write(&mut out, &group, &plans, arguments.full),
    };
    written.and_then(|()| out.flush()).context("cannot write the output")
}
