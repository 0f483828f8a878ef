//! `kafka-storage`, which start scripts call. Kohort prepares its directory by itself.

use std::io::{self, Write};

use crate::Error;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Print a new cluster id
    RandomUuid,
    /// Do nothing, since no format step is needed
    Format {
        #[arg(allow_hyphen_values = true)]
        flags: Vec<String>,
    },
}

pub fn run(action: Action) -> Result<(), Error> {
    let line = match action {
        Action::RandomUuid => kohort_broker::random_cluster_id(),
        Action::Format { flags }
            if flags.iter().any(|flag| flag.starts_with("--add-scram") || flag.starts_with("-S")) =>
        {
            return Err(Error::new(
                "there is no format step to add SCRAM users in; add them with kafka-configs once the broker runs",
            ));
        }
        Action::Format { .. } => "Kohort needs no format step. Its cluster id comes from CLUSTER_ID.".to_owned(),
    };
    writeln!(io::stdout(), "{line}").map_err(Error::new)
}
