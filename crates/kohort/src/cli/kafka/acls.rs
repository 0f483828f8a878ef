//! `kafka-acls`

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use kohort_broker::acl::{Acl, CLUSTER, Operation, Pattern, Permission, Resource};
use kohort_client::{Client, constant};

use super::{Admin, PATIENCE};
use crate::cli::access::rules::{self, Subject, Uses};
use crate::cli::output::{escape, print, say};

/// List, add or remove ACLs.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("action").required(true).args(["list", "add", "remove"])))]
pub struct Arguments {
    #[command(flatten)]
    admin: Admin,
    /// Show the ACLs, or those of the resources that are named
    #[arg(long)]
    list: bool,
    /// Add ACLs
    #[arg(long)]
    add: bool,
    /// Remove ACLs; with no principal, all those of the resources
    #[arg(long)]
    remove: bool,
    #[command(flatten)]
    uses: Uses,
    /// How the resources' names are read
    #[arg(long, value_name = "TYPE", default_value = "literal", ignore_case = true)]
    resource_pattern_type: PatternFilter,
    /// Such as User:alice; may be repeated
    #[arg(long, value_name = "PRINCIPAL", conflicts_with = "list")]
    allow_principal: Vec<String>,
    /// Such as User:alice; may be repeated
    #[arg(long, value_name = "PRINCIPAL", conflicts_with = "list")]
    deny_principal: Vec<String>,
    /// From where the allowed principals are allowed; may be repeated
    #[arg(long, value_name = "ADDRESS", default_value = "*")]
    allow_host: Vec<String>,
    /// From where the denied principals are denied; may be repeated
    #[arg(long, value_name = "ADDRESS", default_value = "*")]
    deny_host: Vec<String>,
    /// List only this principal's; may be repeated
    #[arg(long, conflicts_with_all = ["add", "remove"])]
    principal: Vec<String>,
    /// Remove without asking
    #[arg(long)]
    force: bool,
    /// Scripts write `--cluster kafka-cluster`, and Kafka's tool skips the name.
    #[arg(hide = true, value_parser = [CLUSTER])]
    _cluster_name: Option<String>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum PatternFilter {
    Literal,
    Prefixed,
    Any,
    Match,
}

impl PatternFilter {
    fn exact(self) -> Option<Pattern> {
        match self {
            Self::Literal => Some(Pattern::Literal),
            Self::Prefixed => Some(Pattern::Prefixed),
            Self::Any | Self::Match => None,
        }
    }

    fn selects(self, (resource, name): (Resource, &str), acl: &Acl) -> bool {
        acl.resource == resource
            && match self {
                Self::Match => acl.applies_to(name),
                // The cluster's are added as literal whatever the flag says.
                Self::Prefixed if resource == Resource::Cluster => acl.pattern == Pattern::Literal,
                _ => acl.name == name && self.exact().is_none_or(|pattern| pattern == acl.pattern),
            }
    }
}

pub async fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let uses = &mut arguments.uses;
    if uses.operation.is_empty() && !uses.producer && !uses.consumer {
        uses.operation.push(Operation::All);
    }
    let client = arguments.admin.client(PATIENCE)?;
    let present = rules::list(&client).await?;
    if arguments.list {
        arguments.show(present)?;
    } else if arguments.add {
        arguments.add_missing(&client, &present).await?;
    } else if arguments.remove {
        arguments.remove_selected(&client, &present).await?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn subjects(&self) -> Vec<Subject> {
        let mut subjects = Vec::new();
        for (permission, principals, hosts) in [
            (Permission::Allow, &self.allow_principal, &self.allow_host),
            (Permission::Deny, &self.deny_principal, &self.deny_host),
        ] {
            for principal in principals {
                let subject = |host: &String| Subject { principal: principal.clone(), host: host.clone(), permission };
                subjects.extend(hosts.iter().map(subject));
            }
        }
        subjects
    }

    fn show(&self, mut acls: Vec<Acl>) -> Result<()> {
        let (resources, filter) = (self.uses.resources(), self.resource_pattern_type);
        acls.retain(|acl| resources.is_empty() || resources.iter().any(|on| filter.selects(*on, acl)));
        let show = |acls: &[Acl]| {
            acls.chunk_by(|a, b| (a.resource, &a.name, a.pattern) == (b.resource, &b.name, b.pattern)).try_for_each(
                |acls| print(&format!("Current ACLs for resource `{}`:\n{}\n", resource(&acls[0]), entries(acls))),
            )
        };
        for principal in &self.principal {
            say(&format!("ACLs for principal `{principal}`"))?;
            show(&acls.iter().filter(|acl| acl.principal == principal.trim()).cloned().collect::<Vec<_>>())?;
        }
        if self.principal.is_empty() { show(&acls) } else { Ok(()) }
    }

    async fn add_missing(&self, client: &Client, present: &[Acl]) -> Result<()> {
        let Some(pattern) = self.resource_pattern_type.exact() else {
            bail!("--resource-pattern-type must be literal or prefixed with --add");
        };
        let subjects = self.subjects();
        ensure!(!subjects.is_empty(), "--add needs --allow-principal or --deny-principal");
        let wanted = self.uses.some_resources()?.into_iter().map(|on| self.uses.acls(on, pattern, &subjects));
        for acls in wanted.collect::<Result<Vec<_>>>()? {
            let (old, new): (Vec<_>, Vec<_>) = acls.into_iter().partition(|acl| present.binary_search(acl).is_ok());
            for acl in &old {
                say(&format!("Acl (pattern={}, entry={}) already exists.", resource(acl), entry(acl)))?;
            }
            if let Some(first) = new.first() {
                rules::add(client, &new).await?;
                print(&format!("Adding ACLs for resource `{}`: \n {}\n", resource(first), entries(&new)))?;
            }
        }
        Ok(())
    }

    async fn remove_selected(&self, client: &Client, present: &[Acl]) -> Result<()> {
        let subjects = self.subjects();
        for on in self.uses.some_resources()? {
            let wanted = self.uses.acls(on, Pattern::Literal, &subjects)?;
            let is_wanted = |acl: &Acl| subjects.is_empty() || wanted.iter().any(|it| entry(it) == entry(acl));
            let selected = present.iter().filter(|acl| self.resource_pattern_type.selects(on, acl) && is_wanted(acl));
            let acls: Vec<_> = selected.cloned().collect();
            if !acls.is_empty() && (self.force || is_confirmed(&acls)?) {
                rules::remove(client, &acls).await?;
            }
        }
        Ok(())
    }
}

fn is_confirmed(acls: &[Acl]) -> Result<bool> {
    acls.iter().try_for_each(|acl| say(&format!("{} {}", resource(acl), entry(acl))))?;
    say("Are you sure you want to remove these ACLs? (y/n)")?;
    let Some(answer) = std::io::stdin().lines().next() else {
        bail!("there was no answer: --force removes without one")
    };
    Ok(answer?.trim().eq_ignore_ascii_case("y"))
}

fn resource(acl: &Acl) -> String {
    let (kind, name, pattern) = (constant(acl.resource), escape(&acl.name), constant(acl.pattern));
    format!("ResourcePattern(resourceType={kind}, name={name}, patternType={pattern})")
}

fn entry(acl: &Acl) -> String {
    let Acl { principal, host, .. } = acl;
    let (operation, permission) = (constant(acl.operation), constant(acl.permission));
    format!("(principal={principal}, host={host}, operation={operation}, permissionType={permission})")
}

fn entries(acls: &[Acl]) -> String {
    acls.iter().map(|acl| format!("\t{}\n", escape(&entry(acl)))).collect()
}
