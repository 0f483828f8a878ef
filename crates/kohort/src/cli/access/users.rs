//! `kohort user`

use anyhow::{Context, Result, ensure};
use kohort_security::sasl::Mechanism;
use kohort_security::sasl::scram::Hash;

use super::scram;
use crate::cli::output::{Cell, commas, escape, note, print, say, table};
use crate::cli::remote::Brokers;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kohort user set billing
  kohort user set billing --password-stdin <password.txt")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    brokers: Brokers,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the users
    List,
    /// Add a user, or replace its password. It makes up a password, and prints it
    Set {
        /// The user's name
        user: String,
        /// Take the first line of stdin for the password
        #[arg(long)]
        password_stdin: bool,
    },
    /// Delete a user. Its ACLs stay
    Delete {
        /// The user's name
        user: String,
    },
}

pub async fn run(Arguments { action, brokers }: Arguments) -> Result<()> {
    let client = brokers.client()?;
    match action {
        Action::List => {
            let users = scram::list(&client, None).await?;
            if users.is_empty() {
                return say("No users.");
            }
            let row = |user: &scram::User| [Cell::from(&user.name), commas(user.mechanisms()).into()];
            print(&table(["USER", "MECHANISMS"], users.iter().map(row)))
        }
        Action::Set { user, password_stdin } => {
            let password = if password_stdin { read_password()? } else { uuid::Uuid::new_v4().simple().to_string() };
            // Under both mechanisms, so that an old password is left under neither.
            let change = |hash| (Mechanism::Scram(hash).name().to_owned(), Some(format!("password={password}")));
            scram::alter(&client, &user, &Hash::ALL.map(change)).await?;
            note(&format!("Set the password of {}.", escape(&user)));
            if password_stdin { Ok(()) } else { say(&password) }
        }
        Action::Delete { user } => {
            let found = scram::list(&client, Some(&user)).await?.pop();
            let found = found.with_context(|| format!("there is no user {user:?}"))?;
            let changes: Vec<_> = found.mechanisms().map(|mechanism| (mechanism.to_owned(), None)).collect();
            scram::alter(&client, &user, &changes).await?;
            say(&format!("Deleted user {user}."))
        }
    }
}

fn read_password() -> Result<String> {
    let line = std::io::stdin().lines().next().transpose().context("cannot read the password")?.unwrap_or_default();
    let password = line.trim_start_matches('\u{feff}');
    ensure!(!password.is_empty(), "stdin has no password on its first line");
    Ok(password.to_owned())
}
