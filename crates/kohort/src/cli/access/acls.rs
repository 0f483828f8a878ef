//! `kohort acl`

use anyhow::{Result, ensure};
use kohort_broker::acl::{Acl, Pattern, Permission};
use kohort_groups::diagnosis::words::count;

use super::rules::{self, Subject, Uses};
use crate::cli::output::{Cell, print, print_json, say, table};
use crate::cli::remote::Brokers;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kohort acl add billing --consumer --topic orders --group billing
  kohort acl add shop --operation Write --topic orders
  kohort acl list billing")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    brokers: Brokers,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the ACLs
    List {
        /// Only those that apply to this user
        #[arg(value_parser = parse_principal)]
        user: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Allow or deny a user something
    Add(Rule),
    /// Remove what `add` adds with the same flags. With only a user, remove all that user's ACLs
    Remove(Rule),
}

#[derive(clap::Args)]
struct Rule {
    /// A user's name, * for everyone, or a principal such as User:CN=shop
    #[arg(value_parser = parse_principal)]
    user: String,
    #[command(flatten)]
    uses: Uses,
    /// Each name stands for all that begin with it
    #[arg(long)]
    prefixed: bool,
    /// Deny it, whatever other ACLs allow
    #[arg(long)]
    deny: bool,
    /// Only from this IP address, or range such as 10.0.0.0/8
    #[arg(long, value_name = "ADDRESS")]
    host: Option<String>,
}

fn parse_principal(user: &str) -> Result<String, &'static str> {
    match user.trim() {
        "" => Err("a user's name cannot be empty"),
        principal if principal.starts_with("User:") => Ok(principal.to_owned()),
        name => Ok(format!("User:{name}")),
    }
}

impl Rule {
    fn is_only_a_user(&self) -> bool {
        self.uses.resources().is_empty()
            && self.uses.operation.is_empty()
            && self.host.is_none()
            && !(self.prefixed || self.deny)
    }

    fn acls(&self) -> Result<Vec<Acl>> {
        let subject = [Subject {
            principal: self.user.clone(),
            host: self.host.as_deref().unwrap_or("*").to_owned(),
            permission: if self.deny { Permission::Deny } else { Permission::Allow },
        }];
        let pattern = if self.prefixed { Pattern::Prefixed } else { Pattern::Literal };
        let mut all = Vec::new();
        for (kind, name) in self.uses.some_resources()? {
            let acls = self.uses.acls((kind, name), pattern, &subject)?;
            ensure!(!acls.is_empty(), "say what is done to {kind:?} {name:?}: --operation, --producer or --consumer");
            all.extend(acls);
        }
        Ok(all)
    }
}

pub async fn run(Arguments { action, brokers }: Arguments) -> Result<()> {
    let client = brokers.client()?;
    let (verb, acls) = match action {
        Action::List { user, json } => {
            let mut acls = rules::list(&client).await?;
            acls.retain(|acl| user.as_ref().is_none_or(|user| acl.principal == *user || acl.principal == "User:*"));
            return match (json, acls.is_empty()) {
                (true, _) => print_json(&acls),
                (false, true) => say("No ACLs."),
                (false, false) => print(&as_table(&acls)),
            };
        }
        Action::Add(rule) => {
            let acls = rule.acls()?;
            rules::add(&client, &acls).await?;
            ("Added", acls)
        }
        Action::Remove(rule) => {
            let wanted = (!rule.is_only_a_user()).then(|| rule.acls()).transpose()?;
            let mut acls = rules::list(&client).await?;
            acls.retain(|acl| wanted.as_ref().map_or(acl.principal == rule.user, |wanted| wanted.contains(acl)));
            ensure!(!acls.is_empty(), "{} has no such ACL: `kohort acl list` shows those that there are", rule.user);
            rules::remove(&client, &acls).await?;
            ("Removed", acls)
        }
    };
    print(&format!("{verb} {}:\n{}", count(acls.len(), "ACL"), as_table(&acls)))
}

fn as_table(acls: &[Acl]) -> String {
    let row = |acl: &Acl| {
        let cells = [
            acl.principal.clone(),
            format!("{:?}", acl.permission),
            format!("{:?}", acl.operation),
            format!("{:?}", acl.resource),
            acl.name.clone(),
            format!("{:?}", acl.pattern),
            acl.host.clone(),
        ];
        cells.map(Cell::from)
    };
    table(["PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "NAME", "PATTERN", "HOST"], acls.iter().map(row))
}
