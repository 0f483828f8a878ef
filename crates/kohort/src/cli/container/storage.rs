//! `kafka-storage`, which start scripts call. Kohort prepares its directory by itself.

use std::io::{self, Write};
use std::path::Path;

use clap::Args;

use super::{note, write_privately};
use crate::Error;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Print a new cluster id
    RandomUuid,
    /// Note the cluster id and the first users, for a broker that starts later in this container
    Format(Format),
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Format {
    /// Applies unless CLUSTER_ID is set
    #[arg(short = 't', long, allow_hyphen_values = true)]
    cluster_id: Option<String>,
    /// Such as SCRAM-SHA-256=[name=alice,password=secret]
    #[arg(short = 'S', long)]
    add_scram: Vec<String>,
    #[command(flatten)]
    _ignored: Ignored,
}

#[derive(Args)]
#[command(next_help_heading = "Accepted without effect")]
struct Ignored {
    #[arg(short, long)]
    config: Option<String>,
    #[arg(short = 'g', long)]
    ignore_formatted: bool,
    #[arg(short, long)]
    standalone: bool,
    #[arg(short = 'N', long)]
    no_initial_controllers: bool,
    #[arg(short = 'I', long)]
    initial_controllers: Option<String>,
    #[arg(short, long)]
    release_version: Option<String>,
    #[arg(short, long)]
    feature: Vec<String>,
}

pub fn run(root: &Path, action: Action) -> Result<(), Error> {
    let line = match action {
        Action::RandomUuid => kohort_broker::random_cluster_id(),
        Action::Format(Format { cluster_id, add_scram, .. }) => {
            let users = Some(add_scram.join(",")).filter(|users| !users.is_empty());
            for (variable, value) in NOTED.into_iter().zip([cluster_id, users]) {
                let path = note(root, variable);
                value
                    .map_or(Ok(()), |value| write_privately(&path, &value))
                    .map_err(|error| Error::new(format!("cannot write {path:?}: {error}")))?;
            }
            "Kohort prepares its data directory when it starts.".to_owned()
        }
    };
    writeln!(io::stdout(), "{line}").map_err(Error::new)
}

/// The variables that the flags of `format` stand for.
const NOTED: [&str; 2] = ["CLUSTER_ID", "KOHORT_ADD_SCRAM"];

/// What `format` was given in this container, as variables.
pub fn noted(root: &Path) -> impl Iterator<Item = (&'static str, String)> {
    NOTED.into_iter().filter_map(|variable| Some((variable, std::fs::read_to_string(note(root, variable)).ok()?)))
}
